"""Progress on stderr: a line for a job whose results go to stdout, and a run's dashboard or log."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import IO, TYPE_CHECKING, Self

from rnncli import display
from rnncli.display import describe
from rnncli.display.escape import escape_controls
from rnncli.model_data import ModelData
from rnncli.training.events import Done, Event, Notice, Reading, Start, Step, Validation

DELAY_SECONDS = 1  # a job that ends sooner shows nothing
REDRAW_SECONDS = 0.2
BAR = 30  # characters
LOG_SECONDS = 10  # between the lines that a file or a pipe gets


class StatusLine:
    """One line that is redrawn on a terminal. A file or a pipe gets a line every few seconds."""

    _width = 0  # of the text that is on the terminal

    def restart(self) -> None:
        """Note that a job begins now."""
        self._began, self._redraws = time.monotonic(), sys.stderr.isatty()
        self._interval = REDRAW_SECONDS if self._redraws else LOG_SECONDS
        self._due = time.monotonic() + (DELAY_SECONDS if self._redraws else self._interval)

    def show(self, text: str) -> None:
        """Show a short ASCII text, unless one was shown only a moment ago."""
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + self._interval
        if self._redraws:
            self._width = max(self._width, len(text))
            self._write(f"{text:{self._width}}\r")
        else:
            self._write(text + "\n")

    def show_share(self, stage: str, done: float | None, logs: bool = False) -> None:
        """Show a bar with the time left, or else the time so far. A file gets it only if `logs`."""
        seconds = time.monotonic() - self._began
        if (self._redraws or logs) and done:
            bar = ("#" * round(BAR * done)).ljust(BAR, "-")
            self.show(f"[{bar}] {done:.0%}  {describe.duration(seconds / done - seconds)} left")
        elif self._redraws or logs:
            self.show(f"{stage} for {describe.duration(seconds)}")

    def clear(self) -> None:
        """Take the line off the terminal, before anything else is written there."""
        if self._width:
            self._write(" " * self._width + "\r")
            self._width = 0

    def _write(self, text: str) -> None:
        with suppress(OSError):  # if nobody is listening, the work still goes on
            print(text, end="", file=sys.stderr, flush=True)


if TYPE_CHECKING:
    from rnncli.display.dashboard import Dashboard


class TrainingDisplay:
    """Shows events on stderr inside a `with` block. A view that fails never ends the work.

    `preview` writes a sample for the dashboard. `quiet` shows nothing, and `plain` writes a log
    even on a terminal. The run's `start` and `done` events are kept, for the messages after it.
    """

    def __init__(
        self,
        preview: Callable[[ModelData], str] = lambda model: "",
        quiet: bool = False,
        plain: bool = False,
    ) -> None:
        self.start: Start | None = None
        self.done: Done | None = None
        self._quiet = quiet
        self._view: Log | Dashboard = Log(sys.stderr)
        # A notebook's `!rnncli` has a terminal, but one that cannot move its cursor.
        if sys.stderr.isatty() and not (quiet or plain or "JPY_PARENT_PID" in os.environ):
            self._view = display.dashboard.Dashboard(sys.stderr, preview)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with suppress(Exception):
            self._view.close()

    def show(self, event: Event) -> None:
        """Show one event. Pass this method to the API as `on_event`."""
        if isinstance(event, Start):
            self.start = event
        elif isinstance(event, Done):
            self.done = event
        if self._quiet:
            return
        try:
            self._view.show(event)
        except Exception:  # whatever it was, the plain log takes over
            with suppress(Exception):
                self._view.close()
            self._view = Log(sys.stderr)


class Log:
    """A view of training as plain lines, for a file or a pipe."""

    def __init__(self, file: IO[str]) -> None:
        self._file, self._written = file, time.monotonic()

    def show(self, event: Event) -> None:
        """Write a line for the event. Routine progress is written only every few seconds."""
        due = time.monotonic() - self._written > LOG_SECONDS
        match event:
            case Reading() if due:
                self._write(event.stage + ("" if event.done is None else f" {event.done:.0%}"))
            case Notice():
                self._write(event.text)
            case Start():
                self._write(describe.as_text(describe.plan(event)))
            case Step() if due or event.progress >= 1:
                self._write(f"{_place(event)}  loss {event.loss:.3f}  {describe.speed(event)}")
            case Validation():
                self._write(f"{_place(event)}  held-out loss {event.valid_loss:.3f}")

    def close(self) -> None:
        """Do nothing, because every line has been written already."""

    def _write(self, line: str) -> None:
        print(escape_controls(line), file=self._file, flush=True)
        self._written = time.monotonic()


def _place(event: Step | Validation) -> str:
    return f"{event.progress:4.0%}  step {event.step:,}"
