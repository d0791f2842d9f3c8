"""The loss curves as a picture, by matplotlib."""

import io
import warnings
from collections.abc import Callable, Sequence

from rnncli.display.escape import one_line
from rnncli.errors import import_extra
from rnncli.model import Point

FORMATS = ("png", "svg")


def loss_plot(
    history: Sequence[Point], title: str, kind: str, warn: Callable[[str], None]
) -> bytes:
    matplotlib, figures = (
        import_extra("matplotlib", "plot"),
        import_extra("matplotlib.figure", "plot"),
    )
    picture = io.BytesIO()
    with matplotlib.rc_context({"text.parse_math": False, "svg.fonttype": "none"}):
        figure = figures.Figure(figsize=(7, 4), dpi=150, layout="constrained")
        axes = figure.subplots()
        for name, label, style in ("loss", "training", "-"), ("valid_loss", "held out", "o-"):
            if points := [
                (p.step, getattr(p, name)) for p in history if getattr(p, name) is not None
            ]:
                axes.plot(*zip(*points, strict=True), style, label=label)
                axes.legend()
        axes.set(title=one_line(title), xlabel="step", ylabel="loss (nats per target)")
        axes.grid(alpha=0.3)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            figure.savefig(picture, format=kind)
    if kind == "png" and any("Glyph" in str(warning.message) for warning in caught):
        warn("matplotlib's font lacks some characters of the title. An .svg plot shows them.")
    return picture.getvalue()
