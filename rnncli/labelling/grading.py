"""How good a tagger or a classifier is: its accuracy and F1, its mistakes and its calibration."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from rnncli.errors import RnncliError, UsageError, short
from rnncli.labelling.checks import UnknownLabels, advise_on_numbered_tags
from rnncli.labelling.examples import Example, SpanTags, read_examples, tokens_of
from rnncli.labelling.explain import log_complement
from rnncli.labelling.labeller import Labeller
from rnncli.labelling.schemes import open_with_b, spans
from rnncli.nn.functional import Array, Params
from rnncli.nn.heads import LabelSets
from rnncli.predictor import NotFinite, Predictor, quiet
from rnncli.reading.inputs import Inputs
from rnncli.reading.record import joined
from rnncli.scoring.scores import TokenScore
from rnncli.text.batches import Window

GROUP = 512  # examples graded together
SEPARATORS = ",;| "  # that often stand between the labels in a cell


class Evaluated(NamedTuple):
    """One labelled example, with the model's answer for it."""

    example: Example
    tokens: Sequence[str]
    log_p: Array  # (targets, labels)
    losses: list[float]  # infinite for a label that the model lacks
    predicted: list[str]  # the likeliest for each target, or all that a multi-label model gives
    probabilities: list[float]  # of those
    answered: Sequence[str | None]  # the same labels, with None where the model is too unsure


class Outcome(NamedTuple):
    """A true label and the answer for it. An entity or one of several labels may lack either."""

    label: str | None
    predicted: str | None
    probability: float  # of the answer
    first: int = 0  # a tagger's tokens
    after: int = 1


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
    coverage: float  # the share of the targets that got an answer
    micro_f1: float
    macro_f1: float


def grade_each(labeller: Labeller, inputs: Inputs) -> Iterator[Evaluated]:
    """Label each example, and score the labels that it should have had.

    Tags are first converted to the model's scheme. At the end, a notice names the labels that
    the model lacks, and it is an error if the model lacks them all.
    """
    model = labeller.model
    if inputs.options.multi_label and not labeller.multi_label:
        raise UsageError("--multi-label does not go with a model that was trained without it.")
    options = replace(inputs.options, multi_label=True) if labeller.multi_label else inputs.options
    examples = read_examples(inputs.read_as(options, model.task))
    index = {label: k for k, label in enumerate(model.labels)}
    unknown, span_tags = UnknownLabels(model.labels), SpanTags(labeller.tokens)
    while group := list(islice(examples, GROUP)):
        if model.task == "tag":
            group = [_in_scheme(span_tags.tagged(example), labeller) for example in group]
        tokenizer = model.vocabulary.tokenizer
        lines = [labeller.shortener.shorten(tokens_of(example, tokenizer)) for example in group]
        scores = labeller.log_probabilities(lines)
        for example, tokens, log_p in zip(group, lines, scores, strict=True):
            if labeller.multi_label and options.label_separator is None:
                _refuse_joined_labels(example, index)
            unknown.add(example)
            yield _evaluated(labeller, index, example, tokens, log_p)
    unknown.require_some_known()
    unknown.report(inputs.warn)
    span_tags.report(inputs.warn)
    if model.task == "tag":
        advise_on_numbered_tags(model.labels, inputs.options, inputs.warn)
    labeller.shortener.report(inputs.warn)


def _refuse_joined_labels(example: Example, index: dict[str, int]) -> None:
    """A label that is several of the model's own, with a mark between them, was never split."""
    for label, mark in product(example.labels, SEPARATORS):
        if label not in index and all(part.strip() in index for part in label.split(mark)):
            raise RnncliError(
                f"{example.source}, line {example.lines[0]}: {short(label)} is several labels "
                f'in one. To split them, add --label-separator "{mark}".'
            )


def _evaluated(
    labeller: Labeller, index: dict[str, int], example: Example, tokens: Sequence[str], log_p: Array
) -> Evaluated:
    if labeller.multi_label:  # the loss adds up a yes or a no for each of the model's labels
        true, given = [index[k] for k in example.labels if k in index], labeller.likely(log_p[0])
        log_right = log_complement(log_p[0])
        log_right[true] = log_p[0, true]
        labels, chances = labeller.names(given), np.exp(log_p[0, given]).tolist()
        return Evaluated(example, tokens, log_p, [-float(log_right.sum())], labels, chances, labels)
    losses = [
        -log_p.item(t, index[label]) if label in index else math.inf
        for t, label in enumerate(example.labels)
    ]
    labels, chances = labeller.best(log_p)
    answered = labeller.answered(labels, chances)
    return Evaluated(example, tokens, log_p, losses, labels, chances, answered)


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


def outcomes(labeller: Labeller, one: Evaluated) -> list[Outcome]:
    """What F1 counts in one example: its entities, its several labels, or its answered targets."""
    if labeller.marks_spans:
        return _entity_outcomes(one)
    if labeller.multi_label:
        return _label_outcomes(one, labeller.model.labels)
    rows = enumerate(zip(one.example.labels, one.answered, one.probabilities, strict=True))
    return [Outcome(true, given, p, t, t + 1) for t, (true, given, p) in rows if given is not None]


def _entity_outcomes(one: Evaluated) -> list[Outcome]:
    """Two entities are paired if they have the same ends. One is as sure as its least sure tag."""
    true, found = (
        {(first, after): kind for kind, first, after in spans([tag or "O" for tag in tags])}
        for tags in (one.example.labels, one.answered)
    )
    return [
        Outcome(true.get(ends), found.get(ends), min(one.probabilities[slice(*ends)]), *ends)
        for ends in sorted(true | found)
    ]


def _label_outcomes(one: Evaluated, known: list[str]) -> list[Outcome]:
    """A label that was missed has the probability that the model gave to its absence."""
    true, given = one.example.labels, zip(one.predicted, one.probabilities, strict=True)
    return [Outcome(label if label in true else None, label, p) for label, p in given] + [
        Outcome(
            label, None, -math.expm1(one.log_p[0, known.index(label)]) if label in known else 1.0
        )
        for label in dict.fromkeys(true)
        if label not in one.predicted
    ]


def grade(labeller: Labeller, inputs: Inputs) -> LabelSummary:
    """Add up the results of all the examples. Loss and accuracy are those of what was answered."""
    true, guessed, both = Counter[str | None](), Counter[str | None](), Counter[str | None]()
    examples = targets = answered = graded = right = known = 0
    loss = 0.0
    for one in grade_each(labeller, inputs):
        examples += 1
        if labeller.multi_label:  # the whole set of labels is one target
            marks, losses = [set(one.predicted) == set(one.example.labels)], one.losses
            targets, answered = targets + 1, answered + bool(one.predicted)
        else:
            kept = [t for t, label in enumerate(one.answered) if label is not None]
            marks = [one.answered[t] == one.example.labels[t] for t in kept]
            losses = [one.losses[t] for t in kept if math.isfinite(one.losses[t])]
            targets, answered = targets + len(one.answered), answered + len(kept)
        graded, right = graded + len(marks), right + sum(marks)
        known, loss = known + len(losses), loss + sum(losses)
        for label, predicted, *_ in outcomes(labeller, one):
            true[label] += 1
            guessed[predicted] += 1
            both[label] += label == predicted
    del true[None], guessed[None]
    names = sorted(name for name in true | guessed if name is not None)
    rows = [_row(name, both[name], guessed[name], true[name]) for name in names]
    micro = _row("", both.total(), guessed.total(), true.total()).f1 if graded else math.nan
    macro = _mean(sum(row.f1 for row in rows), len(rows))
    f1, accuracy = micro if labeller.marks_spans else macro, _mean(right, graded)
    coverage = _mean(answered, targets)
    return LabelSummary(
        examples, targets, _mean(loss, known), accuracy, f1, rows, coverage, micro, macro
    )


def _mean(total: float, count: int) -> float:
    return total / count if count else math.nan


def _row(label: str, both: int, guessed: int, true: int) -> LabelRow:
    return LabelRow(
        label, both / max(1, guessed), both / max(1, true), 2 * both / max(1, guessed + true), true
    )


class Mistake(NamedTuple):
    """One wrong example, tag or entity."""

    file: str
    line: int
    label: str | None  # None if there should have been no answer
    predicted: str | None  # None if the label was missed
    probability: float  # how sure the model was of its answer
    text: str
    sentence: str | None  # in which a tagger met that text


class Confusion(NamedTuple):
    """How often one true label got one answer. None stands for no entity."""

    label: str | None
    predicted: str | None
    count: int  # type: ignore[assignment]  # it hides the method of a tuple


def mistakes(labeller: Labeller, inputs: Inputs) -> list[Mistake]:
    """Every wrong answer, with the surest first."""
    found = []
    for one in grade_each(labeller, inputs):
        example = one.example
        wrong = [each for each in outcomes(labeller, one) if each.label != each.predicted]
        sentence = joined(example.text) if wrong and isinstance(example.text, list) else None
        for label, predicted, probability, first, after in wrong:
            text = (
                example.text if isinstance(example.text, str) else joined(example.text[first:after])
            )
            where = example.source.name, example.lines[first]
            found.append(Mistake(*where, label, predicted, probability, text, sentence))
    return sorted(found, key=lambda mistake: -mistake.probability)


def confusion(labeller: Labeller, inputs: Inputs) -> list[Confusion]:
    """The cells of the confusion matrix that are not zero, in the order of their labels."""
    if labeller.multi_label:
        raise UsageError(
            "--confusion does not go with a multi-label classifier, since it does not choose "
            "one label in place of another. Use --errors to see the wrong and the missed labels."
        )
    counts = Counter(
        (outcome.label, outcome.predicted)
        for one in grade_each(labeller, inputs)
        for outcome in outcomes(labeller, one)
    )
    pairs = sorted(counts, key=lambda pair: [(name is None, name) for name in pair])
    return [Confusion(*pair, counts[pair]) for pair in pairs]


LOGIT_SCALES = np.geomspace(1, 0.2, 17).tolist()  # that are tried. The first changes nothing


@quiet
def scaled_losses(predictor: Predictor, window: Window, label_sets: LabelSets) -> list[float]:
    """The window's mean loss at each of LOGIT_SCALES."""
    try:
        return predictor.scaled_losses(window, LOGIT_SCALES, label_sets)
    except NotFinite:  # the trainer reports this as a divergence
        return [math.nan] * len(LOGIT_SCALES)


def calibrated(params: Params, losses: Sequence[float]) -> tuple[float, Params]:
    """The lowest of the losses at LOGIT_SCALES, and the weights with that scale."""
    loss, scale = min(zip(losses, LOGIT_SCALES, strict=True))
    return loss, params | {name: scale * params[name] for name in ("W_ya", "b_y")}
