"""The program's start. It imports NumPy late, since some settings must be made first."""

import gc
import os
import sys
import warnings
from collections.abc import Sequence


def set_up_accelerate(arguments: Sequence[str]) -> None:
    """Bind Accelerate, NumPy's BLAS on macOS, to --threads, and silence its false warnings."""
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


def main() -> None:
    """Run the `rnncli` command, and exit with its code."""
    set_up_accelerate(sys.argv[1:])  # before NumPy loads
    gc.disable()  # imports make no garbage, and looking for it would slow every start
    try:
        from rnncli.cli import run
    except KeyboardInterrupt:
        sys.exit(130)
    gc.freeze()
    gc.set_threshold(100_000)  # a batch of records is many small objects, and has no cycles
    gc.enable()
    sys.exit(run(sys.argv[1:]))


if __name__ == "__main__":
    main()
