"""The constraints of --no-repeat N, which lets no run of N tokens (an N-gram) occur twice."""

import copy
from collections.abc import Sequence
from itertools import pairwise
from typing import Self

import numpy as np

from rnncli.nn.functional import Array
from rnncli.sampling.constraints import Constraint

Ngram = tuple[int, ...]


class SeedNgrams:
    """The N-grams of a seed. They never change, so all the hypotheses share them."""

    def __init__(self, N: int, ids: Sequence[int]) -> None:
        self.N, self.ids = N, tuple(ids)
        # For each context of N - 1 tokens: the tokens that follow it, and where each first does.
        self._followers: dict[Ngram, dict[int, int]] = {}
        for t in range(N - 1, len(ids)):
            self._followers.setdefault(self.ids[t - N + 1 : t], {}).setdefault(ids[t], t)

    def followers(self, context: Ngram, length: int) -> list[int]:
        """Return the tokens that follow `context` within the seed's first `length` tokens."""
        return [token for token, t in self._followers.get(context, {}).items() if t < length]

    def context(self, length: int) -> Ngram:
        """Return the last N - 1 of the seed's first `length` tokens, or all if there are fewer."""
        return self.ids[max(0, length - self.N + 1) : length]

    def __contains__(self, ngram: Ngram) -> bool:
        return ngram[-1] in self._followers.get(ngram[:-1], {})


class NoRepeat(Constraint):
    """Forbids the token that would complete an N-gram for the second time.

    The N-grams in the seed's first `length` tokens count too. That is the whole seed, unless
    token healing has shortened it.
    """

    def __init__(self, seed: SeedNgrams, length: int) -> None:
        self._seed, self._length = seed, length
        self._context = seed.context(length)
        self._followers: dict[Ngram, tuple[int, ...]] = {}  # of each context in the new text

    def mask(self, log_p: Array) -> None:
        """Forbid the tokens that have followed the last N - 1 tokens before."""
        if followers := self.followers():
            log_p[followers] = -np.inf

    def followers(self) -> list[int]:
        """The tokens that would make a repeat."""
        in_seed = self._seed.followers(self._context, self._length)
        return [*in_seed, *self._followers.get(self._context, ())]

    def advance(self, token: int, text: str) -> str:
        """Remember the N-gram that this token completes."""
        ngram = (*self._context, token)
        if len(ngram) < self._seed.N:
            self._context = ngram
        else:
            self._followers[self._context] = (*self._followers.get(self._context, ()), token)
            self._context = ngram[1:]
        return text

    def fork(self) -> Self:
        """Return a copy with its own table of the new text's N-grams."""
        forked = copy.copy(self)
        forked._followers = self._followers.copy()
        return forked


class NoFixedRepeat(Constraint):
    """Keeps out of a template's blank any token that would make later fixed tokens repeat.

    A fixed token cannot be forbidden, so the blanks before it have to give way. `template` has the
    id of each fixed token, and None for each blank.
    """

    is_optional = True

    def __init__(self, seed: SeedNgrams, template: Sequence[int | None]) -> None:
        self._seed = seed
        opening = seed.context(len(seed.ids))
        self._tokens = (*opening, *template)  # the blanks are filled in as the text grows
        self._position = len(opening)
        fixed = set(template)
        self._seed_pairs = {pair for pair in pairwise(seed.ids) if pair[1] in fixed}

    def mask(self, log_p: Array) -> None:
        """Try in the blank each token that could cause a repeat, and forbid those that do."""
        t, N = self._position, self._seed.N
        before, after = self._tokens[max(0, t - N + 1) : t], self._tokens[t + 1 : t + N]
        known = set(self._ngrams(self._tokens))
        # Any other token makes N-grams that are new, apart from those that NoRepeat forbids.
        suspects = {token for token in self._tokens if token is not None}
        suspects.update(first for first, second in self._seed_pairs if (second,) == after[:1])
        for token in suspects:
            made = self._ngrams((*before, token, *after))
            if len(set(made)) < len(made) or any(n in known or n in self._seed for n in made):
                log_p[token] = -np.inf

    def advance(self, token: int, text: str) -> str:
        """Put the token in its slot, and move to the next one."""
        t = self._position
        self._tokens = (*self._tokens[:t], token, *self._tokens[t + 1 :])
        self._position += 1
        return text

    def _ngrams(self, tokens: Sequence[int | None]) -> list[Ngram]:
        """Return the N-grams that have no blank left in them."""
        ngrams, run, N = [], list[int](), self._seed.N
        for token in tokens:
            if token is None:
                run.clear()
                continue
            run.append(token)
            if len(run) >= N:
                ngrams.append(tuple(run[-N:]))
        return ngrams
