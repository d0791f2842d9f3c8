"""Training progress as plain lines, for a log or a pipe."""

import time
from typing import IO

from rnncli.display import describe
from rnncli.display.escape import escaped
from rnncli.training.events import Event, Notice, Reading, Start, Step, Validation

EVERY_SECONDS = 10


class Log:
    def __init__(self, file: IO[str]) -> None:
        self._file, self._written = file, time.monotonic()

    def show(self, event: Event) -> None:
        due = time.monotonic() - self._written > EVERY_SECONDS
        match event:
            case Reading() if due:
                self._write(event.stage + ("" if event.done is None else f" {event.done:.0%}"))
            case Notice():
                self._write(event.text)
            case Start():
                self._write("\n".join(f"{name:10}{value}" for name, value in describe.plan(event)))
            case Step() if due or event.progress >= 1:
                self._write(f"{_place(event)}  loss {event.loss:.3f}  {describe.speed(event)}")
            case Validation():
                self._write(f"{_place(event)}  held-out loss {event.valid_loss:.3f}")

    def close(self) -> None:
        pass

    def _write(self, line: str) -> None:
        print(escaped(line), file=self._file, flush=True)
        self._written = time.monotonic()


def _place(event: Step | Validation) -> str:
    return f"{event.progress:4.0%}  step {event.step:,}"
