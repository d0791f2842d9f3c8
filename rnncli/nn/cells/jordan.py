"""Jordan's network (1986), which remembers its outputs in place of its hidden units."""

import numpy as np

from rnncli.nn.cells.cell import Cell
from rnncli.nn.functional import Array, Params

MU = 0.5  # how much of the context lasts a step


class Jordan(Cell):
    """The state after step t is [a<t>; s<t+1>], and W_aa is (H, V).

    a<t> = tanh(W_aa s<t> + W_ax x<t> + b_a)
    ŷ<t> = softmax(W_ya a<t> + b_y)
    s<t+1> = μ s<t> + ŷ<t>
    """

    sums_kept = True

    @staticmethod
    def state_size(H: int, V: int) -> int:
        return H + V

    @staticmethod
    def fed_back(H: int, V: int) -> slice:
        return slice(H, H + V)

    @property
    def kept_size(self) -> int:
        return self.H + len(self.params["b_y"])  # [a<t>; ŷ<t>], then [a<t>; ∂L/∂logits]

    def forward(self, z: Array, old: Array, new: Array, kept: Array) -> None:
        H = self.H
        a, y_hat, s = kept[:H], kept[H:], old[H:]
        self.W_aa(s, self.u)
        np.tanh(z + self.u, out=a)
        logits = self.params["W_ya"] @ a + self.params["b_y"][:, None]  # (V, B)
        np.exp(logits - logits.max(axis=0), out=y_hat)
        y_hat /= y_hat.sum(axis=0)
        new[:H], new[H:] = a, MU * s + y_hat

    def backward(self, z: Array, old: Array, kept: Array, d: Array) -> None:
        H = self.H
        z[:] = (1 - kept[:H] ** 2) * self.output_gradient(kept, d)
        kept[H:] = self._through_softmax(kept[H:], d[H:])
        through_a = np.empty_like(d[H:])
        self.W_aa_T(z, through_a)
        d[:H], d[H:] = 0, MU * d[H:] + through_a  # a<t-1> matters only by way of s<t>

    def output_gradient(self, kept: Array, d: Array) -> Array:
        H = self.H
        da: Array = d[:H] + self.params["W_ya"].T @ self._through_softmax(kept[H:], d[H:])
        return da

    @staticmethod
    def _through_softmax(y_hat: Array, dy_hat: Array) -> Array:
        """∂L/∂logits = ŷ (∂L/∂ŷ - Σ_k ŷ_k ∂L/∂ŷ_k)"""
        dlogits: Array = y_hat * (dy_hat - (y_hat * dy_hat).sum(axis=0))
        return dlogits

    def gradients(self, dz: Array, fed: Array, kept: Array) -> Params:
        a, dlogits = kept[:, : self.H], kept[:, self.H :]
        return {"W_aa": dz.T @ fed, "W_ya": dlogits.T @ a, "b_y": dlogits.sum(axis=0)}
