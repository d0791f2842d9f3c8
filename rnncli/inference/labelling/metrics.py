"""Accuracy, precision, recall and F1 of a tagger or a classifier on labelled files."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from rnncli.inference.labelling.labeller import Labeller
from rnncli.inference.scoring.scores import TokenScore
from rnncli.nn.functional import Array
from rnncli.reading.inputs import Inputs
from rnncli.text.examples import Example, read_examples, tokens_of
from rnncli.text.label_notices import UnknownLabels, advise_on_numbered_tags
from rnncli.text.schemes import open_with_b, spans
from rnncli.text.span_tags import SpanTags

GROUP = 512  # examples graded together


class Evaluated(NamedTuple):
    """One labelled example, with the model's answer for it."""

    example: Example
    tokens: Sequence[str]
    log_p: Array  # (targets, labels)
    losses: list[float]  # infinite for a label that the model lacks
    predicted: list[str]


class LabelRow(NamedTuple):
    """How well one label, or one type of entity, was found. `support` is its true count."""

    label: str
    precision: float
    recall: float
    f1: float
    support: int


class LabelSummary(NamedTuple):
    """How well a tagger or a classifier did on labelled files."""

    examples: int
    targets: int
    loss: float  # over the targets whose label the model knows
    accuracy: float
    f1: float  # of exact spans for tags in a scheme, and otherwise the mean over labels
    labels: list[LabelRow]


def grade_each(labeller: Labeller, inputs: Inputs) -> Iterator[Evaluated]:
    """Label each example, and score the labels that it should have had.

    Tags are first converted to the model's scheme. At the end, a notice names the labels that
    the model lacks, and it is an error if the model lacks them all.
    """
    model = labeller.model
    examples = read_examples(inputs.read_as(inputs.options, model.task))
    index = {label: k for k, label in enumerate(model.labels)}
    unknown, span_tags = UnknownLabels(model.labels), SpanTags(labeller.tokens)
    while group := list(islice(examples, GROUP)):
        if model.task == "tag":
            group = [_in_scheme(span_tags.tagged(example), labeller) for example in group]
        tokenizer = model.vocabulary.tokenizer
        lines = [labeller.shortener.shorten(tokens_of(example, tokenizer)) for example in group]
        scores = labeller.log_probabilities(lines)
        for example, tokens, log_p in zip(group, lines, scores, strict=True):
            losses = [
                -log_p.item(t, index[label]) if label in index else math.inf
                for t, label in enumerate(example.labels)
            ]
            predicted = labeller.names(labeller.decode(log_p))
            unknown.add(example)
            yield Evaluated(example, tokens, log_p, losses, predicted)
    unknown.require_some_known()
    unknown.report(inputs.warn)
    span_tags.report(inputs.warn)
    if model.task == "tag":
        advise_on_numbered_tags(model.labels, inputs.options, inputs.warn)
    labeller.shortener.report(inputs.warn)


def _in_scheme(example: Example, labeller: Labeller) -> Example:
    tags = open_with_b(example.labels)
    return example._replace(labels=labeller.scheme.convert(tags) if labeller.scheme else tags)


def token_scores(labeller: Labeller, evaluated: Evaluated) -> Iterator[TokenScore]:
    """A tagger's row for each token. The scores are those of the right tag."""
    model, example = labeller.model, evaluated.example
    rows = zip(
        evaluated.tokens, evaluated.losses, evaluated.log_p, evaluated.predicted, strict=True
    )
    for t, (token, loss, log_p, predicted) in enumerate(rows):
        yield TokenScore(
            file=example.source.name,
            line=example.lines[t],
            t=t + 1,
            token=token,
            unknown=token not in model.vocabulary.index,
            probability=math.exp(-loss),
            loss=loss,
            bits=loss / math.log(2),
            entropy=-float(np.exp(log_p) @ log_p) / math.log(2),
            rank=1 + int(np.sum(log_p > -loss)),
            predicted=predicted,
        )


def grade(labeller: Labeller, inputs: Inputs) -> LabelSummary:
    """Add up the results of all the examples."""
    true, guessed, both = Counter[str](), Counter[str](), Counter[str]()
    examples = targets = right = known = 0
    loss = 0.0
    for one in grade_each(labeller, inputs):
        losses = list(filter(math.isfinite, one.losses))
        examples += 1
        targets += len(one.predicted)
        known += len(losses)
        loss += sum(losses)
        right += sum(a == b for a, b in zip(one.example.labels, one.predicted, strict=True))
        gold, found = (
            _items(one.example.labels, labeller.marks_spans),
            _items(one.predicted, labeller.marks_spans),
        )
        for counter, items in (true, gold), (guessed, found), (both, gold & found):
            counter.update(label for label, _, _ in items)
    rows = [_row(name, both[name], guessed[name], true[name]) for name in sorted(true | guessed)]
    if labeller.marks_spans:
        f1 = _row("", both.total(), guessed.total(), true.total()).f1
    else:
        f1 = sum(row.f1 for row in rows) / len(rows)
    mean_loss = loss / known if known else math.nan
    return LabelSummary(examples, targets, mean_loss, right / targets, f1, rows)


def _items(labels: Sequence[str], marks_spans: bool) -> set[tuple[str, int, int]]:
    """What f1 counts, with its place: each entity, or else each label."""
    return set(spans(labels)) if marks_spans else {(k, t, t + 1) for t, k in enumerate(labels)}


def _row(label: str, both: int, guessed: int, true: int) -> LabelRow:
    return LabelRow(
        label, both / max(1, guessed), both / max(1, true), 2 * both / max(1, guessed + true), true
    )
