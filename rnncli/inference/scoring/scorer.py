"""Scoring text with a language model: as a stream, or a line at a time."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from rnncli.inference.predictor import Predictor, token_metrics
from rnncli.inference.scoring.boundary import boundary_measure
from rnncli.inference.scoring.context import ScoringContext
from rnncli.inference.scoring.scores import Scored
from rnncli.model_data import ModelData
from rnncli.nn.functional import Array
from rnncli.reading.record import Record
from rnncli.reading.record_file import RecordFile
from rnncli.text.batches import Window, inputs_for, pack_texts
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
    ) -> None:
        """`kind` names the fields that each token's score has."""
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
            from rnncli.inference.scoring.adapt import DynamicEvaluator

            self._score = DynamicEvaluator(self._predictor, self._model).score
        if is_plain and not self._model.lines:
            yield from self._stream(file)
            return
        for group in file.groups():
            records = [record for record in group.records if record.text]
            for batch in ([record] for record in records) if adapt else [records]:
                yield from self.records(batch)

    def records(self, records: Sequence[Record]) -> list[Scored]:
        """Score each record by itself, all in one batch. Equal texts are scored once."""
        vocabulary = self._model.vocabulary
        texts = {record.text: self._as_scored(record.text) for record in records}
        tokens = [vocabulary.tokenizer.split(text) for text in texts.values()]
        ids = [vocabulary.encode(line) for line in tokens]
        scored = iter(self._score_texts([y for y in ids if len(y)]))
        scores = [next(scored) if len(y) else np.zeros(0, self._predictor.kind) for y in ids]
        lengths = map(vocabulary.tokenizer.counted_length, texts.values())
        fields = zip(texts.values(), lengths, tokens, ids, scores, strict=True)
        found = dict(zip(texts, fields, strict=True))
        return [Scored(r.file, r.line, 1, r.given, *found[r.text]) for r in records]

    def _as_scored(self, text: str) -> str:
        if self._model.lines:  # it skips the blank lines inside a text
            text = "\n".join(filter(None, text.split("\n")))
        return text + "\n" if self._line_end else text

    def _score_texts(self, ids: list[Array]) -> list[Array]:
        if not ids:
            return []
        if self._context.tokens:
            return self._context.score(ids, ROWS)
        window, places = pack_texts(ids, ROWS)
        scores = self._score(window)[0][places]
        return np.split(scores, np.cumsum([len(y) for y in ids[:-1]], dtype=int))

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
