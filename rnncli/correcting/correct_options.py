"""The options of `correct`."""

import codecs
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import get_args

from rnncli.correcting.prose import kind_of
from rnncli.errors import UsageError
from rnncli.formats.source import Source
from rnncli.options import (
    DEFAULT_ERROR_RATE,
    FilePath,
    FormatName,
    Options,
    OutputOptions,
    PredictOptions,
    ReadOptions,
    flag,
    option,
    same_as,
)


@dataclass(frozen=True)
class CorrectOptions(ReadOptions):
    """Which edits `correct` may make, and how hard it searches."""

    format: str | None = option(
        (*get_args(FormatName), "markdown", "html"),
        "The format of the files. Prose is markdown, html or text.",
        "Input",
        shown="from each file's name",
    )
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
        "The number of versions of a line that a search for other edits than typos keeps.",
        "Search",
        12,
        low=1,
        high=1_000,
    )
    threads: int | None = same_as(PredictOptions, "threads", "Search")
    precision: str | None = same_as(PredictOptions, "precision", "Search")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.insert == "":
            raise UsageError("--insert needs at least one character.")
        if self.map is None:  # the other edits cost next to nothing
            self.refuse_with("error_rate", "insert", "accents", "case")

    @property
    def markup(self) -> str | None:
        """The --format, if it is one that only `correct` knows."""
        return self.format if self.format in ("markdown", "html") else None

    @property
    def reading(self) -> ReadOptions:
        """How the files are read. Markdown and HTML are lines of text, or else in a --field."""
        return replace(self, format=None if self.field else "text") if self.markup else self

    def kind_of(self, source: Source) -> str | None:
        """The kind of prose in a file, or None if it is not known to hold any."""
        if self.format or self.field or source.size is None:
            return self.markup or "text"
        return kind_of(source.name, source.is_named)

    @property
    def fixes_typos(self) -> bool:
        """Whether no option names other edits."""
        return not self.given("insert", "accents", "case", "map")


@dataclass(frozen=True)
class CorrectOutput(Options):
    """What the command does with the edits."""

    check: bool = option(
        bool,
        "Change nothing, and list each edit with its file, line and column. The exit code is 3 if "
        "there are any.",
        "Output",
        False,
    )
    diff: bool = option(
        bool, "Print the edits as a patch, for patch -p0 or git apply -p0.", "Output", False
    )
    in_place: bool = option(
        bool, "Rewrite the files, and keep a .bak copy of each one that changes.", "Output", False
    )
    force: bool = option(bool, "With --in-place, keep no copies.", "Output", False)
    json: bool = same_as(OutputOptions, "json", "Output")

    def __post_init__(self) -> None:
        self.refuse_with("check", "diff", "in_place", "json")
        self.refuse_with("diff", "in_place", "json")
        self.refuse_with("in_place", "json")
        if self.force and not self.in_place:
            raise UsageError("--force needs --in-place.")

    def check_reading(self, options: ReadOptions) -> None:
        """Refuse a way of reading after which the file's own bytes could not be written."""
        for name in self.given("diff", "in_place"):
            options.refuse(f"{flag(name)}, since text could be lost", "encoding_errors", "skip_bad")
        with suppress(LookupError, ValueError):  # the reader explains an unknown encoding
            if self.diff and not codecs.lookup(options.encoding).name.startswith("utf-8"):
                raise UsageError("--diff needs UTF-8 text. Use --check or --in-place instead.")
