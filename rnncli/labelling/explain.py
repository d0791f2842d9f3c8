"""Which words moved a classifier's answer, measured by leaving each one out."""

import math
from typing import NamedTuple

import numpy as np

from rnncli.formats.offsets import OffsetMap
from rnncli.nn.functional import Array
from rnncli.text.tokenizers import Tokenizer, Words

# The whole text is read again for each piece, so a longer one is left out in runs of words.
MOST_PIECES, MOST_TOKENS = 500, 5_000_000  # the second in all those readings together
TINY = float(np.finfo(np.float32).tiny)  # a probability below this has been rounded away


class WordWeight(NamedTuple):
    """How much the log odds of `label` fall when one word is left out."""

    text: str
    start: int  # in characters
    end: int
    weight: float
    label: str


class Omissions:
    """A text's words, and the text without each of them."""

    def __init__(self, given: str, tokenizer: Tokenizer) -> None:
        self._offsets, self._reads_words = OffsetMap(given), tokenizer.level == "word"
        self._text = text = self._offsets.text
        pieces = min(MOST_PIECES, 1 + MOST_TOKENS // len(tokenizer.split(text)))
        found = (tokenizer if self._reads_words else Words()).spans(text)
        words = [(start, end) for start, end in found if text[start:end] != "\n"]
        run = max(1, math.ceil(len(words) / pieces))
        self._pieces = [(words[n][0], words[n : n + run][-1][1]) for n in range(0, len(words), run)]

    def texts(self) -> list[str]:
        """The text without each word in turn."""
        return [self._joined(self._text[:start], self._text[end:]) for start, end in self._pieces]

    def weights(self, label: str, falls: Array) -> list[WordWeight]:
        """Each word, at its place in the text as it was given, with its number from `falls`."""
        places = [self._offsets.span(*piece) for piece in self._pieces]
        return [
            WordWeight(self._offsets.given[start:end], start, end, fall, label)
            for (start, end), fall in zip(places, falls.tolist(), strict=True)
        ]

    def _joined(self, before: str, after: str) -> str:
        """No two words may run together, and no stray space may show where a word was."""
        if self._reads_words:
            return f"{before} {after}"
        if not after or after[0] in " \n":
            before = before.removesuffix(" ")
        return before + after if before else after.removeprefix(" ")


def log_odds(log_p: Array, k: int, multi_label: bool) -> Array:
    """log(p / (1 - p)) of label k in each row. Unlike p, it still moves when p is close to 1."""
    rest = log_complement(log_p[:, k]) if multi_label else _log_of_others(log_p, k)
    odds: Array = log_p[:, k] - rest
    return odds


def log_complement(log_p: Array) -> Array:
    """log(1 - p), from log p."""
    result: Array = np.log(np.maximum(-np.expm1(log_p), TINY))
    return result


def _log_of_others(log_p: Array, k: int) -> Array:
    others = np.delete(log_p, k, axis=1)
    return np.logaddexp.reduce(others, axis=1) if others.size else np.zeros(len(log_p))
