"""The options of `label`."""

from dataclasses import dataclass

from rnncli.options import PredictOptions, ReadOptions
from rnncli.options.declare import option, same_as
from rnncli.options.train_options import TrainOptions


@dataclass(frozen=True)
class LabelOptions(ReadOptions):
    """How `label` reads and splits its text."""

    pretokenized: bool = option(bool, "Split a tagger's text at spaces only.", "Options", False)
    threads: int | None = same_as(TrainOptions, "threads", "Options")
    precision: str | None = same_as(PredictOptions, "precision", "Options")
