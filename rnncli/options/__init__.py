"""Every option is declared once, for both the command line and Python.

This file has what several commands share, and each command's own options have a file beside it.
An option that is None was not given, and is worked out from the corpus or the model.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from rnncli.errors import UsageError
from rnncli.options.declare import Options, option

FilePath = str | os.PathLike[str]

# Each format has a module of the same name in rnncli/reading/formats.
FormatName = Literal[
    "text",
    "jsonl",
    "json",
    "csv",
    "tsv",
    "fasttext",
    "conll",
    "conllu",
    "slash",
    "folders",
    "fasta",
]
EncodingErrors = Literal["strict", "replace"]
Level = Literal["char", "word", "subword"]
CellName = Literal["lstm", "gru", "elman", "jordan"]
InitialState = Literal["zeros", "random"]
TaskName = Literal["lm", "tag", "classify"]
TrainPrecision = Literal["auto", "float32", "bfloat16"]
OptimizerName = Literal["adamw", "sgd"]
SoftmaxName = Literal["full", "sampled"]
Precision = Literal["float32", "int8"]

# These are not for raw text.
LABEL_OPTIONS = "label_column", "label_names", "sentence_column", "multi_label", "label_separator"

# The help quotes these defaults, and the code that applies them reads them from here.
DEFAULT_MODEL_PATH = "model.npz"
DEFAULT_ONNX_PATH = "model.onnx"
DEFAULT_ENCODING = "utf-8-sig"
DEFAULT_CELL: CellName = "lstm"
DEFAULT_OPTIMIZER: OptimizerName = "adamw"
DEFAULT_WINDOW = 32
DEFAULT_CLIP = 0.5
DEFAULT_TEMPERATURE = 0.8
DEFAULT_GUIDANCE = 1  # more makes a style plainer still, but the samples become alike
DEFAULT_LENGTH = 300
DEFAULT_ERROR_RATE = 0.03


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
    label_names: str | None = option(
        str,
        "The names of labels that the files give as numbers from 0, with commas between them.",
        "Input",
        metavar="NAMES",
    )
    multi_label: bool | None = option(
        bool, "Train a classifier that gives each text any number of labels.", "Labels"
    )
    label_separator: str | None = option(
        str,
        "What stands between the labels in one cell, if a text may have several.",
        "Input",
        metavar="TEXT",
    )
    sentence_column: str | None = option(
        str,
        "In a table with a word in each row, the column that tells its sentences apart.",
        "Input",
        metavar="NAME",
    )
    header_row: bool | None = option(
        bool,
        "Whether a table's first row names its columns.",
        "Input",
        negatable=True,
        shown="from its first rows",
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
        if self.text_column not in (None, self.text_field):
            self.exclude("field", "text_column")
        if self.label_separator == "":
            raise UsageError("--label-separator cannot be empty. Give it a value, or leave it out.")
        if self.format in (
            "text",
            "fasttext",
            "slash",
            "folders",
            "fasta",
        ):  # these have no columns
            columns = "field", "text_column", "label_column", "sentence_column"
            self.refuse(f"--format {self.format}", *columns)

    @property
    def text_field(self) -> str | None:
        """The key or column that holds the text, under either name of its option."""
        return self.text_column if self.field is None else self.field

    @property
    def other_fields(self) -> Sequence[str]:
        """The other keys or columns that are read from records for a language model."""
        return () if self.label_column is None else (self.label_column,)

    @property
    def number_field(self) -> str | None:
        """The one of those that holds a number."""
        return None

    @property
    def reads_ids(self) -> bool:
        """Whether each line of plain text opens with an id."""
        return False

    @property
    def reads_records(self) -> bool:
        """Whether text without labels comes as records. Otherwise it is plain text."""
        return bool(self.given("field", "text_column", "label_column")) or self.format not in (
            None,
            "text",
        )


@dataclass(frozen=True)
class PredictOptions(Options):
    """How a trained model is run. Every command that predicts takes these."""

    precision: str | None = option(
        get_args(Precision),
        "The kind of number that the network multiplies. With int8 it runs faster, and its "
        "results differ slightly.",
        shown="that of the model's file",
    )


@dataclass(frozen=True)
class OutputOptions(Options):
    """How a command writes its results. Several commands share these flags."""

    force: bool = option(
        bool, "Overwrite the output file, and do not keep a copy of the old one.", "Output", False
    )
    json: bool = option(bool, "Write JSON, with one object on each line.", "Output", False)
    header: bool = option(
        bool, "In a pipe or a file, write the columns' names first.", "Output", False
    )
    csv: bool = option(bool, "Write CSV with a header, for pandas, R or Excel.", "Output", False)

    def __post_init__(self) -> None:
        self.exclude("csv", "json")
