"""The constraint for --no-copy N, which lets no run of N tokens be one that a source text has."""

from collections.abc import Iterator, Sequence

import numpy as np

from rnncli.formats.inputs import Inputs
from rnncli.nn.functional import Array
from rnncli.sampling.constraints import Constraint
from rnncli.text.spool import SpooledText, distinct
from rnncli.text.tokenizers import LINE_END
from rnncli.text.vocabulary import Vocabulary

BASE, MIXER = 0x9E3779B97F4A7C15, np.uint64(0xD1342543DE82EF95)  # both are odd
BUCKET_BITS = 8
TOKENS_AT_ONCE = 1 << 19


class SourceNgrams:
    """The N-grams of a text, in four bytes each.

    An N-gram's key is the hash of its first N - 1 tokens, plus its last token. So the tokens that
    follow one context are neighbours among the sorted keys. If two contexts share a hash, which
    is rare, a token is forbidden that need not have been.
    """

    def __init__(self, N: int, vocabulary: Vocabulary, inputs: Inputs) -> None:
        self.N, self._V = N, len(vocabulary)
        self._powers = self._inverses = np.ones(0, np.uint64)
        self._buckets: list[list[Array]] = [[] for _ in range(1 << BUCKET_BITS)]  # by the top bits
        before = np.zeros(0, np.int32)
        for ids in _token_blocks(vocabulary, inputs):
            ids = np.concatenate([before, ids])
            if len(ids) >= N:
                self._add(self._hashes(ids[:-1]) + ids[N - 1 :].astype(np.uint64))
            before = ids[max(0, len(ids) - N + 1) :]

    def followers(self, context: Sequence[int]) -> Array:
        """The tokens that follow these N - 1 somewhere in the text."""
        bucket, first = divmod(int(self._hashes(np.array(context, np.int32))[0]), 1 << 32)
        parts = self._buckets[bucket]
        if len(parts) != 1:  # they are put together only when they are needed
            parts[:] = [np.sort(np.concatenate([np.zeros(0, np.uint32), *parts]))]
        start, end = parts[0].searchsorted(np.array([first, first + self._V], np.uint32))
        return np.asarray(parts[0][start:end] - np.uint32(first))

    def _hashes(self, ids: Array) -> Array:
        """The hash of each run of N - 1 ids: Σₖ idₖ BASEᵏ, as a difference of two running sums."""
        n, count = self.N - 1, len(ids) + 1
        if len(self._powers) < count:
            bases = BASE, pow(BASE, -1, 1 << 64)
            self._powers, self._inverses = (np.full(count, b, np.uint64).cumprod() for b in bases)
        sums = np.zeros(count, np.uint64)
        np.cumsum((ids.astype(np.uint64) + 1) * self._powers[: count - 1], out=sums[1:])
        hashes = (sums[n:] - sums[: count - n]) * self._inverses[: count - n]
        hashes = (hashes ^ hashes >> 29) * MIXER >> (32 - BUCKET_BITS)
        room = np.uint64((1 << 32) - 1 - self._V)  # so that adding a token never leaves the bucket
        return np.asarray(np.minimum(hashes, hashes >> 32 << 32 | room))

    def _add(self, keys: Array) -> None:
        keys = distinct([keys])
        edges = keys.searchsorted(np.arange(1, len(self._buckets), dtype=np.uint64) << 32)
        for bucket, part in zip(self._buckets, np.split(keys, edges), strict=True):
            bucket.append(part.astype(np.uint32))


class NoCopy(Constraint):
    """Forbids the token that would complete one of the source's N-grams."""

    is_absolute = True

    def __init__(self, source: SourceNgrams, seed: Sequence[int], ends_at_a_line_end: bool) -> None:
        self._source, self._ends_at_a_line_end = source, ends_at_a_line_end
        self._context = tuple(seed[max(0, len(seed) - source.N + 1) :])

    def mask(self, log_p: Array) -> None:
        """Forbid the followers of the last N - 1 tokens, except a line end that is not written."""
        if len(self._context) == self._source.N - 1:
            tokens = self._source.followers(self._context)
            log_p[tokens[tokens != LINE_END] if self._ends_at_a_line_end else tokens] = -np.inf

    def advance(self, token: int, text: str) -> str:
        """Move the context on."""
        self._context = (*self._context, token)[len(self._context) + 1 == self._source.N :]
        return text


def _token_blocks(vocabulary: Vocabulary, inputs: Inputs) -> Iterator[Array]:
    """The ids of the clean text, or of each record with a line end after it, a block at a time."""
    text = SpooledText(inputs)
    for block in vocabulary.tokenizer.blocks(text.chunks("hashing")):
        ids = vocabulary.encode(vocabulary.split(block))
        yield from (ids[t : t + TOKENS_AT_ONCE] for t in range(0, len(ids), TOKENS_AT_ONCE))
