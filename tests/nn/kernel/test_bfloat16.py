"""Products in bfloat16 give the NumPy reference's numbers, on each instruction set."""

import math

import numpy as np
import pytest
from equations import loss_of
from kernels import libraries

from rnncli.nn.backend import NUMPY, NUMPY_IN, kernel_backend
from rnncli.nn.batch import Batch
from rnncli.nn.bfloat16 import rounded
from rnncli.nn.config import ModelConfig, laid_out
from rnncli.nn.network import Network

KERNELS = {name: kernel_backend(c, "bfloat16") for name, c in libraries().items()}
REFERENCE = NUMPY_IN["bfloat16"]
CELLS = ["lstm", "gru", "elman"]
each_kernel = pytest.mark.parametrize("kernel", KERNELS.values(), ids=KERNELS)

# Rows, depth and outputs, around the edges of a pair, a tile, a panel and a block.
PRODUCTS = [(1, 1, 1), (2, 3, 5), (15, 31, 17), (16, 32, 16), (17, 33, 65), (33, 65, 31)]
PRODUCTS += [(5, 513, 7), (35, 1031, 33), (531, 9, 18), (7, 18, 547)]
# Steps, rows, hidden units and the embedding. The last two give depths of over 512.
WINDOWS = [(1, 1, 1, 1), (3, 5, 7, 0), (2, 17, 33, 15), (2, 3, 173, 515), (3, 175, 9, 5)]


def network_on(backend, **settings):
    config, rng = ModelConfig(inputs=11, outputs=19, **settings), np.random.default_rng(0)
    params = {
        name: rng.normal(0, 1 / math.sqrt(shape[-1] + 1), shape).astype(np.float32)
        for name, shape in config.shapes.items()
    }
    return Network(config, laid_out(config, params), backend)


def results_of(network, T, B):
    rng = np.random.default_rng(0)
    x, y = rng.integers(11, size=(2, T, B))
    state = rng.uniform(-1, 1, network.initial_state(B).shape).astype(np.float32)
    losses, grads, after = loss_of(network, Batch(x, y, rng.random((T, B)) < 0.1), state)
    return {"losses": losses, "state": after, **grads}


def assert_rounded_alike(found, expected, in_float32):
    """A sum in another order may flip a later rounding, but float32 must be far further off."""
    assert found.keys() == expected.keys()
    for name, wanted in expected.items():
        noise = 2e-6 * np.linalg.norm(wanted) + 1e-7
        allowed = 0.3 * np.linalg.norm(in_float32[name] - wanted) + noise
        assert np.linalg.norm(found[name] - wanted) <= allowed, name


def test_the_reference_rounds_as_pytorch_does():
    torch = pytest.importorskip("torch")
    high = np.arange(1 << 16, dtype=np.uint32)[:, None] << 16  # with infinities and NaNs
    x = (high | np.array([0, 1, 0x7FFF, 0x8000, 0x8001, 0xFFFF], np.uint32)).view(np.float32)
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(rounded(x), torch.tensor(x).bfloat16().float().numpy())


@each_kernel
@pytest.mark.parametrize(("n", "F", "V"), PRODUCTS)
def test_a_product_of_small_whole_numbers_is_exact(kernel, n, F, V):
    """Each input is a little off a whole number, so only a product that rounds it gets this."""
    rng = np.random.default_rng(0)
    a, W = rng.integers(-3, 4, (n, F)), rng.integers(-3, 4, (V, F))
    W_ya, near_a = (np.float32(A * 1.001) for A in (W, a))
    b_y, y = np.zeros(V, np.float32), rng.integers(V, size=n)
    losses = kernel.cross_entropy(W_ya, b_y, near_a, y)[0]
    z = (a @ W.T).astype(float)
    expected = np.logaddexp.reduce(z, axis=1) - z[np.arange(n), y]
    np.testing.assert_allclose(losses, expected, rtol=2e-6, atol=5e-5)


@each_kernel
@pytest.mark.parametrize(("n", "F", "V"), PRODUCTS)
def test_the_output_layer_and_its_gradients(kernel, n, F, V):
    rng = np.random.default_rng(0)
    W_ya, b_y, a = (np.float32(rng.normal(size=shape)) for shape in ((V, F), V, (n, F)))
    arguments = W_ya / math.sqrt(F), b_y, a, rng.integers(V, size=n)

    def results(backend):
        losses, da, grads = backend.cross_entropy(*arguments)
        return {"losses": losses, "a": da, **grads}

    assert_rounded_alike(*map(results, (kernel, REFERENCE, NUMPY)))


@each_kernel
@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize(("T", "B", "H", "N"), WINDOWS)
def test_losses_gradients_and_state(kernel, cell, T, B, H, N):
    networks = (network_on(b, cell=cell, hidden=H, embedding=N) for b in (kernel, REFERENCE, NUMPY))
    assert_rounded_alike(*(results_of(network, T, B) for network in networks))


@pytest.mark.parametrize("backend", [*KERNELS.values(), REFERENCE], ids=[*KERNELS, "numpy"])
@pytest.mark.parametrize("name", ["E", "W_ax", "W_aa", "W_ya"])
@pytest.mark.parametrize("bits", [0x7FC00000, 0x7FFFFFFF, 0xFFFFFFFF, 0x7F800001])
def test_nan_reaches_the_loss(backend, name, bits):
    """Rounding by a plain addition would turn some of these into a zero or an infinity."""
    network = network_on(backend, cell="lstm", hidden=9, embedding=5)
    network.params[name].view(np.uint32)[0] = bits
    with np.errstate(all="ignore"):
        assert np.isnan(results_of(network, 2, 3)["losses"]).all()
