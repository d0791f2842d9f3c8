"""The loss curve, drawn in Braille dots."""

from collections.abc import Sequence

import numpy as np
from rich.text import Text

from rnncli.display.style import ACCENT
from rnncli.model_data import Point
from rnncli.nn.functional import Array

DOTS = np.array([[1, 8], [2, 16], [4, 32], [64, 128]])  # each dot's bit in a Braille cell
BLANK = 0x2800  # the cell with no dots
VALID = "bold magenta"
SMOOTH_POINTS = 40  # more are averaged in groups, or their noise would blur the line
AXIS = 10  # columns left of the curve


def legend(history: Sequence[Point]) -> Text:
    """Draw the key to the curve's marks, with the latest training and held-out losses."""
    text = Text("loss".ljust(AXIS), no_wrap=True)
    text.stylize("dim")
    if train := [p.loss for p in history if p.loss is not None]:
        text.append("⠒⠒ training ", ACCENT).append(f"{train[-1]:.3f}   ")
    if valid := [p.valid_loss for p in history if p.valid_loss is not None]:
        text.append("● held out ", VALID).append(f"{valid[-1]:.3f}   ")
    return text


def curve(history: Sequence[Point], last_step: float, width: int, height: int) -> Text:
    """Draw the training loss as a line and each validation as a ●, on `height` rows and an axis."""
    train = [(p.step, p.loss) for p in history if p.loss is not None]
    valid = [(p.step, p.valid_loss) for p in history if p.valid_loss is not None]
    if not train:
        return Text("\n" * height)
    width = max(10, width - AXIS)
    steps, losses = _smoothed(np.array(train), len(train) // SMOOTH_POINTS + 1).T
    settled = [*losses[len(losses) // 20 :], *(loss for _, loss in valid)]  # past the first plunge
    low = min(settled)
    high = max(*settled, low + 0.01)

    def dot(step: float, loss: float) -> tuple[int, int]:
        """Its row and column, from the top left."""
        down, across = max(0, high - loss) / (high - low), step / max(1, last_step)
        return round(min(down, 1) * (4 * height - 1)), round(min(across, 1) * (2 * width - 1))

    cells = np.zeros((height, width), int)
    between = np.linspace(steps[0], steps[-1], 8 * width)
    for y, x in map(dot, between, np.interp(between, steps, losses)):
        cells[y // 4, x // 2] |= DOTS[y % 4, x % 2]
    marks = {(y // 4, x // 2) for y, x in (dot(*point) for point in valid)}

    text, ticks = Text(no_wrap=True), {0: f"{high:.2f} ┤", height - 1: f"{low:.2f} ┤"}
    for row in range(height):
        text.append(ticks.get(row, "│").rjust(AXIS), "dim")
        for column, bits in enumerate(cells[row].tolist()):
            if (row, column) in marks:
                text.append("●", VALID)
            else:
                text.append(chr(BLANK + bits) if bits else " ", ACCENT)
        text.append("\n")
    return text.append("└".rjust(AXIS) + f" step {last_step:,.0f}".rjust(width, "─"), "dim")


def _smoothed(points: Array, group: int) -> Array:
    """The mean of each run of `group` points, after the first point itself."""
    means = [points[n : n + group].mean(axis=0) for n in range(1, len(points), group)]
    return np.array([points[0], *means])
