"""Grading a tagger or a classifier against labelled files."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from rnncli.inference import entities
from rnncli.inference.label import Labeller
from rnncli.inference.score import TokenScore
from rnncli.nn.arrays import Array
from rnncli.text.examples import tokens_of
from rnncli.text.labelled import Example


class Graded(NamedTuple):
    example: Example
    tokens: Sequence[str]
    log_p: Array  # (targets, labels)
    predicted: list[str]


class LabelRow(NamedTuple):
    label: str
    precision: float
    recall: float
    f1: float
    support: int


class LabelSummary(NamedTuple):
    examples: int
    targets: int
    loss: float  # over the targets whose label the model knows
    accuracy: float
    f1: float  # of exact spans for BIO tags, and otherwise the mean over labels
    labels: list[LabelRow]


def grade(labeller: Labeller, examples: Iterable[Example]) -> Iterator[Graded]:
    model, examples = labeller.model, iter(examples)
    while group := list(islice(examples, 512)):
        lines = [tokens_of(example, model.vocabulary.tokenizer) for example in group]
        for example, tokens, log_p in zip(
            group, lines, labeller.log_probabilities(lines), strict=True
        ):
            yield Graded(example, tokens, log_p, [model.labels[k] for k in labeller.decode(log_p)])


def token_scores(labeller: Labeller, graded: Graded) -> Iterator[tuple[TokenScore, str]]:
    """A tagger's row for each token, and the right tag, whose scores they are."""
    model, example = labeller.model, graded.example
    rows = zip(graded.tokens, example.labels, graded.log_p, graded.predicted, strict=True)
    for t, (token, tag, log_p, predicted) in enumerate(rows, 1):
        loss = -float(log_p[model.labels.index(tag)]) if tag in model.labels else math.inf
        entropy, rank = -float(np.exp(log_p) @ log_p) / math.log(2), 1 + int(np.sum(log_p > -loss))
        where = example.source.name, example.line + t - 1, t
        numbers = math.exp(-loss), loss, loss / math.log(2), entropy, rank
        unknown = token not in model.vocabulary.index
        yield TokenScore._make([*where, token, unknown, *numbers, predicted]), tag


def summarize(labeller: Labeller, graded: Iterable[Graded]) -> LabelSummary:
    index = {label: k for k, label in enumerate(labeller.model.labels)}
    true, guessed, both = Counter[str](), Counter[str](), Counter[str]()
    examples = targets = right = known = 0
    loss = 0.0
    for example, _, log_p, predicted in graded:
        losses = [-log_p[t, index[tag]] for t, tag in enumerate(example.labels) if tag in index]
        examples, targets = examples + 1, targets + len(predicted)
        loss, known = loss + float(sum(losses)), known + len(losses)
        right += sum(a == b for a, b in zip(example.labels, predicted, strict=True))
        gold, found = (
            set(entities.spans(tags))
            if labeller.bio
            else {(tag, t, t) for t, tag in enumerate(tags)}
            for tags in (example.labels, predicted)
        )
        for counter, items in (true, gold), (guessed, found), (both, gold & found):
            counter.update(label for label, _, _ in items)
    rows = [_row(name, both[name], guessed[name], true[name]) for name in sorted(true | guessed)]
    overall = _row("", both.total(), guessed.total(), true.total())
    f1 = overall.f1 if labeller.bio else sum(row.f1 for row in rows) / len(rows)
    return LabelSummary(
        examples, targets, loss / known if known else math.nan, right / targets, f1, rows
    )


def _row(label: str, both: int, guessed: int, true: int) -> LabelRow:
    return LabelRow(
        label, both / max(1, guessed), both / max(1, true), 2 * both / max(1, guessed + true), true
    )
