"""Progress on stderr, for a job whose results go to stdout."""

import sys
import time
from contextlib import suppress

DELAY_SECONDS = 1  # a job that ends sooner shows nothing
REDRAW_SECONDS = 0.2
LOG_SECONDS = 10  # between the lines that a file or a pipe gets


class StatusLine:
    """One line that is redrawn on a terminal. A file or a pipe gets a line every few seconds."""

    _width = 0  # of the text that is on the terminal

    def restart(self) -> None:
        """Note that a job begins now."""
        self._redraws = sys.stderr.isatty()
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

    def clear(self) -> None:
        """Take the line off the terminal, before anything else is written there."""
        if self._width:
            self._write(" " * self._width + "\r")
            self._width = 0

    def _write(self, text: str) -> None:
        with suppress(OSError):  # if nobody is listening, the work still goes on
            print(text, end="", file=sys.stderr, flush=True)
