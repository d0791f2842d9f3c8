"""The loss of a word boundary.

A model of characters or subwords has predicted the word "the" only when it has also predicted that
no letter follows. So a word's loss includes that of the boundary after it (Oh and Schuler 2024;
Pimentel and Meister 2024):

    boundary = -log P(the next token opens with a space, or is a line end)

That much is taken off the loss of the next token, so the sum over a line does not change.
"""

import numpy as np

from rnncli.nn.functional import Array
from rnncli.predictor import Measure, token_metrics
from rnncli.text.subwords import piece_bytes
from rnncli.text.vocabulary import Vocabulary

SEPARATORS = (" ", "\t", "\n")


def with_boundary(kind: np.dtype) -> np.dtype:
    """That kind of score, with the field that `boundary_measure` fills."""
    return np.dtype([*kind.descr, ("boundary", "f8")])


def boundary_measure(vocabulary: Vocabulary) -> Measure:
    """A measure that also gives the loss of a word boundary, just before each target."""
    tokens, level = vocabulary.tokens, vocabulary.tokenizer.level
    if level == "word":  # its tokens end by themselves
        return token_metrics
    if level == "subword":
        tokens = [piece_bytes(token).decode(errors="replace") for token in tokens]
    boundaries = np.flatnonzero([token.startswith(SEPARATORS) for token in tokens])

    def measure(log_p: Array, y: Array, kind: np.dtype) -> Array:
        scores = token_metrics(log_p, y, kind)
        loss = -np.logaddexp.reduce(log_p[:, boundaries].astype(np.float64), axis=1)
        # A space that the model lacks is read as <UNK>, which may be likelier than any boundary.
        scores["boundary"] = np.clip(loss, 0, scores["loss"])
        return scores

    return measure
