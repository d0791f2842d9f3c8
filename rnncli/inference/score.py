"""Scoring text with a language model: as a stream, or a line at a time."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rnncli.inference.adapt import Adapter
from rnncli.inference.windows import BEST, Scorer
from rnncli.model import ModelData
from rnncli.nn.arrays import Array
from rnncli.text.batches import Window, inputs_for, pack_texts
from rnncli.text.read import Source, cleaned
from rnncli.text.records import Record, read_records
from rnncli.text.tokenizer import LINE_END, UNK

BLOCK = 8_192  # characters of a stream between reports
ROWS = 128  # that lines are packed into


class LineScore(NamedTuple):
    log_prob: float
    tokens: int
    unknown: int
    perplexity: float
    bits: float
    bits_per_char: float
    text: str


class TokenScore(NamedTuple):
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
    tokens: Sequence[str]
    ids: Array
    scores: Array

    @property
    def bits(self) -> Array:
        """Each token's cost. An unknown one also pays 8 bits a byte, to be spelt out."""
        bits: Array = self.scores["loss"] / math.log(2)
        for n in np.flatnonzero(self.ids == UNK).tolist():
            bits[n] += 8 * len(self.tokens[n].encode())
        return bits

    def line_score(self) -> LineScore:
        loss, bits, n = float(self.scores["loss"].sum()), float(self.bits.sum()), len(self.ids)
        unknown = n - int(np.count_nonzero(self.ids))
        return LineScore(
            -loss, n, unknown, exp(loss / n), bits, bits / len(self.text), self.text[:-1]
        )

    def token_scores(self, model: ModelData) -> Iterator[TokenScore]:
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
    return math.exp(x) if x < 700 else math.inf


def score_source(
    model: ModelData, source: Source, kind: np.dtype = BEST, adapt: bool = False
) -> Iterator[Scored]:
    """Every token of one file, from a<0>."""
    scorer = Adapter(model, kind) if adapt else Scorer(model, kind=kind)
    if model.lines:
        for group in read_records(source):
            group = [record for record in group if record.text]
            for records in ([record] for record in group) if adapt else [group]:
                yield from score_records(scorer, records)
        return
    tokenizer, state, before, line, t = model.vocabulary.tokenizer, None, LINE_END, 1, 1
    chunks = (c[n : n + BLOCK] for c in cleaned(source.chunks()) for n in range(0, len(c), BLOCK))
    for text in tokenizer.blocks(chunks):
        tokens = tokenizer.split(text)
        y = model.vocabulary.encode(tokens)
        scores = np.zeros((0, 1), kind)
        if len(y):  # to a word model, indentation alone has no tokens
            window = Window(inputs_for(y, before)[:, None], y[:, None], np.zeros((len(y), 1), bool))
            (scores, state), before = scorer.score(window, state), y[-1]
        yield Scored(source.name, line, t, text, tokens, y, scores[:, 0])
        ends = np.flatnonzero(y == LINE_END)
        line, t = line + len(ends), len(y) - int(ends[-1]) if len(ends) else t + len(y)


def score_records(scorer: Scorer, records: Sequence[Record]) -> list[Scored]:
    """Each record from a<0>, all in one batch. Equal texts are scored once."""
    if not records:
        return []
    model = scorer.model
    texts = {record.text: record.text + "\n" for record in records}
    if model.lines:  # it skips the blank lines inside a text
        texts = {key: "\n".join(filter(None, key.split("\n"))) + "\n" for key in texts}
    tokens = [model.vocabulary.tokenizer.split(text) for text in texts.values()]
    ids = [model.vocabulary.encode(line) for line in tokens]
    window, places = pack_texts(ids, model.lines, ROWS)
    scores = np.split(scorer.score(window)[0][places], np.cumsum([len(y) for y in ids]))
    found = dict(zip(texts, zip(texts.values(), tokens, ids, scores, strict=False), strict=True))
    return [Scored(record.file, record.line, 1, *found[record.text]) for record in records]


class Summary(NamedTuple):
    tokens: int
    characters: int
    unknown: int
    loss: float
    perplexity: float
    perplexity_known: float
    bits_per_char: float
    accuracy: float


class Totals:
    """Running sums, for the model and for a guess from token frequencies alone."""

    def __init__(self, model: ModelData) -> None:
        counts = model.vocabulary.counts + 1
        self._guess = np.zeros(len(counts), BEST)
        self._guess["loss"], self._guess["predicted"] = (
            -np.log(counts / counts.sum()),
            counts.argmax(),
        )
        self._sums = np.zeros((2, 4))
        self.tokens = self.characters = self.unknown = 0

    def add(self, part: Scored) -> None:
        known = part.ids != UNK
        self.tokens += len(known)
        self.characters += len(part.text)
        self.unknown += len(known) - int(known.sum())
        spelling = part.bits.sum() - part.scores["loss"].sum() / math.log(2)
        for sums, scores in zip(self._sums, (part.scores, self._guess[part.ids]), strict=True):
            loss = scores["loss"]
            sums += (
                loss.sum(),
                loss @ known,
                spelling,
                np.sum((scores["predicted"] == part.ids) & known),
            )

    def summary(self, baseline: bool = False) -> Summary:
        loss, known, spelling, right = self._sums[int(baseline)].tolist()
        n, bits = self.tokens, loss / math.log(2) + spelling
        perplexities = exp(loss / n), exp(known / (n - self.unknown))
        return Summary(
            n,
            self.characters,
            self.unknown,
            loss / n,
            *perplexities,
            bits / self.characters,
            right / n,
        )
