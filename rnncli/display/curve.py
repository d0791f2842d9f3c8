"""The loss curve, drawn in Braille dots."""

from collections.abc import Sequence

import numpy as np
from rich.text import Text

from rnncli.display.style import ACCENT
from rnncli.model import Point

DOTS = np.array([[1, 8], [2, 16], [4, 32], [64, 128]])  # each dot's bit in a Braille cell
VALID = "bold magenta"


def curve(history: Sequence[Point], last_step: float, width: int, height: int) -> Text:
    """The training loss as a line and each validation as a ●, up to `last_step`."""
    train = np.array([(p.step, p.loss) for p in history if p.loss is not None]).reshape(-1, 2)
    valid = [(p.step, p.valid_loss) for p in history if p.valid_loss is not None]
    if not len(train):
        return Text("\n" * height)
    width = max(10, width - 8)
    settled = [*train[len(train) // 30 :, 1], *(loss for _, loss in valid)]  # the plunge is cut off
    low, high = min(settled), max(max(settled), min(settled) + 0.01)

    def place(step: float, loss: float) -> tuple[int, int]:  # in dots, from the top left
        down = (high - min(loss, high)) / (high - low)
        return min(round(down * (4 * height - 1)), 4 * height - 1), round(
            min(step / last_step, 1) * (2 * width - 1)
        )

    cells = np.zeros((height, width), int)
    for step in np.linspace(train[0, 0], train[-1, 0], 8 * width):
        y, x = place(step, float(np.interp(step, train[:, 0], train[:, 1])))
        cells[y // 4, x // 2] |= DOTS[y % 4, x % 2]
    marks = {(y // 4, x // 2) for y, x in (place(*point) for point in valid)}

    text = Text(no_wrap=True)
    for row in range(height):
        label = {0: f"{high:6.2f} ┤", height - 1: f"{low:6.2f} ┤"}.get(row, "       │")
        text.append(label, "dim")
        for column, bits in enumerate(cells[row].tolist()):
            if (row, column) in marks:
                text.append("●", VALID)
            else:
                text.append(chr(0x2800 + bits) if bits else " ", ACCENT if bits else None)
        text.append("\n")
    return text.append("       └" + "─" * width, "dim")
