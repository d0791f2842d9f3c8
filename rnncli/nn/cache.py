"""The cache: counts of what has followed the last few tokens, added to the network's logits.

For each order n, cₙ(y) counts how often y has followed the last n tokens in the text so far, Cₙ is
the sum of those counts, and lastₙ is the latest follower. With p the network's own prediction,

    fₙ(y) = log(1 + cₙ(y) / (αₙ (1 + Cₙ) p(y) + ε))
    z(y)  = (1 + s) log p(y) + Σₙ gₙ fₙ(y) + Σₙ hₙ [y = lastₙ]          ŷ = softmax(z)
    [s; g; h] = W_ga a<t> + W_gu u + b_g

So a token gains if it has come more often than the network expects. The gates s, g and h say how
far to trust that. They read the hidden state, and u, which describes the counts.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rnncli.nn.functional import Array, Params, log_softmax

REACH = 1 << 16  # tokens that the cache looks back
WINDOWS = 256, 4_096  # order 0 has no context. It is counted twice, in the last so many tokens
FOLLOWERS, FADE = 16, 0.9  # the latest followers count, each FADE times as much as the next
EPSILON = 0.001
NOWHERE = -1
MOST_ORDERS = 16
FACTS = 6  # numbers in u for each order


@dataclass(frozen=True)
class Cache:
    """The orders above 0, rising, and the gates' weights. It holds no text."""

    orders: Sequence[int]
    params: Params

    @staticmethod
    def shapes(orders: int, H: int) -> dict[str, tuple[int, ...]]:
        """The shape of each array of weights."""
        counts = len(WINDOWS) + orders
        G, U = 1 + counts + orders, len(WINDOWS) + FACTS * orders
        return {"W_ga": (G, H), "W_gu": (G, U), "b_g": (G,), "log_alpha": (counts,)}


class Past(NamedTuple):
    """The inputs of some texts, end to end. The prediction at a place follows x[place]."""

    x: Array  # (N,)
    edges: Array  # where each text starts, and the last one ends
    previous: Array  # (orders, N), from `link`


def link(x: Array, edges: Array, places: Array, orders: Sequence[int]) -> Array:
    """For each order n and each place, the place before it that ends the same n tokens.

    The links are only made where they can be reached from `places`.
    """
    previous = np.full((len(orders), len(x)), NOWHERE, np.int32)
    group = np.repeat(np.arange(len(edges) - 1), np.diff(edges))  # places with the same context
    start, is_wanted, left = edges[group], np.zeros(len(x), bool), np.arange(len(x))
    is_wanted[places] = True
    for n in range(1, orders[-1] + 1):  # look one more token back, which splits the groups
        has_room = left - n + 1 >= start[left]
        left = left[has_room]
        keys = group[has_room] << 32 | x[left - n + 1]
        kept = np.flatnonzero(np.isin(keys, keys[is_wanted[left]], kind="sort"))
        kept = kept[keys[kept].argsort(kind="stable")]
        left, is_same = left[kept], np.diff(keys[kept], prepend=-1) == 0
        if not is_same.any():
            break
        group = np.cumsum(~is_same)
        if n in orders:
            previous[orders.index(n), left[is_same]] = left[np.flatnonzero(is_same) - 1]
    return previous


class Counts(NamedTuple):
    """What the equation needs for n predictions. V may stand for just some of the tokens."""

    log_p: Array  # (n, V)
    c: Array  # (n, windows + orders, V)
    is_last: Array  # (n, orders, V)
    C: Array  # (n, windows + orders)
    u: Array  # (n, U)

    @staticmethod
    def joined(parts: Sequence["Counts"]) -> "Counts":
        """The counts of all these predictions."""
        return Counts(*map(np.concatenate, zip(*parts, strict=True)))


def count(past: Past, places: Array, log_p: Array) -> Counts:
    """The counts at these places, (n,), where the network predicts log p, (n, V)."""
    (n, V), rows, W = log_p.shape, np.arange(len(places)), len(WINDOWS)
    starts = past.edges[past.edges.searchsorted(places, side="right") - 1]
    c = np.zeros((n, W + len(past.previous), V), log_p.dtype)
    is_last = np.zeros(c[:, W:].shape, bool)
    C = np.zeros(c.shape[:2], log_p.dtype)
    C[:, :W] = np.minimum((places - starts)[:, None], WINDOWS)
    for row, place in enumerate(places.tolist()):
        for k, size in enumerate(C[row, :W].astype(int).tolist()):
            c[row, k] = np.bincount(past.x[place - size + 1 : place + 1], minlength=V)

    u, lower = [*np.log1p(C[:, :W]).T / 4], np.full(n, NOWHERE)
    for k, previous in enumerate(past.previous):
        found, at = rows, places
        last, age = np.full(n, NOWHERE), np.zeros(n)
        for step in range(FOLLOWERS):  # from the latest follower back
            at = previous[at]
            is_near = at >= np.maximum(0, places[found] - REACH)
            found, at = found[is_near], at[is_near]
            if not len(found):
                break
            c[found, W + k, past.x[at + 1]] += FADE**step
            C[found, W + k] += FADE**step
            if step == 0:
                last[found], age[found] = past.x[at + 1], places[found] - at
        is_there = is_last[rows, k, last] = last != NOWHERE
        share = c[rows, W + k, last] / np.maximum(1, C[:, W + k])
        facts = 1, last == lower, share, np.log1p(C[:, W + k]), np.log1p(age) / 4
        u += [is_there * fact for fact in (*facts, np.log1p(-log_p[rows, last]))]
        lower = last
    return Counts(log_p, c, is_last, C, np.stack(u, axis=1).astype(log_p.dtype))


def forward(params: Params, a: Array, counts: Counts) -> tuple[Array, tuple[Array, ...]]:
    """The logits z, (n, V), from the hidden states a, (n, H), and what `backward` needs."""
    log_p, c, is_last, C, u = counts
    gates = a @ params["W_ga"].T + u @ params["W_gu"].T + params["b_g"]
    s, g, h = np.split(gates[:, None], [1, 1 + C.shape[1]], axis=2)  # each (n, 1, ·)
    expected = (np.exp(params["log_alpha"]) * (1 + C))[:, :, None] * np.exp(log_p)[:, None]
    f = np.log1p(c / (expected + EPSILON))
    z = (1 + s[:, 0]) * log_p + (g @ f)[:, 0] + (h @ is_last.astype(h.dtype))[:, 0]
    return z, (g[:, 0], f, expected)


def backward(dz: Array, a: Array, counts: Counts, saved: tuple[Array, ...]) -> Params:
    """The gradient of each weight, from that of the logits, (n, V)."""
    (log_p, c, is_last, _, u), (g, f, expected) = counts, saved
    dz = dz[:, :, None]
    dgates = np.concatenate([log_p[:, None] @ dz, f @ dz, is_last.astype(dz.dtype) @ dz], axis=1)
    df_dlog_alpha = -c * expected / ((expected + EPSILON) * (expected + EPSILON + c))
    return {
        "W_ga": dgates[:, :, 0].T @ a,
        "W_gu": dgates[:, :, 0].T @ u,
        "b_g": dgates.sum(axis=(0, 2)),
        "log_alpha": (g * (df_dlog_alpha @ dz)[:, :, 0]).sum(axis=0),
    }


def gradients(
    params: Params, a: Array, counts: Counts, y: Array, log_pi: Array | int = 0
) -> Params:
    """The gradients of the summed loss of the targets y. `log_pi` is for a sampled softmax."""
    z, saved = forward(params, a, counts)
    dz = np.exp(log_softmax(z - log_pi))
    dz[np.arange(len(y)), y] -= 1
    return backward(dz, a, counts, saved)


def predict(cache: Cache, past: Past, places: Array, a: Array, log_p: Array) -> Array:
    """log ŷ, (n, V), at these places."""
    return log_softmax(forward(cache.params, a, count(past, places, log_p))[0])
