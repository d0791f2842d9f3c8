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

PLANNED = "from the corpus"


@dataclass(frozen=True)
class ReadOptions(Options):
    """How files are read. Every command that reads text takes these."""

    format: str | None = option(
        get_args(FormatName), "The files' format.", "Input", shown="by name"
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
    skip_bad: bool = option(bool, "Pass over malformed records, and count them.", "Input", False)
    encoding: str = option(
        str, "How the files are encoded.", "Input", DEFAULT_ENCODING, metavar="NAME"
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

    level: str | None = option(get_args(Level), "What a token is.", "Text", shown="char")
    pretokenized: bool | None = option(bool, "Words are already split by spaces.", "Text")
    min_count: int | None = option(int, "Read rarer tokens as <UNK>.", "Text", low=1, shown="1")
    max_size: int | None = option(int, "Keep at most this many tokens.", "Text", low=3)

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

    lines: bool | None = option(bool, "Each line stands alone: names, poems.", "Text")
    vocab: FilePath | None = option(os.PathLike, "Use this file from build-vocab.", "Text")
    valid: FilePath | None = option(os.PathLike, "Validate on this file.", "Text")
    valid_fraction: float | None = option(
        float, "Hold out this share; 0 for none.", "Text", high=1, open="high", shown="0.05, capped"
    )

    minutes: float | None = option(float, "Train for this long.", "Length", open="low")
    epochs: float | None = option(
        float, "Pass over the text this often.", "Length", open="low", high=1_000_000
    )
    steps: int | None = option(int, "Update the weights this often.", "Length", low=1)

    cell: str | None = option(
        get_args(CellName), "The recurrent cell.", "Network", shown=DEFAULT_CELL
    )
    hidden: int | None = option(
        int, "Units in a layer.", "Network", low=1, high=limits.UNITS, shown=PLANNED
    )
    layers: int | None = option(
        int, "Stacked layers.", "Network", low=1, high=limits.LAYERS, shown="1"
    )
    embedding: int | None = option(
        int, "Size of a token's vector; 0 is one-hot.", "Network", high=limits.UNITS, shown=PLANNED
    )
    ngrams: int | None = option(
        int,
        "The longest run of tokens that gets an input vector of its own; 0 turns them off.",
        "Network",
        high=limits.NGRAM,
        shown=PLANNED,
    )
    initial_state: str | None = option(
        get_args(InitialState), "What a<0> is.", "Network", shown="zeros"
    )

    task: str | None = option(
        get_args(TaskName),
        "Predict the next token, a tag for each token, or a label for each line.",
        "Labels",
        shown="lm",
    )
    bidirectional: bool | None = option(
        bool, "Read a line from both ends.", "Labels", shown="on", negatable=True
    )

    window: int | None = option(
        int, "Time steps that a gradient flows back.", "Learning", low=1, shown="32 or 64"
    )
    batch_size: int | None = option(int, "Rows in a step.", "Learning", low=1, shown=PLANNED)
    optimizer: str | None = option(
        get_args(OptimizerName),
        "How a gradient moves the weights.",
        "Learning",
        shown=DEFAULT_OPTIMIZER,
    )
    lr: float | None = option(
        float,
        "Peak learning rate of W_aa; the others scale with it.",
        "Learning",
        open="low",
        high=math.inf,
        shown=PLANNED,
    )
    clip: float | None = option(
        float, "Largest gradient norm; 0 for any.", "Learning", shown=str(DEFAULT_CLIP)
    )
    dropout: float | None = option(
        float, "Share of units dropped in training.", "Learning", high=1, open="high", shown=PLANNED
    )
    weight_decay: float | None = option(
        float, "Pull of the weights towards 0.", "Learning", shown=PLANNED
    )
    softmax: str | None = option(
        get_args(SoftmaxName), "Sampled is faster on many tokens.", "Learning", shown=PLANNED
    )

    resume: bool = option(bool, "Go on with a run that was stopped.", "Run", False)
    init: FilePath | None = option(
        os.PathLike, "Fine-tune this model on the text.", "Run", metavar="MODEL"
    )
    force: bool = option(bool, "Overwrite the output, or an unfinished run.", "Run", False)
    random_seed: int | None = option(
        int, "Seed of the random generator.", "Run", high=2**128, shown="0"
    )
    threads: int | None = option(int, "Cores to use.", "Run", low=1, high=256, shown="all, up to 8")
    mpi: bool = option(bool, "Share each batch among mpiexec's ranks.", "Run", False)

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
        int, "New tokens to write.", "Text", shown=f"{DEFAULT_LENGTH}, or a whole line"
    )
    count: int = option(int, "Samples to write.", "Text", 1, low=1, short="-n")

    temperature: float | None = option(
        float,
        "Lower is safer; 0 is greedy.",
        "Randomness",
        high=1_000_000,
        shown=f"{DEFAULT_TEMPERATURE}; 1 with --next",
    )
    top_k: int | None = option(
        int, "Choose among the K likeliest tokens.", "Randomness", low=1, high=math.inf, metavar="K"
    )
    top_p: float | None = option(
        float,
        "Choose among the likeliest that add up to P.",
        "Randomness",
        high=1,
        open="low",
        metavar="P",
    )
    random_seed: int | None = option(
        int, "Seed of the random generator.", "Randomness", high=2**128, shown="fresh"
    )

    stop: Sequence[str] = option(
        list, r"End before this text; \n is a line end. Repeatable.", "Steering", (), metavar="TEXT"
    )
    no_repeat: int | None = option(
        int, "Write no run of N tokens twice.", "Steering", low=1, high=1_000
    )
    novel: bool = option(bool, "Only lines that are not in the corpus.", "Steering", False)
    template: str | None = option(
        str, r"Fill each _ with a token; \_ is an underscore.", "Steering", metavar="TEXT"
    )
    pattern: str | None = option(
        str, "Write text that matches this regular expression.", "Steering", metavar="REGEX"
    )
    beam: int | None = option(
        int, "Search for the N likeliest continuations.", "Steering", low=1, high=10_000
    )
    next: int | None = option(
        int, "Show the K likeliest next tokens.", "Steering", low=1, high=math.inf, metavar="K"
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

    json: bool = option(bool, "Write JSON, one object a line.", "Output", False)
    header: bool = option(bool, "Name the columns of TSV.", "Output", False)
    force: bool = option(bool, "Overwrite a file, and keep no numbered copy.", "Output", False)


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
        os.PathLike, "Only make the rewrites in this file: from, a tab, and to.", "Edits"
    )
    error_rate: float | None = option(
        float,
        "The share of letters that are wrong. Higher makes more fixes.",
        "Search",
        open="low",
        high=0.5,
        shown=str(DEFAULT_ERROR_RATE),
    )
    beam: int = option(
        int, "Versions of a line to keep at a time.", "Search", 12, low=1, high=1_000
    )
    threads: int | None = same_as(TrainOptions, "threads", "Search")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.insert == "":
            raise UsageError("--insert needs at least one character.")
        if self.map is None:  # the other edits cost next to nothing
            self.exclude("error_rate", "insert", "accents")
