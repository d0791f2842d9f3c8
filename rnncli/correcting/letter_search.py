"""Restoring marks, accents and capitals, by a beam search over a piece of a passage at a time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rnncli.correcting.channel import Allowed, Restorations, Slots
from rnncli.correcting.edit_search import EditSearch
from rnncli.correcting.familiar import BEFORE, Passage
from rnncli.correcting.judge import states_after
from rnncli.correcting.word_search import Change
from rnncli.nn.threads import parallel_map
from rnncli.predictor import Predictor

PREDICTIONS_AT_ONCE = 1 << 22  # numbers, for the beams of one batch
MOST_PIECES = 256  # in a batch
LONGEST, OVERLAP = 200, 24  # characters. A longer passage is cut into pieces that overlap


class Piece(NamedTuple):
    """A part of a passage to search. Only the edits from `first` up to `last` are kept."""

    passage: int
    start: int
    stop: int
    first: int
    last: int


def restore(
    predictor: Predictor,
    width: int,
    edits: Restorations,
    passages: Sequence[Passage],
    allowed: Sequence[Allowed],
) -> list[list[Change]]:
    """The likeliest edits of each passage. Threads share the pieces, in batches of like length."""
    vocabulary, threads = predictor.model.vocabulary, predictor.threads
    size = int(np.clip(PREDICTIONS_AT_ONCE // (2 * width * len(vocabulary)), 1, MOST_PIECES))
    reach = 4 * BEFORE if predictor.model.lines else BEFORE  # a line model counts its place
    texts = [passage.text + passage.closing for passage in passages]
    pieces = [piece for n, text in enumerate(texts) for piece in _pieces(n, len(text))]
    pieces.sort(key=lambda piece: piece.stop - piece.start)
    changes: list[list[Change]] = [[] for _ in passages]

    def slots_of(piece: Piece) -> Slots:
        part = slice(piece.start, piece.stop)
        here = Allowed(*(row[part] for row in allowed[piece.passage]))
        return edits.slots(texts[piece.passage][part], here)[:-1]  # no edit goes unjudged

    def context_of(piece: Piece) -> str:
        before = texts[piece.passage][max(0, piece.start - reach) : piece.start]
        return (passages[piece.passage].before + before)[-reach:]

    def search(some: list[Piece]) -> None:
        for n in range(0, len(some), size):
            slots = {piece: slots_of(piece) for piece in some[n : n + size]}
            batch = [piece for piece in slots if any(moves[1:] for moves in slots[piece])]
            if not batch:
                continue
            beams = EditSearch(predictor, edits.dearest, width, [slots[p] for p in batch])
            results = beams.run(*states_after(predictor, list(map(context_of, batch))))
            for (passage, start, _, first, last), found in zip(batch, results, strict=True):
                for edit in (edit for edit in found if first <= start + edit.start < last):
                    new = "".join(vocabulary.tokens[token] for token in edit.tokens)
                    changes[passage].append(Change(start + edit.start, start + edit.end, new))

    with predictor.network.limit_blas(1):
        parallel_map(search, [pieces[n::threads] for n in range(min(threads, len(pieces)))])
    return [sorted(some) for some in changes]


def _pieces(passage: int, length: int) -> list[Piece]:
    return [
        Piece(passage, max(0, n - OVERLAP), min(length, n + LONGEST + OVERLAP), n, n + LONGEST)
        for n in range(0, length, LONGEST)
    ]
