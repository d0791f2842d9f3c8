"""N-gram inputs, against a dictionary of n-grams and the plain equations, on both back ends."""

from itertools import product

import numpy as np
import pytest
from equations import batch_losses, finite_differences, loss_of, random_batch, random_network

from rnncli.nn.backend import NUMPY, installed_kernel, kernel_backend
from rnncli.nn.batch import Batch
from rnncli.nn.network import Network
from rnncli.nn.ngrams import Ngrams, contexts

V, N = 3, 4
EVERY = [[*ids, *[-1] * (N - n)] for n in range(2, N + 1) for ids in product(range(V), repeat=n)]
TABLE = np.random.default_rng(0).permutation(EVERY)[:70].astype(np.int32)
SETTINGS = [
    {"cell": "lstm", "embedding": 4},
    {"cell": "gru", "embedding": 2, "layers": 2, "initial_state": "random"},
    {"cell": "elman", "embedding": 3, "tied": True},
    {"cell": "lstm", "embedding": 5, "ngram_width": 2},
]
each_network = pytest.mark.parametrize("settings", SETTINGS, ids=["lstm", "gru", "elman", "narrow"])


def network_with_ngrams(settings, backend=NUMPY, dtype=np.float64):
    sizes = {"inputs": V, "outputs": V, "ngrams": N, "ngram_count": len(TABLE)}
    plain = random_network(dtype, **settings, **sizes)
    plain.params["E_ngrams"][:, 0] = 0
    return Network(plain.config, plain.params, backend, Ngrams(TABLE, V))


@pytest.fixture(params=["numpy", "c"])
def backend(request):
    if request.param == "c" and not installed_kernel():
        pytest.skip("needs the kernel")
    return NUMPY if request.param == "numpy" else kernel_backend(installed_kernel())


def test_contexts_by_hand():
    x, reset = np.array([[5], [6], [1], [7]]), np.array([[False], [False], [True], [False]])
    found = contexts(x, reset, recent=np.array([[4, -1]]))
    assert found[:, 0].tolist() == [[5, 4, -1], [6, 5, 4], [1, -1, -1], [7, 1, -1]]


def test_the_longest_ngrams_of_the_largest_vocabulary_are_told_apart():
    table = np.random.default_rng(0).integers(999_990, 1_000_000, (2_000, 16), np.int32)
    ngrams = Ngrams(table[:1_000], 1_000_000)
    assert ngrams.find(table)[:, -1].tolist() == [*range(1, 1_001), *[0] * 1_000]
    assert not ngrams.find(table)[:, :-1].any()


@each_network
@pytest.mark.parametrize("padded", [False, True])
@pytest.mark.parametrize("stride", [1, 2, 5, 12])
def test_windows_of_any_length_equal_the_equations(settings, backend, padded, stride):
    network = network_with_ngrams(settings, backend, np.float32)
    batch, state, parts = random_batch(network.config, padded, T=12), None, []
    for t in range(0, 12, stride):
        steps = slice(t, t + stride)
        part = Batch(batch.x[steps], batch.y[steps], batch.reset[steps])
        losses, _, state = loss_of(network, part, state)
        parts.append(losses)
    expected = batch_losses(network.config, network.params, batch, TABLE)
    np.testing.assert_allclose(np.concatenate(parts), expected, atol=1e-5)
    assert abs(batch_losses(network.config, network.params, batch, []) - expected).max() > 0.01


@each_network
@pytest.mark.parametrize("B", [1, 3])
def test_single_steps_equal_the_equations(settings, backend, B):
    network = network_with_ngrams(settings, backend, np.float32)
    batch = random_batch(network.config, False, T=12, B=B)
    step, state = network.stepper(), network.initial_state(B)
    expected = batch_losses(network.config, network.params, batch, TABLE)
    for t in range(12):
        log_p, state = step(batch.x[t], state)
        np.testing.assert_allclose(-log_p[np.arange(B), batch.y[t]], expected[t], atol=1e-5)


@each_network
def test_gradients_match_finite_differences_of_the_equations(settings, backend):
    network = network_with_ngrams(settings, backend, np.float32)
    config, batch = network.config, random_batch(network.config, True, T=8, B=2)
    _, grads, _ = loss_of(network, batch)
    p = {name: W.astype(float) for name, W in network.params.items()}
    for name in "E", "E_ngrams", "W_ax":
        slopes = finite_differences(lambda: batch_losses(config, p, batch, TABLE).sum(), p[name])
        assert slopes.any()
        np.testing.assert_allclose(grads[name], slopes, atol=1e-4, err_msg=name)


@pytest.mark.parametrize("t", range(1, 8))
def test_no_input_depends_on_a_later_token(backend, t):
    network = network_with_ngrams(SETTINGS[0], backend, np.float32)
    batch = random_batch(network.config, False, T=8)
    x = batch.x.copy()
    x[t:] = (x[t:] + 1) % V
    one, other = (
        network.forward(Batch(ids, y, batch.reset), network.initial_state(3))
        for ids, y in [(batch.x, batch.y), (x, (batch.y + 1) % V)]
    )
    assert np.array_equal(one.batch.ngrams[:t], other.batch.ngrams[:t])
    assert np.array_equal(one.a[:t], other.a[:t])
    assert not np.array_equal(one.batch.ngrams[t:], other.batch.ngrams[t:])
