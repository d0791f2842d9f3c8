"""Array types, reusable memory, and the softmax.

Shapes in this package: T time steps, B rows in a batch, H hidden units, V tokens,
N inputs to a layer, G gates, S numbers in a state.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Params = dict[str, Array]  # weights, or their gradients, by their names in the equations

CACHE_LINE = 64  # bytes


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """An empty array that starts on a cache line, where vector loads are fastest."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


class Buffers:
    """Named scratch arrays, reused so that a window does not pay for fresh memory.

    An array holds until its name is asked for again, so each thread needs its own set.
    """

    def __init__(self, dtype: DTypeLike = np.float32) -> None:
        self.dtype = dtype
        self._memory: Params = {}

    def get(self, name: str, *shape: int) -> Array:
        size = math.prod(shape)
        if name not in self._memory or self._memory[name].size < size:
            self._memory[name] = aligned((size + size // 8,), self.dtype)
        return self._memory[name][:size].reshape(shape)

    def copy(self, name: str, source: Array) -> Array:
        out = self.get(name, *source.shape)
        out[...] = source
        return out


def log_softmax(z: Array) -> Array:
    """log softmax(z) along the last axis."""
    shifted: Array = z - z.max(axis=-1, keepdims=True)
    shifted -= np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
    return shifted


def accumulate(total: Params, more: Params) -> None:
    """Add gradients into `total`: a shared parameter's gradient is the sum of its uses."""
    for name, share in more.items():
        if name in total:
            total[name] += share
        else:
            total[name] = share
