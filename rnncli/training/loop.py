"""The training loop."""

import time
from collections.abc import Callable, Iterator

import numpy as np

from rnncli.inference.predictor import Predictor
from rnncli.text.batches import Dataset
from rnncli.training.events import Step, Validation
from rnncli.training.ranks import Ranks
from rnncli.training.run import Run
from rnncli.training.step import Stepper
from rnncli.training.validation import validate


def train(
    run: Run, data: Dataset, ranks: Ranks, stop: Callable[[], bool]
) -> Iterator[Step | Validation]:
    """Move `run` on until its plan is finished, or `stop()` is true.

    At every yield, `run` holds all that is needed to go on from there. All ranks go by
    the first one's clock and signals, so that they never part ways.
    """
    stepper, began = Stepper(run, data, ranks), time.monotonic() - run.seconds
    while not run.finished:
        stopping, run.seconds = ranks.first((stop(), time.monotonic() - began))
        if stopping:
            return
        due = int(run.progress * run.plan.validations)
        if data.valid and due > run.validated:
            validation = validate(run, data.valid, lambda: ranks.first(stop()))
            if validation is None:
                return
            run.validated = due
            run.validation_seconds = ranks.first(time.monotonic() - began) - run.seconds
            yield validation
        elif run.progress < 1:
            yield stepper.step()
        else:  # no step has tried the weights that the last one left
            rows = min(8, run.plan.batch_size)
            window = data.window(0, rows, run.plan.window, np.random.default_rng(0))
            run.check(Predictor(run.model, 1).mean_loss(window, lambda: False) or 0, tolerance=4)
            run.finished = True
