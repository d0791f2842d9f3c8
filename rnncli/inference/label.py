"""Tagging and classifying raw text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rnncli import limits
from rnncli.errors import RnncliError
from rnncli.inference import entities
from rnncli.inference.windows import Scorer
from rnncli.model import ModelData
from rnncli.nn.arrays import Array
from rnncli.text.batches import NO_TARGET
from rnncli.text.examples import pack_lines
from rnncli.text.records import Record
from rnncli.text.tokenizer import has_han

ROWS, TOKENS_AT_ONCE = 64, 8_192


@dataclass(frozen=True)
class Entity:
    type: str
    text: str
    start: int  # in characters
    end: int


@dataclass(frozen=True)
class Tagged:
    text: str
    tokens: list[str]
    tags: list[str]
    probabilities: list[float]
    entities: list[Entity]


@dataclass(frozen=True)
class Classified:
    label: str | None  # None for a blank line
    probability: float | None
    text: str
    probabilities: dict[str, float]


class Labeller:
    def __init__(self, model: ModelData) -> None:
        if model.task == "lm":
            raise RnncliError(
                "This is a language model, and label needs a tagger or a classifier. "
                "Use rnncli sample or rnncli eval, or train with --task."
            )
        self.model, self._scorer = model, Scorer(model)
        self.bio = model.task == "tag" and entities.is_bio(model.labels)
        self._barriers = entities.barriers(model.labels) if self.bio else None

    def log_probabilities(self, lines: Sequence[Sequence[str]]) -> list[Array]:
        """log ŷ for each line: (T, labels) from a tagger, (1, labels) from a classifier."""
        results = [np.zeros((0, len(self.model.labels)))] * len(lines)
        filled = [n for n, tokens in enumerate(lines) if tokens]
        groups = np.cumsum([len(lines[n]) for n in filled]) // TOKENS_AT_ONCE
        for group in np.split(np.array(filled, int), np.flatnonzero(np.diff(groups)) + 1):
            encoded = [
                (self.model.features.encode(lines[n]), self.targets(len(lines[n]))) for n in group
            ]
            if encoded:
                window, places = pack_lines(encoded, ROWS)
                log_p = self._scorer.log_probabilities(window)[places]
                parts = np.split(log_p, np.cumsum([len(y) for _, y in encoded]))
                for n, (_, y), part in zip(group, encoded, parts, strict=False):
                    results[n] = part[y != NO_TARGET]
        return results

    def targets(self, T: int) -> Array:
        """0 at the steps of a line that get a label."""
        return np.where((np.arange(T) == T - 1) | (self.model.task == "tag"), 0, NO_TARGET)

    def decode(self, log_p: Array) -> list[int]:
        if self._barriers is None or not len(log_p):
            return list(log_p.argmax(axis=1).tolist())
        return entities.viterbi(log_p, self._barriers)

    def split(self, text: str) -> list[tuple[str, tuple[int, int]]]:
        """Tokens and their spans. A tagger that was never shown a space skips spaces."""
        tokenizer, known = self.model.vocabulary.tokenizer, self.model.vocabulary.index
        found = zip(tokenizer.split(text), tokenizer.spans(text), strict=True)
        skipped = {" ", "\t", "\n"} - (known.keys() & {" "}) if self.model.task == "tag" else set()
        return [(token, span) for token, span in found if token not in skipped]

    def label(self, records: Sequence[Record]) -> list[Tagged | Classified]:
        found = [self.split(record.text) for record in records]
        for record, line in zip(records, found, strict=True):
            if len(line) > limits.LABELLED_LINE:
                raise RnncliError(
                    f"{record.file}, line {record.line}: over {limits.LABELLED_LINE:,} tokens. "
                    "Put each sentence on a line of its own."
                )
        scores = self.log_probabilities([[token for token, _ in line] for line in found])
        return list(map(self._answer, (record.text for record in records), found, scores))

    def needs_spaces(self, answer: Tagged | Classified) -> bool:
        """Whether a tagger of words was given a run of Chinese that is no one word."""
        known = self.model.vocabulary.index
        tokens = answer.tokens if isinstance(answer, Tagged) and " " not in answer.text else []
        return any(len(token) > 2 and token not in known and has_han(token) for token in tokens)

    def _answer(
        self, text: str, line: list[tuple[str, tuple[int, int]]], log_p: Array
    ) -> Tagged | Classified:
        labels, path = self.model.labels, self.decode(log_p)
        tags, chances = (
            [labels[k] for k in path],
            [math.exp(log_p[t, k]) for t, k in enumerate(path)],
        )
        if self.model.task == "classify":
            every = dict(zip(labels, np.exp(log_p).ravel().tolist(), strict=False))
            return (
                Classified(tags[0], chances[0], text, every)
                if line
                else Classified(None, None, text, {})
            )
        marked = []
        for kind, first, last in entities.spans(tags) if self.bio else []:
            start, end = line[first][1][0], line[last - 1][1][1]
            marked.append(Entity(kind, text[start:end], start, end))
        return Tagged(text, [token for token, _ in line], tags, chances, marked)
