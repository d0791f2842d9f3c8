"""One input file, read as records. Each format is a subclass, in a module of its own."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, ClassVar, NamedTuple

from rnncli import limits
from rnncli.errors import RnncliError, Warn, counted, first_of, short
from rnncli.reading.cleanup import cleaned
from rnncli.reading.marks import TooManyMarks
from rnncli.reading.record import Malformed, Parsed, Record, Wanted
from rnncli.reading.stream import Stream
from rnncli.serialize import Row

GROUP = 1 << 18  # characters that are handed on together
KEY = "rnncli"  # of the results in a JSON record. In a table, their columns' names open with it.


@dataclass
class Notices:
    """What one reading of all the inputs has to tell the user."""

    warn: Warn
    files: int = 0
    records: int = 0
    empty: int = 0
    malformed: int = 0
    headers: int = 0  # copies of a table's header, among its rows
    first_problem: str = ""
    first_record: str = ""  # in words, with how it was read
    topics: set[str] = field(default_factory=set)  # that advice has been given on

    def finish(self, describe: bool) -> None:
        """Say what was skipped. With `describe`, also say how the records were understood."""
        if self.empty:
            self.warn(f"Skipped {counted(self.empty, 'record')} whose text is empty or null.")
        if self.headers:
            self.warn(f"Skipped {counted(self.headers, 'row')} with an exact copy of the header.")
        if self.malformed:
            count = counted(self.malformed, "malformed record")
            self.warn(f"Skipped {count}. The first was at {self.first_problem}")
        if describe and self.first_record:
            self.warn(f"Read {counted(self.records, 'record')} as {self.first_record}.")


class Group(NamedTuple):
    """Consecutive records of one file, which have arrived together."""

    file: "RecordFile"
    records: list[Record]
    between: dict[int, str]  # text that is no record, by the number of records before it

    def only(self, keep: Iterable[bool]) -> "Group":
        """Just the records for which `keep` is true."""
        return Group(self.file, list(compress(self.records, keep)), {})

    def extend(self, later: "Group") -> None:
        """Add the group that follows this one."""
        for place, text in later.between.items():
            place += len(self.records)
            self.between[place] = self.between.get(place, "") + text
        self.records.extend(later.records)

    def split(self, count: int) -> tuple["Group", "Group"]:
        """The first `count` records, and the rest."""
        first = {place: text for place, text in self.between.items() if place < count}
        rest = {place - count: text for place, text in self.between.items() if place >= count}
        return Group(self.file, self.records[:count], first), Group(
            self.file, self.records[count:], rest
        )


class RecordFile(ABC):
    """A file in some format. A subclass parses it, and writes its records back if it can."""

    title: ClassVar[str] = ""  # the format's name in a message
    suffixes: ClassVar[tuple[str, ...]] = ()  # of the files that are taken to be in this format
    tasks: ClassVar[tuple[str, ...]] = ("lm", "classify", "tag")  # that it has labels for
    holds_results: ClassVar[bool] = False  # whether its records have room for results
    is_editable: ClassVar[bool] = True  # whether a record can be written back with another text

    def __init__(self, stream: Stream, wanted: Wanted, skip_bad: bool, notices: Notices) -> None:
        self.stream, self.source, self.name = stream, stream.source, stream.source.name
        self.wanted, self._skip_bad, self._notices = wanted, skip_bad, notices
        self.number = notices.files = notices.files + 1  # among the inputs, from 1
        self.chosen = ""  # the keys or the columns that are read, in words
        self.preamble = ""  # the lines above the header or the first record, such as a title
        self.decimal_mark = "."
        self.hint = ""  # another way to read the file, to suggest if a record is malformed
        self.is_for_learning = False  # or for grading: in either case, nothing is written back
        # `parse` may set this, if it never reads past the record that it yields. It gives the text
        # of a line that is one ordinary record, and "" for a line that `parse` must look at.
        self.usual_text: Callable[[str], str] | None = None

    @abstractmethod
    def parse(self) -> Parsed:
        """Each record of the file, in order."""

    @property
    def has_bom(self) -> bool:
        """Whether it is written back with a byte order mark."""
        return self.stream.has_bom

    @property
    def columns(self) -> Sequence[str]:
        """The delimiter and the names of a table with a header. Equal ones share a header."""
        return ()

    def header(self, new_names: Sequence[str]) -> str:
        """The line that names the file's columns and those of the results, if there is one."""
        return ""

    def place_in_raw(self, record: Record, offset: int) -> int:
        """Where a character of `given` is in `raw`, in a format that does not hold results."""
        return offset

    def with_results(self, record: Record, results: Row, as_json: bool) -> str:
        """The record with its results. Those from an earlier run are replaced."""
        raise NotImplementedError

    def value(self, record: Record, name: str) -> str | None:
        """What a record has in this key or column. It raises a LookupError that names the cause."""
        raise RnncliError(f"{self.source} has no keys or columns, so it has no {short(name)}.")

    def other_columns(self, record: Record, texts: Sequence[str]) -> list[tuple[str, Any]]:
        """The name and the value of each key or column, apart from those of the `texts`."""
        return []

    def advise(self, topic: str, advice: str) -> None:
        """Give a notice that follows the file's name, unless there has been one on this topic."""
        if advice and topic not in self._notices.topics:
            self._notices.topics.add(topic)
            self._notices.warn(f"{self.source} {advice}")

    def groups(self, most: int | None = None) -> Iterator[Group]:
        """All the records, blank ones too, about `most` characters at a time. No group waits."""
        group, size = Group(self, [], {}), 0
        try:
            for item in self._checked(longest=limits.LINE):
                if isinstance(item, str):
                    place = len(group.records)
                    group.between[place] = group.between.get(place, "") + item
                    size += len(item)
                else:
                    group.records.append(item)
                    size += len(item.raw)
                if size >= (most or GROUP) or not self.stream.more_has_arrived:
                    yield group
                    group, size = Group(self, [], {}), 0
        except RnncliError:
            if size:  # those before a bad one are still answered
                yield group
            raise
        yield group  # even if it is empty, since a table with no rows still has its header

    def records(self) -> Iterator[Record]:
        """The records that have some text, for training or for grading."""
        notices, self.is_for_learning = self._notices, True
        for record in self._checked(longest=limits.RECORD):
            if isinstance(record, str):
                continue
            if record.text or record.tokens:
                if self.title and not notices.first_record:
                    notices.first_record = self._describe(record)
                notices.records += 1
                yield record
            else:
                notices.empty += 1

    def texts(self) -> Iterator[list[str]]:
        """The text of each of `records`, many at a time. An ordinary line needs no `Record`."""
        for record in self.records():
            texts = [record.text]
            if self.usual_text and not self.wanted.others:
                with self._naming():
                    texts += self.stream.take_texts(self.usual_text)
                self._notices.records += len(texts) - 1
            yield texts

    def text(self, given: list[str] | None = None) -> Iterator[str]:
        """The clean text of the whole file, in pieces. `given` collects it as it came."""

        def chunks() -> Iterator[str]:
            for chunk in self.stream.chunks():
                if given is not None:
                    given.append(chunk)
                yield chunk

        with self._naming():
            yield from cleaned(chunks())

    def _checked(self, longest: int) -> Iterator[Record | str]:
        """What `parse` gives, with each malformed record refused or counted."""
        with self._naming():
            for item in self.parse():
                if isinstance(item, Record) and len(item.text) > longest:
                    problem = f"a text of over {longest:,} characters. Break it up."
                    item = Malformed(item.line, problem)
                if self.wanted.others and isinstance(item, Record):
                    item = self._with_others(item)
                if isinstance(item, Malformed):
                    self.skip(
                        f"{self.source}, line {item.line}: {item.problem} {self.hint}".rstrip()
                    )
                    item = ""
                yield item

    def _with_others(self, record: Record) -> Record | Malformed:
        try:
            others = {name: self.value(record, name) for name in self.wanted.others}
        except LookupError as problem:
            return Malformed(record.line, str(problem))
        if any(len(value or "") > limits.LINE for value in others.values()):
            return Malformed(record.line, f"a text of over {limits.LINE:,} characters.")
        if self.wanted.number is None or record.is_null:
            return record._replace(others=others)
        written = others[self.wanted.number] or ""
        try:
            number = float(written.replace(self.decimal_mark, ".").replace("\u2212", "-"))
        except ValueError:
            number = math.nan
        if math.isnan(number):
            found = f"{short(self.wanted.number)}, not {short(written)}"
            return Malformed(record.line, f"expected a number such as -20.5 in {found}.")
        return record._replace(others=others, number=number)

    def skip(self, problem: str) -> None:
        """Count a malformed record if --skip-bad was given, and otherwise refuse it."""
        if not self._skip_bad:
            raise RnncliError(f"{problem} To pass over such records, add --skip-bad.")
        self._notices.malformed += 1
        self._notices.first_problem = self._notices.first_problem or problem

    def _describe(self, record: Record) -> str:
        example = short(record.text, 60)
        if record.tokens:
            pairs = zip(record.tokens[:8], record.labels, strict=False)
            example = short(" ".join(f"{token}/{tag}" for token, tag in pairs), 60)
        elif record.labels:
            example += f", labelled {first_of(list(map(short, record.labels)), 4)}"
        return f"{self.title}, with {self.chosen}. The first is {example}"

    @contextmanager
    def _naming(self) -> Iterator[None]:
        """Add the file's name to a refusal from the clean-up, which sees only text."""
        try:
            yield
        except TooManyMarks as error:
            raise RnncliError(f"{self.source}: {error}") from None
