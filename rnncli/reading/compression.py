"""Unpacking compressed files. Any other container is refused by name."""

import importlib
import itertools
import os
import re
import sys
from collections.abc import Iterator
from typing import Any

from rnncli.errors import RnncliError

ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
COMPRESSIONS = {  # the module that unpacks a file, by the bytes that the file starts with
    "zlib": rb"\x1f\x8b",
    "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",
    "lzma": rb"\xfd7zXZ\0",
    ZSTD: rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
}
PADDING = {"zlib": 1, "lzma": 4}  # NULs may follow a stream, in any multiple of this many
SIGNATURE_BYTES = 265  # these tell any kind of file. A tar archive needs the most
COMPRESSED_SUFFIXES = (".gz", ".gzip", ".bz2", ".xz", ".zst", ".zstd")
UNPACK = "Unpack it, and name the folder"
ZIP, OLD_OFFICE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
OFFICE_FILES = {  # these all start alike, so only their names tell them apart
    ".xlsx .xlsm .xlsb .xls .ods .numbers": "a spreadsheet. Save it as CSV first",
    ".docx .doc .odt .pages": "a word processor's document. Save it as plain text first",
}
NOT_TEXT = {
    rb"%PDF-": "a PDF. Save it as plain text first",
    ZIP: "a zip archive, such as a model or an Office file. Give plain text or CSV",
    OLD_OFFICE: "an Office file. Save it as plain text or CSV first",
    rb"(?s:.{257})ustar *\0": f"a tar archive. {UNPACK}",
    rb"7z\xbc\xaf\x27\x1c": f"a 7z archive. {UNPACK}",
    rb"Rar!\x1a\x07": f"a RAR archive. {UNPACK}",
    rb"PAR1\x15": "a Parquet file. Save it as JSON Lines or CSV first",
    rb"SQLite format 3\0": "a database. Save its table as CSV first",
    rb"\x89PNG|\xff\xd8\xff": "a picture. Give plain text",
}


def format_suffix(name: str) -> str:
    """The suffix that tells a file's format, under any compression: `.csv` for `a.CSV.gz`."""
    stem, suffix = os.path.splitext(name.lower())
    return os.path.splitext(stem)[1] if suffix in COMPRESSED_SUFFIXES else suffix


def unpacked(pieces: Iterator[bytes], name: str, size: int) -> Iterator[bytes]:
    """A file's bytes, unpacked if they are compressed. No piece grows past `size` bytes."""
    signature, pieces = _peek(pieces, size)
    module = next((m for m, start in COMPRESSIONS.items() if re.match(start, signature)), None)
    if module:
        signature, pieces = _peek(_decompress(module, pieces, name, size), size)
    for suffixes, what in OFFICE_FILES.items():
        if format_suffix(name) in suffixes.split() and signature.startswith((ZIP, OLD_OFFICE)):
            raise RnncliError(f"{name} is {what}.")
    for start, what in NOT_TEXT.items():
        if re.match(start, signature):
            raise RnncliError(f"{name} is {what}.")
    yield from pieces


def _peek(pieces: Iterator[bytes], size: int) -> tuple[bytes, Iterator[bytes]]:
    """The bytes that tell what kind of file this is, and all of its pieces again.

    No signature has a line end. So a first line is never kept waiting for the next.
    """
    head = b""
    for piece in pieces:
        head += piece
        if len(head) >= SIGNATURE_BYTES or b"\n" in piece or b"\r" in piece:
            break
    signature = re.split(rb"[\r\n]", head[:SIGNATURE_BYTES])[0]
    again = [head[n : n + size] for n in range(0, len(head), size)]
    return signature, itertools.chain(again, pieces)


def _decompress(module: str, pieces: Iterator[bytes], name: str, size: int) -> Iterator[bytes]:
    """Unpack one stream after another, to the very end of the file.

    `bz2.open` and `lzma.open` will not do: they take a bad stream for the end, and say nothing.
    """

    def damaged(cause: object) -> RnncliError:
        return RnncliError(f"{name} is compressed, but damaged or cut short ({cause}).")

    data = next(pieces)
    while data:
        stream = _decompressor(module)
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


def _decompressor(module: str) -> Any:
    """A new decompressor, for one stream."""
    library = importlib.import_module(module)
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
