"""The options of `train`, and those that it shares with `build-vocab`."""

import math
import os
from dataclasses import dataclass
from typing import get_args

from rnncli import limits
from rnncli.errors import UsageError
from rnncli.options import (
    DEFAULT_CELL,
    DEFAULT_CLIP,
    DEFAULT_OPTIMIZER,
    LABEL_OPTIONS,
    CellName,
    FilePath,
    InitialState,
    Level,
    OptimizerName,
    PredictOptions,
    ReadOptions,
    SoftmaxName,
    TaskName,
    TrainPrecision,
    option,
    same_as,
)

PLANNED = "chosen to suit the text"


@dataclass(frozen=True)
class TextOptions(ReadOptions):
    """How text is read and split into tokens. `build-vocab` and `train` take these."""

    level: str | None = option(
        get_args(Level),
        "Read the text as characters, as words, or as pieces of words.",
        "Text",
        shown="char",
    )
    pretokenized: bool | None = option(
        bool, "Split the text into words at its spaces, and nowhere else.", "Text"
    )
    min_count: int | None = option(
        int,
        "Read a token as <UNK>, the unknown token, if it occurs fewer than N times.",
        "Text",
        low=1,
        shown="1",
    )
    max_size: int | None = option(
        int, "Keep only the N most frequent tokens in the vocabulary.", "Text", low=3
    )

    @property
    def token_level(self) -> str:
        """The level that these options come to."""
        return self.level or ("word" if self.pretokenized else "char")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.pretokenized and self.level in ("char", "subword"):
            raise UsageError(f"--pretokenized does not go with --level {self.level}.")
        if self.level == "subword":
            self.refuse("--level subword, which has no unknown tokens", "min_count")
            if self.max_size and self.max_size < limits.LEAST_SUBWORDS:
                raise UsageError(
                    f"--max-size must be at least {limits.LEAST_SUBWORDS} for --level subword, "
                    "to hold the 256 bytes."
                )


@dataclass(frozen=True)
class TrainOptions(TextOptions):
    """What `train` learns from, the network that it builds, and how it trains it."""

    lines: bool | None = option(
        bool, "Learn each line by itself, as for a list of names or poems.", "Text"
    )
    vocab: FilePath | None = option(
        os.PathLike, "Use this vocabulary, which build-vocab has made.", "Text"
    )
    valid: FilePath | None = option(
        os.PathLike,
        "Measure progress on this file, and not on a part of the training text.",
        "Text",
    )
    valid_fraction: float | None = option(
        float,
        "Set this share of the text aside to measure progress on. With 0, all of it is trained on.",
        "Text",
        high=1,
        open="high",
        shown="0.05, up to 20,000 tokens",
    )

    minutes: float | None = option(float, "Train for this many minutes.", "Length", open="low")
    epochs: float | None = option(
        float,
        "Train until the whole text has been read X times.",
        "Length",
        open="low",
        high=1_000_000,
    )
    steps: int | None = option(
        int, "Train for N steps. Each step updates the weights once.", "Length", low=1
    )

    cell: str | None = option(
        get_args(CellName), "The kind of recurrent network.", "Network", shown=DEFAULT_CELL
    )
    hidden: int | None = option(
        int,
        "The number of hidden units in each layer.",
        "Network",
        low=1,
        high=limits.UNITS,
        shown=PLANNED,
    )
    layers: int | None = option(
        int, "The number of recurrent layers.", "Network", low=1, high=limits.LAYERS, shown="1"
    )
    embedding: int | None = option(
        int,
        "The size of each token's input vector. With 0, the input is one-hot.",
        "Network",
        high=limits.UNITS,
        shown=PLANNED,
    )
    ngrams: int | None = option(
        int,
        "Give each frequent run of up to N tokens an input vector of its own. 0 turns this off.",
        "Network",
        high=limits.NGRAM,
        shown=PLANNED,
    )
    initial_state: str | None = option(
        get_args(InitialState),
        "The hidden state a<0>, from which each text is read.",
        "Network",
        shown="zeros",
    )

    task: str | None = option(
        get_args(TaskName),
        "Predict the next token, a tag for each token, or a label for each line.",
        "Labels",
        shown="lm",
    )
    bidirectional: bool | None = option(
        bool,
        "Let a tagger or a classifier read each line from both ends.",
        "Labels",
        shown="on",
        negatable=True,
    )

    window: int | None = option(
        int,
        "The number of time steps that the gradient flows back through.",
        "Learning",
        low=1,
        shown="32 or 64",
    )
    batch_size: int | None = option(
        int, "The number of sequences that each step trains on.", "Learning", low=1, shown=PLANNED
    )
    optimizer: str | None = option(
        get_args(OptimizerName),
        "The rule that updates the weights.",
        "Learning",
        shown=DEFAULT_OPTIMIZER,
    )
    lr: float | None = option(
        float,
        "The highest learning rate of the recurrent weights. The input vectors' rate changes "
        "in proportion.",
        "Learning",
        open="low",
        high=math.inf,
        shown=PLANNED,
    )
    clip: float | None = option(
        float,
        "Scale the gradient down if its norm is above X. 0 turns this off.",
        "Learning",
        shown=str(DEFAULT_CLIP),
    )
    dropout: float | None = option(
        float,
        "The share of units that are set to 0 at random during training.",
        "Learning",
        high=1,
        open="high",
        shown=PLANNED,
    )
    weight_decay: float | None = option(
        float, "How strongly each step pulls the weights towards 0.", "Learning", shown=PLANNED
    )
    softmax: str | None = option(
        get_args(SoftmaxName),
        "A sampled softmax trains faster when the vocabulary is large.",
        "Learning",
        shown=PLANNED,
    )

    resume: bool = option(bool, "Continue a run that was stopped.", "Run", False)
    init: FilePath | None = option(
        os.PathLike,
        "Start from this model, and train it further on the text.",
        "Run",
        metavar="MODEL",
    )
    force: bool = option(
        bool, "Overwrite the output file, or discard an unfinished run.", "Run", False
    )
    random_seed: int | None = option(
        int, "The seed for the random numbers.", "Run", high=2**128, shown="0"
    )
    threads: int | None = same_as(PredictOptions, "threads", "Run")
    mpi: bool = option(
        bool, "Share the work among the processes that mpiexec has started.", "Run", False
    )
    precision: str | None = option(
        get_args(TrainPrecision),
        "The type that products take as input. Sums and weights are always float32. auto takes "
        "bfloat16 on a processor where it is known to be faster.",
        "Run",
        shown="auto",
    )
    cache: bool | None = option(
        bool,
        "Give a language model a cache, by which it remembers the text that it is reading.",
        "Network",
        shown="on if it helps",
        negatable=True,
    )
    quantize: bool | None = option(
        bool,
        "Save the n-grams' vectors in 4 bits a number, which makes the file much smaller. "
        "Otherwise they stay in float32.",
        "Run",
        shown="on",
        negatable=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse_with("minutes", "epochs", "steps")
        self.refuse_with("epochs", "steps")
        self.refuse_with("valid", "valid_fraction")
        if self.ngrams == 1:
            raise UsageError("--ngrams must be at least 2, or 0 to turn the n-grams off.")
        if self.ngrams and self.embedding == 0:
            raise UsageError("--ngrams does not go with --embedding 0, whose input is one-hot.")
        if self.vocab is not None:
            self.refuse("--vocab, which fixes the tokens", "min_count", "max_size", "init")
        if (self.batch_size or 1) * (self.window or 1) > limits.STEP_TOKENS:
            raise UsageError(
                f"--batch-size times --window is past the limit of {limits.STEP_TOKENS:,} tokens."
            )

    def check_task(self) -> None:
        """Refuse what makes no sense for the task, once that is known."""
        task = f"--task {self.task}"
        if self.task == "lm":
            self.refuse(task, *(name for name in LABEL_OPTIONS if name != "label_column"))
            if self.label_column is not None and self.embedding == 0:
                raise UsageError("--label-column needs an embedding, so leave out --embedding 0.")
            if self.bidirectional:
                raise UsageError(
                    "--bidirectional needs --task: a language model must not look ahead."
                )
            if self.cell == "jordan" and (self.softmax == "sampled" or (self.layers or 1) > 1):
                what = (
                    "--softmax sampled" if self.softmax == "sampled" else f"--layers {self.layers}"
                )
                raise UsageError(
                    f"{what} does not go with --cell jordan, "
                    "one layer that feeds back the full softmax."
                )
            return
        self.refuse(f"{task}, which reads whole lines", "window", "cache")
        if self.task == "tag":
            self.refuse(task, "multi_label", "label_separator")
        if self.label_separator and not self.multi_label:
            raise UsageError("--label-separator needs --multi-label.")
        if self.ngrams:
            raise UsageError(f"--ngrams does not go with {task}, which chooses its own features.")
        if self.cell == "jordan" or self.softmax == "sampled":
            what = "--cell jordan" if self.cell == "jordan" else "--softmax sampled"
            raise UsageError(f"{what} does not go with {task}: it is for language models.")
