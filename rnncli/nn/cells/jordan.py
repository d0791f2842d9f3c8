"""Jordan's network (1986), which remembers its outputs in place of its hidden units."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rnncli.nn.cells.cell import Cell, State, StepGradients
from rnncli.nn.functional import Array, Params, log_softmax

MU = 0.5  # how much of the context is left after one step


class Cache(NamedTuple):
    """The values from one forward step that its backward step needs."""

    s: Array
    a: Array
    y_hat: Array


@dataclass
class JordanGradients(StepGradients):
    """The output layer is inside this cell's loop, so a step has gradients for it too."""

    dlogits: Array  # (B, V)
    a: Array  # a<t>, which W_ya multiplied


class Jordan(Cell):
    """The context s is a fading sum of the outputs so far, so W_aa is (H, V).

    a<t> = tanh(W_aa s<t> + W_ax x<t> + b_a)
    ŷ<t> = softmax(W_ya a<t> + b_y)
    s<t+1> = μ s<t> + ŷ<t>

    The state after step t is a<t> and s<t+1>.
    """

    @staticmethod
    def state_sizes(H: int, V: int) -> tuple[int, ...]:
        return H, V

    @staticmethod
    def recurrent_size(H: int, V: int) -> int:
        return V

    def forward(self, z_x: Array, state_prev: State) -> tuple[State, Cache]:
        _, s = state_prev  # (B, V)
        a = np.tanh(s @ self.W_aa.T + z_x)  # z_x is W_ax x<t> + b_a
        y_hat = np.exp(log_softmax(a @ self.params["W_ya"].T + self.params["b_y"]))
        s_next = MU * s + y_hat
        return (a, s_next), Cache(s, a, y_hat)

    def backward(self, dstate: State, cache: Cache) -> JordanGradients:
        da_from_loss, ds_next = dstate
        s, a, y_hat = cache
        dy_hat = ds_next
        dlogits = y_hat * (dy_hat - (y_hat * dy_hat).sum(axis=1, keepdims=True))  # the softmax
        da = da_from_loss + dlogits @ self.params["W_ya"]
        dz = da * (1 - a**2)  # tanh' = 1 - tanh²
        ds = MU * ds_next + dz @ self.W_aa
        da_prev = np.zeros_like(a)  # a<t-1> matters only through s<t>
        return JordanGradients(
            da, dz_x=dz, dz_a=dz, a_prev=s, dstate_prev=(da_prev, ds), dlogits=dlogits, a=a
        )

    def weight_gradients(self, steps: Sequence[Any]) -> Params:
        """Also the gradients that W_ya and b_y get through the context."""
        dlogits = np.concatenate([step.dlogits for step in steps])  # (T·B, V)
        a = np.concatenate([step.a for step in steps])  # (T·B, H)
        return super().weight_gradients(steps) | {"W_ya": dlogits.T @ a, "b_y": dlogits.sum(axis=0)}
