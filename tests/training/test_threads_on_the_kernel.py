"""Two threads on the kernel give the gradient of one."""

import threading

import numpy as np
import pytest
from kernels import libraries

from rnncli.nn.backend import kernel_backend
from rnncli.nn.batch import Batch
from rnncli.nn.config import ModelConfig, laid_out
from rnncli.nn.layers import Dropout
from rnncli.nn.network import Network
from rnncli.training.parallel import Parallel
from rnncli.training.trainer import forward_backward

FASTEST = list(libraries().values())[-1:]
T, H, V = 32, 128, 20  # large enough to be worth a second thread


@pytest.mark.parametrize("c", FASTEST, ids=lambda c: c.instruction_set)
@pytest.mark.parametrize("cell", ["lstm", "gru", "elman"])
@pytest.mark.parametrize(("precision", "B"), [("float32", 33), ("bfloat16", 32)])
def test_two_threads_give_the_gradient_of_one(c, cell, precision, B):
    """In bfloat16 the rows fill whole tiles. An edge adds in another order, which can show."""
    config = ModelConfig(cell=cell, hidden=H, inputs=V, outputs=V, embedding=8)
    rng = np.random.default_rng(0)
    params = {name: np.float32(rng.normal(0, 0.1, size)) for name, size in config.shapes.items()}
    network = Network(config, laid_out(config, params), kernel_backend(c, precision))
    batch = Batch(*rng.integers(V, size=(2, T, B)), rng.random((T, B)) < 0.1)
    batch.dropout["layer1"] = Dropout.draw(0.3, (T, B, H), rng)
    batch.weight_dropout["W_aa"] = Dropout.draw(0.3, config.shapes["W_aa"], rng)
    threads = set()

    def watched(*arguments):
        threads.add(threading.get_ident())
        return forward_backward(*arguments)

    losses, grads, after = Parallel().run(watched, network, batch, None, threads=1)
    assert len(threads) == 1
    shared = Parallel().run(watched, network, batch, None, threads=2)
    assert len(threads) == 2
    np.testing.assert_allclose(shared[0], losses, rtol=1e-5)
    np.testing.assert_allclose(shared[2], after, atol=1e-6)
    assert shared[1].keys() == grads.keys()
    for name, grad in grads.items():
        np.testing.assert_allclose(shared[1][name], grad, atol=2e-5 * abs(grad).max(), err_msg=name)
