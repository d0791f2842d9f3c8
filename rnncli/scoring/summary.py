"""The job that sums scores: over all the files, or for each group of records."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rnncli.errors import RnncliError, UsageError
from rnncli.formats.inputs import Inputs
from rnncli.model_data import ModelData
from rnncli.nn.functional import Array
from rnncli.options import option
from rnncli.predictor import BEST
from rnncli.scoring.scorer import OnScored, Scorer, ScorerOptions, models_of
from rnncli.scoring.scores import Scored, exp, is_mostly_unknown, mean
from rnncli.serialize import Row
from rnncli.text.tokenizers import UNK


@dataclass(frozen=True)
class SummaryOptions(ScorerOptions):
    """The options of a summary."""

    summary: bool = option(
        bool,
        "Give one row for all the input. That is the default without --field or --format.",
        "Results",
        False,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse("a summary", "sentence_column")
        if self.text_fields[1:]:
            raise UsageError("A summary is of one --field. Run the command once for each.")


class Summary(NamedTuple):
    """The score of whole files. docs/scoring.md explains the fields."""

    tokens: int
    characters: int
    unknown: int
    loss: float
    perplexity: float | None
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
        self._line_ends = 0

    def add(self, part: Scored) -> None:
        """Count one more stretch of text."""
        spelling = part.spelling
        self.tokens += len(part.ids)
        self.characters += len(part.text)
        self._length += part.length
        self._line_ends += part.text.count("\n")
        self.unknown += len(spelling)
        self._spelling += sum(spelling.values())
        self._model.add(part.scores, part.ids)
        self._baseline.add(self._guess[part.ids], part.ids)

    def summary(self, baseline: bool = False) -> Summary:
        """The model's summary so far, or that of the guess from frequencies."""
        sums, n = self._baseline if baseline else self._model, self.tokens
        flatters = is_mostly_unknown(self.unknown, n - self._line_ends)
        return Summary(
            tokens=n,
            characters=self.characters,
            unknown=self.unknown,
            loss=mean(sums.loss, n),
            perplexity=None if flatters else exp(mean(sums.loss, n)),
            perplexity_known=exp(mean(sums.known_loss, n - self.unknown)),
            bits_per_char=mean(sums.loss / math.log(2) + self._spelling, self._length),
            accuracy=mean(sums.right, n),
        )


def summarize(
    model: ModelData, inputs: Inputs, options: SummaryOptions, on_scored: OnScored | None = None
) -> dict[Any, list[tuple[str, Totals]]]:
    """For each group, each model's path and sums. Without --group-by, the group is None."""
    found = defaultdict[Any, list[tuple[str, Totals]]](list)
    again = inputs.again() if options.against else inputs  # each model reads the files for itself
    for number, one in enumerate(models_of(model, options)):
        scorer = Scorer(one, BEST, options, inputs.warn, on_scored)
        totals = defaultdict[Any, Totals](partial(Totals, guess_from_counts(one)))
        for file in (again if number else inputs).files():
            if options.group_by is None:
                for scored in scorer.file(file):
                    totals[None].add(scored)
            else:
                for field in scorer.fields(file):
                    totals[options.group_of(field.text)].add(field.scored)
        if not totals:
            raise RnncliError(f"There is no text in {inputs}: it is empty or blank.")
        scorer.warn_of_unknown()
        for group, sums in totals.items():
            found[group].append((one.path, sums))
    return found


def summary_rows(
    found: dict[Any, list[tuple[str, Totals]]], options: SummaryOptions, baseline: bool
) -> list[Row]:
    """What `summarize` found, as rows. With `baseline`, each has `baseline_loss` too."""
    return [
        totals.summary()._asdict()
        | ({"baseline_loss": totals.summary(baseline=True).loss} if baseline else {})
        | ({"model": path} if options.against else {})
        | ({} if options.group_by is None else {"group": group})
        for group, by_model in found.items()
        for path, totals in by_model
    ]
