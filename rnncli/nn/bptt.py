"""A cell unrolled over a window, and backpropagation through time."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from rnncli.nn.cells import Cell
from rnncli.nn.functional import Array, Params


@dataclass
class Record:
    """What the backward pass notes for someone who wants to watch it."""

    da: dict[int, Array] = field(default_factory=dict)  # t → ∂L/∂a<t>, (H, B)
    each_step: Callable[[int, Params], None] | None = None  # gets t and its share of dW_aa


Backward = Callable[[Array, Record | None], tuple[Array, Params]]


def unroll(
    cell: Cell, z: Array, state: Array, start: Array, reset: Array
) -> tuple[Array, Array, Backward]:
    """Run `cell` over z = W_ax x + b_a, (T, G·H, B), from `state`, (S, B).

    Where `reset` (T, B) is set, that row's state goes back to `start`, (S,), before the
    step. This one mask parts lines that share a row, and cuts padding off from them.

    Returns a (T, B, H), the last state, and the backward pass, which may run once.
    """
    (T, _, B), H, fed = z.shape, cell.H, cell.fed
    buffers = cell.buffers
    states = buffers.get("states", T + 1, *state.shape)
    kept = buffers.get("kept", T, cell.kept_size, B)
    a = buffers.get("a", T, B, H)
    restarts = {t: np.flatnonzero(reset[t]) for t in np.flatnonzero(reset.any(axis=1)).tolist()}

    states[0] = state
    for t, (z_t, old, new, kept_t) in enumerate(zip(z, states, states[1:], kept, strict=False)):
        if t in restarts:
            old[:, restarts[t]] = start[:, None]
        cell.forward(z_t, old, new, kept_t)
        a[t] = new[:H].T

    def backward(da: Array, record: Record | None) -> tuple[Array, Params]:
        """From each ∂L<t>/∂a<t>, (T, B, H), to ∂L/∂z, (T·B, G·H), and the cell's gradients."""
        dz = buffers.get("dz", T, B, z.shape[1])
        d = buffers.get("d", *state.shape)  # ∂L/∂state, flowing back through time
        d[:] = 0  # truncation: nothing comes from beyond the window
        for t in reversed(range(T)):
            d[:H] += da[t].T  # a<t> feeds this step's loss and the next step
            if record:
                record.da[t] = cell.output_gradient(kept[t], d).copy()
            cell.backward(z[t], states[t], kept[t], d)
            dz[t] = z[t].T
            if record and record.each_step:
                record.each_step(t, cell.gradients(dz[t], states[t, fed].T, kept[t].T))
            if t in restarts:
                d[:, restarts[t]] = 0  # a<0> is a constant

        def rows(name: str, steps: Array) -> Array:  # (T, F, B) → (T·B, F)
            return buffers.copy(name, steps.transpose(1, 0, 2)).reshape(-1, T * B).T

        dz = dz.reshape(T * B, -1)
        summed = kept if cell.sums_kept else kept[:, :0]
        return dz, cell.gradients(dz, rows("fed", states[:T, fed]), rows("summed", summed))

    return a, states[T].copy(), backward
