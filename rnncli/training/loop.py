"""The training loop."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from rnncli.inference.windows import Scorer
from rnncli.model import Point
from rnncli.nn.architecture import Architecture
from rnncli.nn.cores import blas_threads
from rnncli.nn.inputs import Mask
from rnncli.nn.network import Batch
from rnncli.nn.optimizers import OPTIMIZERS, SGD, clip_factor
from rnncli.nn.shortlist import Shortlist, chances
from rnncli.text.batches import Dataset
from rnncli.training.events import Step, Validation
from rnncli.training.plan import Plan, pace
from rnncli.training.ranks import Ranks
from rnncli.training.run import Diverged, Run
from rnncli.training.workers import Workers, count_blas_threads, count_workers

CURVE_POINTS = 200
TABLE = 2


def train(
    run: Run, data: Dataset, ranks: Ranks, stop: Callable[[], bool]
) -> Iterator[Step | Validation]:
    """Move `run` on until its plan is finished, or `stop()` is true.

    At every yield, `run` holds all that is needed to go on from there.
    """
    model, plan = run.model, run.plan
    shape, params = model.shape, model.params
    rows = plan.batch_size // ranks.size // (3 if model.labels else 1)  # lines share rows
    workers = Workers(shape, params, count_workers(shape, rows, plan.threads), ranks)
    optimizer, pi = make_optimizer(run), chances(data.counts, plan.samples)
    began = time.monotonic() - run.seconds

    while True:
        stopping, run.seconds = ranks.first((stop(), time.monotonic() - began))
        if stopping:
            return
        if data.valid and int(run.progress * plan.validations) > run.validated:
            valid_loss = Scorer(model, plan.threads).mean_loss(
                data.valid, lambda: ranks.first(stop())
            )
            if valid_loss is None:
                return
            _check(run, valid_loss, data)
            yield _note_validation(run, valid_loss, ranks.first(time.monotonic() - began))
            continue
        if run.progress >= 1:
            break

        # Every random choice depends only on the seed and the step's number.
        rng = np.random.default_rng([plan.random_seed, run.step])
        window = data.window(run.step, plan.batch_size, plan.window, rng)
        batch = Batch(*window, draw_masks(shape, plan, window.y.shape, rng))
        shortlist = None
        if plan.samples:
            shortlist = Shortlist.sampled(shape, batch, pi, rng)
        elif model.labels:
            shortlist = Shortlist.of_inputs(shape, batch)
        state = workers.networks[0].initial_state(batch.y.shape[1]) if model.labels else run.state

        with (
            blas_threads(count_blas_threads(shape, plan.threads, workers.team.size)),
            np.errstate(all="ignore"),
        ):
            if shortlist:
                losses, grads, state = workers.loss(
                    shortlist.weights(params), shortlist.batch(batch), state
                )
            else:
                losses, grads, state = workers.loss(params, batch, state)
            targets = int(np.count_nonzero(batch.y >= 0))
            loss = float(losses.sum(dtype=np.float64)) / targets
            factor = clip_factor(grads, targets, plan.clip)
            _check(run, loss + 0 * factor, data)
            rate = pace(run.step, run.progress)
            optimizer.update(params, grads, factor, rate, run.step + 1, workers.team, shortlist)

        run.step, run.state = run.step + 1, run.state if model.labels else state
        run.recent.append(loss)
        if int(run.progress * CURVE_POINTS) > len(model.history) or run.progress >= 1:
            model.history.append(Point(run.step, round(run.seconds, 2), float(np.mean(run.recent))))
            run.recent.clear()
        x = window.x[:, 0].reshape(len(window.x), -1)[:, 0]
        yield Step(
            run.step, run.progress, loss, run.tokens, run.seconds, x, window.y[:, 0], losses[:, 0]
        )

    # No step has tried the last update's weights.
    window = data.window(0, min(8, plan.batch_size), plan.window, np.random.default_rng(0))
    _check(run, Scorer(model, 1).mean_loss(window, lambda: False) or 0, data, tolerance=4)
    run.finished = True


def make_optimizer(run: Run) -> SGD:
    plan, shape = run.plan, run.model.shape
    rates = {name: plan.input_lr if name in shape.tables else plan.lr for name in shape.learnt}
    decayed = [name for name in shape.learnt if "W_" in name and name not in shape.tables]
    decays = {name: plan.weight_decay if name in decayed else 0 for name in shape.learnt}
    if shape.embedding:  # it shrinks twice as fast, or rare tokens' vectors would overfit
        decays["E"] = plan.weight_decay * TABLE * plan.lr / plan.input_lr
    return OPTIMIZERS[plan.optimizer](rates, decays, run.memory)


def draw_masks(
    shape: Architecture, plan: Plan, size: tuple[int, ...], rng: np.random.Generator
) -> dict[str, Mask]:
    """Dropout for a whole batch of `size` (T, B): on the way in, between layers, and out."""
    masked = {f"a{n + 1}": (plan.dropout, (*size, shape.width)) for n in range(shape.layers)}
    if shape.embedding:
        masked["a0"] = plan.dropout, (*size, shape.embedding)
    masked |= {n: (plan.recurrent_dropout, s) for n, s in shape.shapes.items() if "W_aa" in n}

    def noise(size: tuple[int, ...]) -> np.ndarray:
        count = math.prod(size)
        return rng.bit_generator.random_raw(count // 8 + 1).view(np.uint8)[:count].reshape(size)

    return {name: Mask(rate, noise(size)) for name, (rate, size) in masked.items() if rate}


def _check(run: Run, loss: float, data: Dataset, tolerance: float = 20) -> None:
    """A loss far above a blind guess's, or not a number, means that the run has diverged."""
    if not loss < tolerance * (1 + math.log(len(data.counts))):
        raise Diverged.at(run)


def _note_validation(run: Run, valid_loss: float, seconds: float) -> Validation:
    history = run.model.history
    if not history or history[-1].step != run.step:
        history.append(Point(run.step, round(run.seconds, 2), None))
    history[-1] = replace(history[-1], valid_loss=valid_loss)
    best = run.valid_loss is None or valid_loss < run.valid_loss
    if best:
        run.valid_loss = valid_loss
        run.best = {name: W.copy(order="K") for name, W in run.model.params.items()}
    run.validated = int(run.progress * run.plan.validations)
    run.validation_seconds = seconds - run.seconds
    return Validation(run.step, run.progress, valid_loss, best)
