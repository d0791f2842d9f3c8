"""Where the project is, and how to run it."""

import subprocess
import sys
from functools import cache
from pathlib import Path

import rnncli

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "samples"
COMMAND = [sys.executable, "-m", "rnncli"]


def process(*arguments, **more):
    """The command in a process of its own, for pipes, signals and locales. Slow."""
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, timeout=300, **more
    )


@cache
def tiny(sample, **options):
    """A small model of a file in samples/, trained once for all tests."""
    options = {"hidden": 16, "steps": 40, "threads": 1} | options
    return rnncli.train(SAMPLES / sample, **options)
