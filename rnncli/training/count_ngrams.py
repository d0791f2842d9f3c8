"""Choosing a model's n-grams: the most frequent ones in the text that it will train on."""

import numpy as np

from rnncli.nn.functional import Array
from rnncli.nn.ngrams import NO_TOKEN
from rnncli.text.batches import Dataset

MOST_TOKENS = 4_000_000  # that are counted, which bounds the time and the memory
TOKENS_AT_ONCE = 1 << 16


def training_text(data: Dataset, B: int, tokens: int) -> tuple[Array, Array]:
    """The first inputs that a run on B rows reads, row after row, and where it resets."""
    T = max(1, min(tokens, data.tokens, MOST_TOKENS) // B)
    x, reset = np.empty((T, B), np.int32), np.empty((T, B), bool)
    rng, stride = np.random.default_rng(0), min(T, max(1, TOKENS_AT_ONCE // B))
    for step, t in enumerate(range(0, T, stride)):
        window = data.window(step, B, stride, rng).steps(0, T - t)
        x[t : t + stride], reset[t : t + stride] = window.x, window.reset
    reset[0] = True
    return x.T.ravel(), reset.T.ravel()


def count_ngrams(x: Array, reset: Array, N: int, min_count: int, most: int) -> Array:
    """The `most` frequent n-grams of 2 to N tokens that x has at least `min_count` times.

    Returns a table, (M, N), for `Ngrams`. An n-gram is frequent only if its last n - 1 tokens are,
    so each round takes the frequent ones of the round before, and adds a token at their start.
    """
    V = int(x.max()) + 1
    ngrams = np.full((V, N), NO_TOKEN, np.int32)  # those of the last round; at first, the tokens
    ngrams[:, 0] = np.arange(V)
    starts, rows = np.arange(len(x), dtype=np.int32), x  # where each occurs, and its row in ngrams
    tables, all_counts = [], []
    for n in range(2, N + 1):
        can_grow = ~reset[starts]
        starts = starts[can_grow] - 1
        keys = rows[can_grow].astype(np.int64) * V + x[starts]
        frequent, counts = _most_frequent(keys, min_count, most)
        ngrams = ngrams[frequent // V]
        ngrams[:, n - 1] = frequent % V
        tables.append(ngrams)
        all_counts.append(counts)

        rows = np.searchsorted(frequent, keys)
        is_frequent = np.append(frequent, -1)[rows] == keys
        starts, rows = starts[is_frequent], rows[is_frequent].astype(np.int32)
    order = np.argsort(-np.concatenate(all_counts), kind="stable")  # a tie goes to the shorter
    table: Array = np.concatenate(tables)[order[:most]]
    return table


def _most_frequent(keys: Array, min_count: int, most: int) -> tuple[Array, Array]:
    """The `most` frequent keys that occur at least `min_count` times, sorted, and their counts."""
    distinct, counts = np.unique(keys, return_counts=True)
    kept = np.flatnonzero(counts >= min_count)
    kept = np.sort(kept[np.argsort(-counts[kept], kind="stable")[:most]])
    return distinct[kept], counts[kept]
