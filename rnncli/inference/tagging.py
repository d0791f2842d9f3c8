"""Tagging and classifying raw text."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rnncli import limits
from rnncli.errors import RnncliError
from rnncli.inference.predictor import Predictor
from rnncli.model_data import ModelData
from rnncli.nn.functional import Array
from rnncli.text.batches import NO_TARGET
from rnncli.text.examples import pack_lines
from rnncli.text.records import Record
from rnncli.text.tokenizers import has_han

ROWS, TOKENS_AT_ONCE = 64, 8_192


class TokenSpan(NamedTuple):
    """A token, and where it is in its line."""

    text: str
    start: int  # in characters
    end: int


@dataclass(frozen=True)
class Entity:
    """A run of tagged tokens, such as a person's name, and where it is in its line."""

    type: str
    text: str
    start: int  # in characters
    end: int


@dataclass(frozen=True)
class Tagged:
    """A tagger's answer: a tag for each token, its probability, and the entities that they mark."""

    text: str
    tokens: list[str]
    tags: list[str]
    probabilities: list[float]
    entities: list[Entity]


@dataclass(frozen=True)
class Classified:
    """A classifier's answer: the likeliest label, and the probability of every label."""

    label: str | None  # None for a blank line
    probability: float | None
    text: str
    probabilities: dict[str, float]


class Labeller:
    """Runs a tagger or a classifier on many lines at once."""

    def __init__(self, model: ModelData, threads: int | None = None) -> None:
        if model.task == "lm":
            raise RnncliError(
                "This is a language model, and label needs a tagger or a classifier. "
                "Use rnncli sample or rnncli eval, or train with --task."
            )
        self.model, self._predictor = model, Predictor(model, threads)
        self.bio = model.task == "tag" and is_bio(model.labels)
        self._transition_mask = transition_mask(model.labels) if self.bio else None

    def log_probabilities(self, lines: Sequence[Sequence[str]]) -> list[Array]:
        """log ŷ for each line: (T, labels) from a tagger, (1, labels) from a classifier."""
        results = [np.zeros((0, len(self.model.labels)))] * len(lines)
        for group in _groups(lines):
            targets = [self.targets(len(lines[n])) for n in group]
            inputs = [self.model.features.encode(lines[n]) for n in group]
            window, places = pack_lines(list(zip(inputs, targets, strict=True)), ROWS)
            log_p = self._predictor.log_probabilities(window)[places]
            parts = np.split(log_p, np.cumsum([len(y) for y in targets])[:-1])
            for n, y, part in zip(group, targets, parts, strict=True):
                results[n] = part[y != NO_TARGET]
        return results

    def targets(self, T: int) -> Array:
        """0 at the steps of a line that get a label."""
        return np.where((np.arange(T) == T - 1) | (self.model.task == "tag"), 0, NO_TARGET)

    def decode(self, log_p: Array) -> list[int]:
        """The likeliest label for each row of log ŷ. Entity tags always form a valid sequence."""
        if self._transition_mask is None or not len(log_p):
            return list(log_p.argmax(axis=1).tolist())
        return viterbi(log_p, self._transition_mask)

    def split(self, text: str) -> list[TokenSpan]:
        """A tagger skips tabs and line ends, and spaces too unless it was trained on them."""
        tokenizer, skipped = self.model.vocabulary.tokenizer, []
        if self.model.task == "tag":
            skipped = ["\t", "\n"] if " " in self.model.vocabulary.index else [" ", "\t", "\n"]
        found = zip(tokenizer.split(text), tokenizer.spans(text), strict=True)
        return [TokenSpan(token, *span) for token, span in found if token not in skipped]

    def label(self, records: Sequence[Record]) -> list[Tagged | Classified]:
        """The answer for each record."""
        found = [self.split(record.text) for record in records]
        for record, line in zip(records, found, strict=True):
            if len(line) > limits.LABELLED_LINE:
                raise RnncliError(
                    f"{record.file}, line {record.line}: over {limits.LABELLED_LINE:,} tokens. "
                    "Put each sentence on a line of its own."
                )
        scores = self.log_probabilities([[token.text for token in line] for line in found])
        answers = zip(records, found, scores, strict=True)
        if self.model.task == "tag":
            return [self._tagged(record.text, line, log_p) for record, line, log_p in answers]
        return [self._classified(record.text, log_p) for record, _, log_p in answers]

    def needs_spaces(self, answer: Tagged | Classified) -> bool:
        """Whether a tagger of words was given a run of Chinese that is no one word."""
        known = self.model.vocabulary.index
        tokens = answer.tokens if isinstance(answer, Tagged) and " " not in answer.text else []
        return any(len(token) > 2 and token not in known and has_han(token) for token in tokens)

    def _classified(self, text: str, log_p: Array) -> Classified:
        if not len(log_p):
            return Classified(None, None, text, {})
        chances = dict(zip(self.model.labels, np.exp(log_p[0]).tolist(), strict=True))
        best = max(chances, key=chances.__getitem__)
        return Classified(best, chances[best], text, chances)

    def _tagged(self, text: str, line: list[TokenSpan], log_p: Array) -> Tagged:
        path = self.decode(log_p)
        tags = [self.model.labels[k] for k in path]
        chances = [math.exp(log_p[t, k]) for t, k in enumerate(path)]
        marked = []
        for kind, first, after in spans(tags) if self.bio else []:
            start, end = line[first].start, line[after - 1].end
            marked.append(Entity(kind, text[start:end], start, end))
        return Tagged(text, [token.text for token in line], tags, chances, marked)


def _groups(lines: Sequence[Sequence[str]]) -> Iterator[list[int]]:
    """The numbers of the lines that have tokens, about TOKENS_AT_ONCE tokens at a time."""
    group, size = [], 0
    for n, tokens in enumerate(lines):
        if tokens:
            group.append(n)
            size += len(tokens)
        if size >= TOKENS_AT_ONCE:
            yield group
            group, size = [], 0
    if group:
        yield group


def is_bio(labels: Sequence[str]) -> bool:
    """Whether the labels mark entities: B- begins one, I- is inside one, and O is outside."""
    return all(label == "O" or label.startswith(("B-", "I-")) for label in labels)


def transition_mask(labels: Sequence[str]) -> Array:
    """(previous, next): -∞ where I-X would follow anything but B-X or I-X. Last row: the start."""
    valid = [[not b.startswith("I-") or a[1:] == b[1:] for b in labels] for a in (*labels, "O")]
    return np.where(valid, 0, -np.inf)


def viterbi(log_p: Array, mask: Array) -> list[int]:
    """The sequence with the highest Σ_t log ŷ<t> that crosses no barrier."""
    best, came_from = log_p[0] + mask[-1], []
    for row in log_p[1:]:
        options = best[:, None] + mask[:-1]
        came_from.append(options.argmax(axis=0))
        best = options.max(axis=0) + row
    path = [int(best.argmax())]
    for choices in reversed(came_from):
        path.append(int(choices[path[-1]]))
    return path[::-1]


def spans(tags: Sequence[str]) -> list[tuple[str, int, int]]:
    """(type, first token, one past the last). A stray I- opens one, as in seqeval."""
    found: list[tuple[str, int, int]] = []
    for t, tag in enumerate(tags):
        if tag.startswith("I-") and found and found[-1][::2] == (tag[2:], t):
            found[-1] = (tag[2:], found[-1][1], t + 1)
        elif tag.startswith(("B-", "I-")):
            found.append((tag[2:], t, t + 1))
    return found
