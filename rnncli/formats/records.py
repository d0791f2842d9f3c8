"""A file as records. Each format is a subclass of `RecordFile`, and only has to `parse`."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice
from typing import Any, NamedTuple, TypeVar

from rnncli.errors import RnncliError, Warn, counted
from rnncli.formats.source import HEAD_LINES, Stream
from rnncli.options import ReadOptions
from rnncli.serialize import Row

T = TypeVar("T")
KEY = "rnncli"  # of the results in a JSON record. In a table, their columns' names open with it.


class Record(NamedTuple):
    """One entry of a file. What lies between entries, such as a blank line, has no fields."""

    raw: str  # as it came, with its line end
    fields: Row
    line: int  # where it starts


NO_FIELDS: Row = {}  # always this very object, because `{}` is also a record of JSON


class BadRecord(Exception):
    """What is wrong with one record, in a file that can go on after it."""


@dataclass
class Notices:
    """What one reading of all the inputs has to tell the user."""

    warn: Warn
    counts: Counter[str] = field(default_factory=Counter)
    first_problem: str = ""
    topics: set[str] = field(default_factory=set)  # that a notice has been given on

    def once(self, topic: str, notice: str) -> None:
        """Give a notice, unless there has been one on this topic."""
        if topic not in self.topics:
            self.topics.add(topic)
            self.warn(notice)

    def finish(self) -> None:
        """Say what was skipped."""
        if count := self.counts["empty"]:
            self.warn(f"Skipped {counted(count, 'record')} whose text is empty or null.")
        if count := self.counts["headers"]:
            self.warn(f"Skipped {counted(count, 'row')} with an exact copy of the header.")
        if count := self.counts["rejected"]:
            self.warn(f"Skipped {counted(count, 'record')} whose answer is reject or ignore.")
        if count := self.counts["malformed"]:
            skipped = counted(count, "malformed record")
            self.warn(f"Skipped {skipped}. The first was at {self.first_problem}")


class RecordFile(ABC):
    """One input file in some format."""

    title = "text"  # the format's name in a message
    is_plain = False  # whether it is plain text, whose lines go on from one another
    has_ids = False  # whether each record has an `id`, which rows of results then give too
    comes_by_lines = True  # whether its records are read as its lines arrive
    decimal_mark = "."
    hint = ""  # another way to read the file, to suggest if a record is malformed

    def __init__(self, stream: Stream, options: ReadOptions, notices: Notices) -> None:
        self.stream, self.options, self.notices = stream, options, notices
        self.source, self.name = stream.source, stream.source.name
        self._ahead: list[Record] = []  # records that have been parsed, but not yet taken
        self._has_begun = False

    @abstractmethod
    def parse(self) -> Iterator[Record]:
        """Each record in turn. For one that is malformed, it yields what `skip` returns."""

    @cached_property
    def _rest(self) -> Iterator[Record]:
        return self.parse()

    def records(self) -> Iterator[Record]:
        """All of the file, from its start."""
        self._has_begun = True
        return chain(self._ahead, self._rest)

    def head(self) -> Iterator[Record]:
        """The first records, without taking them. None is waited for until it is wanted.

        Once `records` has been called, it gives only those that it gave before.
        """
        for n in range(HEAD_LINES):
            if n == len(self._ahead) and not self._has_begun:
                self._ahead += islice(self._rest, 1)
            if n < len(self._ahead) and self._ahead[n].fields is not NO_FIELDS:
                yield self._ahead[n]

    def each(self, pick: Callable[[Record], T | None]) -> Iterator[T]:
        """What `pick` takes from each record that has anything. The others are counted."""
        counts, is_header = self.notices.counts, self.is_header
        for record in self.records():
            if record.fields is NO_FIELDS:
                continue
            try:
                if is_header(record):
                    counts["headers"] += 1
                elif picked := pick(record):
                    yield picked
                elif picked is None or picked == "":
                    counts["empty"] += 1
            except BadRecord as problem:
                self.skip(record.line, str(problem))

    def skip(self, line: int, problem: str) -> Record:
        """Refuse a malformed record. With --skip-bad, count it, and return a gap in its place."""
        problem = f"{self.source}, line {line}: {problem} {self.hint}".rstrip()
        if not self.options.skip_bad:
            raise RnncliError(f"{problem} To pass over such records, add --skip-bad.")
        self.notices.counts["malformed"] += 1
        self.notices.first_problem = self.notices.first_problem or problem
        return Record("", NO_FIELDS, line)

    @property
    def is_waiting(self) -> bool:
        """Whether the next record may have to be waited for."""
        return self.comes_by_lines and not self.stream.more_has_arrived

    def key(self, name: str) -> str:
        """The key in `fields` for a name that the user gave."""
        return name

    def describe(self, key: str) -> str:
        """A key for a message."""
        return repr(key)

    def is_header(self, record: Record) -> bool:
        """Whether it is a copy of a table's header, as files that were joined have."""
        return False

    # Writing records back.

    @property
    def has_bom(self) -> bool:
        """Whether it is written back with a byte order mark."""
        return self.stream.has_bom

    def own_fields(self, record: Record) -> Row:
        """The fields that the user named and filled, to pass on beside results."""
        return {}


class KeyedFile(RecordFile):
    """A file whose fields have the user's own names, so that results can be added to them."""

    title_lines = ""  # what stands above a table's header
    header_names: Sequence[str] = ()  # with the delimiter. Tables that agree here share a header

    def own_fields(self, record: Record) -> Row:
        return record.fields

    def header(self, results: Row) -> str:
        """The line that names the file's columns and those of the results, if there is one."""
        return ""

    @abstractmethod
    def with_results(self, record: Record, results: Row) -> str:
        """The record in its own format, with these results in place of any of the same names."""

    @abstractmethod
    def as_object(self, record: Record, results: Row) -> dict[str, Any]:
        """The same as an object, with the results under KEY."""
