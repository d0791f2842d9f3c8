"""Scoring the held-out part, and keeping the weights that score best."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rnncli.inference.predictor import Predictor
from rnncli.model_data import Point
from rnncli.nn.functional import log_softmax
from rnncli.text.batches import Window
from rnncli.training.events import Validation
from rnncli.training.run import Run

SCALES = np.geomspace(1, 0.2, 17).tolist()  # of a labeller's logits


def validate(run: Run, valid: Window, stop: Callable[[], bool]) -> Validation | None:
    """Note the held-out loss in `run`. Nothing is noted if `stop()` comes true first."""
    model, predictor = run.model, Predictor(run.model, run.plan.threads)
    loss, scale = (
        _calibrated(predictor, valid) if model.labels else (predictor.mean_loss(valid, stop), 1)
    )
    if loss is None:
        return None
    run.check(loss)
    if model.history[-1].step != run.step:
        model.history.append(Point(run.step, round(run.seconds, 2), None))
    model.history[-1] = replace(model.history[-1], valid_loss=loss)
    best = run.valid_loss is None or loss < run.valid_loss
    if best:
        run.valid_loss, run.best = loss, {name: W.copy("K") for name, W in model.params.items()}
        for name in ("W_ya", "b_y") if model.labels else ():
            run.best[name] *= scale
    return Validation(run.step, run.progress, loss, best)


def _calibrated(predictor: Predictor, valid: Window) -> tuple[float, float]:
    """The lowest loss that scaling the logits down can give, and that scale.

    A labeller grows too sure of itself while its answers are still getting better. Scaling
    changes no answer, mends the probabilities, and lets the loss pick the best weights.
    """
    scored = valid.y >= 0
    log_p, y = predictor.log_probabilities(valid)[scored], valid.y[scored]
    return min((-float(log_softmax(s * log_p)[np.arange(len(y)), y].mean()), s) for s in SCALES)
