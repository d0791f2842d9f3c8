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
from rnncli.model import ModelData
from rnncli.nn.architecture import Architecture
from rnncli.nn.cells import CELLS
from rnncli.nn.cores import blas_threads
from rnncli.options import TrainOptions
from rnncli.text.batches import Dataset
from rnncli.text.corpus import TINY
from rnncli.text.examples import Examples

T = TypeVar("T")

LARGE_VOCABULARY = 400  # above this, tokens are embedded
SAMPLED_VOCABULARY = 2_000  # above this, the softmax is sampled
ENOUGH_EPOCHS = 12
SPEED = 40e9  # multiplications a second in a training step, on two ordinary cores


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
    table_decay: float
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
    shape: Architecture | None,
    threads: int,
    ranks: int,
) -> tuple[Architecture, Plan]:
    """The network and the run for `data`. A `shape` that is given (by --init) is kept."""
    D, V, labelled = data.tokens, len(data.counts), isinstance(data, Examples)
    cell = shape.cell if shape else options.cell or "lstm"
    sampled = not labelled and cell != "jordan" and V > SAMPLED_VOCABULARY
    samples = 400 if given(options.softmax, "sampled" if sampled else "full") == "sampled" else 0

    # The rows of a step.
    if isinstance(data, Examples):
        window, B = data.longest, options.batch_size or int(between(1, data.size // 8, 32))
        step_tokens = B * D / data.size
    else:
        window = options.window or min(32, D)
        B = options.batch_size or 2 ** int(between(2, math.log2(D**0.5 / 12), 6))
        step_tokens = B * window

    def network(tokens: float) -> Architecture:
        return shape or _network(options, cell, inputs, V, labelled, D, tokens)

    def cost(tokens: float) -> float:
        return tokens * token_cost(network(tokens), min(V, samples + 900) if samples else V)

    # The length: tokens to train on, with repeats.
    if options.steps or options.epochs:
        tokens = options.steps * step_tokens if options.steps else given(options.epochs, 0) * D
    else:
        if options.minutes:
            budget = 60 * options.minutes * _measured_speed(threads * ranks)
        else:
            budget = SPEED * between(3, 180 * (D / 1e6) ** (0.75 if D < 1e6 else 0.35), 800)
        tokens = step_tokens
        enough = math.inf if options.minutes else _useful_tokens(D, V, labelled)
        while cost(tokens * 1.02) < budget and tokens < enough:
            tokens *= 1.02
    steps = options.steps or max(1, math.ceil(tokens / step_tokens))
    epochs = steps * step_tokens / D
    chosen = network(tokens)
    _check_size(chosen, B, window)

    # The more often the text comes round, the more it must be kept from being memorised.
    large = chosen.embedding > 0
    by_heart = D < TINY and data.valid is None and not labelled
    repeats = max(0, math.log2(max(epochs, 1) / (1.5 if large else 3)))
    dropout = 0 if by_heart else 0.4 if labelled else min(0.5, (0.1 if large else 0.08) * repeats)
    dropout = given(options.dropout, round(dropout, 2))
    sgd = options.optimizer == "sgd"
    lr = (
        1.0
        if sgd
        else 0.003
        if cell in ("elman", "jordan") or labelled
        else 0.006
        if large
        else 0.01
    )
    lr = options.lr or lr * (0.5 if shape else 1)
    validation = len(data.valid.y.flat) * token_cost(chosen, V) / 3 if data.valid else math.inf
    return chosen, Plan(
        steps=steps,
        minutes=options.minutes,
        epochs=round(epochs, 2),
        batch_size=B,
        window=window,
        step_tokens=step_tokens,
        optimizer=options.optimizer or "adamw",
        lr=lr,
        input_lr=lr * (1 if sgd else 3 if large else 10),
        clip=given(options.clip, 0.5),
        dropout=dropout,
        recurrent_dropout=0 if labelled or cell == "jordan" else round(0.6 * dropout, 2),
        weight_decay=given(options.weight_decay, 0 if sgd or by_heart else 0.15),
        table_decay=0.3,
        samples=samples,
        validations=int(between(2, 0.04 * cost(tokens) / validation, 20)),
        random_seed=options.random_seed or 0,
        threads=threads,
    )


def _useful_tokens(D: int, V: int, labelled: bool) -> float:
    """How long a run can be before it only memorises the text."""
    return max(D * (12 if labelled or V > LARGE_VOCABULARY else 20), 60_000)


def _network(
    options: TrainOptions, cell: str, inputs: int, V: int, labelled: bool, D: int, tokens: float
) -> Architecture:
    """A longer run can fill a wider network, as far as the text has new things to teach."""
    large = V > LARGE_VOCABULARY
    useful = min(tokens, 12 * D)
    wide = 200 * (useful / 3.5e6) ** 0.4 if large else 256 * (useful / 2.7e6) ** 0.33
    H = options.hidden or (128 if labelled else 32 * round(between(64, wide, 1024) / 32))
    N = given(options.embedding, H if large or labelled else 0)
    return Architecture(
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


def token_cost(shape: Architecture, outputs: int) -> float:
    """Multiplications to train on one token. The added terms stand for all other work."""
    H, G = shape.hidden, CELLS[shape.cell].gates
    fed = shape.shapes["W_aa"][1] * (2 if shape.cell == "jordan" else 1)
    inputs = (shape.embedding or min(shape.inputs, 100)) + (shape.layers - 1) * shape.width
    recurrent = G * shape.width * (shape.layers * (fed + 80) + inputs)
    return 3 * (recurrent + outputs * (H + 30)) + 40_000


def _measured_speed(threads: int) -> float:
    """SPEED on this machine, from the time of one kind of matrix product."""
    W, times = np.ones((512, 512), np.float32), []
    with blas_threads(1):
        for _ in range(8):
            start = time.perf_counter()
            W @ W
            times.append(time.perf_counter() - start)
    return 0.55 * math.pow(threads, 0.8) * 512**3 / min(times)


def _check_size(shape: Architecture, B: int, window: int) -> None:
    if shape.parameters > limits.PARAMETERS:
        raise RnncliError(
            f"That network has {shape.parameters:,} parameters, past the limit of "
            f"{limits.PARAMETERS:,}. Lower --hidden, --layers, --embedding or --max-size."
        )
    per_token = shape.layers * len(shape.directions) * (10 * shape.hidden + 4 * shape.state_size)
    if B * window * (per_token + 4 * shape.embedding + 500) > limits.WINDOW_NUMBERS:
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
