"""The gated recurrent unit (Cho et al. 2014), in the form that PyTorch and ONNX share."""

import numpy as np

from rnncli.nn.cells.cell import Cell, sigmoid
from rnncli.nn.functional import Array, Params


class GRU(Cell):
    """The gates are stacked in the order r (reset), k (keep, elsewhere z), n (new).

    [r; k] = σ(W_aa a<t-1> + W_ax x<t> + b_a)          their first 2H rows
    n = tanh(W_ax x<t> + b_a + r (W_aa a<t-1> + b_an))  their last H rows
    a<t> = n + k (a<t-1> - n)
    """

    gates = 3
    biases = ("b_an",)
    sums_kept = True

    @property
    def kept_size(self) -> int:
        return self.H  # m = W_aa a<t-1> + b_an on the way out, ∂L/∂m on the way back

    def forward(self, z: Array, old: Array, new: Array, kept: Array) -> None:
        H, u = self.H, self.u
        r_k, r, k, n = z[: 2 * H], z[:H], z[H : 2 * H], z[2 * H :]
        self.W_aa(old, u)
        r_k += u[: 2 * H]
        sigmoid(r_k)
        m = np.add(u[2 * H :], self.params["b_an"][:, None], kept)
        n += np.multiply(r, m, self.h)
        np.tanh(n, n)
        np.subtract(old, n, new)
        new *= k
        new += n  # a<t> = n + k (a<t-1> - n)

    def backward(self, z: Array, old: Array, kept: Array, d: Array) -> None:
        H, u, m = self.H, self.u, kept
        r_k, r, k, n = z[: 2 * H], z[:H], z[H : 2 * H], z[2 * H :]
        dr_dk, dr, dk, dm = u[: 2 * H], u[:H], u[H : 2 * H], u[2 * H :]
        direct = np.multiply(d, k, self.h)  # what reaches a<t-1> past the gates
        np.subtract(old, n, dk)
        dk *= direct  # k ∂L/∂k
        d -= direct  # ∂L/∂n
        np.square(n, n)
        np.subtract(1, n, n)
        n *= d  # ∂L/∂z, for n's rows
        np.multiply(n, r, dm)
        np.multiply(dm, m, dr)  # r ∂L/∂r
        np.subtract(1, r_k, r_k)
        r_k *= dr_dk  # ∂L/∂z, for r's and k's rows: σ' = σ (1 - σ)
        dr_dk[:], kept[:] = r_k, dm
        self.W_aa_T(u, d)
        d += direct

    def gradients(self, dz: Array, fed: Array, kept: Array) -> Params:
        dW_aa = np.concatenate([dz[:, : 2 * self.H].T @ fed, kept.T @ fed])
        return {"W_aa": dW_aa, "b_an": kept.sum(axis=0)}
