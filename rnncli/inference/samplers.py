"""From the network's log probabilities to a choice of token."""

from dataclasses import dataclass

import numpy as np

from rnncli.nn.functional import Array

COLDEST = 1e-6  # a temperature below this is 0


@dataclass(frozen=True)
class Sampler:
    temperature: float
    top_k: int | None = None
    top_p: float | None = None

    @property
    def greedy(self) -> bool:
        return self.temperature < COLDEST or self.top_k == 1

    def weights(self, log_p: Array) -> Array:
        """Each token's chance, up to a factor, as (B, V): temperature, then top-k, then top-p."""
        V = log_p.shape[1]
        if self.greedy:
            return np.asarray(np.arange(V) == log_p.argmax(axis=1)[:, None], np.float64)
        w: Array = np.subtract(log_p, log_p.max(axis=1, keepdims=True), dtype=np.float64)
        w /= self.temperature
        np.exp(w, out=w)
        if self.top_k or self.top_p:
            order = np.argsort(-log_p, axis=1, kind="stable")
            ranked = np.take_along_axis(w, order, axis=1)
            if self.top_k:
                ranked[:, min(self.top_k, V) :] = 0
            if self.top_p:  # keep a token while those before it fall short of top_p
                total = ranked.cumsum(axis=1)
                ranked[total - ranked >= self.top_p * total[:, -1:]] = 0
            np.put_along_axis(w, order, ranked, axis=1)
        return w


def draw(w: Array, u: Array | float) -> Array:
    """The indices that uniform numbers u, from 0 to below 1, pick from flat weights w."""
    total = w.cumsum()
    return np.asarray(total.searchsorted(u * total[-1], side="right"))
