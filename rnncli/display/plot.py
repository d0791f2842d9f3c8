"""The loss curves as a picture, by matplotlib."""

import io
import warnings
from collections.abc import Callable, Sequence

from rnncli.display.escape import one_line
from rnncli.errors import import_extra
from rnncli.model_data import Point

FORMATS = ("png", "svg")


def loss_plot(
    history: Sequence[Point], title: str, image_format: str, warn: Callable[[str], None]
) -> bytes:
    """Plot the training and held-out losses, and return the bytes of the image file.

    `image_format` is one of `FORMATS`. `warn` is called if the font cannot show the title.
    """
    matplotlib = import_extra("matplotlib", "plot")
    figures = import_extra("matplotlib.figure", "plot")
    train = {p.step: p.loss for p in history if p.loss is not None}
    valid = {p.step: p.valid_loss for p in history if p.valid_loss is not None}
    picture = io.BytesIO()
    with matplotlib.rc_context({"text.parse_math": False, "svg.fonttype": "none"}):
        figure = figures.Figure(figsize=(7, 4), dpi=150, layout="constrained")
        axes = figure.subplots()
        for losses, label, style in (train, "training", "-"), (valid, "held out", "o-"):
            if losses:
                axes.plot(list(losses), list(losses.values()), style, label=label)
                axes.legend()
        axes.set(title=one_line(title), xlabel="step", ylabel="loss (nats per target)")
        axes.grid(alpha=0.3)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            figure.savefig(picture, format=image_format)
    if image_format == "png" and any("Glyph" in str(warning.message) for warning in caught):
        warn("matplotlib's font lacks some characters of the title. An .svg plot shows them.")
    return picture.getvalue()
