"""The one error type that rnncli raises for a failure it expects."""

import importlib
from typing import Any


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
    except (ImportError, RuntimeError) as error:  # mpi4py without libmpi: RuntimeError
        raise RnncliError(
            f"This needs {module.partition('.')[0]}, which did not load. "
            f'In the rnncli folder, run: pip install ".[{extra}]"'
        ) from error
