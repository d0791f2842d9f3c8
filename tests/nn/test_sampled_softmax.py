import numpy as np
import pytest
from equations import finite_differences, loss_of, random_batch, random_network

from rnncli.nn.network import Network
from rnncli.nn.sampled_softmax import ActiveSet, inclusion_probabilities, token_rows

V = 40
KINDS = [{"embedding": 3, "tied": True}, {"embedding": 2}, {"embedding": 0}]


def sampled_loss(network, batch, active):
    return loss_of(Network(network.config, active.weights(network.params)), active.renumber(batch))


def set_up(settings):
    network = random_network(cell="elman", inputs=V, outputs=V, **settings)
    return network, random_batch(network.config, False, T=3, B=2)


@pytest.mark.parametrize("settings", KINDS)
def test_gradient_matches_finite_differences(settings):
    network, batch = set_up(settings)
    active = ActiveSet.sampled(network.config, batch, np.full(V, 0.3), np.random.default_rng(0))
    assert len({*batch.x.flat, *batch.y.flat}) < len(active.ids) < V
    for name, grad in sampled_loss(network, batch, active)[1].items():
        W = network.params[name]
        whole = np.zeros_like(W) if name in active.names else grad
        if name in active.names:
            token_rows(name, whole)[active.ids] = token_rows(name, grad)
        slopes = finite_differences(lambda: sampled_loss(network, batch, active)[0].sum(), W)
        np.testing.assert_allclose(whole, slopes, atol=1e-7, err_msg=name)


def test_the_sampled_denominator_is_right_on_average():
    """exp(L<t>) is the softmax's denominator over the target's own term."""
    (network, batch), rng = set_up(KINDS[0]), np.random.default_rng(0)
    pi = inclusion_probabilities(np.arange(V), 15)
    draws = [ActiveSet.sampled(network.config, batch, pi, rng) for _ in range(600)]
    mean = np.mean([np.exp(sampled_loss(network, batch, draw)[0]) for draw in draws], axis=0)
    np.testing.assert_allclose(mean, np.exp(loss_of(network, batch)[0]), rtol=0.04)


def test_inclusion_probabilities_go_by_the_root_of_the_count():
    np.testing.assert_allclose(inclusion_probabilities(np.array([0, 3, 48]), 2), [0.2, 0.4, 1])
