"""The one clean-up that training and scoring share."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby
from typing import TypeVar

from rnncli import limits
from rnncli.errors import RnncliError, UsageError

T = TypeVar("T")
BOM = "\ufeff"
IGNORED = " \t\xa0" + BOM  # at the end of a line
DIRECTION_MARKS = re.compile("[\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]")  # which are not seen
LINE_ENDS_AT_ONCE = 1 << 20


def valid_text(text: str) -> str:
    """Text that did not come from a file, unless it is no valid text."""
    if not isinstance(text, str):
        raise UsageError(f"Expected text, not {type(text).__name__}.")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise RnncliError(f"{text[:40]!a} is not valid Unicode text. Give it in UTF-8.") from None
    return text


def typed(text: str) -> str:
    """The clean copy of a text that did not come from a file, and that may go on."""
    return clean(valid_text(text))


def universal_newlines(text: str) -> str:
    """The text with LF for each of its line ends."""
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def clean(text: str) -> str:
    """The clean-up, for text that may go on: spaces stay at the end of its last line."""
    text = universal_newlines(text)
    if not text.isascii():
        text = text.replace(BOM, "").replace("\xa0", " ")
        check_marks(text)
    if "\n" not in text:
        return unicodedata.normalize("NFC", text)
    *lines, last = text.split("\n")
    lines = [line.rstrip(" \t") for line in lines] + [last]
    return "\n".join([unicodedata.normalize("NFC", line) for line in lines])


def clean_line(line: str) -> str:
    """The clean-up, for a line that is complete. Its line end goes too."""
    line = line.rstrip("\r\n")
    return (line if line.isascii() and line.isprintable() else clean(line)).rstrip(" \t")


def whole_text(text: str) -> str:
    """Text that may hold line ends, cleaned as a file would be, less its last line end."""
    return (text if text.isascii() and text.isprintable() else clean(text)).rstrip(" \t\n")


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
            for done in range(0, ends, LINE_ENDS_AT_ONCE):
                yield "\n" * min(LINE_ENDS_AT_ONCE, ends - done)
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
    while start > 0 and unicodedata.combining(text[start]):
        start -= 1
    return start


# A character decomposes into only a few marks, so a run that is past the limit covers at least
# one whole block of this many characters.
BLOCK = limits.MARKS // 5


class TooManyMarks(RnncliError):
    """A character has more combining marks than the limit allows."""


def check_marks(text: str) -> None:
    """Refuse too many combining marks in a row, which normalization sorts in quadratic time.

    They are counted in the decomposed text, so composing a part of it first changes nothing.
    Ordinary text costs a look at the first character of each block.
    """
    for start in range(0, len(text) - BLOCK + 1, BLOCK):
        if is_mark(text[start]) and all(map(is_mark, text[start : start + BLOCK])):
            around = text[max(0, start - limits.MARKS) : start + limits.MARKS + 1]
            if _longest_run(around) > limits.MARKS:
                raise TooManyMarks(
                    f"A character has over {limits.MARKS:,} combining marks, such as "
                    f"U+{ord(text[start]):04X}. Take them out of the text."
                )


@lru_cache(maxsize=1_024)
def is_mark(character: str) -> bool:
    """Whether normalization may move it. A few Tibetan vowels move only once decomposed."""
    return unicodedata.combining(unicodedata.normalize("NFD", character)[0]) > 0


def _longest_run(text: str) -> int:
    decomposed = "".join(unicodedata.normalize("NFD", character) for character in text)
    runs = groupby(decomposed, is_mark)
    return max(len(list(run)) for are_marks, run in runs if are_marks)


def naming(source: object, items: Iterator[T]) -> Iterator[T]:
    """The same items. A refusal from the clean-up, which sees only text, gets the file's name."""
    try:
        yield from items
    except TooManyMarks as error:
        raise RnncliError(f"{source}: {error}") from None
