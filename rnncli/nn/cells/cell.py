"""What every cell provides."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import ClassVar

import numpy as np

from rnncli.nn.functional import Array, Buffers, Params
from rnncli.nn.products import Product, product


class Cell(ABC):
    """One time step of a recurrent layer, for a batch of B rows.

    A step's arrays hold one column per row of the batch, (H, B), so `W_aa @ a` reads
    as in the equations. Steps work in place, in memory that they are handed:

        z     (G·H, B)  arrives as W_ax x<t> + b_a. The cell may overwrite it
        old   (S, B)    the state before the step. Its first H rows are a<t-1>
        new   (S, B)    the state after it
        kept  (K, B)    whatever else the way back will need
    """

    gates: ClassVar[int] = 1  # G: blocks of H rows in W_ax, W_aa and b_a
    biases: ClassVar[tuple[str, ...]] = ()  # (H,) parameters besides b_a
    sums_kept: ClassVar[bool] = False  # whether `gradients` reads `kept`

    def __init__(self, params: Params, B: int, buffers: Buffers) -> None:
        self.params, self.B, self.buffers = params, B, buffers
        self.H = len(params["W_aa"]) // self.gates
        self.fed = self.fed_back(self.H, params["W_aa"].shape[1])
        self.u = buffers.get("u", self.gates * self.H, B)  # scratch, shaped like z
        self.h = buffers.get("h", self.H, B)  # scratch, shaped like a
        self.W_aa = product(params["W_aa"], B)  # self.W_aa(a, out) sets out = W_aa @ a

    @cached_property
    def W_aa_T(self) -> Product:
        return product(self.buffers.copy("W_aa.T", self.params["W_aa"].T), self.B)

    @staticmethod
    def state_size(H: int, V: int) -> int:
        """S, given the hidden units and the outputs."""
        return H

    @staticmethod
    def fed_back(H: int, V: int) -> slice:
        """The rows of the state that W_aa multiplies."""
        return slice(0, H)

    @property
    def kept_size(self) -> int:
        """K."""
        return 0

    @abstractmethod
    def forward(self, z: Array, old: Array, new: Array, kept: Array) -> None:
        """Fill `new` and `kept`."""

    @abstractmethod
    def backward(self, z: Array, old: Array, kept: Array, d: Array) -> None:
        """Turn d from ∂L/∂new into ∂L/∂old, and leave ∂L/∂z in z."""

    def output_gradient(self, kept: Array, d: Array) -> Array:
        """∂L/∂a<t>, given d = ∂L/∂new."""
        return d[: self.H]

    def gradients(self, dz: Array, fed: Array, kept: Array) -> Params:
        """dW_aa = Σ_t ∂L/∂z<t> a<t-1>ᵀ, as one product: each array has T·B rows."""
        return {"W_aa": dz.T @ fed}  # (G·H, T·B) @ (T·B, H)


def sigmoid(z: Array) -> None:
    """σ(z) = ½ + ½ tanh(z/2), in place. This form cannot overflow."""
    z *= 0.5
    np.tanh(z, out=z)
    z *= 0.5
    z += 0.5
