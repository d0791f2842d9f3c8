"""Where a tagger or a classifier goes wrong: each mistake, and which labels it confuses."""

from collections import Counter
from typing import NamedTuple

from rnncli.errors import UsageError
from rnncli.inference.labelling.labeller import Labeller
from rnncli.inference.labelling.metrics import grade_each, outcomes
from rnncli.reading.inputs import Inputs
from rnncli.reading.record import joined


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
