"""The way out: ŷ = softmax(W_ya a + b_y), and its cross-entropy."""

from collections.abc import Callable

import numpy as np

from rnncli.nn.functional import Array, Buffers, Params

LOGITS_AT_ONCE = 1 << 19  # rows go through the softmax in blocks of about this many numbers


def readout(
    a: Array, reset: Array, scored: Array, whole_line: bool
) -> tuple[Array, Callable[[Array], Array]]:
    """The rows of a (T, B, F) that have a target, as (n, F), and the way back.

    To judge a `whole_line`, whose target sits at its last step, the second half of a row
    is taken from the line's first step: that is where the reverse direction ends.
    """
    if scored.all() and not whole_line:
        return a.reshape(-1, a.shape[2]), lambda drows: drows.reshape(a.shape)
    t, b = np.nonzero(scored)
    half = a.shape[2] // 2
    first = np.maximum.accumulate(reset * np.arange(len(a))[:, None])[t, b] if whole_line else t

    def backward(drows: Array) -> Array:
        da = np.zeros(a.shape, a.dtype)
        da[t, b, :half], da[first, b, half:] = drows[:, :half], drows[:, half:]
        return da

    return np.concatenate([a[t, b, :half], a[first, b, half:]], axis=1), backward


def cross_entropy(
    W_ya: Array, b_y: Array, a: Array, y: Array, buffers: Buffers
) -> tuple[Array, Array, Params]:
    """L<t> = -log ŷ<t>[y<t>] for rows a (n, F), with ∂L/∂a and the gradients of L = Σ L<t>."""
    losses, da = np.empty(len(a), a.dtype), buffers.get("da", *a.shape)
    dW_ya, db_y = np.zeros_like(W_ya), np.zeros_like(b_y)
    block = max(256, LOGITS_AT_ONCE // len(b_y))
    for start in range(0, len(a), block):
        rows = slice(start, start + block)
        n = len(y[rows])
        target = np.arange(n), y[rows]
        z = np.matmul(a[rows], W_ya.T, out=buffers.get("logits", n, len(b_y)))
        z += b_y
        z -= z.max(axis=1, keepdims=True)
        z_y = z[target]
        total = np.exp(z, out=z) @ np.ones_like(b_y)
        losses[rows] = np.log(total) - z_y
        z *= 1 / total[:, None]  # ŷ<t>
        z[target] -= 1  # ∂L<t>/∂logits = ŷ<t> - y<t>
        np.matmul(z, W_ya, out=da[rows])
        dW_ya += np.matmul(z.T, a[rows], out=buffers.get("dW_ya", *W_ya.shape))
        db_y += np.ones(n, z.dtype) @ z
    return losses, da, {"W_ya": dW_ya, "b_y": db_y}
