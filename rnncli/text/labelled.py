"""Reading labelled files: CoNLL columns, CoNLL-U, label<TAB>text, and CSV."""

import csv
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from rnncli import limits
from rnncli.errors import RnncliError
from rnncli.text.read import Source, clean_line


class Example(NamedTuple):
    text: str | list[str]  # a classifier's text, or a tagger's tokens
    labels: list[str]  # one, or one for each token
    source: Source
    line: int  # where it starts


def read_examples(
    sources: Sequence[Source],
    task: str,
    label_column: str | None = None,
    text_column: str | None = None,
) -> Iterator[Example]:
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
    conllu = source.name.lower().endswith(".conllu")
    tokens: list[str] = []
    tags: list[str] = []
    start = 0
    for number, line in enumerate(chain(_lines(source), [""]), 1):
        if not line or line.startswith("-DOCSTART-"):
            if tokens:
                yield Example(tokens, tags, source, start)
            tokens, tags = [], []
            continue
        columns = line.split("\t") if "\t" in line else [c for c in line.split(" ") if c]
        if conllu:
            if line.startswith("#") or "-" in columns[0] or "." in columns[0]:
                continue  # a comment, a range or an empty node
            if len(columns) < 4 or not columns[0].isdigit():
                raise _bad(source, number, "expected CoNLL-U's columns: ID, FORM, LEMMA, UPOS…")
            columns = [columns[1], columns[3]]
        elif len(columns) == 10 and columns[0] == "1" and columns[6].isdigit():
            raise _bad(source, number, "this looks like CoNLL-U. End the file's name in .conllu")
        if len(columns) < 2 or not columns[0]:
            raise _bad(source, number, "expected a token and its tag, with a tab or space between")
        if len(tokens) >= limits.LABELLED_LINE:
            problem = f"a sentence of over {limits.LABELLED_LINE:,} tokens"
            raise _bad(source, number, problem + ". Put a blank line after each sentence")
        start = start if tokens else number
        tokens.append(columns[0].strip(" ") or " ")
        tag = columns[-1].strip(" ")
        if tag.startswith("I-") and (not tags or tags[-1][1:] != tag[1:]):
            tag = "B" + tag[1:]  # an I- that continues nothing opens an entity
        tags.append(tag)


def _rows(source: Source, label_column: str | None, text_column: str | None) -> Iterator[Example]:
    is_csv = source.name.lower().endswith(".csv")
    wanted = [clean_line(n).casefold() for n in (label_column or "label", text_column or "text")]
    header: list[str] = []
    columns, width = [0, 1], 0
    for number, cells in _csv_rows(source, wanted) if is_csv else _tsv_rows(source):
        cells = [cell.strip(" \t\n") for cell in cells]
        names = [cell.casefold() for cell in cells]
        if not any(cells) or names == header:  # joined files repeat their header
            continue
        if set(wanted) <= set(names):
            header, columns, width = names, [names.index(name) for name in wanted], len(names)
            continue
        if not header and (is_csv or label_column or text_column):
            raise _bad(
                source,
                number,
                f"no columns named {wanted[0]!r} and {wanted[1]!r} among {', '.join(cells)[:200]}. "
                "Add a header row, or name them with --label-column and --text-column",
            )
        if not is_csv and columns == [0, 1] and width <= 2:
            cells = [cells[0], "\t".join(cells[1:])]  # the text may hold tabs
        elif any(cells[width:]):
            raise _bad(source, number, "more cells than the header has. Put quotes round the text")
        label, text = (cells[n] if n < len(cells) else "" for n in columns)
        if not label or not text:
            between = "" if is_csv else ", with a tab between"
            raise _bad(source, number, f"expected a label and a text{between}")
        yield Example(text, [label], source, number)


def _tsv_rows(source: Source) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(_lines(source), 1):
        yield number, [_unquoted(cell) for cell in line.split("\t")]


def _unquoted(cell: str) -> str:
    """Excel quotes a cell that has a comma or a quote in it, even between tabs."""
    inner = cell[1:-1]
    by_excel = ("," in inner or '"' in inner) and cell == '"' + inner + '"'
    return inner.replace('""', '"') if by_excel and '"' not in inner.replace('""', "") else cell


def _csv_rows(source: Source, wanted: list[str]) -> Iterator[tuple[int, list[str]]]:
    """Rows with their line numbers, split at whatever parts the header's names."""
    lines, skipped = _lines(source), 0
    for header in lines:
        if header.strip(",;\t ") and not header.casefold().startswith("sep="):
            break
        skipped += 1
    else:
        return

    def names_found(delimiter: str) -> tuple[int, int]:
        names = [name.strip(' "').casefold() for name in header.split(delimiter)]
        return len(set(wanted) & set(names)), len(names)

    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE))
    ended = (line + "\n" for line in chain([header], lines))
    reader = csv.reader(
        ended, delimiter=max(",;\t", key=names_found), skipinitialspace=True, strict=True
    )
    number = skipped + 1
    try:
        for cells in reader:
            yield number, cells
            number = skipped + reader.line_num + 1
    except csv.Error as error:
        raise _bad(source, number, f"a quote is out of place ({error})") from None
