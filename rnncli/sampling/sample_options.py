"""The options of `sample`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from rnncli.errors import UsageError
from rnncli.model_data import ModelData
from rnncli.options import (
    DEFAULT_GUIDANCE,
    DEFAULT_LENGTH,
    DEFAULT_TEMPERATURE,
    Options,
    PredictOptions,
    ReadOptions,
    cache_option,
    option,
    same_as,
)


@dataclass(frozen=True)
class SampleOptions(Options):
    """How much text `sample` writes, and how it chooses each token."""

    length: int | None = option(
        int,
        "The number of new tokens to write.",
        "Text",
        shown=f"about {DEFAULT_LENGTH}, or a whole line or record",
    )
    count: int = option(int, "The number of samples to write.", "Text", 1, low=1, short="-n")
    label: str | None = option(
        str,
        "Write in the style of this label, which --label-column taught.",
        "Text",
        metavar="NAME",
    )
    guidance: float = option(
        float,
        "How much to exaggerate the style of --label. 0 writes it just as it was learnt.",
        "Text",
        DEFAULT_GUIDANCE,
        high=10,
        metavar="W",
    )
    precision: str | None = same_as(PredictOptions, "precision", "Text")
    cache: bool | None = cache_option("Text")

    temperature: float | None = option(
        float,
        "A lower value gives safer text, and a higher one gives more varied text. 0 always "
        "takes the likeliest token.",
        "Randomness",
        high=1_000_000,
        shown="0.7 or 0.8; 1 with --next",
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
        shown="0.9 or 0.95, if no other of these three is given",
        metavar="P",
    )
    random_seed: int | None = option(
        int,
        "The seed for the random numbers.",
        "Randomness",
        high=2**128,
        shown="a new one each time",
    )

    raw: bool = option(
        bool,
        "Show the model's own draws: do not close quotes, keep to real words, look for an ending "
        "or leave out unlikely tokens.",
        "Randomness",
        False,
    )

    stop: Sequence[str] = option(
        list,
        r"End the sample before this text, where \n is a line end. You can give several.",
        "Steering",
        (),
        metavar="TEXT",
    )
    no_repeat: int | None = option(
        int,
        "Never write the same N tokens in a row twice.",
        "Steering",
        low=1,
        high=1_000,
        shown="6 for prose with over 400 tokens, unless --length, --stop or --raw is given",
    )
    avoid: Sequence[str] = option(
        list, "Never write this text. You can give several.", "Steering", (), metavar="TEXT"
    )
    avoid_file: Sequence[str] = option(
        list, "Never write any of the lines of this file.", "Steering", (), metavar="FILE"
    )
    no_copy: int | None = option(
        int, "Never write N tokens in a row that --source has.", "Steering", low=1, high=1_000
    )
    source: Sequence[str] = option(
        list, "A file for --no-copy, such as the training text.", "Steering", (), metavar="FILE"
    )
    field: str | None = option(
        str, "The key or column that holds the text of --source.", "Steering", metavar="NAME"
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

    encoding: str = same_as(ReadOptions, "encoding", "Pipelines")

    @property
    def is_raw(self) -> bool:
        """Whether the default constraints and the default cut-off give way."""
        return bool(self.raw or self.next) or self.pattern is not None or self.template is not None

    def with_sampler_for(self, model: ModelData) -> Self:
        """The options with a temperature, and with a cut-off unless the user has chosen."""
        raw = (1 if self.next else DEFAULT_TEMPERATURE), None
        temperature, top_p = raw if self.is_raw else model.usual_sampler
        if self.beam:
            return self
        if self.given("temperature", "top_k", "top_p"):
            top_p = self.top_p
        return replace(
            self,
            temperature=temperature if self.temperature is None else self.temperature,
            top_p=top_p,
        )

    def __post_init__(self) -> None:
        if bool(self.no_copy) != bool(self.source):
            raise UsageError("--no-copy and --source go together: --no-copy 20 --source FILE")
        if self.field is not None and not self.source:
            raise UsageError("--field needs --source.")
        if self.given("guidance") and self.label is None:
            raise UsageError("--guidance needs --label.")
        self.refuse_with("next", "length", "count", "stop", "novel", "template", "beam")
        self.refuse_with("pattern", "template", "stop", "next")
        if self.beam:
            self.refuse("--beam, which is not random", "count", "temperature", "top_k", "top_p")
        if self.template is not None:
            self.refuse("--template, which sets the length", "length")
