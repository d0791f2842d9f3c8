"""From a file, a pipe or a string to text. It is decoded as it arrives."""

import codecs
import io
import operator
import os
import re
import stat
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from itertools import chain, count, islice
from typing import IO, Any

import webencodings

from rnncli import limits
from rnncli.errors import RnncliError, UsageError
from rnncli.formats.cleanup import BOM, clean_line, universal_newlines, valid_text
from rnncli.formats.compression import format_suffix, unpacked
from rnncli.options import DEFAULT_ENCODING, FilePath

CHUNK = 1 << 20  # bytes that are read at once
LEAST_CHUNK = 1 << 17  # of a small file, whose progress would otherwise not show
IN_MEMORY = 16 << 20  # bytes of a spool
HEAD_LINES = 50  # a format looks at this many lines to find a file's layout
OPENING = 1 << 16  # characters that tell what a file looks like
LONG_PATH = 260  # characters; a longer name that no file has is taken for a text
SURROGATE = re.compile("[\ud800-\udfff]")
ENCODINGS = (
    "cp950 for traditional Chinese (Big5), gb18030 for simplified Chinese, cp932 for Japanese "
    "(Shift-JIS), cp949 for Korean, cp1251 for Russian, cp1252 for Western European languages, "
    "or utf-16-le for UTF-16 without a BOM"
)
NOT_TEXT = {
    ".xlsx .xlsm .xls .ods .numbers": "a spreadsheet. Save it as CSV first",
    ".pdf .docx .doc .odt .rtf .epub": "a PDF or another document. Save it as plain text first",
    ".zip .tar .tgz .7z .rar": "an archive. Unpack it, and name the folder",
    ".sqlite .db": "a database. Save its table as JSON Lines or CSV first",
    ".png .jpg .jpeg .gif .webp .svg": "a picture. Give plain text",
    ".npz .onnx .vec": "a model, or a part of one. Give plain text",
}


class NotText(RnncliError):
    """A file holds something other than text."""


class Spool:
    """Bytes that are kept for a second reading: in a nameless file, once there are many."""

    def __init__(self, in_memory: int | None = None) -> None:
        self._file: IO[bytes] = tempfile.SpooledTemporaryFile(in_memory or IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self.size = 0

    def write(self, data: bytes) -> None:
        """Add bytes at the end."""
        try:
            self._file.seek(self.size)
            self.size += self._file.write(data)
            self._file.flush()
        except OSError as error:
            raise RnncliError(
                f"Cannot keep the corpus in {tempfile.gettempdir()}: {error.strerror}. "
                "Free some space, or set TMPDIR."
            ) from None

    def read(self, start: int, size: int) -> bytes:
        """Up to `size` bytes, from that offset."""
        self._file.seek(start)
        return self._file.read(size)


@dataclass(frozen=True)
class Source:
    """A file, standard input (`-`), or `text` that was given directly."""

    path: FilePath
    text: str | None = None
    items: Iterable[dict[str, Any]] | None = None  # records from Python, in place of any text
    spool: Spool | None = None  # all the bytes of a pipe, if it is to be read twice
    is_named: bool = True  # by the user, and not found in a folder
    is_among_texts: bool = False  # it was found in a folder of plain text
    folder: str | None = None  # the name of its folder, if that holds no other input's folder

    def __str__(self) -> str:
        return "standard input" if self.path == "-" else self.name

    def __fspath__(self) -> str:
        return self.name

    @property
    def name(self) -> str:
        """The path as it was given."""
        return os.fspath(self.path)

    @property
    def size(self) -> int | None:
        """The bytes in it, if it is a file that is all there already."""
        if self.spool:
            return self.spool.size
        is_file = self.text is None and self.path != "-" and os.path.isfile(self.path)
        return os.path.getsize(self.path) if is_file else None

    def check(self) -> None:
        """Fail now if the file is missing or may not be read. A pipe is left unopened."""
        if self.text is None and self.path != "-":
            try:
                if stat.S_ISREG(os.stat(self.path).st_mode):
                    open(self.path, "rb").close()
            except OSError as error:
                raise RnncliError(f"Cannot read {self}: {error.strerror}.") from None
            for suffixes, kind in NOT_TEXT.items():
                if format_suffix(self.name) in suffixes.split():
                    raise NotText(f"{self} is {kind}.")

    def raw(self) -> Iterator[bytes]:
        """The bytes as they arrive, still compressed if they were."""
        if self.spool:
            yield from (self.spool.read(n, CHUNK) for n in range(0, self.spool.size, CHUNK))
            return
        stdin: Any = sys.stdin.buffer if self.path == "-" and sys.stdin else io.BytesIO()
        try:
            with nullcontext(stdin) if self.path == "-" else open(self.path, "rb") as file:
                size = min(CHUNK, max(LEAST_CHUNK, (self.size or 1 << 40) // 64))
                yield from iter(lambda: file.read1(size), b"")
        except OSError as error:
            raise RnncliError(f"Cannot read {self}: {error.strerror}.") from None

    def rereadable(self) -> "Source":
        """The same source, in a form that can be read twice. A pipe is read to its end."""
        if self.text is not None or self.size is not None:
            return self
        spool = Spool(in_memory=CHUNK)
        for data in self.raw():
            spool.write(data)
        return replace(self, spool=spool)


class Stream:
    """A source that is being read. Its first lines can be looked at before they are taken.

    The text keeps its line ends, and no chunk ends between a CR and its LF. A BOM is left out, and
    it wins over `encoding`.
    """

    def __init__(
        self,
        source: Source,
        encoding: str = DEFAULT_ENCODING,
        errors: str = "strict",
        on_bytes: Callable[[int], None] = lambda count: None,
        is_text: bool = True,
    ) -> None:
        try:
            b"a".decode(encoding, "ignore")  # only a text encoding gets past this
        except (LookupError, ValueError):
            raise UsageError(f"There is no --encoding {encoding}. Try {ENCODINGS}.") from None
        self.source, self._errors, self.on_bytes = source, errors, on_bytes
        self.codec, self.has_bom = codecs.lookup(encoding).name.removesuffix("-sig"), False
        self.line_end = "\n"  # the first one, once `lines` has come to it
        self._arrived = iter(list[str]())  # the lines of the latest chunk that are not yet taken
        self._chunks = filter(None, self._decoded() if is_text else [])
        self._ahead = list(islice(self._chunks, 1))  # chunks that are read, but not yet taken

    @property
    def more_has_arrived(self) -> bool:
        """Whether the next line can be had without waiting."""
        return operator.length_hint(self._arrived) > 0

    def opening(self) -> str:
        """The start of the text, without taking it. It waits only for the end of the first line."""
        text = "".join(self._ahead)
        while (
            len(text) < OPENING
            and not re.search("[\r\n]", text)
            and (more := next(self._chunks, ""))
        ):
            self._ahead.append(more)
            text += more
        return universal_newlines(text[:OPENING])

    def head(self) -> Iterator[str]:
        """The first lines, without taking them. None is waited for until it is wanted."""

        def chunks() -> Iterator[str]:
            for n in count():
                if n == len(self._ahead) and sum(map(len, self._ahead)) <= limits.RECORD:
                    self._ahead += islice(self._chunks, 1)
                if n == len(self._ahead):
                    return
                yield self._ahead[n]

        return islice(chain.from_iterable(self._split(chunks(), sys.maxsize)), HEAD_LINES)

    def first_line(self) -> str:
        """The first line that is not blank, without the spaces round it. It is not taken."""
        return next(filter(None, (line.strip(" \t\r\n\xa0" + BOM) for line in self.head())), "")

    def chunks(self) -> Iterator[str]:
        """All of the text, from its start."""
        while self._ahead:
            yield self._ahead.pop(0)
        yield from self._chunks

    def lines(self, longest: int | None = None) -> Iterator[str]:
        """Each line as it was written, with its line end."""
        for lines in self._split(self.chunks(), longest or limits.RECORD):
            self._arrived = iter(lines)
            yield from self._arrived

    def _split(self, chunks: Iterable[str], longest: int) -> Iterator[list[str]]:
        """The lines, in a list for each chunk that ends any."""
        unfinished, size, done = list[str](), 0, 0  # the pieces of the line that is being read
        for chunk in chunks:
            lines = io.StringIO(chunk, newline="").readlines()
            rest = "" if chunk.endswith(("\n", "\r")) else lines.pop()
            if lines:
                lines[0], unfinished, size = "".join([*unfinished, lines[0]]), [], 0
            if lines and not done:
                self.line_end = lines[0][len(lines[0].rstrip("\r\n")) :]
            unfinished.append(rest)
            size += len(rest)
            if max(size, *map(len, lines), 0) > longest:
                lengths = [*(len(line.rstrip("\r\n")) for line in lines), size]
                for number in (n for n, length in enumerate(lengths, done + 1) if length > longest):
                    raise RnncliError(
                        f"{self.source}, line {number}: over {longest:,} characters, too long to "
                        "take as one line. Break it up."
                    )
            done += len(lines)
            yield lines
        if size:
            yield ["".join(unfinished)]

    def _decoded(self) -> Iterator[str]:
        if (given := self.source.text) is not None:
            self.has_bom = valid_text(given).startswith(BOM)
            yield given.removeprefix(BOM)
            return
        named = webencodings.Encoding(self.codec, codecs.lookup(self.codec))
        decoder = webencodings.IncrementalDecoder(named, self._errors)
        line_ends, lines = io.IncrementalNewlineDecoder(None, translate=False), 0
        for data in chain(unpacked(self._counted(), str(self.source), CHUNK), [b""]):
            # The decoder waits for three bytes, but a line that is shorter has no BOM.
            is_short_line = decoder.encoding is None and data[1:] in (b"", b"\n") and b"\n" in data
            try:
                text = decoder.decode(data, final=is_short_line or not data)
                if self.codec != "utf-8" and SURROGATE.search(text):  # as UTF-7 lets through
                    text = text.encode("utf-16", "surrogatepass").decode("utf-16", self._errors)
            except UnicodeError as error:
                raise self._undecodable(error, lines) from None
            if decoder.encoding not in (None, named):
                self.codec, self.has_bom = decoder.encoding.codec_info.name, True
            is_garbled = self._errors == "replace" and "\ufffd" in text
            if "\0" in text and (is_garbled or re.search("(?s)\0.?\0", text)):  # not a stray one
                raise NotText(
                    f"{self.source} is a binary file, or is not {self.codec} text: it has NULs. "
                    f"If it is text, name its encoding with --encoding: {ENCODINGS}."
                )
            text = line_ends.decode(text, final=not data)
            lines += text.count("\n") or text.count("\r")
            yield text

    def _counted(self) -> Iterator[bytes]:
        for data in self.source.raw():
            self.on_bytes(len(data))
            yield data

    def _undecodable(self, error: UnicodeError, lines_before: int) -> RnncliError:
        where, cause = "", str(error)
        if isinstance(error, UnicodeDecodeError):
            before = error.object[: error.start].decode(error.encoding, "ignore")
            line = 1 + lines_before + len(re.findall("\r\n?|\n", before))
            where, cause = f", line {line}", f"the byte 0x{error.object[error.start]:02X}"
        return RnncliError(
            f"{self.source}{where} is not {self.codec} text ({cause}). If the whole file is in "
            f"another encoding, name it with --encoding: {ENCODINGS}. If only a few bytes are "
            "wrong, add --encoding-errors replace."
        )


def listed_lines(path: FilePath, encoding: str) -> list[str]:
    """The clean lines of a list of words. It may be UTF-8, though the text has another encoding."""
    source = Source(path).rereadable()
    try:
        return list(map(clean_line, Stream(source).lines(limits.LINE)))
    except RnncliError:
        return list(map(clean_line, Stream(source, encoding).lines(limits.LINE)))


def check_path(path: FilePath) -> None:
    """Refuse a text that was given in place of a path, without repeating all of it."""
    name = os.fsdecode(path)
    looks_like_text = len(name) > LONG_PATH or "\n" in name or "\0" in name
    if looks_like_text and not os.path.lexists(name):
        raise RnncliError(
            f"There is no file {name[:40]!r}{'…' if name[40:] else ''}. "
            "If this is the text itself, write it to a file and give that file's path."
        )


def common_mode(paths: Iterable[FilePath]) -> int:
    """The widest permissions that let nobody read a new file who cannot read all of these."""
    mode = 0o777
    for path in paths:
        with suppress(OSError):
            status = os.stat(0 if path == "-" else path)
            if stat.S_ISREG(status.st_mode) and not status.st_mode & stat.S_IROTH:
                is_our_group = status.st_mode & stat.S_IRGRP and status.st_gid == os.getegid()
                mode &= 0o770 if is_our_group else 0o700
    return mode
