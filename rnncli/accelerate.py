"""Settings for Accelerate, the BLAS library that NumPy uses on macOS.

This module must not import NumPy, since Accelerate may read its environment only once.
"""

import os
import warnings
from collections.abc import Sequence


def set_up(arguments: Sequence[str]) -> None:
    """Bind Accelerate to the command line's --threads, and silence its false warnings."""
    threads = _threads(arguments)
    if threads.isdecimal() and int(threads):  # any other value is refused later
        os.environ["VECLIB_MAXIMUM_THREADS"] = str(int(threads))
    # On an M4, NumPy 2.2 and 2.3 report overflow in products that are correct.
    warnings.filterwarnings("ignore", ".* encountered in matmul", RuntimeWarning)


def _threads(arguments: Sequence[str]) -> str:
    """Return the value of the last --threads, or an empty string if there is none."""
    found, words = "", iter(arguments)
    for word in words:
        if word == "--":
            break
        if word == "--threads":
            found = next(words, "")
        elif word.startswith("--threads="):
            found = word.removeprefix("--threads=")
    return found
