"""The examples that a tagger or a classifier learns from, or is evaluated on."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rnncli.errors import RnncliError
from rnncli.text.read import Source, names_of
from rnncli.text.reader import Reader


class Example(NamedTuple):
    """One sentence with its tags, or one text with its label."""

    text: str | list[str]  # a classifier's text, or a tagger's tokens
    labels: list[str]  # one, or one for each token
    source: Source
    lines: list[int]  # where each label is in the source


def read_examples(sources: Sequence[Source], reader: Reader) -> Iterator[Example]:
    """The examples in labelled files. At the end, the reader says what it has skipped."""
    found = False
    for source in sources:
        for record in reader.records(source):
            found = True
            text = list(record.tokens) or record.text.strip(" \t\n")
            lines = list(record.token_lines) or [record.line]
            yield Example(text, list(record.labels), source, lines)
    reader.finish()
    if not found:
        raise RnncliError(f"There is no labelled text in {names_of(sources)}.")
