"""Wildcards in arguments, and printed commands that are pasted into this system's shell."""

import os
import subprocess
from pathlib import Path

import pytest
from project import COMMAND
from toys import ABC, records, toy

from rnncli.cli import shell, signals

TINY = "--hidden", 4, "--steps", 3, "--threads", 1


@pytest.fixture
def windows(monkeypatch):
    monkeypatch.setattr(shell, "WINDOWS", True)
    Path("data [1]").mkdir()
    for name in "b.txt", "a.txt", "c.csv":
        Path("data [1]", name).write_text(ABC)


def test_windows_expands_wildcards_in_order(windows):
    names = [os.path.join("data [1]", name) for name in ("a.txt", "b.txt")]
    for pattern in "*.txt", "?.txt":
        assert shell.expand(os.path.join("data [1]", pattern)) == names
    for plain in "-", "missing.txt", r"\\?\C:\a.txt":
        assert shell.expand(plain) == [plain]


def test_windows_expands_files_but_never_text(cli, windows):
    pattern = os.path.join("data [1]", "*.txt")
    assert cli("build-vocab", pattern).code == 0
    assert cli("train", pattern, *TINY).code == 0
    assert records(cli("eval", pattern, "--json"))[0]["characters"] == 2 * len(ABC)
    assert cli("sample", "--seed", "*", "--length", 1).out.startswith("*")
    assert records(cli("eval", "--text", "*", "--per-token", "--json"))[0]["token"] == "*"


def test_a_pattern_that_matches_nothing_is_named(cli, windows):
    result = cli("train", "*.text")
    assert (result.code, result.err) == (1, "Error: No file matches *.text.\n")


def test_other_systems_leave_wildcards_to_the_shell(monkeypatch):
    monkeypatch.setattr(shell, "WINDOWS", False)
    toy().save()
    assert shell.expand("*.npz") == ["*.npz"]


@pytest.mark.parametrize(
    ("word", "quoted"),
    [
        (r"out\韓.npz", r"out\韓.npz"),
        ("", '""'),
        ("a&b's", '"a&b\'s"'),
        ("my data\\", r'"my data\\"'),
        (r"a\"b", r'"a\\""b"'),
        ("50%", '"50%"'),
    ],
)
def test_quoting_for_windows(windows, word, quoted):
    assert shell.join([word]) == quoted


def paste(printed, label):
    """Run the command that follows `label` in this system's own shell."""
    line = printed.partition(label)[2].splitlines()[0].strip()
    line = shell.join(COMMAND) + line.removeprefix("rnncli")
    done = subprocess.run(line, shell=True, capture_output=True, timeout=300)
    assert done.returncode == 0, (line, done.stderr)
    return done.stderr.decode()


@pytest.mark.parametrize(
    ("file", "folder"), [("a.txt", "out"), ("-a.txt", "-o"), ("it's 50% (1).txt", "R&D; 韓 $x")]
)
def test_printed_commands_can_be_pasted(cli, monkeypatch, file, folder):
    Path(file).write_text(ABC)
    Path(folder).mkdir()
    model = Path(folder, "m.npz")
    monkeypatch.setattr(signals, "should_stop", lambda: True)
    stopped = cli("train", *TINY, "-o", model, "--", file).err
    paste(stopped, "To try it:")
    finished = paste(stopped, "To go on:")
    assert os.listdir(folder) == [model.name]
    paste(finished, "Next:")
