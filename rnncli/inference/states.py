"""The top layer's state after each token of a text."""

import numpy as np

from rnncli.inference.overflow import require_finite
from rnncli.inference.predictor import Predictor
from rnncli.inference.score import BLOCK
from rnncli.model_data import ModelData
from rnncli.nn.functional import Array
from rnncli.text.batches import Window
from rnncli.text.read import clean, typed
from rnncli.text.tokenizers import LINE_END


class StateRecorder(Predictor):
    """A predictor that keeps each hidden state in place of a score.

    So a long text is read as scoring reads it, in many rows side by side, but with no softmax.
    """

    def __init__(self, model: ModelData) -> None:
        super().__init__(model, kind=np.dtype([("a", "f4", (model.config.width,))]))

    def _score_targets(self, a: Array, y: Array) -> Array:
        recorded = np.zeros(len(y), self.kind)
        recorded["a"] = require_finite(a)
        return recorded


def states(model: ModelData, text: str) -> Array:
    """The state after each token, (T, H). As in scoring, the network first reads a line end."""
    vocabulary, recorder = model.vocabulary, StateRecorder(model)
    ids = vocabulary.encode(vocabulary.tokenizer.split(clean(typed(text))))
    state = recorder.read(np.array([LINE_END]), recorder.initial_state(1))
    a = np.empty((len(ids), model.config.width), np.float32)
    for t in range(0, len(ids), BLOCK):
        x = ids[t : t + BLOCK, None].astype(np.intp)  # (T, 1)
        window = Window(x, np.zeros_like(x), np.zeros(x.shape, bool))  # any target will do
        recorded, state = recorder.score(window, state)
        a[t : t + BLOCK] = recorded["a"][:, 0]
    return a
