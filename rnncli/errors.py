"""The one error type that rnncli raises for a failure it expects."""

import functools
import importlib
from collections.abc import Callable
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
    """Report the machine's own failures, of memory or of files, as an RnncliError."""

    @functools.wraps(function)
    def explained(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return function(*args, **kwargs)
        except MemoryError:
            raise RnncliError("Out of memory. Try a lower --hidden or --batch-size.") from None
        except BrokenPipeError:
            raise  # the reader has left, which is no failure
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            raise RnncliError(f"{where}{error.strerror or error}.") from error

    return explained
