"""CSV and TSV: a table with a record in each row."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby, islice, pairwise
from typing import Any

from rnncli.errors import RnncliError, listed, short
from rnncli.formats.cleanup import IGNORED
from rnncli.formats.delimited import (
    Layout,
    OpenQuote,
    TableRow,
    as_column_name,
    column_index,
    csv_rows,
    is_empty,
    tsv_rows,
)
from rnncli.formats.records import KEY, NO_FIELDS, KeyedFile, Notices, Record
from rnncli.formats.source import Stream
from rnncli.options import ReadOptions
from rnncli.serialize import (
    Row,
    as_cell,
    flattened,
    in_quotes,
    with_distinct_keys,
    without_formulas,
)

JSON_ONLY = "probabilities"  # a result that is too wide for a cell
DECIMAL = re.compile(r"(?<![^\t;|])[-−]?\d+([.,])(\d+)(?![^\t;|\r\n])")  # a whole cell
SENTENCE_NAME = re.compile(r"sent(ence)?s?([\W_]*(id|idx|no|nr|num|number))?\W*")


class TableFile(KeyedFile):
    """Its fields are named by the header, or by their numbers from 1 if there is none."""

    def __init__(
        self, stream: Stream, options: ReadOptions, notices: Notices, layout: Layout
    ) -> None:
        super().__init__(stream, options, notices)
        self.delimiter, self.has_header, self._layout = layout.delimiter, layout.has_header, layout
        self.title = "TSV" if self.delimiter == "\t" and options.format != "csv" else "CSV"
        self.separator = "a tab" if self.delimiter == "\t" else repr(self.delimiter)
        self._names = layout.rows[0] if layout.has_header else []
        names = self._names or [str(n + 1) for n in range(layout.width)]
        self.keys = list(with_distinct_keys([(name, None) for name in names], taken=[KEY]))
        self.header_names = (self.delimiter, *names) if layout.has_header else ()
        self._kept, self._keys_by_name = cache(self._columns_kept), dict[str, str]()
        self._check_columns()
        self.decimal_mark = self._find_decimal_mark()
        self._rows = self._rows_below_header()

    def _check_columns(self) -> None:
        """Refuse a name that the table lacks or has twice. Say what was guessed of its header."""
        names, first = list(map(str.strip, self._names)), listed(self._layout.rows[0], 4)
        for name in self.options.columns:
            if names.count(names[self.keys.index(self.key(name))] if names else "") > 1:
                if name.isdigit():
                    continue
                raise RnncliError(
                    f"{self.source} has several columns that are called {name!r}. "
                    "Choose one by its number, counted from 1."
                )
        if self.has_header is None and self.options.columns:
            guess = f"seems to have no header. If {first} is one, add --header-row."
            self.notices.once("header", f"{self.source} {guess}")
        elif self.has_header and not (self._layout.is_named or self.options.header_row):
            guess = f"seems to have a header: {first}. If that row is data, add --no-header-row."
            self.notices.once("header", f"{self.source} {guess}")

    def _find_decimal_mark(self) -> str:
        """The mark that its numbers have. Without any, it is that of the program that saved it."""
        if self.delimiter == ",":
            return "."
        lines = islice(self.stream.head(), None if self.source.size else self._layout.line + 1)
        numbers = DECIMAL.findall("".join(lines))
        # Between tabs, 1,500 may well be a whole number.
        marks = {mark for mark, digits in numbers if self.delimiter == ";" or len(digits) != 3}
        is_from_a_spreadsheet = self.delimiter == ";" and self.stream.line_end == "\r\n"
        return "," if "," in marks or (is_from_a_spreadsheet and not marks) else "."

    def _rows_below_header(self) -> Iterator[TableRow]:
        lines, start = self.stream.lines(), self._layout.line
        is_spaced = self.has_header and any(
            self.delimiter + " " in line for line in islice(self.stream.head(), start - 1, start)
        )
        self.title_lines = "".join(islice(lines, start - 1))
        if self.title == "TSV":
            rows = tsv_rows(lines, len(self.keys), start, self._doubt_quotes)
        else:
            rows = csv_rows(lines, self.delimiter, bool(is_spaced), start)
        self._header = next(rows)[1] if self.has_header else ""
        return rows

    def _doubt_quotes(self, line: int) -> None:
        self.notices.once(
            "quotes",
            f"{self.source} has a quote that opens on line {line} and closes on a later line. Each "
            "of those lines is a whole row, so they are read as separate rows. If they are one "
            "row, add --format csv.",
        )

    def parse(self) -> Iterator[Record]:
        keys, width = self.keys, len(self.keys)
        try:
            for line, raw, cells in self._rows:
                if len(cells) == width > 1 and type(cells) is list:
                    yield Record(raw, dict(zip(keys, cells)), line)  # noqa: B905
                else:
                    yield self._odd_record(line, raw, cells)
        except OpenQuote as error:
            raise RnncliError(
                f"{self.source}, line {error}: a quote opens here, and is never closed. "
                "Close it, or take it out. Inside quotes, write a quote twice."
            ) from None

    def _odd_record(self, line: int, raw: str, cells: list[str] | str) -> Record:
        """A row that is blank or malformed, or has more or fewer cells than the table."""
        width = len(self.keys)
        if isinstance(cells, str):
            return self.skip(line, cells)
        if not raw.strip(IGNORED + "\r\n"):
            return Record(raw, NO_FIELDS, line)
        if is_empty(cells):
            cells = cells + [""] * width
        elif cells[width:] and self._ends_in_free_text and not cells[0].startswith('"'):
            cells = raw.rstrip("\r\n").split(self.delimiter, width - 1)
        elif not is_empty(cells[width:]):
            return self.skip(line, "more cells than the table has. Put quotes round the text.")
        return Record(raw, dict(zip(self.keys, cells, strict=False)), line)

    @property
    def _ends_in_free_text(self) -> bool:
        """Whether the last cell may hold bare delimiters: it is alone, or follows a short label."""
        if self.title == "TSV" and len(self.keys) == 2:
            rows = [row for row in self._layout.rows if row[1:]]
            return sum(len(row[1]) - len(row[0]) for row in rows) >= 0
        return len(self.keys) == 1 and self.title == "CSV"

    def key(self, name: str) -> str:
        if name not in self._keys_by_name:
            if (index := column_index(name, self._names, len(self.keys))) is None:
                raise RnncliError(
                    f"{self.source}, line {self._layout.line}: no column {name!r} among "
                    f"{listed(self._layout.rows[0], 10)}. Give a column's name, or its number from "
                    "1, to --field or the flag that names it."
                )
            self._keys_by_name[name] = self.keys[index]
        return self._keys_by_name[name]

    def describe(self, key: str) -> str:
        name = f" ({short(key.strip())})" if self.has_header else ""
        return f"column {self.keys.index(key) + 1}{name}"

    def is_header(self, record: Record) -> bool:
        names = self._names
        if not (names[1:] and record.fields.get(self.keys[1]) == names[1]):
            return False
        return list(map(as_column_name, record.fields.values())) == list(map(as_column_name, names))

    @property
    def has_bom(self) -> bool:
        """The output is UTF-8, which a spreadsheet with another encoding sees only by a BOM."""
        return self.stream.has_bom or self.stream.codec not in ("utf-8", "ascii")

    def own_fields(self, record: Record) -> Row:
        return dict.fromkeys(self.keys, "") | record.fields

    def header(self, results: Row) -> str:
        if not (results and self._header):
            return self._header
        names = [name for name in flattened(results) if name != JSON_ONLY]
        return self._extended(self._header, self._names, {name: f"{KEY}_{name}" for name in names})

    def with_results(self, record: Record, results: Row) -> str:
        own = list(record.fields.values())
        flat = flattened({name: results[name] for name in results if name != JSON_ONLY})
        cells = [self._cell(name, value) for name, value in flat.items()]
        if self.delimiter != "\t":
            cells = without_formulas(cells, own)
        return self._extended(record.raw, own, dict(zip(flat, cells, strict=True)))

    def as_object(self, record: Record, results: Row) -> Row:
        kept = [self.keys[n] for n in self._kept((*results, *flattened(results)))]
        own = {key: record.fields.get(key, "") for key in kept}
        return own | {KEY: results} if results else own

    def _cell(self, name: str, value: Any) -> str:
        if isinstance(value, float):
            return as_cell(value).replace(".", self.decimal_mark)
        return (
            " ".join(tag or "" for tag in value)
            if name in ("tokens", "tags") and isinstance(value, list)
            else as_cell(value)
        )

    def _extended(self, raw: str, cells: Sequence[str], added: dict[str, str]) -> str:
        """A row with more cells after the table's own. Any stray empty ones follow those."""
        body, mark = raw.rstrip("\r\n"), self.delimiter
        pieces = iter(body.split(mark))
        written = [mark.join(islice(pieces, cell.count(mark) + 1)) for cell in cells]
        if mark in written[-1] and written[-1] == cells[-1]:  # it is no longer the last
            written[-1] = in_quotes(written[-1])
        written += [""] * (len(self.keys) - len(written))
        new = [in_quotes(c) if re.search(f'[{mark}"\r\n]', c) else c for c in added.values()]
        row = [*(written[n] for n in self._kept(tuple(added))), *new, *pieces]
        return mark.join(row) + raw[len(body) :]

    def _columns_kept(self, results: tuple[str, ...]) -> list[int]:
        """The columns that stay, which are all but the same results from an earlier run."""
        replaced = {f"{KEY}_{name}" for name in results}
        return [n for n, key in enumerate(self.keys) if key.strip(" ") not in replaced]


def tells_sentences_apart(name: str, cells: Sequence[str]) -> bool:
    """Whether a column holds runs of ids, and is named for sentences or counts up."""
    ids = [value for value, _ in groupby(filter(None, map(str.strip, cells)))]
    numbers = [[int(n) for n in re.findall("[0-9]{1,18}", value)] for value in ids]
    are_counted = all(numbers) and all(a < b for a, b in pairwise(numbers))
    is_named = SENTENCE_NAME.fullmatch(as_column_name(name)) is not None
    return (is_named or (are_counted and len(ids) > 1)) and 0 < len(ids) < len(cells)
