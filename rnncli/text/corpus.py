"""A language model's corpus, and the rows that each step reads."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rnncli.options import DEFAULT_WINDOW
from rnncli.text.batches import NO_TARGET, Dataset, Window, blank_lines, line_resets, pack_joined
from rnncli.text.copies import Ranges, later_copies, runs_in, token_widths
from rnncli.text.split import PASSAGE, TINY, HeldOut, hold_out, passage_cuts
from rnncli.text.spool import SpooledIds, SpooledText
from rnncli.text.tokenizers import LINE_END, SPECIAL, UNK, Ids
from rnncli.text.vocabulary import Vocabulary
from rnncli.train_options import TrainOptions

VALID_ROWS = 64  # that the held-out part is scored in
LONG_PASSAGE = 1_000  # tokens
UNLABELLED = 5  # a passage's label is hidden in one epoch of this many
RESTART = 1 / 16  # of a stream's rows, in each step, start afresh at a line end


class HeldText(NamedTuple):
    """A held-out passage, line or record."""

    past: Ids  # the text before it, back to where its model last starts from a<0>
    y: Ids
    is_new: Ids  # whether each token counts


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
        options: TrainOptions,
        styles: Sequence[str] = (),
    ) -> None:
        """`styles` are the labels that the model learns, if the records have any."""
        lines, fraction = bool(options.lines), options.valid_fraction
        self.lines, self.digest = lines, text.digest + (valid.digest if valid else "")
        if text.record_ends and not lines:
            ends = text.record_ends.read(0, text.record_ends.size)
            self.digest += hashlib.sha256(ends).hexdigest()
        if styles:
            labels = text.styles_of_lines(styles).astype("<i4")
            self.digest += hashlib.sha256(labels.tobytes()).hexdigest()

        ids, self.all_counts = _encode(text, vocabulary, lines, styles)
        N, self._record_end = len(ids), ids.record_end
        span = N if N < TINY and not fraction else min(PASSAGE, max(64, N // 100))
        cuts = passage_cuts(ids, lines, span)
        others = _encode(valid, vocabulary, lines, styles)[0] if valid else None
        self._ids, self._widths = ids, token_widths(vocabulary.tokens)
        held = hold_out(ids, cuts, others, lines, fraction, self._widths)
        self._held, self.valid = held, _held_out_window(held) if held else None

        self.counts, numbers = self.all_counts, np.arange(len(cuts) - 1)
        if held and not valid:
            starts, stops, _ = held.ranges
            cuts = np.union1d(cuts, [starts, stops])
            numbers = np.flatnonzero(~held.ranges.overlap(cuts[:-1], cuts[1:]))
            y = np.concatenate(list(map(ids.as_lines, starts.tolist(), stops.tolist())))
            self.counts = self.all_counts - np.bincount(y, minlength=len(vocabulary))
        order = np.random.default_rng(options.random_seed or 0).permutation(numbers)
        self._ring = SpooledIds(ids.V, ids.styles)
        for passage in map(ids.read, cuts[order].tolist(), cuts[order + 1].tolist()):
            self._ring.append(passage)
        self.tokens = len(self._ring)
        self._starts = np.cumsum([0, *np.diff(cuts)[order]])  # of passages, in the ring
        self._origins = cuts[order]  # and in the corpus

        once = self.counts == 1  # these stand in for the tokens that the corpus lacks
        once[: len(SPECIAL)] = False
        spared = N < TINY or vocabulary.tokenizer.level == "subword"
        self._swap = once * (0 if spared else min(0.5, 0.01 * N / max(1, once.sum())))
        self._as_new = np.arange(len(vocabulary))  # how new text would be read
        if not (valid or spared or options.vocab or options.init):
            self._as_new[(self.counts == 0) & (self._as_new != LINE_END)] = UNK
        for array in self.valid[:2] if self.valid else ():
            array[array >= 0] = self._as_new[array[array >= 0]]

    def held_texts(self, tokens: int, reach: int) -> list[HeldText]:
        """The held-out part, up to about that many tokens, each text with `reach` of its past."""
        if not self._held:
            return []
        (ids, ranges, is_new), texts, done = self._held, [], 0
        end = LINE_END if self.lines else ids.record_end
        share = min(1, tokens / len(is_new))
        for n, (start, stop) in enumerate(zip(*map(np.ndarray.tolist, ranges[:2]), strict=True)):
            new, done = is_new[done : done + stop - start], done + stop - start
            if stop - start > LONG_PASSAGE:  # there are few, so each gives its share
                stop = start + math.ceil(share * (stop - start))
            elif math.ceil((n + 1) * share) == math.ceil(n * share):
                continue
            opens = not start or ids.tokens(start - 1, start)[0] == end
            first = start if opens else max(0, start - reach)
            x = self._as_new[ids.as_lines(first, stop)]
            cuts = [first, *(first + 1 + np.flatnonzero(ids.tokens(first, stop - 1) == end)), stop]
            for opening, closing in pairwise(cuts):
                if closing > (middle := max(opening, start)):
                    past, y = np.split(x[opening - first : closing - first], [middle - opening])
                    texts.append(HeldText(past, y, new[middle - start : closing - start]))
        return texts if any(text.is_new.any() for text in texts) else []

    def some_records(self, tokens: int) -> tuple[Ids, Ids]:
        """Whole records that are trained on, within that many tokens: their ids and lengths."""
        y = self._ring.tokens(0, min(tokens, self.tokens)).astype(np.intp)
        ends = 1 + np.flatnonzero(y == (self._record_end or -1))
        y[ends - 1] = LINE_END
        return y[: ends.max(initial=0)], np.diff(ends, prepend=0)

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

    def copies_in_rows(self, B: int, T: int) -> Iterator[Ids]:
        """For the first T steps of each row: whether its last two inputs touch a later copy."""
        N, is_read = self.tokens, np.zeros(len(self._origins), bool)
        rows = [slice(b * N // B, min(N, b * N // B + T)) for b in range(B)]
        for row in rows:
            first, last = self._starts.searchsorted([row.start, row.stop - 1], side="right") - 1
            is_read[first : last + 1] = True
        starts, lengths = self._origins[is_read], np.diff(self._starts)[is_read]
        read = Ranges(np.sort(starts), np.sort(starts + lengths), hashes=starts)
        runs = runs_in(read, self._ids.as_lines, len(self._ids), self._widths)
        if self.lines:  # each stands alone, so a run of several short ones means nothing
            runs = runs.where(
                np.flatnonzero(runs.stops <= np.append(runs.starts[1:], len(self._ids)))
            )
        copies = later_copies(runs)
        for row in rows:
            places = (row.start + np.arange(T)) % N
            passages = self._starts.searchsorted(places, side="right") - 1
            places += self._origins[passages] - self._starts[passages]  # of each y, in the corpus
            yield copies.overlap(places - 2, places)

    def _sometimes_hidden(self, style: Ids, step: int) -> Ids:
        """A window's labels. Each passage has none in some epochs, so the model can do without."""
        (T, B), N = style.shape, self.tokens
        epochs, places = np.divmod(np.arange(B) * N // B + step * T + np.arange(T)[:, None], N)
        passages = np.searchsorted(self._starts, places, side="right")
        return np.where((passages + epochs) % UNLABELLED == 0, 0, style)


def _held_out_window(held: HeldOut) -> Window:
    """The passages side by side, cut after each record. Only new text has targets."""
    ids, (starts, stops, _) = held.ids, held.ranges
    stored = np.concatenate(list(map(ids.read, starts.tolist(), stops.tolist())))
    styles, y = np.divmod(stored.astype(np.intp), ids.V)
    ends_record = y == (ids.record_end or -1)
    y[ends_record] = LINE_END
    ends = np.union1d(held.ranges.lengths.cumsum(), 1 + np.flatnonzero(ends_record))
    window, places = pack_joined(y, np.diff(ends, prepend=0), VALID_ROWS)
    window.y[places] = np.where(held.is_new, y, NO_TARGET)
    return window.with_styles(places, styles) if ids.styles else window


def _encode(
    text: SpooledText, vocabulary: Vocabulary, lines: bool, styles: Sequence[str]
) -> tuple[SpooledIds, Ids]:
    """The ids of `text`, and how often each occurs. In a stream, a record's end gets the id V."""
    V, record_ends = len(vocabulary), None if lines else text.record_ends
    out = SpooledIds(V + 1, len(styles), V) if record_ends else SpooledIds(V, len(styles))
    counts = np.zeros(V, np.int64)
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
