"""The console, and the colours and bars that every screen shares."""

import math
from collections.abc import Iterable, Sequence
from typing import IO

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from rnncli.display.escape import one_line

# From expected to surprising. It darkens steadily, so it reads without telling hues apart.
HEAT = ["#fffbe6", "#feeca9", "#fdd277", "#fbaa4f", "#ef7a33", "#c94a22", "#8c2420"]
ACCENT = "cyan"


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


def heat(loss: float, top: float) -> str:
    level = heat_level(loss, top)
    return f"{'#000000' if level < 5 else '#ffffff'} on {HEAT[level]}"


def heat_legend(top: float) -> Text:
    steps = [top * n / (len(HEAT) - 1) for n in range(len(HEAT))]
    return Text.assemble(*((f" {loss:.1f} ", heat(loss + 1e-6, top)) for loss in steps))


def strip(tokens: Iterable[str], losses: Iterable[float], top: float) -> Text:
    """Text with each token coloured by its L<t>."""
    parts = ((one_line(token), heat(loss, top)) for token, loss in zip(tokens, losses, strict=True))
    return Text.assemble(*parts, no_wrap=True, overflow="crop")


def bar(share: float, width: int, style: str = ACCENT) -> Text:
    whole, eighths = divmod(round(8 * width * min(max(share, 0), 1)), 8)
    return Text("█" * whole + " ▏▎▍▌▋▊▉"[eighths].strip(), style)


def table(*headers: str, footers: Sequence[str] = ()) -> Table:
    """A header that ends in ` >` is over numbers, which are set to the right."""
    columns = [
        Column(
            header.removesuffix(" >"),
            footers[n] if footers else "",
            justify="right" if header.endswith(" >") else "left",
            overflow="fold",
        )
        for n, header in enumerate(headers)
    ]
    return Table(
        *columns,
        box=box.SIMPLE_HEAD,
        show_footer=bool(footers),
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
    )


def facts(rows: Iterable[tuple[str, str]]) -> Table:
    grid = Table.grid(Column(style="dim", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for name, value in rows:
        grid.add_row(name, one_line(value))
    return grid
