"""The surprisal of each space-separated word, from a model of any level.

A model of characters or subwords has predicted the word "the" only when it has also predicted that
no letter follows. So a word's loss includes that of the boundary after it (Oh and Schuler 2024;
Pimentel and Meister 2024):

    boundary = -log P(the next token opens with a space, or is a line end)

That much is taken off the loss of the next token, so the sum over a line does not change.
"""

import math
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from rnncli.nn.functional import Array
from rnncli.predictor import Measure, token_metrics
from rnncli.scoring.scores import Scored
from rnncli.text.subwords import piece_bytes
from rnncli.text.tokenizers import UNK
from rnncli.text.vocabulary import Vocabulary

SEPARATORS = (" ", "\t", "\n")


def with_boundary(kind: np.dtype) -> np.dtype:
    """That kind of score, with the field that `boundary_measure` fills."""
    return np.dtype([*kind.descr, ("boundary", "f8")])


def boundary_measure(vocabulary: Vocabulary) -> Measure:
    """A measure that also gives the loss of a word boundary, just before each target."""
    tokens, level = vocabulary.tokens, vocabulary.tokenizer.level
    if level == "word":  # its tokens end by themselves
        return token_metrics
    if level == "subword":
        tokens = [piece_bytes(token).decode(errors="replace") for token in tokens]
    boundaries = np.flatnonzero([token.startswith(SEPARATORS) for token in tokens])

    def measure(log_p: Array, y: Array, kind: np.dtype) -> Array:
        scores = token_metrics(log_p, y, kind)
        loss = -np.logaddexp.reduce(log_p[:, boundaries].astype(np.float64), axis=1)
        # A space that the model lacks is read as <UNK>, which may be likelier than any boundary.
        scores["boundary"] = np.clip(loss, 0, scores["loss"])
        return scores

    return measure


GIVEN_WORD = re.compile("[^ \t\xa0\r\n\ufeff]+(\ufeff+[^ \t\xa0\r\n\ufeff]+)*")
GIVEN_LINE_END = re.compile("\r\n?|\n")


class WordScore(NamedTuple):
    """The score of one word or line end, and where it is. docs/scoring.md explains the fields."""

    file: str
    line: int
    word: str
    start: int
    end: int
    unknown: bool
    loss: float
    surprisal: float


class WordSums:
    """Adds tokens' losses up into words. A word may go on from one stretch of text to the next.

    The clean-up keeps every word, in its order. So each is found again in the text as it was given.
    """

    def __init__(self, vocabulary: Vocabulary, file: str, line: int, counts_lines: bool) -> None:
        """With `counts_lines`, offsets start again on each line."""
        self._vocabulary, self._file, self._line = vocabulary, file, line
        self._counts_lines = counts_lines
        self._given, self._place, self._origin = "", 0, 0  # offsets count from the origin
        self._spaces = ""  # that ended the last stretch, and were no token
        self._in_word = False
        self._loss, self._unknown = 0.0, False  # of the word so far, with the space before it

    def add(self, part: Scored) -> Iterator[WordScore]:
        """The words and line ends that this stretch completes."""
        if part.given:
            self._given = self._given[self._place :] + part.given
            self._place, self._origin = 0, self._origin - self._place
        losses, boundaries = part.scores["loss"].tolist(), part.scores["boundary"].tolist()
        tokens = zip(self._texts(part), part.ids.tolist(), losses, boundaries, strict=True)
        for text, index, loss, boundary in tokens:
            if self._in_word and text.startswith(SEPARATORS):
                self._loss += boundary
                loss -= boundary
                yield self._take(GIVEN_WORD)
            self._loss += loss
            self._unknown |= index == UNK
            letters = text.lstrip(" \t")
            self._in_word |= bool(letters)
            if letters == "\n":
                yield self._take(GIVEN_LINE_END)
                if self._counts_lines:
                    self._line, self._origin = self._line + 1, self._place

    def close(self) -> list[WordScore]:
        """The last word of a fragment, which has no boundary after it."""
        return [self._take(GIVEN_WORD)] if self._in_word else []

    def _texts(self, part: Scored) -> Iterator[str]:
        """Each token as it is written, with the spaces before it that a word model passes over."""
        done = 0
        for _, end in self._vocabulary.tokenizer.spans(part.text):
            yield self._spaces + part.text[done:end]
            self._spaces, done = "", end
        self._spaces += part.text[done:]

    def _take(self, pattern: re.Pattern[str]) -> WordScore:
        """The score of the next word or line end. A last line end may not have been written."""
        found, length = pattern.search(self._given, self._place), len(self._given)
        while found and not self._vocabulary.readable(found[0]):  # a direction mark alone
            found = pattern.search(self._given, found.end())
        word, start = (found[0], found.start()) if found else ("\n", length)
        self._place = found.end() if found else length
        if word == "\r\n":
            word, start = "\n", start + 1
        loss, unknown, start = self._loss, self._unknown, start - self._origin
        self._in_word, self._loss, self._unknown = False, 0.0, False
        place = self._file, self._line, word, start, start + len(word)
        return WordScore(*place, unknown, loss, loss / math.log(2))


def record_words(scored: Scored, vocabulary: Vocabulary) -> list[WordScore]:
    """The words of a whole line or record. Their offsets are in its text, line ends and all."""
    sums = WordSums(vocabulary, scored.file, scored.line, counts_lines=False)
    return [*sums.add(scored), *sums.close()]


def stream_words(parts: Iterable[Scored], vocabulary: Vocabulary) -> Iterator[list[WordScore]]:
    """The words that each stretch of a file completes."""
    sums = None
    for part in parts:
        sums = sums or WordSums(vocabulary, part.file, 1, counts_lines=True)
        yield list(sums.add(part))
    if sums:
        yield sums.close()
