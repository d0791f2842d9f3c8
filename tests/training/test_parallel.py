import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from equations import loss_of, random_batch, random_network
from project import SAMPLES, process
from threadpoolctl import threadpool_info, threadpool_limits
from toys import toy

import rnncli
from rnncli.nn.cells.elman import Elman
from rnncli.nn.layers import Dropout
from rnncli.nn.threads import blas_threads, cpu_quota, default_threads
from rnncli.predictor import Predictor
from rnncli.training import parallel
from rnncli.training.events import Start
from rnncli.training.trainer import forward_backward


@pytest.mark.parametrize("cell", ["lstm", "gru", "elman", "jordan"])
@pytest.mark.parametrize("count", [2, 3, 9])
def test_threads_give_the_gradient_of_one(monkeypatch, cell, count):
    monkeypatch.setattr("rnncli.nn.network.LEAST_ROWS", 1)
    monkeypatch.setattr("rnncli.nn.network.LEAST_GATE_UNITS", 1)
    network, rng = random_network(cell=cell, embedding=3, tied=True), np.random.default_rng(0)
    batch, state = (
        random_batch(network.config, True, B=7),
        rng.normal(size=network.initial_state(7).shape),
    )
    for name in "embedding", "layer1":
        batch.dropout[name] = Dropout.draw(0.3, (6, 7, 3), rng)
    batch.weight_dropout["W_aa"] = Dropout.draw(0.3, network.params["W_aa"].shape, rng)
    losses, grads, after = loss_of(network, batch, state)
    parts = []

    def watched(network, part, state):
        parts.append(part)
        return forward_backward(network, part, state)

    shared = parallel.Parallel().run(watched, network, batch, state, threads=count)
    assert len(parts) == min(count, 7)
    np.testing.assert_allclose(shared[0], losses, rtol=1e-10)
    np.testing.assert_allclose(shared[2], after, rtol=1e-10)
    assert shared[1].keys() == grads.keys()
    for name, grad in grads.items():
        np.testing.assert_allclose(shared[1][name], grad, rtol=1e-9, atol=1e-12)


@pytest.fixture
def allow(monkeypatch):
    """Pretend that the process may use these CPUs of 64, under this quota."""

    def set_limits(cpus, quota=np.inf):
        monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
        monkeypatch.setattr("os.cpu_count", lambda: 64)
        monkeypatch.setattr("os.sched_getaffinity", lambda process: set(cpus), raising=False)
        monkeypatch.setattr("rnncli.nn.threads.cpu_quota", lambda: quota)

    return set_limits


@pytest.mark.parametrize(
    ("ranks", "quota", "expected"),
    [
        ([[5]], np.inf, 1),
        ([range(64)], np.inf, 8),
        ([range(64)], 1.5, 2),
        ([range(2)] * 2, np.inf, 1),
        ([range(2)] * 3, np.inf, 1),
        ([range(64)] * 2, 6, 3),
        ([range(4), range(4, 8)], np.inf, 4),
        ([range(6), range(6, 12)] * 2, np.inf, 3),
        ([[0], range(1, 9)], np.inf, 1),
    ],
)
def test_the_default_is_a_share_of_the_cpus_allowed(allow, ranks, quota, expected):
    allow(ranks[0], quota)
    assert default_threads([set(cpus) for cpus in ranks[1:]]) == expected


@pytest.mark.parametrize(
    ("value", "expected"),
    [("1", 1), (" 3 ", 3), ("2,1", 2), ("12", 12), ("9999", 256), ("", 4), ("0", 4), ("all", 4)],
)
def test_omp_num_threads_sets_the_default_and_the_flag_wins(allow, monkeypatch, value, expected):
    allow(range(4))
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    for threads, used in (None, expected), (5, 5):
        events = []
        model = rnncli.train(
            SAMPLES / "places.txt", hidden=4, steps=1, threads=threads, on_event=events.append
        )
        assert [event.plan.threads for event in events if isinstance(event, Start)] == [used]
        assert Predictor(model.data, threads).threads == used


def test_blas_threads_come_back_whoever_leaves_first():
    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(3, user_api="blas"):  # so that 1 is a change, on any machine
        before, first, second = counts(), blas_threads(1), blas_threads(1)
        first.__enter__(), second.__enter__()
        assert 1 in counts()
        first.__exit__(None, None, None)
        second.__exit__(None, None, None)
        assert counts() == before == {3}


HOST = """
import signal, sys
from concurrent.futures import ThreadPoolExecutor
import numpy as np
from threadpoolctl import threadpool_info
import rnncli

def state():
    return threadpool_info(), np.geterr(), signal.getsignal(signal.SIGINT)

def work(n):
    np.seterr(all="raise")
    if n % 20 == 0:
        rnncli.train(sys.argv[1], hidden=8, steps=3, lr=0.5, optimizer="sgd")
    model.score("word " * (n % 7)), model.samples(count=2, length=5)
    assert set(np.geterr().values()) == {"raise"}

model = rnncli.train(sys.argv[1], hidden=8, steps=1)
before = state()
with ThreadPoolExecutor(4) as pool:
    list(pool.map(work, range(100)))
assert state() == before
"""


@pytest.mark.parametrize("backend", ["", "numpy"])
def test_a_host_with_many_threads_is_left_as_it_was(backend):
    settings = {"RNNCLI_BACKEND": backend, "OPENBLAS_NUM_THREADS": "2"}
    command = [sys.executable, "-W", "ignore::UserWarning", "-c", HOST, SAMPLES / "places.txt"]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/", {"cpu.max": "max 100000"}, np.inf),
        ("0::/", {"cpu.max": "150000 100000"}, 1.5),
        ("0::/a/b", {"a/cpu.max": "100000 100000", "a/b/cpu.max": "400000 100000"}, 1),
        ("4:cpu,cpuacct:/a", {"cpu,cpuacct/a/cpu.cfs_quota_us": "200000"}, 2),
        ("4:cpu,cpuacct:/outside", {"cpu,cpuacct/cpu.cfs_quota_us": "50000"}, 0.5),
        ("4:cpu:/\n3:memory:/", {"cpu/cpu.cfs_quota_us": "-1"}, np.inf),
    ],
)
def test_a_quota_is_found_in_any_control_group(tmp_path, groups, files, expected):
    periods = {name.replace("quota", "period"): "100000" for name in files if "quota" in name}
    contents = {f"sys/fs/cgroup/{name}": text for name, text in (files | periods).items()}
    for name, text in (contents | {"proc/self/cgroup": groups}).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text + "\n")
    assert cpu_quota(tmp_path) == expected


def test_sampling_on_numpy_keeps_blas_within_a_quota(monkeypatch):
    monkeypatch.setenv("RNNCLI_BACKEND", "numpy")
    for module in "rnncli.nn.threads", "rnncli.predictor":
        monkeypatch.setattr(f"{module}.cpu_quota", lambda: 1)
    model, forward, seen = toy(), Elman.forward, []

    def watched(*arguments):
        seen.append(min(pool["num_threads"] for pool in threadpool_info()))
        return forward(*arguments)

    monkeypatch.setattr(Elman, "forward", watched)
    with threadpool_limits(3):
        model.sample("ab", length=2)
    assert seen == [1] * 4


def test_mpi4py_without_an_mpi_library_names_mpich():
    Path("mpi4py").mkdir()
    Path("mpi4py/__init__.py").touch()
    Path("mpi4py/MPI.py").write_text("raise RuntimeError('cannot load MPI library')")
    result = process("train", SAMPLES / "places.txt", "--mpi", text=True)
    assert result.returncode == 1 and "pip install mpich" in result.stderr
