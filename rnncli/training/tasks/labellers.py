"""The two tasks that learn from labelled text: tagging tokens, and classifying lines."""

import unicodedata
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator

from rnncli import limits
from rnncli.errors import RnncliError, UsageError
from rnncli.labelling.checks import (
    UnknownLabels,
    advise_on_numbered_tags,
    check_whole_words,
    in_one_scheme,
    retagged,
)
from rnncli.labelling.dataset import LabelledCorpus, Targets, digest_of
from rnncli.labelling.examples import Example, Shortener, SpanTags, read_examples, tokens_of
from rnncli.labelling.grading import calibrated, scaled_losses
from rnncli.labelling.schemes import open_with_b
from rnncli.model_data import ModelData
from rnncli.nn.functional import Params
from rnncli.nn.heads import LabelSets
from rnncli.predictor import Predictor
from rnncli.reading.inputs import Inputs
from rnncli.text.batches import Window
from rnncli.text.counting import make_tokenizer, vocabulary_of
from rnncli.text.features import Features, common_features
from rnncli.text.tokenizers import Tokenizer, Words, has_unspaced_script
from rnncli.text.vocabulary import Vocabulary
from rnncli.train_options import TrainOptions
from rnncli.training.tasks.task import Hyperparameters, Task, TrainingData

ENOUGH_LABELS = 20  # to tell that a file has been misread


class LabellerTask(Task):
    """What a tagger and a classifier share: their targets are labels, and they read whole lines."""

    predicts_tokens = False
    # An input that was seen n times is read as <UNK> with probability k / (k + n), for this k.
    word_dropout: float

    @abstractmethod
    def tokenizer(
        self, examples: list[Example], options: TrainOptions, known: Tokenizer | None
    ) -> Tokenizer:
        """The tokenizer for these examples. A `known` one is kept, if it fits them."""

    def prepare(
        self,
        examples: list[Example],
        valid: list[Example],
        tokenizer: Tokenizer,
        old: ModelData | None,
        fixed: Vocabulary | None,
        inputs: Inputs,
    ) -> tuple[list[Example], list[Example], str]:
        """Both sets of examples with the labels that the model learns, and the files' digest."""
        return examples, valid, digest_of(examples, valid)

    def check_options(self, options: TrainOptions) -> None:
        task = f"--task {options.task}"
        options.refuse(f"{task}, which reads whole lines", "window")
        if not self.whole_line:
            options.refuse(task, "multi_label", "label_separator")
        if options.label_separator and not options.multi_label:
            raise UsageError("--label-separator needs --multi-label.")
        if options.ngrams:
            raise UsageError(f"--ngrams does not go with {task}, which chooses its own features.")
        if options.cell == "jordan" or options.softmax == "sampled":
            what = "--cell jordan" if options.cell == "jordan" else "--softmax sampled"
            raise UsageError(f"{what} does not go with {task}: it is for language models.")

    def options_of(self, model: ModelData) -> dict[str, bool]:
        own = {"multi_label": model.config.multi_label} if self.whole_line else {}
        return {"bidirectional": model.config.bidirectional} | own

    def read(
        self,
        inputs: Inputs,
        valid: Inputs | None,
        options: TrainOptions,
        old: ModelData | None,
        fixed: Vocabulary | None,
    ) -> TrainingData:
        valid_examples = _read_all(valid) if valid else []
        examples = _read_all(inputs, describe=True)
        known = fixed or (old.vocabulary if old else None)
        tokenizer = self.tokenizer(examples, options, known.tokenizer if known else None)
        examples, valid_examples, digest = self.prepare(
            examples, valid_examples, tokenizer, old, fixed, inputs
        )
        shortener = Shortener()
        lines = [shortener.shorten(tokens_of(example, tokenizer)) for example in examples]
        vocabulary = fixed or vocabulary_of(map(list, lines), tokenizer, options, known)

        labels, names = (old.labels, old.feature_names) if old else ([], [])
        if not (old and fixed):
            labels = _with_new_labels(labels, examples)
            if options.embedding != 0:  # a one-hot input has no features
                names = list(dict.fromkeys(names + common_features(lines, tokenizer.level)))
        if options.multi_label and all(len(example.labels) < 2 for example in examples):
            inputs.warn(
                "No text has more than one label. If a cell holds several, say what stands "
                "between them, as in --label-separator ,"
            )
        for notice in _advice_on_labels(examples):
            inputs.warn(notice)

        unknown = UnknownLabels(labels)
        for example in valid_examples:
            unknown.add(example)
            shortener.shorten(tokens_of(example, tokenizer))  # so that the notice counts it
        if not _keeps_first_rules(old, fixed):
            unknown.require_some_known()
        unknown.report(inputs.warn)
        shortener.report(inputs.warn)

        dataset = LabelledCorpus(
            examples,
            valid_examples,
            Features(vocabulary, names),
            Targets(labels, bool(options.multi_label)),
            fraction=options.valid_fraction,
            seed=options.random_seed or 0,
            word_dropout=self.word_dropout,
            digest=digest,
            distinct=not _keeps_first_rules(old, fixed),
            may_fold=self.whole_line and _may_cross_validate(options, old, fixed),
        )
        return TrainingData(dataset, vocabulary, labels=labels, feature_names=names)

    def validate(
        self, predictor: Predictor, valid: Window, label_sets: LabelSets, stop: Callable[[], bool]
    ) -> tuple[float, Params]:
        """The loss and the weights after temperature scaling (Guo et al. 2017).

        The model grows too sure of itself while its answers are still getting better. Scaling the
        logits down changes no answer, but it corrects the probabilities, so the loss can then be
        trusted to pick the best weights.
        """
        return calibrated(predictor.model.params, scaled_losses(predictor, valid, label_sets))

    def loss(self, predictor: Predictor, window: Window, label_sets: LabelSets) -> float:
        return scaled_losses(predictor, window, label_sets)[0]


class Tagger(LabellerTask):
    """Each token has a tag, such as its part of speech."""

    word_dropout = 2  # every token has a target to learn from, so more inputs can be spared
    hyperparameters = Hyperparameters(
        hidden=128,
        learning_rates=(0.004, 0.02),
        dropout=0.5,
        weight_decay=0.15,
        recurrent_dropout_share=0,
        time_factor=2,
    )

    def prepare(
        self,
        examples: list[Example],
        valid: list[Example],
        tokenizer: Tokenizer,
        old: ModelData | None,
        fixed: Vocabulary | None,
        inputs: Inputs,
    ) -> tuple[list[Example], list[Example], str]:
        """Spans become tags. The tags are converted to one scheme, after the digest is taken."""
        warn = inputs.warn
        span_tags = SpanTags(lambda text: [t for t in tokenizer.split(text) if t.strip(" \t\n")])
        examples, valid = list(map(span_tags.tagged, examples)), list(map(span_tags.tagged, valid))
        span_tags.report(warn)
        tags = {tag for example in examples for tag in example.labels}
        advise_on_numbered_tags(tags, inputs.options, warn)
        examples, valid = retagged(examples, open_with_b), retagged(valid, open_with_b)
        digest = digest_of(examples, valid)
        if fixed and not old and fixed.tokenizer.level == "word":
            check_whole_words(examples, fixed, warn)
        if not _keeps_first_rules(old, fixed):
            examples, valid = in_one_scheme(examples, valid, old.labels if old else [], warn)
        return examples, valid, digest

    def tokenizer(
        self, examples: list[Example], options: TrainOptions, known: Tokenizer | None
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
            raise UsageError(
                "--level subword does not go with --task tag: the files set the tokens."
            )
        if sizes and not on_characters:
            raise UsageError("--level char does not go with these files, whose tags are on words.")
        return Tokenizer()


class Classifier(LabellerTask):
    """Each line has one label, such as its topic, or with --multi-label any number of them."""

    whole_line = True
    word_dropout = 0.5
    hyperparameters = Hyperparameters(
        hidden=128,
        learning_rates=(0.003, 0.009),
        dropout=0.4,
        weight_decay=0.15,
        recurrent_dropout_share=0,
        time_factor=2,
    )

    def tokenizer(
        self, examples: list[Example], options: TrainOptions, known: Tokenizer | None
    ) -> Tokenizer:
        return known or make_tokenizer("\n".join(str(e.text) for e in examples), options)


def _keeps_first_rules(old: ModelData | None, fixed: Vocabulary | None) -> bool:
    """Whether this resumes a run that split by lines and left its tags unconverted."""
    return bool(old and fixed and old.training.get("split", 1) < 2)


def _may_cross_validate(
    options: TrainOptions, old: ModelData | None, fixed: Vocabulary | None
) -> bool:
    """Whether it is left to rnncli what to hold out, and the run can be made again from nothing."""
    if old:
        return bool(fixed and old.training.get("folds"))  # a resumed run goes on as it began
    return not options.given("valid", "valid_fraction", "minutes")


def _read_all(inputs: Inputs, describe: bool = False) -> list[Example]:
    """Every example in the files, up to the limit of what may be held in memory."""
    examples, size = [], 0
    for example in read_examples(inputs, describe):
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
            f"{limits.LABELS:,}. Give examples of each label, or choose their column with "
            "--label-column."
        )
    return labels


def _advice_on_labels(examples: list[Example]) -> Iterator[str]:
    """Notices about labels that look like a mistake, or like a sign of a misread file."""
    counts = Counter(label for example in examples for label in example.labels)
    first, once = examples[0], [label for label, count in counts.items() if count == 1]
    spellings: dict[str, str] = {}
    for label in counts:
        if len(label) > limits.TOKEN:  # too long to be a misspelling, and slow to normalize
            continue
        other = spellings.setdefault(unicodedata.normalize("NFKC", label).casefold(), label)
        if other != label:
            yield f"{other!r} and {label!r} are learnt as two labels. Is one misspelt?"
            break
    if counts.total() < ENOUGH_LABELS:
        return
    if len(once) > counts.total() / 2:
        yield "Most labels occur only once. Choose the right column with --label-column."
    elif once and once == first.labels[:1]:
        yield (
            f"{first.source}, line {first.lines[0]}: no other row has the label {once[0]!r}. "
            "If this is a header, delete it, or name its columns label and text."
        )
