"""Cutting token ids into passages, and choosing those to hold out."""

from collections.abc import Iterator

import numpy as np

from rnncli.text.spool import SpooledIds
from rnncli.text.tokenizer import LINE_END
from rnncli.text.vocabulary import Ids

TINY = 2_000  # tokens: a text this short is learnt by heart, and nothing is held out
HELD_OUT, HELD_OUT_TOKENS = 0.05, 20_000  # by default
MOST_HELD_OUT_TOKENS = 1_000_000  # by --valid-fraction
VALID_ROWS = 64  # that the held-out part is scored in
MOST_PASSAGES = 1 << 18
BLOCK = 1 << 20  # ids read at once


def held_out_size(tokens: int, fraction: float | None) -> float:
    if fraction is None:
        return 0 if tokens < TINY else min(HELD_OUT * tokens, HELD_OUT_TOKENS)
    return min(fraction * tokens, MOST_HELD_OUT_TOKENS)


class Passages:
    """A passage opens at the first line start in each `span` tokens.

    A stream is also cut in a span that has no line start. With `lines`, each line is a
    passage, unless there are so many that they must be grouped.
    """

    def __init__(self, ids: SpooledIds, lines: bool, span: int) -> None:
        self.ids, self.lines, N = ids, lines, len(ids)
        span = max(1 if lines else span, N // MOST_PASSAGES)
        cuts = np.full(-(-N // span), N) if lines else np.arange(0, N, span)
        for offset in reversed(range(0, N - 1, BLOCK)):  # backwards, so that the first one wins
            block = ids.read(offset, min(offset + BLOCK, N - 1))
            starts = offset + 1 + np.flatnonzero(block == LINE_END)
            starts = starts[np.diff(starts // span, prepend=-1) > 0]
            cuts[starts // span] = starts
        cuts[0] = 0
        self.cuts = np.unique(np.append(cuts, N))

    def __len__(self) -> int:
        return len(self.cuts) - 1

    def choose(self, tokens: float, rng: np.random.Generator) -> Ids:
        """The numbers of about that many tokens' passages: random lines, or evenly spread."""
        total = len(self)
        count = min(total, max(1, round(total * tokens / len(self.ids)))) if tokens else 0
        if self.lines:
            return np.sort(rng.choice(total, count, replace=False))
        return np.asarray(np.arange(1, count + 1) * total // (count + 1))

    def read(self, numbers: Ids) -> Iterator[Ids]:
        return map(self.ids.read, self.cuts[numbers].tolist(), self.cuts[numbers + 1].tolist())
