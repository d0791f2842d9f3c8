"""Scoring text with a language model: as a stream, or a line at a time."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rnncli.inference.predictor import BEST, Predictor
from rnncli.inference.scoring.adapt import DynamicEvaluator
from rnncli.inference.scoring.context import Context
from rnncli.model_data import ModelData
from rnncli.nn.functional import Array
from rnncli.reading.inputs import Reader
from rnncli.reading.record import Record
from rnncli.reading.source import Source
from rnncli.text.batches import Window, inputs_for, pack_texts
from rnncli.text.tokenizers import LINE_END, UNK

BLOCK = 32_768  # characters of a stream between reports
ROWS = 128  # that lines are packed into


class LineScore(NamedTuple):
    """The score of one text, with the line end after it. docs/outputs.md explains the fields."""

    log_prob: float
    tokens: int
    unknown: int
    perplexity: float
    bits: float
    bits_per_char: float
    text: str


class TokenScore(NamedTuple):
    """The score of one token, and where it is. docs/outputs.md explains the fields."""

    file: str
    line: int
    t: int
    token: str
    unknown: bool
    probability: float
    loss: float
    bits: float
    entropy: float
    rank: int
    predicted: str


@dataclass(frozen=True)
class Scored:
    """A stretch of text, and the scores of its tokens."""

    file: str
    line: int  # of its first token,
    t: int  # and that token's place in the line
    text: str
    length: int  # the characters that bits_per_char divides by
    tokens: Sequence[str]
    ids: Array
    scores: Array

    @property
    def spelling(self) -> dict[int, int]:
        """For the place of each unknown token, the bits that spell it out: 8 a byte."""
        places = (self.ids == UNK).nonzero()[0].tolist()
        return {n: 8 * len(self.tokens[n].encode()) for n in places}

    @property
    def bits(self) -> Array:
        """Each token's cost, with its spelling if it is unknown."""
        bits: Array = self.scores["loss"] / math.log(2)
        for n, more in self.spelling.items():
            bits[n] += more
        return bits

    def line_score(self) -> LineScore:
        """The sums over the whole stretch, which must be one text."""
        loss, spelling, n = float(self.scores["loss"].sum()), self.spelling, len(self.ids)
        bits = loss / math.log(2) + sum(spelling.values())
        perplexity, per_char = exp(mean(loss, n)), mean(bits, self.length)
        text = self.text.removesuffix("\n")
        return LineScore(0 - loss, n, len(spelling), perplexity, bits, per_char, text)

    def token_scores(self, model: ModelData) -> Iterator[TokenScore]:
        """A row for each token."""
        line, t, shown = self.line, self.t, model.vocabulary.tokenizer.shown
        fields = (self.scores[name].tolist() for name in ("loss", "entropy", "rank", "predicted"))
        rows = zip(self.tokens, self.ids.tolist(), self.bits.tolist(), *fields, strict=True)
        for token, index, bits, loss, entropy, rank, best in rows:
            numbers = math.exp(-loss), loss, bits, entropy, rank
            yield TokenScore(
                self.file, line, t, shown(token), index == UNK, *numbers, model.output(best)
            )
            line, t = (line + 1, 1) if index == LINE_END else (line, t + 1)


def exp(x: float) -> float:
    """exp(x), or infinity where that would overflow."""
    return math.inf if x >= 700 else math.exp(x)


def mean(total: float, count: int) -> float:
    """total / count, or NaN if nothing was counted, as in a fragment that is empty."""
    return total / count if count else math.nan


class Scorer:
    """Scores files and records, each from a<0> and then the `context`, which is not scored.

    Without `line_end` each is a fragment, and the line end that would close it is left out.
    """

    def __init__(self, predictor: Predictor, context: str = "", line_end: bool = True) -> None:
        self._predictor, self._model = predictor, predictor.model
        self._context, self._line_end = Context(predictor, context), line_end

    def source(self, source: Source, reader: Reader) -> Iterator[Scored]:
        """Score every token of one file. A line model takes each line as a record."""
        if self._model.lines or not reader.is_plain:
            return self._lines(source, reader)
        return self._stream(source, reader)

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
        return [Scored(record.file, record.line, 1, *found[record.text]) for record in records]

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
        scores = self._predictor.score(window)[0][places]
        return np.split(scores, np.cumsum([len(y) for y in ids[:-1]], dtype=int))

    def _lines(self, source: Source, reader: Reader) -> Iterator[Scored]:
        for group in reader.groups(source):
            records = [record for record in group if record.text]
            if isinstance(self._predictor, DynamicEvaluator):  # it learns from each line in turn
                for record in records:
                    yield from self.records([record])
            else:
                yield from self.records(records)

    def _stream(self, source: Source, reader: Reader) -> Iterator[Scored]:
        predictor, vocabulary = self._predictor, self._model.vocabulary
        state, before, line, t = self._context.state, self._context.last, 1, 1
        previous_text = ""
        whole = reader.text(source) if self._line_end else _without_line_end(reader.text(source))
        chunks = (c[n : n + BLOCK] for c in whole for n in range(0, len(c), BLOCK))
        for text in vocabulary.tokenizer.blocks(chunks):
            tokens = vocabulary.tokenizer.split(text)
            y = vocabulary.encode(tokens)
            scores = np.zeros((0, 1), predictor.kind)
            if len(y):  # to a word model, indentation alone has no tokens
                x = inputs_for(y, before)[:, None]  # (T, 1)
                window = Window(x, y[:, None], np.zeros(x.shape, bool))
                scores, state = predictor.score(window, state)
                before = y[-1]
            length = vocabulary.tokenizer.counted_length(text, previous_text)
            yield Scored(source.name, line, t, text, length, tokens, y, scores[:, 0])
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


class Summary(NamedTuple):
    """The score of whole files. docs/outputs.md explains the fields."""

    tokens: int
    characters: int
    unknown: int
    loss: float
    perplexity: float
    perplexity_known: float
    bits_per_char: float
    accuracy: float


@dataclass
class Sums:
    """How one predictor has done so far."""

    loss: float = 0
    known_loss: float = 0
    right: int = 0

    def add(self, scores: Array, ids: Array) -> None:
        """Count the scores of the tokens `ids`."""
        known = ids != UNK
        self.loss += float(scores["loss"].sum())
        self.known_loss += float(scores["loss"][known].sum())
        self.right += int(np.count_nonzero((scores["predicted"] == ids) & known))


class Totals:
    """Running sums, for the model and for a guess from token frequencies alone."""

    def __init__(self, model: ModelData) -> None:
        counts = model.vocabulary.counts + 1
        self._guess = np.zeros(len(counts), BEST)  # its scores for each token
        self._guess["loss"] = -np.log(counts / counts.sum())
        self._guess["predicted"] = counts.argmax()
        self._model, self._baseline = Sums(), Sums()
        self.tokens = self.characters = self.unknown = self._spelling = self._length = 0

    def add(self, part: Scored) -> None:
        """Count one more stretch of text."""
        spelling = part.spelling
        self.tokens += len(part.ids)
        self.characters += len(part.text)
        self._length += part.length
        self.unknown += len(spelling)
        self._spelling += sum(spelling.values())
        self._model.add(part.scores, part.ids)
        self._baseline.add(self._guess[part.ids], part.ids)

    def summary(self, baseline: bool = False) -> Summary:
        """The model's summary so far, or that of the guess from frequencies."""
        sums, n = self._baseline if baseline else self._model, self.tokens
        return Summary(
            tokens=n,
            characters=self.characters,
            unknown=self.unknown,
            loss=sums.loss / n,
            perplexity=exp(sums.loss / n),
            perplexity_known=exp(mean(sums.known_loss, n - self.unknown)),
            bits_per_char=(sums.loss / math.log(2) + self._spelling) / self._length,
            accuracy=sums.right / n,
        )
