"""Every option of training and sampling, declared once for the command line and Python.

An option that is None was not given, and is worked out from the corpus or the model.
"""

import math
import numbers
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

from rnncli import limits
from rnncli.errors import UsageError

FilePath = str | os.PathLike[str]
PLANNED = "from the corpus"
FAR = 2**53  # the upper bound of a number that needs none


@dataclass(frozen=True)
class Option:
    kind: Any  # int, float, bool, str, list (of str), os.PathLike, or a tuple of choices
    help: str
    group: str = ""
    low: float = 0
    high: float = FAR
    open: str = ""  # "low" or "high": the bound that is itself not allowed
    shown: str = ""  # the default in words, if it is None
    metavar: str | None = None
    short: str = ""
    negatable: bool = False  # it has a --no- form

    def check(self, name: str, value: Any) -> Any:
        """The value as its plain Python type, or a UsageError."""
        if isinstance(self.kind, tuple):
            wanted, fits = "one of " + ", ".join(self.kind), value in self.kind
        elif self.kind in (int, float):
            wanted, fits = self._range(value), self._in_range(value)
        elif self.kind is list:
            value = [value] if isinstance(value, str) else value
            wanted = "text, and not empty"
            fits = isinstance(value, Sequence) and all(v and isinstance(v, str) for v in value)
        elif self.kind is os.PathLike:
            wanted, fits = "a path", isinstance(value, str | os.PathLike)
        else:
            wanted, fits = f"a {self.kind.__name__}", isinstance(value, self.kind)
        if not fits:
            raise UsageError(f"{flag(name)} must be {wanted}, not {value!r}.")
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
        if self.high < FAR or (isinstance(value, int | float) and self.high < value < math.inf):
            words += f", {'below' if self.open == 'high' else 'up to'} {self.high:,}"
        return words


def option(kind: Any, help: str, group: str = "", default: Any = None, **more: Any) -> Any:
    return field(default=default, metadata={"option": Option(kind, help, group, **more)})


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def format_flag(name: str, value: Any) -> str:
    """An option as it is typed: `--hidden 16`, `--lines` or `--no-bidirectional`."""
    if isinstance(value, bool):
        return flag(name if value else f"no_{name}")
    return f"{flag(name)} {value}"


class Options:
    """Checks each field against its declaration."""

    @classmethod
    def declared(cls) -> dict[str, Option]:
        return {f.name: f.metadata["option"] for f in fields(cls)}  # type: ignore[arg-type]

    @classmethod
    def of(cls, given: dict[str, Any]) -> Self:
        """From keywords, where None stands for the default."""
        declared = cls.declared()
        for name in given.keys() - declared.keys():
            raise UsageError(f"There is no option {name!r}. There are: {', '.join(declared)}.")
        return cls(**{k: declared[k].check(k, v) for k, v in given.items() if v is not None})

    def given(self, *names: str) -> list[str]:
        """Which of these differ from their defaults."""
        return [name for name in names if getattr(self, name) != getattr(type(self), name)]

    def refuse(self, what: str, *names: str) -> None:
        for name in self.given(*names):
            raise UsageError(f"{flag(name)} does not go with {what}.")


@dataclass(frozen=True)
class TextOptions(Options):
    level: str | None = option(
        ("char", "word", "subword"), "What a token is.", "Text", shown="char"
    )
    pretokenized: bool | None = option(bool, "Words are already split by spaces.", "Text")
    min_count: int | None = option(int, "Read rarer tokens as <UNK>.", "Text", low=1, shown="1")
    max_size: int | None = option(int, "Keep at most this many tokens.", "Text", low=3)
    encoding: str = option(str, "How the files are encoded.", "Text", "utf-8-sig", metavar="NAME")

    def __post_init__(self) -> None:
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
        ("lstm", "gru", "elman", "jordan"), "The recurrent cell.", "Network", shown="lstm"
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
    initial_state: str | None = option(
        ("zeros", "random"), "What a<0> is.", "Network", shown="zeros"
    )

    task: str | None = option(
        ("lm", "tag", "classify"),
        "Predict the next token, a tag for each token, or a label for each line.",
        "Labels",
        shown="lm",
    )
    label_column: str | None = option(
        str, "The column with the label.", "Labels", shown="label", metavar="NAME"
    )
    text_column: str | None = option(
        str, "The column with the text.", "Labels", shown="text", metavar="NAME"
    )
    bidirectional: bool | None = option(
        bool, "Read a line from both ends.", "Labels", shown="on", negatable=True
    )

    window: int | None = option(
        int, "Time steps that a gradient flows back.", "Learning", low=1, shown="32"
    )
    batch_size: int | None = option(int, "Rows in a step.", "Learning", low=1, shown=PLANNED)
    optimizer: str | None = option(
        ("adamw", "sgd"), "How a gradient moves the weights.", "Learning", shown="adamw"
    )
    lr: float | None = option(
        float,
        "Peak learning rate of W_aa; the others scale with it.",
        "Learning",
        open="low",
        high=math.inf,
        shown=PLANNED,
    )
    clip: float | None = option(float, "Largest gradient norm; 0 for any.", "Learning", shown="0.5")
    dropout: float | None = option(
        float, "Share of units dropped in training.", "Learning", high=1, open="high", shown=PLANNED
    )
    weight_decay: float | None = option(
        float, "Pull of the weights towards 0.", "Learning", shown=PLANNED
    )
    softmax: str | None = option(
        ("full", "sampled"), "Sampled is faster on many tokens.", "Learning", shown=PLANNED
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
        if lengths := self.given("minutes", "epochs", "steps"):
            self.refuse(flag(lengths[0]), *lengths[1:])
        if self.valid is not None:
            self.refuse("--valid", "valid_fraction")
        if self.vocab is not None:
            self.refuse("--vocab, which fixes the tokens", "min_count", "max_size", "init")
        if (self.batch_size or 1) * (self.window or 1) > limits.STEP_TOKENS:
            raise UsageError(
                f"--batch-size times --window is past the limit of {limits.STEP_TOKENS:,} tokens."
            )


@dataclass(frozen=True)
class SampleOptions(Options):
    length: int | None = option(int, "New tokens to write.", "Text", shown="300, or a whole line")
    count: int = option(int, "Samples to write.", "Text", 1, low=1, short="-n")

    temperature: float | None = option(
        float,
        "Lower is safer; 0 is greedy.",
        "Randomness",
        high=1_000_000,
        shown="0.8; 1 with --next",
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
    beam: int | None = option(
        int, "Search for the N likeliest continuations.", "Steering", low=1, high=10_000
    )
    next: int | None = option(
        int, "Show the K likeliest next tokens.", "Steering", low=1, high=math.inf, metavar="K"
    )

    def __post_init__(self) -> None:
        if self.next:
            self.refuse("--next", "length", "count", "stop", "novel", "template", "beam")
        if self.beam:
            self.refuse("--beam, which is not random", "count", "temperature", "top_k", "top_p")
        if self.template is not None:
            self.refuse("--template, which sets the length", "length")
