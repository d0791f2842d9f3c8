"""The way back from a cleaned text to the text as it was given."""

import re
import unicodedata
from collections.abc import Iterator
from functools import partial

from rnncli.formats.cleanup import BOM, IGNORED, is_mark, whole_text

LINE = re.compile(r"([^\r\n]*)(\r\n?|\n|\Z)")


class OffsetMap:
    """A text's cleaned copy, which knows where each of its characters came from."""

    def __init__(self, given: str) -> None:
        self.given, self.text = given, whole_text(given)
        self._spans = None if given.startswith(self.text) else list(_spans(given))

    def span(self, start: int, end: int) -> tuple[int, int]:
        """Where `text[start:end]` lies in the text as it was given."""
        if self._spans is None:
            return start, end
        if start == end:  # a place between characters
            place = self._spans[start - 1][1] if start else 0
            return place, place
        return self._spans[start][0], self._spans[end - 1][1]

    def whole_end(self, end: int) -> int:
        """The first offset from `end` on that does not cut a character of the given text."""
        while self._spans and end < len(self.text) and self._spans[end][0] == self._spans[end][1]:
            end += 1
        return end


def _spans(given: str) -> Iterator[tuple[int, int]]:
    """The start and the end in `given` of each character that the clean-up leaves."""
    for line in LINE.finditer(given):
        places = range(line.start(), line.start() + len(line[1].rstrip(IGNORED)))
        for cluster in _clusters(given, [n for n in places if given[n] != BOM]):
            before = "".join(given[n] for n in cluster)
            after, end = unicodedata.normalize("NFC", before), cluster[-1] + 1
            if after == before:
                yield from ((n, n + 1) for n in cluster)
            else:  # its first character stands for all of it
                yield from [(cluster[0], end)] + [(end, end)] * (len(after) - 1)
        if line[2]:
            yield line.span(2)


def _clusters(given: str, places: list[int]) -> Iterator[list[int]]:
    """The places in runs that normalization treats together, such as a letter and its accents."""
    cluster: list[int] = []
    for n in places:
        if cluster and not _joins("".join(given[k] for k in cluster[-2:]), given[n]):
            yield cluster
            cluster = []
        cluster.append(n)
    if cluster:
        yield cluster


def _joins(before: str, character: str) -> bool:
    """Whether it is a mark, or composes with what is before it, as Korean letters do."""
    if character.isascii():
        return False
    nfc = partial(unicodedata.normalize, "NFC")
    return is_mark(character) or nfc(before + character) != nfc(before) + nfc(character)
