"""Correcting text: each line becomes the likeliest one that the allowed edits can make of it."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rnncli.errors import UsageError
from rnncli.inference.correcting.channel import Channel
from rnncli.inference.correcting.edit_search import Chosen, EditSearch
from rnncli.inference.predictor import Predictor
from rnncli.model_data import ModelData
from rnncli.nn.functional import Array
from rnncli.nn.threads import parallel_map
from rnncli.options.correct_options import CorrectOptions
from rnncli.reading.inputs import Inputs
from rnncli.reading.offsets import OffsetMap
from rnncli.reading.record import Record
from rnncli.reading.record_file import Group, RecordFile
from rnncli.text.batches import NO_TARGET, Window, inputs_for
from rnncli.text.tokenizers import LINE_END

PREDICTIONS_AT_ONCE = 1 << 22  # numbers, for the beams of one batch of lines
MOST_LINES = 512  # in a batch
BEFORE, AFTER = 100, 50  # characters around an edit that its gain is measured on
GAINS_AT_ONCE = 64
LINE_BREAK = re.compile("(\r\n?|\n)")


@dataclass(frozen=True)
class Edit:
    """One change: `new` in place of `old`, which lies from `start` up to `end` in the original."""

    start: int
    end: int
    old: str
    new: str
    bits: float  # how much likelier the text is with this edit than without it


@dataclass(frozen=True)
class Corrected:
    """A corrected text, the original, and the edits that lead from one to the other."""

    text: str
    original: str
    edits: list[Edit]


class Corrector:
    """Corrects texts with a character model, many lines at a time."""

    def __init__(self, model: ModelData, options: CorrectOptions, measures_gains: bool) -> None:
        """Without `measures_gains` it is faster, and each edit's `bits` is NaN."""
        model.require_characters("correct")
        self._model, self._width, self._measures_gains = model, options.beam, measures_gains
        self._channel = Channel(model.vocabulary, options)
        self._predictor = Predictor(model, options.threads)
        self.restart()

    def restart(self) -> None:
        """Forget the text so far, as at the start of a file."""
        self._state = self._predictor.initial_state(1)

    def correct_files(self, inputs: Inputs) -> Iterator[tuple[Group, list[Corrected]]]:
        """Each group of lines or records as it arrives, with its corrected texts."""
        for file in inputs.files():
            if not file.is_editable:
                raise UsageError(
                    f"correct cannot change {file.title}, since it could not write the records "
                    "back. Correct the plain text instead."
                )
            self.restart()
            for group in file.groups():
                texts = [record.given for record in group.records]
                results = self.correct(texts, separate=not inputs.is_plain)
                if not file.holds_results:
                    results = list(map(partial(_in_whole_line, file), group.records, results))
                yield group, results

    def correct(self, texts: Sequence[str], separate: bool = False) -> list[Corrected]:
        """Correct each text, which may have several lines.

        A stream model reads each line after the uncorrected text before it, unless the texts are
        `separate`. So no line has to wait for another's result.
        """
        lines, states = [], []
        for text in texts:
            if separate:
                self.restart()
            for raw in LINE_BREAK.split(text)[::2]:
                lines.append(OffsetMap(raw))
                states.append(self._state)
                if not self._model.lines:
                    self._state = self._predictor.read(
                        inputs_for(self._ids(lines[-1])), self._state
                    )

        with self._predictor.network.limit_blas(1):
            chosen = self._search(lines, states)
        found = iter(map(self._described, lines, chosen, self._gains(lines, states, chosen)))
        return [_joined(text, [next(found) for _ in LINE_BREAK.split(text)[::2]]) for text in texts]

    def _search(self, lines: list[OffsetMap], states: list[Array]) -> list[list[Chosen]]:
        """Share the lines among the threads, in batches of about the same length."""
        threads, V = self._predictor.threads, len(self._model.vocabulary)
        size = int(np.clip(PREDICTIONS_AT_ONCE // (2 * self._width * V), 1, MOST_LINES))
        with_text = [n for n, line in enumerate(lines) if line.text]
        by_length = sorted(with_text, key=lambda n: len(lines[n].text))
        chosen: list[list[Chosen]] = [[] for _ in lines]

        def search(numbers: list[int]) -> None:
            for batch in (numbers[n : n + size] for n in range(0, len(numbers), size)):
                moves = [self._channel.moves(lines[n].text) for n in batch]
                state = self._predictor.join([states[n] for n in batch])
                results = EditSearch(self._predictor, self._channel, self._width, moves).run(state)
                for n, edits in zip(batch, results, strict=True):
                    chosen[n] = edits

        parallel_map(search, [by_length[n::threads] for n in range(min(threads, len(by_length)))])
        return chosen

    def _gains(
        self, lines: list[OffsetMap], states: list[Array], chosen: list[list[Chosen]]
    ) -> list[list[float]]:
        """For each edit, how many more bits the corrected line would cost with it undone."""
        if not self._measures_gains:
            return [[math.nan] * len(edits) for edits in chosen]
        pairs = []  # the two texts around each edit, and the state that they start from
        for line, state, edits in zip(lines, states, chosen, strict=True):
            ids, corrected, places, end = self._ids(line).tolist(), list[int](), [], 0
            for edit in edits:
                corrected += ids[end : edit.start]
                places.append(len(corrected))
                corrected += edit.tokens
                end = edit.end
            corrected += ids[end:]
            for edit, place in zip(edits, places, strict=True):
                before = corrected[max(0, place - BEFORE) : place]
                after = corrected[place + len(edit.tokens) : place + len(edit.tokens) + AFTER]
                for middle in edit.tokens, ids[edit.start : edit.end]:
                    pairs.append(([*before, *middle, *after], state))
        losses = np.zeros(len(pairs))
        for n in range(0, len(pairs), GAINS_AT_ONCE):
            losses[n : n + GAINS_AT_ONCE] = self._losses(pairs[n : n + GAINS_AT_ONCE])
        gains = iter(((losses[1::2] - losses[::2]) / math.log(2)).tolist())
        return [[next(gains) for _ in edits] for edits in chosen]

    def _losses(self, texts: list[tuple[list[int], Array]]) -> Array:
        """The summed loss of each list of ids, read from its own state."""
        shape = max(len(ids) for ids, _ in texts), len(texts)
        window = Window(np.full(shape, LINE_END), np.full(shape, NO_TARGET), np.zeros(shape, bool))
        for b, (ids, _) in enumerate(texts):
            window.x[1 : len(ids), b], window.y[: len(ids), b] = ids[:-1], ids
        scores, _ = self._predictor.score(window, self._predictor.join([s for _, s in texts]))
        return np.asarray(scores["loss"].sum(axis=0))

    def _described(self, line: OffsetMap, chosen: list[Chosen], gains: list[float]) -> list[Edit]:
        """A line's edits, with their offsets in the line as it was written."""
        edits, tokens = [], self._model.vocabulary.tokens
        for edit, bits in zip(chosen, gains, strict=True):
            after = line.whole_end(edit.end)
            start, end = line.span(edit.start, after)
            new = "".join(tokens[token] for token in edit.tokens) + line.text[edit.end : after]
            edits.append(Edit(start, end, line.given[start:end], new, bits))
        return edits

    def _ids(self, line: OffsetMap) -> Array:
        return self._model.vocabulary.encode(line.text + "\n")


def _joined(original: str, edits_by_line: list[list[Edit]]) -> Corrected:
    """Apply each line's edits to a text, and count their offsets from the start of the text."""
    starts = [0, *(line_end.end() for line_end in LINE_BREAK.finditer(original))]
    edits = [
        replace(edit, start=start + edit.start, end=start + edit.end)
        for start, line_edits in zip(starts, edits_by_line, strict=True)
        for edit in line_edits
    ]
    return _applied(original, edits)


def _in_whole_line(file: RecordFile, record: Record, corrected: Corrected) -> Corrected:
    """Make the edits in a record's own line, which may have more in it than the text."""
    line, edits = record.raw.rstrip("\r\n"), []
    for edit in corrected.edits:
        start = file.place_in_raw(record, edit.start)
        if line.startswith(edit.old, start):  # or else it reaches across a label
            edits.append(replace(edit, start=start, end=start + len(edit.old)))
    return _applied(line, edits)


def _applied(original: str, edits: list[Edit]) -> Corrected:
    pieces, done = list[str](), 0
    for edit in edits:
        pieces += original[done : edit.start], edit.new
        done = edit.end
    return Corrected("".join([*pieces, original[done:]]), original, edits)
