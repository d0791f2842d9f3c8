"""Temperature scaling: shrinking a labeller's logits until its probabilities can be trusted."""

import math
from collections.abc import Sequence

import numpy as np

from rnncli.inference.overflow import NotFinite, quiet
from rnncli.inference.predictor import Predictor
from rnncli.nn.functional import Params
from rnncli.nn.heads import LabelSets
from rnncli.text.batches import Window

LOGIT_SCALES = np.geomspace(1, 0.2, 17).tolist()  # that are tried. The first changes nothing


@quiet
def scaled_losses(predictor: Predictor, window: Window, label_sets: LabelSets) -> list[float]:
    """The window's mean loss at each of LOGIT_SCALES."""
    try:
        return predictor.scaled_losses(window, LOGIT_SCALES, label_sets)
    except NotFinite:  # the trainer reports this as a divergence
        return [math.nan] * len(LOGIT_SCALES)


def calibrated(params: Params, losses: Sequence[float]) -> tuple[float, Params]:
    """The lowest of the losses at LOGIT_SCALES, and the weights with that scale."""
    loss, scale = min(zip(losses, LOGIT_SCALES, strict=True))
    return loss, params | {name: scale * params[name] for name in ("W_ya", "b_y")}
