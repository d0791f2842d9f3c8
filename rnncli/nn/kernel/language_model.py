"""A whole language model in the kernel, so that no Python runs between one token and the next."""

from collections.abc import Sequence
from ctypes import addressof, byref

import numpy as np

from rnncli.nn.batch import Batch
from rnncli.nn.functional import Array, Params
from rnncli.nn.kernel.calls import KernelLayer, KernelOutputLayer, ngram_index
from rnncli.nn.kernel.library import (
    BOOL,
    INT64,
    Layer,
    Library,
    Network,
    Sampling,
    address,
    checked,
    checked_ids,
    empty,
    require_memory,
)
from rnncli.nn.ngrams import Ngrams


class KernelStepper:
    """The counterpart of `bptt.Stepper`. It can also score a window, and draw a run of tokens."""

    def __init__(
        self,
        c: Library,
        params: Params,
        ngrams: Ngrams | None,
        layers: Sequence[KernelLayer],
        output: KernelOutputLayer,
    ) -> None:
        bottom, E = layers[0].struct, params.get("E")
        if output.F != bottom.H:
            raise ValueError("Expected an output layer that reads the top layer.")
        for depth, layer in enumerate(layers):
            sizes = bottom.G, bottom.H, bottom.H if depth else bottom.N, bottom.S
            if layer.sizes != sizes or layer.takes_ids != (E is None and depth == 0):
                raise ValueError("Expected layers that each read the one below.")
        self._c, self._depth, self._V, self._H = c, len(layers), output.V, output.F
        self._inputs, self._stride = bottom.N if E is None else E.shape[1], bottom.S
        table = None if E is None else checked(E.T, (self._inputs, bottom.N))
        E_ngrams, index, width = None, None, 0
        if ngrams is not None and E is not None:
            width = min(len(params["E_ngrams"]), bottom.N)
            E_ngrams = checked(params["E_ngrams"].T, (1 + len(ngrams), width))
            index = ngram_index(c, ngrams)
            self._stride += index.longest - 1
        structs = (Layer * len(layers))(*(layer.struct for layer in layers))
        inputs = address(table), address(E_ngrams), index and addressof(index)
        pointers = *inputs, addressof(structs), *output.pointers
        self._network = byref(Network(output.V, len(layers), self._stride, width, *pointers))
        self._keep_alive = layers, table, E_ngrams, index, structs, output

    def __call__(self, x: Array, state: Array) -> tuple[Array, Array]:
        B = len(x)
        x, state, log_y_hat = self._ids(x, B), self._new_state(state, B), empty(B, self._V)
        pointers = address(x), address(state), address(log_y_hat)
        require_memory(self._c.network_step(self._network, B, *pointers))
        return log_y_hat, state

    def score(
        self, batch: Batch, state: Array, predicts: bool
    ) -> tuple[Array, Array | None, Array]:
        """Each target's loss, (T, B), the likeliest tokens if it `predicts`, and the new state."""
        T, B = shape = batch.y.shape
        x, state = self._ids(batch.x, T, B), self._new_state(state, B)
        y, reset = np.ascontiguousarray(batch.y, INT64), checked(batch.reset, shape, BOOL)
        if y.max() >= self._V:
            raise ValueError(f"Expected targets below {self._V}.")
        losses = np.zeros(shape, np.float32)
        predicted = np.zeros(shape, np.int32) if predicts else None
        pointers = map(address, (x, y, reset, state, losses, predicted, None))
        require_memory(self._c.network_score(self._network, T, B, *pointers))
        return losses, predicted, state

    def hidden_states(self, batch: Batch, state: Array) -> tuple[Array, Array]:
        """The top layer's states, (T, B, H), and the new state."""
        T, B = shape = batch.y.shape
        x, state, a = self._ids(batch.x, T, B), self._new_state(state, B), empty(T, B, self._H)
        y, reset = np.full(shape, -1, INT64), checked(batch.reset, shape, BOOL)
        pointers = map(address, (x, y, reset, state, None, None, a))
        require_memory(self._c.network_score(self._network, T, B, *pointers))
        return a, state

    def sample(
        self, x: Array, state: Array, how: Sampling, uniforms: Array
    ) -> tuple[Array, Array, Array]:
        """Read x, (B,), and draw a token other than <UNK> for each random number, (T, B).

        Returns the tokens, their log probabilities, and the state before the last is read.
        """
        T, B = shape = uniforms.shape
        if self._inputs != self._V:
            raise ValueError("Expected a network that can read its own outputs.")
        x, state = self._ids(x, B), self._new_state(state, B)
        uniforms = checked(uniforms, shape, np.dtype(np.float64))
        tokens, log_p = np.zeros(shape, INT64), np.zeros(shape, np.float32)
        pointers = address(x), address(state), byref(how), *map(address, (uniforms, tokens, log_p))
        require_memory(self._c.network_sample(self._network, T, B, *pointers))
        return tokens, log_p, state

    def _ids(self, x: Array, *shape: int) -> Array:
        return checked(checked_ids(x, self._inputs), shape, INT64)

    def _new_state(self, state: Array, B: int) -> Array:
        """A copy of the state, for C to move on."""
        return checked(state.copy(), (self._depth, B, self._stride))
