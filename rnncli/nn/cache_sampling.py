"""Cutting the cache's counts down to a few tokens, so that its gates can learn quickly."""

import numpy as np

from rnncli.nn.cache import Counts
from rnncli.nn.functional import Array

CANDIDATES = 16  # tokens for each target


def candidates(counts: Counts, y: Array) -> tuple[Array, Counts]:
    """log π and the counts of a few tokens for a sampled softmax, with each target first.

    They are drawn by priority sampling (Duffield et al. 2007).
    """
    M, rng = min(CANDIDATES, counts.log_p.shape[1]), np.random.default_rng(y)
    q = np.exp(counts.log_p) + (0.1 / (1 + counts.C[:, None]) @ counts.c)[:, 0] + 1e-30  # (n, V)
    priority = np.pad(q / (1 - rng.random(q.shape, np.float32)), [(0, 0), (0, 1)])
    priority[np.arange(len(y)), y] = np.inf
    top = np.argpartition(-priority, M, axis=1)[:, : M + 1]
    top = np.take_along_axis(top, np.take_along_axis(-priority, top, 1).argsort(axis=1), 1)
    threshold, top = np.take_along_axis(priority, top[:, M:], 1), top[:, :M]
    log_pi = -np.log(np.maximum(1, threshold / np.take_along_axis(q, top, 1)))
    log_pi[:, 0] = 0
    c, is_last = (np.take_along_axis(A, top[:, None], 2) for A in (counts.c, counts.is_last))
    return log_pi, Counts(np.take_along_axis(counts.log_p, top, 1), c, is_last, counts.C, counts.u)
