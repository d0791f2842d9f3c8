"""The training loop."""

import time
from collections.abc import Callable, Iterator

import numpy as np

from rnncli.labelling.grading import calibrated, scaled_losses
from rnncli.nn.backend import choose_backend
from rnncli.nn.batch import Batch
from rnncli.nn.functional import Array, Params
from rnncli.nn.heads import LabelSets
from rnncli.nn.layers import Dropout
from rnncli.nn.network import Network
from rnncli.nn.optim import Optimizer, clip_factor
from rnncli.nn.sampled_softmax import ActiveSet, inclusion_probabilities
from rnncli.predictor import Predictor
from rnncli.text.batches import Dataset, Window
from rnncli.training.events import Step, Validation
from rnncli.training.parallel import Parallel
from rnncli.training.plan import NGRAM_LR_SHARE, lr_schedule
from rnncli.training.run import Run


def train(
    run: Run, data: Dataset, parallel: Parallel, stop: Callable[[], bool]
) -> Iterator[Step | Validation]:
    """Train until the plan is finished or `stop()` is true, and report each step on the way.

    At every yield, `run` holds all that is needed to resume from there.
    """
    model, plan, optimizer = run.model, run.plan, make_optimizer(run)
    backend = choose_backend(model.config.cell, precision=model.training["precision"])
    began = time.monotonic() - run.seconds
    while not run.finished:
        while not run.validation_due:
            if parallel.broadcast(stop()):
                return

            # Draw a batch. For a sampled softmax, keep only the candidate tokens' weights.
            batch, active = draw_batch(run, data)
            network = Network(model.config, active.weights(model.params), backend)

            # Run forward to the loss, and backward to the gradients. Threads share the rows.
            losses, grads, state = parallel.run(
                forward_backward, network, active.renumber(batch), run.state, plan.threads
            )
            targets = int(np.count_nonzero(batch.y >= 0))
            loss = float(losses.sum(dtype=np.float64)) / targets

            # Clip. The gradients are of the summed loss, so they are divided to give the mean.
            norm = network.backend.gradient_norm(grads) / targets
            run.check_divergence(loss, norm)
            scale = clip_factor(norm, plan.clip) / targets

            # Update the weights.
            schedule = lr_schedule(run.step, run.progress)
            optimizer.step(model.params, grads, scale, schedule, run.step + 1, active)

            run.record_step(loss, state, seconds=parallel.broadcast(time.monotonic() - began))
            yield _step_event(run, batch, loss, losses)

        # Validate, and keep the weights if they are the best so far.
        if data.valid:
            predictor = Predictor(model, plan.threads)
            result = validate(
                predictor, data.valid, data.label_sets, lambda: parallel.broadcast(stop())
            )
            if result is None:
                return
            yield run.record_validation(*result, parallel.broadcast(time.monotonic() - began))
        else:
            run.skip_validation()
    _check_last_update(run, data)


def forward_backward(network: Network, batch: Batch, state: Array) -> tuple[Array, Params, Array]:
    """Each target's loss, the gradients of their sum, and the state after the batch."""
    forward = network.forward(batch, state)
    loss = network.loss(forward)
    grads = network.backward(forward, loss)
    return loss.losses, grads, forward.state


def validate(
    predictor: Predictor, window: Window, label_sets: LabelSets, stop: Callable[[], bool]
) -> tuple[float, Params] | None:
    """The held-out loss and the weights that give it, or None if `stop()` came true first."""
    if predictor.model.task != "lm":
        return calibrated(predictor.model.params, scaled_losses(predictor, window, label_sets))
    loss = predictor.mean_loss(window, stop)
    return None if loss is None else (loss, predictor.model.params)


def draw_batch(run: Run, data: Dataset) -> tuple[Batch, ActiveSet]:
    """The next step's batch with its dropout, and the tokens whose weights the step works on.

    Every random choice depends only on the seed and the step's number. So a resumed run, and
    every MPI rank, draws the same batch without being given any random state.
    """
    plan, config = run.plan, run.model.config
    rng = np.random.default_rng([plan.random_seed, run.step])
    window = data.window(run.step, plan.batch_size, plan.window, rng)
    batch = with_dropout(run, with_ngrams(run, Batch(*window[:4], label_sets=data.label_sets)), rng)
    if plan.samples:
        pi = inclusion_probabilities(data.counts, plan.samples)
        return batch, ActiveSet.sampled(config, batch, pi, rng).with_ngrams(batch)
    if not run.task.predicts_tokens:
        return batch, ActiveSet.of_inputs(config, batch)
    return batch, ActiveSet.all().with_ngrams(batch)


def with_ngrams(run: Run, batch: Batch) -> Batch:
    """The batch with its n-grams. They are found now, before its tokens are renumbered."""
    if run.model.ngrams is None:
        return batch
    network = run.model.network()
    state = network.initial_state(run.plan.batch_size) if run.state is None else run.state
    return network.find_ngrams(batch, state)


def with_dropout(run: Run, batch: Batch, rng: np.random.Generator) -> Batch:
    """Add new dropout to the batch: for each layer's output, and for each W_aa."""
    plan, config, (T, B) = run.plan, run.model.config, batch.y.shape
    if plan.dropout:
        widths = {f"layer{n + 1}": config.width for n in range(config.layers)}
        if config.embedding:
            widths["embedding"] = config.embedding
        for name, width in widths.items():
            batch.dropout[name] = Dropout.draw(plan.dropout, (T, B, width), rng)
    if plan.recurrent_dropout:
        for name in (prefix + "W_aa" for prefix in config.all_prefixes):
            shape = run.model.params[name].shape
            batch.weight_dropout[name] = Dropout.draw(plan.recurrent_dropout, shape, rng)
    return batch


def make_optimizer(run: Run) -> Optimizer:
    """The plan's optimizer, with a learning rate and a weight decay for each array."""
    plan, config = run.plan, run.model.config
    learning_rates, weight_decays = {}, {}
    for name in config.learnt:
        is_table, is_matrix = name in config.tables, "W_" in name
        learning_rates[name] = plan.input_lr if is_table else plan.lr
        weight_decays[name] = plan.weight_decay if is_matrix and not is_table else 0
    if config.ngrams:
        learning_rates["E_ngrams"] = NGRAM_LR_SHARE * plan.input_lr
        weight_decays["E_ngrams"] = plan.ngram_weight_decay
    if config.styles:  # these shrink too, so that a rare label stays near what all have in common
        learning_rates["E_styles"] = plan.input_lr
        weight_decays["E_styles"] = plan.weight_decay * plan.lr / plan.input_lr
    if config.tied:  # it shrinks twice as fast as the rest, or rare tokens would overfit
        weight_decays["E"] = 2 * plan.weight_decay * plan.lr / plan.input_lr
    apply = run.model.network().backend.apply_update
    state = run.optimizer_state
    return Optimizer(plan.optimizer, learning_rates, weight_decays, state, apply, plan.threads)


def _step_event(run: Run, batch: Batch, loss: float, losses: Array) -> Step:
    """The report of a step. It carries the batch's first row, for the dashboard to show."""
    x = batch.x[:, 0] if batch.x.ndim == 2 else batch.x[:, 0, 0]
    return Step(
        run.step,
        run.progress,
        loss,
        run.tokens,
        run.seconds,
        x,
        batch.y[:, 0],
        losses[:, 0],
        batch.label_sets,
    )


def _check_last_update(run: Run, data: Dataset) -> None:
    """No step has tried the weights that the last step left, so try them on a few rows."""
    rows = min(8, run.plan.batch_size)
    window = data.window(0, rows, run.plan.window, np.random.default_rng(0))
    predictor = Predictor(run.model, threads=1)
    if run.task.predicts_tokens:
        loss = predictor.mean_loss(window, stop=lambda: False) or 0
    else:
        loss = scaled_losses(predictor, window, data.label_sets)[0]
    run.check_divergence(loss, tolerance=4)
