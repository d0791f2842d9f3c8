import numpy as np
import pytest
from equations import loss_of, random_batch, random_network
from threadpoolctl import threadpool_info

from rnncli.nn.layers import Dropout
from rnncli.nn.threads import blas_threads, default_threads
from rnncli.training.ranks import Ranks
from rnncli.training.workers import Workers


@pytest.mark.parametrize("cell", ["lstm", "gru", "elman", "jordan"])
@pytest.mark.parametrize("count", [2, 3, 9])
def test_threads_give_the_gradient_of_one(cell, count):
    network, rng = random_network(cell=cell, embedding=3, tied=True), np.random.default_rng(0)
    batch, state = (
        random_batch(network.config, True, B=7),
        rng.normal(size=network.initial_state(7).shape),
    )
    for name in "embedding", "layer1":
        batch.dropout[name] = Dropout.draw(0.3, (6, 7, 3), rng)
    batch.weight_dropout["W_aa"] = Dropout.draw(0.3, network.params["W_aa"].shape, rng)
    losses, grads, after = loss_of(network, batch, state)
    shared = Workers(network.config, count, Ranks()).loss(network.params, batch, state)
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
        return [library["num_threads"] for library in threadpool_info()]

    before, first, second = counts(), blas_threads(1), blas_threads(1)
    first.__enter__(), second.__enter__()
    first.__exit__(None, None, None), second.__exit__(None, None, None)
    assert counts() == before
