"""Training on a terminal: progress, the loss curve, each token's loss, and a sample."""

import math
import time
from collections.abc import Callable, Iterator
from typing import IO

from rich.cells import cell_len
from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from rnncli.display import describe
from rnncli.display.curve import AXIS, curve, legend
from rnncli.display.escape import escape_controls, one_line
from rnncli.display.style import (
    ACCENT,
    HEAT,
    HEIGHTS,
    WIDEST,
    Screen,
    facts,
    heat_level,
    heat_style,
    uniform_loss,
)
from rnncli.model_data import ModelData
from rnncli.training.events import Event, Notice, Reading, Start, Step, Validation

REDRAW_SECONDS, SAMPLE_SECONDS = 0.4, 3
OTHER_ROWS = 16  # the command, the plan, and all of the dashboard but its curve
LABELLER_ROWS = 2  # more, for its labels and for the notice on how its files were read


class Dashboard:
    """A live view of training, which is redrawn in place on a terminal.

    `preview` writes a sample from the model as it is at that moment.
    """

    def __init__(self, file: IO[str], preview: Callable[[ModelData], str]) -> None:
        self._screen, self._preview = Screen(file), preview
        self._live = Live(
            console=self._screen, auto_refresh=False, redirect_stdout=False, redirect_stderr=False
        )
        self._drawn = self._sampled = -math.inf  # when
        self._sample = ""
        self._step: Step | None = None

    def show(self, event: Event) -> None:
        """Take in one event, and redraw unless the last drawing is very recent."""
        due = time.monotonic() - self._drawn > REDRAW_SECONDS
        match event:
            case Reading() if due:
                self._draw(self._progress(event.done, event.stage))
            case Notice():
                self._screen.print(Text(escape_controls(event.text), "yellow"))
            case Start():
                self._start = event
                self._live.update("")
                self._screen.print(facts(describe.plan(event)), "")
            case Step():
                self._step = event
        if isinstance(event, Step | Validation) and self._step and (due or event.progress >= 1):
            self._draw(self._training(self._step))

    def close(self) -> None:
        """Stop redrawing. The last frame of training stays on the screen."""
        self._live.transient = self._step is None  # only a reading bar
        self._live.stop()

    @property
    def _width(self) -> int:
        return min(self._screen.width, WIDEST) - 1

    def _draw(self, content: RenderableType) -> None:
        self._render(content)
        self._drawn = time.monotonic()

    def _render(self, content: RenderableType) -> None:
        self._live.start()
        self._live.update(content, refresh=True)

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
        other_rows = OTHER_ROWS + (LABELLER_ROWS if model.labels else 0)
        height = max(3, min(self._screen.height - other_rows, 10))
        rows = Table.grid()
        rows.add_column(style="dim", no_wrap=True, width=AXIS)
        rows.add_column(no_wrap=True, overflow="crop", width=max(1, self._width - AXIS))
        for name, row in zip(("L<t>", "text", ""), token_losses(model, step), strict=True):
            rows.add_row(name, row)
        if not model.labels:
            rows.add_row("sample", Text(self._fresh_sample()))
        return Group(
            self._progress(step.progress, describe.speed(step)),
            legend(model.history).append(f"without context {self._start.baseline:.3f}", "dim"),
            curve(model.history, last_step, self._width, height),
            rows,
            "",
        )

    def _fresh_sample(self) -> str:
        if time.monotonic() - self._sampled > SAMPLE_SECONDS:
            self._sample = one_line(self._preview(self._start.model))
            self._sampled = time.monotonic()
        return self._sample


def token_losses(model: ModelData, step: Step) -> tuple[Text, Text, Text]:
    """Draw one row of the training batch, with each token's loss as a colour and as a height.

    The three lines returned are the heights, the text that they stand over, and the scale.
    """
    top, heights, text = uniform_loss(model.config.outputs), Text(), Text()
    for piece, loss in _pieces(model, step):
        piece = one_line(piece)
        if loss is None:
            heights.append(" " * cell_len(piece))
            text.append(piece)
        else:
            heights.append(_height(heat_level(loss, top), cell_len(piece)))
            text.append(piece, heat_style(loss, top))
    scale = [_height(level, 2) for level in range(len(HEAT))]
    return (
        heights,
        text,
        Text.assemble(("expected 0 ", "dim"), *scale, (f" {top:.1f} surprising", "dim")),
    )


def _height(level: int, width: int) -> Text:
    return Text(HEIGHTS[level] * width, HEAT[level])


def _pieces(model: ModelData, step: Step) -> Iterator[tuple[str, float | None]]:
    """A language model's targets, a tagger's inputs, or a classifier's labels and their lines."""
    vocabulary, line = model.vocabulary, ""
    detokenizer = vocabulary.tokenizer.detokenizer()
    for x, y, loss in zip(step.x, step.y, step.losses.tolist(), strict=True):
        if model.config.whole_line:
            line += detokenizer.write(vocabulary.tokens[x])
            if y >= 0:
                labels = step.label_sets[y] if step.label_sets else [y]
                yield ", ".join(model.labels[k] for k in labels) or "(no label)", loss
                yield f": {line.strip()}  ", None
                line = ""
        elif y >= 0:  # not padding
            piece = detokenizer.write(vocabulary.tokens[x if model.labels else y])
            if piece.startswith(" ") and piece.strip():  # the space before a word is left plain
                yield " ", None
                piece = piece[1:]
            yield piece, loss
