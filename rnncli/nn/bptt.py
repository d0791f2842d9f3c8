"""A recurrent layer: a cell unrolled over a window, and backpropagation through time."""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from rnncli.nn.cells.cell import Cell, State, StepGradients
from rnncli.nn.functional import Array, Params
from rnncli.nn.layers import linear, linear_backward
from rnncli.nn.ngrams import Ngrams


class RecurrentLayer:
    """One direction of one layer. `forward` keeps the values that `backward` needs."""

    def __init__(self, cell: Cell, start: Array) -> None:
        """`start` is the initial state, (S,)."""
        self.cell, self.W_ax, self.b_a = cell, cell.params["W_ax"], cell.params["b_a"]
        sizes = cell.state_sizes(H=len(self.b_a) // cell.gates, V=len(cell.params["b_y"]))
        self._parts = [slice(*ends) for ends in pairwise([0, *accumulate(sizes)])]
        self.start = self._split(start)

    def forward(self, x: Array, state: Array, reset: Array) -> tuple[Array, Array]:
        """Read the inputs x, starting from `state`, (B, S).

        x holds vectors, (T, B, N), or token ids, (T, B). Where `reset`, (T, B), is true, that
        row goes back to the initial state before the step. That is how several lines share a row.

        Returns the hidden states a, (T, B, H), and the state after the last step.
        """
        self.x, self.reset = x, reset
        self.caches: list[Any] = []
        z_x = linear(self.W_ax, x)  # (T, B, G·H)
        z_x += self.b_a

        state_t, hidden_states = self._split(state), []
        for t in range(len(x)):
            if reset[t].any():
                state_t = _replace_rows(state_t, reset[t], self.start)
            state_t, cache = self.cell.forward(z_x[t], state_t)
            hidden_states.append(state_t[0])
            self.caches.append(cache)
        self.last_state = state_t
        return np.stack(hidden_states), np.concatenate(state_t, axis=1)

    def backward(self, da: Array) -> tuple[Array | None, Params]:
        """Backpropagate through time, given the gradient da, (T, B, H), from the layer above.

        Returns the gradient of x (None for token ids), and the gradients of the weights.
        """
        zeros = tuple(np.zeros_like(part) for part in self.last_state)
        dstate = zeros  # truncated BPTT: no gradient comes from beyond the window
        self.steps: list[StepGradients] = []
        for t in reversed(range(len(da))):
            # Both the next step and the layer above used a<t>, so its gradient is a sum.
            dstate = (dstate[0] + da[t], *dstate[1:])
            step = self.cell.backward(dstate, self.caches[t])
            self.steps.append(step)
            dstate = step.dstate_prev
            if self.reset[t].any():  # the initial state is a constant, so the gradient stops there
                dstate = _replace_rows(dstate, self.reset[t], zeros)
        self.steps.reverse()

        dz_x = np.stack([step.dz_x for step in self.steps])  # (T, B, G·H)
        dW_ax, dx = linear_backward(self.W_ax, self.x, dz_x)
        db_a = dz_x.sum(axis=(0, 1))
        return dx, self.cell.weight_gradients(self.steps) | {"W_ax": dW_ax, "b_a": db_a}

    def step(self, x: Array, state: Array) -> tuple[Array, Array]:
        """a, (B, H), and the state, (B, S), after one more input: vectors (B, N) or ids (B,)."""
        z_x = linear(self.W_ax, x) + self.b_a
        state_t, _ = self.cell.forward(z_x, self._split(state))
        return state_t[0], np.concatenate(state_t, axis=1)

    def _split(self, state: Array) -> State:
        """The parts of a state, such as an LSTM's a and c."""
        return tuple([state[..., part] for part in self._parts])


class Stepper:
    """Takes one time step of a whole language model, for sampling and search."""

    def __init__(
        self,
        params: Params,
        ngrams: Ngrams | None,
        layers: Sequence[RecurrentLayer],
        output: Callable[[Array], Array],
    ) -> None:
        self.params, self.ngrams, self.layers, self.output_layer = params, ngrams, layers, output

    def __call__(self, x: Array, state: Array) -> tuple[Array, Array]:
        """Read the ids x, (B,), from `state`. Returns log ŷ, (B, V), and the new state."""
        ids, new_state, S = x, np.empty_like(state), state.shape[2]  # (layers, B, S)
        if "E" in self.params:
            x = linear(self.params["E"], ids)
        if self.ngrams is not None:  # each layer's state is followed by the last few ids
            S -= len(self.ngrams.R) - 1
            context = np.concatenate([ids[:, None], state[0, :, S:].astype(np.int64)], axis=1)
            E_ngrams = self.params["E_ngrams"]
            x[:, : len(E_ngrams)] += linear(E_ngrams, self.ngrams.find(context)[None])[0]
            new_state[:, :, S:] = context[:, :-1]
        for n, layer in enumerate(self.layers):
            x, new_state[n, :, :S] = layer.step(x, state[n, :, :S])
        return self.output_layer(x), new_state


def _replace_rows(state: State, rows: Array, other: State) -> State:
    """`state`, with the values of `other` in the rows where `rows`, (B,), is true."""
    return tuple(np.where(rows[:, None], new, old) for old, new in zip(state, other, strict=True))
