"""What training needs to know about a task."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar

from rnncli.model_data import ModelData
from rnncli.nn.functional import Array, Params
from rnncli.nn.heads import LabelSets
from rnncli.predictor import Predictor
from rnncli.reading.inputs import Inputs
from rnncli.text.batches import Dataset, Window
from rnncli.text.vocabulary import Vocabulary
from rnncli.train_options import TrainOptions


@dataclass(frozen=True)
class TrainingData:
    """What training takes from its files."""

    dataset: Dataset
    vocabulary: Vocabulary
    line_hashes: Array | None = None  # of a line model's lines, for `sample --novel`
    labels: list[str] = field(default_factory=list)
    feature_names: list[str] = field(default_factory=list)
    styles: list[str] = field(default_factory=list)  # the labels of a language model's records
    words: dict[str, int] = field(default_factory=dict)  # with their counts, for `correct`


@dataclass(frozen=True)
class Hyperparameters:
    """The settings that a task fixes. Where one is None, the plan works it out from the corpus."""

    hidden: int | None = None
    learning_rates: tuple[float, float] | None = None  # of most weights, and of the input table
    dropout: float | None = None
    weight_decay: float | None = None
    recurrent_dropout_share: float = 0.6  # W_aa's dropout, as a share of the other dropout
    time_factor: float = 1  # multiplies the time that a default run may take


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
        inputs: Inputs,
        valid: Inputs | None,
        options: TrainOptions,
        old: ModelData | None,
        fixed: Vocabulary | None,
    ) -> TrainingData:
        """Read the training files, and the `valid` ones if there are any.

        The tokens and labels of an `old` model keep their indices, and new ones follow them.
        A `fixed` vocabulary gains no token. With both, nothing at all is added.
        """

    @abstractmethod
    def validate(
        self, predictor: Predictor, valid: Window, label_sets: LabelSets, stop: Callable[[], bool]
    ) -> tuple[float, Params] | None:
        """The held-out loss and the weights that give it, or None if `stop()` came true first."""

    def loss(self, predictor: Predictor, window: Window, label_sets: LabelSets) -> float:
        """The mean loss of the weights as they are. It is NaN if a prediction overflows."""
        return predictor.mean_loss(window, stop=lambda: False) or 0
