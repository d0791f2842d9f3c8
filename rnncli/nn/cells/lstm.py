"""Long short-term memory (Hochreiter and Schmidhuber 1997, with a forget gate)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rnncli.nn.cells.cell import Cell, State, StepGradients
from rnncli.nn.functional import Array, Params, chunk, sigmoid


class Cache(NamedTuple):
    """The values from one forward step that its backward step needs."""

    a_prev: Array
    c_prev: Array
    i: Array
    f: Array
    g: Array
    o: Array
    c: Array
    tanh_c: Array


@dataclass
class LSTMGradients(StepGradients):
    """The cell state has a gradient too."""

    dc: Array  # ∂L/∂c<t>, through both a<t> and c<t+1>, (B, H)


class LSTM(Cell):
    """The state is the hidden state a and the cell state c. The gates are in PyTorch's order.

    [z_i; z_f; z_g; z_o] = W_aa a<t-1> + W_ax x<t> + b_a
    i = σ(z_i)       the input gate, also called the update gate
    f = σ(z_f)       the forget gate
    g = tanh(z_g)    the candidate for the cell state
    o = σ(z_o)       the output gate
    c<t> = f ⊙ c<t-1> + i ⊙ g
    a<t> = o ⊙ tanh(c<t>)
    """

    gates = 4

    @staticmethod
    def state_sizes(H: int, V: int) -> tuple[int, ...]:
        return H, H

    def forward(self, z_x: Array, state_prev: State) -> tuple[State, Cache]:
        a_prev, c_prev = state_prev  # each (B, H)
        z = a_prev @ self.W_aa.T + z_x  # (B, 4H); z_x is W_ax x<t> + b_a
        z_i, z_f, z_g, z_o = chunk(z, 4)
        i = sigmoid(z_i)
        f = sigmoid(z_f)
        g = np.tanh(z_g)
        o = sigmoid(z_o)
        c = f * c_prev + i * g
        tanh_c = np.tanh(c)
        a = o * tanh_c
        return (a, c), Cache(a_prev, c_prev, i, f, g, o, c, tanh_c)

    def backward(self, dstate: State, cache: Cache) -> LSTMGradients:
        da, dc_from_next_step = dstate
        a_prev, c_prev, i, f, g, o, _, tanh_c = cache

        # Through a = o tanh(c), where tanh' = 1 - tanh².
        do = da * tanh_c
        dc = da * o * (1 - tanh_c**2) + dc_from_next_step

        # Through c = f c_prev + i g.
        di = dc * g
        df = dc * c_prev
        dg = dc * i
        dc_prev = dc * f

        # Through each gate's function, where σ' = σ (1 - σ).
        dz_i = di * i * (1 - i)
        dz_f = df * f * (1 - f)
        dz_g = dg * (1 - g**2)
        dz_o = do * o * (1 - o)

        dz = np.concatenate([dz_i, dz_f, dz_g, dz_o], axis=1)  # (B, 4H)
        da_prev = dz @ self.W_aa
        return LSTMGradients(
            da, dz_x=dz, dz_a=dz, a_prev=a_prev, dstate_prev=(da_prev, dc_prev), dc=dc
        )

    def gate_values(self, cache: Cache) -> Params:
        """In Andrew Ng's notation, c<t> = Γf ⊙ c<t-1> + Γu ⊙ c̃<t> and a<t> = Γo ⊙ tanh(c<t>)."""
        return {
            "c": cache.c,
            "candidate": cache.g,  # c̃
            "forget": cache.f,  # Γf
            "update": cache.i,  # Γu
            "output": cache.o,  # Γo
        }
