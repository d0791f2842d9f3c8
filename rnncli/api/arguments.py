"""Checks of the arguments that are not options, so that a mistake gives one short message."""

import os
from collections.abc import Callable, Iterable
from typing import Any

from rnncli.errors import UsageError
from rnncli.options import FilePath
from rnncli.reading.cleanup import valid_text, whole_text
from rnncli.reading.record import Record


def path(value: FilePath) -> FilePath:
    """Return a path to write to."""
    if not isinstance(value, str | os.PathLike):
        raise UsageError(f"Expected a path, not {type(value).__name__}.")
    if "\0" in os.fsdecode(value):
        raise UsageError("A path cannot have a NUL character in it.")
    return value


def force(value: bool | None) -> bool:
    """Return whether to overwrite."""
    return value is not None and switch("force", value)


def switch(name: str, value: bool) -> bool:
    """Return the value of a keyword that is on or off. A string such as "no" must not pass."""
    if not isinstance(value, bool):
        raise UsageError(f"{name} must be True or False, not {value!r:.40}.")
    return value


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


def record(text: str) -> Record:
    """Return a text as a record, cleaned as a file would be."""
    return Record("text", 1, valid_text(text), text, whole_text(text))
