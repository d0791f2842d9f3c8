"""The kernel's loops for scoring and sampling give what the Python loops give."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kernels import libraries

from rnncli.nn.backend import NUMPY_IN, kernel_backend
from rnncli.nn.batch import Batch
from rnncli.nn.config import ModelConfig, laid_out
from rnncli.nn.kernel.library import Sampling
from rnncli.nn.network import Network
from rnncli.nn.ngrams import NO_TOKEN, Ngrams
from rnncli.sampling.generate import draw, sampling_weights

LIBRARIES = libraries()
pytestmark = pytest.mark.parametrize("c", LIBRARIES.values(), ids=LIBRARIES)
networks = st.fixed_dictionaries(
    {
        "cell": st.sampled_from(["lstm", "gru", "elman"]),
        "V": st.sampled_from([3, 5, 17]),
        "hidden": st.sampled_from([1, 7, 33]),
        "embedding": st.sampled_from([0, 3, 17]),
        "layers": st.integers(1, 2),
        "ngrams": st.sampled_from([0, 2, 4]),
    }
)


def both(c, precision, V, **sizes):
    """The same random language model on the kernel and on NumPy."""
    rng, config, ngrams = np.random.default_rng(V), ModelConfig(inputs=V, outputs=V, **sizes), None
    if config.ngrams and config.embedding:
        table = rng.integers(V, size=(60, config.ngrams))
        table[np.arange(config.ngrams) >= rng.integers(2, config.ngrams + 1, (60, 1))] = NO_TOKEN
        ngrams = Ngrams(np.unique(table, axis=0), V)
    config = replace(config, ngrams=config.ngrams if ngrams else 0, ngram_count=len(ngrams or ()))
    params = {
        name: rng.normal(0, 1 / math.sqrt(shape[-1] + 1), shape).astype(np.float32)
        for name, shape in config.shapes.items()
    }
    backends = kernel_backend(c, precision), NUMPY_IN[precision]
    return [Network(config, laid_out(config, params), backend, ngrams) for backend in backends]


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 2e-5), ("int8", 0.02)])
@settings(max_examples=20)
@given(sizes=networks, T=st.integers(1, 40), B=st.sampled_from([1, 3, 70]))
def test_a_window_is_scored_as_by_the_forward_pass(c, precision, tolerance, sizes, T, B):
    fast, reference = both(c, precision, **sizes)
    rng, V = np.random.default_rng(T), sizes["V"]
    batch = Batch(
        rng.integers(V, size=(T, B)), rng.integers(-1, V, (T, B)), rng.random((T, B)) < 0.1
    )
    losses, predicted, state = fast.stepper().score(batch, fast.initial_state(B), predicts=True)

    forward = reference.forward(batch, reference.initial_state(B))
    log_p = reference.output_layer()(forward.a.reshape(T * B, -1)).reshape(T, B, V)
    t, b = np.nonzero(batch.y >= 0)
    np.testing.assert_allclose(losses[t, b], -log_p[t, b, batch.y[t, b]], atol=tolerance)
    np.testing.assert_allclose(log_p[t, b, predicted[t, b]], log_p[t, b].max(1), atol=tolerance)
    np.testing.assert_allclose(state, forward.state, atol=tolerance)
    assert not losses[batch.y < 0].any()
    alone = fast.stepper().score(batch.rows(slice(0, 1)), fast.initial_state(1), predicts=False)
    np.testing.assert_array_equal(alone[0], losses[:, :1])


class Fixed:
    """A random generator whose next number is known."""

    def __init__(self, number):
        self.random = lambda: number


@settings(max_examples=20)
@given(
    sizes=networks,
    temperature=st.sampled_from([1e-5, 0.8, 50]),
    top_k=st.sampled_from([0, 0, 1, 2, 99]),
    top_p=st.sampled_from([0, 0, 0.01, 0.6]),
)
def test_a_run_is_drawn_as_by_the_sampling_loop(c, sizes, temperature, top_k, top_p):
    fast, _ = both(c, "float32", **sizes)
    step, x, state = fast.stepper(), np.array([1, 2, 1]), fast.initial_state(3)
    uniforms = np.random.default_rng(0).random((12, 3))
    tokens, log_probs, after = step.sample(x, state, Sampling(top_k, top_p, temperature), uniforms)
    for t, numbers in enumerate(uniforms):
        log_p, state = step(x, state)
        log_p[:, 0] = -np.inf
        weights = sampling_weights(log_p, temperature, top_k, top_p)
        x = np.array([draw(row, Fixed(u)) for row, u in zip(weights, numbers, strict=True)])
        assert tokens[t].tolist() == x.tolist()
        assert log_probs[t].tolist() == log_p[range(3), x].tolist()
    np.testing.assert_array_equal(after, state)


def test_wrong_shapes_and_ids_are_refused(c):
    fast, _ = both(c, "int8", V=5, cell="gru", hidden=3, embedding=3, ngrams=3)
    kernel, state, how = fast.stepper(), fast.initial_state(2), Sampling(0, 0, 1)
    batch = Batch(np.ones((4, 2), int), np.ones((4, 2), int), np.zeros((4, 2), bool))
    for mistake in [
        lambda: kernel.score(replace(batch, x=batch.x + 4), state, False),
        lambda: kernel.score(replace(batch, y=batch.y + 4), state, False),
        lambda: kernel.score(replace(batch, x=batch.x[1:]), state, False),
        lambda: kernel.score(batch, state[:, :, 1:], False),
        lambda: kernel.sample(np.array([1, 5]), state, how, np.zeros((3, 2))),
        lambda: kernel.sample(np.array([1, 1]), state, how, np.zeros((3, 3))),
    ]:
        with pytest.raises(ValueError):
            mistake()
