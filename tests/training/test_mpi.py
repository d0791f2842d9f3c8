"""Two MPI ranks on this machine."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from project import SAMPLES

import rnncli

MPIEXEC = shutil.which("mpiexec", path=os.path.dirname(sys.executable)) or shutil.which("mpiexec")
pytestmark = pytest.mark.skipif(
    not (MPIEXEC and importlib.util.find_spec("mpi4py")), reason="needs mpi4py and mpiexec"
)

FLAGS = [
    "--hidden",
    "16",
    "--steps",
    "20",
    "--batch-size",
    "7",
    "--dropout",
    "0.2",
    "--threads",
    "1",
]
TRAIN = ["train", str(SAMPLES / "places.txt"), *FLAGS]

# The command, saving after every step, with a mishap on one rank.
MISHAP = """
import signal, sys
from mpi4py import MPI
from rnncli.training import checkpoint
from rnncli.cli import run
from rnncli.text.corpus import Corpus

def window(self, step, *rest, window=Corpus.window):
    if step == 8 and MPI.COMM_WORLD.rank == {rank}:
        {mishap}
    return window(self, step, *rest)

checkpoint.CHECKPOINT_SECONDS, Corpus.window = -1, window
sys.exit(run(sys.argv[1:]))
"""


def two_ranks(*arguments, program=("-m", "rnncli")):
    command = [MPIEXEC, "-n", "2", sys.executable, *program, *arguments, "--mpi"]
    return subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120
    )


def assert_like_one_process(cli, arguments):
    assert os.listdir() == ["model.npz"]
    assert cli(*arguments, "-o", "one.npz").code == 0
    shared = rnncli.load().data.params
    for name, W in rnncli.load("one.npz").data.params.items():
        np.testing.assert_allclose(shared[name], W, atol=1e-4, err_msg=name)


def test_two_ranks_give_the_tagger_of_one_process(cli):
    arguments = ["train", str(SAMPLES / "entities.tsv"), "--task", "tag", *FLAGS]
    result = two_ranks(*arguments, "--json")
    assert result.returncode == 0, result.stderr
    names = [json.loads(line)["event"] for line in result.stdout.splitlines()]
    assert (names.count("start"), names.count("step"), names.count("done")) == (1, 20, 1)
    assert_like_one_process(cli, arguments)


def test_an_error_on_one_rank_ends_all_and_the_run_resumes_to_the_model_of_one_process(cli):
    program = MISHAP.format(rank=1, mishap="raise OSError('the disk has gone')")
    result = two_ranks(*TRAIN, program=("-c", program))
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert result.stderr.count("Error: ") == result.stderr.count("the disk has gone") == 1
    result = two_ranks(*TRAIN, "--resume", "--json")
    assert json.loads(result.stdout.splitlines()[0])["step"] == 8
    assert_like_one_process(cli, TRAIN)


def test_a_signal_stops_all_ranks_and_saves():
    program = MISHAP.format(rank=0, mishap="signal.raise_signal(signal.SIGTERM)")
    result = two_ranks(*TRAIN, program=("-c", program))
    assert result.returncode == 143 and result.stderr.count("mpiexec -n 2 rnncli train") == 1
    assert os.listdir() == ["model.resume.npz"]


def test_standard_input_is_refused_once():
    result = two_ranks("train", "-")
    assert result.returncode == 2 and result.stderr.count("files only") == 1
