"""The options of `correct`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from rnncli.errors import UsageError
from rnncli.options import DEFAULT_ERROR_RATE, FilePath, PredictOptions, ReadOptions
from rnncli.options.declare import option, same_as
from rnncli.options.train_options import TrainOptions


@dataclass(frozen=True)
class CorrectOptions(ReadOptions):
    """Which edits `correct` may make, and how hard it searches."""

    insert: str | None = option(
        str, "Only add these characters, such as punctuation or a space.", "Edits", metavar="TEXT"
    )
    accents: bool = option(bool, "Only restore accents.", "Edits", False)
    case: bool = option(bool, "Only restore capital letters.", "Edits", False)
    words: Sequence[str] = option(
        list,
        "A file with a word on each line. These words are never changed, and a typo may be "
        "corrected to one. You can give several.",
        "Edits",
        (),
        metavar="FILE",
    )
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
    precision: str | None = same_as(PredictOptions, "precision", "Search")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.insert == "":
            raise UsageError("--insert needs at least one character.")
        if self.map is None:  # the other edits cost next to nothing
            self.exclude("error_rate", "insert", "accents", "case")

    @property
    def fixes_typos(self) -> bool:
        """Whether no option names other edits."""
        return not self.given("insert", "accents", "case", "map")
