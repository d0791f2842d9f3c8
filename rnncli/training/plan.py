"""The plan: sizes, rates and run length, from the corpus's tokens and vocabulary.

docs/training.md gives the rule in words.
"""

import math
import time
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from rnncli import limits
from rnncli.errors import RnncliError
from rnncli.model_data import ModelData
from rnncli.nn.config import CELLS, ModelConfig
from rnncli.nn.threads import blas_threads
from rnncli.options import TrainOptions
from rnncli.text.batches import Dataset
from rnncli.text.corpus import TINY
from rnncli.text.examples import Examples

T = TypeVar("T")

LARGE_VOCABULARY = 400  # above this, tokens are embedded
SAMPLED_VOCABULARY = 2_500  # above this, the softmax is sampled,
SAMPLES = 400  # with this many tokens beside the batch's own
SPEED = 57e9  # multiplications a second in training, on two ordinary cores
ENOUGH_EPOCHS = 12  # after which a text has little left to teach
RATE = 0.008  # a typical one
VALIDATION_SHARE = 0.03  # of a run's time


@dataclass(frozen=True)
class Plan:
    steps: int  # under --minutes, an estimate
    minutes: float | None
    epochs: float
    batch_size: int
    window: int
    step_tokens: float
    optimizer: str
    lr: float
    input_lr: float  # of the table with a column for each token
    clip: float
    dropout: float
    recurrent_dropout: float  # of W_aa's entries
    weight_decay: float
    samples: int  # tokens drawn for a sampled softmax; 0 is the full one
    validations: int
    random_seed: int
    threads: int


def given(value: T | None, otherwise: T) -> T:
    return otherwise if value is None else value


def between(low: float, value: float, high: float) -> float:
    return max(low, min(value, high))


def make_plan(
    options: TrainOptions,
    data: Dataset,
    inputs: int,
    old: ModelConfig | None,
    threads: int,
    ranks: int,
) -> tuple[ModelConfig, Plan]:
    """The network and the run for `data`. The `old` network of --init keeps its shape."""
    D, V, labelled = data.tokens, len(data.counts), isinstance(data, Examples)
    cell = old.cell if old else options.cell or "lstm"
    sampled = not labelled and cell != "jordan" and V > SAMPLED_VOCABULARY
    samples = SAMPLES * (given(options.softmax, "sampled" if sampled else "full") == "sampled")
    B, window, step_tokens = _rows(options, data)

    def network(tokens: float) -> ModelConfig:
        return old or _network(options, cell, inputs, data, tokens)

    def cost(tokens: float) -> float:
        return tokens * token_cost(network(tokens), min(V, 3 * samples) if samples else V)

    # The length, in tokens with repeats, and the network that suits it.
    if options.steps:
        tokens = options.steps * step_tokens
    elif options.epochs:
        tokens = options.epochs * D
    else:
        budget, enough = _budget(options, data, threads * ranks)
        tokens = step_tokens
        while cost(tokens) < budget and tokens < enough:
            tokens *= 1.02
    steps = options.steps or max(1, math.ceil(tokens / step_tokens))
    config, epochs = network(tokens), steps * step_tokens / D
    _check_size(config, B, window)

    # The rates, and what keeps the network from learning the text by heart.
    sgd, by_heart = options.optimizer == "sgd", D < TINY and not data.valid and not labelled
    lr, input_lr = (1.0, 1.0) if sgd else _rates(config, labelled)
    scale = options.lr / lr if options.lr else 0.5 if old else 1
    exposure = epochs * config.parameters / D
    dropout = between(0, 0.065 * math.log2(exposure / 1.6), 0.4)
    if labelled:
        dropout = 0.4 if config.whole_line else 0.5
    dropout = given(options.dropout, 0 if by_heart else round(dropout, 2))
    memory = max(2, epochs / 3) * D / step_tokens  # steps in which decay shrinks by a factor e
    decay = 0.15 if labelled else between(0.02, 1 / (RATE * memory), 1)
    validation = data.valid.y.size * token_cost(config, V) / 3 if data.valid else math.inf
    return config, Plan(
        steps=steps,
        minutes=options.minutes,
        epochs=round(epochs, 2),
        batch_size=B,
        window=window,
        step_tokens=step_tokens,
        optimizer=options.optimizer or "adamw",
        lr=options.lr or lr * scale,
        input_lr=input_lr * scale,
        clip=given(options.clip, 0.5),
        dropout=dropout,
        recurrent_dropout=0 if labelled or cell == "jordan" else round(0.6 * dropout, 2),
        weight_decay=given(options.weight_decay, 0 if sgd or by_heart else round(decay, 2)),
        samples=samples,
        validations=int(between(2, VALIDATION_SHARE * cost(tokens) / validation, 20)),
        random_seed=options.random_seed or 0,
        threads=threads,
    )


def _rows(options: TrainOptions, data: Dataset) -> tuple[int, int, float]:
    """The batch size, the window and the tokens in a step. Less text takes smaller steps."""
    if isinstance(data, Examples):
        line = data.tokens / data.size
        most = min(32 if data.size < 10_000 else 64, 4_096 // line)
        B = options.batch_size or int(between(1, data.size // 16, max(2, most)))
        return B, min(data.longest, math.ceil(2 * line + data.longest / B)), B * line
    window = options.window or min(32, data.tokens)
    B = options.batch_size or 2 ** int(between(2, math.log2(data.tokens**0.5 / 11), 6))
    return B, window, B * window


def _budget(options: TrainOptions, data: Dataset, cores: int) -> tuple[float, float]:
    """The multiplications that a run may take, and the tokens past which it gains nothing."""
    if options.minutes:
        return 60 * options.minutes * _measured_speed(cores), math.inf
    millions = data.tokens / 1e6
    seconds = 180 * millions ** (0.75 if millions < 1 else 0.35) * (1 + isinstance(data, Examples))
    return SPEED * between(4, seconds, 750), max(2 * ENOUGH_EPOCHS * data.tokens, 40_000)


def _network(
    options: TrainOptions, cell: str, inputs: int, data: Dataset, tokens: float
) -> ModelConfig:
    """A longer run can fill a wider network, as far as the text has new things to teach."""
    V, labelled = len(data.counts), isinstance(data, Examples)
    large, millions = V > LARGE_VOCABULARY, min(tokens, ENOUGH_EPOCHS * data.tokens) / 1e6
    width = 128 if labelled else 120 * millions**0.4 if large else 180 * millions ** (1 / 3)
    H = options.hidden or 32 * round(between(96 if large else 64, width, 1024) / 32)
    N = given(options.embedding, H if large or labelled else 0)
    return ModelConfig(
        cell=cell,
        inputs=inputs,
        outputs=V,
        hidden=H,
        layers=options.layers or 1,
        embedding=N,
        tied=large and N == H and not labelled,
        bidirectional=labelled and options.bidirectional is not False,
        whole_line=options.task == "classify",
        initial_state=options.initial_state or "zeros",
    )


def _rates(config: ModelConfig, labelled: bool) -> tuple[float, float]:
    """AdamW's peak rates: of the other weights, and of the input table."""
    if labelled:
        return (0.003, 0.009) if config.whole_line else (0.004, 0.02)
    lr, input_lr = (0.008, 0.028) if config.embedding else (0.01, 0.1)
    return lr / 2 if CELLS[config.cell].gates == 1 else lr, input_lr  # no gates to steady it


def token_cost(config: ModelConfig, outputs: int) -> float:
    """Multiplications to train on one token. The added terms stand for all other work."""
    H, G = config.hidden, CELLS[config.cell].gates
    fed = config.shapes["W_aa"][1] * (2 if config.cell == "jordan" else 1)
    inputs = (config.embedding or min(config.inputs, 100)) + (config.layers - 1) * config.width
    recurrent = G * config.width * (config.layers * (fed + 80) + inputs)
    few_rows = 4 if config.bidirectional else 1  # whole lines make narrow, slow products
    return few_rows * (3 * (recurrent + outputs * (H + 30)) + 200_000)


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


def pace(step: int, progress: float) -> float:
    """The share of the full rates: warm up for 20 steps, hold, and fall over the last 70%."""
    return min(1, (step + 1) / 20) * between(0, (1 - progress) / 0.7, 1)
