"""The plan: sizes, rates and run length, from the corpus's tokens and vocabulary.

docs/training.md gives the rule in words.
"""

import math
import time
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from rnncli import limits
from rnncli.errors import RnncliError
from rnncli.model_data import ModelData
from rnncli.nn.backend import choose_backend
from rnncli.nn.config import CELLS, ModelConfig
from rnncli.nn.threads import blas_threads
from rnncli.options import DEFAULT_CELL, DEFAULT_CLIP, DEFAULT_OPTIMIZER
from rnncli.options.train_options import TrainOptions
from rnncli.tasks import TASKS, Task
from rnncli.tasks.task import TrainingData
from rnncli.text.batches import Dataset
from rnncli.text.corpus import TINY

T = TypeVar("T")

LARGE_VOCABULARY = 400  # above this, tokens are embedded
SAMPLED_VOCABULARY = 2_500  # above this, the softmax is sampled,
SAMPLES = 400  # with this many tokens beside the batch's own
SPEED = 57e9  # multiplications a second in training, on two ordinary cores
BACKEND_SPEEDS = {"numpy": 0.8, "c": 1.2}  # each as a multiple of SPEED
ENOUGH_EPOCHS = 12  # after which a text has little left to teach
TYPICAL_LEARNING_RATE = 0.008
WARMUP_STEPS = 20
DECAY_SHARE = 0.7  # the last part of a run, over which the learning rate falls to 0
VALIDATION_SHARE = 0.03  # of a run's time

NGRAM_TEXT = 100_000  # tokens, from which a text gets n-gram inputs
NGRAM_MIN_COUNT = 3
NGRAM_EMBEDDING = 64  # for a vocabulary that would otherwise be one-hot
NGRAM_LR_SHARE = 1 / 3  # of the input table's learning rate
NGRAM_NUMBERS, MODEL_NUMBERS = 8_000_000, 10_000_000  # in the n-grams' table, and in all the model
FEW_NGRAMS = 10_000  # a table with room for fewer is not worth its time


@dataclass(frozen=True)
class Plan:
    """The settings of a run, apart from the network's own."""

    steps: int  # under --minutes, an estimate
    minutes: float | None
    epochs: float
    batch_size: int
    window: int
    step_tokens: float
    optimizer: str
    lr: float  # the peak learning rate
    input_lr: float  # of the table with a column for each token
    clip: float
    dropout: float
    recurrent_dropout: float  # of W_aa's entries
    weight_decay: float
    samples: int  # tokens drawn for a sampled softmax; 0 is the full one
    validations: int
    random_seed: int
    threads: int
    ngram_weight_decay: float = 0


def make_plan(
    options: TrainOptions, data: TrainingData, old: ModelConfig | None, threads: int, ranks: int
) -> tuple[ModelConfig, Plan]:
    """Choose the network and the run for `data`. The `old` network of --init keeps its sizes."""
    task, dataset = TASKS[options.task or "lm"], data.dataset
    inputs, V = len(data.vocabulary) + len(data.feature_names), len(dataset.counts)
    cell = old.cell if old else options.cell or DEFAULT_CELL
    can_sample = task.predicts_tokens and cell != "jordan" and V > SAMPLED_VOCABULARY
    softmax = options.softmax or ("sampled" if can_sample else "full")
    samples = SAMPLES if softmax == "sampled" else 0
    batch_size, window, step_tokens = dataset.batch_shape(options.batch_size, options.window)

    def config_for(tokens: float) -> ModelConfig:
        if old:
            return replace(old, inputs=inputs, outputs=V)
        config = _config(options, task, cell, inputs, dataset, tokens)
        return _with_ngrams(options, task, dataset, config)

    def cost(tokens: float) -> float:
        return tokens * token_cost(config_for(tokens), min(V, 3 * samples) if samples else V)

    # The length of the run, in tokens with repeats, and the network that suits that length.
    if options.steps:
        tokens = options.steps * step_tokens
    elif options.epochs:
        tokens = options.epochs * dataset.tokens
    else:
        budget, enough = _budget(options, task, dataset, cell, threads * ranks)
        tokens = step_tokens
        while cost(1.02 * tokens) < budget and tokens < enough:
            tokens *= 1.02
    steps = options.steps or max(1, math.ceil(tokens / step_tokens))
    config, epochs = config_for(tokens), steps * step_tokens / dataset.tokens
    _check_size(config, batch_size, window)

    lr, input_lr = _learning_rates(options, task, config, fine_tuning=old is not None)
    dropout = _dropout(options, task, dataset, config, epochs)
    weight_decay = _weight_decay(options, task, dataset, step_tokens, epochs)
    ngram_decay = weight_decay if old else _ngram_decay(options, weight_decay, input_lr, epochs)
    recurrent_share = 0 if cell == "jordan" else task.hyperparameters.recurrent_dropout_share
    validation = dataset.valid.y.size * token_cost(config, V) / 3 if dataset.valid else math.inf
    return config, Plan(
        steps=steps,
        minutes=options.minutes,
        epochs=round(epochs, 2),
        batch_size=batch_size,
        window=window,
        step_tokens=step_tokens,
        optimizer=options.optimizer or DEFAULT_OPTIMIZER,
        lr=lr,
        input_lr=input_lr,
        clip=_given(options.clip, DEFAULT_CLIP),
        dropout=dropout,
        recurrent_dropout=round(recurrent_share * dropout, 2),
        weight_decay=weight_decay,
        samples=samples,
        validations=int(_clamp(2, VALIDATION_SHARE * cost(tokens) / validation, 20)),
        random_seed=options.random_seed or 0,
        threads=threads,
        ngram_weight_decay=ngram_decay if config.ngrams else 0,
    )


def lr_schedule(step: int, progress: float) -> float:
    """The share of the peak learning rate: a short warmup, a plateau, then a linear decay to 0."""
    warmup = min(1, (step + 1) / WARMUP_STEPS)
    decay = _clamp(0, (1 - progress) / DECAY_SHARE, 1)
    return warmup * decay


def _given(value: T | None, otherwise: T) -> T:
    return otherwise if value is None else value


def _clamp(low: float, value: float, high: float) -> float:
    return max(low, min(value, high))


def _budget(
    options: TrainOptions, task: Task, data: Dataset, cell: str, cores: int
) -> tuple[float, float]:
    """The multiplications that a run may take, and the tokens past which it gains nothing."""
    speedup = BACKEND_SPEEDS[choose_backend(cell).name]
    if options.minutes:
        return 60 * options.minutes * speedup * _measured_speed(cores), math.inf
    millions = data.tokens / 1e6
    seconds = 180 * millions ** (0.75 if millions < 1 else 0.35) * task.hyperparameters.time_factor
    most_epochs = 2 * ENOUGH_EPOCHS * min(1, speedup)
    return speedup * SPEED * _clamp(4, seconds, 750), max(most_epochs * data.tokens, 40_000)


def _config(
    options: TrainOptions, task: Task, cell: str, inputs: int, data: Dataset, tokens: float
) -> ModelConfig:
    """A longer run can fill a wider network, as far as the text has new things to teach."""
    V = len(data.counts)
    large, millions = V > LARGE_VOCABULARY, min(tokens, ENOUGH_EPOCHS * data.tokens) / 1e6
    width = _clamp(96, 120 * millions**0.4, 1024) if large else 180 * millions ** (1 / 3)
    H = options.hidden or task.hyperparameters.hidden or 32 * round(_clamp(64, width, 1024) / 32)
    N = _given(options.embedding, H if large or not task.predicts_tokens else 0)
    return ModelConfig(
        cell=cell,
        inputs=inputs,
        outputs=V,
        hidden=H,
        layers=options.layers or 1,
        embedding=N,
        tied=task.predicts_tokens and large and N == H,
        bidirectional=not task.predicts_tokens and options.bidirectional is not False,
        whole_line=task.whole_line,
        initial_state=options.initial_state or "zeros",
    )


def _with_ngrams(
    options: TrainOptions, task: Task, data: Dataset, config: ModelConfig
) -> ModelConfig:
    """The network with n-gram inputs, where they pay. `ngram_count` is the most that it may get."""
    longest = options.ngrams or (3 if config.outputs > LARGE_VOCABULARY else 6)
    embedded = replace(config, embedding=config.embedding or NGRAM_EMBEDDING)
    each = embedded.embedding + longest  # numbers: a vector, and its tokens' ids
    if options.ngrams:
        return replace(embedded, ngrams=longest, ngram_count=NGRAM_NUMBERS // each)
    room = min(NGRAM_NUMBERS, MODEL_NUMBERS - embedded.parameters) // each
    is_wanted = task.predicts_tokens and 0 not in (options.ngrams, options.embedding)
    if is_wanted and config.cell != "jordan" and data.tokens >= NGRAM_TEXT and room >= FEW_NGRAMS:
        return replace(embedded, ngrams=longest, ngram_count=room)
    return config


def _learning_rates(
    options: TrainOptions, task: Task, config: ModelConfig, fine_tuning: bool
) -> tuple[float, float]:
    """The peak learning rates: of most weights, and of the input table."""
    if options.optimizer == "sgd":
        lr, input_lr = 1.0, 1.0
    elif task.hyperparameters.learning_rates:
        lr, input_lr = task.hyperparameters.learning_rates
    else:
        lr, input_lr = (0.008, 0.028) if config.embedding else (0.01, 0.1)
        if CELLS[config.cell].gates == 1:  # it has no gates to steady it
            lr /= 2
    if options.lr:
        if math.isinf(input_lr * (options.lr / lr)):
            raise RnncliError(f"--lr {options.lr:g} is far too large. The usual rate is {lr:g}.")
        return options.lr, input_lr * (options.lr / lr)
    return (lr / 2, input_lr / 2) if fine_tuning else (lr, input_lr)


def _dropout(
    options: TrainOptions, task: Task, data: Dataset, config: ModelConfig, epochs: float
) -> float:
    """More epochs, and more parameters for each token, make it easier to memorise the text."""
    exposure = epochs * replace(config, ngrams=0).parameters / data.tokens
    rule = 0 if _is_tiny(data) else round(_clamp(0, 0.065 * math.log2(exposure / 1.6), 0.4), 2)
    return _given(options.dropout, _given(task.hyperparameters.dropout, rule))


def _weight_decay(
    options: TrainOptions, task: Task, data: Dataset, step_tokens: float, epochs: float
) -> float:
    """Enough to shrink a weight by a factor of e in 2 epochs, or in a third of a longer run."""
    steps = max(2, epochs / 3) * data.tokens / step_tokens
    rule = 0 if _is_tiny(data) else round(_clamp(0.02, 1 / (TYPICAL_LEARNING_RATE * steps), 1), 2)
    default = 0 if options.optimizer == "sgd" else _given(task.hyperparameters.weight_decay, rule)
    return _given(options.weight_decay, default)


def _ngram_decay(
    options: TrainOptions, weight_decay: float, input_lr: float, epochs: float
) -> float:
    """The n-grams' weight decay, which is far stronger than that of the other weights.

    A rare n-gram's vector could memorise the few places where it occurs. So in a run of n epochs
    it shrinks by a factor of e about n times in each epoch, up to 6 times, or 3 for lines.
    """
    times_faster = min(epochs, 3 if options.lines else 6) * max(2, epochs / 3)
    most = 0.5 / (NGRAM_LR_SHARE * input_lr or 1)  # which would halve it in each step
    return round(min(times_faster * weight_decay, most), 2)


def _is_tiny(data: Dataset) -> bool:
    """Whether the text is so short that the model is meant to learn it by heart."""
    return data.tokens < TINY and not data.valid


def token_cost(config: ModelConfig, outputs: int) -> float:
    """Multiplications to train on one token. The added terms stand for all other work."""
    H, G = config.hidden, CELLS[config.cell].gates
    fed = config.shapes["W_aa"][1] * (2 if config.cell == "jordan" else 1)
    inputs = (config.embedding or min(config.inputs, 100)) + (config.layers - 1) * config.width
    recurrent = G * config.width * (config.layers * (fed + 80) + inputs)
    few_rows = 4 if config.bidirectional else 1  # whole lines make narrow, slow products
    other_work = 200_000 + 60_000 * config.recent_tokens  # more for each length of n-gram
    return few_rows * (3 * (recurrent + outputs * (H + 30)) + other_work)


def _measured_speed(cores: int) -> float:
    """SPEED on this machine, from the time of one kind of matrix product."""
    W, times = np.ones((512, 512), np.float32), []
    with blas_threads(1):
        for _ in range(8):
            start = time.perf_counter()
            W @ W
            times.append(time.perf_counter() - start)
    return 0.75 * math.pow(cores, 0.8) * 512**3 / min(times)


def _check_size(config: ModelConfig, B: int, window: int) -> None:
    if config.parameters > limits.PARAMETERS:
        raise RnncliError(
            f"That network has {config.parameters:,} parameters, past the limit of "
            f"{limits.PARAMETERS:,}. Lower --hidden, --layers, --embedding or --max-size."
        )
    per_token = (
        config.layers * len(config.directions) * (10 * config.hidden + 4 * config.state_size)
    )
    if B * window * (per_token + 4 * config.embedding + 500) > limits.WINDOW_NUMBERS:
        raise RnncliError(
            f"A step of {B:,} rows by {window:,} tokens would hold over "
            f"{limits.WINDOW_NUMBERS:,} numbers. Lower --batch-size, --window or --hidden."
        )


def more_time_would_help(model: ModelData, seconds: float) -> int:
    """Minutes to suggest if the text has more to teach and the last validation was the best."""
    losses = [point.valid_loss for point in model.history if point.valid_loss is not None]
    unspent = model.training["tokens"] < 0.6 * ENOUGH_EPOCHS * model.training["corpus_tokens"]
    return math.ceil(4 * seconds / 60) if unspent and losses and losses[-1] == min(losses) else 0
