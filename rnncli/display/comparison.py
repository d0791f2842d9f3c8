"""Several models side by side: a row for each."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from rnncli.errors import Warn
from rnncli.model_data import ModelData
from rnncli.options.declare import format_flag

Named = tuple[str, ModelData]  # a model, after its path or another name for it


@dataclass(frozen=True)
class Overview:
    """What a model is, and how its training went. A figure that was not recorded is None."""

    path: str
    task: str
    level: str
    size: int  # of the vocabulary
    cell: str
    layers: int
    hidden: int
    parameters: int
    steps: int | None
    seconds: float | None
    valid_loss: float | None  # the best held-out loss, in nats per target
    options: str  # the flags that it was trained with


def overviews(models: Sequence[Named], warn: Warn) -> list[Overview]:
    """Return a row for each model, and give a notice if their losses measure different things."""
    rows = [_overview(*named) for named in models]
    targets = {
        (model.task, frozenset(model.labels or model.vocabulary.tokens))
        for (_, model), row in zip(models, rows, strict=True)
        if row.valid_loss is not None
    }
    if len(targets) > 1:
        warn(
            "These models predict different tokens or labels, so their losses cannot be compared. "
            "To compare them, evaluate each one on the same text."
        )
    return rows


def _overview(path: str, model: ModelData) -> Overview:
    """A checkpoint has no outcome yet, so its figures come from its loss curve."""
    config, last = model.config, model.history[-1] if model.history else None
    losses = [point.valid_loss for point in model.history if point.valid_loss is not None]
    return Overview(
        path,
        model.task,
        model.vocabulary.tokenizer.level,
        len(model.vocabulary),
        config.cell,
        config.layers,
        config.hidden,
        config.parameters,
        steps=last.step if last else None,
        seconds=_recorded(model, "seconds", last.seconds if last else None),
        valid_loss=_recorded(model, "valid_loss", min(losses, default=None)),
        options=_options(model.training),
    )


def _recorded(model: ModelData, key: str, otherwise: float | None) -> float | None:
    value = model.training.get(key)
    return value if isinstance(value, float) else otherwise


def _options(record: dict[str, Any]) -> str:
    with suppress(KeyError, TypeError, AttributeError):  # an older model does not say
        return " ".join(format_flag(name, value) for name, value in record["options"].items())
    return ""
