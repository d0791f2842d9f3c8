"""Array types, and the small functions that the equations use by name."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Params = dict[str, Array]  # weights, or their gradients, by their names in the equations


def sigmoid(z: Array) -> Array:
    """σ(z) = 1 / (1 + exp(-z)), in an equal form that cannot overflow."""
    return 0.5 + 0.5 * np.tanh(0.5 * z)  # type: ignore[no-any-return,unused-ignore]


def log_sigmoid(z: Array) -> Array:
    """log σ(z) = -log(1 + exp(-z)), in an equal form that cannot overflow."""
    log_p: Array = np.minimum(z, 0) - np.log1p(np.exp(-np.abs(z)))
    return log_p


def log_softmax(z: Array) -> Array:
    """log softmax(z) = z - log Σ exp(z), along the last axis."""
    shifted: Array = z - z.max(axis=-1, keepdims=True)  # the same softmax, and exp cannot overflow
    shifted -= np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
    return shifted


def chunk(z: Array, count: int) -> Array:
    """Cut z, (B, count·H), into `count` arrays of (B, H): one for each gate."""
    return z.reshape(len(z), count, -1).swapaxes(0, 1)


def accumulate(total: Params, more: Params) -> None:
    """Add gradients into `total`. A weight that is used twice gets the sum of both gradients."""
    for name, grad in more.items():
        if name in total:
            total[name] += grad
        else:
            total[name] = grad
