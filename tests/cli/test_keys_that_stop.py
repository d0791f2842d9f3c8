"""Ctrl-Break and a second Ctrl-C. Each process signals itself, which works on every system."""

import os
import signal
import subprocess
import sys

import pytest
from project import SAMPLES

import rnncli

TRAIN = "train", str(SAMPLES / "places.txt"), "--hidden", "8", "--steps", "9", "--threads", "1"
# The command, with more to do at the end of its third step.
LAUNCHER = """
import os, signal, sys, time
from concurrent.futures import ThreadPoolExecutor
from rnncli.cli import run, signals
from rnncli.training.run import Run

def ctrl_c(*ignored):
    signal.raise_signal(signal.SIGINT)

def record_step(self, *arguments, record_step=Run.record_step, **keywords):
    record_step(self, *arguments, **keywords)
    if self.step == 3:
        exec(sys.argv[1], globals())

Run.record_step = record_step
sys.exit(run(sys.argv[2:]))
"""


def train_with(code):
    command = [sys.executable, "-c", LAUNCHER, code, *TRAIN]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120)


@pytest.mark.skipif(os.name != "nt", reason="needs Windows, which has Ctrl-Break")
def test_ctrl_break_saves(cli):
    done = train_with("signal.raise_signal(signal.SIGBREAK)")
    assert done.returncode == 128 + signal.SIGBREAK and "Stopped at step 3. Saved" in done.stderr
    assert cli(*TRAIN, "--resume").code == 0


def test_one_ctrl_c_that_arrives_twice_saves():
    done = train_with("signals.ECHO_SECONDS = 60; ctrl_c(); ctrl_c()")
    assert done.returncode == 130 and "Stopped at step 3. Saved" in done.stderr


@pytest.mark.parametrize(
    "second",
    ["ThreadPoolExecutor().submit(time.sleep, 600); ctrl_c()", "os.fsync = ctrl_c"],
    ids=["while a thread works", "while saving"],
)
def test_a_second_ctrl_c_exits_at_once_and_keeps_the_last_checkpoint(cli, second):
    done = train_with(f"ctrl_c(); time.sleep(2 * signals.ECHO_SECONDS); {second}")
    assert done.returncode == 130 and "Stopped" not in done.stderr
    assert "Traceback" not in done.stderr
    assert os.listdir() == ["model.resume.npz"]
    assert cli(*TRAIN, "--resume").code == 0
    assert rnncli.load().data.training["steps"] == 9
