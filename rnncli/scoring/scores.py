"""The scores of a stretch of text, as a whole and token by token."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from rnncli.formats.fields import Text
from rnncli.model_data import ModelData
from rnncli.nn.functional import Array
from rnncli.scoring.repeats import repeated_shares
from rnncli.text.tokenizers import LINE_END, UNK


class LineScore(NamedTuple):
    """The score of one text, with the line end after it. docs/scoring.md explains the fields."""

    log_prob: float
    tokens: int
    unknown: int
    perplexity: float | None
    bits: float
    bits_per_char: float
    text: str
    repeated: float


class TokenScore(NamedTuple):
    """The score of one token, and where it is. docs/scoring.md explains the fields."""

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
    given: str  # the text as it came. A stream's may run ahead of `text`
    text: str
    length: int  # the characters that bits_per_char divides by
    tokens: Sequence[str]
    ids: Array
    scores: Array

    @property
    def spelling(self) -> dict[int, int]:
        """For the place of each unknown token, the bits that spell it out."""
        places = (self.ids == UNK).nonzero()[0].tolist()
        return {n: spelling_bits(self.tokens[n]) for n in places}

    @property
    def bits(self) -> Array:
        """Each token's cost, with its spelling if it is unknown."""
        bits: Array = self.scores["loss"] / math.log(2)
        for n, more in self.spelling.items():
            bits[n] += more
        return bits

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


@dataclass(frozen=True)
class ScoredRecords:
    """The scores of several records. Each distinct text is here once, and they lie end to end."""

    records: Sequence[Text]
    which: list[int]  # the number of each record's text
    shown: list[str]
    texts: list[str]  # as they were scored, without the direction marks that the model lacks
    lengths: list[int]  # the characters that bits_per_char divides by
    tokens: list[Sequence[str]]
    edges: Array  # where each text starts in `ids` and `scores`, and where the last one ends
    ids: Array
    scores: Array

    def parts(self) -> list[Scored]:
        """Each record's tokens with their scores."""
        spans = [slice(*ends) for ends in pairwise(self.edges.tolist())]
        return [
            Scored(
                r.file,
                r.line,
                1,
                r.given,
                self.texts[n],
                self.lengths[n],
                self.tokens[n],
                self.ids[spans[n]],
                self.scores[spans[n]],
            )
            for r, n in zip(self.records, self.which, strict=True)
        ]

    def sums(self) -> dict[str, Array]:
        """The numbers of a `LineScore`, for each record. All the texts are summed at once."""
        count, tokens = len(self.texts), np.diff(self.edges)
        owner = np.repeat(np.arange(count), tokens)  # of each token
        loss = np.bincount(owner, self.scores["loss"], count)
        places = np.flatnonzero(self.ids == UNK)
        owners, within = owner[places], places - self.edges[owner[places]]
        pairs = zip(owners.tolist(), within.tolist(), strict=True)
        spelling = np.bincount(owners, [spelling_bits(self.tokens[n][t]) for n, t in pairs], count)
        unknown, bits = np.bincount(owners, minlength=count), loss / math.log(2) + spelling
        with np.errstate(all="ignore"):  # a fragment may be empty, and a perplexity infinite
            perplexity, per_char = np.exp(loss / tokens), bits / self.lengths
        line_ends = np.bincount(owner[self.ids == LINE_END], minlength=count)
        perplexity = perplexity.astype(object)
        perplexity[is_mostly_unknown(unknown, tokens - line_ends)] = None
        columns = 0.0 - loss, tokens, unknown, perplexity, bits, per_char
        which = np.array(self.which, int)
        return {name: c[which] for name, c in zip(LineScore._fields, columns, strict=False)}

    def line_scores(self) -> list[LineScore]:
        """The scores of each record."""
        texts = [self.shown[n].removesuffix("\n") for n in self.which]
        columns = [column.tolist() for column in self.sums().values()]
        return list(map(LineScore, *columns, texts, repeated_shares(texts).tolist()))


def is_mostly_unknown(unknown: Any, tokens: Any) -> Any:
    """Whether a perplexity would flatter the text, since <UNK> is far cheaper than a rare token."""
    return 2 * unknown > tokens


def spelling_bits(token: str) -> int:
    """What it costs to spell out an unknown token: 8 bits for each byte."""
    return 8 * len(token.encode())


def exp(x: float) -> float:
    """exp(x), or infinity where that would overflow."""
    return math.inf if x >= 700 else math.exp(x)


def mean(total: float, count: int) -> float:
    """total / count, or NaN if nothing was counted, as in a fragment that is empty."""
    return total / count if count else math.nan
