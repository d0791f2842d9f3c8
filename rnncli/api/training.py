"""Building a vocabulary, and training from files to a saved model."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Unpack

import numpy as np

from rnncli import keys
from rnncli.api.keywords import TextKeywords, TrainKeywords
from rnncli.api.model import Model
from rnncli.errors import RnncliError, UsageError, expected
from rnncli.nn.backend import HOW_TO_GET_THE_KERNEL, kernel_is_missed
from rnncli.options import FilePath, TextOptions, TrainOptions
from rnncli.store import atomic
from rnncli.store.npz import resume_path, save_model, save_vocabulary
from rnncli.tasks.language_model import advise_on_vocabulary
from rnncli.tasks.task import Listener
from rnncli.text.batches import Dataset
from rnncli.text.read import Files, Source, sources_of
from rnncli.text.reader import Reader
from rnncli.text.spool import SpooledText
from rnncli.text.vocabulary import Vocabulary, build_vocabulary
from rnncli.training import trainer
from rnncli.training.checkpoint import Checkpoints, mention_resume
from rnncli.training.events import Done, Event, EventHandler, Notice, Reading, Start
from rnncli.training.parallel import connect
from rnncli.training.run import Run
from rnncli.training.setup import new_run, resumed_run


def _ignore(event: Event) -> None:
    pass


@expected
def build_vocab(
    files: Files,
    *,
    output: FilePath | None = None,
    force: bool = False,
    on_event: EventHandler = _ignore,
    **options: Unpack[TextKeywords],
) -> Vocabulary:
    """Count the tokens in `files`. The options are those of `rnncli build-vocab`."""
    settings = TextOptions.of(options)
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
    files: Files,
    *,
    output: FilePath | None = None,
    on_event: EventHandler = _ignore,
    stop: Callable[[], bool] = lambda: False,
    **options: Unpack[TrainKeywords],
) -> Model:
    """Train a model on `files`. The options are those of `rnncli train`, as keywords.

    With an `output`, the run keeps a checkpoint beside it and saves the model there.
    `on_event` hears of its progress. Once `stop()` is true, it saves and raises `Interrupted`.
    """
    settings = TrainOptions.of(options)
    sources, parallel = (
        sources_of(files, settings.encoding, settings.encoding_errors),
        connect(settings.mpi),
    )
    with parallel.shared_errors():
        _check_request(sources, output, settings)
        save_to = output
        if parallel.rank != 0:  # under MPI, only the first rank reports and saves
            on_event, save_to = _ignore, None
        if save_to is not None:
            _check_outputs(save_to, sources, settings)

        if settings.resume and output is not None:
            run, data = resumed_run(resume_path(output), sources, settings, _listener(on_event))
        else:
            run, data = new_run(sources, settings, parallel, _listener(on_event))
        if parallel.broadcast((run.digest, run.step)) != (run.digest, run.step):
            raise RnncliError(f"Rank {parallel.rank} sees other files than rank 0.")

        checkpoints = Checkpoints(run, None if save_to is None else resume_path(save_to))
        if not parallel.broadcast(stop()):
            checkpoints.save()
            if kernel_is_missed(run.model.config.cell):
                on_event(Notice(f"To train about twice as fast, {HOW_TO_GET_THE_KERNEL}."))
            on_event(_start(run, data))
        with checkpoints.explain_divergence():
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


def _check_outputs(output: FilePath, sources: Sequence[Source], options: TrainOptions) -> None:
    """Find out before training whether the model or its checkpoint could not be written."""
    valid = [] if options.valid is None else sources_of(options.valid, options.encoding)
    inputs = [source.path for source in [*sources, *valid]]
    unfinished = resume_path(output)
    atomic.check_destination(output, inputs)
    atomic.check_destination(unfinished, inputs)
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
        unfinished = resume_path(output)
        with mention_resume(unfinished):
            kept = save_model(model, output, force)
        unfinished.unlink(missing_ok=True)
        atomic.remove_parts(unfinished)
        atomic.remove_parts(output)
        if kept:
            on_event(Notice(atomic.kept_notice(output, kept)))
    on_event(done)
    return Model(model)


def _start(run: Run, data: Dataset) -> Start:
    """The event that opens a run. Its baseline is scored on the held-out part, if there is one."""
    guess = -np.log((data.counts + 1) / (data.counts + 1).sum())
    held = data.valid.y[data.valid.y >= 0] if data.valid else np.zeros(0, int)
    baseline = guess[held].mean() if len(held) else guess @ data.counts / data.counts.sum()
    backend = run.model.network().backend.name
    return Start(run.model, run.plan, run.step, data.tokens, len(held), float(baseline), backend)
