"""How good a tagger or a classifier is: its accuracy and F1, its mistakes and its calibration."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import NamedTuple, Self

import numpy as np

from rnncli.errors import UsageError
from rnncli.formats.conll import joined
from rnncli.formats.inputs import Inputs
from rnncli.labelling.checks import UnknownLabels, refuse_joined_labels, spelling
from rnncli.labelling.examples import Example, read_as_in_training, read_examples, tokens_of
from rnncli.labelling.explain import log_complement
from rnncli.labelling.labeller import Labeller, LabelOptions
from rnncli.labelling.schemes import open_with_b, spans
from rnncli.labelling.spans import SpanTags
from rnncli.model_data import ModelData
from rnncli.nn.functional import Array, Params
from rnncli.nn.heads import LabelSets
from rnncli.options import OutputOptions, PredictOptions, ReadOptions, flag, option, same_as
from rnncli.predictor import NotFinite, Predictor, quiet
from rnncli.scoring.scores import TokenScore
from rnncli.serialize import Row
from rnncli.text.batches import Window

GROUP = 512  # examples graded together
GRADES = "Taggers and classifiers"


@dataclass(frozen=True)
class GradeOptions(ReadOptions):
    """What `eval` gives for a tagger or a classifier, in place of its grades."""

    errors: bool = option(
        bool, "Give each wrong example or entity a row, with the surest first.", GRADES, False
    )
    confusion: bool = option(
        bool, "Count how often each true label got each answer.", GRADES, False
    )
    per_token: bool = option(bool, "Give each of a tagger's tokens a row.", GRADES, False)
    summary: bool = option(bool, "Give the grades, as by default.", GRADES, False)
    min_probability: float | None = same_as(LabelOptions, "min_probability", GRADES)
    threads: int | None = same_as(PredictOptions, "threads", GRADES)
    precision: str | None = same_as(PredictOptions, "precision", GRADES)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse_with("errors", "confusion", "summary")
        self.refuse_with("per_token", "errors", "confusion", "min_probability", "summary")

    @classmethod
    def for_model(cls, model: ModelData, given: Row) -> Self:
        """The options, after refusing any that are for language models."""
        for name, value in given.items():
            if value is not None and name not in cls.declared():
                model.require_language_model(flag(name))
        return cls.of(given, "a language model")

    def labeller(self, model: ModelData) -> Labeller:
        """The labeller that is to be graded."""
        if model.task == "lm":
            raise UsageError(
                "This is a language model, and only a tagger or a classifier is graded."
            )
        if self.per_token and model.task != "tag":
            model.require_language_model("--per-token")
        given = {name: getattr(self, name) for name in ("min_probability", "threads", "precision")}
        return Labeller(model, LabelOptions(**given))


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
    model, tokenizer = labeller.model, labeller.model.vocabulary.tokenizer
    if inputs.options.multi_label and not labeller.multi_label:
        raise UsageError("--multi-label does not go with a model that was trained without it.")
    inputs.options = replace(inputs.options, multi_label=labeller.multi_label)
    read_as_in_training(inputs, model.task, model.training.get("options", {}))
    examples, index = (
        read_examples(inputs, model.task),
        {label: k for k, label in enumerate(model.labels)},
    )
    unknown, span_tags = UnknownLabels(model.labels), SpanTags(labeller.tokens)
    spellings = Counter(map(spelling, model.labels))
    alike = {spelling(label): label for label in model.labels if spellings[spelling(label)] == 1}
    while group := list(islice(examples, GROUP)):
        for labels in (example.labels for example in group):  # WEATHER is the model's weather
            labels[:] = [k if k in index else alike.get(spelling(k), k) for k in labels]
        if model.task == "tag":
            group = [_in_scheme(example.with_tags(span_tags), labeller) for example in group]
        lines = [
            labeller.tokens(e.text) if isinstance(e.text, str) else tokens_of(e, tokenizer)
            for e in group
        ]
        scores = labeller.log_probabilities(lines)
        for example, tokens, log_p in zip(group, lines, scores, strict=True):
            if labeller.multi_label and inputs.options.label_separator is None:
                refuse_joined_labels(example, index)
            unknown.add(example)
            yield _evaluated(labeller, index, example, tokens, log_p)
    unknown.require_some_known()
    unknown.report(inputs.warn)
    span_tags.report(inputs.warn)


@quiet
def grade_window(
    labeller: Labeller, window: Window, label_sets: LabelSets, threads: int
) -> list[Evaluated]:
    """The same for the lines that training has held out, which are encoded already."""
    model, found = labeller.model, []
    predictor, index = Predictor(model, threads), {label: k for k, label in enumerate(model.labels)}
    states = predictor.target_states(window)
    for a, y, reset in zip(states.swapaxes(0, 1), window.y.T, window.reset.T, strict=True):
        for start, end in pairwise([*np.flatnonzero(reset), len(y)]):
            if len(steps := start + np.flatnonzero(y[start:end] >= 0)):
                labels = labeller.names(
                    label_sets[y[steps[0]]] if label_sets else y[steps].tolist()
                )
                log_p = predictor.log_probabilities(a[steps])
                found.append(_evaluated(labeller, index, Example("", labels, "", []), (), log_p))
    return found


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


def token_rows(labeller: Labeller, evaluated: Evaluated) -> Iterator[Row]:
    """A tagger's row for each token. The scores are those of the right tag, which ends the row."""
    model, example = labeller.model, evaluated.example
    rows = zip(
        evaluated.tokens, evaluated.losses, evaluated.log_p, evaluated.predicted, strict=True
    )
    for t, (token, loss, log_p, predicted) in enumerate(rows):
        yield TokenScore(
            file=example.file,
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
        )._asdict() | {"tag": example.labels[t]}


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
    ] + [Outcome(label, None, 1.0, first, after) for label, first, after in one.example.lost]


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


def grade(labeller: Labeller, evaluated: Iterable[Evaluated]) -> LabelSummary:
    """Add up the results of all the examples. Loss and accuracy are those of what was answered."""
    true, guessed, both = Counter[str | None](), Counter[str | None](), Counter[str | None]()
    examples = targets = answered = graded = right = known = 0
    loss = 0.0
    for one in evaluated:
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


def grade_tables(
    grades: LabelSummary, multi_label: bool, has_threshold: bool, style: OutputOptions
) -> list[list[Row]]:
    """The grades as rows: one object of JSON, one table of CSV, or two tables of TSV."""
    overall = dict(zip(LabelSummary._fields[:5], grades, strict=False))
    names = ("micro_f1", "macro_f1") * multi_label + ("coverage",) * has_threshold
    more, each = (
        {name: getattr(grades, name) for name in names},
        [row._asdict() for row in grades.labels],
    )
    if style.json:
        return [[overall | {"labels": each} | more]]
    if style.csv:  # its first row is for all the labels together
        empty = dict.fromkeys([*overall, *LabelRow._fields, *more])
        return [[empty | row for row in [overall | more, *each]]]
    return [[overall | more], each]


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
            where = example.file, example.lines[first]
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
    """The lowest of the losses at LOGIT_SCALES, and the weights with that scale.

    This is temperature scaling (Guo et al. 2017). A model grows too sure of itself while its
    answers are still getting better. Scaling the logits down changes no answer, but it corrects the
    probabilities, so the loss can then be trusted to pick the best weights.
    """
    loss, scale = min(zip(losses, LOGIT_SCALES, strict=True))
    return loss, params | {name: scale * params[name] for name in ("W_ya", "b_y")}
