"""What the readers of all the formats share: the record, and a file that is being read."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from rnncli import limits
from rnncli.reading.cleanup import clean_line
from rnncli.reading.source import Source, split_lines

HEAD_LINES = 50  # a reader looks at this many lines to find a file's layout


class Table(NamedTuple):
    """The layout of a CSV or TSV file, which is needed to write its rows back."""

    delimiter: str
    width: int  # cells in a row
    header: tuple[str, ...] = ()  # its cells as they were written, if it has one


class Record(NamedTuple):
    """One text from a file, with its labels if they were asked for."""

    file: str
    line: int  # where it starts
    raw: str  # the record as it came, with no line end after it
    text: str  # clean, with no line end after it
    id: str | None = None
    is_null: bool = False  # it has a null or an empty cell in place of a text
    is_json: bool = False
    table: Table | None = None
    labels: Sequence[str] = ()  # a classifier's one label, or a tag for each token
    tokens: Sequence[str] = ()  # in a tagger's file
    token_lines: Sequence[int] = ()


class Malformed(NamedTuple):
    """A record that cannot be read, in a file that can go on after it."""

    line: int
    problem: str


class Wanted(NamedTuple):
    """What to take from each record. A name is a key, a column's name or its number, or None."""

    task: str  # "lm" takes only the text
    text: str | None = None
    label: str | None = None


# A reader yields None for a line that holds no record, so its caller always knows when it waits.
Parsed = Iterator[Record | Malformed | None]


class Stream:
    """A source that is being read. Its first lines can be looked at before they are taken."""

    def __init__(self, source: Source, on_bytes: Callable[[int], None] | None = None) -> None:
        self.source, self._chunks = source, source.chunks(on_bytes)
        self.start = next(self._chunks, "")  # the text that has arrived but has not been taken
        self.more_has_arrived = False  # whether the next line can be had without waiting
        self.columns = ""  # what the format's reader has chosen to read, in words
        self.advice = ""  # a notice from that reader, to follow the file's name
        self._ended = False

    def head(self, wait_for: int = 1) -> list[str]:
        """The first lines, cleaned. On a pipe it waits only for that many that are not blank."""
        wait_for = HEAD_LINES if self.source.is_file else wait_for
        while True:
            *lines, rest = self.start.split("\n", HEAD_LINES)
            enough = len(lines) == HEAD_LINES or sum(bool(x.strip()) for x in lines) >= wait_for
            if enough or self._ended or len(self.start) > limits.RECORD:
                last = [] if enough or not rest else [rest]
                return [clean_line(line) for line in lines + last]
            self._read_a_line()

    def _read_a_line(self) -> None:
        parts, size = [self.start], len(self.start)
        for chunk in self._chunks:
            parts.append(chunk)
            size += len(chunk)
            if "\n" in chunk or size > limits.RECORD:
                break
        else:
            self._ended = True
        self.start = "".join(parts)

    def chunks(self) -> Iterator[str]:
        """All of the text, from its start."""
        start, self.start = self.start, ""
        return chain([start], self._chunks)

    def lines(self, longest: int = limits.RECORD) -> Iterator[tuple[int, str]]:
        """Each line as it was written, with its number."""
        number = 0
        for group in split_lines(self.chunks(), self.source, longest):
            last = number + len(group)
            for line in group:
                number += 1
                self.more_has_arrived = number < last
                yield number, line


def joined(tokens: Sequence[str]) -> str:
    """A tagger's tokens as a text: characters side by side, and words with spaces between."""
    return ("" if all(len(token) == 1 for token in tokens) else " ").join(tokens)


def column_number(name: str | None, width: int) -> int | None:
    """The index of the column that `name` gives by its number from 1, if there is such a one."""
    if name is not None and re.fullmatch("[0-9]{1,9}", name) and 1 <= int(name) <= width:
        return int(name) - 1
    return None


def short(text: str, most: int = 40) -> str:
    """A text in quotes for a message, with its end cut off if it is long."""
    return repr(text if len(text) <= most else text[:most] + "…")


def listed(names: Sequence[str], most: int = 8) -> str:
    """Some names or cells for a message."""
    return ", ".join(short(name, 24) for name in names[:most]) + (", …" if names[most:] else "")
