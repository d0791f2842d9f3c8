"""Reading labelled files: CoNLL columns, CoNLL-U, label<TAB>text, and CSV."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice, product
from typing import NamedTuple

from rnncli import limits
from rnncli.errors import RnncliError
from rnncli.text.read import Source, clean_line

CONLL_COMMENT = re.compile(r"# \S+ = ")
CONLL_HEADER = re.compile(r"(token|word|char|text)s? (.* )?(tag|label|ner)s?", re.IGNORECASE)
QUOTED = re.compile(r'"((?:[^"]|"")*)"')
OPEN_QUOTE = re.compile(r'\t"(?:[^"]|"")*\Z')
TITLE_LINES = 50  # a CSV file's header is among these


class Example(NamedTuple):
    """One sentence with its tags, or one text with its label."""

    text: str | list[str]  # a classifier's text, or a tagger's tokens
    labels: list[str]  # one, or one for each token
    source: Source
    lines: list[int]  # where each label is in the source


def read_examples(
    sources: Sequence[Source],
    task: str,
    label_column: str | None = None,
    text_column: str | None = None,
) -> Iterator[Example]:
    """The examples in labelled files, for the task `tag` or `classify`."""
    for source in sources:
        empty = True
        examples = _sentences(source) if task == "tag" else _rows(source, label_column, text_column)
        for example in examples:
            empty = False
            yield example
        if empty:
            raise RnncliError(f"There is no labelled text in {source}.")


def _lines(source: Source) -> Iterator[str]:
    return map(clean_line, chain.from_iterable(source.lines()))


def _bad(source: Source, line: int, problem: str) -> RnncliError:
    return RnncliError(f"{source}, line {line}: {problem}.")


def _sentences(source: Source) -> Iterator[Example]:
    rows: list[tuple[int, list[str]]] = []
    for number, columns in chain(_conll_rows(source), [(0, [])]):
        if columns:
            rows.append((number, columns))
        elif rows:
            yield _sentence(source, rows)
            rows = []
        if len(rows) > limits.LABELLED_LINE:
            problem = f"a sentence of over {limits.LABELLED_LINE:,} tokens"
            raise _bad(source, number, problem + ". Put a blank line after each sentence")


def _conll_rows(source: Source) -> Iterator[tuple[int, list[str]]]:
    """Each token's line number and columns. A row of no columns ends a sentence."""
    conllu, first = source.name.lower().endswith(".conllu"), True
    for number, line in enumerate(_lines(source), 1):
        columns = _tab_cells(line) if "\t" in line else [c for c in line.split(" ") if c]
        if not columns or line.startswith("-DOCSTART-"):
            yield number, []
        elif conllu:
            if line.startswith("#") or re.fullmatch(r"\d+[-.]\d+", columns[0]):
                continue  # a comment, a range or an empty node
            if len(columns) < 4 or not columns[0].isdigit():
                raise _bad(source, number, "expected CoNLL-U's columns: ID, FORM, LEMMA, UPOS…")
            yield number, [columns[1], columns[3]]
        elif len(columns) == 10 and columns[0] == "1" and columns[6].isdigit():
            raise _bad(source, number, "this looks like CoNLL-U. End the file's name in .conllu")
        elif not CONLL_COMMENT.match(line):
            if not (first and CONLL_HEADER.fullmatch(" ".join(columns))):
                yield number, columns
            first = False


def _sentence(source: Source, rows: list[tuple[int, list[str]]]) -> Example:
    tokens: list[str] = []
    tags: list[str] = []
    start, width = rows[0][0], len(rows[0][1])
    for number, columns in rows:
        if len(columns) < 2 or not columns[0]:
            raise _bad(source, number, "expected a token and its tag, with a tab or space between")
        if len(columns) != width:
            raise _bad(source, number, f"{len(columns)} columns, where line {start} has {width}")
        tokens.append(columns[0].strip(" ") or " ")
        tag = columns[-1].strip(" ")
        if not tag:
            raise _bad(source, number, "the tag is missing")
        if tag.startswith("I-") and (not tags or tags[-1][1:] != tag[1:]):
            tag = "B" + tag[1:]  # an I- that continues nothing opens an entity
        tags.append(tag)
    return Example(tokens, tags, source, [number for number, _ in rows])


def _rows(source: Source, label_column: str | None, text_column: str | None) -> Iterator[Example]:
    is_csv = source.name.lower().endswith(".csv")
    wanted = [clean_line(n).casefold() for n in (label_column or "label", text_column or "text")]
    needs_header = bool(is_csv or label_column or text_column)
    columns, width, first = [0, 1], 0, True  # the width is the header's
    for number, cells in _csv_rows(source, wanted) if is_csv else _tsv_rows(source):
        cells = [cell.strip(" \t\n") for cell in cells]
        if not any(cells):
            continue
        names = [cell.casefold() for cell in cells]
        if set(wanted) <= set(names):  # files that were joined have several headers
            columns, width, first = [names.index(name) for name in wanted], len(names), False
            continue
        if first and (needs_header or set(wanted) & set(names)):
            raise _bad(
                source,
                number,
                f"no columns named {wanted[0]!r} and {wanted[1]!r} among {', '.join(cells)[:200]}. "
                "Add a header row, or name them with --label-column and --text-column",
            )
        first = False
        if not is_csv and columns == [0, 1] and width <= 2:
            cells = [cells[0], "\t".join(cells[1:])]  # the text may hold tabs
        elif any(cells[width:]):
            raise _bad(source, number, "more cells than the header has. Put quotes round the text")
        label, text = (cells[n] if n < len(cells) else "" for n in columns)
        if not label or not text:
            between = "" if is_csv else ", with a tab between (a CSV file's name must end in .csv)"
            raise _bad(source, number, f"expected a label and a text{between}")
        yield Example(text, [label], source, [number])


def _tsv_rows(source: Source) -> Iterator[tuple[int, list[str]]]:
    """Rows with their line numbers. An open quote goes on over lines that cannot be rows."""
    start, row = 0, ""
    for number, line in enumerate(chain(_lines(source), ["\t"]), 1):
        unclosed = len(row) < limits.LABELLED_LINE and OPEN_QUOTE.search(row)
        if unclosed and "\t" not in line:
            row += "\n" + line
            continue
        row = row.rstrip("\n")
        if "\n" in row and not QUOTED.fullmatch(row.rpartition("\t")[2]):
            raise _bad(source, start, "a quote is not closed, or the next line lacks its tab")
        yield start, _tab_cells(row)
        start, row = number, line


def _tab_cells(line: str) -> list[str]:
    """Quotes are text, unless a program put them there: Excel round a cell that has a comma,
    a quote or a line end in it, and others round every cell."""
    cells = line.split("\t")
    if '"' not in line:
        return cells
    quoted = [QUOTED.fullmatch(cell) for cell in cells]
    return [
        match[1].replace('""', '"')
        if match and (all(quoted) or set(match[1]) & set(',"\n'))
        else cell
        for cell, match in zip(cells, quoted, strict=True)
    ]


def _csv_rows(source: Source, wanted: list[str]) -> Iterator[tuple[int, list[str]]]:
    """Rows with their line numbers, from the header on."""
    lines = _lines(source)
    top = list(islice(lines, TITLE_LINES))
    skipped, delimiter = _find_header(top, wanted)
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE))
    ended = (line + "\n" for line in chain(top[skipped:], lines))
    reader = csv.reader(ended, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = skipped + 1
    try:
        for cells in reader:
            yield number, cells
            number = skipped + reader.line_num + 1
    except csv.Error as error:
        raise _bad(source, number, f"a quote is out of place ({error})") from None


def _find_header(lines: list[str], wanted: list[str]) -> tuple[int, str]:
    """How many lines stand above the header (a title, or `sep=;`), and what parts its names."""
    for (above, line), delimiter in product(enumerate(lines), ",;\t|"):
        if set(wanted) <= {name.strip(' "').casefold() for name in line.split(delimiter)}:
            return above, delimiter
    return 0, ","
