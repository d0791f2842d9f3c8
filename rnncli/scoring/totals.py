"""Summing scores over whole files."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rnncli.model_data import ModelData
from rnncli.nn.functional import Array
from rnncli.predictor import BEST
from rnncli.scoring.scores import Scored, exp, mean
from rnncli.text.tokenizers import UNK


class Summary(NamedTuple):
    """The score of whole files. docs/outputs.md explains the fields."""

    tokens: int
    characters: int
    unknown: int
    loss: float
    perplexity: float
    perplexity_known: float
    bits_per_char: float
    accuracy: float


@dataclass
class Sums:
    """How one predictor has done so far."""

    loss: float = 0
    known_loss: float = 0
    right: int = 0

    def add(self, scores: Array, ids: Array) -> None:
        """Count the scores of the tokens `ids`."""
        known = ids != UNK
        self.loss += float(scores["loss"].sum())
        self.known_loss += float(scores["loss"][known].sum())
        self.right += int(np.count_nonzero((scores["predicted"] == ids) & known))


def guess_from_counts(model: ModelData) -> Array:
    """For each token, the scores of a guess from token frequencies alone."""
    counts = model.vocabulary.counts + 1
    guess = np.zeros(len(counts), BEST)
    guess["loss"] = -np.log(counts / counts.sum())
    guess["predicted"] = counts.argmax()
    return guess


class Totals:
    """Running sums, for the model and for a `guess` from `guess_from_counts`."""

    def __init__(self, guess: Array) -> None:
        self._guess = guess
        self._model, self._baseline = Sums(), Sums()
        self.tokens = self.characters = self.unknown = self._spelling = self._length = 0

    def add(self, part: Scored) -> None:
        """Count one more stretch of text."""
        spelling = part.spelling
        self.tokens += len(part.ids)
        self.characters += len(part.text)
        self._length += part.length
        self.unknown += len(spelling)
        self._spelling += sum(spelling.values())
        self._model.add(part.scores, part.ids)
        self._baseline.add(self._guess[part.ids], part.ids)

    def summary(self, baseline: bool = False) -> Summary:
        """The model's summary so far, or that of the guess from frequencies."""
        sums, n = self._baseline if baseline else self._model, self.tokens
        return Summary(
            tokens=n,
            characters=self.characters,
            unknown=self.unknown,
            loss=mean(sums.loss, n),
            perplexity=exp(mean(sums.loss, n)),
            perplexity_known=exp(mean(sums.known_loss, n - self.unknown)),
            bits_per_char=mean(sums.loss / math.log(2) + self._spelling, self._length),
            accuracy=mean(sums.right, n),
        )
