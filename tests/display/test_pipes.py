"""Output for a pipe is made without Rich, which is slow to import."""

import subprocess
import sys
from pathlib import Path

from toys import ABC, TAGGED, toy

SCRIPT = """
import sys
from rnncli.cli import run

for line in sys.argv[1:]:
    assert run(line.split()) == 0, line
    assert "rich" not in sys.modules, line
"""
COMMAND_LINES = [
    "build-vocab a.txt",
    "train a.txt --hidden 4 --steps 2 --threads 1 --force",
    "sample --length 3",
    "sample --next 2",
    "eval a.txt",
    "eval a.txt --per-line",
    "eval a.txt --per-token",
    "label a.txt -m tagger.npz",
    "trace abc",
    "inspect",
    "inspect --tokens",
]


def test_no_command_loads_rich_for_a_pipe():
    Path("a.txt").write_text(ABC)
    toy(TAGGED, task="tag").save("tagger.npz")
    command = [sys.executable, "-c", SCRIPT, *COMMAND_LINES]
    result = subprocess.run(command, capture_output=True, timeout=300)
    assert result.returncode == 0, result.stderr
