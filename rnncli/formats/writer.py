"""The one way out: results as rows of their own, or added to the records that they are for."""

import codecs
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import PurePath
from typing import BinaryIO, NamedTuple, Self

from rnncli.errors import RnncliError, UsageError, Warn, listed
from rnncli.formats.cleanup import BOM
from rnncli.formats.compression import COMPRESSED_SUFFIXES, compression_of, format_suffix, packing
from rnncli.formats.fields import Group
from rnncli.formats.objects import AROUND, JsonLinesFile
from rnncli.formats.parquet import ParquetFile, ParquetWriter
from rnncli.formats.records import KeyedFile, Record, RecordFile
from rnncli.formats.source import Source, Stream
from rnncli.options import OutputOptions
from rnncli.serialize import Row, as_cell, as_python, to_csv, to_json, to_tsv


class Results(NamedTuple):
    """Some of what a job yields. The command gives it to a `Writer`, and Python to `as_objects`."""

    rows: Sequence[Row] = ()
    # The records to write back, each with its row added. Without `columns` they stay as they are.
    group: Group | None = None
    columns: Row = {}  # a row of nulls, which names the results even if there are no rows
    own: Row = {}  # the user's own fields, to follow each row in JSON and CSV
    rejected: Group | None = None  # the records that a filter has dropped

    @classmethod
    def of(cls, group: Group, rows: Sequence[Row], columns: Row) -> "Results":
        """A row for each record: added to it if it has room for them, and otherwise by itself."""
        return cls(rows, group, columns) if isinstance(group.file, KeyedFile) else cls(rows)

    def by_record(self) -> Iterator[tuple[Record, Row | None]]:
        """Each record with its results. What lies between records has None."""
        rows = iter(self.rows)
        for record, text in self.group.entries if self.group else ():
            row = next(rows, {}) if text else None
            yield record, None if row is None else {name: row[name] for name in self.columns}


def as_objects(results: Iterable[Results]) -> list[Row]:
    """What the command writes under --json, as Python's own dictionaries."""
    objects: list[Row] = []
    for part in results:
        if part.group is None:
            objects += [row | part.own for row in part.rows]
        elif isinstance(file := part.group.file, KeyedFile):
            objects += [file.as_object(r, row) for r, row in part.by_record() if row is not None]
        else:
            objects += [{"text": text.given} for text in part.group.texts]
    return list(map(as_python, objects))


class Writer:
    """Turns results into one text: JSON Lines, CSV or TSV, or else the records' own format."""

    def __init__(self, style: OutputOptions, warn: Warn, ends_lines: bool = True) -> None:
        """With `ends_lines`, a last record that has no line end gets one."""
        self._style, self._warn, self._ends_lines = style, warn, ends_lines
        self._names: list[str] = []  # in the last header of rows
        self._own_names: list[str] | None = None  # that a CSV header has, after the rows' keys
        self._left_out: set[str] = set()
        self._file: RecordFile | None = None  # that the last records came from
        self._headed: KeyedFile | None = None  # whose header was written last
        self._owed = ""  # the line end that the last file did not close with

    def text(self, part: Results) -> str:
        """The text that these results add."""
        return self._rows(part) if part.group is None else self._records(part, part.group.file)

    def close(self) -> None:
        """Say which of the user's fields had no place in a CSV."""
        if self._left_out:
            self._warn(
                "CSV has the columns of the first record, so these are left out: "
                f"{listed(sorted(self._left_out))}. To keep them, use --json."
            )

    def _rows(self, part: Results) -> str:
        style, own = self._style, part.own
        if style.json:
            return "".join([to_json(row | own if own else row) + "\n" for row in part.rows])
        if style.csv and part.rows:  # records can differ, so the first one sets the columns
            self._own_names = list(own) if self._own_names is None else self._own_names
            self._left_out |= own.keys() - self._own_names
            own = {name: own.get(name) for name in self._own_names}
            own |= {name: to_json(v) for name, v in own.items() if isinstance(v, bool)}
            cells = set(map(as_cell, own.values()))
            lines = [to_csv([*row.values(), *own.values()], cells) for row in part.rows]
        else:
            own, lines = {}, [to_tsv(row.values()) for row in part.rows]
        names = [*next(filter(None, part.rows), part.columns), *own]
        if names and names != self._names and (style.csv or style.header):
            self._names = names
            lines.insert(0, to_csv(names, own) if style.csv else to_tsv(names))
        return "".join([line + "\n" for line in lines])

    def _records(self, part: Results, file: RecordFile) -> str:
        if (self._style.csv and file.title != "CSV") or self._style.header:
            flag = "--header" if self._style.header else "--csv"
            raise UsageError(
                f"{flag} does not go with {file.title}, which is written back as it came."
            )
        if self._style.json and isinstance(file, KeyedFile):
            pairs = [(record, row) for record, row in part.by_record() if row is not None]
            if isinstance(file, JsonLinesFile):
                return "".join([file.with_results(*pair).strip(AROUND) + "\n" for pair in pairs])
            return "".join([to_json(file.as_object(*pair)) + "\n" for pair in pairs])
        text = self._opening(file, part.columns) + "".join(
            file.with_results(record, row) if row and isinstance(file, KeyedFile) else record.raw
            for record, row in part.by_record()
        )
        if text.strip(BOM):
            text, self._owed = self._owed + text, ""
            if not text.endswith(("\n", "\r")):
                self._owed = file.stream.line_end
            if self._ends_lines or isinstance(file, KeyedFile):
                text, self._owed = text + self._owed, ""
        return text

    def _opening(self, file: RecordFile, columns: Row) -> str:
        """What comes before the first record of a file. Files share one BOM and one header."""
        last, self._file = self._file, file
        bom = BOM * (last is None and file.has_bom)
        if file is last or not isinstance(file, KeyedFile):
            return bom
        if self._headed and file.header_names == self._headed.header_names:
            if file.title_lines.strip() not in ("", self._headed.title_lines.strip()):
                notice = f"{file.source} has a title, which is left out: the output has one header."
                file.notices.once("title", notice)
            return ""
        self._headed = file if file.header_names else None
        return bom + file.title_lines + file.header(columns)


class FileWriter:
    """Writes results to a file, within a `with` block."""

    def __init__(
        self, file: BinaryIO, name: str, like: Source | None, style: OutputOptions, warn: Warn
    ) -> None:
        """It has the format and the compression of the input `like`, or else what its name says."""
        self._writer, self._file, self._name = Writer(style, warn), file, name
        self._may_be_parquet = bool(like) or format_suffix(name) == ".parquet"
        self._parquet: ParquetWriter | None = None
        module = COMPRESSED_SUFFIXES.get(PurePath(name).suffix.lower())
        module = compression_of(next(like.raw(), b"")) if like else module
        self._packed = packing(file, module) if module else None

    def __enter__(self) -> Self:
        return self

    def add(self, part: Results) -> None:
        """Write these results."""
        if part.group and isinstance(part.group.file, ParquetFile) and self._may_be_parquet:
            self._parquet = self._parquet or ParquetWriter(part.group.file)
            self._parquet.add([(r, row) for r, row in part.by_record() if row is not None])
        elif format_suffix(self._name) == ".parquet":
            raise UsageError(f"{self._name} can only hold the rows of a Parquet file.")
        else:
            text = self._writer.text(part)
            (self._packed or self._file).write(text.encode(errors="backslashreplace"))

    def __exit__(self, error: object, *more: object) -> None:
        if self._packed:
            self._packed.close()
        if self._parquet and not error:
            self._parquet.write(self._file)
        self._writer.close()


def rewrite(stream: Stream, changes: Mapping[int, tuple[str, str]], target: BinaryIO) -> None:
    """Copy a file to `target` with some lines changed, and every other byte as it was.

    `changes` has the old and the new text of those lines, by their numbers.
    """
    source, codec, done = stream.source, stream.codec, 0
    as_it_was, as_it_will_be = (codecs.getincrementalencoder(codec)() for _ in range(2))

    def refuse(cause: str) -> RnncliError:
        return RnncliError(f"{source} is left as it was, because {cause}")

    inexact = f"{codec} would not give the same bytes back. Save it as UTF-8 first."
    with open(source.path, "rb") as original:
        for number, line in enumerate(chain([BOM * stream.has_bom], stream.lines())):
            old, new = changes.get(number, (line, line))
            done += number in changes and old == line
            try:
                before, after = as_it_was.encode(line), as_it_will_be.encode(new)
            except UnicodeEncodeError as error:
                lacking = f"{codec} has no {error.object[error.start]!r}"
                raise refuse(f"{lacking} for line {number}. Save it as UTF-8 first.") from None
            if original.read(len(before)) != before:
                raise refuse(inexact)
            target.write(after)
        if original.read() != as_it_was.encode("", final=True):
            raise refuse(inexact)
    if done < len(changes):
        raise refuse("another program changed it meanwhile. Run the command again.")
    target.write(as_it_will_be.encode("", final=True))
