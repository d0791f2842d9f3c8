import numpy as np
import pytest

from rnncli.nn import optim
from rnncli.nn.optim import SGD, AdamW, clip_factor
from rnncli.nn.sampled_softmax import Shortlist
from rnncli.nn.threads import Team


def test_sgd_step_by_hand():
    params = {"W": np.array([[1.0, -2.0]])}
    SGD({"W": 0.2}, {"W": 0.5}).update(
        params, {"W": np.array([[10.0, 30.0]])}, 0.1, 0.5, 1, Team(1)
    )
    np.testing.assert_allclose(params["W"], [[0.95 - 0.1, -1.9 - 0.3]])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("threads", [1, 2])
def test_adamw_follows_its_equations(monkeypatch, order, threads):
    monkeypatch.setattr(optim, "BLOCK", 8)
    rng = np.random.default_rng(0)
    W = rng.normal(size=(7, 5))
    params, m, v = {"W_aa": W.copy(order=order)}, 0, 0
    optimizer = AdamW({"W_aa": 0.1}, {"W_aa": 0.3})
    for step in range(1, 6):
        g = rng.normal(size=W.shape)
        optimizer.update(params, {"W_aa": 4 * g}, 0.25, 0.5, step, Team(threads))
        m, v = 0.9 * m + 0.1 * g, 0.99 * v + 0.01 * g**2
        W = W - 0.05 * (0.3 * W + m / (1 - 0.9**step) / (np.sqrt(v / (1 - 0.99**step)) + 1e-8))
        np.testing.assert_allclose(params["W_aa"], W, rtol=1e-10)


def test_shortlisted_tokens_move_as_if_the_others_had_no_gradient():
    rng = np.random.default_rng(0)
    E = rng.normal(size=(3, 6))
    params, v, optimizer = {"E": E.copy(order="F")}, 0, AdamW({"E": 0.1}, {"E": 0.5})
    for step, ids in enumerate([[0, 1, 4], [1, 2], [3], [0, 1, 2]], 1):
        g = np.zeros_like(E)
        g[:, ids] = rng.normal(size=(3, len(ids)))
        shortlist = Shortlist(np.array(ids), ["E"], None)
        optimizer.update(params, {"E": g[:, ids]}, 1, 1, step, Team(1), shortlist)
        v = 0.99 * v + 0.01 * g**2
        E = 0.95 * E - 0.1 * g / (np.sqrt(v / (1 - 0.99**step)) + 1e-8)
        np.testing.assert_allclose(params["E"][:, ids], E[:, ids], rtol=1e-10)


@pytest.mark.parametrize(("clip", "factor"), [(0, 0.1), (0.6, 0.1), (0.25, 0.05)])
def test_the_mean_gradient_is_what_is_clipped(clip, factor):
    grads = {"a": np.array([3.0]), "b": np.array([[4.0]])}  # over 10 tokens, a norm of 0.5
    assert clip_factor(grads, 10, clip) == pytest.approx(factor)
