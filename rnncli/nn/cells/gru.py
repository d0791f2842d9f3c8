"""The gated recurrent unit (Cho et al. 2014), in the form that PyTorch and ONNX share."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rnncli.nn.cells.cell import Cell, State, StepGradients
from rnncli.nn.functional import Array, Params, chunk, sigmoid


class Cache(NamedTuple):
    """The values from one forward step that its backward step needs."""

    a_prev: Array
    r: Array
    z: Array
    n: Array
    m: Array


class GRU(Cell):
    """The gates have PyTorch's names and order.

    [x_r; x_z; x_n] = W_ax x<t> + b_a
    [a_r; a_z; a_n] = W_aa a<t-1>
    r = σ(x_r + a_r)         the reset gate
    z = σ(x_z + a_z)         the update gate: how much of the old state stays
    m = a_n + b_an
    n = tanh(x_n + r ⊙ m)    the candidate for the new state
    a<t> = (1 - z) ⊙ n + z ⊙ a<t-1>
    """

    gates = 3
    biases = ("b_an",)

    def forward(self, z_x: Array, state_prev: State) -> tuple[State, Cache]:
        (a_prev,) = state_prev  # (B, H)
        x_r, x_z, x_n = chunk(z_x, 3)  # z_x is W_ax x<t> + b_a
        a_r, a_z, a_n = chunk(a_prev @ self.W_aa.T, 3)
        r = sigmoid(x_r + a_r)
        z = sigmoid(x_z + a_z)
        m = a_n + self.params["b_an"]
        n = np.tanh(x_n + r * m)
        a = (1 - z) * n + z * a_prev
        return (a,), Cache(a_prev, r, z, n, m)

    def backward(self, dstate: State, cache: Cache) -> StepGradients:
        (da,) = dstate
        a_prev, r, z, n, m = cache

        # Through a = (1 - z) n + z a_prev.
        dn = da * (1 - z)
        dz = da * (a_prev - n)

        # Through n = tanh(x_n + r m), where tanh' = 1 - tanh².
        dx_n = dn * (1 - n**2)
        dr = dx_n * m
        dm = dx_n * r

        # Through the gates, where σ' = σ (1 - σ). x_r and a_r are added, so they share a gradient.
        dx_r = dr * r * (1 - r)
        dx_z = dz * z * (1 - z)

        dz_x = np.concatenate([dx_r, dx_z, dx_n], axis=1)  # (B, 3H)
        dz_a = np.concatenate([dx_r, dx_z, dm], axis=1)
        da_prev = dz_a @ self.W_aa + da * z
        return StepGradients(da, dz_x, dz_a, a_prev, dstate_prev=(da_prev,))

    def gate_values(self, cache: Cache) -> Params:
        """In Andrew Ng's notation, a<t> = Γu ⊙ c̃<t> + (1 - Γu) ⊙ a<t-1>, so Γu is 1 - z."""
        return {"candidate": cache.n, "update": 1 - cache.z, "reset": cache.r}

    def weight_gradients(self, steps: Sequence[StepGradients]) -> Params:
        """Also db_an = Σ_t ∂L/∂m<t>, which is the last third of ∂L/∂z_a<t>."""
        dm = np.concatenate([chunk(step.dz_a, 3)[2] for step in steps])  # (T·B, H)
        return super().weight_gradients(steps) | {"b_an": dm.sum(axis=0)}
