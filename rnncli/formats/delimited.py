"""Splitting CSV and TSV into rows, and finding a table's delimiter and its header."""

import importlib.util
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, dropwhile
from typing import Any, NamedTuple

from rnncli import limits
from rnncli.formats.cleanup import BOM, IGNORED, clean_line
from rnncli.formats.source import Stream

# The csv module's limit on a cell is one setting for the whole program. So that a program which
# imports rnncli keeps its own, this is a second instance of the module.
_spec: Any = importlib.util.find_spec("_csv")
csv: Any = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(csv)
csv.field_size_limit(limits.RECORD)

DELIMITERS = ",;\t|"
QUOTED = re.compile('"([^"]*(?:""[^"]*)*)" *')
NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")
NAME = re.compile(r"(\S{1,30}( \S{1,20}){0,2})?(?<![.!?。！？])")  # what a header's cell is like
USUAL_NAME = re.compile(
    "id|(text|label|sentence|title|content|review|name|word|token|tag|tweet|comment)s?|category|class"
)
LOOK_AHEAD = 20  # in TSV, this many whole rows show that an open quote is just text

# A row's first line, its text as it came, and its cells. In place of the cells, a row that cannot
# be split has the cause.
TableRow = tuple[int, str, list[str] | str]


class OpenQuote(Exception):
    """A quote is never closed, so no row after it can be trusted. It holds the row's line."""


def csv_rows(
    lines: Iterable[str], delimiter: str, spaced: bool = False, number: int = 1
) -> Iterator[TableRow]:
    """The rows of CSV, whose first line has that `number`. `spaced` skips spaces before a cell."""
    taken: list[str] = []  # the lines of the row that is being read

    def remembered() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    dialect = {"delimiter": delimiter, "skipinitialspace": spaced, "strict": True}
    reader = csv.reader(remembered(), **dialect)
    while True:
        try:
            for cells in reader:
                yield number, "".join(taken), cells
                number += len(taken)
                taken.clear()
            return
        except csv.Error as error:
            raw, cells = "".join(taken), "a quote is out of place: text follows the closing one."
            if "expected" not in str(error) or "end of data" in str(error):
                raise OpenQuote(number) from None
        try:  # spaces at the end of a line do no harm
            cells = next(csv.reader([raw.rstrip(IGNORED + "\r\n")], **dialect))
        except csv.Error:
            if taken[1:]:  # it may have swallowed good rows
                raise OpenQuote(number) from None
        yield number, raw, cells
        number += len(taken)
        taken.clear()


def tsv_rows(
    lines: Iterable[str],
    width: int = 0,
    number: int = 1,
    on_doubt: Callable[[int], None] = lambda line: None,
) -> Iterator[TableRow]:
    """The rows of TSV, in which a quote is often just text.

    Quotes join cells only where that fits the table's `width`. They join lines only if those are
    not whole rows already, or if an earlier row has shown that this file quotes its line ends.
    `on_doubt` hears of a line whose quote could have joined it to the whole rows after it.
    """
    lines, put_back, quotes_line_ends = iter(lines), deque[str](), False

    def following(ahead: list[str], tabs: int) -> Iterator[str]:
        whole_rows = 0
        while whole_rows < LOOK_AHEAD and (line := take()):
            ahead.append(line)
            whole_rows += 0 < tabs == line.count("\t")
            yield line

    def take() -> str:
        return put_back.popleft() if put_back else next(lines, "")

    while line := take():
        row: TableRow = number, line, line.rstrip("\r\n").split("\t")
        if '"' in line:
            cells, ahead, tabs = list(map(unquoted, row[2])), list[str](), line.count("\t")
            row = number, line, cells
            if any(
                cell.startswith('"') and not QUOTED.fullmatch(cell) for cell in line.split("\t")
            ):
                with suppress(OpenQuote):
                    _, raw, joined = next(csv_rows(chain([line], following(ahead, tabs)), "\t"))
                    widths = {part.count("\t") + 1 for part in [line, *ahead] if part.strip()}
                    is_needed = widths != {len(joined)} or (quotes_line_ends and bool(ahead))
                    fits = len(joined) == width or not width
                    if isinstance(joined, list) and is_needed and fits:
                        row, quotes_line_ends = (
                            (number, raw, joined),
                            quotes_line_ends or bool(ahead),
                        )
                        number, ahead = number + len(ahead), []
                    elif isinstance(joined, list) and fits and ahead:
                        on_doubt(number)
            if tabs and "\t" not in next(filter(str.strip, ahead), "\t"):
                raise OpenQuote(number)
            put_back.extendleft(reversed(ahead))
        yield row
        number += 1


def unquoted(cell: str) -> str:
    """A cell's text. Its quotes are taken off only if they enclose all of it."""
    match = QUOTED.fullmatch(cell)
    return match[1].replace('""', '"') if match else cell


class Layout(NamedTuple):
    """What the first lines of a table tell about it."""

    delimiter: str
    rows: list[list[str]]  # the first few, from the header on, without the empty ones
    line: int  # of the first of those
    has_header: bool | None  # None if the first row could be either, and is then taken for data
    is_named: bool = False  # the header was found by the names that are wanted

    @property
    def width(self) -> int:
        """How many columns it has."""
        rows = self.rows[:1] if self.has_header else self.rows
        return Counter(map(len, rows)).most_common(1)[0][0]

    @property
    def evenness(self) -> float:
        """The share of its rows that have all the columns, or 0 if there is only one column."""
        return (self.width > 1) * list(map(len, self.rows)).count(self.width) / len(self.rows)


def find_layout(
    stream: Stream, delimiters: str, columns: Sequence[str], header_row: bool | None
) -> Layout | None:
    """The delimiter and the header that fit a table best, or None if it has no row.

    The header is the first row that has the names among `columns`, and the delimiter is the one
    that shows them. It looks at as few lines as settle that, so that a pipe is answered early.
    """
    names = {as_column_name(name) for name in columns if not name.isdigit()}
    head, best = list[str](), None
    for line in chain(stream.head(), [""]):
        head.append(line)
        is_plain_row = sum(mark in line for mark in delimiters) == 1 and line.strip(
            DELIMITERS + "\r\n"
        )
        is_told = header_row is not None and not names and len(head) == 1 and is_plain_row
        if line and not (is_told or any(name in line.casefold() for name in names or ["text"])):
            continue
        found = (_layout(head, mark, names, bool(columns), header_row) for mark in delimiters)
        best = max(filter(None, found), key=lambda one: (one.is_named, one.evenness), default=None)
        if best and (best.is_named or (is_told and sum(map(bool, best.rows[0])) > 1)):
            break
    return best


def _layout(
    head: list[str], delimiter: str, names: set[str], by_number: bool, header_row: bool | None
) -> Layout | None:
    numbered = []
    with suppress(OpenQuote):  # the lines may end inside a cell
        for line, _, cells in (
            tsv_rows(head) if delimiter == "\t" else csv_rows(head, delimiter, spaced=True)
        ):
            if isinstance(cells, list) and not is_empty(cells):
                numbered.append((line, cells))
    if not numbered:
        return None
    rows = [cells for _, cells in numbered]
    may_lack_header = not names and (by_number or delimiter == "\t")
    for n, row in enumerate(rows if header_row is not False else []):
        follows_data = any(sum(map(bool, above)) >= len(row) for above in rows[:n])
        has_names = set(map(as_column_name, row)) >= (names or {"text"})
        if has_names and not (may_lack_header and follows_data):
            return Layout(delimiter, rows[n:], numbered[n][0], has_header=True, is_named=True)
    below_title = list(dropwhile(lambda row: sum(map(bool, row)) < 2, rows)) or rows
    has_header = looks_like_a_header(below_title) if header_row is None else header_row
    rows = below_title if has_header else rows
    return Layout(delimiter, rows, numbered[-len(rows)][0], has_header)


def looks_like_a_header(rows: Sequence[Sequence[str]]) -> bool | None:
    """Whether the first row names the columns of the others. None if nothing shows it."""
    first, *below = [list(map(as_column_name, row)) for row in rows]
    columns = [[row[n] for row in below if row[n:] and row[n]] for n in range(len(first))]
    pairs = [(name, column) for name, column in zip(first, columns, strict=True) if column[1:]]
    above_numbers = [name for name, column in pairs if all(map(NUMBER.fullmatch, column))]
    if all(map(NUMBER.fullmatch, first)):  # as pandas names its columns by default
        return len(first) > 1 and len(above_numbers) < len(pairs)
    if any(name and not NUMBER.fullmatch(name) for name in above_numbers):
        return True
    are_names = all(NAME.fullmatch(name) and not NUMBER.fullmatch(name) for name in first)
    if not are_names or any(name in column for name, column in pairs):
        return False
    above_sentences = (
        name for name, column in pairs if column[9:] and not any(map(NAME.fullmatch, column))
    )
    return any(map(USUAL_NAME.fullmatch, first)) or any(above_sentences) or None


def is_empty(cells: Iterable[str]) -> bool:
    """Whether all of a row's cells are blank."""
    return not "".join(cells).strip(IGNORED + "\r\n")


def as_column_name(cell: str) -> str:
    """A cell in the form in which the names of columns are compared."""
    return unquoted(clean_line(cell.lstrip(BOM)).strip(" ")).casefold()


def column_index(name: str, header: Sequence[str], width: int) -> int | None:
    """The column with that name in any letter case, or else with that number from 1."""
    for form in str.strip, as_column_name:
        if form(name) in (names := list(map(form, header))):
            return names.index(form(name))
    return int(name) - 1 if re.fullmatch("[0-9]{1,9}", name) and 1 <= int(name) <= width else None
