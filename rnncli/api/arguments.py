"""Checks of the arguments that are not options, so that a mistake gives one short message."""

import os
import sys
import warnings
from collections.abc import Callable, Iterable
from typing import Any

from rnncli.errors import RnncliWarning, UsageError, Warn
from rnncli.options import FilePath


def path(value: FilePath) -> FilePath:
    """Return a path to write to."""
    if not isinstance(value, str | os.PathLike):
        raise UsageError(f"Expected a path, not {type(value).__name__}.")
    if "\0" in os.fsdecode(value):
        raise UsageError("A path cannot have a NUL character in it.")
    return value


def switch(name: str, value: bool | None) -> bool:
    """Return the value of a keyword that is on or off. A string such as "no" must not pass."""
    if not isinstance(value, bool | None):
        raise UsageError(f"{name} must be True or False, not {value!r:.40}.")
    return bool(value)


def function(name: str, value: Callable[..., Any] | None) -> Callable[..., Any]:
    """Return the function that was given for the keyword `name`, or one that does nothing."""
    if value is not None and not callable(value):
        raise UsageError(f"{name} must be a function, not {type(value).__name__}.")
    return value or (lambda *given: None)


def texts(value: Iterable[str]) -> Iterable[str]:
    """Return the texts. One string is one text, not a text for each of its characters."""
    if isinstance(value, str):
        return [value]
    if isinstance(value, bytes) or not isinstance(value, Iterable):
        raise UsageError(f"Expected a list of texts, not {type(value).__name__}.")
    return value


def warn(given: Warn | None) -> Warn:
    """Return what takes the notices: the function that was given, or else Python's `warnings`."""
    return _as_warning if given is None else function("warn", given)


def _as_warning(notice: str) -> None:
    frame, level = sys._getframe(), 1  # the warning should name the caller's line, and not ours
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(("rnncli.", "numpy.")):
        frame, level = frame.f_back, level + 1
    warnings.warn(notice, RnncliWarning, stacklevel=level)
