"""What every task provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from rnncli.errors import Warn
from rnncli.inference.labelling.metrics import LabelSummary
from rnncli.inference.predictor import Predictor
from rnncli.inference.scoring.scorer import LineScore, Scored, Summary, TokenScore
from rnncli.inference.scoring.words import WordScore
from rnncli.model_data import ModelData
from rnncli.nn.functional import Array, Params
from rnncli.options.eval_options import EvalOptions
from rnncli.options.train_options import TrainOptions
from rnncli.reading.record import Record, Table
from rnncli.reading.source import Source
from rnncli.text.batches import Dataset, Window
from rnncli.text.spool import OnProgress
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

    progress: OnProgress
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
class WordScores:
    """The scores of consecutive words, under `per_word`."""

    scores: list[WordScore]
    id: str | None = None  # of their line, under `ids`


class Comparison(NamedTuple):
    """How a line fares under `against`."""

    best: int  # the model with the fewest bits. The first is 0, and those of `against` follow.
    margin: float  # the first model's bits_per_char, less the lowest of the others'


class ScoredLine(NamedTuple):
    """A line or a record with its score. A record whose text is null has none."""

    record: Record
    score: LineScore | None = None
    comparison: Comparison | None = None


@dataclass(frozen=True)
class LineScores:
    """Consecutive lines, each with its score."""

    lines: list[ScoredLine]


@dataclass(frozen=True)
class KeptLines:
    """The next lines or records that a filter keeps."""

    records: list[Record]


@dataclass(frozen=True)
class FilterProgress:
    """How far a filter has come in scoring its input."""

    lines: int
    share: float | None  # of the input, if its size is known


@dataclass(frozen=True)
class Selection:
    """What a filter has done. This comes last."""

    kept: int
    total: int  # the lines that it chose among,
    blank: int  # and the others, which had no text
    threshold: float | None  # None if a ranking kept nothing
    percentiles: dict[int, float]  # of all the lines that it chose among
    table: Table | None = None  # the layout of the last record, if that was in a table


@dataclass(frozen=True)
class Passage:
    """A stretch of text with the model's top guesses for each token, under `html`."""

    scored: Scored


@dataclass(frozen=True)
class TextMetrics:
    """How well a language model did overall, beside a guess from token frequencies alone."""

    summary: Summary
    baseline: Summary
    model: int = 0  # numbered as in a `Comparison`


@dataclass(frozen=True)
class LabelMetrics:
    """How well a tagger or a classifier did overall."""

    summary: LabelSummary
    spans: bool  # whether F1 counts whole entities, and not single labels


@dataclass(frozen=True)
class UnknownCount:
    """How many of all the tokens scored were unknown to a language model.

    This comes last. A filter or a comparison has none, because it goes by bits_per_char.
    """

    unknown: int
    tokens: int


Rows = TokenScores | WordScores | LineScores
Filtering = KeptLines | FilterProgress | Selection
Result = Rows | Filtering | Passage | TextMetrics | LabelMetrics | UnknownCount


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
