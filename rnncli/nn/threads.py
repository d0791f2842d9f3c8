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
MOST_POOL_THREADS = 256  # the most that --threads allows

_blas_is_limited = threading.Lock()


def default_threads() -> int:
    """The CPUs that this process may use, by its affinity and its container's quota."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min(cpus or 1, cpu_quota(), MOST_THREADS))


@cache
def cpu_quota(root: Path = Path("/")) -> float:
    """How many CPUs' worth of time Linux's control groups allow. Without a limit it is infinite.

    A limit may be set on the process's own group or on any group above it.
    """
    quota = math.inf
    with suppress(OSError, ValueError):  # another system
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers == "" or "cpu" in controllers.split(","):  # version 2, or version 1
                top, below = root / "sys/fs/cgroup" / controllers, Path(group.lstrip("/"))
                quota = min(quota, *(_quota_of(top / part) for part in (below, *below.parents)))
    return quota


def _quota_of(group: Path) -> float:
    for files in ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]:
        with suppress(OSError, ValueError):  # no such file, or a quota of "max"
            allowed, period = " ".join((group / name).read_text() for name in files).split()
            if int(allowed) > 0:
                return int(allowed) / int(period)
    return math.inf


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def blas_threads(count: int) -> Iterator[None]:
    """Limit the BLAS library's threads within a block, and put its setting back afterwards.

    The setting belongs to the whole process, and only the thread that changed it can change it
    back. So while one caller has changed it, the others leave it alone.
    """
    if not _blas_is_limited.acquire(blocking=False):
        yield
        return
    try:
        with _blas().limit(limits=count):
            yield
    finally:
        _blas_is_limited.release()


def split(rows: slice, count: int) -> list[slice]:
    """Cut a range of rows into `count` even parts, and leave out any that are empty."""
    edges = (rows.start + (rows.stop - rows.start) * n // count for n in range(count + 1))
    return [slice(start, stop) for start, stop in pairwise(edges) if stop > start]


@cache
def _thread_pool(process: int) -> ThreadPoolExecutor:
    """One pool for the whole process. It starts a thread only when all the others are busy.

    A forked process inherits no threads, so it gets a pool of its own by its process id.
    """
    return ThreadPoolExecutor(MOST_POOL_THREADS, thread_name_prefix="rnncli")


def parallel_map(function: Callable[[A], R], jobs: Sequence[A]) -> list[R]:
    """Call `function` on all the jobs at once, each in a thread, and give the results in order.

    NumPy lets other threads run while it computes. It does not warn of overflow here, so the
    caller must check that the results are finite.
    """
    quiet = np.errstate(all="ignore")(function)
    others = [_thread_pool(os.getpid()).submit(quiet, job) for job in jobs[1:]]
    return [quiet(job) for job in jobs[:1]] + [other.result() for other in others]
