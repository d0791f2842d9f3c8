"""A language model's corpus: its vocabulary, its held-out part, and each step's rows."""

from collections.abc import Iterator

import numpy as np

from rnncli.options import TextOptions
from rnncli.text import subwords
from rnncli.text.batches import Window, blank_lines, pack_texts
from rnncli.text.spool import SpooledIds, SpooledText
from rnncli.text.subwords import Subwords
from rnncli.text.tokenizer import LINE_END, SPECIAL, UNK, Tokenizer
from rnncli.text.vocabulary import Ids, Vocabulary, choose_tokens, count_tokens
from rnncli.text.words import Words

TINY = 2_000  # tokens: a text this short is learnt by heart, and nothing is held out
HELD_OUT, HELD_OUT_TOKENS = 0.05, 20_000  # by default
MOST_VALID_TOKENS = 100_000  # from --valid
MOST_HELD_OUT_TOKENS = 1_000_000  # by --valid-fraction
PASSAGE = 4_096  # tokens
MOST_PASSAGES = 1 << 18
RESTART = 1 / 16  # of a stream's rows, in each step, start afresh at a line end
VALID_ROWS = 64
BLOCK = 1 << 20  # ids read at once


def make_tokenizer(text: SpooledText | str, options: TextOptions) -> Tokenizer:
    if options.level == "subword":
        if isinstance(text, str):
            return Subwords.learn(text[: subwords.SAMPLE], len(text), options.max_size)
        return Subwords.learn(text.sample(subwords.SAMPLE), text.characters, options.max_size)
    if options.level == "word" or options.pretokenized:
        return Words(bool(options.pretokenized))
    return Tokenizer()


def build_vocabulary(
    text: SpooledText, options: TextOptions, old: Vocabulary | None = None
) -> Vocabulary:
    """The vocabulary of `text`. The tokens of `old`, if given, keep their indices."""
    tokenizer = old.tokenizer if old else make_tokenizer(text, options)
    first = tokenizer.pieces if isinstance(tokenizer, Subwords) else old.tokens if old else SPECIAL
    counts = count_tokens(map(tokenizer.split, tokenizer.blocks(text.chunks("counting"))))
    return choose_tokens(tokenizer, counts, options.min_count, options.max_size, first)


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
        cuts = _cuts(
            ids, lines, N if N < TINY and fraction is None else min(PASSAGE, max(64, N // 100))
        )
        if valid:
            held: Ids = np.array([], int)
            valid_ids, _ = _encode(valid, vocabulary, lines)
            valid_cuts = _cuts(valid_ids, lines, PASSAGE)
            chosen = _spread(valid_cuts, MOST_VALID_TOKENS, rng if lines else None)
            passages = list(_passages(valid_ids, valid_cuts, chosen))
        else:
            held = _spread(cuts, held_out_size(N, fraction), rng if lines else None)
            held = held[: len(cuts) - 2]  # something must be left to train on
            passages = list(_passages(ids, cuts, held))
        self.valid: Window | None = pack_texts(passages, lines, VALID_ROWS)[0] if passages else None

        order = rng.permutation(np.delete(np.arange(len(cuts) - 1), held))
        self._ring = SpooledIds(len(vocabulary))
        for passage in _passages(ids, cuts, order):
            self._ring.append(passage)
        self.tokens = len(self._ring)
        self._starts = np.cumsum([0, *np.diff(cuts)[order]])  # of passages, in the ring

        once = self.counts == 1  # these stand in for the tokens that the corpus lacks
        once[: len(SPECIAL)] = False
        spared = N < TINY or isinstance(vocabulary.tokenizer, Subwords)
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


def held_out_size(tokens: int, fraction: float | None) -> float:
    if fraction is None:
        return 0 if tokens < TINY else min(HELD_OUT * tokens, HELD_OUT_TOKENS)
    return min(fraction * tokens, MOST_HELD_OUT_TOKENS)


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


def _cuts(ids: SpooledIds, lines: bool, span: int) -> Ids:
    """Where passages start, and the end: at the first line start in each `span` tokens.

    A stream is also cut in a span that has no line start. Lines are grouped only if there
    are very many.
    """
    N = len(ids)
    span = max(1 if lines else span, N // MOST_PASSAGES)
    cuts = np.full(-(-N // span), N) if lines else np.arange(0, N, span)
    for offset in reversed(range(0, N - 1, BLOCK)):  # backwards, so that the first start wins
        starts = (
            offset + 1 + np.flatnonzero(ids.read(offset, min(offset + BLOCK, N - 1)) == LINE_END)
        )
        starts = starts[np.diff(starts // span, prepend=-1) > 0]
        cuts[starts // span] = starts
    cuts[0] = 0
    return np.asarray(np.unique(np.append(cuts, N)))


def _spread(cuts: Ids, tokens: float, rng: np.random.Generator | None) -> Ids:
    """The numbers of passages that hold about that many tokens: random, or evenly spread."""
    total = len(cuts) - 1
    count = min(total, max(1, round(total * tokens / cuts[-1]))) if tokens else 0
    if rng:
        return np.sort(rng.choice(total, count, replace=False))
    return np.asarray(np.arange(1, count + 1) * total // (count + 1))


def _passages(ids: SpooledIds, cuts: Ids, chosen: Ids) -> Iterator[Ids]:
    for start, stop in zip(cuts[chosen].tolist(), cuts[chosen + 1].tolist(), strict=True):
        yield ids.read(start, stop)
