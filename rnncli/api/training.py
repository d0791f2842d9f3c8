"""Building a vocabulary, and training from files to a saved model."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from rnncli import keys
from rnncli.api import arguments
from rnncli.api.inputs import corpus_of
from rnncli.api.keywords import TextKeywords, TrainKeywords
from rnncli.api.model import Model
from rnncli.api.provenance import provenance
from rnncli.errors import RnncliError, UsageError, expected
from rnncli.model_data import ModelData
from rnncli.nn.backend import HOW_TO_GET_THE_KERNEL, kernel_is_missed
from rnncli.options import FilePath
from rnncli.options.train_options import TextOptions, TrainOptions
from rnncli.reading.inputs import Reader
from rnncli.reading.source import Files, Source, sources_of
from rnncli.store import atomic
from rnncli.store.lock import companion, try_lock
from rnncli.store.npz import resume_path, save_model, save_vocabulary
from rnncli.tasks.language_model import advise_on_vocabulary
from rnncli.tasks.task import Listener
from rnncli.text.batches import Dataset
from rnncli.text.spool import SpooledText
from rnncli.text.vocabulary import Vocabulary, build_vocabulary
from rnncli.training import checkpoint, trainer
from rnncli.training.checkpoint import Checkpoints, mention_resume
from rnncli.training.events import Done, EventHandler, Notice, Reading, Start
from rnncli.training.parallel import connect
from rnncli.training.run import Run
from rnncli.training.setup import new_run, resumed_run


def _ignore(*given: object) -> None:
    pass


def _callback(name: str, function: Callable[..., Any] | None) -> Callable[..., Any]:
    """The function that was given for the keyword `name`, or one that does nothing."""
    if function is not None and not callable(function):
        raise UsageError(f"{name} must be a function, not {type(function).__name__}.")
    return function or _ignore


@expected
def build_vocab(
    files: Files,
    *,
    output: FilePath | None = None,
    force: bool = False,
    on_event: EventHandler | None = None,
    **options: Unpack[TextKeywords],
) -> Vocabulary:
    """Count the tokens in `files`. The options are those of `rnncli build-vocab`."""
    force = arguments.force(force)
    settings, on_event = TextOptions.of(options), _callback("on_event", on_event)
    output = None if output is None else arguments.path(output)
    sources = sources_of(files, settings.encoding, settings.encoding_errors)
    if output is not None:
        atomic.check_destination(output, [source.path for source in sources])
    listener = _listener(on_event)
    reader = Reader(settings, "lm", listener.notice)
    vocabulary = build_vocabulary(SpooledText(sources, reader, listener.progress), settings)
    reader.describe()
    advise_on_vocabulary(vocabulary, listener)
    if output is not None and (kept := save_vocabulary(vocabulary, output, force)):
        on_event(Notice(atomic.kept_notice(output, kept)))
    return vocabulary


@expected
def train(
    files: Files | None = None,
    *,
    texts: Iterable[Any] | None = None,
    labels: Iterable[Any] | None = None,
    output: FilePath | None = None,
    on_event: EventHandler | None = None,
    stop: Callable[[], bool] | None = None,
    **options: Unpack[TrainKeywords],
) -> Model:
    """Train a model on `files`. The options are those of `rnncli train`, as keywords.

    In place of files it takes `texts`, with their `labels` for a classifier or a tagger.
    With an `output`, the run keeps a checkpoint beside it and saves the model there.
    `on_event` hears of its progress. Once `stop()` is true, it saves and raises `Interrupted`.
    """
    settings = TrainOptions.of(options)
    on_event, stop = _callback("on_event", on_event), _callback("stop", stop)
    output = None if output is None else arguments.path(output)
    sources, settings = corpus_of(files, texts, labels, settings)
    parallel = connect(settings.mpi)
    with parallel.shared_errors(), ExitStack() as locks:
        _check_request(sources, output, settings)
        save_to = output
        if parallel.rank != 0:  # under MPI, only the first rank reports and saves
            on_event, save_to = _ignore, None
        if save_to is not None:
            _claim_outputs(save_to, sources, settings, locks)

        if settings.resume and output is not None:
            run, data = resumed_run(resume_path(output), sources, settings, _listener(on_event))
        else:
            run, data = new_run(sources, settings, parallel, _listener(on_event))
            run.model.training |= provenance(sources, settings)
        if parallel.broadcast((run.digest, run.step)) != (run.digest, run.step):
            raise RnncliError(f"Rank {parallel.rank} sees other files than rank 0.")

        path = None if save_to is None else resume_path(save_to)
        checkpoints = Checkpoints(run, path, _listener(on_event).notice)
        is_stopping = parallel.broadcast(stop())
        if not (is_stopping or settings.resume):
            checkpoints.save()
        with checkpoints.on_failure():
            if not is_stopping:
                _announce(run, data, on_event)
            for event in trainer.train(run, data, parallel, stop):
                on_event(event)
                checkpoints.save_if_due()
            if not run.finished:
                checkpoints.save_and_stop()

        return _finish(run, save_to, settings.force, on_event)


def is_first_rank(mpi: bool) -> bool:
    """Whether this process is the one that prints and saves."""
    return connect(mpi).rank == 0


def _listener(on_event: EventHandler) -> Listener:
    """Turns what is found while reading into events."""
    return Listener(
        progress=lambda stage, done: on_event(Reading(stage, done)),
        notice=lambda text: on_event(Notice(text)),
    )


def _check_request(
    sources: Sequence[Source], output: FilePath | None, options: TrainOptions
) -> None:
    if options.mpi and "-" in (options.valid, *(source.path for source in sources)):
        raise UsageError("--mpi takes files only: other ranks cannot read standard input.")
    if options.resume and output is None:
        raise UsageError("--resume needs the output that the run was writing.")


def _claim_outputs(
    output: FilePath, sources: Sequence[Source], options: TrainOptions, locks: ExitStack
) -> None:
    """Check that the model and its checkpoint can be written, and lock both against other runs."""
    valid = [] if options.valid is None else sources_of(options.valid, options.encoding)
    inputs = [source.path for source in [*sources, *valid]]
    unfinished = resume_path(output)
    atomic.check_destination(output, inputs)
    atomic.check_destination(unfinished, inputs)
    for path in output, unfinished:
        if not locks.enter_context(try_lock(companion(Path(os.path.realpath(path)), "lock"))):
            raise RnncliError(
                f"Another run is using {path}. Wait for it to end, or choose another name with -o."
            )
    if unfinished.exists() and not (options.resume or options.force):
        raise RnncliError(
            f"{unfinished} holds a run that has not finished. "
            "Add --resume to go on with it, or --force to discard it."
        )


def _finish(run: Run, output: FilePath | None, force: bool, on_event: EventHandler) -> Model:
    """The model with the weights that validated best. Saving it replaces the checkpoint."""
    model = replace(run.model, params=run.best or run.model.params)
    done = Done(
        model=None if output is None else os.fspath(output),
        parameters=model.config.parameters,
        steps=run.step,
        tokens=run.tokens,
        seconds=run.seconds,
        tokens_per_second=run.tokens / max(run.seconds, 1e-9),
        valid_loss=run.valid_loss,
    )
    model.training |= keys.pick(done, keys.OUTCOME)
    if output is not None:
        _save(model, run, output, force, on_event)
    on_event(done)
    return Model(model)


def _save(
    model: ModelData, run: Run, output: FilePath, force: bool, on_event: EventHandler
) -> None:
    """Put the model in place of the checkpoint. If that fails, bring the checkpoint up to date."""
    unfinished = resume_path(output)
    with mention_resume(unfinished):
        try:
            kept = save_model(model, output, force)
        except atomic.WriteError:
            with suppress(atomic.WriteError):
                checkpoint.save(run, unfinished)
            raise
    if not atomic.remove(unfinished):
        on_event(Notice(f"{unfinished} is no longer needed, but could not be deleted."))
    atomic.remove_parts(unfinished)
    atomic.remove_parts(output)
    if kept:
        on_event(Notice(atomic.kept_notice(output, kept)))


def _announce(run: Run, data: Dataset, on_event: EventHandler) -> None:
    """Send the event that opens a run. Its baseline is for the held-out part, if there is one."""
    if kernel_is_missed(run.model.config.cell):
        on_event(Notice(f"To train about twice as fast, {HOW_TO_GET_THE_KERNEL}."))
    guess = -np.log((data.counts + 1) / (data.counts + 1).sum())
    held = data.valid.y[data.valid.y >= 0] if data.valid else np.zeros(0, int)
    baseline = guess[held].mean() if len(held) else guess @ data.counts / data.counts.sum()
    backend = run.model.network().backend.name
    on_event(Start(run.model, run.plan, run.step, data.tokens, len(held), float(baseline), backend))
