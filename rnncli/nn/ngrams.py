"""N-gram inputs: finding the frequent n-grams that end at each token.

x<t> = E[:, token<t>] + Σₙ E_ngrams[:, the n-gram that ends at t], for n from 2 to N

An n-gram that is not in the table adds nothing. None reaches back past a reset. If its vector
is shorter than the token's, it is added to the first numbers.
"""

from functools import cached_property

import numpy as np

from rnncli.nn.functional import Array

NO_TOKEN = -1  # stands for the tokens before a reset, and pads the shorter n-grams
NO_NGRAM = 0  # the column of E_ngrams that stays zero, like PyTorch's padding_idx


class Ngrams:
    """A table of n-grams. The one in row m has column m + 1 of E_ngrams.

    An n-gram is looked up by its hash, Σₖ Rₖ (token<t-k> + 1), where the Rₖ are fixed random
    numbers. They are as large as int64 allows, so two n-grams almost never share a hash.
    """

    def __init__(self, table: Array, V: int) -> None:
        """`table`, (M, N), has each n-gram's token ids from its last token to its first."""
        self.table, N = table, table.shape[1]
        self.R = np.random.default_rng(0).integers(1, 2**62 // (N * V), N)

    def __len__(self) -> int:
        return len(self.table)

    def hashes(self) -> Array:
        """The hash of each row of the table."""
        total = np.zeros(len(self), np.int64)
        for ids, R_k in zip(self.table.T, self.R, strict=True):
            total += (ids.astype(np.int64) + 1) * R_k
        return total

    def find(self, context: Array) -> Array:
        """The columns, (…, N - 1), of the n-grams that end at each context, (…, N)."""
        known, columns = self.in_order
        hashes = ((context + 1) * self.R).cumsum(axis=-1)[..., 1:]  # for n = 2 to N
        places = known.searchsorted(hashes)
        is_known = (known[places] == hashes) & (context[..., 1:] != NO_TOKEN)
        return np.where(is_known, columns[places], NO_NGRAM)

    def in_window(self, x: Array, reset: Array, recent: Array) -> tuple[Array, Array]:
        """The columns for each input, (T, B, N - 1), and `recent` after the window."""
        context = contexts(x, reset, recent)
        return self.find(context), context[-1, :, :-1]

    @cached_property
    def in_order(self) -> tuple[Array, Array]:
        """The hashes and their columns. The last is above every hash, so each search lands."""
        hashes = self.hashes()
        order = np.argsort(hashes, kind="stable")
        return np.concatenate([hashes[order], [2**62]]), np.concatenate([order + 1, [NO_NGRAM]])


def contexts(x: Array, reset: Array, recent: Array) -> Array:
    """The last N token ids at each step of a window, (T, B, N), from the newest to the oldest.

    x and `reset` are (T, B). `recent`, (B, N - 1), has the ids before the window in that order.
    """
    (T, B), N = x.shape, 1 + recent.shape[1]
    context = np.empty((N, T, B), np.int64)
    context[0] = x
    for k in range(1, N):  # what is k steps back was k - 1 steps back at the step before
        context[k, :1], context[k, 1:] = recent[:, k - 1], context[k - 1, :-1]
        context[k, reset] = NO_TOKEN
    return context.transpose(1, 2, 0)
