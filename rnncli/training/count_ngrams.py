"""Choosing a model's n-grams: the most frequent ones in the text that it will train on."""

from collections.abc import Iterator

import numpy as np

from rnncli.nn.functional import Array
from rnncli.nn.ngrams import NO_TOKEN
from rnncli.text.corpus import Corpus

MOST_TOKENS = 50_000_000  # that are counted, which bounds the time and the memory
TOKENS_AT_ONCE = 1 << 18  # that are read
PLACES_AT_ONCE = 1 << 20  # at which n-grams are counted


def training_text(data: Corpus, B: int, tokens: int) -> tuple[Array, Array]:
    """The inputs that a run on B rows reads, row after row, and where no n-gram reaches back.

    That is at each reset, and all through a long line that came before. If its copies counted, a
    private line that was pasted three times could be read off the table.
    """
    T = max(1, min(tokens, data.tokens, MOST_TOKENS) // B)
    x, reset = np.empty((B, T), np.min_scalar_type(len(data.counts))), np.empty((B, T), bool)
    rng, stride = np.random.default_rng(0), min(T, max(1, TOKENS_AT_ONCE // B))
    for step, t in enumerate(range(0, T, stride)):
        window = data.window(step, B, stride, rng).steps(0, T - t)
        x[:, t : t + stride], reset[:, t : t + stride] = window.x.T, window.reset.T
    for b, is_copy in enumerate(data.copies_in_rows(B, T)):
        reset[b] |= is_copy
    reset[:, 0] = True
    return x.ravel(), reset.ravel()


def count_ngrams(x: Array, reset: Array, N: int, min_count: int, most: int) -> Array:
    """The `most` frequent n-grams of 2 to N tokens that x has at least `min_count` times.

    Returns a table, (M, N), for `Ngrams`. An n-gram is frequent only if its last n - 1 tokens are,
    so each round takes the frequent ones of the round before, and adds a token at their start.
    """
    V = int(x.max()) + 1
    table, counts = np.zeros((0, N), np.min_scalar_type(-V)), np.zeros(0, np.int64)
    for starts, weight in _parts(x):
        ngrams = np.full((V, N), NO_TOKEN, table.dtype)  # of the last round; at first, the tokens
        ngrams[:, 0], rows = np.arange(V), x[starts]  # for each place, its row in `ngrams`
        tables, all_counts = [table], [counts]
        for n in range(2, N + 1):
            can_grow = ~reset[starts]
            starts = starts[can_grow] - 1
            keys = rows[can_grow].astype(np.int64) * V + x[starts]
            distinct, new_counts = np.unique(keys, return_counts=True)
            rows = distinct.searchsorted(keys)  # `return_inverse` would take twice the memory
            is_frequent = new_counts * weight >= min_count
            ngrams = ngrams[distinct[is_frequent] // V]
            ngrams[:, n - 1] = distinct[is_frequent] % V
            tables.append(ngrams)
            all_counts.append(new_counts[is_frequent] * weight)
            goes_on = is_frequent[rows]
            starts, rows = starts[goes_on], (is_frequent.cumsum() - 1)[rows[goes_on]]
        table, counts = _most_frequent(np.concatenate(tables), np.concatenate(all_counts), most)
        if len(counts) == most:  # so nothing rarer than these can get in any more
            min_count = counts[-1]
    return table


def _most_frequent(table: Array, counts: Array, most: int) -> tuple[Array, Array]:
    """That many rows of the table and their counts, in order. A tie goes to the shorter n-gram."""
    lengths = np.count_nonzero(table != NO_TOKEN, axis=1)
    order = np.argsort(lengths - (table.shape[1] + 1) * counts, kind="stable")[:most]
    return table[order], counts[order]


def _parts(x: Array) -> Iterator[tuple[Array, int]]:
    """The places in x, in parts that share no n-gram, each with what one of its places counts for.

    A place's part depends on its last two tokens. Where one pair fills much of the text, only a
    sample of its part is taken.
    """
    count = min(255, 1 + 2 * (len(x) - 1) // PLACES_AT_ONCE)
    part, sizes = np.zeros(len(x), np.uint8), np.zeros(count, np.int64)
    blocks = [(t, min(t + PLACES_AT_ONCE, len(x))) for t in range(1, len(x), PLACES_AT_ONCE)]
    for start, end in blocks:
        pairs = x[start:end].astype(np.uint32) * 40_503 + x[start - 1 : end - 1].astype(np.uint32)
        part[start:end] = (pairs * np.uint32(2_654_435_761) >> 12) % count
        sizes += np.bincount(part[start:end], minlength=count)
    rng = np.random.default_rng(0)
    for n in np.flatnonzero(sizes).tolist():
        weight, found = 1 + int(sizes[n]) // (2 * PLACES_AT_ONCE), []
        for start, end in blocks:
            places = start + np.flatnonzero(part[start:end] == n).astype(np.int32)
            found.append(places[rng.random(len(places)) * weight < 1] if weight > 1 else places)
        yield np.concatenate(found), weight
