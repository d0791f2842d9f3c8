"""What the readers of all the formats share: the record, and what is wanted of it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from rnncli.reading.cleanup import whole_text
from rnncli.serialize import JsonText


class LabelledSpan(NamedTuple):
    """Some characters of a text as it came, such as a name, and their label."""

    start: int
    end: int  # one past the last character
    label: str


class Record(NamedTuple):
    """One text from a file, with its labels if they were asked for."""

    file: str
    line: int  # where it starts
    raw: str  # the whole record as it came, with its line end
    given: str  # its text, as it came
    text: str  # the cleaned copy of that, with no line end after it
    id: str | None = None
    is_null: bool = False  # it is a record of JSON or a table, and has no text
    is_missing: bool = False  # not even an empty one, but a null or an empty cell
    labels: Sequence[str] = ()  # a classifier's labels, or a tag for each token
    tokens: Sequence[str] = ()  # in a tagger's file
    token_lines: Sequence[int] = ()
    others: Mapping[str, str | None] = {}  # the other keys or columns that were asked for
    number: float = 0  # the value of the numeric one
    spans: Sequence[LabelledSpan] | None = None  # a tagger's file may have these in place of tokens


class Malformed(NamedTuple):
    """A record that cannot be read, in a file that can go on after it."""

    line: int
    problem: str


class Wanted(NamedTuple):
    """What to take from each record. A name is a key, a column's name or its number, or None."""

    task: str  # "lm" takes only the text
    text: str | None = None
    label: str | None = None
    ids: bool = False  # each line of plain text opens with an id
    format: str | None = None  # as --format gives it
    header_row: bool | None = None  # whether a table has a header, if the user has said
    sentence: str | None = None  # the column that groups a table's rows into sentences
    others: Sequence[str] = ()  # more keys or columns that each record must have
    number: str | None = None  # one of those, which must hold a number
    level: str | None = None  # of the language model that the text is for
    multi_label: bool = False  # a classifier's text has any number of labels, perhaps none
    separator: str | None = None  # between those labels in one cell


# Text that is no record, such as a blank line, is yielded as it is. So a caller can write it back,
# and always knows when the reader waits.
Parsed = Iterator[Record | Malformed | str]


def as_name(value: str | None) -> str | None:
    """A value that names a group, a sentence or a label, without what cannot be seen in it."""
    return value if isinstance(value, JsonText) else whole_text(value or "").strip() or None


def joined(tokens: Sequence[str]) -> str:
    """A tagger's tokens as a text: characters side by side, and words with spaces between."""
    return ("" if all(len(token) == 1 for token in tokens) else " ").join(tokens)
