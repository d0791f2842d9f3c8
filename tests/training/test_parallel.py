import numpy as np
import pytest
from equations import loss_of, random_batch, random_network
from threadpoolctl import threadpool_info, threadpool_limits

from rnncli.nn.layers import Dropout
from rnncli.nn.threads import blas_threads, default_threads
from rnncli.training import parallel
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


def test_the_default_respects_the_cpus_allowed(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda process: {5}, raising=False)
    assert default_threads() == 1


def test_blas_threads_come_back_whoever_leaves_first():
    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(3, user_api="blas"):  # so that 1 is a change, on any machine
        before, first, second = counts(), blas_threads(1), blas_threads(1)
        first.__enter__(), second.__enter__()
        first.__exit__(None, None, None)
        assert 1 in counts()
        second.__exit__(None, None, None)
        assert counts() == before == {3}
