"""Reading text as it arrives, and the one clean-up that training and scoring share."""

import codecs
import io
import os
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

from rnncli import limits
from rnncli.errors import RnncliError, UsageError
from rnncli.options import DEFAULT_ENCODING, FilePath

CHUNK = 1 << 20  # bytes
NOT_TEXT = {
    b"%PDF-": "a PDF. Save it as plain text first",
    b"PK\x03\x04": "a zip archive, such as a model or an Office file. Give plain text",
    b"\x1f\x8b": "compressed. Unpack it, or pipe it in with zcat",
}
ENCODINGS = "cp950 for Big5, gb18030, utf-16 (utf-16-le if it has no BOM) or cp1252"


@dataclass(frozen=True)
class Source:
    """A file, standard input (`-`), or `text` that was given directly."""

    path: FilePath
    encoding: str = DEFAULT_ENCODING
    text: str | None = None

    @property
    def name(self) -> str:
        """The path as it was given."""
        return os.fspath(self.path)

    def __str__(self) -> str:
        return "standard input" if self.path == "-" else self.name

    def chunks(self, on_bytes: Callable[[int], None] | None = None) -> Iterator[str]:
        """The text, with universal newlines, never waiting for more than has arrived."""
        if self.text is not None:
            yield typed(self.text)
            return
        try:
            b"a".decode(self.encoding, "ignore")  # only a text encoding gets past this
        except (LookupError, ValueError):
            raise UsageError(f"There is no --encoding {self.encoding}. Try {ENCODINGS}.") from None
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(self.encoding)(), True)
        try:
            with self._open() as file:
                first = True
                while data := file.read1(CHUNK):
                    if first:
                        self._refuse_other_formats(data)
                    text = decoder.decode(data)
                    if first and text.count("\0") > max(1, len(text) // 4):
                        raise UnicodeError("it is full of NULs")
                    first = False
                    if on_bytes:
                        on_bytes(len(data))
                    yield text
                yield decoder.decode(b"", final=True)
        except UnicodeError as error:
            raise RnncliError(
                f"{self} is not {self.encoding.removesuffix('-sig')} text "
                f"({getattr(error, 'reason', error)}). "
                f"Name its encoding with --encoding: {ENCODINGS}."
            ) from None
        except IsADirectoryError:
            raise RnncliError(f"{self} is a folder. Name the files in it.") from None
        except OSError as error:
            raise RnncliError(f"Cannot read {self}: {error.strerror}.") from None

    def _open(self) -> AbstractContextManager[Any]:
        if self.path != "-":
            return open(self.path, "rb")
        return nullcontext(sys.stdin.buffer if sys.stdin else io.BytesIO())

    def _refuse_other_formats(self, start: bytes) -> None:
        for signature, what in NOT_TEXT.items():
            if start.startswith(signature):
                raise RnncliError(f"{self} is {what}.")

    def lines(self) -> Iterator[list[str]]:
        """The lines as written, without their ends, in the groups in which they arrive."""
        carry, done = "", 0
        for chunk in self.chunks():
            lines = (carry + chunk).split("\n")
            if max(map(len, lines)) > limits.LINE:
                number = done + 1 + [len(line) > limits.LINE for line in lines].index(True)
                raise RnncliError(
                    f"{self}, line {number}: over {limits.LINE:,} characters, too long to take "
                    "as one line. Break it up, or use a stream model without --per-line."
                )
            carry = lines.pop()
            done += len(lines)
            if lines:
                yield lines
        if carry:
            yield [carry]


def typed(text: str) -> str:
    """Text that did not come from a file, with universal newlines."""
    if not isinstance(text, str):
        raise UsageError(f"Expected text, not {type(text).__name__}.")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise RnncliError(f"{text[:40]!a} is not valid Unicode text. Give it in UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def clean(text: str) -> str:
    """The clean-up, for text that may go on: spaces stay at the end of its last line."""
    *lines, last = text.replace("\ufeff", "").replace("\xa0", " ").split("\n")
    lines = [line.rstrip(" \t") for line in lines] + [last]
    return "\n".join([unicodedata.normalize("NFC", line) for line in lines])


def clean_line(line: str) -> str:
    """The clean-up, for a line that is complete."""
    return clean(line).rstrip(" \t")


def cleaned(chunks: Iterable[str]) -> Iterator[str]:
    """A whole file's clean text, which is the same wherever its chunks were cut."""
    held = ""  # the last character, since an accent may follow it
    spaces: list[str] = []  # white space that counts only if text follows it...
    ends = 0  # ...and the line ends before that
    in_line = False  # whether text has gone out since the last line end

    for chunk in chunks:
        text = clean(held + chunk)
        body = text.rstrip(" \t\n")
        blank, held = text[len(body) :], ""
        if body:
            if body.startswith("\n"):
                spaces = []
            yield from ("\n" * min(CHUNK, ends - n) for n in range(0, ends, CHUNK))
            yield from spaces
            spaces, ends, in_line = [], 0, True
            cut = _last_character(body)  # always, so that a file's ending moves no other cut
            yield body[:cut]
            if blank:
                yield body[cut:]
            else:
                held = body[cut:]
        if "\n" in blank:
            spaces, ends = [], ends + blank.count("\n") - in_line
            if in_line:
                yield "\n"
            in_line = False
        if blank:
            spaces.append(blank.rpartition("\n")[2])
    if in_line:
        yield from (held, "\n")


def _last_character(text: str) -> int:
    """Where the last character starts, counting its combining marks as part of it."""
    start = len(text) - 1
    while start > 0 and len(text) - start < limits.TOKEN and unicodedata.combining(text[start]):
        start -= 1
    return start
