"""A model's vectors: its state after each token of a text, and which tokens it treats alike."""

import numpy as np

from rnncli.errors import RnncliError, short
from rnncli.formats.cleanup import typed
from rnncli.model_data import ModelData
from rnncli.nn.functional import Array
from rnncli.predictor import Predictor, require_finite
from rnncli.text.batches import Window
from rnncli.text.tokenizers import LINE_END, UNK


def states(model: ModelData, text: str) -> Array:
    """The state after each token, (T, H). As in scoring, the network first reads a line end."""
    x = np.append(LINE_END, model.vocabulary.encode(model.vocabulary.split(typed(text))))[:, None]
    window = Window(x, np.zeros_like(x), np.zeros(x.shape, bool))  # any target will do
    return require_finite(Predictor(model).target_states(window)[1:, 0])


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
