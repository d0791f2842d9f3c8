"""Long short-term memory (Hochreiter and Schmidhuber 1997, with a forget gate)."""

from functools import cached_property

import numpy as np

from rnncli.nn.cells.cell import Cell
from rnncli.nn.functional import Array


class LSTM(Cell):
    """The state is [a; c], and the gates are stacked in the order i, f, g, o.

    [i; f; g; o] = [σ; σ; tanh; σ](W_aa a<t-1> + W_ax x<t> + b_a)
    c<t> = f c<t-1> + i g
    a<t> = o tanh(c<t>)
    """

    gates = 4

    @staticmethod
    def state_size(H: int, V: int) -> int:
        return 2 * H

    @property
    def kept_size(self) -> int:
        return self.H  # tanh(c<t>)

    @cached_property
    def squash(self) -> tuple[Array, Array]:
        """k and 1 - k. As σ(z) = ½ tanh(½ z) + ½, each gate is k tanh(k z) + 1 - k."""
        k = np.array([[0.5], [0.5], [1], [0.5]], self.u.dtype)
        if self.B == 1:  # broadcasting would cost more than the arithmetic
            k = k.repeat(self.H, axis=1)
        return k, 1 - k

    def forward(self, z: Array, old: Array, new: Array, kept: Array) -> None:
        H, (k, shift), gates = self.H, self.squash, z.reshape(4, -1)
        i, f, g, o = z[:H], z[H : 2 * H], z[2 * H : 3 * H], z[3 * H :]
        c = new[H:]
        self.W_aa(old[:H], self.u)
        z += self.u
        gates *= k
        np.tanh(z, z)  # one call serves all four gates
        gates *= k
        gates += shift
        np.multiply(f, old[H:], c)
        c += np.multiply(i, g, self.h)  # c<t> = f c<t-1> + i g
        np.multiply(o, np.tanh(c, kept), new[:H])  # a<t> = o tanh(c<t>)

    def backward(self, z: Array, old: Array, kept: Array, d: Array) -> None:
        H, u = self.H, self.u
        i, f, g, o = z[:H], z[H : 2 * H], z[2 * H : 3 * H], z[3 * H :]
        di, df, dg, do = u[:H], u[H : 2 * H], u[2 * H : 3 * H], u[3 * H :]
        da, dc, tanh_c = d[:H], d[H:], kept
        np.multiply(da, tanh_c, do)
        da -= np.multiply(do, tanh_c, self.h)
        da *= o
        dc += da  # ∂L/∂c<t> gains o (1 - tanh² c<t>) ∂L/∂a<t>
        np.multiply(dc, g, di)
        np.multiply(dc, old[H:], df)
        np.multiply(dc, i, dg)
        dc *= f  # ∂L/∂c<t-1>
        squares = np.square(z, self.squares)
        g.fill(1)
        z -= squares  # σ' = σ - σ², and tanh' = 1 - tanh²
        z *= u
        self.W_aa_T(z, da)  # ∂L/∂a<t-1> = W_aaᵀ ∂L/∂z<t>

    @cached_property
    def squares(self) -> Array:
        return self.buffers.get("squares", *self.u.shape)
