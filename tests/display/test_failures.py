"""A failure while training on a real pseudo-terminal."""

import os
import subprocess
import sys
from contextlib import suppress

import pytest
from project import SAMPLES

import rnncli

pytestmark = pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")

TRAIN = ["train", str(SAMPLES / "places.txt"), "--hidden", "8", "--threads", "1"]
PROGRAM = """
import sys
from rnncli.api import Model
from rnncli.cli import run
from rnncli.display import dashboard
from rnncli.training import trainer

def fail(*arguments, **keywords):
    raise {error}

{patch}
sys.exit(run(sys.argv[1:]))
"""


def in_a_terminal(*flags, patch="", error="ValueError"):
    """The exit code, and all that was written to the terminal."""
    terminal, inside = os.openpty()
    command = [sys.executable, "-c", PROGRAM.format(patch=patch, error=error), *TRAIN, *flags]
    settings = os.environ | {"TERM": "xterm", "COLUMNS": "80"}
    with subprocess.Popen(command, stdout=inside, stderr=inside, env=settings) as child:
        os.close(inside)
        written = b""
        with suppress(OSError):  # this is how Linux says that the other end has closed
            while data := os.read(terminal, 65536):
                written += data
    os.close(terminal)
    text = written.decode()
    assert "Traceback" not in text and "Warning" not in text
    assert text.rfind("\x1b[?25h") >= text.rfind("\x1b[?25l")  # the cursor is back
    return child.returncode, text


@pytest.mark.parametrize("backend", ["", "numpy"])
@pytest.mark.parametrize("flags", ["--lr 1e300 --optimizer sgd", "--lr 1e308", "--lr 1e30 --lines"])
def test_a_huge_rate_gives_one_message_and_leaves_nothing(monkeypatch, flags, backend):
    monkeypatch.setenv("RNNCLI_BACKEND", backend)
    code, text = in_a_terminal("--steps", "1", *flags.split())
    assert (code, text.count("Error:"), os.listdir()) == (1, 1, []) and "--lr" in text


def test_any_failure_before_the_first_save_leaves_no_checkpoint():
    patch = "trainer.forward_backward = fail"
    code, text = in_a_terminal("--steps", "3", patch=patch, error="MemoryError")
    assert (code, os.listdir()) == (1, []) and "Out of memory" in text


@pytest.mark.parametrize("part", ["Model.samples", "dashboard.curve", "dashboard.token_losses"])
def test_a_failure_of_the_dashboard_ends_no_run(part):
    code, text = in_a_terminal("--steps", "20", patch=f"{part} = fail")
    assert code == 0 and "Saved model.npz" in text
    assert rnncli.load().data.training["steps"] == 20
