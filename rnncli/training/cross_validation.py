"""Measuring and calibrating a classifier that has too few examples to hold any out.

The model itself has trained on all of them. The same run is now made again a few times, each time
without one fold of the examples, and the answers for those folds stand in for a held-out part.
"""

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rnncli.labelling.grading import (
    LOGIT_SCALES,
    Evaluated,
    calibrated,
    grade_window,
    scaled_losses,
)
from rnncli.labelling.labeller import Labeller
from rnncli.nn.config import initial_weights
from rnncli.predictor import Predictor
from rnncli.text.batches import Dataset
from rnncli.training import trainer
from rnncli.training.events import EventHandler, Reading
from rnncli.training.parallel import Parallel
from rnncli.training.run import Run


def cross_validate(
    run: Run, data: Dataset, parallel: Parallel, on_event: EventHandler, stop: Callable[[], bool]
) -> list[Evaluated] | None:
    """Give a finished run its held-out loss and its calibrated weights, and return the answers.

    If `stop()` comes true first, it returns None and leaves the run as it was.
    """
    began, threads = time.monotonic() - run.seconds, run.plan.threads
    answers, losses = list[Evaluated](), np.zeros(len(LOGIT_SCALES))
    for number, fold in enumerate(data.folds):
        again = _same_run(run, fold, share=fold.tokens / data.tokens)
        for event in trainer.train(again, fold, parallel, stop):
            on_event(Reading("cross-validating", (number + event.progress) / len(data.folds)))
        if not (again.finished and fold.valid):
            return None
        found = grade_window(Labeller(again.model), fold.valid, fold.label_sets, threads)
        predictor = Predictor(again.model, threads)
        losses += len(found) * np.array(scaled_losses(predictor, fold.valid, fold.label_sets))
        answers += found
    loss, params = calibrated(run.model.params, (losses / len(answers)).tolist())
    on_event(run.record_validation(loss, params, time.monotonic() - began))
    return answers


def _same_run(run: Run, fold: Dataset, share: float) -> Run:
    """A new run with the same network and the same number of epochs."""
    rng = np.random.default_rng(run.plan.random_seed)
    params = initial_weights(run.model.config, fold.counts, rng)
    plan = replace(run.plan, steps=max(1, round(share * run.plan.steps)), validations=1)
    return Run(replace(run.model, params=params, history=[]), plan, run.options, run.digest)
