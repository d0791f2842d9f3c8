"""Unpacking compressed files."""

import importlib
import itertools
import os
import re
import sys
from collections.abc import Iterator
from typing import Any, BinaryIO

from rnncli.errors import RnncliError

ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
COMPRESSIONS = {  # the module that unpacks a file, by the bytes that the file starts with
    "zlib": rb"\x1f\x8b",
    "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",
    "lzma": rb"\xfd7zXZ\0",
    ZSTD: rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
}
PADDING = {"zlib": 1, "lzma": 4}  # NULs may follow a stream, in any multiple of this many
COMPRESSED_SUFFIXES = {".gz": "zlib", ".gzip": "zlib", ".bz2": "bz2", ".xz": "lzma"}
COMPRESSED_SUFFIXES |= {".zst": ZSTD, ".zstd": ZSTD}
SIGNATURE_BYTES = 10


def format_suffix(name: str) -> str:
    """The suffix that tells a file's format, under any compression: `.csv` for `a.CSV.gz`."""
    stem, suffix = os.path.splitext(name.lower())
    return os.path.splitext(stem)[1] if suffix in COMPRESSED_SUFFIXES else suffix


def compression_of(start: bytes) -> str | None:
    """The module that unpacks a file which starts with these bytes, if it is compressed."""
    return next((module for module, sign in COMPRESSIONS.items() if re.match(sign, start)), None)


def packing(file: BinaryIO, module: str) -> Any:
    """A file that compresses what is written to it. The same text always gives the same bytes."""
    if module == "zlib":
        return importlib.import_module("gzip").GzipFile("", "wb", 6, file, mtime=0)
    return importlib.import_module(module).open(file, "wb")


def unpacked(pieces: Iterator[bytes], name: str, size: int) -> Iterator[bytes]:
    """A file's bytes, unpacked if they are compressed. No piece grows past `size` bytes."""
    start = b""
    for piece in pieces:  # no signature has a line end, so a first line never waits for the next
        start += piece
        if len(start) >= SIGNATURE_BYTES or b"\n" in piece or b"\r" in piece:
            break
    pieces = itertools.chain((start[n : n + size] for n in range(0, len(start), size)), pieces)
    module = compression_of(start)
    return _decompress(module, pieces, name, size) if module else pieces


def _decompress(module: str, pieces: Iterator[bytes], name: str, size: int) -> Iterator[bytes]:
    """Unpack one stream after another, to the very end of the file.

    `bz2.open` and `lzma.open` will not do: they take a bad stream for the end, and say nothing.
    """

    def damaged(cause: object) -> RnncliError:
        return RnncliError(f"{name} is compressed, but damaged or cut short ({cause}).")

    data = next(pieces)
    while data:
        stream = _decompressor(module, name)
        while not stream.eof:
            try:
                piece = stream.decompress(data, size)
            except Exception as error:  # each library has error types of its own
                if isinstance(error, MemoryError) or "not enough memory" in str(error):
                    raise RnncliError(f"There is not enough memory to unpack {name}.") from None
                raise damaged(error) from None
            data = getattr(stream, "unconsumed_tail", b"")  # the others keep what zlib gives back
            if piece:
                yield piece
            elif not stream.eof and not (data := next(pieces, b"")):
                raise damaged("it ends in the middle of a stream")
        nuls, data = _skip_nuls(stream.unused_data, pieces)
        if nuls and (module not in PADDING or nuls % PADDING[module]):
            raise damaged("stray NULs follow a stream")


def _decompressor(module: str, name: str) -> Any:
    """A new decompressor, for one stream."""
    try:
        library = importlib.import_module(module)
    except ImportError:
        raise RnncliError(
            f"{name} is compressed, and this Python was built without {module}, which unpacks it. "
            "Unpack the file first."
        ) from None
    if module == "zlib":
        return library.decompressobj(wbits=16 + library.MAX_WBITS)  # 16 asks for gzip's wrapping
    if module == "bz2":
        return library.BZ2Decompressor()
    if module == "lzma":
        return library.LZMADecompressor(library.FORMAT_XZ)
    window = library.DecompressionParameter.window_log_max  # by default too low for --long=31
    return library.ZstdDecompressor(options={window: max(window.bounds())})


def _skip_nuls(first: bytes, pieces: Iterator[bytes]) -> tuple[int, bytes]:
    """How many NULs come next, and the rest of the piece that they end in, if anything follows."""
    count = 0
    for piece in itertools.chain([first], pieces):
        rest = piece.lstrip(b"\0")
        count += len(piece) - len(rest)
        if rest:
            return count, rest
    return count, b""
