"""CSV: a table with a record in each row. Its delimiter may also be a semicolon, a tab or a bar."""

from collections.abc import Sequence
from itertools import dropwhile
from typing import Any, ClassVar

from rnncli.errors import RnncliError
from rnncli.reading.cleanup import clean_line, whole_text
from rnncli.reading.delimited import TableRow, quoted, read_rows, unquoted, written_cells
from rnncli.reading.layout import (
    CSV_DELIMITERS,
    choose_columns,
    doubts_about_labels,
    find_layout,
    is_empty,
    names_in,
)
from rnncli.reading.record import Malformed, Parsed, Record
from rnncli.reading.record_file import KEY, RecordFile
from rnncli.serialize import Row, to_json, to_tsv

JSON_ONLY = {"probabilities"}  # results that are too wide for a cell


class CsvFile(RecordFile):
    title = "CSV"
    suffixes: ClassVar[tuple[str, ...]] = (".csv",)
    holds_results = True
    delimiters = CSV_DELIMITERS
    _header: Sequence[str] = ()  # its cells as they were written

    def parse(self) -> Parsed:
        wanted, layout = self.wanted, find_layout(self.stream, self.wanted, self.delimiters)
        if layout is None:
            self._require_blank()
            return
        text, label = choose_columns(self.source, layout, wanted)
        first, names, delimiter = layout.rows[0], layout.names, layout.delimiter
        self._delimiter, self._width = delimiter, max(layout.width, text + 1)
        if names:
            self._header = written_cells(first.raw.lstrip("\ufeff"), delimiter, self._width)
        self.chosen = f"the text in {layout.describe(text)}"
        if label is not None:
            self.chosen += f" and the label in {layout.describe(label)}"
            if not ("label" in names or wanted.text or wanted.label):
                self.advise(doubts_about_labels(layout))

        # In plain label<TAB>text, the text may hold more tabs.
        takes_the_rest = delimiter == "\t" and (label, text) == (0, 1)
        takes_the_rest &= self._width <= 2 or not (names or wanted.text or wanted.label)
        spaced = label is not None or bool(names and delimiter + " " in first.raw)
        lines = dropwhile(lambda line: line[0] < first.line, self.stream.lines())
        for row in read_rows(lines, delimiter, self._width, spaced):
            if isinstance(row, Malformed):
                yield row
            elif is_empty(row) or [*filter(None, names_in(row))] == [*filter(None, names)]:
                yield None  # files that were joined have the same header several times
            else:
                if row.may_go_on:
                    self.advise(
                        f"has a quote that opens on line {row.line} and closes on a later line. "
                        "Each of those lines is a whole row, so they are read as separate rows. "
                        "If they are one row, save the table as CSV or JSON Lines."
                    )
                if takes_the_rest and row.cells[2:]:
                    row = row._replace(cells=[row.cells[0], "\t".join(row.cells[1:])])
                yield self._record(row, text, label)

    def header(self, new_names: Sequence[str]) -> str:
        if not self._header:
            return ""
        new_names = [name for name in new_names if name not in JSON_ONLY]
        cells = [self._header[n] for n in self._kept(new_names)]
        return self._delimiter.join(cells + [f"{KEY}_{name}" for name in new_names]) + "\n"

    def with_results(self, record: Record, results: Row, as_json: bool) -> str:
        cells = written_cells(record.raw, self._delimiter, self._width) + [""] * self._width
        if not as_json:
            results = {name: results[name] for name in results if name not in JSON_ONLY}
        kept = self._kept(list(results))
        if as_json:
            names = self._header or [str(n + 1) for n in range(self._width)]
            own = {unquoted(names[n].strip(" ")): unquoted(cells[n].strip(" ")) for n in kept}
            return to_json(own | {KEY: results}) + "\n"
        new_cells = [quoted(_as_text(*result), self._delimiter) for result in results.items()]
        return self._delimiter.join([cells[n] for n in kept] + new_cells) + "\n"

    def _kept(self, new_names: Sequence[str]) -> list[int]:
        """The columns that stay, which are all but the same results from an earlier run."""
        replaced = {f"{KEY}_{name}" for name in new_names}
        names = [unquoted(cell.strip(" ")) for cell in self._header]
        return [n for n in range(self._width) if not set(names[n : n + 1]) & replaced]

    def _record(self, row: TableRow, text: int, label: int | None) -> Record | Malformed:
        cells, is_tsv = row.cells, self._delimiter == "\t"
        if any(cell.strip(" ") for cell in cells[self._width :]):
            return Malformed(row.line, "more cells than the table has. Put quotes round the text.")
        if len(cells) <= max(text, label or 0):
            between = "a tab" if is_tsv else repr(self._delimiter)
            hint = " For CSV, give --format csv." if is_tsv and "," in row.raw else ""
            return Malformed(row.line, f"too few cells. Expected {between} between them.{hint}")
        content = whole_text(cells[text])
        record = Record(self.name, row.line, row.raw, content, is_null=not content)
        if label is None or not content:
            return record
        name = cells[label].strip(" \t\n")
        return record._replace(labels=[name]) if name else Malformed(row.line, "expected a label.")

    def _require_blank(self) -> None:
        """A file whose first lines hold no row must hold nothing at all."""
        for number, line in self.stream.lines():
            if clean_line(line).strip(CSV_DELIMITERS):
                problem = "expected a header or a whole row here. Is a quote out of place?"
                raise RnncliError(f"{self.source}, line {number}: {problem}")


FORMAT = CsvFile


def _as_text(name: str, value: Any) -> str:
    if name in ("tokens", "tags") and isinstance(value, list):
        return " ".join(value)
    if isinstance(value, str):
        return value
    return to_json(value) if isinstance(value, list) else to_tsv([value])
