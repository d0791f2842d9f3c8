"""The examples that a tagger or a classifier learns from, or is graded on."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import repeat
from typing import NamedTuple

from rnncli import limits
from rnncli.errors import RnncliError, UsageError, Warn, counted, first_of, short
from rnncli.reading.cleanup import valid_text, whole_text
from rnncli.reading.inputs import Inputs
from rnncli.reading.offsets import OffsetMap
from rnncli.reading.record import LabelledSpan, Record
from rnncli.reading.source import Source
from rnncli.text.tokenizers import Tokenizer

NUMBER = re.compile(r"(-?[0-9]{1,18})(\.0+)?")  # pandas writes 1.0 in a column that has gaps


class Unlabelled(Exception):
    """A record has a label such as -1 or NaN, which is how data sets mark a missing one."""


def are_numbers(labels: Iterable[str]) -> bool:
    """Whether every label is a whole number."""
    return all(map(NUMBER.fullmatch, labels))


class LabelNames:
    """Puts a name from --label-names in place of each number. A name may also be given as it is."""

    def __init__(self, given: str | None) -> None:
        parts = [] if given is None else valid_text(given).split(",")
        self._names = [whole_text(part).strip() for part in parts]
        self._is_used = False
        if not all(self._names):
            raise UsageError("--label-names has an empty name. Give them like O,B-PER,I-PER.")
        for name, count in Counter(self._names).items():
            if count > 1:
                raise UsageError(f"--label-names has {short(name)} more than once.")

    def named(self, record: Record, source: Source) -> Record:
        """The record, with names for its labels or for those of its spans."""
        if not self._names:
            return record
        if record.spans:
            spans = [
                s._replace(label=self._name(s.label, source, record.line)) for s in record.spans
            ]
            return record._replace(spans=spans)
        pairs = zip(record.labels, record.token_lines or repeat(record.line), strict=False)
        return record._replace(labels=[self._name(label, source, line) for label, line in pairs])

    def report(self, warn: Warn) -> None:
        """Show which name each number got, so that a wrong order can be seen."""
        if self._is_used:
            pairs = [f"{number} is {short(name)}" for number, name in enumerate(self._names)]
            warn(f"The numbered labels are named: {first_of(pairs, 5)}.")
        elif self._names:
            warn("--label-names has no effect on the training files, since no label is a number.")

    def _name(self, label: str, source: Source, line: int) -> str:
        match = NUMBER.fullmatch(label)
        if match is None:
            if label in self._names or f"B-{label}" in self._names:  # the latter for a span
                return label
            raise Unlabelled(
                f"{source}, line {line}: the label {short(label)} is neither a whole number "
                "nor one of --label-names."
            )
        number, self._is_used = int(match[1]), True
        if number < 0:
            raise Unlabelled(
                f"{source}, line {line}: the label {label} is below 0, so it has no name."
            )
        if number >= len(self._names):
            raise RnncliError(
                f"{source}, line {line}: the label {label} has no name, since --label-names has "
                f"only {counted(len(self._names), 'name')}. Give one for each number from 0."
            )
        return self._names[number]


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


# What can be wrong with a span, and what is done about it.
CUTS = "Widened {} that began or ended inside a token."
OVERLAPS = "Left out {} that shared a token with another, since a token has only one tag."
IS_BLANK = "Left out {} with only white space."


class SpanTags:
    """Tags the tokens of each span, and counts the spans that do not fit the tokens."""

    def __init__(self, split: Callable[[str], Sequence[str]]) -> None:
        """`split` gives the tokens of a clean text."""
        self._split = split
        self._misfits: dict[str, tuple[int, str]] = {}  # for each kind, its count and its first

    def tagged(self, example: Example) -> Example:
        """The example with tokens and tags. Of spans that overlap, the longest is kept."""
        if example.spans is None:
            return example
        given = str(example.text)
        tokens, starts, ends = self._tokens(given)
        tags = ["O"] * len(tokens)
        for start, end, label in sorted(set(example.spans), key=lambda s: (s.start - s.end, s)):
            first, after = bisect_right(ends, start), bisect_left(starts, end)
            if first >= after:
                self._count(IS_BLANK, example, given[start:end])
            elif set(tags[first:after]) != {"O"}:
                self._count(OVERLAPS, example, given[start:end])
            else:
                tags[first:after] = [f"B-{label}"] + [f"I-{label}"] * (after - first - 1)
                if starts[first] < start or end < ends[after - 1]:
                    self._count(CUTS, example, given[start:end])
        return Example(tokens, tags, example.source, example.lines * len(tokens))

    def report(self, warn: Warn) -> None:
        """Give a notice for each way in which spans did not fit."""
        for kind, (count, first) in self._misfits.items():
            warn(f"{kind.format(counted(count, 'span'))} The first is {first}.")

    def _tokens(self, given: str) -> tuple[list[str], list[int], list[int]]:
        """The tokens of the cleaned text, and where each starts and ends in the text as it came."""
        offsets = OffsetMap(given)
        tokens, places, end = list(self._split(offsets.text)), [], 0
        for token in tokens:
            start = offsets.text.index(token, end)
            end = start + len(token)
            places.append(offsets.span(start, end))
        return tokens, [start for start, _ in places], [end for _, end in places]

    def _count(self, kind: str, example: Example, text: str) -> None:
        where = f"{short(text)} ({example.source}, line {example.lines[0]})"
        count, first = self._misfits.get(kind, (0, where))
        self._misfits[kind] = count + 1, first
