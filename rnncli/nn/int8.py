"""Matrix products in int8, for inference.

Each row x of the activations, and each row w of a weight matrix, is rounded to whole numbers, with
a scale of its own. Their product is then a sum of whole numbers, which is exact:

    x · w ≈ scale(x) scale(w) Σₖ round(xₖ / scale(x)) round(wₖ / scale(w))

So one row's result does not depend on the other rows of its batch.
"""

from typing import Any, Self

import numpy as np

from rnncli.nn.functional import Array

ACTIVATION_LEVELS = 127
WEIGHT_LEVELS = 64  # AVX2 adds two products in 16 bits, and larger weights could overflow them
SMALLEST_SCALE = 1e-18  # a row of zeros must not be divided by zero
LONGEST_ROW = 65_536  # whose sum is sure to fit in int32
EXACT_IN_FLOAT32 = 2**24 // (ACTIVATION_LEVELS * WEIGHT_LEVELS)  # the length of a row


def quantize(rows: Array, levels: int) -> tuple[Array, Array]:
    """Each row, of (n, N), as whole numbers from -levels to levels, and its scale, (n, 1)."""
    scales = np.maximum(np.abs(rows).max(axis=1, keepdims=True) / levels, SMALLEST_SCALE)
    return np.rint(rows * (1 / scales)), scales


def fits(W: Array) -> bool:
    """Whether the rows of a weight matrix are short enough for products in int8."""
    return bool(W.shape[1] <= LONGEST_ROW)


class Int8Matrix:
    """A weight matrix W, rounded. It can stand in for W in `x @ W.T`, and in nothing else."""

    __array_ufunc__ = None  # so NumPy leaves that product to this class

    def __init__(self, W: Array) -> None:
        whole, self._scales = quantize(W, WEIGHT_LEVELS)
        # NumPy is much faster with floats, and they hold whole numbers of this size exactly.
        self._whole = whole.astype(np.float32 if W.shape[1] <= EXACT_IN_FLOAT32 else np.float64)

    @property
    def T(self) -> Self:
        """The same object, since it is only ever used transposed."""
        return self

    def __rmatmul__(self, x: Array) -> Array:
        whole, scales = quantize(x, ACTIVATION_LEVELS)
        sums = (whole @ self._whole.T).astype(x.dtype)
        y: Array = sums * (scales * self._scales.T)
        return y


def rounded(W: Array) -> Any:
    """What stands in for W in int8 products."""
    return Int8Matrix(W) if fits(W) else W
