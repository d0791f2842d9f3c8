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
from rnncli.nn.layers import SMALL_DROPOUT
from rnncli.nn.threads import blas_threads
from rnncli.options import DEFAULT_CELL, DEFAULT_CLIP, DEFAULT_OPTIMIZER
from rnncli.text.batches import Dataset, TrainingData
from rnncli.text.split import TINY
from rnncli.train_options import TrainOptions

T = TypeVar("T")

# The length of a run. A pair named RANGE is the least and the most.
SPEED = 57e9  # multiplications a second in training, on two ordinary cores
BACKEND_SPEEDS = {"numpy": 0.8, "c": 1.25}  # each as a multiple of SPEED
SECONDS, SECONDS_RANGE = 180, (4, 750)  # for a million tokens; and what a user will wait
SHORT_TEXT_POWER, LONG_TEXT_POWER = 0.75, 0.35  # time grows slower than text, most past a million
ENOUGH_EPOCHS = 12  # after which a text has little left to teach,
MOST_EPOCHS = 2 * ENOUGH_EPOCHS  # and nothing,
LEAST_TOKENS = 40_000  # unless it is so short that they make too few steps
SEARCH_GROWTH = 1.02  # the length that fits the budget is found to within 2%
MORE_TO_LEARN, MORE_TIME = 0.6, 4  # under this share of ENOUGH_EPOCHS, suggest this times as long
VALIDATION_SHARE = 0.03  # of a run's time
CACHE_SECONDS, CACHE_SHARE = 3, 0.15  # for fitting the cache, and its most of --minutes
VALIDATIONS_RANGE = 2, 20  # enough to pick the best weights, and to draw a curve

# The network.
LARGE_VOCABULARY = 400  # above this, tokens are embedded
SAMPLED_VOCABULARY = 2_500  # above this, the softmax is sampled,
SAMPLES = 400  # with this many tokens beside the batch's own,
SAMPLED_OUTPUTS = 3 * SAMPLES  # which makes about this many in all
WIDTH, WIDTH_POWER = 180, 1 / 3  # hidden units for a run of a million tokens, and their growth
LARGE_WIDTH, LARGE_WIDTH_POWER = 120, 0.4  # the same where a large vocabulary makes a unit dearer
LEAST_WIDTH, LEAST_LARGE_WIDTH = 64, 96  # the second is also the size of a token's vector
MOST_WIDTH = 1024  # a wider layer is too slow on a CPU
WIDTH_MULTIPLE = 32  # which fills the panels of a matrix product
EMBEDDING_NUMBERS = 30_000_000  # at most, so that a run of the default length fits in 1 GB

# Learning. Rates are for most weights, then for the input table, whose columns are seldom used.
SGD_RATES, EMBEDDING_RATES, ONE_HOT_RATES = (1.0, 1.0), (0.008, 0.028), (0.01, 0.1)
UNGATED_LR_SHARE = 0.5  # for a cell that has no gates to steady it
FINE_TUNING_LR_SHARE = 0.5  # so that a network keeps what it has learnt
FEW_EXAMPLES_LR_FACTOR = 4  # a set that is small enough to cross-validate makes few steps
TYPICAL_LEARNING_RATE = 0.008
WARMUP_STEPS = 20
DECAY_SHARE = 0.7  # the last part of a run, over which the learning rate falls to 0
SAFE_EXPOSURE = 1.6  # epochs times parameters for each token, up to which nothing is memorised
DROPOUT_PER_DOUBLING, MOST_DROPOUT = 0.065, 0.4  # as the exposure grows past that
SHRINK_EPOCHS, SHRINKS_IN_A_RUN = 2, 3  # weight decay forgets no faster than either of these,
SLOW_SHRINK_EPOCHS, SLOW_SHRINK_STEPS = 4, 800  # and no slower than both, or a long run memorises
WEIGHT_DECAY_RANGE = 0.02, 1  # for very long and very short texts
LARGE_DECAY_FACTOR = 2  # a new model with a large vocabulary does better with more weight decay,
LARGE_SAFE_EXPOSURE = 3.4  # and so with less dropout

# N-gram inputs.
LONGEST_NGRAM, LONGEST_LARGE_NGRAM = 6, 3  # in a large vocabulary, longer ones seldom repeat
NGRAM_TEXT = 100_000  # tokens, from which a text gets n-gram inputs
NGRAM_MIN_COUNT = 3
NGRAM_EMBEDDING = 64  # for a vocabulary that would otherwise be one-hot
NGRAM_LR_SHARE = 1 / 3  # of the input table's learning rate
NGRAM_NUMBERS, MODEL_NUMBERS = 8_000_000, 10_000_000  # in the n-grams' table, and in all the model
FEW_NGRAMS = 10_000  # a table with room for fewer is not worth its time
NGRAM_SHRINKS, LINE_NGRAM_SHRINKS = 6, 3  # in an epoch at most, or the vectors learn nothing
MOST_NGRAM_SHRINK = 0.5  # in one step, so that decay never overshoots 0

# In a long text, many narrow vectors learn more than a few wide ones, and longer n-grams repeat.
LONG_TEXT = 2_000_000  # tokens that a run reads, without repeats
NARROW_NGRAMS, NARROW_LARGE_NGRAMS = (10, 24), (4, 48)  # the longest, and the width of a vector
TOKENS_FOR_AN_NGRAM, NARROW_NUMBERS = 5, 19_200_000  # the table grows with the text, up to this

# The cost of a token. Work that is not a product is counted as the multiplications that it equals.
PASSES = 3  # each product of the forward pass has two more in the backward pass
ONE_HOT_COST, GATE_COST, OUTPUT_COST = 100, 80, 30  # a look-up, a sigmoid or tanh, and an exp
TOKEN_COST, NGRAM_COST = 200_000, 30_000  # the rest of a step, and each length of n-gram
WHOLE_LINE_SLOWDOWN = 4  # whole lines make narrow, slow products
PROBE_SIZE, PROBE_RUNS = 512, 8  # the product that --minutes times; the fastest run counts
PROBE_SHARE, CORES_POWER = 0.75, 0.8  # training is slower than that, and cores wait for each other

# The numbers that a step holds for each token, with their gradients.
NUMBERS_PER_UNIT, NUMBERS_PER_STATE, NUMBERS_PER_INPUT, OTHER_NUMBERS = 10, 4, 4, 500


@dataclass(frozen=True)
class Task:
    """A kind of prediction, with the settings that it fixes. One that is None is worked out."""

    # True if the targets are the vocabulary's own tokens, in a text that goes on from one batch
    # to the next. False if they are labels, for lines that each fit whole into a batch.
    predicts_tokens: bool
    whole_line: bool = False  # whether a line has just one target
    hidden: int | None = None
    learning_rates: tuple[float, float] | None = None  # of most weights, and of the input table
    dropout: float | None = None
    weight_decay: float | None = None
    recurrent_dropout_share: float = 0.6  # W_aa's dropout, as a share of the other dropout
    time_factor: float = 1  # multiplies the time that a default run may take


LABELLER = Task(False, hidden=128, weight_decay=0.15, recurrent_dropout_share=0, time_factor=2)
TASKS = {
    "lm": Task(predicts_tokens=True),
    "tag": replace(LABELLER, learning_rates=(0.004, 0.02), dropout=0.5),
    "classify": replace(LABELLER, whole_line=True, learning_rates=(0.003, 0.009), dropout=0.4),
}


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

    @property
    def cache_seconds(self) -> float:
        """The time that is left for fitting the cache. A very short run fits it on less text."""
        return min(CACHE_SECONDS, CACHE_SHARE * 60 * (self.minutes or math.inf))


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
            return replace(old, inputs=inputs, outputs=V, styles=len(data.styles))
        config = _config(options, task, cell, inputs, dataset, tokens)
        if data.styles:
            N = config.embedding or NGRAM_EMBEDDING
            config = replace(config, embedding=N, styles=len(data.styles))
        return _with_ngrams(options, task, dataset, config, tokens)

    def cost(tokens: float) -> float:
        return tokens * token_cost(config_for(tokens), min(V, SAMPLED_OUTPUTS) if samples else V)

    # The length of the run, in tokens with repeats, and the network that suits that length.
    if options.steps:
        tokens = options.steps * step_tokens
    elif options.epochs:
        tokens = options.epochs * dataset.tokens
    else:
        budget, enough = _budget(options, task, dataset, cell, threads * ranks)
        tokens = step_tokens
        while cost(SEARCH_GROWTH * tokens) < budget and tokens < enough:
            tokens *= SEARCH_GROWTH
    steps = options.steps or max(1, math.ceil(tokens / step_tokens))
    config, epochs = config_for(tokens), steps * step_tokens / dataset.tokens
    _check_size(config, batch_size, window)

    lr, input_lr = _learning_rates(options, task, dataset, config, fine_tuning=old is not None)
    decays_fast = V > LARGE_VOCABULARY and not old
    dropout = _dropout(options, task, dataset, config, epochs, decays_fast)
    epoch_steps = dataset.tokens / step_tokens
    shrink_epochs = _epochs_to_shrink(epochs, epoch_steps, decays_fast)
    weight_decay = _weight_decay(options, task, dataset, shrink_epochs * epoch_steps)
    ngram_decay = _ngram_decay(options, weight_decay * shrink_epochs, input_lr, epochs)
    if old:
        ngram_decay = weight_decay
    recurrent_share = 0 if cell == "jordan" else task.recurrent_dropout_share
    recurrent_dropout = round(recurrent_share * dropout, 2 if dropout >= SMALL_DROPOUT else 10)
    valid_tokens = dataset.valid.y.size if dataset.valid else math.inf
    validation = valid_tokens * token_cost(config, V) / PASSES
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
        recurrent_dropout=recurrent_dropout,
        weight_decay=weight_decay,
        samples=samples,
        validations=int(_clamp(VALIDATION_SHARE * cost(tokens) / validation, *VALIDATIONS_RANGE)),
        random_seed=options.random_seed or 0,
        threads=threads,
        ngram_weight_decay=ngram_decay if config.ngrams else 0,
    )


def lr_schedule(step: int, progress: float) -> float:
    """The share of the peak learning rate: a short warmup, a plateau, then a linear decay to 0."""
    warmup = min(1, (step + 1) / WARMUP_STEPS)
    decay = _clamp((1 - progress) / DECAY_SHARE, 0, 1)
    return warmup * decay


def _given(value: T | None, otherwise: T) -> T:
    return otherwise if value is None else value


def _clamp(value: float, low: float, high: float) -> float:
    return max(low, min(value, high))


def _budget(
    options: TrainOptions, task: Task, data: Dataset, cell: str, cores: int
) -> tuple[float, float]:
    """The multiplications that a run may take, and the tokens past which it gains nothing."""
    speedup = BACKEND_SPEEDS[choose_backend(cell).name]
    if options.minutes:
        return 60 * options.minutes * speedup * _measured_speed(cores), math.inf
    millions = data.tokens / 1e6
    power = SHORT_TEXT_POWER if millions < 1 else LONG_TEXT_POWER
    seconds = _clamp(SECONDS * millions**power * task.time_factor, *SECONDS_RANGE)
    most_epochs = MOST_EPOCHS * min(1, speedup)
    return speedup * SPEED * seconds, max(most_epochs * data.tokens, LEAST_TOKENS)


def _config(
    options: TrainOptions, task: Task, cell: str, inputs: int, data: Dataset, tokens: float
) -> ModelConfig:
    """A longer run can fill a wider network, as far as the text has new things to teach."""
    V = len(data.counts)
    large, millions = V > LARGE_VOCABULARY, min(tokens, ENOUGH_EPOCHS * data.tokens) / 1e6
    if large:
        width = LARGE_WIDTH * millions**LARGE_WIDTH_POWER
        if not (options.steps or options.epochs or options.minutes):
            width = min(width, WIDTH_MULTIPLE * (EMBEDDING_NUMBERS // (V * WIDTH_MULTIPLE)))
        width = _clamp(width, LEAST_LARGE_WIDTH, MOST_WIDTH)
    else:
        width = _clamp(WIDTH * millions**WIDTH_POWER, LEAST_WIDTH, MOST_WIDTH)
    rounded = WIDTH_MULTIPLE * round(width / WIDTH_MULTIPLE)
    H = options.hidden or task.hidden or rounded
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
        multi_label=bool(options.multi_label),
        initial_state=options.initial_state or "zeros",
    )


def _with_ngrams(
    options: TrainOptions, task: Task, data: Dataset, config: ModelConfig, tokens: float
) -> ModelConfig:
    """The network with n-gram inputs, where they pay. `ngram_count` is the most that it may get."""
    large, read = config.outputs > LARGE_VOCABULARY, round(min(tokens, data.tokens))
    embedded = replace(config, embedding=config.embedding or NGRAM_EMBEDDING)
    if read < LONG_TEXT:
        longest, width = options.ngrams or (LONGEST_LARGE_NGRAM if large else LONGEST_NGRAM), 0
        numbers = (
            NGRAM_NUMBERS
            if options.ngrams
            else min(NGRAM_NUMBERS, MODEL_NUMBERS - embedded.parameters)
        )
        room = numbers // (embedded.embedding + longest)  # each has a vector, and its tokens' ids
    else:
        longest, width = NARROW_LARGE_NGRAMS if large else NARROW_NGRAMS
        longest, room = (
            options.ngrams or longest,
            min(read // TOKENS_FOR_AN_NGRAM, NARROW_NUMBERS // width),
        )
    is_wanted = task.predicts_tokens and 0 not in (options.ngrams, options.embedding)
    is_wanted &= config.cell != "jordan" and data.tokens >= NGRAM_TEXT and room >= FEW_NGRAMS
    if not (options.ngrams or is_wanted):
        return config
    width = width if width < embedded.embedding else 0
    return replace(embedded, ngrams=longest, ngram_count=room, ngram_width=width)


def _learning_rates(
    options: TrainOptions, task: Task, data: Dataset, config: ModelConfig, fine_tuning: bool
) -> tuple[float, float]:
    """The peak learning rates: of most weights, and of the input table."""
    if options.optimizer == "sgd":
        lr, input_lr = SGD_RATES
    elif task.learning_rates:
        lr, input_lr = task.learning_rates
        if data.folds and CELLS[config.cell].gates > 1:
            lr, input_lr = FEW_EXAMPLES_LR_FACTOR * lr, FEW_EXAMPLES_LR_FACTOR * input_lr
    else:
        lr, input_lr = EMBEDDING_RATES if config.embedding else ONE_HOT_RATES
        if CELLS[config.cell].gates == 1:
            lr *= UNGATED_LR_SHARE
    if options.lr:
        if math.isinf(input_lr * (options.lr / lr)):
            raise RnncliError(f"--lr {options.lr:g} is far too large. The usual rate is {lr:g}.")
        return options.lr, input_lr * (options.lr / lr)
    share = FINE_TUNING_LR_SHARE if fine_tuning else 1
    return share * lr, share * input_lr


def _dropout(
    options: TrainOptions,
    task: Task,
    data: Dataset,
    config: ModelConfig,
    epochs: float,
    decays_fast: bool,
) -> float:
    """More epochs, and more parameters for each token, make it easier to memorise the text."""
    exposure = epochs * replace(config, ngrams=0).parameters / data.tokens
    safe = LARGE_SAFE_EXPOSURE if decays_fast else SAFE_EXPOSURE
    rate = DROPOUT_PER_DOUBLING * math.log2(exposure / safe)
    rule = 0 if is_learnt_by_heart(data) else round(_clamp(rate, 0, MOST_DROPOUT), 2)
    return _given(options.dropout, _given(task.dropout, rule))


def _weight_decay(options: TrainOptions, task: Task, data: Dataset, steps: float) -> float:
    """Enough to shrink a weight by a factor of e in that many steps."""
    decay = _clamp(1 / (TYPICAL_LEARNING_RATE * steps), *WEIGHT_DECAY_RANGE)
    rule = 0 if is_learnt_by_heart(data) else round(decay, 2)
    default = 0 if options.optimizer == "sgd" else _given(task.weight_decay, rule)
    return _given(options.weight_decay, default)


def _epochs_to_shrink(epochs: float, epoch_steps: float, decays_fast: bool) -> float:
    """How long the weight decay takes to shrink a weight by a factor of e."""
    usual = max(SHRINK_EPOCHS, epochs / SHRINKS_IN_A_RUN)
    slowest = max(SLOW_SHRINK_EPOCHS, SLOW_SHRINK_STEPS / epoch_steps)
    return min(usual / LARGE_DECAY_FACTOR if decays_fast else usual, slowest)


def _ngram_decay(options: TrainOptions, once: float, input_lr: float, epochs: float) -> float:
    """The n-grams' weight decay, which is far stronger than that of the other weights.

    A rare n-gram's vector could memorise the few places where it occurs. So in a run of n epochs
    it shrinks by a factor of e about n times in each epoch, up to a limit. `once` is the weight
    decay that would do so once in each epoch.
    """
    shrinks = min(epochs, LINE_NGRAM_SHRINKS if options.lines else NGRAM_SHRINKS)
    most = MOST_NGRAM_SHRINK / (NGRAM_LR_SHARE * input_lr or 1)
    return round(min(shrinks * once, most), 2)


def is_learnt_by_heart(data: Dataset) -> bool:
    """Whether the text is so short that the model is meant to learn it by heart."""
    return data.tokens < TINY and not data.valid


def token_cost(config: ModelConfig, outputs: int) -> float:
    """Multiplications to train on one token, with all other work counted as such."""
    H, G = config.hidden, CELLS[config.cell].gates
    fed = config.shapes["W_aa"][1] * (2 if config.cell == "jordan" else 1)  # its loop has W_ya
    first = config.embedding or min(config.inputs, ONE_HOT_COST)
    inputs = first + (config.layers - 1) * config.width
    recurrent = G * config.width * (config.layers * (fed + GATE_COST) + inputs)
    slowdown = WHOLE_LINE_SLOWDOWN if config.bidirectional else 1
    other_work = TOKEN_COST + NGRAM_COST * config.recent_tokens
    return slowdown * (PASSES * (recurrent + outputs * (H + OUTPUT_COST)) + other_work)


def _measured_speed(cores: int) -> float:
    """SPEED on this machine, from the time of one kind of matrix product."""
    W, times = np.ones((PROBE_SIZE, PROBE_SIZE), np.float32), []
    with blas_threads(1):
        for _ in range(PROBE_RUNS):
            start = time.perf_counter()
            W @ W
            times.append(time.perf_counter() - start)
    return PROBE_SHARE * math.pow(cores, CORES_POWER) * PROBE_SIZE**3 / min(times)


def _check_size(config: ModelConfig, B: int, window: int) -> None:
    if config.parameters > limits.PARAMETERS:
        raise RnncliError(
            f"That network has {config.parameters:,} parameters, past the limit of "
            f"{limits.PARAMETERS:,}. Lower --hidden, --layers, --embedding or --max-size."
        )
    per_layer = NUMBERS_PER_UNIT * config.hidden + NUMBERS_PER_STATE * config.state_size
    per_token = len(config.all_prefixes) * per_layer + NUMBERS_PER_INPUT * config.embedding
    if B * window * (per_token + OTHER_NUMBERS) > limits.WINDOW_NUMBERS:
        raise RnncliError(
            f"A step of {B:,} rows by {window:,} tokens would hold over "
            f"{limits.WINDOW_NUMBERS:,} numbers. Lower --batch-size, --window or --hidden."
        )


def more_time_would_help(model: ModelData, seconds: float) -> int:
    """Minutes to suggest if the text has more to teach and the last validation was the best."""
    losses = [point.valid_loss for point in model.history if point.valid_loss is not None]
    enough = MORE_TO_LEARN * ENOUGH_EPOCHS * model.training["corpus_tokens"]
    would_help = model.training["tokens"] < enough and losses and losses[-1] == min(losses)
    return math.ceil(MORE_TIME * seconds / 60) if would_help else 0
