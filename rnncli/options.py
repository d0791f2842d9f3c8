"""How an option is declared and checked, and the options that several commands share.

Each is declared once, for both the command line and Python. An option that is None was not given,
and is worked out from the corpus or the model.
"""

import math
import numbers
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, Self, get_args

from rnncli.errors import UsageError

NO_LIMIT = 2**53  # the upper bound of a number that needs none


@dataclass(frozen=True)
class Option:
    """The declaration of one option: its type, its range and its help."""

    kind: Any  # a type (list is a list of str), or a tuple of choices
    help: str
    group: str = ""
    low: float = 0  # only an int or a float has its range checked
    high: float = NO_LIMIT
    open: str = ""  # "low" or "high": the bound that is itself not allowed
    shown: str = ""  # the default in words, if it is None
    metavar: str | None = None
    short: str = ""
    negatable: bool = False  # it has a --no- form

    def check(self, name: str, value: Any) -> Any:
        """Return `value` as its plain Python type, or raise a UsageError if it is not allowed."""
        if isinstance(self.kind, tuple):
            wanted, fits = "one of " + ", ".join(self.kind), value in self.kind
            wanted += " (the plain RNN is elman)" * ("elman" in self.kind)
        elif self.kind in (int, float):
            wanted, fits = self._range(value), self._in_range(value)
        elif self.kind is list:
            value = [value] if isinstance(value, str | os.PathLike) else value
            if isinstance(value, list | tuple):
                value = [os.fspath(v) if isinstance(v, os.PathLike) else v for v in value]
            wanted = "text, or a list of texts"
            fits = isinstance(value, Sequence) and all(isinstance(v, str) for v in value)
            if fits and not all(value):
                raise UsageError(f"{flag(name)} cannot be empty. Give it a value, or leave it out.")
        elif self.kind is os.PathLike:
            wanted, fits = "a path", isinstance(value, str | os.PathLike)
        else:
            wanted, fits = f"a {self.kind.__name__}", isinstance(value, self.kind)
        if not fits:
            raise UsageError(f"{flag(name)} must be {wanted}, not {value!r:.60}.")
        if self.kind is list:
            return tuple(value)
        return self.kind(value) if self.kind in (int, float) else value

    def _in_range(self, value: Any) -> bool:
        kind: Any = numbers.Integral if self.kind is int else numbers.Real
        if isinstance(value, bool) or not isinstance(value, kind):
            return False
        barred = {"low": self.low, "high": self.high}.get(self.open)
        return bool(self.low <= value <= self.high and value not in (barred, math.inf))

    def _range(self, value: Any) -> str:
        """The range in words. A far upper bound is named only to a value that is past it."""
        words = "a whole number" if self.kind is int else "a finite number"
        words += f" {'above' if self.open == 'low' else 'from'} {self.low:,}"
        if self.high < NO_LIMIT or (
            isinstance(value, int | float) and self.high < value < math.inf
        ):
            words += f", {'below' if self.open == 'high' else 'up to'} {self.high:,}"
        return words


def option(kind: Any, help: str, group: str = "", default: Any = None, **more: Any) -> Any:
    """Declare a field of an `Options` dataclass. The keywords are the fields of `Option`."""
    return field(default=default, metadata={"option": Option(kind, help, group, **more)})


def cache_option(group: str) -> Any:
    """Declare --no-cache, for a job that runs a language model."""
    text = "Use the model's cache, which remembers the text that it has read."
    return option(bool, text, group, shown="on", negatable=True)


def flag(name: str) -> str:
    """Return the flag for an option's name: `batch_size` gives `--batch-size`."""
    return "--" + name.replace("_", "-")


def format_flag(name: str, value: Any) -> str:
    """Write an option as it is typed: `--hidden 16`, `--lines` or `--no-bidirectional`."""
    if isinstance(value, bool):
        return flag(name if value else f"no_{name}")
    return f"{flag(name)} {value}"


class Options:
    """The base of a dataclass of options, each of which is declared with `option`.

    Build one with `of`, which checks each value. A subclass refuses options that conflict in its
    `__post_init__`, with `refuse_with` or `refuse`.
    """

    @classmethod
    def declared(cls) -> dict[str, Option]:
        """Return each option's declaration by its name, in the order of the help."""
        return {f.name: f.metadata["option"] for f in fields(cls)}  # type: ignore[arg-type]

    @classmethod
    def of(cls, given: Mapping[str, Any], job: str = "") -> Self:
        """Check keywords and build the options from them.

        None stands for the default, and so does an empty list. With the name of a `job`, the
        keywords may be those of other jobs too, and any of those that is given is refused.
        """
        declared = cls.declared()
        for name in (name for name in given if name not in declared):
            if job and given[name] in (None, ()):
                continue
            if job:
                raise UsageError(f"{flag(name)} does not go with {job}.")
            raise UsageError(f"There is no option {name!r}. There are: {', '.join(declared)}.")
        checked = {
            k: declared[k].check(k, v) for k, v in given.items() if v is not None and k in declared
        }
        return cls(**{k: v for k, v in checked.items() if v != ()})

    def given(self, *names: str) -> list[str]:
        """Return those of the named options whose values differ from their defaults."""
        return [name for name in names if getattr(self, name) != getattr(type(self), name)]

    def refuse(self, what: str, *names: str) -> None:
        """Raise a UsageError if a named option was given, saying that it conflicts with `what`."""
        for name in self.given(*names):
            raise UsageError(f"{flag(name)} does not go with {what}.")

    def refuse_with(self, name: str, *others: str) -> None:
        """Raise a UsageError if the option `name` was given together with one of the `others`."""
        if self.given(name):
            self.refuse(flag(name), *others)


def same_as(options: type[Options], name: str, group: str) -> Any:
    """Declare a field just as `options` declares it, but in another section of the help."""
    declaration = replace(options.declared()[name], group=group)
    return field(default=getattr(options, name), metadata={"option": declaration})


FilePath = str | os.PathLike[str]

FormatName = Literal[
    "text",
    "jsonl",
    "json",
    "parquet",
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
SHORTEST, LONGEST = 0.85, 3  # of a text that looks for its end, as multiples of the usual length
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
        shown="text, or the only one that holds text",
        metavar="NAME",
    )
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
    exclude: Sequence[str] = option(
        list,
        "Leave out of a folder each file or subfolder whose name or path matches this pattern.",
        "Input",
        (),
        metavar="GLOB",
    )

    def __post_init__(self) -> None:
        if self.label_separator == "":
            raise UsageError("--label-separator cannot be empty. Give it a value, or leave it out.")
        if self.columns and self.format in ("text", "fasttext", "slash", "folders", "fasta"):
            raise UsageError(
                f"--format {self.format} has no keys or columns, so it does not go with --field "
                "or another flag that names one."
            )

    @property
    def text_fields(self) -> Sequence[str]:
        """The keys or columns that --field names."""
        return [] if self.field is None else [self.field]

    @property
    def columns(self) -> Sequence[str]:
        """All the keys or columns that the options name."""
        others = self.label_column, self.sentence_column
        return [*self.text_fields, *(name for name in others if name is not None)]

    @property
    def reads_ids(self) -> bool:
        """Whether each line of plain text opens with an id."""
        return False


@dataclass(frozen=True)
class PredictOptions(Options):
    """How a trained model is run. Every command that predicts takes these."""

    precision: str | None = option(
        get_args(Precision),
        "The kind of number that the network multiplies. With int8 it runs faster, and its "
        "results differ slightly.",
        shown="that of the model's file",
    )
    threads: int | None = option(
        int, "The number of CPU cores to use.", low=1, high=256, shown="all, up to 8"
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
        self.refuse_with("csv", "json")
