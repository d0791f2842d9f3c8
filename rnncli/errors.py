"""Errors and notices, and the small pieces that their messages share."""

import functools
import importlib
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")
Warn = Callable[[str], None]  # takes a notice about something that is no failure


class RnncliError(Exception):
    """An expected failure. Its message gives the cause and the fix."""


class UsageError(RnncliError):
    """An option is out of range, or does not go with another."""


class Interrupted(RnncliError):
    """Training was asked to stop, and has saved what it needs to go on."""


class RnncliWarning(UserWarning):
    """A notice, as Python gets it. The command writes the same text to standard error."""


def import_extra(module: str, extra: str) -> Any:
    """Import an optional package, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise RnncliError(
            f"This needs {module.partition('.')[0]}, which did not load. "
            f'In the rnncli folder, run: pip install ".[{extra}]"'
        ) from error


def expected(function: Callable[P, R]) -> Callable[P, R]:
    """Report the machine's own failures, of memory or of files, as an RnncliError.

    NumPy stays silent about an overflow meanwhile, because rnncli reports that itself.
    """

    @functools.wraps(function)
    def explained(*args: P.args, **kwargs: P.kwargs) -> R:
        import numpy as np  # only now, so that the command can catch a Ctrl-C while it loads

        try:
            with np.errstate(all="ignore"):
                return function(*args, **kwargs)
        except MemoryError:
            raise RnncliError("Out of memory. Try a lower --hidden or --batch-size.") from None
        except BrokenPipeError:
            raise  # the reader has left, which is no failure
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            raise RnncliError(f"{where}{error.strerror or error}.") from error

    return explained


def short(text: str, most: int = 40) -> str:
    """A text in quotes for a message, with its end cut off if it is long."""
    return repr(text if len(text) <= most else text[:most] + "…")


def listed(names: Sequence[str], most: int = 8, width: int = 24) -> str:
    """Some names or cells for a message."""
    return ", ".join(short(name, width) for name in names[:most]) + (", …" if names[most:] else "")


def counted(count: int, noun: str) -> str:
    """A number with its noun: `1 token`, or `1,200 tokens`."""
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def first_of(names: Sequence[str], most: int) -> str:
    """The first few names, and how many more there are."""
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more:,} more" if more > 0 else "")
