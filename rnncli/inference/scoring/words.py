"""The surprisal of each space-separated word, from a model of any level.

A model of characters or subwords has predicted the word "the" only when it has also predicted that
no letter follows. So a word's loss includes that of the boundary after it (Oh and Schuler 2024;
Pimentel and Meister 2024):

    boundary = -log P(the next token opens with a space, or is a line end)

That much is taken off the loss of the next token, so the sum over a line does not change.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rnncli.inference.predictor import LOGITS_AT_ONCE, Predictor
from rnncli.inference.scoring.adapt import DynamicEvaluator
from rnncli.inference.scoring.scorer import Scored
from rnncli.nn.functional import Array
from rnncli.nn.threads import split
from rnncli.reading.record import Record
from rnncli.text.subwords import piece_bytes
from rnncli.text.tokenizers import UNK, Tokenizer

SEPARATORS = (" ", "\t", "\n")


class WordScore(NamedTuple):
    """The score of one word or line end, and where it is. docs/outputs.md explains the fields."""

    file: str
    line: int
    word: str
    start: int
    end: int
    unknown: bool
    loss: float
    surprisal: float


def with_boundary(kind: np.dtype) -> np.dtype:
    """That kind of score, with the field that a `BoundaryPredictor` fills."""
    return np.dtype([*kind.descr, ("boundary", "f8")])


class BoundaryPredictor(Predictor):
    """A predictor that also gives the loss of a word boundary, just before each target."""

    @cached_property
    def _boundary_ids(self) -> Array:
        vocabulary = self.model.vocabulary
        tokens = vocabulary.tokens
        if vocabulary.tokenizer.level == "subword":
            tokens = [piece_bytes(token).decode(errors="replace") for token in tokens]
        return np.flatnonzero([token.startswith(SEPARATORS) for token in tokens])

    def _score_targets(self, a: Array, y: Array) -> Array:
        scores = super()._score_targets(a, y)
        if self.model.vocabulary.tokenizer.level == "word" or not len(y):
            return scores  # a word model's tokens end by themselves
        blocks = 1 + len(y) * self.model.config.outputs // LOGITS_AT_ONCE
        for rows in split(slice(0, len(y)), blocks):
            log_p = self.log_probabilities(a[rows])[:, self._boundary_ids]  # (n, boundaries)
            top = log_p.max(axis=1)
            scores["boundary"][rows] = -top - np.log(np.exp(log_p - top[:, None]).sum(axis=1))
        # A space that the model lacks is read as <UNK>, which may be likelier than any boundary.
        scores["boundary"] = np.clip(scores["boundary"], 0, scores["loss"])
        return scores


class DynamicBoundaryPredictor(DynamicEvaluator, BoundaryPredictor):
    """The same, for `eval --adapt`."""


class WordSums:
    """Adds tokens' losses up into words. A word may go on from one stretch of text to the next."""

    def __init__(self, tokenizer: Tokenizer, file: str, line: int = 1) -> None:
        self._tokenizer, self._file, self._line = tokenizer, file, line
        self._column = 0  # the characters of the line so far
        self._spaces = ""  # that ended the last stretch, and were no token
        self._letters: list[str] = []  # of the word so far,
        self._loss, self._unknown = 0.0, False  # with its loss, which includes the space before it

    def add(self, part: Scored) -> Iterator[WordScore]:
        """The words and line ends that this stretch completes."""
        losses, boundaries = part.scores["loss"].tolist(), part.scores["boundary"].tolist()
        tokens = zip(self._texts(part), part.ids.tolist(), losses, boundaries, strict=True)
        for text, index, loss, boundary in tokens:
            if self._letters and text.startswith(SEPARATORS):
                self._loss += boundary
                loss -= boundary
                yield self._take_word()
            self._column += len(text)
            self._loss += loss
            self._unknown |= index == UNK
            if letters := text.lstrip(" \t"):
                self._letters.append(letters)
            if letters == "\n":
                yield self._take_word()
                self._line, self._column = self._line + 1, 0

    def close(self) -> list[WordScore]:
        """The last word of a fragment, which has no boundary after it."""
        return [self._take_word()] if self._letters else []

    def _texts(self, part: Scored) -> Iterator[str]:
        """Each token as it is written, with the spaces before it that a word model passes over."""
        done = 0
        for _, end in self._tokenizer.spans(part.text):
            yield self._spaces + part.text[done:end]
            self._spaces, done = "", end
        self._spaces += part.text[done:]

    def _take_word(self) -> WordScore:
        word, end, loss, unknown = "".join(self._letters), self._column, self._loss, self._unknown
        self._letters, self._loss, self._unknown = [], 0.0, False
        start, bits = end - len(word), loss / math.log(2)
        return WordScore(self._file, self._line, word, start, end, unknown, loss, bits)


def record_words(record: Record, scored: Scored, tokenizer: Tokenizer) -> list[WordScore]:
    """The words of a whole line or record. Their offsets are in its text, line ends and all."""
    sums = WordSums(tokenizer, record.file, record.line)
    words = [*sums.add(scored), *sums.close()]
    if "\n" not in record.text:
        return words
    text, end, placed = record.text + "\n", 0, []
    for word in words:
        start = text.index(word.word, end)
        end = start + len(word.word)
        placed.append(word._replace(line=record.line, start=start, end=end))
    return placed
