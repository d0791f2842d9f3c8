"""The kernel gives NumPy's numbers, on every instruction set that this machine can run."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from equations import loss_of
from hypothesis import example, given, settings
from hypothesis import strategies as st
from kernels import libraries

from rnncli.nn.backend import NUMPY, kernel_backend
from rnncli.nn.batch import Batch
from rnncli.nn.config import ModelConfig, laid_out
from rnncli.nn.kernel import calls
from rnncli.nn.layers import Dropout
from rnncli.nn.network import Network
from rnncli.nn.optim import Optimizer, Update
from rnncli.nn.sampled_softmax import ActiveSet

KERNELS = {
    name: kernel_backend(c)
    for name, c in libraries().items()
    if name in ("baseline", "avx2", "avx512")
}
pytestmark = pytest.mark.parametrize("kernel", KERNELS.values(), ids=KERNELS)
CELLS = ["lstm", "gru", "elman"]

# Around the edges of a vector, a panel and a block.
awkward = st.sampled_from([1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 65])
networks = st.fixed_dictionaries(
    {
        "hidden": awkward,
        "inputs": awkward,
        "outputs": awkward,
        "embedding": st.just(0) | awkward,
        "layers": st.integers(1, 3),
        "initial_state": st.sampled_from(["zeros", "random"]),
    }
)
LARGE = {"hidden": 259, "inputs": 30, "outputs": 300, "embedding": 261, "layers": 1}


def both(kernel, seed=0, **settings):
    """The same random network on the kernel, and on NumPy in float64."""
    config, rng = ModelConfig(**settings), np.random.default_rng(seed)
    params = {
        name: rng.normal(0, 1 / math.sqrt(shape[-1] + 1), shape).astype(np.float32)
        for name, shape in config.shapes.items()
    }
    exact = {name: W.astype(np.float64) for name, W in params.items()}
    return Network(config, laid_out(config, params), kernel), Network(config, exact, NUMPY)


def random_batch(config, T, B, K=0, dropout=0, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.integers(config.inputs, size=(T, B, K) if K else (T, B))
    y = np.where(rng.random((T, B)) < 0.2, -1, rng.integers(config.outputs, size=(T, B)))
    batch = Batch(x, y, rng.random((T, B)) < 0.2)
    if dropout:
        widths = {f"layer{n + 1}": config.width for n in range(config.layers)}
        for name, width in (widths | {"embedding": config.embedding}).items():
            batch.dropout[name] = Dropout.draw(dropout, (T, B, width), rng)
        for name in (prefix + "W_aa" for prefix in config.all_prefixes):
            batch.weight_dropout[name] = Dropout.draw(dropout, config.shapes[name], rng)
    return batch


def assert_close(found, expected, name=""):
    """Equal but for float32's rounding, relative to the array's largest number."""
    assert (found.shape, found.dtype) == (expected.shape, np.float32), name
    tolerance = 2e-5 * max(np.abs(expected).max(initial=0), 0.05)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance, err_msg=name)


@pytest.mark.parametrize("cell", CELLS)
@settings(max_examples=30)
@given(
    sizes=networks,
    window=st.tuples(st.integers(1, 6), st.integers(1, 19), st.sampled_from([0, 0, 1, 3])),
    bidirectional=st.booleans(),
    dropout=st.sampled_from([0, 0.005, 0.3]),
    seed=st.integers(0, 1000),
)
@example(sizes=LARGE, window=(13, 22, 0), bidirectional=False, dropout=0.3, seed=0)
@example(sizes=LARGE, window=(13, 22, 0), bidirectional=False, dropout=0.001, seed=0)
def test_losses_gradients_and_state(kernel, cell, sizes, window, bidirectional, dropout, seed):
    fast, reference = both(kernel, seed, cell=cell, bidirectional=bidirectional, **sizes)
    T, B, K = window
    batch = random_batch(fast.config, T, B + 1, K, dropout, seed).rows(slice(1, None))
    state = np.random.default_rng(seed).uniform(-1, 1, fast.initial_state(B).shape)
    state = state.astype(np.float32)
    losses, grads, after = loss_of(fast, batch, state)
    expected = loss_of(reference, batch, state.astype(np.float64))
    assert_close(losses, expected[0], "losses")
    assert_close(after, expected[2], "state")
    assert grads.keys() == expected[1].keys()
    for name, grad in grads.items():
        assert_close(grad, expected[1][name], name)
    norm = NUMPY.gradient_norm(grads)
    assert kernel.gradient_norm(grads) == pytest.approx(norm, rel=1e-5)


@pytest.mark.parametrize("cell", CELLS)
@settings(max_examples=20)
@given(sizes=networks, B=st.integers(1, 19), tied=st.booleans())
@example(sizes=LARGE, B=1, tied=False)
def test_single_steps(kernel, cell, sizes, B, tied):
    if tied:
        sizes = sizes | {"embedding": sizes["hidden"], "outputs": sizes["inputs"]}
    fast, reference = both(kernel, cell=cell, tied=tied, **sizes)
    state, exact_state = fast.initial_state(B), reference.initial_state(B)
    step, exact_step = fast.stepper(), reference.stepper()
    for x in random_batch(fast.config, 3, B).x:
        (log_p, state), (exact_log_p, exact_state) = step(x, state), exact_step(x, exact_state)
        assert_close(log_p, exact_log_p)
        assert_close(state, exact_state)


@pytest.mark.parametrize("cell", CELLS)
def test_threads_share_a_packed_network(kernel, cell):
    fast, reference = both(kernel, cell=cell, inputs=9, outputs=9, hidden=65, layers=2)
    packed = fast.packed()
    batches = [random_batch(fast.config, 9 + n, 1 + n, 0, n % 2 / 4, n) for n in range(12)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda batch: loss_of(packed, batch), batches))
    for batch, (losses, grads, state) in zip(batches, results, strict=True):
        expected = loss_of(reference, batch)
        assert_close(losses, expected[0])
        assert_close(grads["W_aa"], expected[1]["W_aa"])
        assert_close(state, expected[2])


def test_a_packed_network_packs_each_matrix_once_when_it_is_first_used(kernel, monkeypatch):
    fast, reference = both(kernel, cell="gru", inputs=5, outputs=7, hidden=3, embedding=4)
    pack, shapes = calls.pack, []
    monkeypatch.setattr(
        calls, "pack", lambda *given: shapes.append(given[-1].shape) or pack(*given)
    )
    packed, batch, state = fast.packed(), random_batch(fast.config, 1, 2), fast.initial_state(2)
    assert not shapes
    expected, _ = reference.stepper()(batch.x[0], reference.initial_state(2))
    for _ in range(2):
        assert_close(packed.output_layer()(packed.forward(batch, state).a[0]), expected)
        assert_close(packed.stepper()(batch.x[0], state)[0], expected)
    assert sorted(shapes) == [(7, 3), (9, 3), (9, 4)]

    for network in fast, reference:
        network.params["W_ax"] *= 2
    expected, _ = reference.stepper()(batch.x[0], reference.initial_state(2))
    assert_close(packed.packed().stepper()(batch.x[0], state)[0], expected)


@pytest.mark.parametrize("kind", ["sgd", "adamw"])
@settings(max_examples=20)
@given(V=awkward, N=awkward, sparse=st.booleans())
def test_updates(kernel, kind, V, N, sparse):
    rng, shapes = np.random.default_rng(0), {"E": (N, V), "W_ya": (V, N), "b_y": (V,)}
    params = {name: rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    params["E"] = params["E"].copy("F")
    exact = {name: W.astype(np.float64) for name, W in params.items()}
    rates = kind, dict.fromkeys(shapes, 0.1), dict.fromkeys(shapes, 0.3)
    fast, reference = Optimizer(*rates, apply=kernel.apply_update), Optimizer(*rates)
    for t in range(1, 6):
        ids = np.unique(rng.integers(V, size=V))
        active = ActiveSet(ids, list(shapes)) if sparse else ActiveSet.all()
        grads = {
            name: rng.standard_normal(W.shape, np.float32)
            for name, W in active.weights(params).items()
        }
        fast.step(params, grads, 0.5, 0.7, t, active)
        reference.step(exact, grads, 0.5, 0.7, t, active)
    for name, W in params.items():
        assert_close(W, exact[name], name)
    assert fast.state.keys() == reference.state.keys()
    for name, kept in fast.state.items():
        np.testing.assert_allclose(kept, reference.state[name], rtol=1e-4, atol=1e-6)


def test_a_row_of_a_large_table_shares_one_second_moment(kernel):
    """In the first step, m̂ / √v̂ is the gradient over its own root mean square."""
    grad, ids = np.array([[3, -4, 0, 0], [0, 0, 0, 1]], np.float32), np.array([2, 0])
    for backend in kernel, NUMPY:
        W, v, last = (
            np.zeros((3, 4), np.float32),
            np.zeros((3, 1), np.float32),
            np.zeros((3, 1), np.int64),
        )
        backend.apply_update(Update(W, grad, 0.5, 0.1, 0, 1, v=v, ids=ids, last=last))
        assert_close(W, np.array([[0, 0, 0, -0.2], [0, 0, 0, 0], [-0.12, 0.16, 0, 0]]))


def test_tanh_is_precise_from_tiny_inputs_to_huge_ones(kernel):
    z = np.geomspace(1e-30, 1e30, 2000, dtype=np.float32)
    z = np.concatenate([z, -z, np.linspace(-9, 9, 2000, dtype=np.float32), [np.inf, -np.inf]])
    fast, _ = both(kernel, cell="elman", inputs=len(z), outputs=2, hidden=1)
    fast.params["W_ax"][0], fast.params["b_a"][:] = z, 0
    _, state = fast.stepper()(np.arange(len(z)), fast.initial_state(len(z)))
    np.testing.assert_allclose(state.ravel(), np.tanh(z), rtol=2e-6)


def test_the_softmax_of_extreme_logits(kernel):
    b_y = np.array([1e4, -1e4, 9990, 0, -200], np.float32)
    W_ya, a = np.zeros((5, 1), np.float32), np.zeros((5, 1), np.float32)
    expected = NUMPY.output_layer(W_ya, b_y.astype(np.float64))(a)
    np.testing.assert_allclose(kernel.output_layer(W_ya, b_y)(a), expected, rtol=1e-6, atol=1e-6)
    losses, _, _ = kernel.cross_entropy(W_ya, b_y, a, np.arange(5))
    np.testing.assert_allclose(losses, -expected[0], rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("cell", CELLS)
def test_a_nan_in_any_weight_reaches_the_loss_and_the_norm(kernel, cell):
    settings = {"cell": cell, "inputs": 1, "outputs": 19, "hidden": 19, "embedding": 3}
    for name in ModelConfig(**settings).shapes:
        for place in 0, -1:
            fast, _ = both(kernel, **settings)
            fast.params[name].flat[place] = np.nan
            losses, grads, _ = loss_of(fast, random_batch(fast.config, 4, 3))
            assert np.isnan(losses.sum()) and math.isnan(kernel.gradient_norm(grads)), name


def test_tiny_numbers_still_exist_after_a_call(kernel):
    fast, _ = both(kernel, cell="lstm", inputs=3, outputs=3, hidden=3)
    kernel.gradient_norm(loss_of(fast, random_batch(fast.config, 2, 2))[1])
    assert (np.array([1e-37], np.float32) / 100).view(np.uint32) > 0


@pytest.mark.parametrize("embedding", [0, 4])
def test_wrong_shapes_types_and_ids_are_refused(kernel, embedding):
    fast, _ = both(kernel, cell="gru", inputs=5, outputs=5, hidden=3, embedding=embedding)
    batch, state = random_batch(fast.config, 4, 2), fast.initial_state(2)
    x, step, W = batch.x, fast.stepper(), np.zeros((5, 3), np.float32)
    noise = Dropout.draw(0.5, (4, 2, 2), np.random.default_rng(0))
    last = np.zeros((5, 1), np.int64)

    def with_array(name, array):
        return loss_of(Network(fast.config, fast.params | {name: array}, kernel), batch)

    def backward_twice():
        forward = fast.forward(batch, state)
        return [fast.backward(forward, fast.loss(forward)) for _ in range(2)]

    mistakes = [
        lambda: loss_of(fast, replace(batch, x=x + 5)),
        lambda: loss_of(fast, replace(batch, x=x - 5)),
        lambda: loss_of(fast, replace(batch, x=x * 1.0)),
        lambda: loss_of(fast, replace(batch, x=x[:, :, None, None])),
        lambda: loss_of(fast, replace(batch, y=np.full_like(x, 5))),
        lambda: loss_of(fast, replace(batch, reset=batch.reset[1:])),
        lambda: loss_of(fast, replace(batch, reset=batch.reset.astype(int))),
        lambda: loss_of(fast, replace(batch, dropout={"layer1": noise})),
        lambda: loss_of(fast, batch, state[:, :1]),
        lambda: loss_of(fast, batch, state.astype(np.float64)),
        lambda: with_array("W_aa", fast.params["W_aa"][1:]),
        lambda: with_array("W_ax", fast.params["W_ax"].astype(np.float16)),
        lambda: with_array("b_an", fast.params["b_a"]),
        lambda: with_array("W_ya", W[:, 1:]),
        lambda: Network(fast.config, fast.params | {"W_ya": W[:, 1:]}, kernel).stepper(),
        lambda: step(np.array([0, 5]), state),
        lambda: step(np.array([-1]), state[:, :1]),
        lambda: step(np.array([0, 1, 2]), state),
        lambda: step(np.zeros((2, 0), int), state),
        lambda: kernel.apply_update(Update(W, W[1:], 1, 1, 0, 1)),
        lambda: kernel.apply_update(Update(W[::2], W[:3], 1, 1, 0, 1)),
        lambda: kernel.apply_update(Update(W, W[:1], 1, 1, 0, 1, ids=np.array([5]), last=last)),
        backward_twice,
    ]
    for number, mistake in enumerate(mistakes):
        with pytest.raises(ValueError):
            mistake()
            pytest.fail(f"Mistake {number} was accepted.")
