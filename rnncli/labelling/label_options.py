"""The options of `label`."""

from dataclasses import dataclass

from rnncli.options import PredictOptions, ReadOptions, option, same_as
from rnncli.train_options import TrainOptions

MULTI_LABEL_THRESHOLD = 0.5


@dataclass(frozen=True)
class LabelOptions(ReadOptions):
    """How `label` reads and splits its text, and what it answers."""

    min_probability: float | None = option(
        float,
        "Give no label whose probability is below P.",
        "Answers",
        high=1,
        metavar="P",
        shown=f"0, or {MULTI_LABEL_THRESHOLD} for a multi-label classifier",
    )
    top_k: int | None = option(
        int, "Also give the K likeliest labels.", "Answers", low=1, metavar="K"
    )
    explain: bool = option(
        bool, "Show how much each word moved a classifier's answer.", "Answers", False
    )

    pretokenized: bool = option(bool, "Split a tagger's text at spaces only.", "Options", False)
    threads: int | None = same_as(TrainOptions, "threads", "Options")
    precision: str | None = same_as(PredictOptions, "precision", "Options")
