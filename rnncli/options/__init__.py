"""Every option of training, sampling and evaluation, declared once for the command line and Python.

An option that is None was not given, and is worked out from the corpus or the model. Those of
`eval` are in `evaluation.py`.
"""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from rnncli import limits
from rnncli.errors import UsageError
from rnncli.options.declare import Options, option, same_as

FilePath = str | os.PathLike[str]

FormatName = Literal["text", "jsonl", "json", "csv", "tsv", "fasttext", "conll", "conllu"]
EncodingErrors = Literal["strict", "replace"]
Level = Literal["char", "word", "subword"]
CellName = Literal["lstm", "gru", "elman", "jordan"]
InitialState = Literal["zeros", "random"]
TaskName = Literal["lm", "tag", "classify"]
OptimizerName = Literal["adamw", "sgd"]
SoftmaxName = Literal["full", "sampled"]

# The help quotes these defaults, and the code that applies them reads them from here.
DEFAULT_MODEL_PATH = "model.npz"
DEFAULT_ONNX_PATH = "model.onnx"
DEFAULT_ENCODING = "utf-8-sig"
DEFAULT_CELL: CellName = "lstm"
DEFAULT_OPTIMIZER: OptimizerName = "adamw"
DEFAULT_WINDOW = 32
DEFAULT_CLIP = 0.5
DEFAULT_TEMPERATURE = 0.8
DEFAULT_LENGTH = 300
DEFAULT_ERROR_RATE = 0.03

PLANNED = "chosen to suit the text"


@dataclass(frozen=True)
class ReadOptions(Options):
    """How files are read. Every command that reads text takes these."""

    format: str | None = option(
        get_args(FormatName), "The format of the files.", "Input", shown="from each file's name"
    )
    field: str | None = option(
        str,
        "The key or column that holds the text: its name, or its number from 1.",
        "Input",
        metavar="NAME",
    )
    text_column: str | None = option(str, "Another name for --field.", "Input", metavar="NAME")
    label_column: str | None = option(
        str, "The key or column that holds the label or the tag.", "Input", metavar="NAME"
    )
    skip_bad: bool = option(
        bool, "Skip malformed records, and say how many there were.", "Input", False
    )
    encoding: str = option(
        str,
        "The encoding of the files, such as cp950 for Big5.",
        "Input",
        DEFAULT_ENCODING,
        metavar="NAME",
    )
    encoding_errors: str = option(
        get_args(EncodingErrors),
        "Whether a byte that is not text is an error, or is read as U+FFFD.",
        "Input",
        "strict",
    )

    def __post_init__(self) -> None:
        if self.field != self.text_column:
            self.exclude("field", "text_column")
        if self.format in ("text", "fasttext"):
            self.refuse(f"--format {self.format}", "field", "text_column", "label_column")

    @property
    def text_field(self) -> str | None:
        """The key or column that holds the text, under either name of its option."""
        return self.text_column if self.field is None else self.field

    @property
    def reads_records(self) -> bool:
        """Whether text without labels comes as records. Otherwise it is plain text."""
        return self.text_field is not None or self.format not in (None, "text")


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
    threads: int | None = option(
        int, "The number of CPU cores to use.", "Run", low=1, high=256, shown="all, up to 8"
    )
    mpi: bool = option(
        bool, "Share the work among the processes that mpiexec has started.", "Run", False
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.exclude("minutes", "epochs", "steps")
        self.exclude("epochs", "steps")
        self.exclude("valid", "valid_fraction")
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


@dataclass(frozen=True)
class SampleOptions(Options):
    """How much text `sample` writes, and how it chooses each token."""

    length: int | None = option(
        int,
        "The number of new tokens to write.",
        "Text",
        shown=f"{DEFAULT_LENGTH}, or a whole line",
    )
    count: int = option(int, "The number of samples to write.", "Text", 1, low=1, short="-n")

    temperature: float | None = option(
        float,
        "A lower value gives safer text, and a higher one gives more varied text. 0 always "
        "takes the likeliest token.",
        "Randomness",
        high=1_000_000,
        shown=f"{DEFAULT_TEMPERATURE}; 1 with --next",
    )
    top_k: int | None = option(
        int,
        "Choose only among the K likeliest tokens.",
        "Randomness",
        low=1,
        high=math.inf,
        metavar="K",
    )
    top_p: float | None = option(
        float,
        "Choose only among the likeliest tokens whose probabilities add up to P.",
        "Randomness",
        high=1,
        open="low",
        metavar="P",
    )
    random_seed: int | None = option(
        int,
        "The seed for the random numbers.",
        "Randomness",
        high=2**128,
        shown="a new one each time",
    )

    stop: Sequence[str] = option(
        list,
        r"End the sample before this text, where \n is a line end. You can give several.",
        "Steering",
        (),
        metavar="TEXT",
    )
    no_repeat: int | None = option(
        int, "Never write the same N tokens in a row twice.", "Steering", low=1, high=1_000
    )
    novel: bool = option(
        bool, "Write only lines that the training text does not have.", "Steering", False
    )
    template: str | None = option(
        str,
        r"Write this text, with a token in place of each _. For an underscore, type \_.",
        "Steering",
        metavar="TEXT",
    )
    pattern: str | None = option(
        str, "Write text that matches this regular expression.", "Steering", metavar="REGEX"
    )
    beam: int | None = option(
        int,
        "Search for the N likeliest texts, instead of drawing at random.",
        "Steering",
        low=1,
        high=10_000,
    )
    next: int | None = option(
        int,
        "Show the K likeliest next tokens, and write no text.",
        "Steering",
        low=1,
        high=math.inf,
        metavar="K",
    )

    def __post_init__(self) -> None:
        self.exclude("next", "length", "count", "stop", "novel", "template", "beam")
        self.exclude("pattern", "template", "stop", "next")
        if self.beam:
            self.refuse("--beam, which is not random", "count", "temperature", "top_k", "top_p")
        if self.template is not None:
            self.refuse("--template, which sets the length", "length")


@dataclass(frozen=True)
class OutputOptions(Options):
    """How a command writes its results. Several commands share these flags."""

    json: bool = option(bool, "Write JSON, with one object on each line.", "Output", False)
    header: bool = option(
        bool, "In a pipe or a file, write the columns' names first.", "Output", False
    )
    force: bool = option(
        bool, "Overwrite the output file, and do not keep a copy of the old one.", "Output", False
    )


@dataclass(frozen=True)
class LabelOptions(ReadOptions):
    """How `label` reads and splits its text."""

    pretokenized: bool = option(bool, "Split a tagger's text at spaces only.", "Options", False)
    threads: int | None = same_as(TrainOptions, "threads", "Options")


@dataclass(frozen=True)
class CorrectOptions(ReadOptions):
    """Which edits `correct` may make, and how hard it searches."""

    insert: str | None = option(
        str, "Only add these characters, such as punctuation or a space.", "Edits", metavar="TEXT"
    )
    accents: bool = option(bool, "Only restore accents.", "Edits", False)
    map: FilePath | None = option(
        os.PathLike,
        "Only make the replacements in this file. Each line has a text, a tab and its replacement.",
        "Edits",
    )
    error_rate: float | None = option(
        float,
        "The share of letters that you expect to be wrong. A higher value makes more changes.",
        "Search",
        open="low",
        high=0.5,
        shown=str(DEFAULT_ERROR_RATE),
    )
    beam: int = option(
        int,
        "The number of versions of a line that the search keeps.",
        "Search",
        12,
        low=1,
        high=1_000,
    )
    threads: int | None = same_as(TrainOptions, "threads", "Search")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.insert == "":
            raise UsageError("--insert needs at least one character.")
        if self.map is None:  # the other edits cost next to nothing
            self.exclude("error_rate", "insert", "accents")
