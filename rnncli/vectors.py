"""A model's vectors: its state after each token of a text, and which tokens it treats alike."""

import numpy as np

from rnncli.errors import RnncliError, short
from rnncli.formats.cleanup import typed
from rnncli.model_data import ModelData
from rnncli.nn.functional import Array
from rnncli.predictor import Predictor, require_finite
from rnncli.scoring.scorer import BLOCK
from rnncli.text.batches import Window
from rnncli.text.tokenizers import LINE_END, UNK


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
    ids = vocabulary.encode(vocabulary.split(typed(text)))
    state = recorder.read(np.array([LINE_END]), recorder.initial_state(1))
    a = np.empty((len(ids), model.config.width), np.float32)
    for t in range(0, len(ids), BLOCK):
        x = ids[t : t + BLOCK, None].astype(np.intp)  # (T, 1)
        window = Window(x, np.zeros_like(x), np.zeros(x.shape, bool))  # any target will do
        recorded, state = recorder.score(window, state)
        a[t : t + BLOCK] = recorded["a"][:, 0]
    return a


def similar(model: ModelData, token: str, count: int) -> list[tuple[str, float]]:
    """The nearest tokens by the cosine between their columns of the input weights."""
    vocabulary, token = model.vocabulary, typed(token)
    index = {vocabulary.shown(n): n for n in range(len(vocabulary))}
    n = index.get(token, index.get(" " + token))  # a subword carries the space before it
    if n is None:
        raise RnncliError(f"{short(token)} is not one of the model's tokens. --tokens lists them.")
    vectors = model.input_vectors - model.input_vectors.mean(axis=0)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    cosines = vectors @ vectors[n]
    nearest = [k for k in np.argsort(-cosines)[: count + 2].tolist() if k not in (n, UNK)]
    return [(vocabulary.shown(k), float(cosines[k])) for k in nearest[:count]]
