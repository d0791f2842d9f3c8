"""What training takes from its files: plain text for a language model, or labelled text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from rnncli import limits
from rnncli.errors import RnncliError, UsageError
from rnncli.model_data import ModelData
from rnncli.nn.functional import Array
from rnncli.options import TrainOptions
from rnncli.text.batches import Dataset
from rnncli.text.corpus import Corpus
from rnncli.text.examples import Examples, Features, common_features, tokens_of
from rnncli.text.labelled import Example, read_examples
from rnncli.text.read import Source
from rnncli.text.spool import SpooledText, distinct
from rnncli.text.tokenizers import Tokenizer, Words
from rnncli.text.vocabulary import Vocabulary, build_vocabulary, make_tokenizer, vocabulary_of
from rnncli.training import advice
from rnncli.training.events import Event, Notice, Reading

EventHandler = Callable[[Event], None]


@dataclass(frozen=True)
class Contents:
    data: Dataset
    vocabulary: Vocabulary
    line_hashes: Array | None = None
    labels: list[str] = field(default_factory=list)
    feature_names: list[str] = field(default_factory=list)


def spooled(sources: Sequence[Source], report: EventHandler) -> SpooledText:
    return SpooledText(sources, lambda stage, done: report(Reading(stage, done)))


def read_contents(
    sources: Sequence[Source],
    options: TrainOptions,
    old: ModelData | None,
    fixed: Vocabulary | None,
    report: EventHandler,
) -> Contents:
    """The files, under settled options. `old` is a model to go on from.

    A `fixed` vocabulary gains no token, and no feature or label either if it is `old`'s own.
    """
    read = _read_plain if options.task == "lm" else _read_labelled
    contents = read(sources, options, old, fixed, report)
    if contents.data.valid is None and options.valid_fraction != 0:
        report(Notice("The text is tiny, so nothing is held out: it will be learnt by heart."))
    return contents


def _read_plain(
    sources: Sequence[Source],
    options: TrainOptions,
    old: ModelData | None,
    fixed: Vocabulary | None,
    report: EventHandler,
) -> Contents:
    valid = _valid_sources(options)
    held = spooled(valid, report) if valid else None
    text = spooled(sources, report)
    vocabulary = fixed or build_vocabulary(text, options, old.vocabulary if old else None)
    lines, seed = bool(options.lines), options.random_seed or 0
    hashes = _line_hashes([text, held], vocabulary.tokenizer, old) if lines else None
    data = Corpus(text, held, vocabulary, lines, options.valid_fraction, seed)
    for notice in advice.on_vocabulary(vocabulary):
        report(notice)
    for notice in () if lines or old else advice.on_stream(text):
        report(notice)
    return Contents(data, replace(vocabulary, counts=data.counts), hashes)


def _read_labelled(
    sources: Sequence[Source],
    options: TrainOptions,
    old: ModelData | None,
    fixed: Vocabulary | None,
    report: EventHandler,
) -> Contents:
    held, examples = _examples(_valid_sources(options), options), _examples(sources, options)
    known = fixed or (old.vocabulary if old else None)
    tokenizer = known.tokenizer if known else _labelled_tokenizer(examples, options)
    if options.task == "tag" and tokenizer.level != "word":
        _check_tags_fit(examples, tokenizer.level)
    lines = [tokens_of(example, tokenizer) for example in examples]

    vocabulary = fixed or vocabulary_of(map(list, lines), tokenizer, options, known)
    labels, names = (old.labels, old.feature_names) if old else ([], [])
    if not (old and fixed):
        labels = _with_new_labels(labels, examples)
        if options.embedding != 0:  # one-hot means just that
            names = list(dict.fromkeys(names + common_features(lines, tokenizer.level)))
    for notice in advice.on_labels(examples):
        report(notice)
    features, seed = Features(vocabulary, names), options.random_seed or 0
    data = Examples(examples, held, features, labels, options.valid_fraction, seed)
    return Contents(data, vocabulary, labels=labels, feature_names=names)


def _valid_sources(options: TrainOptions) -> list[Source]:
    return [] if options.valid is None else [Source(options.valid, options.encoding)]


def _line_hashes(
    texts: list[SpooledText | None], tokenizer: Tokenizer, old: ModelData | None
) -> Array | None:
    """Of every line that the model will have seen, or None if some cannot be kept."""
    parts = [text.line_hashes(tokenizer) for text in texts if text]
    if old:
        parts.append(old.line_hashes)
    kept = [part for part in parts if part is not None]
    return distinct(kept) if len(kept) == len(parts) else None


def _examples(sources: Sequence[Source], options: TrainOptions) -> list[Example]:
    examples, size = [], 0
    columns = options.label_column, options.text_column
    for example in read_examples(sources, str(options.task), *columns):
        examples.append(example)
        size += len(example.text)
        if size > limits.LABELLED_TOKENS:
            raise RnncliError(
                f"The labelled text is past the limit of {limits.LABELLED_TOKENS:,} tokens "
                "(for a classifier, characters). Train on a part of it."
            )
    return examples


def _with_new_labels(labels: list[str], examples: list[Example]) -> list[str]:
    found = {label for example in examples for label in example.labels}
    labels = labels + sorted(found - set(labels))
    if not 2 <= len(labels) <= limits.LABELS:
        raise RnncliError(
            f"The number of distinct labels is {len(labels):,}; it must be from 2 to "
            f"{limits.LABELS:,}. Check that the labels are in the right column."
        )
    return labels


def _labelled_tokenizer(examples: list[Example], options: TrainOptions) -> Tokenizer:
    if options.task == "classify":
        return make_tokenizer("\n".join(str(example.text) for example in examples), options)
    level = options.level or ("char" if _tags_are_on_characters(examples) else "word")
    if level == "word" or options.pretokenized:
        return Words(bool(options.pretokenized), han_runs=True)
    _check_tags_fit(examples, level)
    return Tokenizer()


def _tags_are_on_characters(examples: list[Example]) -> bool:
    sizes = [len(token) for example in examples for token in example.text]
    return sizes.count(1) > 0.98 * len(sizes)  # a few may be emoji or the like


def _check_tags_fit(examples: list[Example], level: str) -> None:
    if level == "subword":
        raise UsageError("--level subword does not go with --task tag: the files set the tokens.")
    if not _tags_are_on_characters(examples):
        raise UsageError("--level char does not go with these files, whose tags are on words.")
