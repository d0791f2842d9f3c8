"""Holding out some lines of a line model's corpus, with all the copies of a line on one side."""

from collections.abc import Iterator

import numpy as np

from rnncli.text.spool import SpooledIds
from rnncli.text.tokenizers import LINE_END, Ids

BLOCK = 1 << 18  # ids read at once
SPARE = 8  # lines that are considered for each one that is needed


def hold_out_lines(
    ids: SpooledIds, tokens: float, rng: np.random.Generator
) -> tuple[list[Ids], SpooledIds]:
    """Random lines that add up to about that many tokens, and all the other lines.

    Each line gets a random hash, which its copies share, and those with the lowest are held out.
    A line with so many copies that they would not fit is always trained on.
    """
    key = rng.integers(1 << 63, dtype=np.uint64)
    highest = np.uint64(min(1, SPARE * tokens / len(ids)) * (2**64 - 2**11))
    hashes, lengths = [], []
    for _, line_hashes, line_lengths in _hashed_lines(ids, key):
        hashes.append(line_hashes[line_hashes <= highest])
        lengths.append(line_lengths[line_hashes <= highest])
    candidates, copy_of = np.unique(np.concatenate(hashes), return_inverse=True)
    sizes = np.bincount(copy_of, np.concatenate(lengths))  # tokens, in all the copies of a line

    chosen, total = [], 0
    for line_hash, size in zip(candidates, sizes.tolist(), strict=True):
        if total < tokens and total + size <= min(1.5 * tokens, len(ids) - 1):
            chosen.append(line_hash)
            total += size

    held, rest, held_hashes = [], SpooledIds(ids.V, ids.styles), np.array(chosen, np.uint64)
    for block, line_hashes, line_lengths in _hashed_lines(ids, key):
        is_held = np.isin(line_hashes, held_hashes)
        rest.append(block[~is_held.repeat(line_lengths)])
        ends = line_lengths.cumsum()[is_held]
        held += [
            block[start:end].copy()
            for start, end in zip(ends - line_lengths[is_held], ends, strict=True)
        ]
    return held, rest


def _hashed_lines(ids: SpooledIds, key: np.uint64) -> Iterator[tuple[Ids, Ids, Ids]]:
    """Blocks of whole lines, each with the hashes of its lines and their lengths."""
    carry = ids.read(0, 0)
    for offset in range(0, len(ids), BLOCK):
        block = np.concatenate([carry, ids.read(offset, offset + BLOCK)])
        ends = 1 + np.flatnonzero(ids.tokens(block) == LINE_END)
        if not len(ends):
            carry = block
            continue
        block, carry = block[: ends[-1]], block[ends[-1] :]
        lengths = np.diff(ends, prepend=0)
        places = np.arange(len(block)) - (ends - lengths).repeat(lengths)  # within each line
        terms = _scramble((places.astype(np.uint64) << np.uint64(32)) + ids.tokens(block) + key)
        yield block, _scramble(np.add.reduceat(terms, ends - lengths)), lengths


def _scramble(x: Ids) -> Ids:
    """Turn 64-bit numbers into ones that look random. The arithmetic wraps round."""
    x = (x ^ (x >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    scrambled: Ids = (x ^ (x >> np.uint64(29))) * np.uint64(0xD1342543DE82EF95)
    return scrambled
