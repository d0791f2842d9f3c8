"""The surprisal of each space-separated word, from a model of any level."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rnncli.inference.scoring.boundary import SEPARATORS
from rnncli.inference.scoring.scores import Scored
from rnncli.reading.record import Record
from rnncli.text.tokenizers import UNK, Tokenizer


class WordScore(NamedTuple):
    """The score of one word or line end, and where it is. docs/outputs.md explains the fields."""

    file: str
    line: int
    word: str
    start: int
    end: int
    unknown: bool
    loss: float
    surprisal: float


class WordSums:
    """Adds tokens' losses up into words. A word may go on from one stretch of text to the next."""

    def __init__(self, tokenizer: Tokenizer, file: str, line: int = 1) -> None:
        self._tokenizer, self._file, self._line = tokenizer, file, line
        self._column = 0  # the characters of the line so far
        self._spaces = ""  # that ended the last stretch, and were no token
        self._letters: list[str] = []  # of the word so far,
        self._loss, self._unknown = 0.0, False  # with its loss, which includes the space before it

    def add(self, part: Scored) -> Iterator[WordScore]:
        """The words and line ends that this stretch completes."""
        losses, boundaries = part.scores["loss"].tolist(), part.scores["boundary"].tolist()
        tokens = zip(self._texts(part), part.ids.tolist(), losses, boundaries, strict=True)
        for text, index, loss, boundary in tokens:
            if self._letters and text.startswith(SEPARATORS):
                self._loss += boundary
                loss -= boundary
                yield self._take_word()
            self._column += len(text)
            self._loss += loss
            self._unknown |= index == UNK
            if letters := text.lstrip(" \t"):
                self._letters.append(letters)
            if letters == "\n":
                yield self._take_word()
                self._line, self._column = self._line + 1, 0

    def close(self) -> list[WordScore]:
        """The last word of a fragment, which has no boundary after it."""
        return [self._take_word()] if self._letters else []

    def _texts(self, part: Scored) -> Iterator[str]:
        """Each token as it is written, with the spaces before it that a word model passes over."""
        done = 0
        for _, end in self._tokenizer.spans(part.text):
            yield self._spaces + part.text[done:end]
            self._spaces, done = "", end
        self._spaces += part.text[done:]

    def _take_word(self) -> WordScore:
        word, end, loss, unknown = "".join(self._letters), self._column, self._loss, self._unknown
        self._letters, self._loss, self._unknown = [], 0.0, False
        start, bits = end - len(word), loss / math.log(2)
        return WordScore(self._file, self._line, word, start, end, unknown, loss, bits)


def record_words(record: Record, scored: Scored, tokenizer: Tokenizer) -> list[WordScore]:
    """The words of a whole line or record. Their offsets are in its text, line ends and all."""
    sums = WordSums(tokenizer, record.file, record.line)
    words = [*sums.add(scored), *sums.close()]
    if "\n" not in record.text:
        return words
    text, end, placed = record.text + "\n", 0, []
    for word in words:
        start = text.index(word.word, end)
        end = start + len(word.word)
        placed.append(word._replace(line=record.line, start=start, end=end))
    return placed


def file_words(
    parts: Iterable[Scored], tokenizer: Tokenizer, are_lines: bool
) -> Iterator[list[WordScore]]:
    """The words that each stretch of a file completes. A line model's stretches are whole lines."""
    sums = None
    for part in parts:
        if sums is None or are_lines:
            sums = WordSums(tokenizer, part.file, part.line)
        yield [*sums.add(part), *(sums.close() if are_lines else [])]
    if sums:
        yield sums.close()
