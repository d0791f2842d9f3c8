"""Completing and checking a run's options before any text is read, so a refusal comes at once."""

import os
from dataclasses import replace
from typing import Any

from rnncli import keys, limits
from rnncli.errors import RnncliError, UsageError
from rnncli.model_data import ModelData
from rnncli.nn.config import ModelConfig
from rnncli.options import TrainOptions, flag, format_flag
from rnncli.store.npz import load_vocabulary
from rnncli.tasks import TASKS
from rnncli.text.tokenizers import SPECIAL
from rnncli.text.vocabulary import Vocabulary
from rnncli.training.run import Run

# The options that a resume may change. Files are compared by their content, not by their names.
MAY_CHANGE = "resume", "force", "mpi", "encoding", "valid", "vocab"


def resolve_options(
    options: TrainOptions, old: ModelData | None, fixed: Vocabulary | None
) -> TrainOptions:
    """Fill in what --init (`old`) or --vocab (`fixed`) decides, and refuse any conflict."""
    source = f"--init {options.init}" if old else f"--vocab {options.vocab}"
    decided = _decided(old, fixed)
    for name, value in decided.items():
        if getattr(options, name) not in (None, value):
            raise UsageError(
                f"{format_flag(name, getattr(options, name))} conflicts with {source}, "
                f"which was made {'with' if value is not False else 'without'} "
                f"{flag(name) if isinstance(value, bool) else format_flag(name, value)}."
            )
    if old and options.max_size and options.max_size < len(old.vocabulary):
        raise UsageError(
            f"--max-size {options.max_size} conflicts with {source}, "
            f"whose {len(old.vocabulary):,} tokens all stay."
        )
    changes: dict[str, Any] = {"task": options.task or "lm"} | decided
    options = replace(options, **changes)
    TASKS[changes["task"]].check_options(options)
    _check_least_size(options)
    return options


def _decided(old: ModelData | None, fixed: Vocabulary | None) -> dict[str, Any]:
    """The options that an earlier model or vocabulary has already decided."""
    decided: dict[str, Any] = {}
    if vocabulary := old.vocabulary if old else fixed:
        decided["level"] = vocabulary.tokenizer.level
        decided["pretokenized"] = vocabulary.tokenizer.pretokenized
    if old:
        for name in "cell", "hidden", "layers", "embedding", "initial_state":
            decided[name] = getattr(old.config, name)
        decided["task"] = old.task
        decided |= TASKS[old.task].options_of(old)
    return decided


def _check_least_size(options: TrainOptions) -> None:
    """Refuse a network that is too big whatever the text. The plan checks its true size."""
    least = ModelConfig(
        cell=options.cell or "lstm",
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
        if name in MAY_CHANGE or value in (None, before):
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
    if options.vocab and load_vocabulary(options.vocab).tokens != run.model.vocabulary.tokens:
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
