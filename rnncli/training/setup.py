"""Setting up a run, in one direction: from the files to the data, the plan and the model."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from rnncli import keys
from rnncli.errors import RnncliError
from rnncli.model_data import ModelData
from rnncli.nn.config import ModelConfig, initial_weights
from rnncli.nn.functional import Params
from rnncli.options import TrainOptions
from rnncli.store.npz import load_model, load_vocabulary
from rnncli.tasks import TASKS
from rnncli.tasks.task import Listener, TrainingData
from rnncli.text.batches import Dataset
from rnncli.text.read import Source
from rnncli.text.vocabulary import Vocabulary
from rnncli.training import checkpoint
from rnncli.training.parallel import Parallel
from rnncli.training.plan import make_plan
from rnncli.training.resolve import options_as_json, resolve_options, resumed_options
from rnncli.training.run import Run


def new_run(
    sources: Sequence[Source], options: TrainOptions, parallel: Parallel, listener: Listener
) -> tuple[Run, Dataset]:
    """A run that is ready for its first step, and the data that it trains on."""
    began = time.monotonic()
    old = None if options.init is None else load_model(options.init)
    fixed = None if options.vocab is None else load_vocabulary(options.vocab)
    options = resolve_options(options, old, fixed)

    data = read_data(sources, options, old, fixed, listener)

    threads = options.threads or parallel.default_threads()
    planned = make_plan(options, data, old.config if old else None, threads, parallel.size)
    config, plan = parallel.broadcast(planned)

    model = new_model(config, data, options, old)
    model.training = keys.pick(plan, keys.PLAN) | {"corpus_tokens": data.dataset.tokens}

    run = Run(model, plan, options_as_json(options), data.dataset.digest)
    if plan.minutes:  # the time that reading took counts too
        run.seconds = parallel.broadcast(time.monotonic() - began)
    return run, data.dataset


def resumed_run(
    path: Path, sources: Sequence[Source], options: TrainOptions, listener: Listener
) -> tuple[Run, Dataset]:
    """The run in the checkpoint at `path`, and its data, which must not have changed."""
    run = checkpoint.load(path)
    options = resumed_options(run, options)
    sources = [replace(source, encoding=options.encoding) for source in sources]
    dataset = read_data(sources, options, run.model, run.model.vocabulary, listener).dataset
    if dataset.digest != run.digest:
        names = ", ".join(map(str, sources))
        if options.valid:
            names += f" or --valid {options.valid}"
        raise RnncliError(
            f"The corpus has changed: the text of {names} is not what {path} was trained "
            "on. Give the same text, or start again with --force in place of --resume."
        )
    return run, dataset


def read_data(
    sources: Sequence[Source],
    options: TrainOptions,
    old: ModelData | None,
    fixed: Vocabulary | None,
    listener: Listener,
) -> TrainingData:
    """Read the files in the way that the task needs. `Task.read` explains `old` and `fixed`."""
    valid = [] if options.valid is None else [Source(options.valid, options.encoding)]
    data = TASKS[options.task or "lm"].read(sources, valid, options, old, fixed, listener)
    if data.dataset.valid is None and options.valid_fraction != 0:
        listener.notice("The text is tiny, so nothing is held out: it will be learnt by heart.")
    return data


def new_model(
    config: ModelConfig, data: TrainingData, options: TrainOptions, old: ModelData | None
) -> ModelData:
    """A model with random weights. It takes over all that an `old` model has learnt."""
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
