"""Locks on files, held by the operating system, so that a killed process leaves none behind.

A lock is taken on a hidden, empty file beside the one that it guards. That file means nothing by
itself: if a killed process has left it, the next one simply locks it and later deletes it.
"""

import errno
import hashlib
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rnncli.errors import Warn

LONGEST_NAME = 100  # bytes of a file's name that its hidden companions repeat
HELD_BY_ANOTHER = errno.EACCES, errno.EAGAIN  # any other error means that there are no locks here

_held: set[int] = set()  # the descriptors of this process's locks
_changing_held = threading.RLock()  # a fork waits for this, so its child finds `_held` complete

if sys.platform == "win32":
    import msvcrt

    def _lock(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

    def _release(descriptor: int, path: Path) -> None:
        os.close(descriptor)
        with suppress(OSError):  # Windows refuses if another process has opened it meanwhile
            path.unlink()

else:
    import fcntl

    def _lock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def _release(descriptor: int, path: Path) -> None:
        with suppress(OSError):  # while it is still locked, so that it cannot be another's by now
            path.unlink()
        os.close(descriptor)

    def _leave_locks_to_parent() -> None:
        """A forked child shares its parent's locks, and would keep them after the parent ends."""
        while _held:
            with suppress(OSError):
                os.close(_held.pop())
        _changing_held.release()

    os.register_at_fork(
        before=_changing_held.acquire,
        after_in_parent=_changing_held.release,
        after_in_child=_leave_locks_to_parent,
    )


def companion(target: Path, suffix: str) -> Path:
    """A hidden file beside `target`. Two different targets never share one, however long."""
    name = os.fsencode(target.name)
    if len(name) <= LONGEST_NAME:
        return target.with_name(f".{target.name}.{suffix}")
    digest = hashlib.sha256(name).hexdigest()[:16]
    return target.with_name(f".{target.name[:20]}.{digest}.{suffix}")


@contextmanager
def try_lock(path: Path, warn: Warn | None = None) -> Iterator[bool]:
    """Hold the lock file `path` within the block. It gives False at once if another holds it.

    If no lock can be had, as on some file systems, it tells `warn` and gives True, so that the
    work can go on.
    """
    owner = os.getpid()
    try:
        with _changing_held:
            descriptor = _acquire(path)
            if descriptor is not None:
                _held.add(descriptor)
        is_mine = descriptor is not None
    except OSError as error:
        descriptor, is_mine = None, True
        if warn:
            warn(
                f"Cannot lock a file in {path.parent}: {error.strerror or error}. "
                "The work goes on, but nothing stops another run from using the same output."
            )
    try:
        yield is_mine
    finally:
        if descriptor is not None and os.getpid() == owner:
            with _changing_held:
                _held.remove(descriptor)
                _release(descriptor, path)


def _acquire(path: Path) -> int | None:
    """The open lock file, or None if another process or thread has locked it."""
    while True:
        may_write = os.access(path, os.W_OK) or not path.exists()  # it may be another user's
        descriptor = os.open(path, os.O_CREAT | (os.O_RDWR if may_write else os.O_RDONLY), 0o666)
        try:
            _lock(descriptor)
        except OSError as error:
            if error.errno not in HELD_BY_ANOTHER:
                _release(descriptor, path)
                raise
            os.close(descriptor)
            return None
        # Its last holder may have deleted it just after we opened it. Then nobody else could see
        # our lock, so start again.
        with suppress(FileNotFoundError):
            if os.fstat(descriptor).st_ino == path.stat().st_ino:
                return descriptor
        os.close(descriptor)
