"""The sampled softmax: training on only the few tokens of a large vocabulary that a step needs.

A step runs on a smaller network, which has only the candidate tokens' weights. That network's
ordinary softmax is then the sampled softmax (Jean et al. 2015). A tagger or a classifier has few
outputs but many inputs, so it cuts down only its input table. The table of n-grams is always cut
down to those in the batch.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rnncli.nn.batch import Batch
from rnncli.nn.config import ModelConfig
from rnncli.nn.functional import Array, Params
from rnncli.nn.ngrams import NO_NGRAM


def token_rows(name: str, W: Array) -> Array:
    """A view of the array with one row for each token. Applied twice, it gives W back."""
    return W if name in ("W_ya", "b_y") else W.T


def inclusion_probabilities(counts: Array, samples: int) -> Array:
    """π: each token's probability of being a candidate when it is not in the batch.

    `counts` is how often the corpus has each token, and about `samples` tokens will be drawn.
    """
    weights = np.sqrt(counts + 1.0)
    pi: Array = np.minimum(1, samples * weights / weights.sum())
    return pi


@dataclass(frozen=True)
class ActiveSet:
    """The tokens and the n-grams whose weights one training step works on."""

    ids: Array  # sorted
    names: list[str]  # the arrays that are cut down to these tokens
    log_pi: Array | None = None  # log π of each id, if the softmax is sampled
    ngram_ids: Array | None = None  # the columns that E_ngrams is cut down to, sorted

    @classmethod
    def all(cls) -> Self:
        """Every token: no array is cut down."""
        return cls(np.zeros(0, np.intp), [])

    @classmethod
    def of_inputs(cls, config: ModelConfig, batch: Batch) -> Self:
        """The batch's input tokens. The softmax stays whole."""
        return cls(np.unique(batch.x), config.tables)

    @classmethod
    def sampled(
        cls, config: ModelConfig, batch: Batch, pi: Array, rng: np.random.Generator
    ) -> Self:
        """The batch's own tokens, and each other token with its probability π."""
        pi = pi.copy()
        pi[batch.x] = pi[batch.y] = 1
        ids = np.flatnonzero(rng.random(len(pi)) < pi)
        names = [*config.tables, "b_y"] + ([] if config.tied else ["W_ya"])
        return cls(ids, names, np.log(pi[ids]))

    def with_ngrams(self, batch: Batch) -> Self:
        """These tokens, and the batch's n-grams if it has any."""
        if batch.ngrams is None:
            return self
        occurs = np.zeros(1 + batch.ngrams.max(), bool)
        occurs[batch.ngrams] = occurs[NO_NGRAM] = True
        return replace(self, ngram_ids=np.flatnonzero(occurs))

    @property
    def ids_by_array(self) -> dict[str, Array]:
        """For each array that is cut down, the tokens or the n-grams that it keeps."""
        ids = dict.fromkeys(self.names, self.ids)
        return ids if self.ngram_ids is None else ids | {"E_ngrams": self.ngram_ids}

    def weights(self, params: Params) -> Params:
        """The weights of the smaller network."""
        few = {
            name: token_rows(name, token_rows(name, params[name]).take(ids, axis=0))
            for name, ids in self.ids_by_array.items()
        }
        if self.log_pi is not None:  # a token that is drawn 1 time in 10 counts for 10
            few["b_y"] -= self.log_pi
        return params | few

    def renumber(self, batch: Batch) -> Batch:
        """The batch, with each id replaced by its place in the active set."""
        if self.ngram_ids is not None and batch.ngrams is not None:
            batch = replace(batch, ngrams=_places(self.ngram_ids, batch.ngrams))
        if not self.names:
            return batch
        y = batch.y if self.log_pi is None else _places(self.ids, batch.y)
        return replace(batch, x=_places(self.ids, batch.x), y=y)


def _places(active: Array, ids: Array) -> Array:
    """Where each of `ids` is among the sorted active ids."""
    places = np.empty(active[-1] + 1, np.int64)
    places[active] = np.arange(len(active))
    return places.take(ids)
