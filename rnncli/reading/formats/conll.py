"""Reading tagged sentences: a token and its tag on each line, and a blank line after each."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from rnncli import limits
from rnncli.errors import RnncliError
from rnncli.reading.cleanup import clean_line
from rnncli.reading.formats.delimited import QUOTED, unquoted, written_cells
from rnncli.reading.record import (
    HEAD_LINES,
    Malformed,
    Parsed,
    Record,
    Stream,
    Wanted,
    column_number,
    joined,
    listed,
)

CONLLU_NAMES = ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"]
TOKEN_NAME = re.compile("(token|word|char|text|form)s?")
TAG_NAME = re.compile("(tag|label|ner|pos)s?")
METADATA = re.compile(r"# \S+ = ")
TITLE_LINES = 5  # a header is among the first lines


class Line(NamedTuple):
    """One line of a sentence."""

    number: int
    text: str
    columns: list[str]


def read_conll(stream: Stream, wanted: Wanted, is_csv: bool = False) -> Parsed:
    """Columns between tabs or spaces. By default the token is first and the tag is last."""
    head = stream.head(HEAD_LINES)
    split = _csv_splitter(head) if is_csv else _columns
    top = [Line(number, line, split(line)) for number, line in enumerate(head, 1)]
    header = next((line for line in top[:TITLE_LINES] if _is_header(line, wanted, top)), None)
    names = _names(header) if header else []
    first_line = header.number + 1 if header else 1

    sample = [_without_comments(lines) for lines in _sentences(stream, top[first_line - 1 :])]
    rows = [line for lines in sample for line in lines]
    width = Counter(len(line.columns) for line in rows).most_common(1)[0][0] if rows else 2
    if rows and _looks_like_conllu(rows[0]) and not (wanted.text or wanted.label):
        raise RnncliError(
            f"{stream.source}, line {rows[0].number}: this looks like CoNLL-U. "
            "Give --format conllu, or end the file's name in .conllu."
        )
    is_numbered = width > 2 and _counts_the_tokens(sample)
    named = [n for n, name in enumerate(names) if TOKEN_NAME.fullmatch(name)]
    usual_token = named[0] if named else int(is_numbered)
    token = _choose(stream, wanted.text, "--field", names, width, usual_token)
    tag = _choose(stream, wanted.label, "--label-column", names, width, usual=-1)
    stream.columns = f"the token in column {token + 1} and the tag in column {tag % width + 1}"

    lines = (Line(n, text, split(text)) for n, text in _clean_lines(stream) if n >= first_line)
    for sentence in _sentences(stream, (x for x in lines if not names or _names(x) != names)):
        sentence = _without_comments(sentence, width, is_numbered)
        yield _record(stream, sentence, token, tag) if sentence else None


def read_conllu(stream: Stream, wanted: Wanted) -> Parsed:
    """Universal Dependencies' ten columns. By default the token is FORM and the tag is UPOS."""
    token = _choose(stream, wanted.text, "--field", CONLLU_NAMES, 10, usual=1)
    tag = _choose(stream, wanted.label, "--label-column", CONLLU_NAMES, 10, usual=3)
    names = CONLLU_NAMES[token].upper(), CONLLU_NAMES[tag].upper()
    stream.columns = "the token in {} and the tag in {}".format(*names)
    lines = (Line(number, text, _columns(text)) for number, text in _clean_lines(stream))
    for sentence in _sentences(stream, lines):
        # Leave out comments, ranges such as 1-2, and empty nodes such as 2.1.
        words = [line for line in sentence if not re.match(r"#|\d+[-.]\d+\s", line.text)]
        for line in words:
            if len(line.columns) <= max(3, token, tag) or not line.columns[0].isdigit():
                yield Malformed(line.number, "expected CoNLL-U's columns: ID, FORM, LEMMA, UPOS…")
                break
        else:
            pairs = [x._replace(columns=[x.columns[token], x.columns[tag]]) for x in words]
            yield _record(stream, pairs, 0, 1) if pairs else None


def _looks_like_conllu(line: Line) -> bool:
    return (
        len(line.columns) == 10
        and re.fullmatch(r"1(-\d+)?", line.columns[0]) is not None
        and (line.columns[6] == "_" or line.columns[6].isdigit())
    )


def _clean_lines(stream: Stream) -> Iterator[tuple[int, str]]:
    return ((number, clean_line(line)) for number, line in stream.lines(limits.LINE))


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


def _csv_splitter(head: list[str]) -> Callable[[str], list[str]]:
    delimiter = max(",;\t", key=lambda mark: sum(mark in line for line in head))

    if 2 * sum(delimiter in line for line in head) < sum(map(bool, head)):  # CSV only in name
        return _columns

    def split(line: str) -> list[str]:
        cells = [unquoted(cell) for cell in written_cells(line, delimiter, 0)]
        return cells if any(cells) else []

    return split


def _sentences(stream: Stream, lines: Iterable[Line]) -> Iterator[list[Line]]:
    sentence: list[Line] = []
    for line in lines:
        if line.columns and not line.text.startswith("-DOCSTART-"):
            sentence.append(line)
        else:
            yield sentence
            sentence = []
        if len(sentence) > limits.LABELLED_LINE:
            raise RnncliError(
                f"{stream.source}, line {line.number}: a sentence of over "
                f"{limits.LABELLED_LINE:,} tokens. Put a blank line after each sentence."
            )
    yield sentence


def _without_comments(lines: list[Line], width: int = 0, is_numbered: bool = False) -> list[Line]:
    """The sentence without its comments. `#` is also a token, so a line that fits is kept.

    With no `width`, all that might be a comment is left out.
    """
    lines = [line for line in lines if not METADATA.match(line.text)]
    model = next((line for line in lines if not line.text.startswith("#")), None)

    def is_comment(line: Line) -> bool:
        if not line.text.startswith("#"):
            return False
        if is_numbered or not width:
            return True
        if model and "\t" in model.text and "\t" not in line.text:
            return True
        return len(line.columns) != (len(model.columns) if model else width)

    comments = next((n for n, line in enumerate(lines) if not is_comment(line)), len(lines))
    return lines[comments:]


def _counts_the_tokens(sentences: list[list[Line]]) -> bool:
    """Whether the first column goes up by one from each token to the next."""
    counts = [[line.columns[0].strip(" ") for line in lines] for lines in sentences]
    if not all(re.fullmatch("[0-9]{1,18}", count) for some in counts for count in some):
        return False
    steps = [int(b) - int(a) for some in counts for a, b in pairwise(some)]
    return bool(steps) and all(step == 1 for step in steps)


def _names(line: Line) -> list[str]:
    return [column.strip(" ").casefold() for column in line.columns]


def _is_header(line: Line, wanted: Wanted, top: list[Line]) -> bool:
    """Whether a line names the token's column and the tag's, with at most a title above it."""
    names, above = _names(line), top[: line.number - 1]
    if any(len(other.columns) == len(names) and all(other.columns) for other in above):
        return False
    given = [name.casefold() for name in (wanted.text, wanted.label) if name and not name.isdigit()]
    if given:
        return set(given) <= set(names)
    has_token = any(map(TOKEN_NAME.fullmatch, names[:-1]))
    return has_token and TAG_NAME.fullmatch(names[-1]) is not None


def _choose(
    stream: Stream, name: str | None, flag: str, names: list[str], width: int, usual: int
) -> int:
    """The index of the column with that name or number, or the usual one if none was given."""
    if name is None:
        return usual
    if name.casefold() in names:
        return names.index(name.casefold())
    if (column := column_number(name, width)) is None:
        choices = f"one of {listed(names, 10)}, or " if names else ""
        raise RnncliError(
            f"{stream.source} has no column {name!r}. "
            f"Give {flag} {choices}a number from 1 to {width}."
        )
    return column


def _record(stream: Stream, lines: list[Line], token: int, tag: int) -> Record | Malformed:
    first, tokens, tags = lines[0], [], []
    for number, _, columns in lines:
        if len(columns) <= max(1, token, tag) or not columns[token]:
            return Malformed(number, "expected a token and its tag, with a tab or space between.")
        if len(columns) != len(first.columns):
            problem = f"{len(columns)} columns, where line {first.number} has {len(first.columns)}."
            return Malformed(number, problem)
        tokens.append(columns[token].strip(" ") or " ")
        tags.append(columns[tag].strip(" "))
        if not tags[-1]:
            return Malformed(number, "the tag is missing.")
    return Record(
        file=stream.source.name,
        line=first.number,
        raw="".join(line.text + "\n" for line in lines),
        text=joined(tokens),
        labels=tags,
        tokens=tokens,
        token_lines=[line.number for line in lines],
    )
