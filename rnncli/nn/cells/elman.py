"""Elman's network (1990), the textbook RNN."""

import numpy as np

from rnncli.nn.cells.cell import Cell
from rnncli.nn.functional import Array


class Elman(Cell):
    """a<t> = tanh(W_aa a<t-1> + W_ax x<t> + b_a)"""

    def forward(self, z: Array, old: Array, new: Array, kept: Array) -> None:
        self.W_aa(old, self.u)
        z += self.u  # z<t> = W_aa a<t-1> + W_ax x<t> + b_a
        np.tanh(z, out=z)  # a<t> = tanh(z<t>)
        new[:] = z

    def backward(self, z: Array, old: Array, kept: Array, d: Array) -> None:
        np.square(z, out=z)
        np.subtract(1, z, out=z)  # tanh' = 1 - a<t>²
        z *= d  # ∂L/∂z<t> = (1 - a<t>²) ∂L/∂a<t>
        self.W_aa_T(z, d)  # ∂L/∂a<t-1> = W_aaᵀ ∂L/∂z<t>
