"""One step of training: draw a batch, find the gradients, move the weights."""

import math

import numpy as np

from rnncli.nn.layers import Dropout
from rnncli.nn.network import Batch
from rnncli.nn.optim import OPTIMIZERS, SGD, clip_factor, gradient_norm
from rnncli.nn.sampled_softmax import Candidates, inclusion_probabilities
from rnncli.nn.threads import blas_threads
from rnncli.text.batches import Dataset
from rnncli.training.events import Step
from rnncli.training.plan import pace
from rnncli.training.ranks import Ranks
from rnncli.training.run import Run
from rnncli.training.workers import Workers, count_blas_threads, count_workers


class Stepper:
    def __init__(self, run: Run, data: Dataset, ranks: Ranks) -> None:
        self.run, self.data = run, data
        model, plan = run.model, run.plan
        rows = plan.batch_size // ranks.size // (3 if model.labels else 1)  # lines share rows
        count = count_workers(model.config, rows, plan.threads)
        self.workers = Workers(model.config, count, ranks)
        self.blas_threads = count_blas_threads(model.config, plan.threads, count)
        self.optimizer, self.pi = (
            make_optimizer(run),
            inclusion_probabilities(data.counts, plan.samples),
        )

    def step(self) -> Step:
        run, model = self.run, self.run.model
        batch, shortlist = self._draw()
        params, fed = shortlist.weights(model.params), shortlist.renumber(batch)
        state = model.network().initial_state(batch.y.shape[1]) if model.labels else run.state

        with blas_threads(self.blas_threads), np.errstate(all="ignore"):
            losses, grads, state = self.workers.loss(params, fed, state)
            targets = int(np.count_nonzero(batch.y >= 0))
            loss = float(losses.sum(dtype=np.float64)) / targets
            norm = gradient_norm(grads) / targets
            run.check(loss if math.isfinite(norm) else math.nan)
            factor = clip_factor(norm, run.plan.clip) / targets
            rate = pace(run.step, run.progress)
            self.optimizer.step(model.params, grads, factor, rate, run.step + 1, shortlist)

        if not model.labels:  # each row goes on from here in the next window
            run.state = state
        run.note_step(loss)
        first_row = batch.x.reshape(*batch.y.shape, -1)[:, 0, 0], batch.y[:, 0], losses[:, 0]
        return Step(run.step, run.progress, loss, run.tokens, run.seconds, *first_row)

    def _draw(self) -> tuple[Batch, Candidates]:
        """Every random choice depends only on the seed and the step's number."""
        run, plan, config = self.run, self.run.plan, self.run.model.config
        rng = np.random.default_rng([plan.random_seed, run.step])
        window = self.data.window(run.step, plan.batch_size, plan.window, rng)
        batch = Batch(*window, *draw_masks(run, window.y.shape, rng))
        if plan.samples:
            return batch, Candidates.sampled(config, batch, self.pi, rng)
        return batch, Candidates.of_inputs(config, batch) if run.model.labels else Candidates.all()


def make_optimizer(run: Run) -> SGD:
    plan, config = run.plan, run.model.config
    rates = {name: plan.input_lr if name in config.tables else plan.lr for name in config.learnt}
    decayed = [name for name in config.learnt if "W_" in name and name not in config.tables]
    decays = {name: plan.weight_decay if name in decayed else 0 for name in config.learnt}
    if config.tied:  # it shrinks twice as fast as the rest, or rare tokens would overfit
        decays["E"] = 2 * plan.weight_decay * plan.lr / plan.input_lr
    return OPTIMIZERS[plan.optimizer](rates, decays, run.memory)


def draw_masks(
    run: Run, size: tuple[int, ...], rng: np.random.Generator
) -> tuple[dict[str, Dropout], dict[str, Dropout]]:
    plan, config = run.plan, run.model.config
    outputs = {f"layer{n + 1}": (*size, config.width) for n in range(config.layers)}
    if config.embedding:
        outputs["embedding"] = (*size, config.embedding)
    weights = {name: shape for name, shape in config.shapes.items() if "W_aa" in name}

    def draw(rate: float, shapes: dict[str, tuple[int, ...]]) -> dict[str, Dropout]:
        return {name: Dropout.draw(rate, shape, rng) for name, shape in shapes.items() if rate}

    return draw(plan.dropout, outputs), draw(plan.recurrent_dropout, weights)
