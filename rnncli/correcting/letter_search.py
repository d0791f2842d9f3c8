"""Edits of single characters, found by the beam search in just the parts of a text that need it."""

from collections.abc import Container, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rnncli.correcting.channel import Restorations, Slots, TypoCosts, add_typos, unedited
from rnncli.correcting.edit_search import EditSearch
from rnncli.correcting.familiar import BEFORE, Passage
from rnncli.correcting.judge import states_after, surprises, usual_loss
from rnncli.correcting.lexicon import Lexicon, key
from rnncli.correcting.word_search import Change
from rnncli.nn.threads import parallel_map
from rnncli.predictor import Predictor
from rnncli.text.word_list import WORD

PREDICTIONS_AT_ONCE = 1 << 22  # numbers, for the beams of one batch
MOST_STRETCHES = 512  # in a batch
LONGEST, OVERLAP = 200, 24  # characters. A longer stretch is cut into pieces that overlap
AFTER = 8  # characters after a suspect letter that are evidence about it
SURPRISE = 0.85  # of the usual loss, which three characters must pass by the cost of a typo


class Stretch(NamedTuple):
    """A part of a passage to search. Only the edits from `first` up to `last` are kept."""

    passage: int
    start: int
    first: int
    last: int
    slots: Slots


class LetterSearch:
    """Searches passages for typos, or for what the options say to restore."""

    def __init__(self, predictor: Predictor, width: int) -> None:
        self._predictor, self._width, self._vocabulary = (
            predictor,
            width,
            predictor.model.vocabulary,
        )

    def typos(
        self, passages: Sequence[Passage], costs: TypoCosts, lexicon: Lexicon
    ) -> list[list[Change]]:
        """The likeliest typos. A letter is suspect only where the text surprises the model."""
        usual = usual_loss(self._predictor.model)

        def stretches() -> Iterator[Stretch]:
            for n, scores in enumerate(surprises(self._predictor, passages)):
                text = passages[n].text
                surprise = np.convolve(scores["loss"], np.ones(3))[
                    2 : len(text) + 2
                ]  # of three characters
                listed = {
                    i
                    for w in WORD.finditer(text)
                    if lexicon.is_listed(key(w[0]))
                    for i in range(*w.span())
                }
                places = np.flatnonzero(surprise > costs.slip + SURPRISE * 3 * usual).tolist()
                places = [i for i in places if text[i].isalpha() and i not in listed]
                if places:
                    slots = unedited(self._vocabulary, text + passages[n].closing)
                    add_typos(slots, text, places, costs)
                    for run in np.split(places, 1 + np.flatnonzero(np.diff(places) > AFTER)):
                        yield from _pieces(n, slots, int(run[0]), int(run[-1]) + 1 + AFTER)

        return self._search(passages, stretches(), costs.stray)

    def restore(
        self,
        passages: Sequence[Passage],
        edits: Restorations,
        allowed: Sequence[tuple[Iterable[int], Container[int]]],
    ) -> list[list[Change]]:
        """The likeliest of the `edits`. `allowed` has each passage's open gaps and letters."""

        def stretches() -> Iterator[Stretch]:
            for n, passage in enumerate(passages):
                slots = unedited(self._vocabulary, passage.text + passage.closing)
                edits.add_to(slots, passage.text, *allowed[n])
                if any(moves[1:] for moves in slots):
                    yield from _pieces(n, slots, 0, len(slots) // 2)

        return self._search(passages, stretches(), edits.dearest)

    def _search(
        self, passages: Sequence[Passage], found: Iterator[Stretch], dearest: float
    ) -> list[list[Change]]:
        """Share the stretches among the threads, in batches of about the same length."""
        threads, V = self._predictor.threads, len(self._vocabulary)
        size = int(np.clip(PREDICTIONS_AT_ONCE // (2 * self._width * V), 1, MOST_STRETCHES))
        stretches = sorted(found, key=lambda stretch: len(stretch.slots))
        changes: list[list[Change]] = [[] for _ in passages]

        def search(some: list[Stretch]) -> None:
            for batch in (some[n : n + size] for n in range(0, len(some), size)):
                contexts = [self._context(passages[s.passage], s.start) for s in batch]
                beams = EditSearch(self._predictor, dearest, self._width, [s.slots for s in batch])
                results = beams.run(*states_after(self._predictor, contexts))
                for (n, start, first, last, _), edits in zip(batch, results, strict=True):
                    for edit in edits:
                        if first <= start + edit.start < last:
                            new = "".join(self._vocabulary.tokens[token] for token in edit.tokens)
                            changes[n].append(Change(start + edit.start, start + edit.end, new))

        with self._predictor.network.limit_blas(1):
            parallel_map(
                search, [stretches[n::threads] for n in range(min(threads, len(stretches)))]
            )
        return [sorted(some) for some in changes]

    def _context(self, passage: Passage, start: int) -> str:
        """What is read before a stretch. A line model's place in its line matters."""
        length = 4 * BEFORE if self._predictor.model.lines else BEFORE
        return (passage.before + passage.text[max(0, start - length) : start])[-length:]


def _pieces(passage: int, slots: Slots, start: int, end: int) -> Iterator[Stretch]:
    """The stretch from one character up to another, in pieces if it is long."""
    end = min(end, len(slots) // 2)
    for first in range(start, end, LONGEST):
        last = first + LONGEST if first + LONGEST < end else end + 1
        begin, stop = max(start, first - OVERLAP), min(end, last + OVERLAP)
        part = slots[2 * begin : 2 * stop]
        if stop < len(slots) // 2:  # no edit may reach past the piece, or go unjudged at its end
            part = [
                [m for m in moves if n // 2 + m.replaces <= stop - begin]
                for n, moves in enumerate(part)
            ]
        yield Stretch(passage, begin, first, last, part)
