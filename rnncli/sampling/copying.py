"""The constraint for --no-copy N, which lets no run of N tokens be one that a source text has."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from rnncli.formats.inputs import Inputs
from rnncli.model_data import ModelData
from rnncli.nn.functional import Array
from rnncli.sampling.constraints import Constraint
from rnncli.text.spool import SpooledText, distinct
from rnncli.text.subwords import piece_bytes
from rnncli.text.tokenizers import LINE_END

BASE, MIXER = 0x9E3779B97F4A7C15, np.uint64(0xD1342543DE82EF95)  # both are odd
BUCKET_BITS = 8
TOKENS_AT_ONCE = 1 << 19
CACHED_CONTEXTS = 4_096
LONGEST_PIECE = 48  # bytes in a subword
CHECKED = 100  # of the likeliest subwords, at each step


class SourceNgrams:
    """The N-grams of a text, in four bytes each.

    An N-gram's key is the hash of its first N - 1 tokens, plus its last token. So the tokens that
    follow one context are neighbours among the sorted keys. If two contexts share a hash, which
    is rare, a token is forbidden that need not have been.
    """

    def __init__(self, N: int, model: ModelData, inputs: Inputs, wraps: bool) -> None:
        """With `wraps`, a line end counts as a space."""
        self.N, self._V = N, len(model.vocabulary)
        self.vocabulary, self.lines = model.vocabulary, model.lines
        self.line_end = " " if wraps else "\n"
        self.followers = lru_cache(CACHED_CONTEXTS)(self._followers)
        self._powers = self._inverses = np.ones(0, np.uint64)
        self._buckets: list[list[Array]] = [[] for _ in range(1 << BUCKET_BITS)]  # by the top bits
        before = np.zeros(0, np.int32)
        for ids in self._blocks(inputs):
            ids = np.concatenate([before, ids])
            if len(ids) >= N:
                self._add(self._hashes(ids[:-1]) + ids[N - 1 :].astype(np.uint64))
            before = ids[max(0, len(ids) - N + 1) :]

    def ids(self, text: str) -> Array:
        """The ids of a text, as they are compared."""
        return self.vocabulary.encode(self.vocabulary.split(text.replace("\n", self.line_end)))

    def _blocks(self, inputs: Inputs) -> Iterator[Array]:
        """The ids of the clean text, or of each record with a line end after it."""
        chunks = (c.replace("\n", self.line_end) for c in SpooledText(inputs).chunks("hashing"))
        for ids in map(self.ids, self.vocabulary.tokenizer.blocks(chunks)):
            yield from (ids[t : t + TOKENS_AT_ONCE] for t in range(0, len(ids), TOKENS_AT_ONCE))

    def _followers(self, context: tuple[int, ...]) -> Array:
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


def no_copy(source: SourceNgrams, ids: Sequence[int], text: str) -> Constraint:
    """The constraint for a sample whose seed has these ids and this text."""
    if source.vocabulary.tokenizer.level == "subword":
        return NoCopiedText(source, text)
    return NoCopy(source, ids)


class NoCopy(Constraint):
    """Forbids the character or the word that would complete one of the source's N-grams."""

    is_absolute = True

    def __init__(self, source: SourceNgrams, seed: Sequence[int]) -> None:
        self._source, self._line_end = source, tuple(source.ids("\n").tolist())
        self._context: tuple[int, ...] = ()
        for token in seed[-2 * source.N :]:
            self.advance(token, "")

    def mask(self, log_p: Array) -> None:
        """Forbid the followers of the last N - 1 tokens, except a line end that is not written."""
        if len(self._context) == self._source.N - 1:
            tokens = self._source.followers(self._context)
            log_p[tokens[tokens != LINE_END]] = -np.inf
            if not self._source.lines and self._line_end and self._line_end[0] in tokens:
                log_p[LINE_END] = -np.inf

    def advance(self, token: int, text: str) -> str:
        """Move the context on."""
        context = self._context + (self._line_end if token == LINE_END else (token,))
        self._context = context[len(context) == self._source.N :]
        return text


class NoCopiedText(Constraint):
    """The same for subwords, which can spell one text in several ways.

    So the text is split again with each token after it. That takes time, and so only the likeliest
    tokens are checked, and the rest are forbidden.
    """

    is_absolute = True

    def __init__(self, source: SourceNgrams, seed: str) -> None:
        self._source, self._text = source, seed.encode()

    def mask(self, log_p: Array) -> None:
        """Forbid each token with which one of the text's last N-grams would be a copy."""
        source, N, allowed = self._source, self._source.N, 0
        self._text = self._text[-LONGEST_PIECE * (N + 2) :]
        before = source.ids(self._text.decode(errors="ignore")).tolist()
        order = np.argsort(-log_p, kind="stable")
        for rank, token in enumerate(order.tolist()):
            if log_p[token] == -np.inf or allowed == CHECKED:
                log_p[order[rank:]] = -np.inf
                break
            text = self._text + piece_bytes(source.vocabulary.tokens[token])
            ids = tuple(source.ids(text.decode(errors="ignore")).tolist())
            first = next(
                (t for t, pair in enumerate(zip(ids, before, strict=False)) if pair[0] != pair[1]),
                len(before),
            )
            last = range(max(N - 1, first), len(ids))  # the N-grams that this token changes
            is_copy = any(ids[t] in source.followers(ids[t - N + 1 : t]) for t in last)
            if is_copy and not (source.lines and token == LINE_END):
                log_p[token] = -np.inf
            else:
                allowed += 1

    def advance(self, token: int, text: str) -> str:
        """Add the token's bytes."""
        self._text += piece_bytes(self._source.vocabulary.tokens[token])
        return text
