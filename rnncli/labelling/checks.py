"""Checks that a labelled file was read as it was meant. Where it was not, they stop the work."""

import unicodedata
from collections import Counter
from collections.abc import Container, Sequence

from rnncli import limits
from rnncli.errors import RnncliError, UsageError, Warn, counted, first_of, short
from rnncli.labelling.examples import ENOUGH_LABELS, Example
from rnncli.labelling.labels import are_numbers
from rnncli.labelling.schemes import scheme_of
from rnncli.options import ReadOptions
from rnncli.text.tokenizers import has_han
from rnncli.text.vocabulary import Vocabulary

MOST_NAMED = 5  # labels in one message
MOST_CUT_CHINESE = 0.02  # of all the tokens; a few quoted words do little harm
SEPARATORS = ",;|"  # that often stand between the labels in a cell


def check_labels(examples: list[Example], task: str, options: ReadOptions, warn: Warn) -> None:
    """Stop before training if the labels show a misread file. Warn of those that may be typos."""
    counts = Counter(label for example in examples for label in example.labels)

    def refuse(label: str, problem: str) -> RnncliError:
        example = next(example for example in examples if label in example.labels)
        return RnncliError(
            f"{example.where(example.labels.index(label))}: {short(label)} {problem}"
        )

    if task == "tag":
        if counts and are_numbers(counts) and options.label_names is None:
            raise refuse(
                next(iter(counts)),
                "is a number, as all the tags are, so no entity could be found. To name the tags "
                "in order from 0, add a flag like --label-names O,B-PER,I-PER.",
            )
        if "_" in counts and not options.label_names:
            raise refuse(
                "_", "stands for a missing tag. Fill it in, or choose another --label-column."
            )
        scheme = scheme_of(counts.elements())
        for tag in [tag for tag in counts if scheme and not scheme.has(tag)][:MOST_NAMED]:
            assert scheme
            problem = f"does not fit the other {scheme.name} tags"
            if scheme.convert([tag]) == [tag]:
                raise refuse(tag, f"{problem}. Change it to O, or to a tag such as B-PER.")
            warn(str(refuse(tag, f"{problem}, so it is converted to them.")))
    elif options.multi_label and all(len(example.labels) < 2 for example in examples):
        for label, mark in (
            (label, mark) for label in counts for mark in SEPARATORS if mark in label
        ):
            if options.label_separator is None:
                raise refuse(
                    label,
                    f'seems to be several labels. To split them, add --label-separator "{mark}".',
                )
    for label in (label for label in counts if "\t" in label or "\n" in label):
        raise refuse(label, "has a tab or a line end in it. Check --label-column, and the quotes.")
    if counts.total() >= ENOUGH_LABELS and list(counts.values()).count(1) > counts.total() / 2:
        problem = "Most labels occur only once. Choose the right column with --label-column."
        if options.label_column is None:
            raise RnncliError(problem)
        warn(problem)

    spellings: dict[str, str] = {}
    for label in counts:
        if (other := spellings.setdefault(spelling(label), label)) != label:
            warn(f"{other!r} and {label!r} are learnt as two labels. Is one misspelt?")
            break


def spelling(label: str) -> str:
    """What is left of a label without its letter case, its width and a closing full stop."""
    plain = unicodedata.normalize("NFKC", label[: limits.TOKEN]).casefold()
    return plain.rstrip(".。") or plain


def refuse_joined_labels(example: Example, known: Container[str]) -> None:
    """A label that is several of a model's own, with a mark between them, was never split."""
    for label in (label for label in example.labels if label not in known):
        for mark in SEPARATORS + " ":
            if all(part.strip() in known for part in label.split(mark)):
                raise RnncliError(
                    f"{example.where()}: {short(label)} is several labels in one. "
                    f'To split them, add --label-separator "{mark}".'
                )


class UnknownLabels:
    """Counts the rows of held-out files whose label is not among a model's labels."""

    def __init__(self, labels: Sequence[str]) -> None:
        self._labels, self._known = labels, set(labels)
        self._rows, self._counts = 0, Counter[str]()
        self._first_seen: dict[str, str] = {}

    def add(self, example: Example) -> None:
        """Count the rows of one example."""
        self._rows += len(example.labels)
        for t, label in enumerate(example.labels):
            if label not in self._known:
                self._counts[label] += 1
                self._first_seen.setdefault(label, example.where(t))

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


def check_whole_words(examples: list[Example], vocabulary: Vocabulary, warn: Warn) -> None:
    """Name the tokens that a vocabulary lacks because it was built by cutting them into pieces.

    Chinese words are cut into characters, which loses most of them, so that is refused.
    """
    counts = Counter(token for example in examples for token in example.text)
    unknown = (token for token, _ in counts.most_common() if token not in vocabulary.index)
    cut = [token for token in unknown if len(vocabulary.tokenizer.split(token)) > 1]
    if not cut:
        return
    message = (
        f"--vocab was built by cutting up words such as {cut[0]!r}, so "
        f"{sum(counts[token] for token in cut):,} of {counts.total():,} tokens become <UNK>. "
        "Build it with rnncli build-vocab --pretokenized, or leave out --vocab."
    )
    if sum(counts[token] for token in cut if has_han(token)) > MOST_CUT_CHINESE * counts.total():
        raise UsageError(message)
    warn(message)
