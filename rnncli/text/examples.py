"""The examples that a tagger or a classifier learns from, or is evaluated on."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rnncli import limits
from rnncli.errors import RnncliError, Warn
from rnncli.reading.inputs import Inputs
from rnncli.reading.record import LabelledSpan
from rnncli.reading.source import Source
from rnncli.text.label_names import LabelNames, Unlabelled
from rnncli.text.tokenizers import Tokenizer


class Example(NamedTuple):
    """One sentence with its tags, or one text with its labels."""

    text: str | list[str]  # a classifier's text, or a tagger's tokens
    labels: list[str]  # a classifier's, or one for each token
    source: Source
    lines: list[int]  # where each label is in the source, or else where the text is
    spans: Sequence[LabelledSpan] | None = None  # of a tagger's text that is not yet split


def read_examples(inputs: Inputs, describe: bool = False) -> Iterator[Example]:
    """The examples in labelled files. With `describe`, a notice says how they were understood."""
    found, names = False, LabelNames(inputs.options.label_names)
    for file in inputs.files(describe):
        for record in file.records():
            try:
                record = names.named(record, file.source)
            except Unlabelled as problem:
                file.skip(str(problem))
                continue
            found = True
            text = list(record.tokens) or record.text.strip(" \t\n")
            if record.spans is not None:
                text = record.given  # which is what the offsets count in
            lines = list(record.token_lines) or [record.line] * max(1, len(record.labels))
            yield Example(text, list(record.labels), file.source, lines, record.spans)
    if not found:
        raise RnncliError(f"There is no labelled text in {inputs}.")
    if describe:
        names.report(inputs.warn)


def tokens_of(example: Example, tokenizer: Tokenizer) -> Sequence[str]:
    """All the tokens of an example. A tagger's files have split them already."""
    if isinstance(example.text, str):
        return tokenizer.split(example.text)
    if len(example.text) > limits.LABELLED_LINE:
        raise RnncliError(
            f"{example.source}, line {example.lines[0]}: over {limits.LABELLED_LINE:,} tokens. "
            "Put a blank line after each sentence."
        )
    return example.text


class Shortener:
    """Cuts the texts that are too long to classify whole, and counts them."""

    def __init__(self) -> None:
        self._count = 0

    def shorten(self, tokens: Sequence[str]) -> Sequence[str]:
        """The tokens, up to the limit."""
        if len(tokens) <= limits.LABELLED_LINE:
            return tokens
        self._count += 1
        return tokens[: limits.LABELLED_LINE]

    def report(self, warn: Warn) -> None:
        """Say how many texts were shortened, if any were."""
        if self._count:
            texts = "1 text was" if self._count == 1 else f"{self._count:,} texts were"
            warn(f"{texts} too long, and shortened to the first {limits.LABELLED_LINE:,} tokens.")
