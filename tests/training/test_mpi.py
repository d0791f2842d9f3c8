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
    "--precision",
    "float32",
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


def two_ranks(*arguments, program=("-m", "rnncli"), env=None):
    command = [MPIEXEC, "-n", "2", sys.executable, *program, *arguments, "--mpi"]
    return subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120, env=env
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


def test_two_ranks_give_the_ngram_vectors_of_one_process(cli):
    arguments = [*TRAIN, "--ngrams", "4", "--no-quantize"]
    result = two_ranks(*arguments)
    assert result.returncode == 0, result.stderr
    assert abs(rnncli.load().data.params["E_ngrams"]).max() > 1e-3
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


# MPICH's settings for treating the ranks as strangers, who talk by TCP on the loopback address.
OVER_TCP = {
    "MPIR_CVAR_NOLOCAL": "1",
    "MPIR_CVAR_CH4_NETMOD": "ofi",
    "FI_PROVIDER": "tcp",
    "FI_TCP_IFACE": "lo",
}

# The command, which then prints the address and the bytes sent of each TCP socket that it has.
COUNT_TCP = """
import os, socket, struct, sys
from contextlib import suppress
from mpi4py import MPI
from rnncli.cli import run

code = run(sys.argv[1:])
for descriptor in map(int, os.listdir("/proc/self/fd")):
    with suppress(OSError, struct.error), socket.socket(fileno=os.dup(descriptor)) as connection:
        info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 256)
        (sent,) = struct.unpack_from("Q", info, 120)
        os.write(1, f"{connection.getpeername()[0]} {sent}\\n".encode())
MPI.COMM_WORLD.Barrier()
sys.exit(code)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's counters for a socket")
def test_two_ranks_that_talk_over_tcp_give_the_model_of_one_process(cli):
    result = two_ranks(*TRAIN, program=("-c", COUNT_TCP), env=os.environ | OVER_TCP)
    assert result.returncode == 0, result.stderr
    sockets = [line.split() for line in result.stdout.splitlines()]
    sent = sum(int(count) for address, count in sockets if address in ("127.0.0.1", "::1"))
    assert sent > 20 * 4 * rnncli.load().data.config.parameters  # each step's gradients
    assert_like_one_process(cli, TRAIN)


# The command on a machine of 64 CPUs, of which each rank may use only some.
SOME_CPUS = """
import os, sys
from mpi4py import MPI
from rnncli.nn import threads
from rnncli.cli import run

os.cpu_count, threads.cpu_quota = lambda: 64, lambda: 64
os.sched_getaffinity = lambda process: {cpus}[MPI.COMM_WORLD.rank]
sys.exit(run(sys.argv[1:]))
"""


@pytest.mark.parametrize(
    ("cpus", "variable", "expected"),
    [([{0, 1}, {0, 1}], "", 1), ([{0, 1}, {2, 3}], "", 2), ([{0, 1}, {2, 3}], "1", 1)],
)
def test_ranks_share_the_cpus_that_they_may_use(cpus, variable, expected):
    arguments = "train", SAMPLES / "places.txt", "--hidden", "4", "--steps", "1", "--json"
    program, env = ("-c", SOME_CPUS.format(cpus=cpus)), os.environ | {"OMP_NUM_THREADS": variable}
    result = two_ranks(*arguments, program=program, env=env)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout.splitlines()[0])["threads"] == expected


def test_standard_input_is_refused_once():
    result = two_ranks("train", "-")
    assert result.returncode == 2 and result.stderr.count("files only") == 1
