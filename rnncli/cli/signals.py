"""Signals. Most commands just end on one; training puts it off until it has saved."""

import signal
import sys
from types import FrameType

CLOSED_PIPE = 141
NUMBERS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]

exit_code = 0  # of the signal that has been put off
_patient = False


def install() -> None:
    global exit_code, _patient
    exit_code, _patient = 0, False
    for number in NUMBERS:
        if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:  # as by nohup
            signal.signal(number, _handle)


def _handle(number: int, frame: FrameType | None) -> None:
    if not _patient:
        sys.exit(128 + number)
    request_stop(128 + number)


def request_stop(code: int) -> None:
    global exit_code
    exit_code = exit_code or code


def should_stop() -> bool:
    """Whether a signal has come. From the first call on, signals wait to be asked about."""
    global _patient
    _patient = True
    return exit_code != 0
