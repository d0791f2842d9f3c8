import numpy as np
import pytest

from rnncli.nn.optim import Optimizer, clip_factor, gradient_norm
from rnncli.nn.sampled_softmax import ActiveSet


def test_sgd_step_by_hand():
    params, grads = {"W": np.array([[1.0, -2.0]])}, {"W": np.array([[10.0, 30.0]])}
    Optimizer("sgd", {"W": 0.2}, {"W": 0.5}).step(params, grads, 0.1, 0.5, 1, ActiveSet.all())
    np.testing.assert_allclose(params["W"], [[0.95 - 0.1, -1.9 - 0.3]])


@pytest.mark.parametrize("order", "CF")
def test_adamw_follows_its_equations(order):
    rng = np.random.default_rng(0)
    W = rng.normal(size=(7, 5))
    params, m, v = {"W_aa": W.copy(order=order)}, 0, 0
    optimizer = Optimizer("adamw", {"W_aa": 0.1}, {"W_aa": 0.3})
    for step in range(1, 6):
        g = rng.normal(size=W.shape)
        optimizer.step(params, {"W_aa": 4 * g}, 0.25, 0.5, step, ActiveSet.all())
        m, v = 0.9 * m + 0.1 * g, 0.99 * v + 0.01 * g**2
        W = W - 0.05 * (0.3 * W + m / (1 - 0.9**step) / (np.sqrt(v / (1 - 0.99**step)) + 1e-8))
        np.testing.assert_allclose(params["W_aa"], W, rtol=1e-10)


def test_candidate_tokens_move_as_if_the_others_had_no_gradient():
    rng = np.random.default_rng(0)
    E = rng.normal(size=(3, 6))
    params, v, optimizer = {"E": E.copy(order="F")}, 0, Optimizer("adamw", {"E": 0.1}, {"E": 0.5})
    for step, ids in enumerate([[0, 1, 4], [1, 2], [3], [0, 1, 2]], 1):
        g = np.zeros_like(E)
        g[:, ids] = rng.normal(size=(3, len(ids)))
        active = ActiveSet(np.array(ids), ["E"], None)
        optimizer.step(params, {"E": g[:, ids]}, 1, 1, step, active)
        v = 0.99 * v + 0.01 * g**2
        E = 0.95 * E - 0.1 * g / (np.sqrt(v / (1 - 0.99**step)) + 1e-8)
        np.testing.assert_allclose(params["E"][:, ids], E[:, ids], rtol=1e-10)


@pytest.mark.parametrize(("max_norm", "factor"), [(0, 1), (6, 1), (2.5, 0.5)])
def test_clipping_goes_by_the_norm_of_all_the_gradients_together(max_norm, factor):
    norm = gradient_norm({"a": np.array([3.0]), "b": np.array([[4.0]])})
    assert (norm, clip_factor(norm, max_norm)) == (5, factor)
