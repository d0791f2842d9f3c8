"""The way into a layer: embeddings, dropout, and z = W_ax x + b_a for a whole window."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rnncli.nn.functional import Array, Buffers, Params
from rnncli.nn.products import product

SMALL_VOCABULARY = 160  # up to here, it pays to work on all of W_ax in each window

Backward = Callable[[Array], tuple[Array | None, Params]]


@dataclass(frozen=True)
class Mask:
    """Dropout. A unit is dropped where its random byte is below 256 times the rate."""

    rate: float
    noise: Array  # uint8, shaped like what it masks

    def __call__(self, x: Array, out: Array | None = None) -> Array:
        """Drop, and scale the rest up. This is linear, so it is its own backward pass."""
        cut = min(round(256 * self.rate), 255)
        kept: Array = np.multiply(x, self.noise >= cut, out=out)
        kept *= 256 / (256 - cut)
        return kept


def embed(E: Array, x: Array) -> tuple[Array, Callable[[Array], Array]]:
    """E x for one-hot x, which picks columns of E: ids (T, B) → (T, B, N).

    Ids shaped (T, B, K) give each token K columns, which are summed.
    """
    picked = E.T[x]

    def backward(de: Array) -> Array:
        rows = de.reshape(-1, len(E))
        if x.ndim == 3:
            rows = rows.repeat(x.shape[2], axis=0)
        return sum_by_id(x.ravel(), rows, E.shape[1]).T

    return picked.sum(axis=2) if x.ndim == 3 else picked, backward


def sum_by_id(ids: Array, rows: Array, V: int) -> Array:
    """(V, N): the sum of the rows that each id has. `out[ids] += rows` would skip repeats."""
    N = rows.shape[1]
    out = np.zeros(V * N, rows.dtype)
    np.add.at(out, (ids[:, None] * N + np.arange(N)).ravel(), rows.ravel())
    return out.reshape(V, N)


def project(W_ax: Array, b_a: Array, x: Array, buffers: Buffers) -> tuple[Array, Backward]:
    """z<t> = W_ax x<t> + b_a, (T, G·H, B), for vectors x (T, B, N) or one-hot ids (T, B).

    The backward pass takes ∂L/∂z, (T·B, G·H), and gives ∂L/∂x (None for ids) and gradients.
    """
    (T, B), (rows, N) = x.shape[:2], W_ax.shape
    z = buffers.get("z", T, rows, B)
    if x.dtype.kind != "f":
        return z, _pick_columns(W_ax, b_a, x, z, buffers)

    x1 = buffers.get("x1", T, B, N + 1)  # [x; 1], so that b_a joins the product
    x1[..., :N], x1[..., N] = x, 1
    if B == 1:  # then z is (T, G·H), and one product serves all steps
        np.matmul(x[:, 0], W_ax.T, out=z[..., 0])
        z += b_a[:, None]
    else:
        W = buffers.get("W_ax|b_a", rows, N + 1)
        W[:, :N], W[:, N] = W_ax, b_a
        multiply = product(W, B)
        for x_t, z_t in zip(buffers.copy("x1.T", x1.transpose(0, 2, 1)), z, strict=True):
            multiply(x_t, z_t)

    def backward(dz: Array) -> tuple[Array, Params]:
        dW = dz.T @ x1.reshape(T * B, N + 1)
        dx = np.matmul(dz, W_ax, out=buffers.get("dx", T * B, N))
        return dx.reshape(x.shape), {"W_ax": dW[:, :N].copy(), "b_a": dW[:, N].copy()}

    return z, backward


def _pick_columns(W_ax: Array, b_a: Array, x: Array, z: Array, buffers: Buffers) -> Backward:
    """Fill z for one-hot x, for which W_ax x<t> is a column of W_ax."""
    V = W_ax.shape[1]
    if V > SMALL_VOCABULARY or x.shape[1] == 1 or x.ndim == 3:
        picked, embed_backward = embed(W_ax, x)
        np.add(picked.transpose(0, 2, 1), b_a[:, None], out=z)
        return lambda dz: (None, {"W_ax": embed_backward(dz), "b_a": dz.sum(axis=0)})

    table = np.add(W_ax, b_a[:, None], out=buffers.get("table", *W_ax.shape))
    for x_t, z_t in zip(x, z, strict=True):
        table.take(x_t, axis=1, out=z_t, mode="clip")  # the default mode would copy z_t

    def backward(dz: Array) -> tuple[None, Params]:
        dW_ax = (np.eye(V, dtype=dz.dtype)[x.ravel()].T @ dz).T  # Σ_t ∂L/∂z<t> x<t>ᵀ
        return None, {"W_ax": dW_ax, "b_a": dW_ax.sum(axis=1)}

    return backward
