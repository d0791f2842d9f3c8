"""Loss and gradients against PyTorch's own layers and autograd."""

import numpy as np
import pytest
from equations import lines_of, loss_of, random_batch, random_network

torch = pytest.importorskip("torch")

LAYERS = {"elman": torch.nn.RNN, "gru": torch.nn.GRU, "lstm": torch.nn.LSTM}


def torch_loss(config, p, batch):
    H, N = config.hidden, config.embedding or config.inputs
    rnn = LAYERS[config.cell](N, H, config.layers, bidirectional=config.bidirectional)
    weights = {}
    for n, prefixes in enumerate(config.prefixes):
        for prefix, suffix in zip(prefixes, (f"l{n}", f"l{n}_reverse"), strict=False):
            second_bias = torch.zeros(len(p[prefix + "b_a"]))
            if config.cell == "gru":
                second_bias = torch.cat([torch.zeros(2 * H), p[prefix + "b_an"]])
            weights[f"weight_ih_{suffix}"] = p[prefix + "W_ax"]
            weights[f"weight_hh_{suffix}"] = p[prefix + "W_aa"]
            weights[f"bias_ih_{suffix}"] = p[prefix + "b_a"]
            weights[f"bias_hh_{suffix}"] = second_bias
    total = 0
    for line in lines_of(batch):
        x = torch.eye(config.inputs)[batch.x[line]]
        a, _ = torch.func.functional_call(rnn, weights, (x @ p["E"].T if config.embedding else x,))
        logits, y = a @ p["W_ya"].T + p["b_y"], torch.tensor(batch.y[line])
        total += torch.nn.functional.cross_entropy(logits, y, ignore_index=-1, reduction="sum")
    return total


@pytest.mark.parametrize(("padded", "both"), [(False, False), (True, False), (True, True)])
@pytest.mark.parametrize("embedding", [0, 4])
@pytest.mark.parametrize("layers", [1, 2])
@pytest.mark.parametrize("cell", LAYERS)
def test_loss_and_gradients_match(cell, layers, embedding, padded, both):
    network = random_network(
        np.float32, cell=cell, layers=layers, embedding=embedding, bidirectional=both
    )
    batch = random_batch(network.config, padded)
    losses, grads, _ = loss_of(network, batch)
    p = {name: torch.tensor(W.copy(), requires_grad=True) for name, W in network.params.items()}
    total = torch_loss(network.config, p, batch)
    total.backward()
    assert losses.dtype == np.float32
    assert losses.sum() == pytest.approx(total.item(), rel=1e-5)
    for name, W in p.items():
        np.testing.assert_allclose(grads[name], W.grad, rtol=1e-5, atol=1e-5, err_msg=name)
