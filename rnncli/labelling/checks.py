"""What to tell the user about labels that a model lacks, and about tags outside their scheme."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain

from rnncli.errors import RnncliError, UsageError, Warn, counted, first_of
from rnncli.labelling.examples import Example, are_numbers
from rnncli.labelling.schemes import Scheme, scheme_of
from rnncli.options import ReadOptions
from rnncli.text.tokenizers import has_han
from rnncli.text.vocabulary import Vocabulary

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


MOST_CUT_CHINESE = 0.02  # of all the tokens; a few quoted words do little harm


def retagged(examples: list[Example], change: Callable[[list[str]], list[str]]) -> list[Example]:
    """The examples, with `change` applied to the tags of each."""
    return [example._replace(labels=change(example.labels)) for example in examples]


def in_one_scheme(
    examples: list[Example], valid: list[Example], old_tags: Sequence[str], warn: Warn
) -> tuple[list[Example], list[Example]]:
    """Convert both parts to the scheme of an old model's tags, or else to that of `examples`.

    Tags that follow no scheme are left as they are.
    """
    scheme = scheme_of(chain(old_tags, (tag for example in examples for tag in example.labels)))
    if scheme is None:
        return examples, valid
    for notice in stray_tags(examples, scheme):
        warn(notice)
    scheme = scheme_of(old_tags) or scheme
    return retagged(examples, scheme.convert), retagged(valid, scheme.convert)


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
