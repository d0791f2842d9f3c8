"""CSV: a table with a record in each row. Its delimiter may also be a semicolon, a tab or a bar."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import Any, ClassVar

from rnncli.errors import RnncliError, listed
from rnncli.reading.cleanup import BOM, clean, clean_line, whole_text
from rnncli.reading.delimited import (
    QUOTED,
    TableRow,
    quoted,
    read_rows,
    unquoted,
    usual_row,
    written_cells,
)
from rnncli.reading.label_lists import BadLabels, labels_in_cell
from rnncli.reading.layout import (
    CSV_DELIMITERS,
    Layout,
    choose_columns,
    doubts_about_labels,
    find_layout,
    guess_about_header,
    is_empty,
)
from rnncli.reading.record import Malformed, Parsed, Record
from rnncli.reading.record_file import KEY, RecordFile
from rnncli.serialize import (
    Row,
    as_cell,
    flattened,
    is_formula,
    to_json,
    with_distinct_keys,
    without_formulas,
)

JSON_ONLY = {"probabilities"}  # results that are too wide for a cell
NO_DELIMITER = "\udfff"  # in a table of one column. No decoded text has half a surrogate pair


class CsvFile(RecordFile):
    title = "CSV"
    suffixes: ClassVar[tuple[str, ...]] = (".csv",)
    holds_results = True
    delimiters = CSV_DELIMITERS
    _header: TableRow | None = None

    def parse(self) -> Parsed:
        wanted, layout = self.wanted, find_layout(self.stream, self.wanted, self.delimiters)
        if layout is None:
            yield from self._blank_lines()
            return
        text, label = choose_columns(self.source, layout, wanted)
        self._take(layout, text, label)
        # In plain label<TAB>text, the text may hold more tabs.
        takes_the_rest = self._delimiter == "\t" and (label, text) == (0, 1)
        takes_the_rest &= self._width <= 2 or not (layout.has_header or wanted.text or wanted.label)

        rows = self._rows(layout)
        if label is None and self._delimiter != "\t":  # the reader of TSV looks ahead
            self.usual_text = self._usual_text_in(text)
        for row in rows:
            if isinstance(row, Malformed):
                yield row
            elif is_empty(row) and (self.is_for_learning or not row.raw.strip(" \xa0\r\n" + BOM)):
                yield row.raw
            elif self.is_for_learning and self._is_header(row):  # as in files that were joined
                self._notices.headers += 1
            else:
                if row.may_go_on:
                    self.advise(
                        "quotes",
                        f"has a quote that opens on line {row.line} and closes on a later line. "
                        "Each of those lines is a whole row, so they are read as separate rows. "
                        "If they are one row, save the table as CSV or JSON Lines.",
                    )
                if takes_the_rest and row.cells[2:]:
                    row = row._replace(cells=[row.cells[0], "\t".join(row.cells[1:])])
                yield self._record(row, text, label)

    @property
    def columns(self) -> Sequence[str]:
        return (self._delimiter, *self._names) if self._header else ()

    def header(self, new_names: Sequence[str]) -> str:
        if not self._header:
            return ""
        names = [name for name in new_names if name not in JSON_ONLY]
        added = [f"{KEY}_{name}" for name in names]
        return self._extended(self._header.raw, names, added) if names else self._header.raw

    def with_results(self, record: Record, results: Row, as_json: bool) -> str:
        if as_json:
            names, cells = self._names, self._cells(record)
            kept = self._kept((*results, *flattened(results)))
            own = with_distinct_keys([(names[n], cells[n]) for n in kept], taken=[KEY])
            return to_json(own | {KEY: results}) + "\n"
        flat = flattened({name: results[name] for name in results if name not in JSON_ONLY})
        values = {name: _as_text(name, value) for name, value in flat.items()}
        added = list(values.values())
        if self._delimiter != "\t" and any(map(is_formula, added)):
            added = without_formulas(added, own=self._cells(record))
        return self._extended(record.raw, values, [quoted(c, self._delimiter) for c in added])

    def value(self, record: Record, name: str) -> str | None:
        return self._cells(record)[self._column(name)] or None

    def other_columns(self, record: Record, texts: Sequence[str]) -> list[tuple[str, Any]]:
        left_out = {self._column(name) for name in texts}
        pairs = enumerate(zip(self._names, self._cells(record), strict=False))
        return [pair for n, pair in pairs if n not in left_out]

    def _column(self, name: str) -> int:
        if name not in self._places:
            if (place := self._layout.column(name)) is None:
                first = self._layout.rows[0]
                raise RnncliError(
                    f"{self.source}, line {first.line}: no column {name!r} among "
                    f"{listed(first.cells, 10)}. Give a column's name, or its number from 1."
                )
            self._places[name] = place
        return self._places[name]

    def _lay_out(self, layout: Layout, text: int, has_labels: bool) -> None:
        """Note how the table's rows are split into cells."""
        first = layout.rows[0]
        self._delimiter = self._split_at = layout.delimiter
        self._width = max(layout.width, text + 1)
        if layout.is_named and self._width == 1 and layout.delimiter != "\t":
            self._split_at = NO_DELIMITER  # so a comma is just text
        has_spaces = layout.has_header and layout.delimiter + " " in first.raw
        self._spaced = layout.delimiter == "\t" or has_labels or has_spaces
        self._names = [str(n + 1) for n in range(self._width)]
        self._kept = cache(self._columns_kept)
        self._layout, self._places = layout, {self.wanted.text or "text": text}
        if layout.delimiter == ";":  # as spreadsheets save numbers in much of the world
            self.decimal_mark = ","

    def _take(self, layout: Layout, text: int, label: int | None) -> None:
        """Note how the table is laid out, and say what had to be guessed."""
        wanted = self.wanted
        self._lay_out(layout, text, has_labels=label is not None)
        self.chosen = f"the text in {layout.describe(text)}"
        if label is not None:
            self.chosen += f" and the label in {layout.describe(label)}"
            if not ("label" in layout.names or wanted.text or wanted.label):
                self.advise("columns", doubts_about_labels(layout))
        if self.is_for_learning and not layout.has_header:  # the usual case needs few words
            self.chosen = "no header, " + self.chosen.replace("the ", "")
        else:
            self.advise("header", guess_about_header(layout, wanted))
        if layout.names and layout.names.count(layout.names[text]) > 1 and layout.is_named:
            self.advise("names", f"has several columns of that name, and {self.chosen} is read.")

    def _rows(self, layout: Layout) -> Iterator[TableRow | Malformed]:
        """The rows below the header. It and what is above it are kept aside."""
        lines = self.stream.lines()
        self.preamble = "".join(line for _, line in islice(lines, layout.rows[0].line - 1))
        rows = read_rows(lines, self._split_at, self._width, self._spaced)
        if layout.has_header and isinstance(first := next(rows), TableRow):
            self._header = first
            self._names[: len(first.cells)] = first.cells[: self._width]
        return rows

    def _usual_text_in(self, column: int) -> Callable[[str], str]:
        match = usual_row(self._split_at, self._width, column, self._spaced).fullmatch
        names = set(map(whole_text, self._names))

        def usual_text(line: str) -> str:
            row = match(line)
            text = whole_text(unquoted(row[1])) if row else ""
            return "" if text in names else text  # it may be a copy of the header

        return usual_text

    def _is_header(self, row: TableRow) -> bool:
        if not self._header or clean_line(row.cells[0]) != clean_line(self._names[0]):
            return False
        names = [*filter(None, map(clean_line, self._names))]
        return len(names) > 1 and [*filter(None, map(clean_line, row.cells))] == names

    def _record(self, row: TableRow, text: int, label: int | None) -> Record | Malformed:
        cells, is_tsv = row.cells, self._delimiter == "\t"
        if any(map(clean_line, cells[self._width :])):
            return Malformed(row.line, "more cells than the table has. Put quotes round the text.")
        if len(cells) <= max(text, label or 0) and not is_empty(row):
            between = "a tab" if is_tsv else repr(self._delimiter)
            hint = " For CSV, give --format csv." if is_tsv and "," in row.raw else ""
            return Malformed(row.line, f"too few cells. Expected {between} between them.{hint}")
        given = cells[text] if text < len(cells) else ""
        content = whole_text(given)
        record = Record(self.name, row.line, row.raw, given, content, None, not content, not given)
        if label is None or not content:
            return record
        try:
            labels = labels_in_cell(clean(cells[label]).strip(" \t\n"), self.wanted)
        except BadLabels as problem:
            return Malformed(row.line, str(problem))
        return record._replace(labels=labels)

    def _blank_lines(self) -> Iterator[str]:
        """A file whose first lines hold no row must hold nothing at all."""
        for number, line in self.stream.lines():
            if clean_line(line).strip(CSV_DELIMITERS):
                problem = "expected a header or a whole row here. Is a quote out of place?"
                raise RnncliError(f"{self.source}, line {number}: {problem}")
            yield line

    def _written_cells(self, raw: str) -> list[str]:
        """A row's cells as they were written. A short row gets empty ones."""
        cells = written_cells(raw, self._split_at, self._width, self._spaced)
        return cells + [""] * (self._width - len(cells))

    def _cells(self, record: Record) -> list[str]:
        skipped = " " if self._spaced and self._delimiter != "\t" else ""
        return [unquoted(cell.lstrip(skipped)) for cell in self._written_cells(record.raw)]

    def _extended(self, raw: str, names: Iterable[str], added: list[str]) -> str:
        """A row with more cells after the table's own. Any stray empty ones follow those."""
        cells = self._written_cells(raw)
        if self._split_at == NO_DELIMITER and not QUOTED.fullmatch(cells[0]):
            cells = [quoted(cells[0], ",") if "," in cells[0] else cells[0]]
        row = [*(cells[n] for n in self._kept(tuple(names))), *added, *cells[self._width :]]
        return self._delimiter.join(row) + raw[len(raw.rstrip("\r\n")) :]

    def _columns_kept(self, new_names: tuple[str, ...]) -> list[int]:
        """The columns that stay, which are all but the same results from an earlier run."""
        replaced = {f"{KEY}_{name}" for name in new_names}
        return [n for n, name in enumerate(self._names) if name.strip(" ") not in replaced]


FORMAT = CsvFile


def _as_text(name: str, value: Any) -> str:
    if name in ("tokens", "tags") and isinstance(value, list):
        return " ".join(value)
    return as_cell(value)
