"""Signals. Most commands just end on one; training puts it off until it has saved."""

import signal
import sys
from types import FrameType

CLOSED_PIPE = 141
NUMBERS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]

exit_code = 0  # of the signal that has been put off
_deferring = False


def install() -> None:
    """Handle Ctrl-C, SIGTERM and SIGHUP by exiting with 128 plus the signal's number."""
    global exit_code, _deferring
    exit_code, _deferring = 0, False
    for number in NUMBERS:
        if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:  # as by nohup
            signal.signal(number, _handle)


def _handle(number: int, frame: FrameType | None) -> None:
    if not _deferring:
        sys.exit(128 + number)
    request_stop(128 + number)


def request_stop(code: int) -> None:
    """Ask training to stop, and then to exit with `code`. The first request sets the code."""
    global exit_code
    exit_code = exit_code or code


def should_stop() -> bool:
    """Return whether a stop has been requested.

    From the first call on, a signal only requests a stop, so that training can save first.
    """
    global _deferring
    _deferring = True
    return exit_code != 0
