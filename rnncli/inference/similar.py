"""Which tokens a model treats alike."""

import numpy as np

from rnncli.errors import RnncliError
from rnncli.model_data import ModelData
from rnncli.text.read import clean, typed
from rnncli.text.records import short
from rnncli.text.tokenizers import UNK


def similar(model: ModelData, token: str, count: int) -> list[tuple[str, float]]:
    """The nearest tokens by the cosine between their columns of the input weights."""
    vocabulary, token = model.vocabulary, clean(typed(token))
    index = {vocabulary.shown(n): n for n in range(len(vocabulary))}
    n = index.get(token, index.get(" " + token))  # a subword carries the space before it
    if n is None:
        raise RnncliError(f"{short(token)} is not one of the model's tokens. --tokens lists them.")
    vectors = model.input_vectors - model.input_vectors.mean(axis=0)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    cosines = vectors @ vectors[n]
    nearest = [k for k in np.argsort(-cosines)[: count + 2].tolist() if k not in (n, UNK)]
    return [(vocabulary.shown(k), float(cosines[k])) for k in nearest[:count]]
