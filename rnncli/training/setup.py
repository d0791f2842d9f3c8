"""Setting up a run, in one direction: from the files to the data, the plan and the model."""

import hashlib
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

import numpy as np

import rnncli
from rnncli import keys, limits
from rnncli.errors import RnncliError, UsageError, Warn
from rnncli.formats.inputs import Files, Inputs
from rnncli.formats.source import Source, common_mode
from rnncli.labelling.dataset import read_labelled
from rnncli.model_data import ModelData
from rnncli.nn.backend import bfloat16_instructions
from rnncli.nn.config import ModelConfig, initial_weights
from rnncli.nn.functional import Array, Params
from rnncli.nn.ngrams import Ngrams
from rnncli.options import DEFAULT_CELL, FilePath, ReadOptions, flag, format_flag
from rnncli.store.npz import load_model, load_vocabulary
from rnncli.text.batches import Dataset, TrainingData
from rnncli.text.corpus import Corpus
from rnncli.text.split import TINY
from rnncli.text.tokenizers import SPECIAL
from rnncli.text.vocabulary import Vocabulary
from rnncli.train_options import TrainOptions
from rnncli.training import checkpoint
from rnncli.training.count_ngrams import count_ngrams, training_text
from rnncli.training.language_data import read_text
from rnncli.training.parallel import Parallel
from rnncli.training.plan import NGRAM_MIN_COUNT, Plan, is_learnt_by_heart, make_plan
from rnncli.training.run import Run

# The options that a resume may change. Files are compared by their content, not by their names.
READING = "valid", *(name for name in ReadOptions.declared() if name != "multi_label")
MAY_CHANGE = "resume", "force", "mpi", "quantize", "cache", "vocab", *READING


NOT_RECORDED = (
    "resume",
    "force",
    "quantize",
    "exclude",
)  # these say nothing about how the model learnt
SPLIT = 4  # numbers the rule that chooses the held-out part. store/migrate.py knows the older ones

Opener = Callable[[Files, TrainOptions], Inputs]


def new_run(
    files: Files, given: TrainOptions, opened: Opener, parallel: Parallel
) -> tuple[Run, Dataset]:
    """A run that is ready for its first step, and the data that it trains on."""
    began = time.monotonic()
    old = None if given.init is None else load_model(given.init)
    fixed = None if given.vocab is None else load_vocabulary(given.vocab)
    options = resolve_options(given, old, fixed)
    inputs = opened(files, options)

    data = read_data(inputs, options, opened, old, fixed)

    threads = options.threads or parallel.default_threads()
    planned = make_plan(options, data, old.config if old else None, threads, parallel.size)
    config, plan = parallel.broadcast(planned)

    ngrams = old.ngrams.table if old and old.ngrams else choose_ngrams(config, plan, data.dataset)
    model = new_model(config, data, ngrams, options, old)
    model.training = keys.pick(plan, keys.PLAN) | {
        "corpus_tokens": data.dataset.tokens,
        "split": SPLIT,
    }
    model.training |= keys.pick(plan, keys.NGRAM_PLAN)
    if data.dataset.folds:
        model.training["folds"] = len(data.dataset.folds)
    choose_precision(model, options.precision, inputs.warn)

    model.training |= provenance(inputs.sources, given)
    model.training["held_out"] = held_out_digest(data.dataset)
    model.training["by_heart"] = is_learnt_by_heart(data.dataset)
    run = Run(model, plan, options_as_json(options), data.dataset.digest)
    if plan.minutes:  # the time that reading took counts too
        run.seconds = parallel.broadcast(time.monotonic() - began)
    return run, data.dataset


def resumed_run(
    path: Path, files: Files, options: TrainOptions, opened: Opener
) -> tuple[Run, Dataset]:
    """The run in the checkpoint at `path`, and its data, which must not have changed."""
    run = checkpoint.load(path)
    for name in options.given("quantize", "cache"):  # only the end needs them, so the latest holds
        run.options[name] = getattr(options, name)
    options = resumed_options(run, options)
    inputs = opened(files, options)
    resume_precision(run.model, inputs.warn)
    if run.model.training.get("lost_held_out"):
        inputs.warn(
            "This run began in a release that held out other text, so it goes on without any."
        )
        options = replace(options, valid_fraction=0)
    data = read_data(inputs, options, opened, run.model, run.model.vocabulary)
    dataset, vocabulary = data.dataset, run.model.vocabulary
    run.model.habits = data.habits  # which an earlier release did not learn
    run.model.vocabulary = replace(vocabulary, mode=data.vocabulary.mode)
    if dataset.digest != run.digest:
        names = str(inputs)
        if options.valid:
            names += f" or --valid {options.valid}"
        raise RnncliError(
            f"The corpus has changed: the text of {names} is not what {path} was trained "
            "on. Give the same text, or start again with --force in place of --resume."
        )
    return run, dataset


def read_data(
    inputs: Inputs,
    options: TrainOptions,
    opened: Opener,
    old: ModelData | None,
    fixed: Vocabulary | None,
) -> TrainingData:
    """Read the files in the way that the task needs. `TrainingData` explains `old` and `fixed`."""
    valid = None if options.valid is None else opened(options.valid, options)
    if valid and not (
        old and fixed and old.training.get("split", 1) < SPLIT
    ):  # it may have read them
        inputs.leave_out(valid)
    read = read_labelled if options.task in ("tag", "classify") else read_text
    data = read(inputs, valid, options, old, fixed)
    if not (data.dataset.valid or data.dataset.folds) and options.valid_fraction != 0:
        inputs.warn(_why_nothing_is_held_out(data.dataset, valid))
    paths = [*inputs.paths, *(valid.paths if valid else ())]
    mode = common_mode(paths) & (old.vocabulary if old else fixed or data.vocabulary).mode
    return replace(data, vocabulary=replace(data.vocabulary, mode=mode))


def _why_nothing_is_held_out(data: Dataset, valid: Inputs | None) -> str:
    if valid:
        return (
            f"Nearly all of {valid} is in the training text too, so there is no held-out loss: "
            "give --valid new text to get one."
        )
    if data.tokens < TINY:
        return (
            "The text is very short, so none is held out and it will be learnt by heart: "
            "give more text for a model that can go beyond it."
        )
    return (
        "The text has too few different lines to hold any out, so there is no held-out loss: "
        "remove the copies, or give new text to --valid."
    )


def held_out_digest(data: Dataset) -> str | None:
    """A short hash of the held-out targets. Two losses can be compared only if it is the same."""
    windows = [part.valid for part in (data, *data.folds) if part.valid]
    targets = [np.concatenate([w.y, w.x.reshape(*w.y.shape, -1)[..., 0]]) for w in windows]
    digest = hashlib.sha256(b"".join(ids.astype("<i4").tobytes() for ids in targets))
    return digest.hexdigest()[:12] if windows else None


def choose_ngrams(config: ModelConfig, plan: Plan, dataset: Dataset) -> Array | None:
    """The table of n-grams, if the network has any. It has at most as many as were planned."""
    if not (config.ngrams and isinstance(dataset, Corpus)):
        return None
    x, reset = training_text(dataset, plan.batch_size, round(plan.steps * plan.step_tokens))
    return count_ngrams(x, reset, config.ngrams, NGRAM_MIN_COUNT, most=config.ngram_count)


def new_model(
    config: ModelConfig,
    data: TrainingData,
    ngrams: Array | None,
    options: TrainOptions,
    old: ModelData | None,
) -> ModelData:
    """A model with random weights. It takes over all that an `old` model has learnt."""
    if ngrams is not None:
        config = replace(config, ngram_count=len(ngrams))
    rng = np.random.default_rng(options.random_seed or 0)
    params, vocabulary = initial_weights(config, data.dataset.counts, rng), data.vocabulary
    if old:
        _copy_weights(old, params, len(vocabulary))
        counts = vocabulary.counts.copy()
        counts[: len(old.vocabulary)] += old.vocabulary.counts
        vocabulary = replace(vocabulary, counts=counts)
    return ModelData(
        config=config,
        params=params,
        vocabulary=vocabulary,
        task=options.task or "lm",
        lines=bool(options.lines),
        labels=data.labels,
        feature_names=data.feature_names,
        line_hashes=data.line_hashes,
        line_filter=old.line_filter if old and data.line_hashes is not None else None,
        words=data.words,
        styles=data.styles,
        habits=data.habits,
        ngrams=None if ngrams is None else Ngrams(ngrams, config.inputs),
    )


def _copy_weights(old: ModelData, params: Params, V: int) -> None:
    """Copy the old weights into arrays that have room for V tokens and for new labels."""
    old_V = len(old.vocabulary)
    for name, W in old.params.items():
        if name in old.config.tables:  # the features' columns follow all the tokens' columns
            features = W.shape[1] - old_V
            params[name][:, :old_V] = W[:, :old_V]
            params[name][:, V : V + features] = W[:, old_V:]
        else:
            params[name][tuple(map(slice, W.shape))] = W


def resolve_options(
    options: TrainOptions, old: ModelData | None, fixed: Vocabulary | None
) -> TrainOptions:
    """Fill in what --init (`old`) or --vocab (`fixed`) decides, and refuse any conflict."""
    source = f"--init {options.init}" if old else f"--vocab {options.vocab}"
    decided = _decided(old, fixed)
    for name, value in decided.items():
        if getattr(options, name) not in (None, value):
            raise UsageError(
                f"{_as_given(name, getattr(options, name))} conflicts with {source}, "
                f"which was made {'with' if value is not False else 'without'} "
                f"{flag(name) if isinstance(value, bool) else format_flag(name, value)}."
            )
    if old and options.max_size and options.max_size < len(old.vocabulary):
        raise UsageError(
            f"--max-size {options.max_size} conflicts with {source}, "
            f"whose {len(old.vocabulary):,} tokens all stay."
        )
    task = options.task or ("classify" if options.multi_label else "lm")
    changes: dict[str, Any] = {"task": task} | decided
    is_textbooks = 0 in (
        options.embedding,
        old and old.training.get("options", {}).get("embedding"),
    )
    if options.cache is None and is_textbooks and changes["task"] == "lm":
        changes["cache"] = False
    options = replace(options, **changes)
    options.check_task()
    _check_least_size(options)
    return options


def _as_given(name: str, value: Any) -> str:
    """An option as it was typed. Only Python can switch off one that has no --no- flag."""
    has_flag = value is not False or TrainOptions.declared()[name].negatable
    return format_flag(name, value) if has_flag else f"{name}=False"


def _decided(old: ModelData | None, fixed: Vocabulary | None) -> dict[str, Any]:
    """The options that an earlier model or vocabulary has already decided."""
    decided: dict[str, Any] = {}
    if vocabulary := old.vocabulary if old else fixed:
        decided["level"] = vocabulary.tokenizer.level
        decided["pretokenized"] = vocabulary.tokenizer.pretokenized
    if old:
        for name in "cell", "hidden", "layers", "embedding", "initial_state", "ngrams":
            decided[name] = getattr(old.config, name)
        decided["task"] = old.task
        if old.task == "lm":
            decided["lines"] = old.lines
        else:
            decided["bidirectional"] = old.config.bidirectional
        if old.task == "classify":
            decided["multi_label"] = old.config.multi_label
    return decided


def _check_least_size(options: TrainOptions) -> None:
    """Refuse a network that is too big whatever the text. The plan checks its true size."""
    least = ModelConfig(
        cell=options.cell or DEFAULT_CELL,
        inputs=len(SPECIAL),
        outputs=len(SPECIAL),
        hidden=options.hidden or 1,
        layers=options.layers or 1,
        embedding=options.embedding or 0,
    )
    if least.parameters > limits.PARAMETERS:
        raise UsageError(
            f"That network has at least {least.parameters:,} parameters, past the limit of "
            f"{limits.PARAMETERS:,}. Lower --hidden, --layers or --embedding."
        )


def options_as_json(options: TrainOptions) -> dict[str, Any]:
    """The options as a checkpoint keeps them."""
    values = keys.pick(options, options.declared()).items()
    return {name: os.fspath(v) if isinstance(v, os.PathLike) else v for name, v in values}


def resumed_options(run: Run, options: TrainOptions) -> TrainOptions:
    """The options that the run began with. Any that are given now must agree with them."""
    settings = _settings(run)
    for name, value in options_as_json(options).items():
        before = settings.get(name)
        if name == "precision" and value in ("auto", run.model.training[name]):
            continue
        if name in MAY_CHANGE or value in (None, before):
            continue
        had = (
            "did not have it"
            if before is None or before is False
            else f"had {format_flag(name, before)}"
        )
        raise UsageError(
            f"{_as_given(name, value)} conflicts with the run to resume, which {had}. "
            "Give the same flags, or start again with --force in place of --resume."
        )
    if options.vocab and load_vocabulary(options.vocab).tokens != run.model.vocabulary.tokens:
        raise RnncliError(f"--vocab {options.vocab} has other tokens than the run to resume.")
    renewed = {name: getattr(options, name) for name in options.given(*READING)}
    return replace(TrainOptions.of(run.options), **renewed)


def _settings(run: Run) -> dict[str, Any]:
    """The value that each option had in the run, whether it was given or worked out."""
    model = run.model
    return {
        **keys.pick(model.config, keys.CONFIG + keys.NGRAM_CONFIG),
        **keys.pick(run.plan, keys.PLAN),
        **model.vocabulary.tokenizer.settings,
        "softmax": "sampled" if run.plan.samples else "full",
        "lines": model.lines,
        "precision": model.training["precision"],
        "min_count": 1,
        **{name: value for name, value in run.options.items() if value is not None},
    }


FASTER = "amx", "AMD bf16"  # where bfloat16 has been measured to be faster; see docs/benchmarks.md


def choose_precision(model: ModelData, wanted: str | None, warn: Warn) -> None:
    """Put the precision of a new run in the model's record."""
    instructions = bfloat16_instructions(model.config.cell) if wanted != "float32" else None
    is_rounded = wanted == "bfloat16" or instructions in FASTER
    model.training["precision"] = "bfloat16" if is_rounded else "float32"
    if is_rounded and not instructions:
        model.training["emulated"] = True
        warn("Here bfloat16 has to be emulated, which is slower than --precision float32.")


def resume_precision(model: ModelData, warn: Warn) -> None:
    """Keep a run's precision, unless it has moved to a machine that lacks the instructions."""
    record = model.training
    is_rounded = record.get("precision") == "bfloat16"
    if is_rounded and not (record.get("emulated") or bfloat16_instructions(model.config.cell)):
        warn("The run began in bfloat16, which this machine lacks, so it goes on in float32.")
        is_rounded = False
    record["precision"] = "bfloat16" if is_rounded else "float32"


def provenance(sources: Sequence[Source], options: TrainOptions) -> dict[str, Any]:
    """The corpus's files, the options that were given, and rnncli's version."""
    declared, given = options.declared(), {}
    for name in options.given(*declared):
        value = getattr(options, name)
        is_switched_off = value is False and not declared[name].negatable
        if name not in NOT_RECORDED and not is_switched_off:
            given[name] = _base_name(value) if declared[name].kind is os.PathLike else value
    files = [_base_name(source.path) for source in sources]
    return {"files": files, "options": given, "version": rnncli.__version__}


def _base_name(path: FilePath) -> str:
    return PurePath(path).name or "."
