"""Classifier-free guidance (Ho and Salimans, 2022), which makes a label's style plainer to see.

The network runs twice, with the label and without it. For a guidance w,

    log ŷ = log_softmax(log ŷ_label + w (log ŷ_label - log ŷ_plain))

So a token gains if the label makes it likelier than it usually is.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rnncli.nn.functional import Array, log_softmax
from rnncli.predictor import Predictor

MOST_GAIN = 4.0  # nats


class GuidedPredictor(Predictor):
    """A predictor for the decoder. Its state is a pair, with that of each of the two predictors."""

    def __init__(self, labelled: Predictor, plain: Predictor, w: float) -> None:
        super().__init__(labelled.model)
        self._both, self._w = (labelled, plain), w

    @property
    def kernel(self) -> None:
        """The kernel's own sampling loop runs only one network."""
        return None

    def initial_state(self, B: int) -> Any:
        """a<0> for B rows."""
        return [one.initial_state(B) for one in self._both]

    def select(self, state: Any, rows: Sequence[int] | Array) -> Any:
        """The state of these rows, in this order."""
        return [one.select(state[n], rows) for n, one in enumerate(self._both)]

    def join(self, states: Sequence[Any]) -> Any:
        """One state that has the rows of all these states."""
        return [one.join([state[n] for state in states]) for n, one in enumerate(self._both)]

    def read(self, x: Array, state: Any) -> Any:
        """The state of one row after it has read the inputs x, (T,)."""
        return [one.read(x, state[n]) for n, one in enumerate(self._both)]

    def step(self, x: Array, state: Any) -> tuple[Array, Any]:
        """Read one more input on each row, x (B,). Returns log ŷ, (B, V), and the new state."""
        (log_p, labelled), (log_p_plain, plain) = (
            one.step(x, state[n]) for n, one in enumerate(self._both)
        )
        self.a, self.added_by_cache = self._both[0].a, self._both[0].added_by_cache
        logits = np.minimum(log_p + self._w * (log_p - log_p_plain), log_p_plain + MOST_GAIN)
        return log_softmax(logits), [labelled, plain]
