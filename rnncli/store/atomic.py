"""Writing a file so that no crash, full disk or slip of the hand loses earlier work."""

import glob
import itertools
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from rnncli.errors import RnncliError, UsageError
from rnncli.options import FilePath


class WriteError(RnncliError):
    """A file could not be written. What was there before is whole."""


def check_destination(path: FilePath, inputs: Iterable[FilePath] = ()) -> None:
    """Find out now, and not after the work, that `path` cannot or must not be written."""
    name, target = os.fspath(path), Path(os.path.realpath(path))
    with _explained(path):
        special = os.path.exists(path) and not os.path.isfile(path)  # a folder, device or pipe
        if special or _is_a_stream(path) or name in ("", "-") or name.endswith(os.sep):
            raise WriteError(f"Cannot write {name!r}: give the name of a plain file.")
        with suppress(FileNotFoundError):
            target.stat()  # fails on a name that is too long
        tempfile.TemporaryFile(dir=target.parent).close()
    for source in inputs:
        with suppress(OSError):  # one of the two does not exist
            if os.path.samestat(os.fstat(0) if source == "-" else os.stat(source), target.stat()):
                raise UsageError(f"{path} is also an input. Choose another name for the output.")


def _is_a_stream(path: FilePath) -> bool:
    """Whether it is a link, as /dev/stdout is, to the file that output is redirected to."""
    for number in 1, 2:
        with suppress(OSError):
            if os.path.islink(path) and os.path.samestat(os.stat(path), os.fstat(number)):
                return True
    return False


def write(path: FilePath, fill: Callable[[BinaryIO], object], force: bool) -> Path | None:
    """Put what `fill` writes at `path`, all at once.

    Unless `force` is set, a file that was there is kept under the name that is returned.
    """
    check_destination(path)
    target = Path(os.path.realpath(path))
    with _explained(path), _replacing(target) as file:
        fill(file)
        file.flush()
        os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, file.name)
        return _keep(Path(path)) if target.exists() and not force else None


def kept_notice(path: FilePath, kept: Path) -> str:
    """The sentence that tells the user where an earlier file has been kept."""
    return f"The earlier {path} is kept as {kept}. (--force overwrites it.)"


def remove_parts(path: FilePath) -> None:
    """Delete what killed processes left of their attempts to write `path`."""
    target = Path(os.path.realpath(path))
    for part in target.parent.glob(f".{glob.escape(target.name[:50])}.????????.part"):
        with suppress(OSError):
            part.unlink()


@contextmanager
def _replacing(target: Path) -> Iterator[BinaryIO]:
    part = target.with_name(f".{target.name[:50]}.{os.urandom(4).hex()}.part")
    try:
        with part.open("xb") as file:
            yield file
        os.replace(part, target)
    finally:
        part.unlink(missing_ok=True)


def _keep(path: Path) -> Path:
    """Give the file a second name, with the next free number. Its first name never lapses."""
    names = (path.with_name(f"{path.stem}.{n}{path.suffix}") for n in itertools.count(1))
    kept = next(name for name in names if not os.path.lexists(name))
    try:
        os.link(path.resolve(), kept)
    except OSError:  # a file system without links
        with path.open("rb") as old:
            write(kept, lambda file: shutil.copyfileobj(old, file), force=True)
    return kept


@contextmanager
def _explained(path: FilePath) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WriteError(
            f"Cannot write {path}: {error.strerror or error}. No earlier file has been changed."
        ) from None
