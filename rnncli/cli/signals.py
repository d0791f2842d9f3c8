"""Signals. Most commands just end on one; training puts it off until it has saved."""

import signal
import sys
import time
from types import FrameType

CLOSED_PIPE = 141
NAMES = "SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"  # the last is Ctrl-Break, on Windows
NUMBERS = [getattr(signal, name) for name in NAMES if hasattr(signal, name)]
# A launcher may pass on a Ctrl-C that its child has had already. One this soon is the same press.
ECHO_SECONDS = 0.2

exit_code = 0  # of the signal that has been put off
pressed_twice = False  # whether a second Ctrl-C has asked to exit without saving
_deferring = False
_first_press: float | None = None  # the time of the first Ctrl-C


def install() -> None:
    """Handle each of the signals in NAMES by exiting with 128 plus its number."""
    global exit_code, pressed_twice, _deferring, _first_press
    exit_code, pressed_twice, _deferring, _first_press = 0, False, False, None
    for number in NUMBERS:
        if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:  # as by nohup
            signal.signal(number, _handle)


def _handle(number: int, frame: FrameType | None) -> None:
    global pressed_twice, _first_press
    if number == signal.SIGINT:
        _first_press = _first_press or time.monotonic()
        pressed_twice = time.monotonic() - _first_press > ECHO_SECONDS
    if pressed_twice or not _deferring:
        sys.exit(128 + number)
    request_stop(128 + number)


def request_stop(code: int) -> None:
    """Ask training to stop, and then to exit with `code`. The first request sets the code."""
    global exit_code
    exit_code = exit_code or code


def should_stop() -> bool:
    """Return whether a stop has been requested.

    From the first call on, a signal only requests a stop, so that training can save first.
    A second Ctrl-C still exits.
    """
    global _deferring
    _deferring = True
    return exit_code != 0
