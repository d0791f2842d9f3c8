"""Several models side by side: a row for each, and their loss curves in one picture."""

import io
import re
import warnings
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from rnncli.display.escape import one_line
from rnncli.errors import UsageError, Warn, import_extra
from rnncli.model_data import ModelData, Point
from rnncli.options import FilePath, format_flag
from rnncli.store import atomic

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
    held_out: str | None  # a digest of the held-out part, if the model has one
    # Of the runs that differ from this one only in their seed, and this one:
    runs: int = 1
    mean_valid_loss: float | None = None
    min_valid_loss: float | None = None
    max_valid_loss: float | None = None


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
    elif len({row.held_out or row.path for row in rows if row.valid_loss is not None}) > 1:
        warn(
            "These models were not measured on the same held-out text, or do not say, so their "
            "losses cannot be compared. To compare them, evaluate each one on the same text."
        )
    losses = defaultdict[object, list[float]](list)
    recipes = [_recipe(row, model) for row, (_, model) in zip(rows, models, strict=True)]
    for row, key in zip(rows, recipes, strict=True):
        losses[key] += [] if row.valid_loss is None else [row.valid_loss]
    return [_among(row, losses[key]) for row, key in zip(rows, recipes, strict=True)]


def _recipe(row: Overview, model: ModelData) -> object:
    """What is the same in runs that differ only in their seed."""
    options = re.sub(r" ?--random-seed \d+", "", row.options).strip()
    return row.held_out or row.path, options, str(model.training.get("corpus_tokens"))


def _among(row: Overview, losses: list[float]) -> Overview:
    if row.valid_loss is None:
        return row
    mean, low, high = fmean(losses), min(losses), max(losses)
    return replace(
        row, runs=len(losses), mean_valid_loss=mean, min_valid_loss=low, max_valid_loss=high
    )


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
        held_out=str(model.training.get("held_out") or "") or None,
    )


def _recorded(model: ModelData, key: str, otherwise: float | None) -> float | None:
    value = model.training.get(key)
    return value if isinstance(value, float) else otherwise


def _options(record: dict[str, Any]) -> str:
    with suppress(KeyError, TypeError, AttributeError):  # an older model does not say
        return " ".join(format_flag(name, value) for name, value in record["options"].items())
    return ""


FORMATS = ("png", "svg")
TEXT_AS_IT_IS = {"text.parse_math": False, "text.usetex": False, "svg.fonttype": "none"}
WIDTH, HEIGHT, LEGEND_ROW = 7, 4, 0.22  # in inches
COLOURS = 10  # that matplotlib has; after these, the marker changes
MARKERS = "os^Dv"
LONGEST_NAME = 70  # characters that fit in the legend


def image_format(path: FilePath) -> str:
    """Return the one of `FORMATS` that a file's name asks for."""
    found = Path(path).suffix[1:].lower()
    if found not in FORMATS:
        raise UsageError("--plot must name a .png or an .svg file.")
    return found


def save_plot(models: Sequence[Named], path: FilePath, force: bool, warn: Warn) -> None:
    """Draw the models' loss curves in an image file."""
    atomic.check_destination(path, [model.path for _, model in models])
    image = as_image(loss_figure(models), image_format(path), warn)
    if kept := atomic.write(path, lambda file: file.write(image), force):
        warn(atomic.kept_notice(path, kept))


def loss_figure(models: Sequence[Named]) -> Any:
    """Plot the training and held-out losses in a matplotlib figure."""
    with import_extra("matplotlib", "plot").rc_context(TEXT_AS_IT_IS):
        figures = import_extra("matplotlib.figure", "plot")
        figure = figures.Figure(figsize=(WIDTH, HEIGHT), dpi=150, layout="constrained")
        axes = figure.subplots()
        if len(models) == 1:
            _draw_one(axes, models[0])
        else:
            _draw_several(axes, models)
        axes.set(xlabel="step", ylabel="loss (nats per target)")
        axes.grid(alpha=0.3)
    return figure


def as_image(figure: Any, image_format: str, warn: Warn) -> bytes:
    """Return a figure in one of `FORMATS`. `warn` hears if the font cannot show a model's name."""
    matplotlib, picture = import_extra("matplotlib", "plot"), io.BytesIO()
    with matplotlib.rc_context(TEXT_AS_IT_IS), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        figure.savefig(picture, format=image_format)
    if image_format == "png" and any("Glyph" in str(warning.message) for warning in caught):
        warn("matplotlib's font lacks some characters of a model's name. An .svg plot shows them.")
    return picture.getvalue()


def _curves(history: Sequence[Point]) -> tuple[dict[int, float], dict[int, float]]:
    """The training loss and the held-out loss, at each step that has them."""
    train = {p.step: p.loss for p in history if p.loss is not None}
    return train, {p.step: p.valid_loss for p in history if p.valid_loss is not None}


def _draw_one(axes: Any, named: Named) -> None:
    path, model = named
    train, valid = _curves(model.history)
    for losses, label, style in (train, "training", "-"), (valid, "held out", "o-"):
        if losses:
            axes.plot(list(losses), list(losses.values()), style, label=label)
            axes.legend()
    axes.set(title=one_line(Path(path).name))


def _draw_several(axes: Any, models: Sequence[Named]) -> None:
    """Each model has a colour. One legend names the models, and another the two kinds of line."""
    faint, lines = {"linewidth": 1, "alpha": 0.5}, []
    for n, (_, model) in enumerate(models):
        train, valid = _curves(model.history)
        colour, style = f"C{n % COLOURS}", MARKERS[n // COLOURS % len(MARKERS)] + "-"
        axes.plot(list(train), list(train.values()), color=colour, **faint)
        lines += axes.plot(list(valid), list(valid.values()), style, color=colour, markersize=4)
    axes.plot([], [], color="grey", label="training", **faint)
    axes.plot([], [], "o-", color="grey", label="held out", markersize=4)
    axes.legend()

    axes.figure.set_figheight(HEIGHT + LEGEND_ROW * len(models))
    # The names are set afterwards, because matplotlib leaves out a label that begins with _.
    legend = axes.figure.legend(lines, ["model"] * len(lines), loc="outside lower left")
    for text, (path, _) in zip(legend.get_texts(), models, strict=True):
        name = one_line(path)
        text.set_text(name if len(name) <= LONGEST_NAME else "…" + name[1 - LONGEST_NAME :])
