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


def allowed_cpus() -> set[int]:
    """The CPUs that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


def default_threads(neighbours: Sequence[set[int]] = ()) -> int:
    """OMP_NUM_THREADS, or else this process's share of its CPUs and of its container's quota.

    `neighbours` has the allowed CPUs of each other process of the run on this machine.
    """
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0]  # the rest is for nested loops
    with suppress(ValueError):
        if int(asked) > 0:
            return min(int(asked), MOST_POOL_THREADS)
    cpus = allowed_cpus()
    shared = math.ceil(min(len(cpus.union(*neighbours)), cpu_quota()))
    return max(1, min(shared // (1 + len(neighbours)), len(cpus), MOST_THREADS))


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


def read_ahead(items: Iterator[R]) -> Iterator[R]:
    """The same items. A thread fetches each one while the caller is busy with the one before."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = reader.submit(next, items, None)
            yield item
