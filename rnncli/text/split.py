"""Choosing the held-out part of a language model's corpus. It depends on the text alone."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from rnncli.text import copies
from rnncli.text.copies import Ranges
from rnncli.text.spool import SpooledIds
from rnncli.text.tokenizers import LINE_END, Ids

TINY = 2_000  # tokens: a text this short is learnt by heart, and nothing is held out
HELD_OUT, HELD_OUT_TOKENS = 0.05, 20_000  # by default
MOST_HELD_OUT_TOKENS = 1_000_000  # by --valid-fraction
MOST_VALID_TOKENS = 100_000  # from --valid
SPARE = 8  # records that are considered for each one that is needed
LEAST_NEW = 0.25  # of the held-out tokens must be new text, or there is no held-out loss
PASSAGE = 4_096  # tokens, at most
MOST_PASSAGES = 1 << 18
BLOCK = 1 << 20  # ids read at once


class HeldOut(NamedTuple):
    """Passages or records that are set aside."""

    ids: SpooledIds  # of the corpus, or of the --valid file
    ranges: Ranges
    is_new: Ids  # for each of their tokens, end to end: whether training has no copy of its line


def held_out_size(tokens: int, fraction: float | None) -> float:
    """How many tokens to hold out of a corpus, given --valid-fraction or None."""
    if fraction is None:
        return 0 if tokens < TINY else min(HELD_OUT * tokens, HELD_OUT_TOKENS)
    return min(fraction * tokens, MOST_HELD_OUT_TOKENS)


def passage_cuts(ids: SpooledIds, lines: bool, span: int) -> Ids:
    """Where the passages start, and the last one stops: at the first line start in each `span`.

    A stream is also cut in a span that has no line start. With `lines`, each line is a passage,
    unless there are so many that they must be grouped. Where the text has records, a passage opens
    at a record, and only a long record is cut.
    """
    span = max(1 if lines else span, len(ids) // MOST_PASSAGES)
    if ids.record_end is None:
        return _cuts(ids, LINE_END, span, anywhere=not lines)
    whole = _cuts(ids, ids.record_end, span, anywhere=False)
    inner = _cuts(ids, LINE_END, max(span, PASSAGE), anywhere=True)
    record_start = whole[np.searchsorted(whole, inner, side="right") - 1]
    return np.union1d(whole, inner[inner - record_start > span + PASSAGE])


def _cuts(ids: SpooledIds, end: int, span: int, anywhere: bool) -> Ids:
    """The first place after the id `end` in each span. With `anywhere`, each has a cut."""
    N = len(ids)
    cuts = np.arange(0, N, span) if anywhere else np.full(-(-N // span), N)
    for offset in reversed(range(0, N - 1, BLOCK)):  # backwards, so that the first one wins
        starts = offset + 1 + np.flatnonzero(ids.tokens(offset, min(offset + BLOCK, N - 1)) == end)
        starts = starts[np.diff(starts // span, prepend=-1) > 0]
        cuts[starts // span] = starts
    cuts[0] = 0
    return np.union1d(cuts, [N])


def hold_out(
    ids: SpooledIds,
    cuts: Ids,
    valid: SpooledIds | None,
    lines: bool,
    fraction: float | None,
    widths: Ids,
) -> HeldOut | None:
    """Part of `valid`, or else of the corpus `ids`. It is None if too little of that is new."""
    source = valid or ids
    tokens = min(len(valid), MOST_VALID_TOKENS) if valid else held_out_size(len(ids), fraction)
    if not tokens:
        return None
    end = LINE_END if lines else source.record_end
    most = min(1.5 * tokens, len(source) - (not valid))  # something is left to train on
    held = records = _lowest_records(source, end, tokens, most) if end else Ranges.joined([])
    if not lines and 2 * held.lengths.sum() < tokens:  # it has no records, or only long ones
        cuts = passage_cuts(valid, lines, PASSAGE) if valid else cuts
        total = len(cuts) - 1
        count = min(total - (not valid), max(1, round(total * tokens / len(source))))
        numbers = np.arange(1, count + 1) * total // (count + 1)  # evenly spread
        held = Ranges(cuts[numbers], cuts[numbers + 1], hashes=numbers)
    if not len(held.starts):
        return None

    places = np.repeat(held.stops - held.lengths.cumsum(), held.lengths)
    places += np.arange(len(places))
    is_new = np.ones(len(places), bool)
    if valid and end:
        theirs = copies.records(ids.tokens, len(ids), ids.record_end or LINE_END)
        is_new &= ~_among(records, theirs).overlap(places, places + 1)
    if not lines:
        is_new &= ~_repeated_runs(source, held, ids, widths).overlap(places, places + 1)
    return HeldOut(source, held, is_new) if is_new.mean() >= LEAST_NEW else None


def _lowest_records(ids: SpooledIds, end: int, tokens: float, most: float) -> Ranges:
    """The records with the lowest hashes, which add up to about that many tokens.

    Copies share a hash, so they stay together. If they are too many to fit, they are trained on.
    """
    highest = np.uint64(min(1, SPARE * tokens / len(ids)) * (2**64 - 2**11))
    each = copies.records(ids.tokens, len(ids), end)
    low = Ranges.joined([found.where(found.hashes <= highest) for found in each])
    _, copy_of = np.unique(low.hashes, return_inverse=True)
    sizes = np.bincount(copy_of, low.lengths)  # tokens, in all the copies of a record
    is_chosen, total = np.zeros(len(sizes), bool), 0
    for n, size in enumerate(sizes.tolist()):
        if total < tokens and total + size <= most:
            is_chosen[n], total = True, total + size
    return low.where(is_chosen[copy_of])


def _repeated_runs(source: SpooledIds, held: Ranges, corpus: SpooledIds, widths: Ids) -> Ranges:
    """The long runs of lines in the `held` ranges of `source` that training has too."""
    theirs = copies.long_runs(corpus.as_lines, 0, len(corpus), widths)
    if source is corpus:
        theirs = (runs.where(~held.overlap(runs.starts, runs.stops)) for runs in theirs)
    return _among(copies.runs_in(held, source.as_lines, len(source), widths), theirs)


def _among(ours: Ranges, theirs: Iterable[Ranges]) -> Ranges:
    """Those of our ranges that have a copy among theirs."""
    wanted = np.unique(np.append(ours.hashes, np.uint64(0)))
    is_found = np.zeros(len(wanted), bool)
    for ranges in theirs:
        places = wanted.searchsorted(ranges.hashes, side="right") - 1
        is_found[places[wanted[places] == ranges.hashes]] = True
    return ours.where(is_found[wanted.searchsorted(ours.hashes)])
