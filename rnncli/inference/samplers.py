"""From the network's log probabilities to a choice of token."""

import numpy as np

from rnncli.nn.arrays import Array

GREEDY = 1e-6  # a temperature below this is 0


def weights(log_p: Array, temperature: float, top_k: int | None, top_p: float | None) -> Array:
    """Each token's chance, up to a factor, as (B, V): temperature, then top-k, then top-p."""
    if temperature < GREEDY:
        temperature, top_k = 1, 1
    w = np.subtract(log_p, log_p.max(axis=1, keepdims=True), dtype=np.float64)
    w /= temperature
    np.exp(w, out=w)
    if top_k == 1:
        return np.asarray(np.arange(w.shape[1]) == log_p.argmax(axis=1)[:, None], np.float64)
    if top_k or top_p:
        order = np.argsort(-log_p, axis=1, kind="stable")
        ranked = np.take_along_axis(w, order, axis=1)
        if top_k:
            ranked[:, min(top_k, w.shape[1]) :] = 0
        if top_p:  # keep a token while those before it fall short of top_p
            total = ranked.cumsum(axis=1)
            ranked[total - ranked >= top_p * total[:, -1:]] = 0
        np.put_along_axis(w, order, ranked, axis=1)
    return np.asarray(w)


def draw(w: Array, u: Array | float) -> Array:
    """The indices that uniform numbers u, from 0 to below 1, pick from flat weights w."""
    total = w.cumsum()
    return np.asarray(total.searchsorted(u * total[-1], side="right"))
