"""Where text comes from: a file, a pipe or a string. It is decoded as it arrives."""

import codecs
import io
import os
import re
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

from rnncli.errors import RnncliError, UsageError
from rnncli.options import DEFAULT_ENCODING, FilePath
from rnncli.reading.cleanup import BOM, universal_newlines, valid_text
from rnncli.reading.compression import unpacked

CHUNK = 1 << 20  # bytes
ENCODINGS = (
    "cp950 for traditional Chinese (Big5), gb18030 for simplified Chinese, cp932 for Japanese "
    "(Shift-JIS), cp949 for Korean, cp1251 for Russian, cp1252 for Western European languages, "
    "or utf-16 (utf-16-le if it has no BOM)"
)
SURROGATE = re.compile("[\ud800-\udfff]")
LONG_PATH = 260  # characters; a longer name that no file has is taken for a text


@dataclass(frozen=True)
class Source:
    """A file, standard input (`-`), or `text` that was given directly."""

    path: FilePath
    encoding: str = DEFAULT_ENCODING
    text: str | None = None
    errors: str = "strict"  # what the decoder does with a byte that it cannot read
    items: Iterable[Any] | None = None  # records from Python, in place of any text
    label: str | None = None  # of the whole file, where its folder gives it one

    @property
    def name(self) -> str:
        """The path as it was given."""
        return os.fspath(self.path)

    @property
    def is_file(self) -> bool:
        """Whether all of it is there already, unlike the text in a pipe."""
        return self.text is not None or (self.path != "-" and os.path.isfile(self.path))

    @property
    def size(self) -> int | None:
        """The bytes in it, if it is a file."""
        return os.path.getsize(self.path) if self.text is None and self.is_file else None

    def __str__(self) -> str:
        return "standard input" if self.path == "-" else self.name

    def chunks(self, on_bytes: Callable[[int], None] | None = None) -> Iterator[str]:
        """The text, never waiting for more than has arrived.

        It keeps its BOM and its line ends, and no chunk ends between a CR and its LF.
        """
        if self.text is not None:
            yield valid_text(self.text)
            return
        try:
            b"a".decode(self.encoding, "ignore")  # only a text encoding gets past this
        except (LookupError, ValueError):
            raise UsageError(f"There is no --encoding {self.encoding}. Try {ENCODINGS}.") from None
        codec = codecs.lookup(self.encoding).name.removesuffix("-sig")
        bytes_decoder = codecs.getincrementaldecoder(codec)(self.errors)
        decoder, lines = io.IncrementalNewlineDecoder(bytes_decoder, translate=False), 0
        if codec in ("utf-16", "utf-32"):  # these need a BOM, and their decoders take it away
            yield BOM
        try:
            for number, data in enumerate(unpacked(self.raw(on_bytes), str(self), CHUNK)):
                if number == 0:
                    self._refuse_binary(data)
                text = self._without_surrogates(decoder.decode(data))
                lines += universal_newlines(text).count("\n")
                yield text
            yield self._without_surrogates(decoder.decode(b"", final=True))
        except UnicodeError as error:
            raise self._undecodable(error, lines) from None

    def check_readable(self) -> None:
        """Fail now if the file is missing or may not be read. A pipe is left unopened."""
        if self.text is not None or self.path == "-":
            return
        try:
            if stat.S_ISREG(os.stat(self.path).st_mode):
                open(self.path, "rb").close()
        except OSError as error:
            raise self._unreadable(error) from None

    def _unreadable(self, error: OSError) -> RnncliError:
        return RnncliError(f"Cannot read {self}: {error.strerror}.")

    def _without_surrogates(self, text: str) -> str:
        """UTF-7 and a few other decoders let half of a surrogate pair through, unlike UTF-8."""
        if self._encoding_name == "utf-8" or not (found := SURROGATE.search(text)):
            return text
        if self.errors == "strict":
            raise UnicodeError(f"the lone surrogate U+{ord(found[0]):04X}")
        return SURROGATE.sub("\ufffd", text)

    def raw(self, on_bytes: Callable[[int], None] | None = None) -> Iterator[bytes]:
        """The bytes as they arrive, still compressed if they were."""
        try:
            with self._open() as file:
                while data := file.read1(CHUNK):
                    if on_bytes:
                        on_bytes(len(data))
                    yield data
        except OSError as error:
            raise self._unreadable(error) from None

    def _open(self) -> AbstractContextManager[Any]:
        if self.path != "-":
            return open(self.path, "rb")
        return nullcontext(sys.stdin.buffer if sys.stdin else io.BytesIO())

    def _refuse_binary(self, start: bytes) -> None:
        """Text may have a stray NUL, but not many, and not together with undecodable bytes."""
        text = start[:4096].decode(self.encoding, "ignore")
        undecodable = len(start[:4096].decode(self.encoding, "replace")) - len(text)
        nuls = text.count("\0")
        if nuls > max(1, len(text) // 4) or (nuls and undecodable > 1):
            raise RnncliError(
                f"{self} is a binary file, or is not {self._encoding_name} text: it has NULs. "
                f"If it is text, name its encoding with --encoding: {ENCODINGS}."
            )

    def _undecodable(self, error: UnicodeError, lines_before: int) -> RnncliError:
        where, cause = "", str(error)
        if isinstance(error, UnicodeDecodeError):
            before = error.object[: error.start].decode(error.encoding, "ignore")
            line = 1 + lines_before + len(re.findall("\r\n?|\n", before))
            where, cause = f", line {line}", f"the byte 0x{error.object[error.start]:02X}"
        return RnncliError(
            f"{self}{where} is not {self._encoding_name} text ({cause}). If the whole file is in "
            f"another encoding, name it with --encoding: {ENCODINGS}. If only a few bytes are "
            "wrong, add --encoding-errors replace."
        )

    @property
    def _encoding_name(self) -> str:
        return self.encoding.removesuffix("-sig")


def word_list(path: FilePath, encoding: str) -> Source:
    """A list of words, which may be saved otherwise than the text, whose `encoding` is given.

    A BOM settles its encoding. Without one it is UTF-8, unless its bytes rule that out.
    """
    source = Source(path)
    if not source.is_file:  # a pipe can be read only once
        return source
    data = b"".join(unpacked(source.raw(), str(source), CHUNK))
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return Source(path, "utf-32")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return Source(path, "utf-16")
    is_utf8 = b"\0" not in data and data.decode(errors="ignore").encode() == data
    return source if is_utf8 else Source(path, encoding)


def check_path(path: FilePath) -> None:
    """Refuse a text that was given in place of a path, without repeating all of it."""
    name = os.fsdecode(path)
    looks_like_text = len(name) > LONG_PATH or "\n" in name or "\0" in name
    if looks_like_text and not os.path.lexists(name):
        raise RnncliError(
            f"There is no file {name[:40]!r}{'…' if name[40:] else ''}. "
            "If this is the text itself, write it to a file and give that file's path."
        )
