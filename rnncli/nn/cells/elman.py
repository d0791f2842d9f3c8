"""Elman's network (1990), the textbook RNN."""

from typing import NamedTuple

import numpy as np

from rnncli.nn.cells.cell import Cell, State, StepGradients
from rnncli.nn.functional import Array


class Cache(NamedTuple):
    """The values from one forward step that its backward step needs."""

    a_prev: Array
    a: Array


class Elman(Cell):
    """a<t> = tanh(W_aa a<t-1> + W_ax x<t> + b_a)"""

    def forward(self, z_x: Array, state_prev: State) -> tuple[State, Cache]:
        (a_prev,) = state_prev  # (B, H)
        z = a_prev @ self.W_aa.T + z_x  # z_x is W_ax x<t> + b_a
        a = np.tanh(z)
        return (a,), Cache(a_prev, a)

    def backward(self, dstate: State, cache: Cache) -> StepGradients:
        (da,) = dstate
        a_prev, a = cache
        dz = da * (1 - a**2)  # tanh' = 1 - tanh²
        da_prev = dz @ self.W_aa
        return StepGradients(da, dz_x=dz, dz_a=dz, a_prev=a_prev, dstate_prev=(da_prev,))
