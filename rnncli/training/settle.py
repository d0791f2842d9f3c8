"""Settling a run's options before any text is read, so that a refusal comes at once."""

from dataclasses import replace
from typing import Any

from rnncli import limits
from rnncli.errors import UsageError
from rnncli.model_data import ModelData
from rnncli.nn.config import ModelConfig
from rnncli.options import TrainOptions, flag, format_flag
from rnncli.text.tokenizers import SPECIAL
from rnncli.text.vocabulary import Vocabulary


def settle(options: TrainOptions, old: ModelData | None, fixed: Vocabulary | None) -> TrainOptions:
    """Fill in what --init (`old`) or --vocab (`fixed`) decides, and refuse what cannot be."""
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
    _check_task(options)
    _check_least_size(options)
    return options


def _decided(old: ModelData | None, fixed: Vocabulary | None) -> dict[str, Any]:
    decided: dict[str, Any] = {}
    if vocabulary := old.vocabulary if old else fixed:
        decided["level"] = vocabulary.tokenizer.level
        decided["pretokenized"] = vocabulary.tokenizer.pretokenized
    if old:
        for name in "cell", "hidden", "layers", "embedding", "initial_state":
            decided[name] = getattr(old.config, name)
        decided["task"] = old.task
        if old.labels:
            decided["bidirectional"] = old.config.bidirectional
        else:
            decided["lines"] = old.lines
    return decided


def _check_task(options: TrainOptions) -> None:
    task = f"--task {options.task}"
    sampled, jordan = options.softmax == "sampled", options.cell == "jordan"
    if options.task != "classify":
        options.refuse(task, "label_column", "text_column")
    if options.task != "lm":
        options.refuse(f"{task}, which reads whole lines", "window")
        if sampled or jordan:
            what = "--cell jordan" if jordan else "--softmax sampled"
            raise UsageError(f"{what} does not go with {task}: it is for language models.")
    elif options.bidirectional:
        raise UsageError("--bidirectional needs --task: a language model must not look ahead.")
    elif jordan and (sampled or (options.layers or 1) > 1):
        what = "--softmax sampled" if sampled else f"--layers {options.layers}"
        raise UsageError(
            f"{what} does not go with --cell jordan, one layer that feeds back the full softmax."
        )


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
