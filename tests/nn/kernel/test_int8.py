"""Each int8 product is exact, on NumPy and on every instruction set that this machine can run."""

from ctypes import byref

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from kernels import libraries

from rnncli.nn import int8
from rnncli.nn.kernel.calls import pack
from rnncli.nn.kernel.library import address

LIBRARIES = libraries()
awkward = st.sampled_from([1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 63, 65, 127, 129, 257])


@pytest.fixture(params=["numpy", *LIBRARIES], scope="module")
def linear(request):
    """The function from x and W to x Wᵀ."""

    def on_the_kernel(x, W):
        c, y = LIBRARIES[request.param], np.full((len(x), len(W)), np.nan, np.float32)
        c.linear(byref(pack(c, "int8", W)), *W.shape, address(x), len(x), address(y))
        return y

    return on_the_kernel if request.param != "numpy" else lambda x, W: x @ int8.rounded(W).T


def whole_numbers(rng, shape, levels, kind):
    """Rows whose scale is exactly 1, so that rounding leaves them as they are."""
    rows = {
        "any": rng.integers(-levels, levels + 1, shape),
        "extreme": rng.choice([-levels, levels], shape),
        "alike": np.full(shape, levels) * rng.choice([-1, 1], (shape[0], 1)),
    }[kind]
    rows[:, 0] = np.where(rows[:, 0] < 0, -levels, levels)
    return rows


@given(n=awkward, N=awkward, outputs=awkward, kind=st.sampled_from(["any", "extreme", "alike"]))
@example(n=3, N=int8.LONGEST_ROW, outputs=5, kind="alike")
@example(n=70, N=3001, outputs=3, kind="extreme")
def test_whole_numbers_give_their_exact_product(linear, n, N, outputs, kind):
    rng = np.random.default_rng(n + N)
    x = whole_numbers(rng, (n, N), int8.ACTIVATION_LEVELS, kind)
    W = whole_numbers(rng, (outputs, N), int8.WEIGHT_LEVELS, kind)
    found = linear(x.astype(np.float32), W.astype(np.float32))
    np.testing.assert_array_equal(found, (x @ W.T).astype(np.float32))


@given(n=awkward, N=awkward, outputs=awkward, size=st.sampled_from([0, 1e-30, 1e-6, 1, 1e15]))
def test_any_numbers_give_the_reference_to_the_bit(linear, n, N, outputs, size):
    rng = np.random.default_rng(n + N)
    x = (rng.standard_normal((n, N)) * rng.lognormal(0, 2, (n, 1)) * size).astype(np.float32)
    W = rng.standard_normal((outputs, N), np.float32)
    found = linear(x, W)
    np.testing.assert_array_equal(found, x @ int8.Int8Matrix(W).T)
    np.testing.assert_array_equal(found[-1:], linear(x[-1:], W))  # whatever its neighbours are
    bound = N * np.abs(x).max(1, keepdims=True) * np.abs(W).max(1) / 80 + 1e-18 * N
    assert (np.abs(found - x.astype(float) @ W.T) <= bound).all()


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_number_that_is_not_finite_spoils_only_its_own_row(linear, bad):
    x, W = np.ones((3, 19), np.float32), np.ones((5, 19), np.float32)
    x[1, 18] = bad
    with np.errstate(invalid="ignore"):
        assert np.isfinite(linear(x, W)).tolist() == [[True] * 5, [False] * 5, [True] * 5]


def test_a_longer_row_stays_in_float32(linear):
    x = np.full((1, int8.LONGEST_ROW + 1), 0.5, np.float32)
    x[0, 0] = 1024
    assert linear(x, np.ones_like(x)).item() == 1024 + int8.LONGEST_ROW / 2
