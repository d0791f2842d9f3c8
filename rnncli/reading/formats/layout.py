"""Reading records from CSV and TSV: finding the header, and choosing the columns."""

import re
from collections import Counter
from itertools import dropwhile
from typing import NamedTuple

from rnncli.errors import RnncliError
from rnncli.reading.cleanup import clean_line, whole_text
from rnncli.reading.formats.delimited import Row, read_rows, written_cells
from rnncli.reading.record import (
    HEAD_LINES,
    Malformed,
    Parsed,
    Record,
    Stream,
    Table,
    Wanted,
    column_number,
    listed,
    short,
)

CSV_DELIMITERS = ",;\t|"
USUAL_NAMES = {"id", "text", "label", "sentence", "title", "content", "review", "category", "class"}
NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")


class Layout(NamedTuple):
    """What the first lines of a table tell about it."""

    delimiter: str
    rows: list[Row]  # the first few, from the header on, without the empty ones
    has_header: bool

    @property
    def width(self) -> int:
        """How many columns it has."""
        return len(self.rows[0].cells) if self.has_header else _usual_width(self.rows)

    @property
    def names(self) -> list[str]:
        """The header's names in lower case, or none if there is no header."""
        return names_in(self.rows[0]) if self.has_header else []


def read_table(stream: Stream, wanted: Wanted, delimiters: str) -> Parsed:
    """The records of a table whose delimiter is one of `delimiters`."""
    layout = find_layout(stream.head(), wanted, delimiters)
    if not layout or (_required_names(wanted) and not layout.has_header):  # it may yet arrive
        layout = find_layout(stream.head(HEAD_LINES), wanted, delimiters)
    if layout is None:
        _require_blank(stream)
        return
    text_column, label_column = _choose_columns(stream, layout, wanted)
    first, names, delimiter = layout.rows[0], layout.names, layout.delimiter
    width = max(layout.width, text_column + 1)
    header = tuple(written_cells(first.raw.lstrip("\ufeff"), delimiter, width)) if names else ()
    table = Table(delimiter, width, header)
    stream.columns = f"the text in {_column_name(layout, text_column)}"
    if label_column is not None:
        stream.columns += f" and the label in {_column_name(layout, label_column)}"

    if label_column is not None and not ("label" in names or wanted.text or wanted.label):
        stream.advice = _doubts_about_labels(layout)

    # In plain label<TAB>text, the text may hold more tabs.
    takes_the_rest = delimiter == "\t" and (label_column, text_column) == (0, 1)
    takes_the_rest &= width <= 2 or not (names or wanted.text or wanted.label)
    spaced = label_column is not None or bool(names and delimiter + " " in first.raw)
    lines = dropwhile(lambda line: line[0] < first.line, stream.lines())
    for row in read_rows(lines, delimiter, width, spaced):
        if isinstance(row, Malformed):
            yield row
        elif _is_empty(row) or (names and _trimmed(names_in(row)) == _trimmed(names)):
            yield None  # files that were joined have the same header several times
        else:
            if row.may_go_on and not stream.advice:
                stream.advice = (
                    f"has a quote that opens on line {row.line} and closes on a later line. Each "
                    "of those lines is a whole row, so they are read as separate rows. If they are "
                    "one row, save the table as CSV or JSON Lines."
                )
            if takes_the_rest and row.cells[2:]:
                row = row._replace(cells=[row.cells[0], "\t".join(row.cells[1:])])
            yield _record(stream, table, row, text_column, label_column)


def find_layout(head: list[str], wanted: Wanted, delimiters: str) -> Layout | None:
    """The delimiter and the header that fit the first lines best, or None if there is no row."""
    names = _required_names(wanted) or (
        {"text", "label"} if wanted.task == "classify" else {"text"}
    )
    by_number = wanted.text is not None or wanted.label is not None
    may_lack_header = not _required_names(wanted) and (by_number or delimiters == "\t")
    layouts = []
    for delimiter in delimiters:
        lines = [(n, line) for n, line in enumerate(head, 1) if not re.match('"?sep=.', line)]
        parsed = read_rows(lines, delimiter)
        rows = [row for row in parsed if isinstance(row, Row) and not _is_empty(row)]
        if rows:
            layouts.append(_layout(delimiter, rows, names, may_lack_header))

    def fit(layout: Layout) -> tuple[bool, float, bool]:
        even = sum(len(row.cells) == layout.width for row in layout.rows) / len(layout.rows)
        is_named = names <= set(layout.names)
        return is_named, even if is_named or layout.width > 1 else 0, layout.width > 1

    return max(layouts, key=fit, default=None)


def names_in(row: Row) -> list[str]:
    """A row's cells, in the form in which the names of columns are compared."""
    return [_as_name(cell) for cell in row.cells]


def _layout(delimiter: str, rows: list[Row], names: set[str], may_lack_header: bool) -> Layout:
    """Find the header under any title: by the names that are wanted, or else by its looks."""
    below_title = list(dropwhile(lambda row: sum(map(bool, row.cells)) < 2, rows)) or rows
    for n, row in enumerate(rows):
        # Where a header is optional, a whole row above this one shows that the data has begun.
        follows_data = any(sum(map(bool, above.cells)) >= len(row.cells) for above in rows[:n])
        if names <= set(names_in(row)) and not (may_lack_header and follows_data):
            return Layout(delimiter, rows[n:], has_header=True)
    if _looks_like_a_header(below_title[0], below_title[1:]):
        return Layout(delimiter, below_title, has_header=True)
    return Layout(delimiter, rows, has_header=False)


def _looks_like_a_header(row: Row, below: list[Row]) -> bool:
    """Whether it has a usual name, only numbers above text, or a word above a column of numbers."""
    names = names_in(row)
    if any(name in USUAL_NAMES and not _recurs(n, name, below) for n, name in enumerate(names)):
        return True
    is_number = [bool(NUMBER.fullmatch(name)) for name in names]
    columns = list(zip(*map(names_in, below), strict=False))
    holds_numbers = [all(map(NUMBER.fullmatch, column)) for column in columns]
    if all(is_number):
        return len(names) > 1 and not all(holds_numbers)
    pairs = zip(names, is_number, holds_numbers, strict=False)
    return len(below) > 1 and any(
        name and numbers and not number for name, number, numbers in pairs
    )


def _recurs(column: int, name: str, rows: list[Row]) -> bool:
    """Whether that column has the name again, as it would if the name were really a label."""
    return any(names_in(row)[column : column + 1] == [name] for row in rows)


def _choose_columns(stream: Stream, layout: Layout, wanted: Wanted) -> tuple[int, int | None]:
    """The indices of the text's column and, for a classifier, of the label's."""
    first, width = layout.rows[0], layout.width
    text, label = _column(layout, wanted.text, "text"), _column(layout, wanted.label, "label")
    if wanted.task != "classify":
        if text is None and wanted.text is None and width == 1 and not layout.has_header:
            text = 0
        if text is not None:
            return text, None
    elif wanted.text is None and wanted.label is None:
        if text is None and label is None and layout.delimiter == "\t":
            text, label = 1, 0  # label<TAB>text
    elif text is None and wanted.text is None and label is not None:
        others = [n for n in range(width) if n != label]
        if others and (width == 2 or not layout.has_header):
            text = max(others, key=lambda column: _characters(layout, column))
    elif label is None and wanted.label is None and text is not None and width == 2:
        label = 1 - text
    if text is not None and label is not None and text != label:
        return text, label

    if text is not None and text == label:
        problem = "the text and the label are the same column"
    else:
        missing = (wanted.text or "text") if text is None else (wanted.label or "label")
        problem = f"no column {missing!r} among {listed(first.cells)}"
    flags = "--field (or --text-column) and --label-column" if wanted.task != "lm" else "--field"
    raise RnncliError(
        f"{stream.source}, line {first.line}: {problem}. "
        f"Use {flags} to give a column's name, or its number from 1."
    )


def _doubts_about_labels(layout: Layout) -> str:
    """A notice if the first column, which is taken for the label, looks like a text or an id."""
    rows = [row.cells for row in layout.rows if row.cells[1:]]
    labels, texts = {cells[0] for cells in rows}, {cells[1] for cells in rows}
    if layout.width > 2:
        problem = f"it has {layout.width} columns"
    elif len(texts) <= len(labels) and _characters(layout, 1) < _characters(layout, 0):
        problem = "its first column looks more like a text than a label"
    else:
        return ""
    return (
        f"is read as a label and then a text, but {problem}: {listed(layout.rows[0].cells)}. "
        "Choose the columns by their numbers, with --label-column and --field."
    )


def _column(layout: Layout, name: str | None, usual: str) -> int | None:
    """The column with that name in the header, or else with that number."""
    if layout.has_header:
        exact = [cell.strip(" ") for cell in layout.rows[0].cells]
        for key, names in (name, exact), (_as_name(name or usual), layout.names):
            if key in names:
                return names.index(key)
    return column_number(name, layout.width)


def _record(
    stream: Stream, table: Table, row: Row, text_column: int, label_column: int | None
) -> Record | Malformed:
    cells = row.cells
    if any(cell.strip(" ") for cell in cells[table.width :]):
        return Malformed(row.line, "more cells than the table has. Put quotes round the text.")
    if len(cells) <= max(text_column, label_column or 0):
        between = "a tab" if table.delimiter == "\t" else repr(table.delimiter)
        hint = " For CSV, give --format csv." if table.delimiter == "\t" and "," in row.raw else ""
        return Malformed(row.line, f"too few cells. Expected {between} between them.{hint}")
    text = whole_text(cells[text_column])
    record = Record(stream.source.name, row.line, row.raw, text, is_null=not text, table=table)
    if label_column is None or not text:
        return record
    label = cells[label_column].strip(" \t\n")
    return record._replace(labels=[label]) if label else Malformed(row.line, "expected a label.")


def _require_blank(stream: Stream) -> None:
    """A file whose first lines hold no row must hold nothing at all."""
    for number, line in stream.lines():
        if clean_line(line).strip(CSV_DELIMITERS):
            problem = "expected a header or a whole row here. Is a quote out of place?"
            raise RnncliError(f"{stream.source}, line {number}: {problem}")


def _required_names(wanted: Wanted) -> set[str]:
    """The names that were given, which a header must have. A number may be just a number."""
    given = [name for name in (wanted.text, wanted.label) if name is not None]
    return {_as_name(name) for name in given if not name.isdigit()}


def _column_name(layout: Layout, column: int) -> str:
    cells = layout.rows[0].cells[column : column + 1] if layout.has_header else []
    return f"column {column + 1}" + "".join(f" ({short(cell.strip(' '))})" for cell in cells)


def _characters(layout: Layout, column: int) -> int:
    return sum(len(row.cells[column]) for row in layout.rows if column < len(row.cells))


def _usual_width(rows: list[Row]) -> int:
    return Counter(len(row.cells) for row in rows).most_common(1)[0][0]


def _as_name(cell: str) -> str:
    return clean_line(cell).strip(" ").casefold()


def _is_empty(row: Row) -> bool:
    return not any(cell.strip(" \t\n") for cell in row.cells)


def _trimmed(names: list[str]) -> list[str]:
    return [name for name in names if name]
