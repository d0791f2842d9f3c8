"""Real training processes, stopped by signals at seeded moments and then resumed."""

import json
import os
import random
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from project import COMMAND, SAMPLES

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")

STEPS = 20
FLAGS = f"--cell lstm --hidden 64 --batch-size 48 --window 4 --dropout 0.1 --steps {STEPS}"
TRAIN = ["train", str(SAMPLES / "places.txt"), *FLAGS.split()]  # wide enough for two workers

# The command, saving after every step. It waits at its last one, so no signal comes too late.
LAUNCHER = f"""
import signal, sys, time
from rnncli.training import checkpoint
from rnncli.cli import run, signals

def save(run, path, save=checkpoint.save):
    save(run, path)
    deadline = time.monotonic() + 60
    while run.step == {STEPS} and not signals.exit_code and time.monotonic() < deadline:
        time.sleep(0.01)

signal.signal(signal.SIGHUP, signal.SIG_DFL)  # even if the tests were started with nohup
checkpoint.CHECKPOINT_SECONDS, checkpoint.save = -1, save
sys.exit(run(sys.argv[1:]))
"""


def launched(*arguments, **streams):
    command = [sys.executable, "-c", LAUNCHER, *arguments, "--json"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **streams)


def wait_for_step(child, step):
    assert any(json.loads(line)["step"] >= step for line in child.stdout)


def assert_resumes_as_if_unbroken(cli, arguments, resume):
    assert not os.path.exists("model.npz")
    assert cli(*resume).code == 0
    assert os.listdir() == ["model.npz"]
    assert cli(*arguments, "-o", "whole.npz").code == 0
    with np.load("model.npz") as resumed, np.load("whole.npz") as whole:
        assert [name for name in whole if whole[name].tobytes() != resumed[name].tobytes()] == [
            "meta"  # it has the times
        ]


@pytest.mark.parametrize("threads", ["1", "2"])
@pytest.mark.parametrize("kind", [[], ["--lines"]], ids=["stream", "lines"])
def test_a_run_outlives_each_signal(cli, kind, threads):
    arguments = [*TRAIN, *kind, "--threads", threads]
    rng = random.Random(str([kind, threads]))
    numbers = rng.sample([signal.SIGINT, signal.SIGTERM, signal.SIGKILL], 3)
    resume = arguments
    for turn, number in enumerate(numbers):
        with launched(*resume, stderr=subprocess.PIPE) as child:
            wait_for_step(child, 5 * turn + rng.randint(1, 4))
            child.send_signal(number)
            err = child.communicate(timeout=120)[1]
        for path in Path().glob("*.npz"):
            with np.load(path) as file:
                assert all(file[name].size for name in file)
        if number == signal.SIGKILL:
            resume = [*arguments, "--resume"]
        else:
            assert child.returncode == 128 + number, err
            assert "rnncli sample -m model.resume.npz" in err
            resume = shlex.split(err.partition("To go on:")[2].splitlines()[0])[1:]
    assert_resumes_as_if_unbroken(cli, arguments, resume)


def test_a_closed_terminal_saves_the_run(cli):
    terminal, inside = os.openpty()
    arguments = [*TRAIN, "--threads", "1"]
    with launched(*arguments, stderr=inside, env=os.environ | {"TERM": "xterm"}) as child:
        os.close(inside)
        wait_for_step(child, 1)
        os.close(terminal)
        child.send_signal(signal.SIGHUP)
        child.communicate(timeout=120)
    assert child.returncode == 129
    assert_resumes_as_if_unbroken(cli, arguments, [*arguments, "--resume"])


def test_ctrl_c_while_reading_leaves_nothing():
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "train", "-"], **pipes) as child:
        child.stdin.write(b"more than a pipe holds\n" * 20_000)
        child.stdin.flush()
        child.send_signal(signal.SIGINT)
        err = child.communicate(timeout=120)[1]
    assert (child.returncode, os.listdir()) == (130, []) and b"Traceback" not in err
