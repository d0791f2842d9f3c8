"""Sharing the processor's cores between our own threads and the BLAS library's."""

import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

A = TypeVar("A")
R = TypeVar("R")

MOST_THREADS = 8  # by default; a step's products are too small to feed more

_lock = threading.Lock()
_limits: list[Any] = []  # one for each caller inside `blas_threads`, oldest first


def default_threads() -> int:
    """The CPUs that this process may use, by its affinity and its container's quota."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quota = MOST_THREADS
    with suppress(OSError, ValueError):  # no such file, or a quota of "max"
        allowed, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        quota = math.ceil(int(allowed) / int(period))
    return min(cpus or 1, quota, MOST_THREADS)


@cache
def blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def blas_threads(count: int) -> Iterator[None]:
    """Limit the BLAS library's threads. The last caller out restores the first setting."""
    with _lock:
        _limits.append(blas().limit(limits=count))
    try:
        yield
    finally:
        with _lock:
            _limits.pop().restore_original_limits()


def shares(rows: slice, count: int) -> list[slice]:
    """`rows` in that many even parts, without the empty ones."""
    edges = (rows.start + (rows.stop - rows.start) * n // count for n in range(count + 1))
    return [slice(start, stop) for start, stop in pairwise(edges) if stop > start]


class Team:
    """Threads that each take one job. NumPy lets go of the interpreter while it computes."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._pool = ThreadPoolExecutor(max(1, size - 1))  # its threads end with it

    def map(self, work: Callable[[A], R], jobs: Sequence[A]) -> list[R]:
        def quietly(job: A) -> R:
            with np.errstate(all="ignore"):  # callers check their results for overflow
                return work(job)

        others = [self._pool.submit(quietly, job) for job in jobs[1:]]
        return [quietly(job) for job in jobs[:1]] + [other.result() for other in others]
