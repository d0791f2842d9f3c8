"""Classifier-free guidance (Ho and Salimans, 2022), which makes a label's style plainer to see.

The network runs twice, with the label and without it. For a guidance w,

    log ŷ = log_softmax(log ŷ_label + w (log ŷ_label - log ŷ_plain))

So a token gains if the label makes it likelier than it usually is.
"""

import numpy as np

from rnncli.model_data import ModelData
from rnncli.nn.functional import Array, log_softmax
from rnncli.predictor import Predictor


class GuidedPredictor(Predictor):
    """A predictor for the decoder. Its state is the two networks' states, one above the other."""

    def __init__(self, labelled: ModelData, plain: ModelData, w: float) -> None:
        super().__init__(labelled)
        self._labelled, self._plain, self._w = Predictor(labelled), Predictor(plain), w

    @property
    def kernel(self) -> None:
        """The kernel's own sampling loop runs only one network."""
        return None

    def initial_state(self, B: int) -> Array:
        """a<0> for B rows."""
        return np.concatenate([self._labelled.initial_state(B), self._plain.initial_state(B)])

    def read(self, x: Array, state: Array) -> Array:
        """The state of one row after it has read the inputs x, (T,)."""
        labelled, plain = np.split(state, 2)
        return np.concatenate([self._labelled.read(x, labelled), self._plain.read(x, plain)])

    def step(self, x: Array, state: Array) -> tuple[Array, Array]:
        """Read one more input on each row, x (B,). Returns log ŷ, (B, V), and the new state."""
        labelled, plain = np.split(state, 2)
        log_p, labelled = self._labelled.step(x, labelled)
        log_p_plain, plain = self._plain.step(x, plain)
        guided = log_softmax(log_p + self._w * (log_p - log_p_plain))
        return guided, np.concatenate([labelled, plain])
