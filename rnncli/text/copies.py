"""Finding the parts of a corpus that are copies of one another, by hashes of their token ids.

A held-out loss must not count them, and nor must an n-gram's least count.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from rnncli.text.tokenizers import LINE_END, Ids

BLOCK, MARGIN = 1 << 17, 1 << 11  # ids that are hashed at once, and that are read on each side
LONGEST_READ = BLOCK + 2 * MARGIN
LONG = 24  # bytes, without spaces. A shorter line, such as a speaker's name, repeats by nature
VERY_LONG, PIECE = 256, 128  # tokens. Past the first, a line is cut into pieces of about the second
BASE = 0x9E3779B97F4A7C15  # odd, so that it has an inverse modulo 2⁶⁴

Read = Callable[[int, int], Ids]  # the ids from a start up to a stop


class Ranges(NamedTuple):
    """Some stretches of a text, in order. Two that have the same tokens have the same hash."""

    starts: Ids
    stops: Ids
    hashes: Ids

    def where(self, chosen: Ids) -> "Ranges":
        """The ranges that a mask or a list of numbers chooses."""
        return Ranges(*(column[chosen] for column in self))

    @staticmethod
    def joined(parts: Sequence["Ranges"]) -> "Ranges":
        """All these ranges, one part after another."""
        none = np.zeros(0, int), np.zeros(0, int), np.zeros(0, np.uint64)
        return Ranges(*map(np.concatenate, zip(none, *parts, strict=True)))

    @property
    def lengths(self) -> Ids:
        """The tokens in each range."""
        lengths: Ids = self.stops - self.starts
        return lengths

    def overlap(self, starts: Ids, stops: Ids) -> Ids:
        """Whether each of some other ranges has a place in one of these."""
        following = np.append(self.starts, stops.max(initial=0))
        overlaps: Ids = following[self.stops.searchsorted(starts, side="right")] < stops
        return overlaps


def token_widths(tokens: Sequence[str]) -> Ids:
    """The bytes in each token, without spaces."""
    return np.array([len(token.strip(" \t\n▁").encode()) for token in tokens], np.int32)


def records(read: Read, N: int, end: int) -> Iterator[Ranges]:
    """The lines or records of N ids, which each close with the id `end`. Huge ones are left out."""
    start, is_whole = 0, True
    while start < N:
        x = read(start, min(start + BLOCK, N))
        stops = 1 + np.flatnonzero(x == end)
        starts = np.concatenate([[0], stops])[:-1]
        found = Ranges(start + starts, start + stops, _hasher(x)(starts, stops - 1))
        yield found if is_whole else found.where(starts > 0)
        start, is_whole = start + (stops[-1] if len(stops) else len(x)), len(stops) > 0


def long_runs(read: Read, start: int, stop: int, widths: Ids) -> Iterator[Ranges]:
    """A range from each line start between `start` and `stop`, of just enough lines to be LONG.

    So a long line is a run by itself, and a block of short ones, such as an address, is one too.
    """
    for first in range(start, stop, BLOCK):
        last, offset = min(first + BLOCK, stop), max(0, first - MARGIN)
        x = read(offset, last + MARGIN)
        hash_of = _hasher(x)
        cuts = _cuts(x, hash_of)
        before = np.concatenate([[0], widths.take(x).cumsum(dtype=np.int32)])[cuts]  # bytes
        ends = before.searchsorted(before + LONG)
        wanted = (ends < len(cuts)) & (first <= offset + cuts) & (offset + cuts < last)
        starts, stops = cuts[wanted], cuts[ends[wanted]]
        yield Ranges(offset + starts, offset + stops, hash_of(starts, stops))


def runs_in(wanted: Ranges, read: Read, N: int, widths: Ids) -> Ranges:
    """Those of the long runs of N ids that overlap the `wanted` ranges."""
    blocks = np.arange(0, N, BLOCK)
    return Ranges.joined(
        [
            runs.where(wanted.overlap(runs.starts, runs.stops))
            for start in blocks[wanted.overlap(blocks, blocks + BLOCK + MARGIN)].tolist()
            for runs in long_runs(read, start, min(start + BLOCK, N), widths)
        ]
    )


def later_copies(ranges: Ranges) -> Ranges:
    """The ranges that repeat an earlier one."""
    is_copy = np.ones(len(ranges.hashes), bool)
    is_copy[np.unique(ranges.hashes, return_index=True)[1]] = False
    return ranges.where(is_copy)


def _cuts(x: Ids, hash_of: Callable[[Ids, Ids], Ids]) -> Ids:
    """The line starts. A very long line is also cut, where its last 16 tokens have a low hash."""
    cuts = np.concatenate([[0], 1 + np.flatnonzero(x == LINE_END)])
    lengths = np.diff(cuts, append=len(x))
    if lengths.max() <= VERY_LONG:
        return cuts
    places = np.flatnonzero(np.arange(len(x)) - cuts.repeat(lengths) >= VERY_LONG)
    return np.union1d(cuts, places[hash_of(places - 16, places) < 2**64 // PIECE])


def _hasher(x: Ids) -> Callable[[Ids, Ids], Ids]:
    """A function that gives Σ (x[start + k] + 1) BASEᵏ for each range, from one running sum."""
    sums = np.zeros(len(x) + 1, np.uint64)  # the arithmetic wraps round
    np.cumsum((x.astype(np.uint64) + np.uint64(1)) * _powers(BASE)[: len(x)], out=sums[1:])

    def hash_of(starts: Ids, stops: Ids) -> Ids:
        h = (sums[stops] - sums[starts]) * _powers(pow(BASE, -1, 2**64))[starts]
        mixed: Ids = (h ^ (h >> np.uint64(32))) * np.uint64(BASE)  # so that low ones are random
        return mixed

    return hash_of


@cache
def _powers(base: int) -> Ids:
    return np.full(LONGEST_READ + 1, base, np.uint64).cumprod()
