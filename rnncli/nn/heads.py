"""The output layer: ŷ = softmax(W_ya a + b_y), and its cross-entropy loss.

Where a line may have several labels, each has a sigmoid of its own: ŷ = σ(W_ya a + b_y).
"""

from collections.abc import Callable, Sequence

import numpy as np

from rnncli.nn.functional import Array, Params, log_sigmoid, log_softmax, sigmoid

LOGITS_AT_ONCE = 1 << 19  # so that a large vocabulary does not need a huge array

LabelSets = Sequence[Sequence[int]]  # each is the labels of a line, and a target is its index


class Readout:
    """Picks the hidden states that the softmax reads: one row for each target, in time order.

    A classifier that reads in both directions has its target at a line's last step, but its
    reverse direction ends at the line's first step. With `both_ends`, the second half of each
    row is taken from there.
    """

    def __init__(self, has_target: Array, reset: Array, both_ends: bool) -> None:
        self.takes_all = bool(has_target.all()) and not both_ends  # as for a language model
        self.t, self.b = np.nonzero(has_target)  # each (n,)
        self.line_start: Array | None = None
        if both_ends:
            last_reset = np.maximum.accumulate(reset * np.arange(len(reset))[:, None])  # (T, B)
            self.line_start = last_reset[self.t, self.b]

    def forward(self, a: Array) -> Array:
        """From the top layer's a, (T, B, F), to rows (n, F)."""
        self.shape, half = a.shape, a.shape[2] // 2
        if self.takes_all:
            return a.reshape(-1, a.shape[2])
        rows: Array = a[self.t, self.b]
        if self.line_start is not None:
            rows[:, half:] = a[self.line_start, self.b, half:]
        return rows

    def backward(self, drows: Array) -> Array:
        """Put each row's gradient back where the row came from, as (T, B, F)."""
        if self.takes_all:
            return drows.reshape(self.shape)
        da, half = np.zeros(self.shape, drows.dtype), self.shape[2] // 2
        if self.line_start is None:
            da[self.t, self.b] = drows
        else:
            da[self.t, self.b, :half] = drows[:, :half]
            da[self.line_start, self.b, half:] = drows[:, half:]
        return da


def output_layer(W_ya: Array, b_y: Array) -> Callable[[Array], Array]:
    """The function from hidden states a, (n, F), to log ŷ, (n, V)."""
    return lambda a: log_softmax(a @ W_ya.T + b_y)


def cross_entropy(W_ya: Array, b_y: Array, a: Array, y: Array) -> tuple[Array, Array, Params]:
    """The loss L<t> = -log ŷ<t>[y<t>] of each row of a, (n, F), whose targets are y, (n,).

    Returns the losses, and then the gradients of their sum: of a, and of W_ya and b_y.
    """
    losses, da = np.empty(len(a), a.dtype), np.empty_like(a)
    dW_ya, db_y = np.zeros_like(W_ya), np.zeros_like(b_y)
    block = max(256, LOGITS_AT_ONCE // len(b_y))
    for start in range(0, len(a), block):
        rows = slice(start, start + block)
        targets = np.arange(len(y[rows])), y[rows]

        log_y_hat = log_softmax(a[rows] @ W_ya.T + b_y)  # (rows, V)
        losses[rows] = -log_y_hat[targets]

        dlogits = np.exp(log_y_hat)
        dlogits[targets] -= 1  # ŷ<t> - y<t>, where y<t> is one-hot
        da[rows] = dlogits @ W_ya
        dW_ya += dlogits.T @ a[rows]
        db_y += dlogits.sum(axis=0)
    return losses, da, {"W_ya": dW_ya, "b_y": db_y}


def sigmoid_layer(W_ya: Array, b_y: Array) -> Callable[[Array], Array]:
    """The function from hidden states a, (n, F), to log ŷ for each label by itself, (n, V)."""
    return lambda a: log_sigmoid(a @ W_ya.T + b_y)


def multi_hot(label_sets: LabelSets, y: Array, V: int) -> Array:
    """For the targets y, (n,), whether each has each label, (n, V)."""
    has_label = np.zeros((len(y), V), bool)
    for row, target in zip(has_label, y.tolist(), strict=True):
        row[list(label_sets[target])] = True
    return has_label


def binary_losses(logits: Array, y: Array) -> Array:
    """L = -Σ (y log ŷ + (1 - y) log(1 - ŷ)) over each row's labels. Note that 1 - σ(z) = σ(-z)."""
    losses: Array = -log_sigmoid(np.where(y, logits, -logits)).sum(axis=1)
    return losses


def binary_cross_entropy(
    W_ya: Array, b_y: Array, a: Array, y: Array
) -> tuple[Array, Array, Params]:
    """As `cross_entropy`, for a sigmoid on each label. The targets y are multi-hot, (n, V)."""
    logits = a @ W_ya.T + b_y
    dlogits = sigmoid(logits) - y  # ŷ - y, just as for the softmax
    grads = {"W_ya": dlogits.T @ a, "b_y": dlogits.sum(axis=0)}
    return binary_losses(logits, y), dlogits @ W_ya, grads
