"""The whole network: the embedding, the recurrent layers and the softmax, forward and backward."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rnncli.nn.backend import NUMPY, Backend, Layer, StepFunction, choose_backend
from rnncli.nn.batch import Batch
from rnncli.nn.config import CELLS, ModelConfig
from rnncli.nn.functional import Array, Params, accumulate
from rnncli.nn.heads import Readout, binary_cross_entropy, multi_hot, sigmoid_layer
from rnncli.nn.ngrams import NO_NGRAM, NO_TOKEN, Ngrams
from rnncli.nn.threads import blas_threads

NO_STYLE = 0  # the column of E_styles that stays zero

# With less work than this, threads would only wait for each other.
LEAST_MULTIPLICATIONS = 5_000_000  # in a thread's forward pass, on the kernel
LEAST_ROWS, LEAST_GATE_UNITS = 8, 6_000  # in each time step, on NumPy


class Forward(NamedTuple):
    """The result of a forward pass, with all that the backward pass needs."""

    batch: Batch
    a: Array  # the top layer's hidden states, (T, B, F)
    state: Array  # the state after the window
    layers: dict[str, Layer]  # by their prefixes


class Loss(NamedTuple):
    """Each target's loss, and the gradients of L = Σ L<t> where the backward pass starts."""

    losses: Array  # L<t>, (T, B), and 0 where there is no target
    da: Array  # (T, B, F)
    grads: Params  # of W_ya and b_y


class Network:
    """A configuration and its weights. It changes nothing, so threads may share one.

    Its state is one array, (layers · directions, B, S), that callers carry between windows.
    With n-gram inputs, each layer's S numbers are followed by the last few token ids.
    """

    def __init__(
        self,
        config: ModelConfig,
        params: Params,
        backend: Backend | None = None,
        ngrams: Ngrams | None = None,
    ) -> None:
        self.config, self.params, self.ngrams = config, params, ngrams
        self.backend = backend or choose_backend(config.cell, params["b_y"].dtype)
        self._slots = {prefix: n for n, prefix in enumerate(config.all_prefixes)}
        S = config.state_size
        self.start = np.zeros((len(self._slots), S + config.recent_tokens), params["b_y"].dtype)
        self.start[:, S:] = NO_TOKEN
        if config.initial_state == "random":
            self.start[:, : config.hidden] = [params[prefix + "a0"] for prefix in self._slots]

    @property
    def W_ya(self) -> Array:
        """The output weights. A tied network uses its embedding for them."""
        return self.params["E"].T if self.config.tied else self.params["W_ya"]

    def packed(self, precision: str = "float32") -> "Network":
        """This network for inference: its weights are packed once, and not in every call.

        If the weights then change, call `packed` again.
        """
        backend = self.backend
        if precision != "float32":
            backend = choose_backend(self.config.cell, self.start.dtype, precision)
        return _PackedNetwork(self.config, self.params, backend, self.ngrams)

    def initial_state(self, B: int) -> Array:
        """The state from which B rows start: a<0> for every layer and direction."""
        return self.start[:, None].repeat(B, axis=1)

    def find_ngrams(self, batch: Batch, state: Array) -> Batch:
        """The batch with the n-grams that end at its inputs, if the network has any."""
        if self.ngrams is None or batch.ngrams is not None:
            return batch
        recent = state[0, :, self.config.state_size :]
        columns, recent = self.backend.find_ngrams(self.ngrams, batch.x, batch.reset, recent)
        return replace(batch, ngrams=columns, recent=recent)

    def forward(self, batch: Batch, state: Array) -> Forward:
        """Run the layers over a window, from the bottom one to the top one."""
        layers = {prefix: self._layer(prefix, batch) for prefix in self._slots}
        batch, new_state = self.find_ngrams(batch, state), np.empty_like(state)
        x, S = batch.x, self.config.state_size
        if self.config.embedding:
            x = self.backend.embed(self.params["E"], x)  # (T, B, N)
            if batch.ngrams is not None:
                E_ngrams = self.params["E_ngrams"]
                x[:, :, : len(E_ngrams)] += self.backend.embed(E_ngrams, batch.ngrams)
                new_state[:, :, S:] = batch.recent
            if batch.style is not None:
                x += self.backend.embed(self.params["E_styles"], batch.style)
            x = self._drop(batch, "embedding", x)
        for depth, prefixes in enumerate(self.config.prefixes, 1):
            outputs = []
            for prefix in prefixes:  # one for each direction
                slot, order, reset = self._slots[prefix], _order(prefix), _resets(prefix, batch)
                before = state[slot, :, :S]
                a, new_state[slot, :, :S] = layers[prefix].forward(x[order], before, reset)
                outputs.append(a[order])
            a = outputs[0] if len(outputs) == 1 else np.concatenate(outputs, axis=2)
            x = self._drop(batch, f"layer{depth}", a)  # one layer's output is the next one's input
        return Forward(batch, x, new_state, layers)

    def loss(self, forward: Forward) -> Loss:
        """The cross-entropy loss of each target in the batch."""
        y, has_target = forward.batch.y, forward.batch.y >= 0
        readout = self.readout(forward.batch)
        rows = readout.forward(forward.a)  # (targets, F)
        losses = np.zeros(y.shape, rows.dtype)
        cross_entropy, targets = self.backend.cross_entropy, y[has_target]
        if self.config.multi_label:
            cross_entropy = binary_cross_entropy
            targets = multi_hot(forward.batch.label_sets, targets, self.config.outputs)
        losses[has_target], drows, grads = cross_entropy(
            self.W_ya, self.params["b_y"], rows, targets
        )
        return Loss(losses, readout.backward(drows), grads)

    def backward(self, forward: Forward, loss: Loss) -> Params:
        """The gradient of every weight, found from the top layer down to the embedding."""
        batch, H = forward.batch, self.config.hidden
        grads, da = dict(loss.grads), loss.da
        for depth in range(self.config.layers, 0, -1):
            da, dxs = self._drop(batch, f"layer{depth}", da), []
            for n, prefix in enumerate(self.config.prefixes[depth - 1]):
                order = _order(prefix)
                dx, layer_grads = forward.layers[prefix].backward(da[order, :, n * H : (n + 1) * H])
                layer_grads["W_aa"] = self._drop(batch, prefix + "W_aa", layer_grads["W_aa"])
                accumulate(grads, {prefix + name: grad for name, grad in layer_grads.items()})
                if dx is not None:
                    dxs.append(dx[order])
            if dxs:  # both directions read the same input, so their gradients add up
                da = sum(dxs[1:], dxs[0])
        if self.config.embedding:
            de = self._drop(batch, "embedding", da)
            grads["E"] = self.backend.embed_backward(self.params["E"], batch.x, de)
            if self.config.styles:
                style = np.full(batch.y.shape, NO_STYLE) if batch.style is None else batch.style
                grads["E_styles"] = self.backend.embed_backward(self.params["E_styles"], style, de)
                grads["E_styles"][:, NO_STYLE] = 0
            if batch.ngrams is not None:
                E_ngrams = self.params["E_ngrams"]
                de = de[:, :, : len(E_ngrams)]
                grads["E_ngrams"] = self.backend.embed_backward(E_ngrams, batch.ngrams, de)
                grads["E_ngrams"][:, NO_NGRAM] = 0
        if self.config.tied:
            grads["E"] += grads.pop("W_ya").T
        return grads

    def count_workers(self, T: int, B: int, threads: int) -> int:
        """How many of `threads` are worth giving rows of their own, in a window of T by B."""
        if self.backend.name == NUMPY.name:
            useful = min(B // LEAST_ROWS, B * len(self.params["b_a"]) // LEAST_GATE_UNITS)
        else:
            per_token = self.params["W_aa"].size * len(self._slots) + self.W_ya.size
            useful = min(B // 2, T * B * per_token // LEAST_MULTIPLICATIONS)
        return max(1, min(threads, useful))

    def limit_blas(self, threads: int) -> AbstractContextManager[None]:
        """Limit the threads of NumPy's matrix products within a block. The kernel makes none."""
        return blas_threads(threads) if self.backend.name == NUMPY.name else nullcontext()

    def readout(self, batch: Batch) -> Readout:
        """What picks the hidden states that the batch's targets are predicted from."""
        both_ends = self.config.whole_line and self.config.bidirectional
        return Readout(batch.y >= 0, batch.reset, both_ends)

    def output_layer(self) -> Callable[[Array], Array]:
        """The function from hidden states, (n, F), to log ŷ, (n, V), at the present weights."""
        layer = sigmoid_layer if self.config.multi_label else self.backend.output_layer
        return layer(self.W_ya, self.params["b_y"])

    def stepper(self) -> StepFunction:
        """A function that takes one time step: (ids (B,), state) → (log ŷ (B, V), new state)."""
        layers = [self._layer(prefix) for prefix in self._slots]
        return self.backend.stepper(self.params, self.ngrams, layers, self.output_layer())

    def _layer(self, prefix: str, batch: Batch | None = None) -> Layer:
        """The layer whose weights have that prefix, with the batch's dropout on its W_aa."""
        config, cell = self.config, CELLS[self.config.cell]
        params = {
            name: self.params[prefix + name] for name in ("W_ax", "W_aa", "b_a", *cell.biases)
        }
        params |= {"W_ya": self.W_ya, "b_y": self.params["b_y"]}  # Jordan's cell needs these
        if batch:
            params["W_aa"] = self._drop(batch, prefix + "W_aa", params["W_aa"])
        takes_ids = not config.embedding and prefix in config.directions  # a one-hot first layer
        start = self.start[self._slots[prefix], : config.state_size]
        return self.backend.layer(cell(params), start, takes_ids)

    def _drop(self, batch: Batch, name: str, array: Array) -> Array:
        """Apply the batch's dropout of that name to `array`, if it has one."""
        dropout = batch.dropout.get(name) or batch.weight_dropout.get(name)
        return self.backend.dropout(dropout, array) if dropout else array


class _PackedNetwork(Network):
    """A network that keeps its layers, with their packed weights, from their first use on."""

    def output_layer(self) -> Callable[[Array], Array]:
        return self._kept_output_layer

    def _layer(self, prefix: str, batch: Batch | None = None) -> Layer:
        if batch and batch.weight_dropout:
            return super()._layer(prefix, batch)
        # A layer remembers its last window. So each caller gets a copy, which shares the weights.
        return copy(self._kept_layers[prefix])

    @cached_property
    def _kept_output_layer(self) -> Callable[[Array], Array]:
        return super().output_layer()

    @cached_property
    def _kept_layers(self) -> dict[str, Layer]:
        return {prefix: Network._layer(self, prefix) for prefix in self._slots}


def _order(prefix: str) -> slice:
    """The order in which a layer reads the time steps."""
    return slice(None, None, -1) if prefix.endswith("reverse.") else slice(None)


def _resets(prefix: str, batch: Batch) -> Array:
    """Where a layer's rows start again, in its own order. In reverse, that is at a line's end."""
    if not prefix.endswith("reverse."):
        return batch.reset
    is_last_step = np.concatenate([batch.reset[1:], np.ones_like(batch.reset[:1])])
    return is_last_step[::-1]
