"""The console, and the colours, bars and tables that every screen shares."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import IO, Any, NamedTuple

from rich import box
from rich import table as rich_table
from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.table import Table
from rich.text import Text

from rnncli.display.escape import one_line
from rnncli.serialize import Row

# From expected to surprising. It darkens steadily, so it reads without telling hues apart.
HEAT = ["#fffbe6", "#feeca9", "#fdd277", "#fbaa4f", "#ef7a33", "#c94a22", "#8c2420"]
HEIGHTS = "▁▂▃▄▅▆▇"  # these carry a level where there is no colour
ACCENT = "cyan"
Batches = Iterable[Sequence[Row]]  # rows of results, as they arrive
WIDEST = 120  # columns that a drawing may take
RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")


class Screen(Console):
    """A Rich console that prints text as it is, and never reads it as markup."""

    def __init__(self, file: IO[str], **settings: Any) -> None:
        super().__init__(
            file=file, markup=False, emoji=False, highlight=False, force_jupyter=False, **settings
        )

    def on_broken_pipe(self) -> None:
        """Raise BrokenPipeError for the caller to handle, where Rich would exit."""
        raise BrokenPipeError


def uniform_loss(outputs: int) -> float:
    """Return the loss of a uniform guess, or 1 if that is more. It tops the colour scale."""
    return max(1.0, math.log(outputs))


def heat_level(loss: float, top: float) -> int:
    """Return the index in `HEAT` for a loss, on a scale from 0 to `top`."""
    return int(min(max(0, loss) / top, 1) * (len(HEAT) - 1))


def heat_thresholds(top: float) -> list[float]:
    """Return the loss at which each colour begins, on a scale from 0 to `top`."""
    return [top * level / (len(HEAT) - 1) for level in range(len(HEAT))]


def heat_style(loss: float, top: float) -> str:
    """Return the Rich style for text with this loss: a coloured background and legible ink."""
    level = heat_level(loss, top)
    return f"{'#000000' if level < 5 else '#ffffff'} on {HEAT[level]}"


def heat_colour(loss: float, top: float) -> str:
    """Return the colour for a bar with this loss.

    It avoids the ends of the scale, which would vanish on a light or a dark terminal.
    """
    return HEAT[min(max(2, heat_level(loss, top)), 5)]


def bar(share: float, width: int, style: str = ACCENT) -> Text:
    """Draw a horizontal bar that fills `share` of `width` cells."""
    whole, half = divmod(round(2 * width * min(max(0, share), 1)), 2)
    return Text("━" * whole + "╸" * half, style)


def truncate(text: str, width: int) -> str:
    """Cut text to at most `width` terminal cells, and mark a cut with an ellipsis."""
    return text if cell_len(text) <= width else set_cell_size(text, width - 1).rstrip(" ") + "…"


def pad(text: Text | str, width: int) -> Text:
    """Add spaces after text until it is `width` terminal cells wide."""
    return Text.assemble(text, " " * (width - cell_len(str(text))))


def widest(cells: Iterable[Text | str]) -> int:
    """Return the width of the widest text, in terminal cells."""
    return max(cell_len(str(cell)) for cell in cells)


def isolated(cell: Any) -> Any:
    """A cell that a terminal cannot swap with its neighbours, as it would Hebrew or Arabic."""
    if not (isinstance(cell, str | Text) and RIGHT_TO_LEFT.search(str(cell))):
        return cell
    return Text.assemble("\u2068", cell, "\u2069\u200e")  # the mark is for one that lacks isolates


class _IsolatingTable(Table):
    def add_row(self, *cells: Any, **settings: Any) -> None:
        super().add_row(*map(isolated, cells), **settings)


def table(*headers: str) -> Table:
    """Start a table. A header that ends in ` >` is over numbers, which are set to the right."""
    rows = _IsolatingTable(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
    )
    for header in headers:
        name = header.removesuffix(" >")
        rows.add_column(name, justify="left" if name == header else "right", overflow="fold")
    return rows


def facts(rows: Iterable[tuple[str, str]], style: str = "") -> Table:
    """Draw pairs of a name and a value in two columns, with the names dimmed."""
    names, values = (
        rich_table.Column(style="dim", no_wrap=True),
        rich_table.Column(style=style, overflow="fold"),
    )
    grid = Table.grid(names, values, padding=(0, 2))
    for name, value in rows:
        grid.add_row(name, one_line(value))
    return grid


class Column(NamedTuple):
    """One column, with the function that gives its cell in a row."""

    title: str
    width: int  # in terminal cells. A negative width sets the cells to the right
    cell: Callable[[Row], Text | str]
    gap: int = 2  # the spaces after it


def print_rows(
    screen: Screen, columns: Sequence[Column], batches: Batches
) -> tuple[int, float, int]:
    """Print rows as they come, under one header. The columns are fixed, so that no row waits.

    Returns the number of rows, and their sums of `loss` and of `unknown`.
    """

    def line(cells: Sequence[Text | str], style: str = "") -> Text:
        text = Text(style=style)
        for column, cell in zip(columns[:-1], cells, strict=False):
            room = " " * (abs(column.width) - cell_len(str(cell)))
            parts = (isolated(cell), room) if column.width > 0 else (room, isolated(cell))
            text += Text.assemble(*parts)
            text += " " * column.gap
        return Text.assemble(text, isolated(cells[-1]))

    count, loss, unknown = 0, 0.0, 0
    for rows in filter(None, batches):
        header = [] if count else [line([column.title for column in columns], "bold")]
        lines = (line([column.cell(row) for column in columns]) for row in rows)
        screen.print(*header, *lines, sep="\n", no_wrap=True, overflow="ellipsis")
        count += len(rows)
        loss += sum(row.get("loss", 0) for row in rows)
        unknown += sum(row.get("unknown", 0) for row in rows)
    return count, loss, unknown
