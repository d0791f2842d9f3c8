"""Training on the few tokens of a large vocabulary that one step needs.

A step runs on a smaller network, which has only the shortlisted tokens' weights. If the
outputs are shortlisted too, its ordinary softmax is the sampled softmax.
"""

from dataclasses import dataclass, replace

import numpy as np

from rnncli.nn.config import ModelConfig
from rnncli.nn.functional import Array, Params
from rnncli.nn.network import Batch


def by_token(name: str, W: Array) -> Array:
    """A view with one row for each token. Applied twice, it gives W back."""
    return W if name in ("W_ya", "b_y") else W.T


def chances(counts: Array, samples: int) -> Array:
    """π: each token's chance to join a softmax when it is not in the batch."""
    weights = np.sqrt(counts + 1.0)
    pi: Array = np.minimum(1, samples * weights / weights.sum())
    return pi


@dataclass(frozen=True)
class Shortlist:
    ids: Array  # sorted
    names: list[str]  # the arrays that are cut down
    log_pi: Array | None  # each id's log chance to be here, if the softmax is sampled

    @classmethod
    def of_inputs(cls, config: ModelConfig, batch: Batch) -> "Shortlist":
        return cls(np.unique(batch.x), config.tables, None)

    @classmethod
    def sampled(
        cls, config: ModelConfig, batch: Batch, pi: Array, rng: np.random.Generator
    ) -> "Shortlist":
        """The batch's own tokens, and each other token with chance π."""
        pi = pi.copy()
        pi[batch.x] = pi[batch.y] = 1
        ids = np.flatnonzero(rng.random(len(pi)) < pi)
        names = [*config.tables, "b_y"] + ([] if config.tied else ["W_ya"])
        return cls(ids, names, np.log(pi[ids]))

    def weights(self, params: Params) -> Params:
        few = {name: by_token(name, by_token(name, params[name])[self.ids]) for name in self.names}
        if self.log_pi is not None:  # a token that comes 1 time in 10 counts for 10
            few["b_y"] -= self.log_pi
        return params | few

    def batch(self, batch: Batch) -> Batch:
        y = batch.y if self.log_pi is None else np.searchsorted(self.ids, batch.y)
        return replace(batch, x=np.searchsorted(self.ids, batch.x), y=y)
