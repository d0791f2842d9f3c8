"""The beam search of `correct`, over many lines at once.

It looks for the moves that give the highest log probability, less their costs. All the lines go
through their slots together, so that the network takes one large step for all of their beams. A
hypothesis is one entry in each of a few arrays, since there are thousands at a time.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rnncli.correcting.channel import Move, Slots
from rnncli.nn.functional import Array
from rnncli.predictor import Predictor

# A hypothesis is dropped if it is too far behind its line's best one. The margin, in nats, is about
# the cost of the dearest edit, and at least this. A wider beam has a wider margin.
LEAST_MARGIN = 5
NOTHING = -2  # in place of a token, for a move that writes no more
NO_EDIT = -1
# Two hypotheses that end in the same 16 tokens predict nearly alike, so only the better is kept.
# A hash of a text's ending forgets a token once it has been shifted out of 64 bits.
HASH_SHIFT, HASH_FACTOR = np.uint64(4), np.uint64(0x9E3779B97F4A7C15)
PLACE_FACTOR = np.uint64(0xD1342543DE82EF95)


class Chosen(NamedTuple):
    """An edit in a line: `tokens` in place of the characters from `start` up to `end`."""

    start: int
    end: int
    tokens: tuple[int, ...]


@dataclass
class Beams:
    """The hypotheses of all the lines. Each array has one entry for each hypothesis."""

    line: Array
    slot: Array  # the next one that it must pass
    score: Array
    ending: Array  # a hash of the last tokens that it wrote
    last_edit: Array  # an index into the search's list of edits, or NO_EDIT
    row: Array  # of the network's state and predictions

    def take(self, which: Array) -> "Beams":
        """The hypotheses that an array of indices or of booleans picks."""
        return Beams(*(array[which] for array in vars(self).values()))

    def join(self, other: "Beams") -> "Beams":
        """These hypotheses, and then the others."""
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Beams(*map(np.concatenate, pairs))


class EditSearch:
    """One search, over a batch of lines."""

    def __init__(
        self, predictor: Predictor, dearest: float, width: int, lines: Sequence[Slots]
    ) -> None:
        """`lines` has the moves at each slot of each line, and `dearest` is their top cost."""
        self._predictor, self._width = predictor, width
        self._margin = max(LEAST_MARGIN, dearest - 3) + width / 4
        self._edits: list[tuple[int, Chosen]] = []  # each with the index of the one before it

        # All the moves of all the slots, end to end.
        slots = [moves for line in lines for moves in line]
        self._slot_counts = np.array([len(line) for line in lines])
        self._first_slot = np.cumsum(self._slot_counts) - self._slot_counts  # of each line
        self._move_counts = np.array([len(moves) for moves in slots])
        self._first_move = np.cumsum(self._move_counts) - self._move_counts  # of each slot
        kinds: dict[Move, int] = {}
        self._kind = np.array([kinds.setdefault(m, len(kinds)) for moves in slots for m in moves])
        self._replaces = np.array([move.replaces for move in kinds])
        self._cost = np.array([move.cost for move in kinds])
        self._tokens = np.full((len(kinds), max(len(move.tokens) for move in kinds)), NOTHING)
        for n, move in enumerate(kinds):
            self._tokens[n, : len(move.tokens)] = move.tokens

    def run(self, state: Array, x: Array) -> list[list[Chosen]]:
        """The best edits for each line, which follows its row of `state` and its token of x."""
        count = len(self._slot_counts)
        self._log_p, self._state = self._predictor.step(x, state)
        beams = Beams(
            line=np.arange(count),
            slot=np.zeros(count, np.intp),
            score=np.zeros(count),
            ending=np.zeros(count, np.uint64),
            last_edit=np.full(count, NO_EDIT),
            row=np.arange(count),
        )
        best = np.full(count, NO_EDIT)
        for slot in range(self._slot_counts.max()):
            here = beams.slot == slot  # the others have jumped over this slot
            children, kinds, tokens = self._expand(beams.take(here), slot)
            kept = self._prune(children, tokens, slot)
            children, kinds, tokens = children.take(kept), kinds[kept], tokens[kept]
            self._note_edits(children, kinds, tokens, slot)

            ends = children.slot == self._slot_counts[children.line]
            lines, first = np.unique(children.line[ends], return_index=True)  # the best is first
            best[lines] = children.last_edit[ends][first]
            beams = self._write(beams.take(~here), children.take(~ends), tokens[~ends])
        return [self._edits_up_to(last) for last in best.tolist()]

    def _expand(self, beams: Beams, slot: int) -> tuple[Beams, Array, Array]:
        """Every move from every hypothesis, scored by its cost and its first token.

        Also gives the kind of each move, and its tokens, (n, longest).
        """
        slots = self._first_slot[beams.line] + slot
        counts = self._move_counts[slots]
        parent = np.repeat(np.arange(len(slots)), counts)
        within = np.arange(len(parent)) - np.repeat(np.cumsum(counts) - counts, counts)
        kinds = self._kind[self._first_move[slots][parent] + within]
        children, tokens = beams.take(parent), self._tokens[kinds]
        children.score += self._log_p_of(children.row, tokens[:, 0]) - self._cost[kinds]
        children.slot += np.maximum(1, 2 * self._replaces[kinds] - 1)
        for column in tokens.T:
            hashed = (children.ending << HASH_SHIFT) + (column + 1).astype(np.uint64) * HASH_FACTOR
            children.ending = np.where(column == NOTHING, children.ending, hashed)
        return children, kinds, tokens

    def _log_p_of(self, rows: Array, tokens: Array) -> Array:
        return np.where(tokens >= 0, self._log_p[rows, np.maximum(tokens, 0)], 0)

    def _floors(self, lines: Array, scores: Array) -> Array:
        """For each line, the lowest score that is worth keeping."""
        highest = np.full(len(self._slot_counts), -np.inf)
        np.maximum.at(highest, lines, scores)
        return np.asarray(highest - self._margin)

    def _prune(self, children: Beams, tokens: Array, slot: int) -> Array:
        """The indices of the children to keep, by line, with each line's best first."""
        # A child that writes several tokens has not paid for them all yet, so it sets no floor.
        paid = children.slot == slot + 1 if tokens.shape[1] == 1 else tokens[:, 1] == NOTHING
        floors = self._floors(children.line[paid], children.score[paid])
        kept = np.flatnonzero(children.score >= floors[children.line])
        kept = kept[np.lexsort((-children.score[kept], children.line[kept]))]

        # Of those at the same place with the same ending, the first is the best.
        place = (children.line * len(self._move_counts) + children.slot)[kept].astype(np.uint64)
        _, first = np.unique(children.ending[kept] + place * PLACE_FACTOR, return_index=True)
        kept = kept[np.sort(first)]

        # In a gap, those that insert nothing have not paid for their next character yet. So they
        # would always be ahead, and those that insert get a smaller beam of their own.
        inserts = tokens[kept, 0] != NOTHING if slot % 2 == 0 else np.zeros(len(kept), bool)
        fits = np.zeros(len(kept), bool)
        for group, width in (inserts, (self._width + 2) // 3), (~inserts, self._width):
            lines = children.line[kept[group]]
            fits[group] = np.arange(len(lines)) - np.searchsorted(lines, lines) < width
        return np.asarray(kept[fits])

    def _note_edits(self, children: Beams, kinds: Array, tokens: Array, slot: int) -> None:
        edited = np.flatnonzero(self._cost[kinds] != 0)
        before, replaces = (
            children.last_edit[edited].tolist(),
            self._replaces[kinds[edited]].tolist(),
        )
        children.last_edit[edited] = len(self._edits) + np.arange(len(edited))
        for previous, count, written in zip(before, replaces, tokens[edited].tolist(), strict=True):
            written = tuple(token for token in written if token != NOTHING)
            self._edits.append((previous, Chosen(slot // 2, slot // 2 + count, written)))

    def _write(self, waiting: Beams, children: Beams, tokens: Array) -> Beams:
        """Let the network read the children's tokens, and give all the hypotheses that go on."""
        beams = waiting.join(children)
        for n, column in enumerate(tokens.T):
            writers = len(waiting.row) + np.flatnonzero(column != NOTHING)
            if not len(writers):
                break
            x, rows = column[column != NOTHING], beams.row[writers]
            if n > 0:  # the first token was scored already
                beams.score[writers] += self._log_p[rows, x]
            log_p, state = self._predictor.step(x, self._predictor.select(self._state, rows))

            # Keep only the old rows that a hypothesis still needs, and put the new ones after them.
            others = np.delete(np.arange(len(beams.row)), writers)
            old_rows = beams.row[others]
            self._log_p = np.concatenate([self._log_p[old_rows], log_p])
            self._state = self._predictor.join(
                [self._predictor.select(self._state, old_rows), state]
            )
            beams.row[np.concatenate([others, writers])] = np.arange(len(beams.row))
        return beams

    def _edits_up_to(self, last: int) -> list[Chosen]:
        edits = []
        while last != NO_EDIT:
            last, edit = self._edits[last]
            edits.append(edit)
        return edits[::-1]
