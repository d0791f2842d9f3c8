"""What text may come in: folders and compressed files. Any other container is refused by name."""

import importlib
import io
import os
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import PurePath
from typing import Any

from rnncli.errors import RnncliError

ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
COMPRESSIONS = {  # the module that unpacks a file, by the bytes that the file starts with
    "gzip": rb"\x1f\x8b",
    "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",
    "lzma": rb"\xfd7zXZ\0",
    ZSTD: rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
}
COMPRESSED_SUFFIXES = (".gz", ".gzip", ".bz2", ".xz", ".zst", ".zstd")
UNPACK = "Unpack it, and name the folder"
NOT_TEXT = {
    rb"%PDF-": "a PDF. Save it as plain text first",
    rb"PK\x03\x04": "a zip archive, such as a model or an Office file. Give plain text",
    rb"\xd0\xcf\x11\xe0": "an Office file. Save it as plain text or CSV first",
    rb"(?s:.{257})ustar *\0": f"a tar archive. {UNPACK}",
    rb"7z\xbc\xaf\x27\x1c": f"a 7z archive. {UNPACK}",
    rb"Rar!\x1a\x07": f"a RAR archive. {UNPACK}",
    rb"PAR1\x15": "a Parquet file. Save it as JSON Lines or CSV first",
    rb"SQLite format 3\0": "a database. Save its table as CSV first",
    rb"\x89PNG|\xff\xd8\xff": "a picture. Give plain text",
}


def files_in(folder: str) -> list[str]:
    """The files in a folder and in its subfolders, in sorted order, without the hidden ones."""

    def refuse(error: OSError) -> None:
        raise RnncliError(f"Cannot read {error.filename}: {error.strerror}.")

    paths, visited = [], set()
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        if os.path.realpath(parent) in visited:  # a link has led back to it
            folders.clear()
            continue
        visited.add(os.path.realpath(parent))
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        paths += [os.path.join(parent, name) for name in files if not name.startswith(".")]
    if not paths:
        raise RnncliError(f"There is no file in the folder {folder}.")
    return sorted(paths, key=lambda path: PurePath(path).parts)


def format_suffix(name: str) -> str:
    """The suffix that tells a file's format, under any compression: `.csv` for `a.CSV.gz`."""
    stem, suffix = os.path.splitext(name.lower())
    return os.path.splitext(stem)[1] if suffix in COMPRESSED_SUFFIXES else suffix


def unpacked(pieces: Iterator[bytes], name: str, size: int) -> Iterator[bytes]:
    """A file's bytes, unpacked if they are compressed. No piece grows past `size` bytes."""
    first = next(pieces, b"")
    module = next((m for m, start in COMPRESSIONS.items() if re.match(start, first)), None)
    if module:
        pieces = _decompress(module, _Pieces(first, pieces), name, size)
        first = next(pieces, b"")
    for start, what in NOT_TEXT.items():
        if re.match(start, first):
            raise RnncliError(f"{name} is {what}.")
    yield first
    yield from pieces


def _decompress(module: str, file: io.RawIOBase, name: str, size: int) -> Iterator[bytes]:
    open_compressed: Callable[..., Any] = importlib.import_module(module).open
    try:
        with open_compressed(file, "rb") as content:
            while piece := content.read(size):
                yield piece
    except MemoryError:
        raise
    except Exception as error:  # each library has error types of its own
        raise RnncliError(f"{name} is compressed, but damaged or cut short ({error}).") from None


class _Pieces(io.RawIOBase):
    """Pieces of bytes as a file for a library to read. A pipe cannot be wound back to its start."""

    def __init__(self, first: bytes, rest: Iterator[bytes]) -> None:
        self._piece, self._rest = io.BytesIO(first), rest

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        data = self._piece.read(size)
        while len(data) < size and (piece := next(self._rest, b"")):
            self._piece = io.BytesIO(piece)
            data += self._piece.read(size - len(data))
        return data
