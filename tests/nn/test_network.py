"""The forward pass against the plain equations, and the backward pass against its slope."""

from dataclasses import replace

import numpy as np
import pytest
from equations import batch_losses, finite_differences, loss_of, random_batch, random_network

from rnncli.nn.batch import Batch
from rnncli.nn.layers import Dropout

LANGUAGE_MODELS = [
    {"cell": cell, "layers": layers, "embedding": embedding}
    for cell in ("elman", "gru", "lstm", "jordan")
    for layers in ((1,) if cell == "jordan" else (1, 2))
    for embedding in (0, 4)
] + [
    {"cell": cell, "embedding": 3, "tied": True, "initial_state": "random"}
    for cell in ("gru", "lstm", "jordan")
]
LABELLERS = [
    {"cell": cell, "layers": layers, "embedding": embedding, "outputs": 4}
    | {"bidirectional": both, "whole_line": whole_line}
    for cell, layers, embedding in (("lstm", 1, 2), ("gru", 2, 2), ("elman", 1, 0))
    for both in (False, True)
    for whole_line in (False, True)
]
CASES = [(settings, padded, 0) for settings in LANGUAGE_MODELS for padded in (False, True)]
CASES += [(settings, True, 2) for settings in LABELLERS]


def name(value):
    return "-".join(map(str, value.values())) if isinstance(value, dict) else None


def assert_gradients_match(network, batch):
    _, grads, _ = loss_of(network, batch)
    assert sorted(grads) == sorted(network.config.learnt)
    rng = np.random.default_rng(2)
    for key, gradient in {key: grad.copy() for key, grad in grads.items()}.items():
        # The slope along two random directions: any wrong entry changes it.
        W, kept = network.params[key], network.params[key].copy()
        directions, along = rng.normal(size=(2, *W.shape)), np.zeros(2)

        def loss(W=W, kept=kept, directions=directions, along=along):
            W[...] = kept + np.tensordot(along, directions, 1)
            return loss_of(network, batch)[0].sum()

        slopes = finite_differences(loss, along)
        W[...] = kept
        expected = [(direction * gradient).sum() for direction in directions]
        np.testing.assert_allclose(expected, slopes, rtol=1e-6, atol=1e-7, err_msg=key)


@pytest.mark.parametrize(("settings", "padded", "features"), CASES, ids=name)
def test_forward_pass_equals_the_equations(settings, padded, features):
    network = random_network(**settings)
    batch = random_batch(network.config, padded, features=features)
    expected = batch_losses(network.config, network.params, batch)
    np.testing.assert_allclose(loss_of(network, batch)[0], expected, rtol=1e-10)


@pytest.mark.parametrize(("settings", "padded", "features"), CASES, ids=name)
def test_gradients_match_finite_differences(settings, padded, features):
    network = random_network(**settings)
    assert_gradients_match(network, random_batch(network.config, padded, features=features))


@pytest.mark.parametrize("padded", [False, True])
@pytest.mark.parametrize("settings", LANGUAGE_MODELS, ids=name)
def test_two_half_windows_equal_one(settings, padded):
    network = random_network(**settings)
    batch = random_batch(network.config, padded)
    whole, _, end = loss_of(network, batch)
    state, halves = network.initial_state(3), []
    for steps in slice(0, 3), slice(3, 6):
        half = Batch(batch.x[steps], batch.y[steps], batch.reset[steps])
        losses, _, state = loss_of(network, half, state)
        halves.append(losses)
    np.testing.assert_allclose(np.concatenate(halves), whole, rtol=1e-12)
    np.testing.assert_allclose(state, end, rtol=1e-12)


@pytest.mark.parametrize("B", [1, 3])
@pytest.mark.parametrize("settings", LANGUAGE_MODELS, ids=name)
def test_a_packed_network_equals_the_equations(settings, B):
    network = random_network(**settings).packed()
    batch = random_batch(network.config, True, B=B)
    expected = batch_losses(network.config, network.params, batch)
    for _ in range(2):
        np.testing.assert_allclose(loss_of(network, batch)[0], expected, rtol=1e-10)


@pytest.mark.parametrize("B", [1, 3])
@pytest.mark.parametrize("settings", LANGUAGE_MODELS, ids=name)
def test_single_steps_equal_the_equations(settings, B):
    network = random_network(**settings)
    batch, step, state = (
        random_batch(network.config, False, B=B),
        network.stepper(),
        network.initial_state(B),
    )
    for x, y, expected in zip(
        batch.x, batch.y, batch_losses(network.config, network.params, batch), strict=True
    ):
        log_p, state = step(x, state)
        np.testing.assert_allclose(-log_p[np.arange(B), y], expected, rtol=1e-10)


@pytest.mark.parametrize("cell", ["elman", "gru", "lstm", "jordan"])
@pytest.mark.parametrize(
    ("B", "V", "embedding"), [(1, 5, 0), (1, 5, 8), (8, 5, 0), (8, 200, 0), (8, 5, 8)]
)
def test_a_window_of_several_blocks_equals_the_equations(monkeypatch, cell, B, V, embedding):
    """The softmax and the one-hot inputs are both taken a block of rows at a time."""
    monkeypatch.setattr("rnncli.nn.heads.LOGITS_AT_ONCE", 1)
    network = random_network(
        cell=cell, hidden=16, inputs=V, outputs=V, embedding=embedding, spread=0.2
    )
    batch = random_batch(network.config, True, T=35, B=B)
    expected = batch_losses(network.config, network.params, batch)
    np.testing.assert_allclose(loss_of(network, batch)[0], expected, rtol=1e-9)
    assert_gradients_match(network, batch)


@pytest.mark.parametrize("cell", ["elman", "gru", "lstm"])
def test_gradients_hold_under_dropout(cell):
    network = random_network(cell=cell, layers=2, embedding=3)
    batch, rng = random_batch(network.config, True), np.random.default_rng(3)
    dropout = {key: Dropout.draw(0.3, (6, 3, 3), rng) for key in ("embedding", "layer1", "layer2")}
    weight_dropout = {"W_aa": Dropout.draw(0.3, network.params["W_aa"].shape, rng)}
    one_each = [{"dropout": {key: value}} for key, value in dropout.items()]
    plain = loss_of(network, batch)[0].sum()
    for one in [*one_each, {"weight_dropout": weight_dropout}]:
        assert loss_of(network, replace(batch, **one))[0].sum() != plain
    assert_gradients_match(network, replace(batch, dropout=dropout, weight_dropout=weight_dropout))


@pytest.mark.parametrize("rate", [0.0001, 0.001, 0.003, 0.009])
def test_a_small_dropout_drops_its_share(rate):
    n = 3_000_001
    dropped = Dropout.draw(rate, (n,), np.random.default_rng(0))(np.ones(n))
    assert (dropped == 0).sum() == pytest.approx(n * rate, abs=4 * (n * rate) ** 0.5)
    assert dropped.max() == pytest.approx(1 / (1 - rate))


def test_dropout_drops_its_share_and_keeps_the_mean():
    dropped = Dropout(0.25, np.arange(256, dtype=np.uint8))(np.ones(256))
    assert (dropped == 0).sum() == 64
    assert dropped.mean() == pytest.approx(1)
