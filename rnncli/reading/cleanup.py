"""The one clean-up that training and scoring share."""

import unicodedata
from collections.abc import Iterable, Iterator

from rnncli.errors import RnncliError, UsageError
from rnncli.reading.marks import check_marks

BOM = "\ufeff"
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
    """The same, with universal newlines."""
    return universal_newlines(valid_text(text))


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
