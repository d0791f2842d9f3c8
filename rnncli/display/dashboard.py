"""Training on a terminal: progress, the loss curve, each token's loss, and a sample."""

import math
import time
from collections.abc import Callable
from typing import IO

from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from rnncli.display import describe
from rnncli.display.curve import AXIS, curve, legend
from rnncli.display.escape import escaped, one_line
from rnncli.display.strip import strip
from rnncli.display.style import ACCENT, WIDEST, Screen, facts
from rnncli.model_data import ModelData
from rnncli.training.events import Event, Notice, Reading, Start, Step, Validation

REDRAW_SECONDS, SAMPLE_SECONDS = 0.4, 3
OTHER_ROWS = 16  # the command, the plan, and all of the dashboard but its curve


class Dashboard:
    def __init__(self, file: IO[str], preview: Callable[[ModelData], str]) -> None:
        self._screen, self._preview = Screen(file), preview
        self._live = Live(
            console=self._screen, auto_refresh=False, redirect_stdout=False, redirect_stderr=False
        )
        self._drawn = self._sampled = -math.inf  # when
        self._sample = ""
        self._step: Step | None = None

    def show(self, event: Event) -> None:
        due = time.monotonic() - self._drawn > REDRAW_SECONDS
        match event:
            case Reading() if due:
                self._draw(self._progress(event.done, event.stage))
            case Notice():
                self._screen.print(Text(escaped(event.text), "yellow"))
            case Start():
                self._start = event
                self._live.update("")
                self._screen.print(facts(describe.plan(event)), "")
            case Step():
                self._step = event
        if isinstance(event, Step | Validation) and self._step and (due or event.progress >= 1):
            self._draw(self._training(self._step))

    def close(self) -> None:
        self._live.transient = self._step is None  # only a reading bar
        self._live.stop()

    @property
    def _width(self) -> int:
        return min(self._screen.width, WIDEST) - 1

    def _draw(self, content: RenderableType) -> None:
        self._live.start()
        self._live.update(content, refresh=True)
        self._drawn = time.monotonic()

    def _progress(self, done: float | None, words: str) -> Table:
        """A bar, which pulses if `done` is unknown."""
        bar = ProgressBar(
            total=None if done is None else 1,
            completed=done or 0,
            complete_style=ACCENT,
            finished_style=ACCENT,
        )
        line = Table.grid(padding=(0, 2))
        line.add_column(width=max(5, self._width - 42))
        line.add_row(bar, "" if done is None else f"{done:4.0%}", one_line(words))
        return line

    def _training(self, step: Step) -> Group:
        model = self._start.model
        last_step = step.step / max(step.progress, 1e-9)  # under --minutes, an estimate
        height = max(3, min(self._screen.height - OTHER_ROWS, 10))
        rows = Table.grid()
        rows.add_column(style="dim", no_wrap=True, width=AXIS)
        rows.add_column(no_wrap=True, overflow="crop", width=max(1, self._width - AXIS))
        for name, row in zip(("L<t>", "text", ""), strip(model, step), strict=True):
            rows.add_row(name, row)
        if not model.labels:
            rows.add_row("sample", Text(self._fresh_sample()))
        return Group(
            self._progress(step.progress, describe.speed(step)),
            legend(model.history).append(f"frequencies alone {self._start.baseline:.3f}", "dim"),
            curve(model.history, last_step, self._width, height),
            rows,
            "",
        )

    def _fresh_sample(self) -> str:
        if time.monotonic() - self._sampled > SAMPLE_SECONDS:
            self._sample = one_line(self._preview(self._start.model))
            self._sampled = time.monotonic()
        return self._sample
