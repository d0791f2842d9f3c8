"""The layers that have no state: a weight matrix times an input, and dropout."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from rnncli.nn.functional import Array

ONE_HOT_ROWS = 256  # inputs that are written out as one-hot vectors at a time
SMALL_DROPOUT = 0.01  # a byte of noise, with its steps of 1/256, is too coarse for a lower rate


def linear(W: Array, x: Array) -> Array:
    """W x for each input in a window, as (T, B, rows of W).

    x holds vectors, (T, B, N), or token ids, (T, B). An id stands for a one-hot vector, so W x is
    just that column of W. Ids shaped (T, B, K) give each input K columns, which are added up.
    """
    if x.dtype.kind == "f":
        y: Array = x.reshape(-1, x.shape[-1]) @ W.T
        return y.reshape(*x.shape[:-1], -1)
    columns = W.T.take(x, axis=0)
    return columns.sum(axis=2) if x.ndim == 3 else columns


def linear_backward(W: Array, x: Array, dy: Array) -> tuple[Array, Array | None]:
    """For y = W x: dW = Σ dy xᵀ, and dx = Wᵀ dy. For token ids, dx is None."""
    dy = dy.reshape(-1, len(W))  # (T·B, rows of W)
    if x.dtype.kind == "f":
        dW = dy.T @ x.reshape(len(dy), -1)
        dx = dy @ W
        return dW, dx.reshape(x.shape)
    return sum_by_id(x.reshape(len(dy), -1), dy, W.shape[1]).T, None


def sum_by_id(ids: Array, dy: Array, V: int) -> Array:
    """Σ x dyᵀ for one-hot x: each id, of (n, K), gets the sum of its rows of dy. Gives (V, N).

    The one-hot vectors are written out a few at a time, and only for the ids that occur.
    """
    total = np.zeros((V, dy.shape[1]), dy.dtype)
    for start in range(0, len(ids), ONE_HOT_ROWS):
        rows = slice(start, start + ONE_HOT_ROWS)
        present = np.unique(ids[rows])
        one_hot = (ids[rows, :, None] == present).sum(axis=1, dtype=dy.dtype)  # (rows, present)
        total[present] += one_hot.T @ np.asarray(dy[rows])
    return total


@dataclass(frozen=True)
class Dropout:
    """Sets a random share of an array to zero, and scales the rest up to keep the mean.

    The randomness is drawn once and kept, so the backward pass drops the same numbers.
    """

    rate: float
    noise: Array  # a random unsigned integer for each number in the array

    @classmethod
    def draw(cls, rate: float, shape: tuple[int, ...], rng: np.random.Generator) -> Self:
        """New randomness for an array of that shape."""
        count, dtype = math.prod(shape), np.dtype(np.uint32 if rate < SMALL_DROPOUT else np.uint8)
        noise = rng.bit_generator.random_raw(count * dtype.itemsize // 8 + 1).view(dtype)
        return cls(rate, noise[:count].reshape(shape))

    @property
    def levels(self) -> int:
        """How many values the noise can take."""
        return 1 << 8 * self.noise.itemsize

    @property
    def threshold(self) -> int:
        """A number is dropped where its noise is below this."""
        return min(round(self.levels * self.rate), self.levels - 1)

    def __call__(self, x: Array) -> Array:
        """Apply it to x. It only multiplies, so the same call is also its backward pass."""
        kept: Array = x * (self.noise >= self.threshold)
        kept *= self.levels / (self.levels - self.threshold)
        return kept
