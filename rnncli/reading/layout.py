"""Finding a table's layout from its first lines: its delimiter, its header and its columns."""

import re
from collections import Counter
from itertools import dropwhile, groupby, pairwise
from typing import NamedTuple

from rnncli.errors import RnncliError, listed, short
from rnncli.reading.cleanup import clean_line
from rnncli.reading.delimited import TableRow, read_rows, token_rows
from rnncli.reading.offsets import IGNORED
from rnncli.reading.record import Wanted
from rnncli.reading.source import Source
from rnncli.reading.stream import Stream

CSV_DELIMITERS = ",;\t|"
USUAL_NAMES = {"id", "text", "label", "sentence", "title", "content", "review", "category", "class"}
TOKEN_NAME = re.compile("(token|word|char|text|form)s?")
TAG_NAME = re.compile("(tag|label|ner|pos)s?")
NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")


class Layout(NamedTuple):
    """What the first lines of a table tell about it."""

    delimiter: str
    rows: list[TableRow]  # the first few, from the header on, without the empty ones
    has_header: bool
    is_named: bool = False  # the header was found by the names that are wanted

    @property
    def width(self) -> int:
        """How many columns it has."""
        rows = self.rows[:1] if self.has_header else self.rows
        return Counter(len(row.cells) for row in rows).most_common(1)[0][0]

    @property
    def names(self) -> list[str]:
        """The header's names in lower case, or none if there is no header."""
        return names_in(self.rows[0]) if self.has_header else []

    def column(self, name: str | None, usual: str = "") -> int | None:
        """The index of the column with that name in the header, or else with that number."""
        if self.has_header and (name or usual):
            exact = [cell.strip(" ") for cell in self.rows[0].cells]
            for key, names in (name, exact), (_as_name(name or usual), self.names):
                if key in names:
                    return names.index(key)
        if name and re.fullmatch("[0-9]{1,9}", name) and 1 <= int(name) <= self.width:
            return int(name) - 1
        return None

    def describe(self, column: int) -> str:
        """A column's number, with its name if it has one."""
        cells = self.rows[0].cells[column : column + 1] if self.has_header else []
        return f"column {column + 1}" + "".join(f" ({short(cell.strip(' '))})" for cell in cells)


def find_layout(stream: Stream, wanted: Wanted, delimiters: str) -> Layout | None:
    """The layout of a table whose delimiter is one of `delimiters`, or None if it has no row.

    It goes by as few lines as settle it, so that a pipe is answered early. Those lines are the
    same however fast they come.
    """
    head, names = list[str](), _required_names(wanted) or {"text"}
    for line in stream.head():
        head.append(line)
        is_first = bool(line) and not any(head[:-1])
        if wanted.task != "tag" and (is_first or any(name in line.casefold() for name in names)):
            layout = best_layout(head, wanted, delimiters)
            if layout and (layout.is_named or (is_first and _is_clear(layout, wanted, delimiters))):
                return layout
    return best_layout(head, wanted, delimiters)


def _is_clear(layout: Layout, wanted: Wanted, delimiters: str) -> bool:
    """Whether the first row alone shows the delimiter, and whether it is a header."""
    row, text = layout.rows[0], layout.column(wanted.text)
    if _required_names(wanted) or sum(mark in row.raw for mark in delimiters) != 1:
        return False
    if wanted.header_row is not None:
        return sum(map(bool, row.cells)) > 1
    are_words = [not NUMBER.fullmatch(name) for name in names_in(row)]
    is_just_text = are_words == [n == text for n in range(len(are_words))]
    return layout.width > 1 and is_just_text and not layout.has_header


def best_layout(head: list[str], wanted: Wanted, delimiters: str) -> Layout | None:
    """The delimiter and the header that fit these lines best."""
    by_number = wanted.text is not None or wanted.label is not None
    is_optional = not _required_names(wanted) and (by_number or delimiters == "\t")
    is_optional |= wanted.task == "tag"
    no_row = "#|-DOCSTART-" if wanted.task == "tag" else '"?sep=.'
    lines = [(n, line + "\n") for n, line in enumerate(head, 1) if not re.match(no_row, line)]
    layouts = []
    for delimiter in delimiters:
        parsed = (token_rows if wanted.task == "tag" else read_rows)(lines, delimiter)
        if rows := [row for row in parsed if isinstance(row, TableRow) and not is_empty(row)]:
            layouts.append(_with_header(delimiter, rows, wanted, is_optional))

    def fit(layout: Layout) -> tuple[bool, float, bool]:
        width = layout.width
        even = sum(len(row.cells) == width for row in layout.rows) / len(layout.rows)
        return layout.is_named, even if layout.is_named or width > 1 else 0, width > 1

    return max(layouts, key=fit, default=None)


def choose_columns(source: Source, layout: Layout, wanted: Wanted) -> tuple[int, int | None]:
    """The indices of the text's column and, if the task has labels, of theirs."""
    first, width = layout.rows[0], layout.width
    text, label = layout.column(wanted.text, "text"), layout.column(wanted.label, "label")
    if label is None and text is not None:
        label = layout.column(wanted.label, "labels")
    if wanted.task == "lm":
        if text is None and wanted.text is None and width == 1 and not layout.has_header:
            text = 0
        if (
            text is None
            and wanted.text is None
            and wanted.label
            and label is not None
            and width == 2
        ):
            text = 1 - label
        if text is not None:
            return text, None
    elif wanted.task == "tag":  # by default the token is first, and the tag is last
        named = [n for n, name in enumerate(layout.names) if TOKEN_NAME.fullmatch(name)]
        text = text if wanted.text else named[0] if named else int(counts_its_rows(layout))
        label = label if wanted.label else -1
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
        problem = f"no column {missing!r} among {listed(first.cells, 10)}"
    flags = "--field (or --text-column) and --label-column" if wanted.task != "lm" else "--field"
    raise RnncliError(
        f"{source}, line {first.line}: {problem}. "
        f"Use {flags} to give a column's name, or its number from 1."
    )


def counts_its_rows(layout: Layout) -> bool:
    """Whether the first of over two columns goes up by one from each line to the next."""
    counts = {row.line: row.cells[0].strip(" ") for row in layout.rows[layout.has_header :]}
    if layout.width < 3 or not all(re.fullmatch("[0-9]{1,18}", n) for n in counts.values()):
        return False
    steps = [int(counts[line + 1]) - int(n) for line, n in counts.items() if line + 1 in counts]
    return set(steps) == {1}


def sentence_ids(layout: Layout, rows: list[TableRow]) -> int | None:
    """A column that seems to split these rows into sentences, by its name or by its numbers."""
    for column in range(layout.width if layout.width > 2 else 0):
        cells = [row.cells[column].strip(" ") for row in rows if column < len(row.cells)]
        ids = [name for name, _ in groupby(filter(None, cells))]
        numbers = [[int(n) for n in re.findall("[0-9]{1,18}", name)] for name in ids]
        is_named = any(name.startswith("sent") for name in layout.names[column : column + 1])
        are_counted = all(numbers) and all(a < b for a, b in pairwise(numbers))
        may_be_ids = is_named or (are_counted and (column == 0 or layout.has_header))
        if may_be_ids and 1 < len(ids) == len(set(ids)) < len(cells):
            return column
    return None


def doubts_about_labels(layout: Layout) -> str:
    """A notice if the first column, which is taken for the label, looks like a text or an id."""
    rows = [row.cells for row in layout.rows if row.cells[1:]]
    labels, texts = {cells[0] for cells in rows}, {cells[1] for cells in rows}
    if layout.width > 2:
        problem = f"it has {layout.width} columns"
    elif rows and len(texts) <= len(labels) and _characters(layout, 1) < _characters(layout, 0):
        problem = "its first column looks more like a text than a label"
    else:
        return ""
    return (
        f"is read as a label and then a text, but {problem}: {listed(layout.rows[0].cells)}. "
        "Choose the columns by their numbers, with --label-column and --field."
    )


def guess_about_header(layout: Layout, wanted: Wanted) -> str:
    """A notice that says what was guessed about the first row, unless nothing had to be."""
    by_number = (wanted.text or wanted.label) and not _required_names(wanted)
    if wanted.header_row is not None or (layout.is_named and not by_number):
        return ""
    cells = listed(layout.rows[0].cells, 4)
    if layout.has_header:
        return f"seems to have a header: {cells}. If that row is data, add --no-header-row."
    return f"seems to have no header. If {cells} is one, add --header-row."


def names_in(row: TableRow) -> list[str]:
    """A row's cells, in the form in which the names of columns are compared."""
    return [_as_name(cell) for cell in row.cells]


def is_empty(row: TableRow) -> bool:
    """Whether all of a row's cells are blank."""
    return not any(cell.strip(IGNORED + "\r\n") for cell in row.cells)


def _with_header(delimiter: str, rows: list[TableRow], wanted: Wanted, is_optional: bool) -> Layout:
    """Find the header under any title: by the names that are wanted, or else by its looks."""
    if wanted.header_row is False:
        return Layout(delimiter, rows, has_header=False)
    for n, row in enumerate(rows):
        if _has_names(row, wanted):
            # Where a header is optional, a whole row above this one shows that the data has begun.
            follows_data = any(sum(map(bool, above.cells)) >= len(row.cells) for above in rows[:n])
            if not (is_optional and follows_data):
                return Layout(delimiter, rows[n:], has_header=True, is_named=True)
    below_title = list(dropwhile(lambda row: sum(map(bool, row.cells)) < 2, rows)) or rows
    first, *below = below_title
    if wanted.header_row or (wanted.task != "tag" and _looks_like_a_header(first, below)):
        return Layout(delimiter, below_title, has_header=True)
    return Layout(delimiter, rows, has_header=False)


def _has_names(row: TableRow, wanted: Wanted) -> bool:
    """Whether a row has the names that were given, or else those that the task goes by."""
    names, required = names_in(row), _required_names(wanted)
    if required or wanted.task != "tag":
        return set(names) >= (required or ({"text"} if wanted.task == "lm" else {"text", "label"}))
    return any(map(TOKEN_NAME.fullmatch, names[:-1])) and bool(TAG_NAME.fullmatch(names[-1]))


def _looks_like_a_header(row: TableRow, below: list[TableRow]) -> bool:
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


def _recurs(column: int, name: str, rows: list[TableRow]) -> bool:
    """Whether that column has the name again, as it would if the name were really a label."""
    return any(names_in(row)[column : column + 1] == [name] for row in rows)


def _required_names(wanted: Wanted) -> set[str]:
    """The names that were given, which a header must have. A number may be just a number."""
    given = [name for name in (wanted.text, wanted.label, *wanted.others) if name is not None]
    return {_as_name(name) for name in given if not name.isdigit()}


def _characters(layout: Layout, column: int) -> int:
    return sum(len(row.cells[column]) for row in layout.rows if column < len(row.cells))


def _as_name(cell: str) -> str:
    return clean_line(cell).strip(" ").casefold()
