"""The kernel under test. KERNEL_LIBRARY names another build, such as one with sanitizers."""

import os
from pathlib import Path

from rnncli.nn.kernel import library


def libraries():
    """The kernel's functions for each instruction set that this machine can run, if any."""
    path = os.environ.get("KERNEL_LIBRARY") or library.installed_path()
    return {c.instruction_set: c for c in library.load(Path(path))} if path else {}
