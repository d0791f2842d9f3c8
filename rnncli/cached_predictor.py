"""Predicting with a network and its cache. The state carries each row's latest inputs too."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from rnncli.model_data import ModelData
from rnncli.nn.cache import REACH, Past
from rnncli.nn.functional import Array
from rnncli.predictor import LOSS, Measure, Predictor, require_finite, token_metrics
from rnncli.text.batches import Window
from rnncli.text.tokenizers import LINE_END

NOTHING = np.zeros(0, np.int32)


class State(NamedTuple):
    """The network's state, and for each row the inputs since it last started from a<0>."""

    network: Array
    inputs: list[Array]


def predictor_for(
    model: ModelData,
    threads: int | None = None,
    kind: np.dtype = LOSS,
    measure: Measure = token_metrics,
) -> Predictor:
    """A predictor that uses the model's cache, if it has one."""
    return (CachedPredictor if model.cache else Predictor)(model, threads, kind, measure)


class CachedPredictor(Predictor):
    """A predictor whose cache reads all that its network reads, and starts again with it."""

    on_counts: Callable[[Past, Array, Array, Array], None] | None = None  # sees what `score` does

    def use(self, model: ModelData) -> None:
        """Predict with this model's weights, as they are now."""
        assert model.cache
        self._plain = Predictor(model, self.threads, self.kind, self._measure)
        self.model, self.network, self._cache = model, self._plain.network, model.cache
        self._kept = REACH + model.cache.orders[-1]  # inputs, for the oldest follower's context

    @property
    def kernel(self) -> None:
        """The kernel's own sampling loop runs the network alone."""
        return None

    def initial_state(self, B: int) -> Any:
        """a<0> and an empty cache, for B rows."""
        return State(self._plain.initial_state(B), [NOTHING] * B)

    def select(self, state: Any, rows: Sequence[int] | Array) -> Any:
        """The state of these rows, in this order. A row may be named more than once."""
        return State(self._plain.select(state.network, rows), [state.inputs[b] for b in rows])

    def join(self, states: Sequence[Any]) -> Any:
        """One state that has the rows of all these states."""
        inputs = [row for state in states for row in state.inputs]
        return State(self._plain.join([state.network for state in states]), inputs)

    def read(self, x: Array, state: Any) -> Any:
        """The state of one row after it has read the inputs x, (T,)."""
        inputs = np.concatenate([state.inputs[0], x], dtype=np.int32)
        if self.model.lines:
            inputs = inputs[np.flatnonzero(inputs == LINE_END).max(initial=0) :]
        return State(self._plain.read(x, state.network), [inputs[-self._kept :]])

    def step(self, x: Array, state: Any) -> tuple[Array, Any]:
        """Read one more input on each row, x (B,). Returns log ŷ, (B, V), and the new state."""
        log_p, network = self._plain.step(x, state.network)
        parts, edges = [], [0]
        for inputs, token in zip(state.inputs, x[:, None], strict=True):
            is_reset = self.model.lines and token == LINE_END
            parts += [NOTHING if is_reset else inputs[-self._kept :], token]
            edges.append(edges[-1] + len(parts[-2]) + 1)
        joined, places = np.concatenate(parts, dtype=np.int32), np.array(edges[1:]) - 1
        past = self._past(joined, np.array(edges), places)
        self.a = a = self._plain.a
        log_y_hat = self.network.backend.cache_predict(self._cache, past, places, a, log_p)
        self.added_by_cache = log_y_hat - log_p
        inputs = [joined[start:stop] for start, stop in pairwise(edges)]
        return require_finite(log_y_hat), State(network, inputs)

    def score(self, window: Window, state: Any = None) -> tuple[Array, Any]:
        """The scores of a window, (T, B), and the state after it. The default state is a<0>."""
        T, B = window.y.shape
        state = state or self.initial_state(B)
        parts = [part for row in zip(state.inputs, window.x.T, strict=True) for part in row]
        x, ends = (
            np.concatenate(parts, dtype=np.int32),
            np.cumsum([len(i) + T for i in state.inputs]),
        )
        place = ends - T + np.arange(T)[:, None]  # (T, B): of each input, in x
        edges = np.union1d([0, *ends], place[self.batch(window).reset])
        past = self._past(x, edges, place.T[window.y.T >= 0])

        def with_cache(places: Array, a: Array, log_p: Array) -> Array:
            if self.on_counts:
                self.on_counts(past, places, a, log_p)
            return self.network.backend.cache_predict(self._cache, past, places, a, log_p)

        self._plain.with_cache = with_cache
        scores, network = self._plain.score(window._replace(place=place), state.network)
        starts = np.maximum(edges[edges.searchsorted(ends) - 1], ends - self._kept)
        return scores, State(
            network, [x[start:end] for start, end in zip(starts, ends, strict=True)]
        )

    def _past(self, x: Array, edges: Array, places: Array) -> Past:
        return Past(x, edges, self.network.backend.cache_link(x, edges, places, self._cache.orders))
