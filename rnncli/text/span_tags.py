"""Turning a text with labelled spans of characters into tokens with BIO tags."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence

from rnncli.errors import Warn
from rnncli.reading.offsets import OffsetMap
from rnncli.text.examples import Example
from rnncli.wording import counted, short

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
