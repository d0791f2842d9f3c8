"""What the command does for macOS's BLAS library. These tests need no Mac."""

import os
import subprocess
import sys

import pytest

# The command. It prints the variable when NumPy starts to load, and warns as an M4 does.
SCRIPT = """
import atexit, os, sys, warnings
from rnncli.__main__ import main

def watch(event, arguments):
    if event == "import" and arguments[0] == "numpy":
        print(os.environ.get("VECLIB_MAXIMUM_THREADS"))

sys.addaudithook(watch)
for text in "overflow encountered in matmul", "overflow encountered in exp":
    atexit.register(warnings.warn, text, RuntimeWarning)
main()
"""


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("train a.txt --threads 3", "3"),
        ("eval a.txt --threads 1 --threads=2", "2"),
        ("train -- --threads 3", "7"),
        ("train a.txt --threads many", "7"),
        ("train a.txt --threads", "7"),
    ],
)
def test_threads_are_set_before_numpy_loads_and_only_matmul_is_silenced(line, expected):
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, *line.split()],
        env=os.environ | {"VECLIB_MAXIMUM_THREADS": "7"},
        capture_output=True,
        encoding="utf-8",
        timeout=120,
    )
    assert done.stdout.split()[0] == expected
    assert "in exp" in done.stderr and "in matmul" not in done.stderr
    assert "Traceback" not in done.stderr
