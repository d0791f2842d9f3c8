"""The whole network: input, recurrent layers and softmax, forward and back."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from rnncli.nn.bptt import Record, unroll
from rnncli.nn.cells import CELLS, Cell
from rnncli.nn.config import ModelConfig
from rnncli.nn.functional import Array, Buffers, Params, accumulate
from rnncli.nn.heads import cross_entropy, readout
from rnncli.nn.layers import Mask, embed, project

Records = dict[str, Record]  # for the layers that someone watches, by their prefixes


@dataclass(frozen=True)
class Batch:
    """A window of T steps on B rows."""

    x: Array  # (T, B) ids, or (T, B, K) if a token's input is the sum of K vectors
    y: Array  # (T, B) ids, negative where there is no target
    reset: Array  # (T, B): where a row starts again from a<0>
    masks: dict[str, Mask] = field(default_factory=dict)  # dropout: a0, a1… and each W_aa

    def rows(self, rows: slice) -> "Batch":
        masks = {
            name: mask if name.endswith("W_aa") else Mask(mask.rate, mask.noise[:, rows])
            for name, mask in self.masks.items()
        }
        return Batch(self.x[:, rows], self.y[:, rows], self.reset[:, rows], masks)


class Network:
    """Weights, with memory to run them in. Threads may share weights, but not a Network."""

    def __init__(self, config: ModelConfig, params: Params) -> None:
        self.config, self.params = config, params
        dtype = params["b_y"].dtype
        self._buffers: dict[str, Buffers] = defaultdict(lambda: Buffers(dtype))
        self.start = np.zeros((config.layers * len(config.directions), config.state_size), dtype)
        self._slots = {p: n for n, p in enumerate(p for layer in config.prefixes for p in layer)}
        if config.initial_state == "random":
            self.start[:, : config.hidden] = [params[prefix + "a0"] for prefix in self._slots]

    @property
    def W_ya(self) -> Array:
        return self.params["E"].T if self.config.tied else self.params["W_ya"]

    def initial_state(self, B: int) -> Array:
        """a<0> for every layer and direction, (layers, S, B)."""
        return self.start[..., None].repeat(B, axis=2)

    def loss(
        self, batch: Batch, state: Array, records: Records | None = None
    ) -> tuple[Array, Params, Array]:
        """Each L<t> as (T, B), the gradients of L = Σ L<t>, and the state after the window."""
        scored = batch.y >= 0
        a, state, backward = self.forward(batch, state)
        rows, readout_backward = self.readout(a, batch)
        L, drows, grads = cross_entropy(
            self.W_ya, self.params["b_y"], rows, batch.y[scored], self._buffers["head"]
        )
        accumulate(grads, backward(readout_backward(drows), records or {}))
        if self.config.tied:
            grads["E"] += grads.pop("W_ya").T
        losses = np.zeros(scored.shape, L.dtype)
        losses[scored] = L
        return losses, grads, state

    def readout(self, a: Array, batch: Batch) -> tuple[Array, Callable[[Array], Array]]:
        """The rows of a that the softmax reads: one for each target."""
        both_ends = self.config.whole_line and self.config.bidirectional
        return readout(a, batch.reset, batch.y >= 0, both_ends)

    def logits(self, rows: Array, out: Array | None = None) -> Array:
        """W_ya a + b_y for rows a (n, F), as (n, V)."""
        z: Array = np.matmul(rows, self.W_ya.T, out=out)
        z += self.params["b_y"]
        return z

    def forward(
        self, batch: Batch, state: Array
    ) -> tuple[Array, Array, Callable[[Array, Records], Params]]:
        """The top layer's a (T, B, F), the state after the window, and the backward pass."""
        config, H = self.config, self.config.hidden
        state = state.copy()

        def dropped(a: Array, depth: int) -> Array:  # in place; a0 is the embedded input
            mask = batch.masks.get(f"a{depth}")
            return mask(a, out=a) if mask else a

        a = batch.x
        if config.embedding:
            a, embed_backward = embed(self.params["E"], batch.x)
            a = dropped(a, 0)
        tape = []
        for depth, prefixes in enumerate(config.prefixes, 1):
            outputs, backwards = zip(
                *(self._layer(p, a, batch, state) for p in prefixes), strict=True
            )
            a = dropped(np.concatenate(outputs, axis=2) if outputs[1:] else outputs[0], depth)
            tape.append(backwards)

        def backward(da: Array, records: Records) -> Params:
            grads: Params = {}
            for depth in range(config.layers, 0, -1):
                da, below = dropped(da, depth), []
                for n, layer_backward in enumerate(tape[depth - 1]):
                    dx, more = layer_backward(da[..., n * H : (n + 1) * H], records)
                    accumulate(grads, more)
                    below.append(dx)
                da = below[0] if len(below) == 1 or below[0] is None else below[0] + below[1]
            if config.embedding:
                grads["E"] = embed_backward(dropped(da, 0))
            return grads

        return a, state, backward

    def _layer(
        self, prefix: str, x: Array, batch: Batch, state: Array
    ) -> tuple[Array, Callable[[Array, Records], tuple[Array | None, Params]]]:
        """One direction of one layer. It moves its own part of `state` on."""
        slot, reset, order = self._slots[prefix], batch.reset, slice(None)
        if prefix.endswith("reverse."):  # it starts afresh at each line's last step
            order = slice(None, None, -1)
            reset = np.concatenate([reset[1:], np.ones_like(reset[:1])])[order]
        mask = batch.masks.get(prefix + "W_aa")
        cell = self.cell(prefix, x.shape[1], mask)
        W_ax, b_a = self.params[prefix + "W_ax"], self.params[prefix + "b_a"]
        z, project_backward = project(W_ax, b_a, x[order], cell.buffers)
        a, state[slot], through_time = unroll(cell, z, state[slot], self.start[slot], reset)

        def backward(da: Array, records: Records) -> tuple[Array | None, Params]:
            dz, grads = through_time(da[order], records.get(prefix))
            if mask:
                mask(grads["W_aa"], out=grads["W_aa"])
            dx, more = project_backward(dz)
            named = {prefix + name: grad for name, grad in (grads | more).items()}
            return None if dx is None else dx[order], named

        return a[order], backward

    def cell(self, prefix: str, B: int, mask: Mask | None = None) -> Cell:
        kind, buffers = CELLS[self.config.cell], self._buffers[prefix]
        params = {name: self.params[prefix + name] for name in ("W_aa", *kind.biases)}
        if mask:
            params["W_aa"] = mask(params["W_aa"], out=buffers.get("W_aa", *mask.noise.shape))
        return kind(params | {"W_ya": self.W_ya, "b_y": self.params["b_y"]}, B, buffers)

    def stepper(self, B: int) -> Callable[[Array, Array], tuple[Array, Array]]:
        """One step at a time, for sampling: (ids (B,), state) → (logits (B, V), state)."""
        params, H = self.params, self.config.hidden
        layers = []
        for (prefix,) in self.config.prefixes:
            cell = self.cell(prefix, B)
            kept = cell.buffers.get("kept", cell.kept_size, B)
            layers.append((params[prefix + "W_ax"], params[prefix + "b_a"][:, None], cell, kept))

        def step(x: Array, state: Array) -> tuple[Array, Array]:
            new = np.empty(state.shape, state.dtype)
            a = params["E"].T[x].T if self.config.embedding else None  # (N, B)
            for n, (W_ax, b_a, cell, kept) in enumerate(layers):
                z = np.add(W_ax.T[x].T if a is None else W_ax @ a, b_a, order="C")
                cell.forward(z, state[n], new[n], kept)
                a = new[n, :H]
            return self.logits(new[-1, :H].T), new

        return step
