"""A table whose columns are fixed, so that no row waits for a later one."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from rich.cells import cell_len
from rich.text import Text

from rnncli.display.style import Screen
from rnncli.serialize import Row


class Column(NamedTuple):
    """One column, with the function that gives its cell in a row."""

    title: str
    width: int  # in terminal cells. A negative width sets the cells to the right
    cell: Callable[[Row], Text | str]
    gap: int = 2  # the spaces after it


class StreamingTable:
    """Prints rows as they come, under one header."""

    def __init__(
        self,
        screen: Screen,
        columns: Sequence[Column],
        footer: Callable[["StreamingTable"], Iterable[Text]] = lambda table: (),
    ) -> None:
        self._screen, self._columns, self._footer = screen, columns, footer
        self.rows, self.loss, self.unknown = 0, 0.0, 0  # the sums that a footer can give

    def write(self, rows: Iterable[Row]) -> None:
        """Print these rows at once."""
        lines = []
        for row in rows:
            if not self.rows:
                lines.append(self._line([column.title for column in self._columns], "bold"))
            lines.append(self._line([column.cell(row) for column in self._columns]))
            self.rows += 1
            self.loss += row.get("loss", 0)
            self.unknown += row.get("unknown", 0)
        if lines:
            self._screen.print(*lines, sep="\n", no_wrap=True, overflow="ellipsis")

    def close(self) -> None:
        """Print the footer, if there were any rows."""
        for line in self._footer(self) if self.rows else ():
            self._screen.print(line)

    def _line(self, cells: Sequence[Text | str], style: str = "") -> Text:
        line = Text(style=style)
        for column, cell in zip(self._columns[:-1], cells, strict=False):
            room = " " * (abs(column.width) - cell_len(str(cell)))
            line += Text.assemble(cell, room) if column.width > 0 else Text.assemble(room, cell)
            line += " " * column.gap
        return line + cells[-1]
