"""The options of `eval`: what it scores, and which results it gives."""

import math
import numbers
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from rnncli.errors import UsageError
from rnncli.labelling.label_options import LabelOptions
from rnncli.options import (
    FilePath,
    OutputOptions,
    PredictOptions,
    ReadOptions,
    flag,
    option,
    same_as,
)
from rnncli.train_options import TrainOptions

FILTER_OPTIONS = ("keep_best", "keep_worst", "keep_below", "keep_above")
LINE_OPTIONS = ("per_line", "ids", *FILTER_OPTIONS)  # with these, each line stands alone
GRADE_OPTIONS = ("errors", "confusion", "min_probability")
LANGUAGE_MODEL_OPTIONS = (
    *LINE_OPTIONS,
    *("per_word", "against", "context", "no_line_end", "adapt", "html", "group_by", "label"),
)

GRADES = "Taggers and classifiers"
ROWS = "Rows, in place of the summary"
FILTERS = "Filters, which print input lines chosen by bits_per_char (or by margin)"


@dataclass(frozen=True)
class EvalOptions(ReadOptions):
    """What `eval` scores, and which results it gives."""

    field: Any = option(
        list,
        "The key or column that holds the text: its name, or its number from 1. Give several to "
        "score each, and to see which is likeliest.",
        "Input",
        metavar="NAME",
    )
    ids: bool = option(
        bool,
        "Read the first word of each line as its id, and score each line by itself.",
        "Input",
        False,
    )

    against: Sequence[str] = option(
        list,
        "Compare with this model too. Each line then has a margin, which is negative where -m "
        "fits best. You can give several.",
        "Scoring",
        (),
        metavar="MODEL",
    )
    label: str | None = option(
        str, "Score the text in the style of this label of the -m model.", "Scoring", metavar="NAME"
    )
    context: str | None = option(
        str, "Read this before each file or line, and do not score it.", "Scoring", metavar="TEXT"
    )
    no_line_end: bool = option(
        bool, "Do not score the line end that closes the text.", "Scoring", False
    )
    adapt: bool = option(
        bool,
        "Let the model learn from the text that it has already scored. Its file is not changed.",
        "Scoring",
        False,
    )
    threads: int | None = same_as(TrainOptions, "threads", "Scoring")
    precision: str | None = same_as(PredictOptions, "precision", "Scoring")

    per_line: bool = option(bool, "Score each line by itself, and give it a row.", ROWS, False)
    per_word: bool = option(bool, "Give each word a row, with its surprisal in bits.", ROWS, False)
    per_token: bool = option(
        bool, "Give each token a row, with its probability and its loss.", ROWS, False
    )
    group_by: str | None = option(
        str,
        "Give a summary for each value of this key or column. With --keep-best or --keep-worst, "
        "choose within each group, by bits.",
        ROWS,
        metavar="NAME",
    )

    keep_best: str | None = option(
        str,
        "Keep the N lines that score lowest, which fit the model best. N is a count, or a "
        "share such as 30% or 1/3.",
        FILTERS,
        metavar="N",
    )
    keep_worst: str | None = option(
        str, "Keep the N lines that score highest.", FILTERS, metavar="N"
    )
    keep_below: float | None = option(
        numbers.Real, "Keep every line that scores below BITS.", FILTERS, metavar="BITS"
    )
    keep_above: float | None = option(
        numbers.Real, "Keep every line that scores above BITS.", FILTERS, metavar="BITS"
    )
    add_score: str | None = option(
        str,
        "Rank by this key or column, which is a log probability, plus that of the text. This "
        "rescores an n-best list.",
        FILTERS,
        metavar="NAME",
    )
    weight: float | None = option(
        float,
        "What the text's log probability is multiplied by, for --add-score.",
        FILTERS,
        shown="1",
    )

    errors: bool = option(
        bool, "Give each wrong example or entity a row, with the surest first.", GRADES, False
    )
    confusion: bool = option(
        bool, "Count how often each true label got each answer.", GRADES, False
    )
    min_probability: float | None = same_as(LabelOptions, "min_probability", GRADES)

    json: bool = same_as(OutputOptions, "json", "Output")
    header: bool = same_as(OutputOptions, "header", "Output")
    csv: bool = same_as(OutputOptions, "csv", "Output")
    html: FilePath | None = option(
        os.PathLike, "Also write a web page, in which each token is coloured by its loss.", "Output"
    )
    force: bool = same_as(OutputOptions, "force", "Output")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in self.given("keep_below", "keep_above"):
            if not math.isfinite(getattr(self, name)):
                raise UsageError(f"{flag(name)} must be a finite number.")
        if self.band[0] >= self.band[1]:
            raise UsageError("--keep-above must be lower than --keep-below, or nothing is kept.")
        if self.add_score is not None and not self.ranks:
            raise UsageError("--add-score needs --keep-best or --keep-worst.")
        if self.weight is not None and self.add_score is None:
            raise UsageError("--weight needs --add-score.")
        for name in self.given("keep_best", "keep_worst"):
            _check_amount(name, getattr(self, name))
        self.exclude("adapt", *LINE_OPTIONS, "context")
        self.exclude("html", *LINE_OPTIONS)
        self.exclude("per_word", "per_token")
        self.exclude("against", "per_word", "per_token", "html")
        self.exclude("keep_best", "keep_worst", "keep_below", "keep_above")
        self.exclude("keep_worst", "keep_below", "keep_above")
        for name in FILTER_OPTIONS:
            self.exclude(name, "per_word", "per_token", "header", "json", "csv")
        self.exclude("group_by", "per_line", "per_word", "per_token", "keep_below", "keep_above")
        self.exclude("add_score", "against")
        self.exclude("errors", "confusion")
        self.exclude("per_token", *GRADE_OPTIONS)
        self.exclude("csv", "json")
        if self.reads_records:
            self.refuse(self.record_flag, "ids")

    @property
    def style(self) -> OutputOptions:
        """How the results are written."""
        return OutputOptions(self.force, self.json, self.header, self.csv)

    @property
    def reads_ids(self) -> bool:
        return self.ids

    @property
    def text_fields(self) -> Sequence[str]:
        """The keys or columns that are scored."""
        return [*dict.fromkeys(self.field)] if self.field else [self.text_column or "text"]

    @property
    def text_field(self) -> str | None:
        return self.field[0] if self.field else self.text_column

    @property
    def other_fields(self) -> Sequence[str]:
        names = *self.text_fields[1:], self.sentence_column, self.group_by, self.add_score
        return [name for name in (*names, self.label_column) if name is not None]

    @property
    def number_field(self) -> str | None:
        return self.add_score

    @property
    def reads_records(self) -> bool:
        return super().reads_records or bool(self.other_fields)

    @property
    def record_flag(self) -> str:
        """The flag that asks for records, for a message."""
        names = "field", "text_column", "format", "sentence_column", "group_by", "add_score"
        return flag(self.given(*names, "label_column")[0])

    @property
    def record_noun(self) -> str:
        """What a message calls one of the things that are scored."""
        return "record" if self.reads_records else "line"

    @property
    def filters(self) -> bool:
        """Whether the result is some of the input's own lines."""
        return bool(self.given(*FILTER_OPTIONS))

    @property
    def ranks(self) -> bool:
        """Whether the lines are chosen by comparing them with each other."""
        return bool(self.given("keep_best", "keep_worst"))

    @property
    def band(self) -> tuple[float, float]:
        """What a score must be above, and what it must be below."""
        above, below = self.keep_above, self.keep_below
        return -math.inf if above is None else above, math.inf if below is None else below

    @property
    def sums_groups(self) -> bool:
        """Whether the result is a summary for each group."""
        return self.group_by is not None and not (self.filters or self.text_fields[1:])

    @property
    def splits_lines(self) -> bool:
        """Whether there is a row for each word or token."""
        return self.per_word or self.per_token

    def lines_to_keep(self, total: int) -> int:
        """How many of `total` lines --keep-best or --keep-worst asks for. A share rounds down."""
        amount = self.keep_best or self.keep_worst or "100%"
        if amount.endswith("%"):
            return Fraction(amount[:-1]) * total // 100
        return Fraction(amount) * total // 1 if "/" in amount else min(int(amount), total)

    @property
    def scores_each_line(self) -> bool:
        """Whether each line or record is scored by itself, and has a result of its own."""
        return self.reads_records or bool(self.given(*LINE_OPTIONS))

    def check_model(self, task: str, require_language_model: Callable[[str], None]) -> None:
        """Refuse the options that do not suit a model of this task."""
        if task == "lm":
            self.refuse("a language model", "label_names")
            self.exclude("label_column", "label", "context", "sentence_column")
            self.refuse("a language model", "multi_label", "label_separator", *GRADE_OPTIONS)
        for name in self.given(*LANGUAGE_MODEL_OPTIONS):
            require_language_model(flag(name))
        if self.per_token and task != "tag":
            require_language_model("--per-token")

    def check_records(self) -> None:
        """Refuse the options that do not go with a language model's result for each record."""
        if self.reads_records:
            self.refuse(self.record_flag, "adapt", "html")
            gives_rows = self.splits_lines or self.sums_groups
            if not (gives_rows or self.format in ("slash", "folders", "fasta")):
                self.refuse(self.record_flag, "header")
        if self.sentence_column is not None:
            self.refuse("--sentence-column", *FILTER_OPTIONS, "per_token", "against", "group_by")
            self.refuse("--sentence-column", "header")
            if self.text_fields[1:]:
                raise UsageError("--sentence-column goes with only one --field.")


def _check_amount(name: str, amount: str) -> None:
    is_count = re.fullmatch("[0-9]{1,18}", amount)
    is_share = re.fullmatch(r"([0-9]{0,3}\.)?[0-9]{1,18}%", amount) and float(amount[:-1]) <= 100
    fraction = re.fullmatch("([0-9]{1,18})/([1-9][0-9]{0,17})", amount)
    if not (is_count or is_share or (fraction and int(fraction[1]) <= int(fraction[2]))):
        raise UsageError(
            f"{flag(name)} must be a count such as 500, or a share from 0% to 100% "
            f"such as 30% or 1/3, not {amount!r:.40}."
        )
