"""The scores of a stretch of text, as a whole and token by token."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rnncli.model_data import ModelData
from rnncli.nn.functional import Array
from rnncli.text.tokenizers import LINE_END, UNK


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
    given: str  # the text as it came. A stream's may run ahead of `text`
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
