"""Splitting CSV and TSV into rows and cells, and joining cells again."""

import csv
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rnncli import limits
from rnncli.text.read import clean_line
from rnncli.text.records import Malformed

INSIDE_QUOTES = '(?:[^"]++|"")*+'
QUOTED = re.compile(f'"({INSIDE_QUOTES})"')
OPEN_QUOTE = re.compile(f'(?:^|\t)"{INSIDE_QUOTES}\\Z')

Lines = Iterable[tuple[int, str]]  # each with its number


class Row(NamedTuple):
    """One row of a table, which may run over several lines."""

    line: int
    raw: str
    cells: list[str]  # clean, and without their quotes


def read_rows(
    lines: Lines, delimiter: str, width: int, spaced: bool = True
) -> Iterator[Row | Malformed]:
    """The rows of a table that has `width` columns. `spaced` skips spaces after a CSV delimiter."""
    return _tsv_rows(lines, width) if delimiter == "\t" else _csv_rows(lines, delimiter, spaced)


def written_cells(raw: str, delimiter: str, width: int) -> list[str]:
    """A row's cells exactly as they were written, quotes and all."""
    cells = raw.split(delimiter)
    if '"' not in raw or (delimiter == "\t" and len(cells) <= width):
        return cells
    mark = re.escape(delimiter)
    return re.findall(f'( *"{INSIDE_QUOTES}" *|[^{mark}]*){mark}', raw + delimiter)


def unquoted(cell: str) -> str:
    """A cell's text. Its quotes are taken off only if they enclose all of it."""
    match = QUOTED.fullmatch(cell)
    return match[1].replace('""', '"') if match else cell


def quoted(text: str, delimiter: str) -> str:
    """A text as a cell, in quotes if it needs them."""
    needs_quotes = any(mark in text for mark in (delimiter, '"', "\n"))
    return '"' + text.replace('"', '""') + '"' if needs_quotes else text


def _csv_rows(lines: Lines, delimiter: str, spaced: bool) -> Iterator[Row | Malformed]:
    taken: list[tuple[int, str]] = []  # the lines of the row that is being read

    def feed() -> Iterator[str]:
        for number, line in lines:
            taken.append((number, line))
            yield clean_line(line) + "\n"

    csv.field_size_limit(max(csv.field_size_limit(), limits.RECORD))
    reader = csv.reader(feed(), delimiter=delimiter, skipinitialspace=spaced, strict=True)
    while True:
        taken.clear()
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            extent = f" It runs on to line {taken[-1][0]}." if taken[1:] else ""
            yield Malformed(taken[0][0], f"a quote is out of place ({error}).{extent}")
        else:
            yield Row(taken[0][0], "\n".join(line for _, line in taken), cells)


def _tsv_rows(lines: Lines, width: int) -> Iterator[Row | Malformed]:
    """In TSV a quote is usually just text. An open one goes on only over lines that are no row."""
    start, held, size = 0, list[str](), 0  # a row whose last cell has an open quote
    for number, line in lines:
        goes_on = held and ("\t" not in line or held[0].count("\t") < width - 1)
        if goes_on and size < limits.LINE:
            held.append(line)
            size += len(line) + 1
            if '"' not in line.replace('""', ""):
                continue
            yield _tsv_row(start, held, width)
            held = []
            continue
        if held:
            yield _tsv_row(start, held, width)
            held = []
        if width > 1 and OPEN_QUOTE.search(line):
            start, held, size = number, [line], len(line)
        else:
            yield _tsv_row(number, [line], width)
    if held:
        yield _tsv_row(start, held, width)


def _tsv_row(start: int, lines: list[str], width: int) -> Row | Malformed:
    raw = "\n".join(lines).rstrip("\n")
    cells = [clean_line(cell) for cell in written_cells(raw, "\t", width)]
    if any("\n" in cell and not QUOTED.fullmatch(cell) for cell in cells):
        return Malformed(start, "a quote is not closed, or the next line lacks its tab.")
    return Row(start, raw, [unquoted(cell) for cell in cells])
