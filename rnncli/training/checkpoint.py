"""The two files that a run writes: its checkpoint, and then its model.

A checkpoint is a model file with the latest weights, and the rest of the run under more keys.
"""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NoReturn

import numpy as np

from rnncli import keys
from rnncli.errors import Interrupted, RnncliError, Warn
from rnncli.model_data import ModelData
from rnncli.options import FilePath
from rnncli.store import atomic, npz
from rnncli.store.atomic import WriteError
from rnncli.store.lock import companion, try_lock
from rnncli.store.npz import resume_path, save_model
from rnncli.train_options import TrainOptions
from rnncli.training.plan import Plan
from rnncli.training.run import Diverged, Run

CHECKPOINT_SECONDS = 30


def save(run: Run, path: Path) -> None:
    """Write all that is needed to resume `run`. It replaces the earlier checkpoint."""
    meta, arrays = npz.pack_model(run.model)
    meta["kind"] = "checkpoint"
    meta["run"] = keys.pick(run, keys.RUN) | {
        "plan": keys.pick(run.plan, keys.PLAN + keys.NGRAM_PLAN),
        "optimizer": {name: [A.dtype.str, A.shape] for name, A in run.optimizer_state.items()},
    }
    arrays |= {"best/" + name: W for name, W in run.best.items()}
    state = (
        run.model.network().initial_state(run.plan.batch_size) if run.state is None else run.state
    )
    arrays |= run.optimizer_state | {"state": state.swapaxes(1, 2)}  # in the file, rows come last
    if not all(np.isfinite(A).all() for A in arrays.values()):
        raise Diverged.at(run)
    npz.write(path, meta, arrays, force=True, mode=run.model.vocabulary.mode)


def load(path: Path) -> Run:
    """The run that `save` wrote."""
    if not path.exists():
        finished = Path(str(path).removesuffix(".resume.npz") + ".npz")
        advice = "Leave out --resume to start."
        if finished.exists():
            advice = f"To train the finished model further, use --init {finished} in its place."
        raise RnncliError(f"There is nothing to resume: no {path}. {advice}")
    with npz.opened(path) as file:
        model, saved = npz.unpack_model(file), file.meta["run"]
        plan: Plan = npz.checked_dataclass(Plan, saved["plan"])
        TrainOptions.of(saved["options"])
        run = Run(model, plan, **{name: saved[name] for name in keys.RUN})
        if run.task.predicts_tokens:
            state = file.array("state", "f4", (*model.network().start.shape, plan.batch_size))
            run.state = state.swapaxes(1, 2).copy()
        for name, (dtype, shape) in saved["optimizer"].items():
            run.optimizer_state[name] = file.array(name, dtype, tuple(shape))
        if run.valid_loss is not None:
            run.best = npz.unpack_weights(file, model.config, "best/")
    return run


class Checkpoints:
    """Saves a run every so often, and when it stops early. With no path, it saves nothing."""

    def __init__(self, run: Run, path: Path | None, warn: Warn) -> None:
        """A resumed run is taken to be saved already, as it is now."""
        self._run, self._path, self._warn = run, path, warn
        self._tried_at, self._saved_step = time.monotonic(), run.step
        self._is_failing = False

    def save(self) -> None:
        """Save the run now."""
        if self._path:
            with mention_resume(self._path):
                save(self._run, self._path)
        self._tried_at, self._saved_step = time.monotonic(), self._run.step

    def save_if_due(self) -> None:
        """Save the run every CHECKPOINT_SECONDS. If that fails, say so once and go on."""
        if self._path is None or time.monotonic() - self._tried_at <= CHECKPOINT_SECONDS:
            return
        try:
            save(self._run, self._path)
        except WriteError as error:
            if not self._is_failing:
                self._warn(f"{error} Training goes on, and will try to save again.")
            self._is_failing = True
        else:
            self._is_failing, self._saved_step = False, self._run.step
        self._tried_at = time.monotonic()

    def save_and_stop(self) -> NoReturn:
        """Save a run that was asked to stop, and raise `Interrupted`."""
        if self._path:
            with atomic.or_elsewhere(self._path, lambda path: save(self._run, path)):
                self.save()
        saved = f" Saved {self._path}." if self._path else ""
        raise Interrupted(f"Stopped at step {self._run.step:,}.{saved}")

    @contextmanager
    def on_failure(self) -> Iterator[None]:
        """If the run fails, delete a checkpoint that has learnt nothing and is in the way."""
        try:
            yield
        except Interrupted:
            raise
        except Exception as error:
            if self._path and not self._saved_step and not isinstance(error, WriteError):
                atomic.remove(self._path)
            elif self._path and isinstance(error, Diverged):
                raise Diverged(
                    f"{error} {self._path} has the last good weights; to start again, add --force."
                ) from None
            raise


@contextmanager
def mention_resume(path: Path) -> Iterator[None]:
    """If a save fails inside this block, say that the checkpoint at `path` is still there."""
    try:
        yield
    except WriteError as error:
        if not path.exists():
            raise
        raise WriteError(f"{error} Once that is fixed, --resume continues from {path}.") from None


def claim_outputs(output: FilePath, options: TrainOptions, locks: ExitStack, warn: Warn) -> None:
    """Check that the model and its checkpoint can be written, and lock both against other runs."""
    unfinished = resume_path(output)
    for path in output, unfinished:
        atomic.check_destination(path)
        lock = companion(Path(os.path.realpath(path)), "lock")
        if not locks.enter_context(try_lock(lock, warn if path is output else None)):
            raise RnncliError(
                f"Another run is using {path}. Wait for it to end, or choose another name with -o."
            )
    if unfinished.exists() and not (options.resume or options.force):
        raise RnncliError(
            f"{unfinished} holds a run that has not finished. "
            "Add --resume to go on with it, or --force to discard it."
        )


def save_finished(model: ModelData, run: Run, output: FilePath, force: bool, warn: Warn) -> None:
    """Put the model in place of the checkpoint. If that fails, bring the checkpoint up to date."""
    unfinished = resume_path(output)
    with (
        atomic.or_elsewhere(output, lambda path: save_model(model, path, force=True)),
        mention_resume(unfinished),
    ):
        try:
            kept = save_model(model, output, force)
        except atomic.WriteError:
            with suppress(atomic.WriteError):
                save(run, unfinished)
            raise
    if not atomic.remove(unfinished):
        warn(f"{unfinished} is no longer needed, but could not be deleted.")
    atomic.remove_parts(unfinished)
    atomic.remove_parts(output)
    if kept:
        warn(atomic.kept_notice(output, kept))
