"""The options of `eval`: what it scores, and which results it gives."""

import math
import numbers
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction

from rnncli.errors import UsageError
from rnncli.options import FilePath, OutputOptions, ReadOptions
from rnncli.options.declare import flag, option, same_as
from rnncli.options.train_options import TrainOptions

FILTER_OPTIONS = ("keep_best", "keep_worst", "keep_below")
LINE_OPTIONS = ("per_line", "ids", *FILTER_OPTIONS)  # with these, each line stands alone
LANGUAGE_MODEL_OPTIONS = (
    *LINE_OPTIONS,
    *("per_word", "against", "context", "no_line_end", "adapt", "html"),
)

ROWS = "Rows, in place of the summary"
FILTERS = "Filters, which print input lines chosen by bits_per_char (or by margin)"


@dataclass(frozen=True)
class EvalOptions(ReadOptions):
    """What `eval` scores, and which results it gives."""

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

    per_line: bool = option(bool, "Score each line by itself, and give it a row.", ROWS, False)
    per_word: bool = option(bool, "Give each word a row, with its surprisal in bits.", ROWS, False)
    per_token: bool = option(
        bool, "Give each token a row, with its probability and its loss.", ROWS, False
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

    json: bool = same_as(OutputOptions, "json", "Output")
    header: bool = same_as(OutputOptions, "header", "Output")
    csv: bool = same_as(OutputOptions, "csv", "Output")
    html: FilePath | None = option(
        os.PathLike, "Also write a web page, in which each token is coloured by its loss.", "Output"
    )
    force: bool = same_as(OutputOptions, "force", "Output")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.keep_below is not None and not math.isfinite(self.keep_below):
            raise UsageError("--keep-below must be a finite number.")
        for name in self.given("keep_best", "keep_worst"):
            _check_amount(name, getattr(self, name))
        self.exclude("adapt", *LINE_OPTIONS, "context")
        self.exclude("html", *LINE_OPTIONS)
        self.exclude("per_word", "per_token")
        self.exclude("against", "per_word", "per_token", "html")
        for n, name in enumerate(FILTER_OPTIONS):
            self.exclude(name, *FILTER_OPTIONS[n + 1 :], "per_word", "per_token")
            self.exclude(name, "header", "json", "csv")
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
    def record_flag(self) -> str:
        """The flag that asks for records, for a message."""
        return flag(self.given("field", "text_column", "format")[0])

    @property
    def record_noun(self) -> str:
        """What a message calls one of the things that are scored."""
        return "record" if self.reads_records else "line"

    @property
    def filters(self) -> bool:
        """Whether the result is some of the input's own lines."""
        return bool(self.given(*FILTER_OPTIONS))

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
            self.refuse("a language model", "label_column")
        for name in self.given(*LANGUAGE_MODEL_OPTIONS):
            require_language_model(flag(name))
        if self.per_token and task != "tag":
            require_language_model("--per-token")

    def check_records(self) -> None:
        """Refuse the options that do not go with a language model's result for each record."""
        if self.reads_records:
            self.refuse(self.record_flag, "adapt", "html")
            if not self.splits_lines:  # those rows are TSV, whatever the input is
                self.refuse(self.record_flag, "header")


def _check_amount(name: str, amount: str) -> None:
    is_count = re.fullmatch("[0-9]{1,18}", amount)
    is_share = re.fullmatch(r"([0-9]{0,3}\.)?[0-9]{1,18}%", amount) and float(amount[:-1]) <= 100
    fraction = re.fullmatch("([0-9]{1,18})/([1-9][0-9]{0,17})", amount)
    if not (is_count or is_share or (fraction and int(fraction[1]) <= int(fraction[2]))):
        raise UsageError(
            f"{flag(name)} must be a count such as 500, or a share from 0% to 100% "
            f"such as 30% or 1/3, not {amount!r:.40}."
        )
