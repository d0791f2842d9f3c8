"""Scoring text with a language model: as a stream, or a line at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from rnncli.model_data import ModelData
from rnncli.nn.functional import Array
from rnncli.predictor import Predictor, token_metrics
from rnncli.reading.record import Record
from rnncli.reading.record_file import RecordFile
from rnncli.scoring.boundary import boundary_measure
from rnncli.scoring.context import ScoringContext
from rnncli.scoring.scores import Scored, ScoredRecords
from rnncli.text.batches import Window, inputs_for, pack_joined
from rnncli.text.tokenizers import LINE_END

BLOCK = 32_768  # characters of a stream between reports
ROWS = 128  # that lines are packed into


class Scorer:
    """Scores files and records, each from a<0> and then the `context`, which is not scored.

    Without `line_end` each is a fragment, and the line end that would close it is left out.
    """

    def __init__(
        self,
        model: ModelData,
        kind: np.dtype,
        context: str = "",
        line_end: bool = True,
        threads: int | None = None,
        style_of: Callable[[Record], int] | None = None,
    ) -> None:
        """`kind` names the fields of a token's score. `style_of` numbers a record's label."""
        self._style_of = style_of
        self._finds_words = "boundary" in (kind.names or ())
        measure = boundary_measure(model.vocabulary) if self._finds_words else token_metrics
        self._model, self._predictor = model, Predictor(model, threads, kind, measure)
        self._context, self._line_end = ScoringContext(self._predictor, context), line_end
        self._score = self._predictor.score

    def file(self, file: RecordFile, is_plain: bool, adapt: bool) -> Iterator[Scored]:
        """Score every token of one file. A line model takes each line as a record.

        With `adapt`, the model learns as it goes, starting from its trained weights.
        """
        if adapt:
            from rnncli.scoring.adapt import DynamicEvaluator

            self._score = DynamicEvaluator(self._predictor, self._model).score
        if is_plain and not self._model.lines:
            yield from self._stream(file)
            return
        for group in file.groups():
            records = [record for record in group.records if record.text]
            for batch in ([record] for record in records) if adapt else [records]:
                yield from self.records(batch).parts()

    def records(self, records: Sequence[Record]) -> ScoredRecords:
        """Score each record by itself, all in one batch. Equal texts are scored once."""
        vocabulary, style_of, numbers = self._model.vocabulary, self._style_of, dict[Any, int]()
        keys = [(r.text, style_of(r)) for r in records] if style_of else [r.text for r in records]
        which = [numbers.setdefault(key, len(numbers)) for key in keys]
        texts = self._as_scored((text for text, _ in numbers) if style_of else numbers)
        tokens = list(map(vocabulary.tokenizer.split, texts))
        edges = np.cumsum([0, *map(len, tokens)])
        is_text = vocabulary.tokenizer.level == "char"
        ids = vocabulary.encode("".join(texts) if is_text else list(chain.from_iterable(tokens)))
        lengths = list(map(vocabulary.tokenizer.counted_length, texts))
        styles = np.repeat([style for _, style in numbers], np.diff(edges)) if style_of else None
        scores = self._score_texts(ids, np.unique(edges), styles)
        return ScoredRecords(records, which, texts, lengths, tokens, edges, ids, scores)

    def _as_scored(self, texts: Iterable[str]) -> list[str]:
        if self._model.lines:  # it skips the blank lines inside a text
            texts = ("\n".join(filter(None, t.split("\n"))) if "\n" in t else t for t in texts)
        return [text + "\n" for text in texts] if self._line_end else list(texts)

    def _score_texts(self, ids: Array, edges: Array, styles: Array | None) -> Array:
        """The scores of texts that lie end to end. None of them is empty."""
        if not len(ids):
            return np.zeros(0, self._predictor.kind)
        if self._context.tokens:
            return np.concatenate(self._context.score(np.split(ids, edges[1:-1]), ROWS))
        window, places = pack_joined(ids, np.diff(edges), ROWS)
        window = window if styles is None else window.with_styles(places, styles)
        scores: Array = self._score(window)[0][places]
        return scores

    def _stream(self, file: RecordFile) -> Iterator[Scored]:
        predictor, vocabulary = self._predictor, self._model.vocabulary
        state, before, line, t = self._context.state, self._context.last, 1, 1
        previous_text = ""
        given: list[str] = []
        whole = file.text(given if self._finds_words else None)
        whole = whole if self._line_end else _without_line_end(whole)
        chunks = (c[n : n + BLOCK] for c in whole for n in range(0, len(c), BLOCK))
        for text in vocabulary.tokenizer.blocks(chunks):
            tokens = vocabulary.tokenizer.split(text)
            y = vocabulary.encode(tokens)
            scores = np.zeros((0, 1), predictor.kind)
            if len(y):  # to a word model, indentation alone has no tokens
                x = inputs_for(y, before)[:, None]  # (T, 1)
                window = Window(x, y[:, None], np.zeros(x.shape, bool))
                scores, state = self._score(window, state)
                before = y[-1]
            length = vocabulary.tokenizer.counted_length(text, previous_text)
            yield Scored(file.name, line, t, "".join(given), text, length, tokens, y, scores[:, 0])
            given.clear()
            previous_text = text
            ends = np.flatnonzero(y == LINE_END)
            line += len(ends)
            t = len(y) - int(ends[-1]) if len(ends) else t + len(y)


def _without_line_end(chunks: Iterable[str]) -> Iterator[str]:
    """The same text, less the line end that closes it."""
    held = ""
    for chunk in chunks:
        text = held + chunk
        held = "\n" if text.endswith("\n") else ""
        yield text.removesuffix("\n")
