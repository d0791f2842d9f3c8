"""From files and options to a corpus, and a model that is ready to train on it."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from rnncli import limits
from rnncli.errors import RnncliError, UsageError
from rnncli.model import ModelData
from rnncli.nn.arrays import Array, Params
from rnncli.nn.shortlist import by_token
from rnncli.nn.weights import initial_weights
from rnncli.options import TrainOptions, flag
from rnncli.text.batches import Dataset
from rnncli.text.corpus import Corpus, build_vocabulary, make_tokenizer
from rnncli.text.examples import Examples, tokens_of
from rnncli.text.features import Features, common_features
from rnncli.text.labelled import Example, read_examples
from rnncli.text.read import Source
from rnncli.text.spool import SpooledText, distinct
from rnncli.text.subwords import Subwords
from rnncli.text.tokenizer import SPECIAL, Tokenizer, has_han
from rnncli.text.vocabulary import Vocabulary, choose_tokens, count_tokens
from rnncli.text.words import Words
from rnncli.training.events import Event, Notice, Reading
from rnncli.training.plan import Plan, make_plan
from rnncli.training.ranks import Ranks

Report = Callable[[Event], None]


class Material:
    """What training takes from the files. `old` is a model to go on from. With a `fixed`
    vocabulary no token is added, and no feature or label either if it is `old`'s own."""

    data: Dataset
    vocabulary: Vocabulary
    line_hashes: Array | None = None

    def __init__(
        self,
        sources: Sequence[Source],
        options: TrainOptions,
        old: ModelData | None,
        fixed: Vocabulary | None,
        report: Report,
    ) -> None:
        self.options, self.old, self.report = options, old, report
        self.labels = list(old.labels) if old else []
        self.feature_names = list(old.feature_names) if old else []
        valid = [] if options.valid is None else [Source(options.valid, options.encoding)]
        (self._read_text if options.task == "lm" else self._read_labelled)(sources, valid, fixed)
        if self.data.valid is None and options.valid_fraction != 0:
            report(Notice("The text is tiny, so nothing is held out: it will be learnt by heart."))

    def _read_text(
        self, sources: Sequence[Source], valid: list[Source], fixed: Vocabulary | None
    ) -> None:
        options, old, lines = self.options, self.old, bool(self.options.lines)

        def progress(stage: str, done: float | None) -> None:
            self.report(Reading(stage, done))

        text = SpooledText(sources, progress)
        held = SpooledText(valid, progress) if valid else None
        self.vocabulary = fixed or build_vocabulary(text, options, old.vocabulary if old else None)
        if lines:
            found = [t.line_hashes(self.vocabulary.tokenizer) for t in (text, held) if t]
            found += [old.line_hashes] if old else []
            if all(hashes is not None for hashes in found):
                self.line_hashes = distinct([hashes for hashes in found if hashes is not None])
        seed = options.random_seed or 0
        self.data = Corpus(text, held, self.vocabulary, lines, options.valid_fraction, seed)
        self.vocabulary = replace(self.vocabulary, counts=self.data.counts)
        for notice in advice(text, self.vocabulary, suggest_lines=not lines and not old):
            self.report(notice)

    def _read_labelled(
        self, sources: Sequence[Source], valid: list[Source], fixed: Vocabulary | None
    ) -> None:
        options, old = self.options, self.old
        examples, held = self._examples(sources), self._examples(valid)
        known = fixed or (old.vocabulary if old else None)
        tokenizer = known.tokenizer if known else _labelled_tokenizer(examples, options)
        lines = [tokens_of(example, tokenizer) for example in examples]
        first = (
            tokenizer.pieces
            if isinstance(tokenizer, Subwords)
            else known.tokens
            if known
            else SPECIAL
        )
        self.vocabulary = fixed or choose_tokens(
            tokenizer, count_tokens(map(list, lines)), options.min_count, options.max_size, first
        )
        if not (old and fixed):
            labels = Counter(label for example in examples for label in example.labels)
            self.labels += sorted(labels.keys() - set(self.labels))
            if options.embedding != 0:  # one-hot means just that
                features = common_features(lines, tokenizer.level)
                self.feature_names = list(dict.fromkeys(self.feature_names + features))
        if not 2 <= len(self.labels) <= limits.LABELS:
            raise RnncliError(
                f"The number of distinct labels is {len(self.labels):,}; it must be from 2 to "
                f"{limits.LABELS:,}. Check that the labels are in the right column."
            )
        features_ = Features(self.vocabulary, self.feature_names)
        seed = options.random_seed or 0
        self.data = Examples(examples, held, features_, self.labels, options.valid_fraction, seed)

    def _examples(self, sources: Sequence[Source]) -> list[Example]:
        options, examples, size = self.options, [], 0
        task = options.task or "lm"
        for example in read_examples(sources, task, options.label_column, options.text_column):
            examples.append(example)
            if (size := size + len(example.text)) > limits.LABELLED_TOKENS:
                raise RnncliError(
                    f"The labelled text is past the limit of {limits.LABELLED_TOKENS:,} tokens "
                    "(for a classifier, characters). Train on a part of it."
                )
        return examples

    def model(self, ranks: Ranks) -> tuple[ModelData, Plan]:
        """A new model, or `old` with room for what is new, and the plan for training it."""
        options, old, data = self.options, self.old, self.data
        inputs = len(self.vocabulary) + len(self.feature_names)
        grown = replace(old.shape, inputs=inputs, outputs=len(data.counts)) if old else None
        threads = options.threads or ranks.threads()
        shape, plan = ranks.first(make_plan(options, data, inputs, grown, threads, ranks.size))
        params = initial_weights(shape, data.counts, np.random.default_rng(plan.random_seed))
        vocabulary = self.vocabulary
        if old:
            _carry_over(old, params, len(vocabulary))
            counts = vocabulary.counts.copy()
            counts[: len(old.vocabulary)] += old.vocabulary.counts
            vocabulary = replace(vocabulary, counts=counts)
        task, lines = options.task or "lm", bool(options.lines)
        model = ModelData(
            shape,
            params,
            vocabulary,
            task,
            lines,
            self.labels,
            self.feature_names,
            self.line_hashes,
        )
        return model, plan


def _carry_over(old: ModelData, params: Params, V: int) -> None:
    """Copy the old weights into larger arrays. Features' columns follow all V tokens'."""
    known = len(old.vocabulary)
    for name, W in old.params.items():
        if name in old.shape.tables:
            new, table = by_token(name, params[name]), by_token(name, W)
            new[:known], new[V : V + len(table) - known] = table[:known], table[known:]
        else:
            params[name][tuple(map(slice, W.shape))] = W


def _labelled_tokenizer(examples: list[Example], options: TrainOptions) -> Tokenizer:
    if options.task == "classify":
        return make_tokenizer("\n".join(str(example.text) for example in examples), options)
    sizes = [len(token) for example in examples for token in example.text]
    characters = sizes.count(1) > 0.98 * len(sizes)  # a few may be emoji or the like
    level = "word" if options.pretokenized else options.level or ("char" if characters else "word")
    if level == "subword" or (level == "char" and not characters):
        raise UsageError(f"--level {level} does not go with these files, whose tags are on words.")
    return Tokenizer() if level == "char" else Words(bool(options.pretokenized), han_runs=True)


def advice(text: SpooledText, vocabulary: Vocabulary, suggest_lines: bool = False) -> list[Notice]:
    """Flags that might suit this text better."""
    notices, tokenizer = [], vocabulary.tokenizer
    if (
        tokenizer.level == "word"
        and not tokenizer.pretokenized
        and has_han("".join(vocabulary.tokens))
    ):
        notices.append(
            "At --level word each Han character is one token. For longer ones use "
            "--level subword, or split the words by spaces and use --pretokenized."
        )
    if suggest_lines and text.lines >= 20:
        lines = [line for line in text.sample(100_000).split("\n") if line]
        blank = 1 - len(lines) / text.sample(100_000).count("\n")
        if blank < 0.05 and np.percentile([len(line) for line in lines], 90) <= 24:
            notices.append("This looks like a list. With --lines, each line is learnt by itself.")
    return [Notice(notice) for notice in notices]


def settle(options: TrainOptions, old: ModelData | None, fixed: Vocabulary | None) -> TrainOptions:
    """Fill in what --init or --vocab decides, and refuse what cannot go together."""
    decided: dict[str, object] = {}
    if vocabulary := old.vocabulary if old else fixed:
        decided = {
            "level": vocabulary.tokenizer.level,
            "pretokenized": vocabulary.tokenizer.pretokenized or None,
        }
    if old:
        names = "cell", "hidden", "layers", "embedding", "initial_state"
        decided |= {name: getattr(old.shape, name) for name in names} | {"task": old.task}
        decided |= (
            {"bidirectional": old.shape.bidirectional} if old.labels else {"lines": old.lines}
        )
    for name, value in decided.items():
        if getattr(options, name) not in (None, value or False, value):
            source = f"--init {options.init}" if old else f"--vocab {options.vocab}"
            raise UsageError(f"{flag(name)} conflicts with {source}, where it is {value or 'off'}.")
    options = replace(options, **{"task": options.task or "lm"} | decided)  # type: ignore[arg-type]

    task = f"--task {options.task}"
    if options.task != "classify":
        options.refuse(task, "label_column", "text_column")
    if options.task != "lm":
        options.refuse(f"{task}, which reads whole lines", "window")
    elif options.bidirectional:
        raise UsageError("--bidirectional needs --task: a language model must not look ahead.")
    if options.softmax == "sampled" and (options.task != "lm" or options.cell == "jordan"):
        what = task if options.task != "lm" else "--cell jordan, which feeds back the full softmax"
        raise UsageError(f"--softmax sampled does not go with {what}.")
    if options.cell == "jordan" and (options.task != "lm" or (options.layers or 1) > 1):
        what = task if options.task != "lm" else f"--layers {options.layers}"
        raise UsageError(f"{what} does not go with --cell jordan, a one-layer language model.")
    return options
