"""A run in a .npz: a model file with the latest weights, and the rest under other keys."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rnncli import keys
from rnncli.errors import RnncliError, UsageError
from rnncli.options import TrainOptions, format_flag
from rnncli.store import npz
from rnncli.training.plan import Plan
from rnncli.training.run import Diverged, Run

FREE = "resume", "force", "mpi", "encoding", "valid", "vocab"  # may differ; files go by content


def save(run: Run, path: Path) -> None:
    meta, arrays = npz.pack_model(run.model)
    meta["kind"] = "checkpoint"
    meta["run"] = keys.pick(run, keys.RUN) | {
        "plan": keys.pick(run.plan, keys.PLAN),
        "optimizer": {name: [A.dtype.str, A.shape] for name, A in run.memory.items()},
    }
    arrays |= {"best/" + name: W for name, W in run.best.items()}
    arrays |= run.memory | {"state": run.state.swapaxes(1, 2)}
    if not all(np.isfinite(A).all() for A in arrays.values()):
        raise Diverged.at(run)
    npz.write(path, meta, arrays, force=True)


def load(path: Path) -> Run:
    if not path.exists():
        raise RnncliError(f"There is nothing to resume: no {path}. Leave out --resume to start.")
    with npz.opened(path) as file:
        model, saved = npz.unpack_model(file), file.meta["run"]
        plan: Plan = npz.record(Plan, saved["plan"])
        TrainOptions.of(saved["options"])
        state = file.array("state", "f4", (*model.network().start.shape, plan.batch_size))
        run = Run(
            model, plan, state.swapaxes(1, 2).copy(), **{name: saved[name] for name in keys.RUN}
        )
        for name, (dtype, shape) in saved["optimizer"].items():
            run.memory[name] = file.array(name, dtype, tuple(shape))
        if run.valid_loss is not None:
            run.best = npz.unpack_weights(file, model.config, "best/")
    return run


def as_json(options: TrainOptions) -> dict[str, Any]:
    values = keys.pick(options, options.declared()).items()
    return {name: os.fspath(v) if isinstance(v, os.PathLike) else v for name, v in values}


def resumed_options(run: Run, options: TrainOptions) -> TrainOptions:
    """The options that the run began with. Any that are given now must agree with them."""
    settings = _settings(run)
    for name, value in as_json(options).items():
        before = settings.get(name)
        if name in FREE or value in (None, before):
            continue
        had = (
            "did not have it"
            if before is None or before is False
            else f"had {format_flag(name, before)}"
        )
        raise UsageError(
            f"{format_flag(name, value)} conflicts with the run to resume, which {had}. "
            "Give the same flags, or start again with --force in place of --resume."
        )
    if options.vocab and npz.load_vocabulary(options.vocab).tokens != run.model.vocabulary.tokens:
        raise RnncliError(f"--vocab {options.vocab} has other tokens than the run to resume.")
    renewed = {name: getattr(options, name) for name in options.given("encoding", "valid")}
    return replace(TrainOptions.of(run.options), **renewed)


def _settings(run: Run) -> dict[str, Any]:
    """The value that each option had in the run, whether it was given or worked out."""
    model = run.model
    return {
        **keys.pick(model.config, keys.CONFIG),
        **keys.pick(run.plan, keys.PLAN),
        **model.vocabulary.tokenizer.settings,
        "softmax": "sampled" if run.plan.samples else "full",
        "lines": model.lines,
        "min_count": 1,
        **{name: value for name, value in run.options.items() if value is not None},
    }
