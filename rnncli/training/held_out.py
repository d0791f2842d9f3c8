"""The accuracy and the F1 of a tagger or a classifier on its held-out lines."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rnncli.labelling.labeller import Labeller
from rnncli.labelling.schemes import scheme_of, spans
from rnncli.model_data import ModelData
from rnncli.nn.functional import Array
from rnncli.nn.heads import LabelSets
from rnncli.predictor import Predictor, quiet
from rnncli.text.batches import Window


class Answer(NamedTuple):
    """The labels of one held-out line."""

    true: list[str]
    predicted: list[str]


@quiet
def answers(model: ModelData, window: Window, label_sets: LabelSets, threads: int) -> list[Answer]:
    """What `label` would answer for each line of the window."""
    lines = _lines(Predictor(model, threads), window)
    if model.config.multi_label:
        return [
            Answer(
                [model.labels[k] for k in label_sets[y[0]]],
                [model.labels[k] for k in np.flatnonzero(np.exp(log_p[0]) > 0.5)],
            )
            for log_p, y in lines
        ]
    labeller = Labeller(model, threads)
    return [
        Answer(labeller.names(y.tolist()), labeller.names(labeller.decode(log_p)))
        for log_p, y in lines
    ]


def _lines(predictor: Predictor, window: Window) -> Iterator[tuple[Array, Array]]:
    """Each line's log ŷ, (targets, labels), and its targets."""
    states = predictor.target_states(window)
    for a, y, reset in zip(states.swapaxes(0, 1), window.y.T, window.reset.T, strict=True):
        for start, end in pairwise([*np.flatnonzero(reset), len(y)]):
            if len(steps := start + np.flatnonzero(y[start:end] >= 0)):
                yield predictor.log_probabilities(a[steps]), y[steps]


def accuracy(model: ModelData, found: Sequence[Answer]) -> float:
    """The share of tokens with the right tag, or of texts with just the right labels."""
    if model.config.whole_line:
        return sum(true == predicted for true, predicted in found) / len(found)
    right = [a == b for answer in found for a, b in zip(*answer, strict=True)]
    return sum(right) / len(right)


def f1(model: ModelData, found: Sequence[Answer]) -> float:
    """Of entities and of several labels, the F1 of all together. Otherwise the labels' mean F1."""
    marks_spans = model.task == "tag" and scheme_of(model.labels) is not None

    def items(labels: list[str]) -> set[tuple[str, int, int]]:
        if marks_spans:
            return set(spans(labels))
        return {(k, 0 if model.config.whole_line else t, 0) for t, k in enumerate(labels)}

    shared, total = Counter[str](), Counter[str]()
    for answer in found:
        true, predicted = map(items, answer)
        shared.update(label for label, _, _ in true & predicted)
        total.update(label for label, _, _ in (*true, *predicted))
    if marks_spans or model.config.multi_label:
        return 2 * shared.total() / max(1, total.total())
    return sum(2 * shared[label] / total[label] for label in sorted(total)) / len(total)
