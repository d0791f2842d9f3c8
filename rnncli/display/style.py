"""The console, and the colours, bars and tables that every screen shares."""

import math
from collections.abc import Iterable
from typing import IO

from rich import box
from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from rnncli.display.escape import one_line

# From expected to surprising. It darkens steadily, so it reads without telling hues apart.
HEAT = ["#fffbe6", "#feeca9", "#fdd277", "#fbaa4f", "#ef7a33", "#c94a22", "#8c2420"]
HEIGHTS = "▁▂▃▄▅▆▇"  # these carry a level where there is no colour
ACCENT = "cyan"
WIDEST = 120  # columns that a drawing may take


class Screen(Console):
    def __init__(self, file: IO[str]) -> None:
        super().__init__(file=file, markup=False, emoji=False, highlight=False)

    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # for the caller to decide on; Rich's own way is to exit


def hottest(outputs: int) -> float:
    """The loss that gets the last colour: a blind guess's."""
    return max(1.0, math.log(outputs))


def heat_level(loss: float, top: float) -> int:
    return int(min(max(0, loss) / top, 1) * (len(HEAT) - 1))


def heat_steps(top: float) -> list[float]:
    """The loss at which each colour begins."""
    return [top * level / (len(HEAT) - 1) for level in range(len(HEAT))]


def heat(loss: float, top: float) -> str:
    """The style of text with that loss."""
    level = heat_level(loss, top)
    return f"{'#000000' if level < 5 else '#ffffff'} on {HEAT[level]}"


def heat_ink(loss: float, top: float) -> str:
    """The colour of a bar. The scale's ends would vanish on a light or a dark terminal."""
    return HEAT[min(max(2, heat_level(loss, top)), 5)]


def bar(share: float, width: int, style: str = ACCENT) -> Text:
    whole, half = divmod(round(2 * width * min(max(0, share), 1)), 2)
    return Text("━" * whole + "╸" * half, style)


def clipped(text: str, width: int) -> str:
    """At most that many cells wide, however wide its characters are."""
    return text if cell_len(text) <= width else set_cell_size(text, width - 1).rstrip(" ") + "…"


def padded(text: Text | str, width: int) -> Text:
    return Text.assemble(text, " " * (width - cell_len(str(text))))


def widest(cells: Iterable[Text | str]) -> int:
    return max(cell_len(str(cell)) for cell in cells)


def table(*headers: str) -> Table:
    """A header that ends in ` >` is over numbers, which are set to the right."""
    rows = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header in headers:
        name = header.removesuffix(" >")
        rows.add_column(name, justify="left" if name == header else "right", overflow="fold")
    return rows


def facts(rows: Iterable[tuple[str, str]], style: str = "") -> Table:
    names, values = Column(style="dim", no_wrap=True), Column(style=style, overflow="fold")
    grid = Table.grid(names, values, padding=(0, 2))
    for name, value in rows:
        grid.add_row(name, one_line(value))
    return grid
