"""Writing a file so that no crash, full disk or slip of the hand loses earlier work."""

import glob
import itertools
import os
import shutil
import stat
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from rnncli.errors import RnncliError, UsageError
from rnncli.formats.source import common_mode
from rnncli.options import FilePath
from rnncli.store.lock import companion, try_lock

# On Windows a file cannot be replaced or deleted while a program, such as a virus scanner, has it
# open. These are the seconds to wait before each new try.
RETRY_WAITS = 0.02, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6
TURN_SECONDS = 60  # the longest wait for another process to finish moving the same file
LONGEST_NAME = 255  # characters

_threads_turn = threading.RLock()


def _renew_threads_turn() -> None:
    """A forked child lacks the other threads, so one that had the turn would never give it up."""
    global _threads_turn
    _threads_turn = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_threads_turn)


class WriteError(RnncliError):
    """A file could not be written. What was there before is whole."""


def check_destination(path: FilePath, inputs: Iterable[FilePath] = ()) -> None:
    """Find out now, and not after the work, that `path` cannot or must not be written."""
    name, target = os.fspath(path), Path(os.path.realpath(path))
    with _explained(path):
        special = os.path.exists(path) and not os.path.isfile(path)  # a folder, device or pipe
        if special or _is_a_stream(path) or name in ("", "-") or name.endswith(("/", os.sep)):
            raise WriteError(f"Cannot write {name!r}: give the name of a plain file.")
        if len(target.name) > LONGEST_NAME:  # Windows would only say that there is no such file
            raise OSError("File name too long")
        with suppress(FileNotFoundError):
            target.stat()  # fails on a name of too many bytes
        with _part_file(target):  # fails in a folder that cannot be written to
            pass
    if any(_is_same_file(0 if source == "-" else source, target) for source in inputs):
        raise UsageError(f"{path} is also an input. Choose another name for the output.")


def check_standard_output(inputs: Iterable[FilePath]) -> None:
    """Refuse to read a file that standard output is being added to, since it would never end."""
    with suppress(OSError):
        if stat.S_ISREG(os.fstat(1).st_mode):
            for source in inputs:
                if _is_same_file(0 if source == "-" else source, 1):
                    name = "Standard input" if source == "-" else source
                    raise UsageError(f"{name} is also the output. Write to another file.")


def _is_same_file(first: FilePath | int, second: FilePath | int) -> bool:
    """Whether two paths or open descriptors are the same file."""
    try:
        one, other = os.stat(first), os.stat(second)
    except OSError:  # one of them does not exist
        return False
    if one.st_ino:
        return os.path.samestat(one, other)
    if isinstance(first, int) or isinstance(second, int):  # this drive does not number its files
        return False
    return Path(first).resolve() == Path(second).resolve()


def _is_a_stream(path: FilePath) -> bool:
    """Whether it is a link, as /dev/stdout is, to the file that output is redirected to."""
    return os.path.islink(path) and (_is_same_file(path, 1) or _is_same_file(path, 2))


def write(
    path: FilePath,
    fill: Callable[[BinaryIO], object],
    force: bool,
    mode: int = 0o777,
    as_backup: bool = False,
) -> Path | None:
    """Put what `fill` writes at `path`, all at once.

    Unless `force` is set, a file that was there is kept under the name that is returned. The new
    file has that one's owner and permissions, but from its first byte none that `mode` lacks.
    """
    kept: list[Path] = []
    with writing(path, force, mode, kept.append, as_backup) as file:
        fill(file)
    return kept[0] if kept else None


@contextmanager
def writing(
    path: FilePath, force: bool, mode: int, on_kept: Callable[[Path], None], as_backup: bool = False
) -> Iterator[BinaryIO]:
    """The same as a block. The file takes its name only if the block ends well."""
    check_destination(path)
    target = Path(os.path.realpath(path))
    with _explained(path), _part_file(target, mode & common_mode([target])) as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
        file.close()
        with turn(target):
            kept = None
            if target.exists():
                with suppress(OSError):  # some file systems have no permissions
                    _copy_owner(target, file.name)
                    os.chmod(file.name, stat.S_IMODE(target.stat().st_mode) & mode)
                kept = None if force else _keep(Path(path), as_backup)
            try:
                _retry(lambda: os.replace(file.name, target))
            except OSError:
                if kept:  # the earlier file still has its own name, so it needs no second one
                    remove(kept)
                raise
    if kept:
        on_kept(kept)


@contextmanager
def or_elsewhere(path: FilePath, save: Callable[[Path], object]) -> Iterator[None]:
    """If this block cannot write `path`, `save` under a new name, and say so in the error."""
    try:
        yield
    except WriteError as error:
        target = Path(path)
        stem, dot, suffixes = target.name.partition(".")
        name = f"{stem[:100]}-{os.urandom(3).hex()}{dot}{suffixes}"
        for folder in target.parent, Path(), Path(tempfile.gettempdir()):
            try:
                save(folder / name)
            except WriteError:
                continue
            other = os.path.abspath(folder / name)
            raise WriteError(f"{error} The weights are saved as {other} instead.") from None
        raise


def remove(path: Path) -> bool:
    """Delete a file if it is there, and say whether it has gone."""
    try:
        _retry(lambda: path.unlink(missing_ok=True))
    except OSError:
        return False
    return True


def kept_notice(path: FilePath, kept: Path) -> str:
    """The sentence that tells the user where an earlier file has been kept."""
    return f"The earlier {path} is kept as {kept}. (--force overwrites it.)"


def remove_parts(path: FilePath) -> None:
    """Delete what killed processes left of their attempts to write `path`."""
    pattern = companion(Path(os.path.realpath(path)), "")
    for part in pattern.parent.glob(glob.escape(pattern.name) + "[0-9a-f]" * 8 + ".part"):
        remove(part)


@contextmanager
def _part_file(target: Path, mode: int = 0o777) -> Iterator[BinaryIO]:
    """A new hidden file beside `target`. It is deleted afterwards, unless it has been moved."""
    part = companion(target, f"{os.urandom(4).hex()}.part")
    file = open(part, "xb", opener=lambda name, flags: os.open(name, flags, mode & 0o666))  # noqa: SIM115
    try:
        with file:
            yield file
    finally:
        remove(part)


@contextmanager
def turn(target: Path) -> Iterator[None]:
    """Wait until nobody else is replacing `target`, so that each one keeps what the last wrote."""
    deadline = time.perf_counter() + TURN_SECONDS
    with _threads_turn:
        while True:
            with try_lock(companion(target, "saving")) as is_mine:
                if is_mine:
                    yield
                    return
            if time.perf_counter() > deadline:
                raise TimeoutError("another process is still saving it")
            time.sleep(0.01)


def _copy_owner(source: Path, target: str) -> None:
    if hasattr(os, "chown"):
        with suppress(OSError):  # only root can give a file away
            os.chown(target, source.stat().st_uid, source.stat().st_gid)


def check_editable(path: FilePath) -> None:
    """Refuse a user's own file that cannot be replaced without changing more than its text."""
    status, me = os.stat(path), os.geteuid() if hasattr(os, "geteuid") else 0
    causes = {
        "it is read-only": not (status.st_mode & stat.S_IWUSR and os.access(path, os.W_OK)),
        "it has another name, which would keep the old text": status.st_nlink > 1,
        "it would stop being its owner's": me not in (0, status.st_uid),
    }
    for cause in (cause for cause, is_so in causes.items() if is_so):
        raise WriteError(f"Cannot change {path}, since {cause}. No file has been changed.")
    check_destination(path)


def _retry(action: Callable[[], object]) -> None:
    for wait in RETRY_WAITS:
        with suppress(PermissionError):
            action()
            return
        time.sleep(wait)
    action()


def _keep(path: Path, as_backup: bool) -> Path:
    """Give the file a second name, with the next free number. Its first name never lapses."""
    suffix = "".join(path.suffixes[-2:]) if path.suffix.lower() == ".gz" else path.suffix
    stem = path.name.removesuffix(suffix)
    names = (path.with_name(f"{stem}.{n}{suffix}") for n in itertools.count(1))
    if as_backup:  # a.txt.bak, which no program takes for another text
        endings = (f".{n}.bak" if n > 1 else ".bak" for n in itertools.count(1))
        names = (path.with_name(path.name + ending) for ending in endings)
    kept = next(name for name in names if not os.path.lexists(name))
    try:
        os.link(path.resolve(), kept)
    except OSError:  # a file system without links
        with path.open("rb") as old:
            write(kept, lambda file: shutil.copyfileobj(old, file), True, common_mode([path]))
    return kept


@contextmanager
def _explained(path: FilePath) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # of standard output, which the block may write to as well
        raise
    except OSError as error:
        raise WriteError(
            f"Cannot write {path}: {error.strerror or error}. No earlier file has been changed."
        ) from None
