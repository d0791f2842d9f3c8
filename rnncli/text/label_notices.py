"""What to tell the user about labels that a model lacks, and about tags outside their scheme."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from rnncli.errors import RnncliError, Warn
from rnncli.options import ReadOptions
from rnncli.text.examples import Example
from rnncli.text.label_names import are_numbers
from rnncli.text.schemes import Scheme
from rnncli.wording import counted, first_of

MOST_NAMED = 5  # labels in one message


class UnknownLabels:
    """Counts the rows of held-out files whose label is not among a model's labels."""

    def __init__(self, labels: Sequence[str]) -> None:
        self._labels, self._known = labels, set(labels)
        self._rows, self._counts = 0, Counter[str]()
        self._first_seen: dict[str, str] = {}

    def add(self, example: Example) -> None:
        """Count the rows of one example."""
        self._rows += len(example.labels)
        for label, line in zip(example.labels, example.lines, strict=False):
            if label not in self._known:
                self._counts[label] += 1
                self._first_seen.setdefault(label, f"{example.source}, line {line}")

    def require_some_known(self) -> None:
        """Refuse to go on if there are rows and none of them can be scored."""
        if self._counts and self._counts.total() == self._rows:
            known = first_of(list(map(repr, self._labels)), MOST_NAMED)
            raise RnncliError(f"{self._summary()} The model's labels are {known}. {self._advice()}")

    def _advice(self) -> str:
        if are_numbers(self._counts) and not are_numbers(self._labels):
            return "To say which label each number stands for, add --label-names."
        if are_numbers(self._labels) and not are_numbers(self._counts):
            return "Give the labels as those numbers, or train again with --label-names."
        return "Spell the labels as the training files do, and check their column."

    def report(self, warn: Warn) -> None:
        """Name the unknown labels in one notice, if there are any."""
        if self._counts:
            warn(f"{self._summary()} No answer can match these, and the loss leaves them out.")

    def _summary(self) -> str:
        names = [
            f"{label!r} ({self._first_seen[label]})" for label, _ in self._counts.most_common()
        ]
        rows = f"{self._counts.total():,} of {counted(self._rows, 'row')}"
        return f"The model lacks the label of {rows}: {first_of(names, MOST_NAMED)}."


def advise_on_numbered_tags(tags: Iterable[str], options: ReadOptions, warn: Warn) -> None:
    """Say so if a tagger's tags are all numbers, which hide any spans that they mark."""
    if options.label_names is None and are_numbers(tags):
        warn(
            "The tags are numbers, so no entities are found, and f1 counts tokens and not spans. "
            "To name the tags in order from 0, train with a flag like --label-names O,B-PER,I-PER."
        )


def stray_tags(examples: Iterable[Example], scheme: Scheme) -> Iterator[str]:
    """A notice for each of the first few distinct tags that do not belong to the scheme."""
    seen: set[str] = set()
    named = 0
    for example in examples:
        for t, tag in enumerate(example.labels):
            if tag not in seen and not scheme.has(tag):
                read_as = scheme.convert(example.labels)[t]
                outcome = f"read as {read_as!r}" if read_as != tag else "learnt as a tag of its own"
                yield (
                    f"{example.source}, line {example.lines[t]}: {tag!r} does not fit the "
                    f"other {scheme.name} tags, so it is {outcome}. Is it a mistake?"
                )
                if (named := named + 1) == MOST_NAMED:
                    return
            seen.add(tag)
