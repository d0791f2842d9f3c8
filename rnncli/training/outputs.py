"""The two files that a run writes: its checkpoint, and then its model."""

import os
from contextlib import ExitStack, suppress
from pathlib import Path

from rnncli.errors import RnncliError, Warn
from rnncli.model_data import ModelData
from rnncli.options import FilePath
from rnncli.options.train_options import TrainOptions
from rnncli.reading.inputs import Inputs
from rnncli.store import atomic
from rnncli.store.lock import companion, try_lock
from rnncli.store.npz import resume_path, save_model
from rnncli.training import checkpoint
from rnncli.training.checkpoint import mention_resume
from rnncli.training.run import Run


def claim_outputs(
    output: FilePath, inputs: Inputs, options: TrainOptions, locks: ExitStack
) -> None:
    """Check that the model and its checkpoint can be written, and lock both against other runs."""
    valid = [] if options.valid is None else Inputs(options.valid, options, inputs.warn).paths
    unfinished = resume_path(output)
    atomic.check_destination(output, inputs.paths + valid)
    atomic.check_destination(unfinished, inputs.paths + valid)
    for path in output, unfinished:
        lock = companion(Path(os.path.realpath(path)), "lock")
        if not locks.enter_context(try_lock(lock, inputs.warn if path is output else None)):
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
                checkpoint.save(run, unfinished)
            raise
    if not atomic.remove(unfinished):
        warn(f"{unfinished} is no longer needed, but could not be deleted.")
    atomic.remove_parts(unfinished)
    atomic.remove_parts(output)
    if kept:
        warn(atomic.kept_notice(output, kept))
