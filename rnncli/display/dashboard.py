"""Training on a terminal: progress, the loss curve, each token's loss, and a sample."""

import time
from collections.abc import Callable
from typing import IO

from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from rnncli.display import describe
from rnncli.display.curve import VALID, curve
from rnncli.display.escape import escaped, one_line
from rnncli.display.style import ACCENT, Screen, facts, heat_legend, hottest, strip
from rnncli.model import ModelData
from rnncli.training.events import Event, Notice, Reading, Start, Step, Validation

REDRAW_SECONDS, SAMPLE_SECONDS = 0.4, 3


class Dashboard:
    def __init__(self, file: IO[str], preview: Callable[[ModelData], str]) -> None:
        self._screen, self._preview = Screen(file), preview
        self._live = Live(
            console=self._screen, auto_refresh=False, redirect_stdout=False, redirect_stderr=False
        )
        self._drawn = self._sampled = 0.0
        self._sample, self._valid_loss = "", "–"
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
            case Validation():
                self._valid_loss = f"{event.valid_loss:.3f}"
        if isinstance(event, Step | Validation) and self._step and (due or event.progress >= 1):
            self._draw(self._training(self._step))

    def close(self) -> None:
        self._live.transient = self._step is None  # only a reading bar
        self._live.stop()

    def _draw(self, content: RenderableType) -> None:
        self._live.start()
        self._live.update(content, refresh=True)
        self._drawn = time.monotonic()

    def _progress(self, done: float | None, words: str) -> Table:
        line = Table.grid(padding=(0, 1))
        width = max(5, min(self._screen.width, 120) - 44)
        bar = ProgressBar(
            None if done is None else 1,
            done or 0,
            width,
            complete_style=ACCENT,
            finished_style=ACCENT,
        )
        line.add_row(bar, "" if done is None else f"{done:4.0%}", words)
        return line

    def _training(self, step: Step) -> Group:
        model, width = self._start.model, min(self._screen.width, 120)
        recent = next((p.loss for p in reversed(model.history) if p.loss is not None), step.loss)
        legend = Text.assemble(
            ("━ training ", ACCENT),
            f"{recent:.3f}   ",
            ("● held out ", VALID),
            f"{self._valid_loss}   ",
            (f"frequencies alone {self._start.baseline:.3f}", "dim"),
        )
        height = max(3, min(8, self._screen.height - 16))
        top = hottest(model.shape.outputs)
        rows = Table.grid(padding=(0, 2))
        rows.add_column(style="dim", no_wrap=True, width=6)
        rows.add_column(no_wrap=True, overflow="crop", width=max(1, width - 9))
        rows.add_row("L<t>", self._strip(step, top))
        rows.add_row("", heat_legend(top))
        if not model.labels:
            if time.monotonic() - self._sampled > SAMPLE_SECONDS:
                self._sample, self._sampled = self._preview(model), time.monotonic()
            rows.add_row("sample", Text(one_line(self._sample)))
        plot = curve(model.history, step.step / max(step.progress, 1e-9), width - 1, height)
        return Group(self._progress(step.progress, describe.pace(step)), legend, plot, rows, "")

    def _strip(self, step: Step, top: float) -> Text:
        """A language model's targets, or a labeller's inputs, in the batch's first row."""
        model, writer = self._start.model, self._start.model.vocabulary.tokenizer.writer()
        ids, losses = step.x if model.labels else step.y, step.losses
        if model.labels:  # up to the padding; a classifier's loss colours its whole line
            scored = (step.y >= 0).nonzero()[0]
            ids = ids[: scored[-1] + 1]
            losses = losses[scored[scored.searchsorted(range(len(ids)))]]
        return strip((writer.write(model.vocabulary.tokens[n]) for n in ids), losses, top)
