"""What every cell provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from rnncli.nn.functional import Array, Params

State = tuple[Array, ...]  # the hidden state a, (B, H), and whatever else the cell carries along


@dataclass
class StepGradients:
    """What the backward pass finds at one time step."""

    da: Array  # ∂L/∂a<t>, (B, H)
    dz_x: Array  # ∂L/∂z_x, where z_x = W_ax x<t> + b_a, (B, G·H)
    dz_a: Array  # ∂L/∂z_a, where z_a = W_aa a<t-1>, (B, G·H)
    a_prev: Array  # a<t-1>, which W_aa multiplied
    dstate_prev: State  # the gradient of the state before the step


class Cell(ABC):
    """One time step of a recurrent layer, for a batch of B rows.

    A cell does not see x<t> itself. It is given z_x = W_ax x<t> + b_a, which does not depend on
    the state and so is computed for all the time steps at once.
    """

    gates: ClassVar[int] = 1  # G: how many blocks of H rows are stacked in W_ax, W_aa and b_a
    biases: ClassVar[tuple[str, ...]] = ()  # the names of its biases besides b_a, each (H,)

    def __init__(self, params: Params) -> None:
        self.params, self.W_aa = params, params["W_aa"]

    @staticmethod
    def state_sizes(H: int, V: int) -> tuple[int, ...]:
        """The size of each part of the state, for H hidden units and V outputs."""
        return (H,)

    @staticmethod
    def recurrent_size(H: int, V: int) -> int:
        """The size of the vector that W_aa multiplies."""
        return H

    @abstractmethod
    def forward(self, z_x: Array, state_prev: State) -> tuple[State, Any]:
        """The next state, and a cache of the values that `backward` will need."""

    @abstractmethod
    def backward(self, dstate: State, cache: Any) -> StepGradients:
        """Carry the gradient of the state after a step back through that step."""

    def gate_values(self, cache: Any) -> Params:
        """What a gated cell computed inside one step, by name, each (B, H). `trace` shows these."""
        return {}

    def weight_gradients(self, steps: Sequence[StepGradients]) -> Params:
        """dW_aa = Σ_t ∂L/∂z_a<t> a<t-1>ᵀ. Stacking the steps makes that sum one product."""
        dz_a = np.concatenate([step.dz_a for step in steps])  # (T·B, G·H)
        a_prev = np.concatenate([step.a_prev for step in steps])  # (T·B, H)
        return {"W_aa": dz_a.T @ a_prev}
