"""Building a vocabulary, and training from files to a saved model."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rnncli import keys
from rnncli.api import checkpoints
from rnncli.api.model import Files, Model, sources_of
from rnncli.errors import Interrupted, RnncliError, UsageError, expected
from rnncli.options import FilePath, TextOptions, TrainOptions
from rnncli.store import atomic
from rnncli.store.npz import load_model, load_vocabulary, resume_path, save_model, save_vocabulary
from rnncli.text.batches import Dataset
from rnncli.text.read import Source
from rnncli.text.vocabulary import Vocabulary, build_vocabulary
from rnncli.training import advice, loop
from rnncli.training.contents import EventHandler, read_contents, spooled
from rnncli.training.events import Done, Event, Notice, Start
from rnncli.training.prepare import prepare
from rnncli.training.ranks import Ranks, join
from rnncli.training.run import Diverged, Run
from rnncli.training.settle import settle

CHECKPOINT_SECONDS = 30


def _ignore(event: Event) -> None:
    pass


@expected
def build_vocab(
    files: Files,
    *,
    output: FilePath | None = None,
    force: bool = False,
    on_event: EventHandler = _ignore,
    **options: Any,
) -> Vocabulary:
    """Count the tokens in `files`. The options are those of `rnncli build-vocab`."""
    settings = TextOptions.of(options)
    sources = sources_of(files, settings.encoding)
    if output is not None:
        atomic.check_destination(output, [source.path for source in sources])
    vocabulary = build_vocabulary(spooled(sources, on_event), settings)
    for notice in advice.on_vocabulary(vocabulary):
        on_event(notice)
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
    **options: Any,
) -> Model:
    """Train a model on `files`. The options are those of `rnncli train`, as keywords.

    With an `output`, the run keeps a checkpoint beside it and saves the model there.
    `on_event` hears of its progress. Once `stop()` is true, it saves and raises `Interrupted`.
    """
    settings = TrainOptions.of(options)
    sources, ranks = sources_of(files, settings.encoding), join(settings.mpi)
    with ranks.together():
        if settings.mpi and "-" in (settings.valid, *(source.path for source in sources)):
            raise UsageError("--mpi takes files only: other ranks cannot read standard input.")
        if settings.resume and output is None:
            raise UsageError("--resume needs the output that the run was writing.")
        checkpoint = None if output is None else resume_path(output)
        saving, report = (checkpoint, on_event) if ranks.rank == 0 else (None, _ignore)
        if output is not None and saving:
            _check_outputs(output, saving, sources, settings)
        if settings.resume and checkpoint:
            run, data = _resume(checkpoint, sources, settings, report)
        else:
            run, data = _begin(sources, settings, ranks, report)
        if ranks.first((run.digest, run.step)) != (run.digest, run.step):
            raise RnncliError(f"Rank {ranks.rank} sees other files than rank 0.")

        _run(run, data, ranks, saving, report, stop)

        model = replace(run.model, params=run.best or run.model.params)
        numbers = run.step, run.tokens, run.seconds, run.tokens / max(run.seconds, 1e-9)
        path = None if output is None else os.fspath(output)
        done = Done(path, model.config.parameters, *numbers, run.valid_loss)
        model.training |= keys.pick(done, keys.OUTCOME)
        if output is not None and saving:
            with _resumable(saving):
                kept = save_model(model, output, settings.force)
            saving.unlink(missing_ok=True)
            atomic.remove_parts(saving)
            atomic.remove_parts(output)
            if kept:
                report(Notice(atomic.kept_notice(output, kept)))
        report(done)
    return Model(model)


def is_first_rank(mpi: bool) -> bool:
    """Whether this process is the one that prints and saves."""
    return join(mpi).rank == 0


def _check_outputs(
    output: FilePath, checkpoint: Path, sources: Sequence[Source], options: TrainOptions
) -> None:
    inputs = [source.path for source in sources] + ([options.valid] if options.valid else [])
    atomic.check_destination(output, inputs)
    atomic.check_destination(checkpoint, inputs)
    if checkpoint.exists() and not (options.resume or options.force):
        raise RnncliError(
            f"{checkpoint} holds a run that has not finished. "
            "Add --resume to go on with it, or --force to discard it."
        )


def _begin(
    sources: Sequence[Source], options: TrainOptions, ranks: Ranks, report: EventHandler
) -> tuple[Run, Dataset]:
    began = time.monotonic()
    old = None if options.init is None else load_model(options.init)
    fixed = None if options.vocab is None else load_vocabulary(options.vocab)
    options = settle(options, old, fixed)
    contents = read_contents(sources, options, old, fixed, report)
    model, plan = prepare(contents, options, old, ranks)
    model.training = keys.pick(plan, keys.PLAN) | {"corpus_tokens": contents.data.tokens}
    state = model.network().initial_state(plan.batch_size)
    run = Run(model, plan, state, checkpoints.as_json(options), contents.data.digest)
    if plan.minutes:  # reading counts against the budget
        run.seconds = time.monotonic() - began
    return run, contents.data


def _resume(
    checkpoint: Path, sources: Sequence[Source], options: TrainOptions, report: EventHandler
) -> tuple[Run, Dataset]:
    run = checkpoints.load(checkpoint)
    options = checkpoints.resumed_options(run, options)
    sources = [replace(source, encoding=options.encoding) for source in sources]
    data = read_contents(sources, options, run.model, run.model.vocabulary, report).data
    if data.digest != run.digest:
        names = ", ".join(map(str, sources))
        if options.valid:
            names += f" or --valid {options.valid}"
        raise RnncliError(
            f"The corpus has changed: the text of {names} is not what {checkpoint} was trained "
            "on. Give the same text, or start again with --force in place of --resume."
        )
    return run, data


def _run(
    run: Run,
    data: Dataset,
    ranks: Ranks,
    checkpoint: Path | None,
    report: EventHandler,
    stop: Callable[[], bool],
) -> None:
    """Pass the loop's events on, and save checkpoints between them."""
    saved_at, worth_keeping = 0.0, False

    def save() -> None:
        nonlocal saved_at, worth_keeping
        if checkpoint:
            with _resumable(checkpoint):
                checkpoints.save(run, checkpoint)
        saved_at, worth_keeping = time.monotonic(), run.step > 0

    if not ranks.first(stop()):
        save()
        report(_start(run, data))
    try:
        for event in loop.train(run, data, ranks, stop):
            report(event)
            if time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                save()
        if not run.finished:
            save()
    except Diverged as error:
        if checkpoint and worth_keeping:
            raise Diverged(
                f"{error} {checkpoint} has the last good weights; to start again, add --force."
            ) from None
        if checkpoint:
            checkpoint.unlink(missing_ok=True)
        raise
    if not run.finished:
        saved = f" Saved {checkpoint}." if checkpoint else ""
        raise Interrupted(f"Stopped at step {run.step:,}.{saved}")


@contextmanager
def _resumable(checkpoint: Path) -> Iterator[None]:
    """If a save fails, say that the last checkpoint is still there."""
    try:
        yield
    except atomic.WriteError as error:
        if not checkpoint.exists():
            raise
        raise RnncliError(
            f"{error} Put that right, and --resume goes on from {checkpoint}."
        ) from None


def _start(run: Run, data: Dataset) -> Start:
    """The baseline is measured where the loss is: on the held-out part, if there is one."""
    guess = -np.log((data.counts + 1) / (data.counts + 1).sum())
    held = data.valid.y[data.valid.y >= 0] if data.valid else np.zeros(0, int)
    baseline = guess[held].mean() if len(held) else guess @ data.counts / data.counts.sum()
    return Start(run.model, run.plan, run.step, data.tokens, len(held), float(baseline))
