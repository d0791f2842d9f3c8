"""A language model's corpus: its held-out part, and the rows that each step reads."""

import hashlib
import math
from collections.abc import Iterator, Sequence

import numpy as np

from rnncli.options import DEFAULT_WINDOW
from rnncli.text.batches import Dataset, Window, blank_lines, line_resets, pack_joined
from rnncli.text.split import hold_out_lines
from rnncli.text.spool import SpooledIds, SpooledText
from rnncli.text.tokenizers import LINE_END, SPECIAL, UNK, Ids
from rnncli.text.vocabulary import Vocabulary

TINY = 2_000  # tokens: a text this short is learnt by heart, and nothing is held out
HELD_OUT, HELD_OUT_TOKENS = 0.05, 20_000  # by default
MOST_HELD_OUT_TOKENS = 1_000_000  # by --valid-fraction
VALID_ROWS = 64  # that the held-out part is scored in
MOST_PASSAGES = 1 << 18
BLOCK = 1 << 20  # ids read at once


def held_out_size(tokens: int, fraction: float | None) -> float:
    """How many tokens to hold out of a corpus, given --valid-fraction or None."""
    if fraction is None:
        return 0 if tokens < TINY else min(HELD_OUT * tokens, HELD_OUT_TOKENS)
    return min(fraction * tokens, MOST_HELD_OUT_TOKENS)


class Passages:
    """A passage opens at the first line start in each `span` tokens.

    A stream is also cut in a span that has no line start. With `lines`, each line is a
    passage, unless there are so many that they must be grouped. Where the text has records, whose
    last id is `record_end`, a passage opens at a record, and only a long record is cut.
    """

    def __init__(
        self, ids: SpooledIds, lines: bool, span: int, record_end: int | None = None
    ) -> None:
        self.ids, self.lines, N = ids, lines, len(ids)
        span = max(1 if lines else span, N // MOST_PASSAGES)
        if record_end is None:
            self.cuts = self._cuts(LINE_END, span, anywhere=not lines)
            return
        whole = self._cuts(record_end, span, anywhere=False)
        inner = self._cuts(LINE_END, max(span, PASSAGE), anywhere=True)
        record_start = whole[np.searchsorted(whole, inner, side="right") - 1]
        self.cuts = np.union1d(whole, inner[inner - record_start > span + PASSAGE])

    def _cuts(self, end: int, span: int, anywhere: bool) -> Ids:
        """The first place after the id `end` in each span. With `anywhere`, each has a cut."""
        N = len(self.ids)
        cuts = np.arange(0, N, span) if anywhere else np.full(-(-N // span), N)
        for offset in reversed(range(0, N - 1, BLOCK)):  # backwards, so that the first one wins
            block = self.ids.read(offset, min(offset + BLOCK, N - 1))
            starts = offset + 1 + np.flatnonzero(self.ids.tokens(block) == end)
            starts = starts[np.diff(starts // span, prepend=-1) > 0]
            cuts[starts // span] = starts
        cuts[0] = 0
        return np.union1d(cuts, [N])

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
        """The ids of each of these passages."""
        return map(self.ids.read, self.cuts[numbers].tolist(), self.cuts[numbers + 1].tolist())


PASSAGE = 4_096  # tokens, at most
MOST_VALID_TOKENS = 100_000  # from --valid
UNLABELLED = 5  # a passage's label is hidden in one epoch of this many
RESTART = 1 / 16  # of a stream's rows, in each step, start afresh at a line end


class Corpus:
    """The text that a language model trains on.

    It is cut into passages (or lines). Some are held out. The rest are shuffled once and
    joined into a ring, which B evenly spaced rows read round and round.

    In a stream of records, the line end that closes a record is stored as one more id, so that a
    row knows to start from a<0> there. The network sees an ordinary line end.
    """

    label_sets: Sequence[Sequence[int]] = ()
    folds: Sequence[Dataset] = ()

    def __init__(
        self,
        text: SpooledText,
        valid: SpooledText | None,
        vocabulary: Vocabulary,
        lines: bool,
        fraction: float | None,
        seed: int,
        styles: Sequence[str] = (),
    ) -> None:
        """`styles` are the labels that the model learns, if the records have any."""
        self.lines, self.digest = lines, text.digest + (valid.digest if valid else "")
        self._record_end = len(vocabulary) if text.record_ends and not lines else None
        if text.record_ends and not lines:
            ends = text.record_ends.read(0, text.record_ends.size)
            self.digest += hashlib.sha256(ends).hexdigest()
        if styles:
            self.digest += hashlib.sha256(
                text.styles_of_lines(styles).astype("<i4").tobytes()
            ).hexdigest()
        rng = np.random.default_rng(seed)
        ids, self.counts = _encode(text, vocabulary, lines, styles)
        N, held = len(ids), np.array([], int)
        span = N if N < TINY and not fraction else min(PASSAGE, max(64, N // 100))
        held_tokens = held_out_size(N, fraction)

        if valid:
            passages = Passages(ids, lines, span, self._record_end)
            others = Passages(
                _encode(valid, vocabulary, lines, styles)[0], lines, PASSAGE, self._record_end
            )
            texts = list(others.read(others.choose(MOST_VALID_TOKENS, rng)))
        elif lines and held_tokens:
            texts, ids = hold_out_lines(ids, held_tokens, rng)
            passages = Passages(ids, lines, span)
        else:  # at least one passage is left to train on
            passages = Passages(ids, lines, span, self._record_end)
            held = passages.choose(held_tokens, rng)[: len(passages) - 1]
            texts = list(passages.read(held))
        self._ring = SpooledIds(ids.V, ids.styles)
        self.valid: Window | None = self._held_out_window(texts) if texts else None

        order = rng.permutation(np.delete(np.arange(len(passages)), held))
        for passage in passages.read(order):
            self._ring.append(passage)
        self.tokens = len(self._ring)
        self._starts = np.cumsum([0, *np.diff(passages.cuts)[order]])  # of passages, in the ring

        once = self.counts == 1  # these stand in for the tokens that the corpus lacks
        once[: len(SPECIAL)] = False
        spared = N < TINY or vocabulary.tokenizer.level == "subword"
        self._swap = once * (0 if spared else min(0.5, 0.01 * N / max(1, once.sum())))

    def batch_shape(self, B: int | None, T: int | None) -> tuple[int, int, float]:
        """Less text takes smaller steps: about √tokens / 11 rows, as a power of 2 from 4 to 64.

        A long stream learns better from half of those rows, each with twice the window.
        """
        rows = 2 ** min(max(2, int(math.log2(self.tokens**0.5 / 11))), 6)
        if rows == 64 and not (B or T or self.lines):
            B, T = rows // 2, 2 * DEFAULT_WINDOW
        B, T = B or rows, T or min(DEFAULT_WINDOW, self.tokens)
        return B, T, B * T

    def window(self, step: int, B: int, T: int, rng: np.random.Generator) -> Window:
        """The next T tokens of each of the B rows, for the step with that number."""
        N = self.tokens
        first = (np.arange(B) * N // B + step * T) % N  # where each row's y<1> is
        rows = self._ring.read_rows(((first - 1) % N).tolist(), T + 1)
        ids = np.ascontiguousarray(rows.T, np.intp)  # (T + 1, B)
        style = None
        if self._ring.styles:
            style, ids = self._sometimes_hidden(ids[1:] // self._ring.V, step), ids % self._ring.V
        ends_record = ids == (self._record_end or -1)
        ids[ends_record] = LINE_END
        ids[rng.random(ids.shape) < self._swap.take(ids)] = UNK
        x, y = ids[:-1].copy(), ids[1:]  # (T, B)
        if self.lines:
            return Window(x, y, line_resets(x, self.lines), style)

        # A stream starts from a<0> at each passage and each record. Plain text could open at any
        # line, so there a few rows also start again at their first line end.
        reset = ends_record[:-1]
        if self._record_end is None:
            line_ends = x == LINE_END
            first_line_end = line_ends & (line_ends.cumsum(axis=0) == 1)
            reset = first_line_end & (rng.random(B) < RESTART * (N >= TINY))
        following = self._starts[np.searchsorted(self._starts, first)]  # each row's next passage
        for b in np.flatnonzero(following < first + T).tolist():  # the last start is N
            places = (first[b] + np.arange(T)) % N
            reset[:, b] |= self._starts[np.searchsorted(self._starts, places)] == places
        x[reset] = LINE_END
        return Window(x, y, reset, style)

    def _sometimes_hidden(self, style: Ids, step: int) -> Ids:
        """A window's labels. Each passage has none in some epochs, so the model can do without."""
        (T, B), N = style.shape, self.tokens
        epochs, places = np.divmod(np.arange(B) * N // B + step * T + np.arange(T)[:, None], N)
        passages = np.searchsorted(self._starts, places, side="right")
        return np.where((passages + epochs) % UNLABELLED == 0, 0, style)

    def _held_out_window(self, passages: list[Ids]) -> Window:
        """The passages side by side, cut after each record, with ordinary line ends."""
        styles, y = np.divmod(np.concatenate(passages).astype(np.intp), self._ring.V)
        ends_record = y == (self._record_end or -1)
        y[ends_record] = LINE_END
        ends = np.union1d(np.cumsum([len(p) for p in passages]), 1 + np.flatnonzero(ends_record))
        window, places = pack_joined(y, np.diff(ends, prepend=0), VALID_ROWS)
        return window.with_styles(places, styles) if self._ring.styles else window


def _encode(
    text: SpooledText, vocabulary: Vocabulary, lines: bool, styles: Sequence[str]
) -> tuple[SpooledIds, Ids]:
    """The ids of `text`, and how often each occurs. In a stream, a record's end gets the id V."""
    V, record_ends = len(vocabulary), None if lines else text.record_ends
    out, counts = SpooledIds(V + 1 if record_ends else V, len(styles)), np.zeros(V, np.int64)
    before, line, line_styles = LINE_END, 0, text.styles_of_lines(styles)
    for block in vocabulary.tokenizer.blocks(text.chunks("encoding")):
        ids = vocabulary.encode(vocabulary.tokenizer.split(block))
        if not len(ids):
            continue
        is_end, stored = ids == LINE_END, ids.copy()
        line_ends = np.flatnonzero(is_end)
        if record_ends:
            stored[line_ends[np.frombuffer(record_ends.read(line, len(line_ends)), bool)]] = V
        if styles:
            stored = stored + out.V * line_styles[line + is_end.cumsum() - is_end]
        kept = ~blank_lines(ids, before) if lines else slice(None)
        before, line = ids[-1], line + len(line_ends)
        counts += np.bincount(ids[kept], minlength=V)
        out.append(stored[kept])
    return out, counts
