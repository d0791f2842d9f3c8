"""What every task provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from rnncli.errors import Warn
from rnncli.inference.metrics import LabelSummary
from rnncli.inference.predictor import Predictor
from rnncli.inference.score import (
    LineScore,
    Scored,
    Summary,
    TokenScore,
)
from rnncli.model_data import ModelData
from rnncli.nn.functional import Array, Params
from rnncli.options import EvalOptions, TrainOptions
from rnncli.text.batches import Dataset, Window
from rnncli.text.read import Source
from rnncli.text.records import Record
from rnncli.text.spool import Progress
from rnncli.text.vocabulary import Vocabulary


@dataclass(frozen=True)
class TrainingData:
    """What training takes from its files."""

    dataset: Dataset
    vocabulary: Vocabulary
    line_hashes: Array | None = None  # of a line model's lines, for `sample --novel`
    labels: list[str] = field(default_factory=list)
    feature_names: list[str] = field(default_factory=list)


class Listener(NamedTuple):
    """Who is told about the files while they are read."""

    progress: Progress
    notice: Callable[[str], None]


@dataclass(frozen=True)
class Hyperparameters:
    """The settings that a task fixes. Where one is None, the plan works it out from the corpus."""

    hidden: int | None = None
    learning_rates: tuple[float, float] | None = None  # of most weights, and of the input table
    dropout: float | None = None
    weight_decay: float | None = None
    recurrent_dropout_share: float = 0.6  # W_aa's dropout, as a share of the other dropout
    time_factor: float = 1  # multiplies the time that a default run may take


@dataclass(frozen=True)
class TokenScores:
    """The scores of consecutive tokens, under `per_token`."""

    scores: list[TokenScore]
    id: str | None = None  # of their line, under `ids`
    tags: Sequence[str] = ()  # the right answers, if the model is a tagger


@dataclass(frozen=True)
class LineScores:
    """Consecutive lines, each with its score. Under `keep_below`, only those that are kept.

    A record whose text is null has no score.
    """

    lines: list[tuple[Record, LineScore | None]]


@dataclass(frozen=True)
class Passage:
    """A stretch of text with the model's top guesses for each token, under `html`."""

    scored: Scored


@dataclass(frozen=True)
class TextMetrics:
    """How well a language model did overall, beside a guess from token frequencies alone."""

    summary: Summary
    baseline: Summary


@dataclass(frozen=True)
class LabelMetrics:
    """How well a tagger or a classifier did overall."""

    summary: LabelSummary
    spans: bool  # whether F1 counts whole entities, and not single labels


@dataclass(frozen=True)
class UnknownCount:
    """How many of all the tokens scored were unknown to a language model. This comes last."""

    unknown: int
    tokens: int


Result = TokenScores | LineScores | Passage | TextMetrics | LabelMetrics | UnknownCount


class Task(ABC):
    """A kind of prediction that a network can be trained for."""

    # True if the targets are the vocabulary's own tokens, in a text that goes on from one batch
    # to the next. False if they are labels, for lines that each fit whole into a batch.
    predicts_tokens: ClassVar[bool]
    whole_line: ClassVar[bool] = False  # whether a line has just one target
    hyperparameters: ClassVar[Hyperparameters] = Hyperparameters()

    @abstractmethod
    def check_options(self, options: TrainOptions) -> None:
        """Refuse the options that make no sense for this task."""

    @abstractmethod
    def options_of(self, model: ModelData) -> dict[str, bool]:
        """The options of this task that `model` was trained with, which fine-tuning must keep."""

    @abstractmethod
    def read(
        self,
        sources: Sequence[Source],
        valid: Sequence[Source],
        options: TrainOptions,
        old: ModelData | None,
        fixed: Vocabulary | None,
        listener: Listener,
    ) -> TrainingData:
        """Read the training files, and the `valid` ones if there are any.

        The tokens and labels of an `old` model keep their indices, and new ones follow them.
        A `fixed` vocabulary gains no token. With both, nothing at all is added.
        """

    @abstractmethod
    def validate(
        self, predictor: Predictor, valid: Window, stop: Callable[[], bool]
    ) -> tuple[float, Params] | None:
        """The held-out loss and the weights that give it, or None if `stop()` came true first."""

    @abstractmethod
    def evaluate(
        self, model: ModelData, sources: Sequence[Source], options: EvalOptions, warn: Warn
    ) -> Iterator[Result]:
        """Measure the model on files, and yield the results that `options` ask for as they come.

        An option that does not suit the task is refused at once, before any file is read.
        `warn` is called with anything else that the user should know.
        """
