"""The terminal's own drawings as HTML, for a notebook."""

import importlib
import io
from collections.abc import Callable
from typing import Any

from rich.console import Group, RenderableType
from rich.terminal_theme import TerminalTheme

from rnncli.display import describe
from rnncli.display.dashboard import Dashboard
from rnncli.display.style import Screen, facts
from rnncli.model_data import ModelData
from rnncli.training.events import Done, Event, Notice, Start

WIDTH, HEIGHT = 100, 26  # in characters
# Plain text takes the notebook's own colour. These others can be read on white and on black.
GREY, RED, GREEN, YELLOW, BLUE = (
    (128,) * 3,
    (214, 69, 65),
    (46, 150, 80),
    (190, 130, 0),
    (60, 130, 230),
)
COLOURS = [GREY, RED, GREEN, YELLOW, BLUE, (180, 90, 200), (0, 150, 170), GREY]
THEME = TerminalTheme(GREY, GREY, COLOURS, COLOURS)
PAGE = '<pre style="line-height:1.2;white-space:pre;overflow-x:auto">{code}</pre>'


def _screen() -> Screen:
    return Screen(io.StringIO(), record=True, width=WIDTH, height=HEIGHT, color_system="truecolor")


def as_html(draw: Callable[[Screen], RenderableType | None]) -> str:
    """What `draw` prints on a screen, or returns to be printed."""
    screen = _screen()
    if (drawn := draw(screen)) is not None:
        screen.print(drawn)
    return screen.export_html(theme=THEME, code_format=PAGE, inline_styles=True)


class NotebookDashboard(Dashboard):
    """The dashboard of training, as one output of a cell that is drawn again and again."""

    def __init__(self, preview: Callable[[ModelData], str]) -> None:
        super().__init__(io.StringIO(), preview)
        self._screen, self._plan = _screen(), Group()
        self._output: Any = None

    def show(self, event: Event) -> None:
        """Take in one event. A notice is left to Python's warnings."""
        if isinstance(event, Start):
            self._start, self._plan = event, Group(facts(describe.plan(event)), "")
        elif isinstance(event, Done):
            last = [self._training(self._step)] if self._step else []
            self._render(Group(*last, *describe.outcome(self._start, event)))
        elif not isinstance(event, Notice):
            super().show(event)

    def _render(self, content: RenderableType) -> None:
        ipython = importlib.import_module("IPython.display")
        html = ipython.HTML(as_html(lambda screen: Group(self._plan, content)))
        if self._output is None:
            self._output = ipython.display(html, display_id=True)
        else:
            self._output.update(html)
