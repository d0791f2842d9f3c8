"""A tagger's or a classifier's corpus: from its files to its held-out part and its batches."""

import copy
import hashlib
import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import chain

import numpy as np

from rnncli import limits
from rnncli.errors import RnncliError, UsageError, counted
from rnncli.formats.inputs import Inputs
from rnncli.labelling.checks import UnknownLabels, check_labels, check_whole_words
from rnncli.labelling.examples import Example, read_examples, tokens_of
from rnncli.labelling.schemes import open_with_b, scheme_of
from rnncli.labelling.spans import SpanTags
from rnncli.model_data import ModelData
from rnncli.text.batches import NO_TARGET, Dataset, TrainingData, Window, pack
from rnncli.text.corpus import VALID_ROWS
from rnncli.text.counting import make_tokenizer, vocabulary_of
from rnncli.text.split import HELD_OUT_TOKENS, LEAST_NEW, held_out_size
from rnncli.text.tokenizers import UNK, Ids, Tokenizer, Words, has_unspaced_script
from rnncli.text.vocabulary import Features, Vocabulary, common_features
from rnncli.train_options import TrainOptions

Encoded = tuple[Ids, Ids]  # x (T, K) and y (T,)

# Cross-validation.
FOLDS = 5
FOLDED_EXAMPLES = range(50, 2_000)  # fewer tell nothing, and more can spare a held-out part
MOST_FOLDED_TOKENS = 100_000  # past which the extra runs take too long
ENOUGH_ANSWERS = 400  # after which no more folds are used


# An input that was seen n times is read as <UNK> with probability k / (k + n), for this k. A tagger
# has a target to learn from at every token, so it can spare more inputs.
WORD_DROPOUT = {"tag": 2, "classify": 0.5}


def read_labelled(
    inputs: Inputs,
    valid: Inputs | None,
    options: TrainOptions,
    old: ModelData | None,
    fixed: Vocabulary | None,
) -> TrainingData:
    """Read and check labelled files. `TrainingData` explains `old` and `fixed`."""
    task, warn = options.task or "classify", inputs.warn
    held, examples = _read_all(valid, task) if valid else [], _read_all(inputs, task, describe=True)
    known = fixed or (old.vocabulary if old else None)
    if task == "tag":
        tokenizer = _taggers_tokenizer(examples, options, known.tokenizer if known else None)
        span_tags = SpanTags(lambda text: [t for t in tokenizer.split(text) if t.strip(" \t\n")])
        examples, held = ([e.with_tags(span_tags) for e in some] for some in (examples, held))
        span_tags.report(warn)
        examples, held = _retagged(examples, open_with_b), _retagged(held, open_with_b)
        if fixed and not old and tokenizer.level == "word":
            check_whole_words(examples, fixed, warn)
    else:
        texts = "\n".join(str(example.text) for example in examples)
        tokenizer = known.tokenizer if known else make_tokenizer(texts, options)
    digest, labels, names = (
        digest_of(examples, held),
        old.labels if old else [],
        old.feature_names if old else [],
    )
    if not (old and fixed):
        check_labels(examples, task, options, warn)
    if task == "tag" and (scheme := scheme_of(chain(labels, *(e.labels for e in examples)))):
        convert = (scheme_of(labels) or scheme).convert
        examples, held = _retagged(examples, convert), _retagged(held, convert)

    lines = [tokens_of(example, tokenizer) for example in examples]
    if count := sum(len(line) > limits.LABELLED_LINE for line in lines):
        warn(f"Training shortened {counted(count, 'text')} to {limits.LABELLED_LINE:,} tokens.")
        lines = [line[: limits.LABELLED_LINE] for line in lines]
    vocabulary = fixed or vocabulary_of(map(list, lines), tokenizer, options, known)
    if not (old and fixed):
        labels = _with_new_labels(labels, examples)
        if options.embedding != 0:  # a one-hot input has no features
            names = list(dict.fromkeys(names + common_features(lines, tokenizer.level)))
    unknown = UnknownLabels(labels)
    for example in held:
        unknown.add(example)
    unknown.require_some_known()
    unknown.report(warn)

    if old:  # a resumed run goes on as it began, and one with --init cannot be made again
        may_fold = bool(fixed and old.training.get("folds"))
    else:
        may_fold = task == "classify" and not options.given("valid", "valid_fraction", "minutes")
    features, targets = Features(vocabulary, names), Targets(labels, bool(options.multi_label))
    split = options.valid_fraction, options.random_seed or 0
    corpus = LabelledCorpus(
        examples, held, features, targets, *split, WORD_DROPOUT[task], digest, may_fold
    )
    return TrainingData(corpus, vocabulary, labels=labels, feature_names=names)


def _read_all(inputs: Inputs, task: str, describe: bool = False) -> list[Example]:
    """Every example in the files, up to the limit of what may be held in memory."""
    examples, size = [], 0
    for example in read_examples(inputs, task, describe):
        examples.append(example)
        size += len(example.text)
        if size > limits.LABELLED_TOKENS:
            raise RnncliError(
                f"The labelled text is past the limit of {limits.LABELLED_TOKENS:,} tokens "
                "(for a classifier, characters). Train on a part of it."
            )
    return examples


def _taggers_tokenizer(
    examples: list[Example], options: TrainOptions, known: Tokenizer | None
) -> Tokenizer:
    """The files set the tokens, which are either characters or words.

    Texts with spans can be split either way, so there the default depends on their script.
    """
    sizes = [len(token) for e in examples if e.spans is None for token in e.text]
    if sizes:
        on_characters = sizes.count(1) > 0.98 * len(sizes)  # a few may be emoji or the like
    else:
        unspaced = sum(has_unspaced_script(str(example.text)) for example in examples)
        on_characters = 2 * unspaced > len(examples)
    level = known.level if known else options.level or ("char" if on_characters else "word")
    if level == "word" or options.pretokenized:
        return known or Words(bool(options.pretokenized), han_runs=True)
    if level == "subword":
        raise UsageError("--level subword does not go with --task tag: the files set the tokens.")
    if sizes and not on_characters:
        raise UsageError("--level char does not go with these files, whose tags are on words.")
    return Tokenizer()


def _retagged(examples: list[Example], change: Callable[[list[str]], list[str]]) -> list[Example]:
    return [example._replace(labels=change(example.labels)) for example in examples]


def _with_new_labels(labels: list[str], examples: list[Example]) -> list[str]:
    found = {label for example in examples for label in example.labels}
    labels = labels + sorted(found - set(labels))
    if not 2 <= len(labels) <= limits.LABELS:
        raise RnncliError(
            f"The number of distinct labels is {len(labels):,}; it must be from 2 to "
            f"{limits.LABELS:,}. Give examples of each label, or choose their column with "
            "--label-column."
        )
    return labels


def digest_of(examples: list[Example], valid: list[Example]) -> str:
    """A hash of the texts and the labels, by which a resumed run knows its files."""
    content = repr([[example[:2] for example in part] for part in (examples, valid)])
    return hashlib.sha256(content.encode()).hexdigest()


class Targets:
    """Turns labels into targets. With `multi_label`, one target stands for a set of labels."""

    def __init__(self, labels: list[str], multi_label: bool) -> None:
        self._index, self._multi_label = {label: n for n, label in enumerate(labels)}, multi_label
        self.sets: dict[tuple[int, ...], int] = {}

    def of(self, labels: list[str]) -> list[int]:
        """The targets of one line. A new label is no target, and is left out of a set."""
        ids = [self._index.get(label, NO_TARGET) for label in labels]
        if not self._multi_label:
            return ids
        return [self.sets.setdefault(tuple(sorted(set(ids) - {NO_TARGET})), len(self.sets))]

    def counts(self, y: Ids) -> Ids:
        """How often these targets have each label, in the form of `Dataset.counts`."""
        if not self._multi_label:
            return np.bincount(y, minlength=len(self._index))
        sets = list(self.sets)
        ids = np.array([label for target in y.tolist() for label in sets[target]], int)
        present = np.bincount(ids, minlength=len(self._index))
        return np.column_stack([len(y) - present, present])


def encode_example(example: Example, features: Features, targets: Targets) -> Encoded:
    """A classifier's one target is at the last step."""
    x = features.encode(tokens_of(example, features.vocabulary.tokenizer)[: limits.LABELLED_LINE])
    y, ids = np.full(len(x), NO_TARGET), targets.of(example.labels)
    y[-len(ids) :] = ids
    return x, y


def pack_lines(lines: Sequence[Encoded], most_rows: int) -> tuple[Window, tuple[Ids, Ids]]:
    """Lay encoded lines into one window, as `pack` does."""
    x, y = (np.concatenate(part) for part in zip(*lines, strict=True))
    return pack(x, y, np.array([len(y) for _, y in lines]), most_rows)


class LabelledCorpus:
    """Labelled lines, held in memory. Each epoch reads them in a new random order.

    So that the network learns to do without rare inputs, one that was seen n times is read as
    <UNK> with probability k / (k + n), where k is `word_dropout`.

    The copies of an example stay on one side of the held-out split.

    With `may_fold`, a small corpus holds nothing out, and has `folds` to cross-validate on.
    """

    def __init__(
        self,
        examples: list[Example],
        valid: list[Example] | None,
        features: Features,
        targets: Targets,
        fraction: float | None,
        seed: int,
        word_dropout: float,
        digest: str,
        may_fold: bool,
    ) -> None:
        self.digest, self._seed = digest, seed
        lines = [encode_example(example, features, targets) for example in examples]
        folds = _folds(examples, lines) if may_fold else []
        if folds:
            held = []
        elif valid:
            trained_on = set(map(_content, examples))
            new = [example for example in valid if _content(example) not in trained_on]
            order = _shuffled(len(new)) if len(new) >= LEAST_NEW * len(valid) else []
            held = [encode_example(new[n], features, targets) for n in order]
            held = _with_targets(_first_lines(held)) or _first_lines(_with_targets(held))
        else:
            tokens = sum(len(y) for _, y in lines)
            share = held_out_size(tokens, fraction) / tokens
            chosen = _hold_out(examples, lines, share)
            held = [lines[n] for n in sorted(chosen)]
            lines = [line for n, line in enumerate(lines) if n not in chosen]
        self.valid: Window | None = pack_lines(held, VALID_ROWS)[0] if held else None
        self.label_sets: Sequence[Sequence[int]] = list(targets.sets)
        self._word_dropout, self._targets, self._features = word_dropout, targets, features
        self._train_on(lines)
        self.folds: Sequence[Dataset] = ()
        self.folds = [self._without(fold) for fold in folds]

    def _train_on(self, lines: list[Encoded]) -> None:
        self._lines, self.size, features = lines, len(lines), self._features
        x, y = (np.concatenate(part) for part in zip(*lines, strict=True))
        self.tokens, self.longest = len(y), max(len(y) for _, y in lines)
        self.counts = self._targets.counts(y[y != NO_TARGET])
        self.seen = np.bincount(x.ravel(), minlength=len(features.vocabulary) + len(features.names))

    def _without(self, fold: set[int]) -> "LabelledCorpus":
        """This corpus with those lines held out. An input that only they have is read as <UNK>."""
        rest = copy.copy(self)
        rest._train_on([line for n, line in enumerate(self._lines) if n not in fold])
        rest.valid, _ = pack_lines([self._lines[n] for n in sorted(fold)], VALID_ROWS)
        rest.valid.x[rest.seen[rest.valid.x] == 0] = UNK
        return rest

    def batch_shape(self, B: int | None, T: int | None) -> tuple[int, int, float]:
        """B counts whole lines here, and the window is an estimate of the steps that they need."""
        mean_length = self.tokens / self.size
        most = min(32 if self.size < 10_000 else 64, 4_096 // mean_length)
        B = B or int(max(1, min(self.size // 16, max(2, most))))
        return B, min(self.longest, math.ceil(2 * mean_length + self.longest / B)), B * mean_length

    def window(self, step: int, B: int, T: int, rng: np.random.Generator) -> Window:
        """The next B whole lines of this epoch's order, in as few steps as they fit."""
        places = (divmod(n, self.size) for n in range(step * B, (step + 1) * B))
        lines = [self._lines[_order(self._seed, epoch, self.size)[n]] for epoch, n in places]
        window, _ = pack_lines(lines, B)
        k = self._word_dropout
        window.x[rng.random(window.x.shape) < k / (k + self.seen[window.x])] = UNK
        return window


@lru_cache(2)
def _order(seed: int, epoch: int, size: int) -> Ids:
    return np.random.default_rng([seed, epoch, size]).permutation(size)


def _first_lines(lines: list[Encoded]) -> list[Encoded]:
    """As many of the lines as validation reads."""
    return lines[: 1 + np.cumsum([len(y) for _, y in lines]).searchsorted(HELD_OUT_TOKENS)]


def _with_targets(lines: list[Encoded]) -> list[Encoded]:
    return [(x, y) for x, y in lines if y.max() != NO_TARGET]


def _shuffled(count: int) -> list[int]:
    """An order that looks random, but is the same whatever the run's seed."""
    return list(np.random.default_rng(0).permutation(count).tolist())


def _by_label(lines: Sequence[Encoded]) -> list[int]:
    """The numbers of the lines, sorted by their last label, and otherwise shuffled."""
    return sorted(_shuffled(len(lines)), key=lambda n: lines[n][1][-1])


def _hold_out(examples: list[Example], lines: list[Encoded], share: float) -> set[int]:
    """The same share of each label's lines, with all the copies of an example or none of them.

    An example is passed over if its copies would exceed the share, or if training would be left
    without one of its labels.
    """
    groups = _copies(examples)
    left = Counter(label for example in examples for label in example.labels)
    held: set[int] = set()
    passed = 0
    for place in _by_label([lines[group[0]] for group in groups]):
        group = groups[place]
        passed += len(group)
        if len(held) + len(group) <= int(passed * share):
            taken = Counter(label for n in group for label in examples[n].labels)
            if all(count < left[label] for label, count in taken.items()):
                held.update(group)
                left.subtract(taken)
    return held


def _folds(examples: list[Example], lines: list[Encoded]) -> list[set[int]]:
    """The lines of each fold, if the corpus is small. Each has its share of every label."""
    if len(lines) not in FOLDED_EXAMPLES or sum(len(y) for _, y in lines) > MOST_FOLDED_TOKENS:
        return []
    groups = _copies(examples)
    if len(groups) not in FOLDED_EXAMPLES:
        return []
    order = _by_label([lines[group[0]] for group in groups])
    count = min(FOLDS, math.ceil(ENOUGH_ANSWERS * FOLDS / len(groups)))
    return [{n for place in order[k::FOLDS] for n in groups[place]} for k in range(count)]


def _copies(examples: list[Example]) -> list[list[int]]:
    """For each distinct example, the numbers of all its copies."""
    copies: dict[tuple[Sequence[str], ...], list[int]] = {}
    for n, example in enumerate(examples):
        copies.setdefault(_content(example), []).append(n)
    return list(copies.values())


def _content(example: Example) -> tuple[Sequence[str], ...]:
    return example.text if isinstance(example.text, str) else tuple(example.text), *example.labels
