"""A language model's corpus, and the rows that each step reads from it."""

import numpy as np

from rnncli.text.batches import Window, blank_lines, pack_texts
from rnncli.text.passages import TINY, VALID_ROWS, Passages, held_out_size
from rnncli.text.spool import SpooledIds, SpooledText
from rnncli.text.tokenizer import LINE_END, SPECIAL, UNK
from rnncli.text.vocabulary import Ids, Vocabulary

PASSAGE = 4_096  # tokens, at most
MOST_VALID_TOKENS = 100_000  # from --valid
RESTART = 1 / 16  # of a stream's rows, in each step, start afresh at a line end


class Corpus:
    """The text is cut into passages (or lines). Some are held out; the rest are shuffled
    once and joined into a ring, which B evenly spaced rows read round and round."""

    def __init__(
        self,
        text: SpooledText,
        valid: SpooledText | None,
        vocabulary: Vocabulary,
        lines: bool,
        fraction: float | None,
        seed: int,
    ) -> None:
        self.lines, self.digest = lines, text.digest + (valid.digest if valid else "")
        rng = np.random.default_rng(seed)
        ids, self.counts = _encode(text, vocabulary, lines)
        N = len(ids)
        span = N if N < TINY and not fraction else min(PASSAGE, max(64, N // 100))
        passages, held = Passages(ids, lines, span), np.array([], int)
        if valid:
            others = Passages(_encode(valid, vocabulary, lines)[0], lines, PASSAGE)
            texts = list(others.read(others.choose(MOST_VALID_TOKENS, rng)))
        else:  # at least one passage is left to train on
            held = passages.choose(held_out_size(N, fraction), rng)[: len(passages) - 1]
            texts = list(passages.read(held))
        self.valid: Window | None = pack_texts(texts, lines, VALID_ROWS)[0] if texts else None

        order = rng.permutation(np.delete(np.arange(len(passages)), held))
        self._ring = SpooledIds(len(vocabulary))
        for passage in passages.read(order):
            self._ring.append(passage)
        self.tokens = len(self._ring)
        self._starts = np.cumsum([0, *np.diff(passages.cuts)[order]])  # of passages, in the ring

        once = self.counts == 1  # these stand in for the tokens that the corpus lacks
        once[: len(SPECIAL)] = False
        spared = N < TINY or vocabulary.tokenizer.level == "subword"
        self._swap = once * (0 if spared else min(0.5, 0.01 * N / max(1, once.sum())))

    def window(self, step: int, B: int, T: int, rng: np.random.Generator) -> Window:
        N = self.tokens
        first = (np.arange(B) * N // B + step * T) % N  # where each row's y<1> is
        ids = np.stack([self._read((start - 1) % N, T + 1) for start in first.tolist()], axis=1)
        ids = np.where(rng.random(ids.shape) < self._swap[ids], np.intp(UNK), ids)
        x, y = ids[:-1].copy(), ids[1:]  # (T, B)
        fresh = x == LINE_END
        if not self.lines:
            fresh &= (fresh.cumsum(axis=0) == 1) & (rng.random(B) < RESTART * (N >= TINY))
            places = (first + np.arange(T)[:, None]) % N
            fresh |= self._starts[np.searchsorted(self._starts, places)] == places
            x[fresh] = LINE_END
        return Window(x, y, fresh)

    def _read(self, start: int, count: int) -> Ids:
        parts = [self._ring.read(start, start + count)]
        while (count := count - len(parts[-1])) > 0:
            parts.append(self._ring.read(0, count))
        return np.concatenate(parts)


def _encode(text: SpooledText, vocabulary: Vocabulary, lines: bool) -> tuple[SpooledIds, Ids]:
    """The ids of `text`, and how often each occurs."""
    out, counts = SpooledIds(len(vocabulary)), np.zeros(len(vocabulary), np.int64)
    before = LINE_END
    for block in vocabulary.tokenizer.blocks(text.chunks("encoding")):
        ids = vocabulary.encode(vocabulary.tokenizer.split(block))
        if lines and len(ids):
            ids, before = ids[~blank_lines(ids, before)], ids[-1]
        out.append(ids)
        counts += np.bincount(ids, minlength=len(counts))
    return out, counts
