"""Splitting CSV and TSV into rows and cells, and joining cells again."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import dropwhile
from typing import NamedTuple

from rnncli import limits
from rnncli.reading.cleanup import clean_line
from rnncli.reading.record import Malformed
from rnncli.serialize import in_quotes

INSIDE_QUOTES = '(?:[^"]++|"")*+'
QUOTED = re.compile(f'\ufeff?"({INSIDE_QUOTES})"[ \xa0]*')
TSV_CELL = f'(?:"{INSIDE_QUOTES}"|(?!"))[^\t]*+'
OPEN_QUOTE = re.compile(f'(?:{TSV_CELL}\t)*+"{INSIDE_QUOTES}')  # a line that ends inside quotes
LOOK_AHEAD = 20  # this many whole rows or further quotes show that an open quote is just text

NumberedLine = tuple[int, str]  # its number, and its text with its line end
Lines = Iterable[NumberedLine]


class TableRow(NamedTuple):
    """One row of a table, which may run over several lines."""

    line: int
    raw: str  # with its line end
    cells: list[str]  # as they were written, but without their quotes
    may_go_on: bool = False  # its open quote could also be read as joining it to the next lines


def read_rows(
    lines: Lines, delimiter: str, width: int | None = None, spaced: bool = True
) -> Iterator[TableRow | Malformed]:
    """A table's rows, of `width` cells if that is known. `spaced` skips spaces after a comma."""
    return _tsv_rows(lines, width) if delimiter == "\t" else _csv_rows(lines, delimiter, spaced)


def token_rows(lines: Lines, delimiter: str) -> Iterator[TableRow]:
    """A row for each line of a tagger's file. The delimiter " " stands for tabs or spaces."""
    for number, raw in lines:
        line = clean_line(raw)
        if delimiter == " ":
            cells = _columns(line)
        else:
            cells = [unquoted(cell) for cell in written_cells(line, delimiter, 0)]
        yield TableRow(number, raw, cells if any(cells) else [])


def written_cells(raw: str, delimiter: str, width: int, spaced: bool = True) -> list[str]:
    """A row's cells exactly as they were written, quotes and all."""
    raw = raw.rstrip("\r\n")
    cells = raw.split(delimiter)
    if '"' not in raw or (delimiter == "\t" and len(cells) <= width):
        return cells
    return _csv_patterns(delimiter, spaced)[0].findall(raw + delimiter)


def unquoted(cell: str) -> str:
    """A cell's text. Its quotes are taken off only if they enclose all of it."""
    match = '"' in cell and QUOTED.fullmatch(cell)
    return match[1].replace('""', '"') if match else cell


def quoted(text: str, delimiter: str) -> str:
    """A text as a cell, in quotes if it needs them."""
    needs_quotes = any(mark in text for mark in (delimiter, '"', "\n", "\r"))
    return in_quotes(text) if needs_quotes else text


def usual_row(delimiter: str, width: int, column: int, spaced: bool) -> re.Pattern[str]:
    """A line of CSV that is a whole row, with quotes only round whole cells.

    Its one group is the cell in that column, as it was written.
    """
    mark, skipped = re.escape(delimiter), " *+" if spaced else ""
    cell = f'(?:"{INSIDE_QUOTES}"|[^"{mark}\r\n]*+)'
    before, after = f"{skipped}{cell}{mark}", f"{mark}{skipped}{cell}"
    return re.compile(
        f"(?:{before}){{{column}}}{skipped}({cell})(?:{after}){{{width - column - 1}}}\r?\n?"
    )


@cache
def _csv_patterns(delimiter: str, spaced: bool) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """A cell with the delimiter after it, and a line that ends inside a cell's quotes."""
    mark, opening = re.escape(delimiter), ('\ufeff? *"' if spaced else '\ufeff?"')
    whole = f'{opening}{INSIDE_QUOTES}"[ \xa0]*(?={mark})'
    cell = f"{whole}|(?!{opening})[^{mark}]*+"
    is_open = f"(?:(?:{cell}){mark})*+{opening}{INSIDE_QUOTES}"
    return re.compile(f"({whole}|[^{mark}]*){mark}"), re.compile(is_open)


def _csv_rows(lines: Lines, delimiter: str, spaced: bool) -> Iterator[TableRow | Malformed]:
    """Python's `csv` module will not do, because it cannot give a cell as it was written."""
    lines, is_open = iter(lines), _csv_patterns(delimiter, spaced)[1].fullmatch
    for number, raw in lines:
        last, parts, size = number, [raw], len(raw)
        goes_on = '"' in raw and is_open(raw)
        while goes_on and size <= limits.RECORD and (following := next(lines, None)):
            last, line = following
            parts.append(line)
            size += len(line)
            goes_on = is_open('"' + line)
        raw = "".join(parts)
        cells = written_cells(raw, delimiter, 0, spaced)
        if spaced:
            cells = [cell.lstrip(" ") for cell in cells]
        if '"' not in raw:
            yield TableRow(number, raw, cells)
        elif goes_on or any(cell[:1] == '"' and not QUOTED.fullmatch(cell) for cell in cells):
            cause = "it is never closed" if goes_on else "text follows the closing one"
            extent = f" It runs on to line {last}." if last > number else ""
            yield Malformed(number, f"a quote is out of place ({cause}).{extent}")
        else:
            yield TableRow(number, raw, [unquoted(cell) for cell in cells])


def _tsv_rows(lines: Lines, width: int | None) -> Iterator[TableRow | Malformed]:
    """In TSV a quote is often just text. An open one joins lines only if they are not all rows.

    Once a quote has had to join lines, the file is known to quote its cells as CSV does.
    """
    lines, put_back, quotes_cells = iter(lines), deque[NumberedLine](), False

    def take() -> NumberedLine | None:
        return put_back.popleft() if put_back else next(lines, None)

    while first := take():
        number, line = first
        row = _tsv_row(number, line, width)
        if '"' not in line or not OPEN_QUOTE.fullmatch(line):
            yield row
            continue

        more = _up_to_closing_quote(line, take, width)
        joined = _tsv_row(number, "".join([line, *(text for _, text in more)]), width)
        expected = width or len(joined.cells)
        widths = [len(_tsv_cells(text, width)) for _, text in [first, *more] if text.strip()]
        could_be_rows = set(widths) == {expected}
        could_be_one_row = _is_well_quoted(joined.raw, width) and (
            len(joined.cells) == expected or max(widths[1:]) < expected
        )
        if could_be_one_row and (quotes_cells or not could_be_rows):
            quotes_cells = True
            yield joined
            continue
        if expected > 1 and widths[1:2] == [1]:
            yield Malformed(number, "a quote is not closed, or the next line lacks its tab.")
            more = list(dropwhile(lambda later: "\t" not in later[1], more))
        else:
            yield row._replace(may_go_on=could_be_one_row)
        put_back.extendleft(reversed(more))


def _up_to_closing_quote(
    line: str, take: Callable[[], NumberedLine | None], width: int | None
) -> list[NumberedLine]:
    """The lines after `line`, until no quote is open or the quote is clearly just text."""
    more: list[NumberedLine] = []
    size, reopened, all_are_rows = len(line), 0, len(_tsv_cells(line, width)) == width
    while size < limits.LINE and reopened < LOOK_AHEAD and (following := take()):
        more.append(following)
        text = following[1]
        all_are_rows &= not text.strip() or len(_tsv_cells(text, width)) == width
        if not OPEN_QUOTE.fullmatch('"' + text) or (all_are_rows and len(more) >= LOOK_AHEAD):
            break
        size += len(text) + 1
        reopened += '"' in text.replace('""', "")
    return more


def _tsv_row(number: int, raw: str, width: int | None) -> TableRow:
    return TableRow(number, raw, [unquoted(cell) for cell in _tsv_cells(raw, width)])


def _tsv_cells(raw: str, width: int | None) -> list[str]:
    return written_cells(raw, "\t", width or 2)


def _is_well_quoted(raw: str, width: int | None) -> bool:
    """Whether a row has line ends, and all of them are in cells that are wholly in quotes."""
    cells = [cell for cell in _tsv_cells(raw, width) if "\n" in cell or "\r" in cell]
    return bool(cells) and all(map(QUOTED.fullmatch, cells))


def _columns(line: str) -> list[str]:
    if "\t" in line:
        return _tab_columns(line)
    columns = [column for column in line.split(" ") if column]
    return [" ", *columns] if len(columns) == 1 and line.startswith("  ") else columns


def _tab_columns(line: str) -> list[str]:
    """A quote is a token, unless a program put it there.

    Excel puts quotes round a cell that has a comma or a quote in it, and others round every cell.
    """
    cells = line.split("\t")
    if '"' not in line:
        return cells
    matches = [QUOTED.fullmatch(cell) for cell in cells]
    return [
        unquoted(cell) if match and (all(matches) or set(match[1]) & set(',"')) else cell
        for cell, match in zip(cells, matches, strict=True)
    ]
