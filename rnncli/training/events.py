"""What training reports. The dashboard, --json, checkpoints and tests all read this."""

from collections.abc import Callable
from dataclasses import dataclass

from rnncli.model_data import ModelData
from rnncli.nn.functional import Array
from rnncli.nn.heads import LabelSets
from rnncli.training.plan import Plan


@dataclass(frozen=True)
class Reading:
    """The corpus is being read, or cross-validated on. It is sent many times for each stage."""

    stage: str
    done: float | None  # the share of the stage, if its size is known


@dataclass(frozen=True)
class Notice:
    """Something that the user should know, in a sentence or two."""

    text: str


@dataclass(frozen=True)
class Start:
    """The plan is made, and the first step comes next."""

    model: ModelData  # its weights change as training goes on
    plan: Plan
    step: int  # above 0 in a resumed run
    train_tokens: int
    valid_tokens: int
    baseline: float  # the loss of guessing from frequencies alone
    backend: str  # "c" for the compiled kernel, or "numpy"
    precision: str = "float32"  # of the products' inputs, or "bfloat16"


@dataclass(frozen=True)
class Step:
    """The weights have been updated once. Losses are in nats for each target."""

    step: int
    progress: float  # from 0 to 1
    loss: float
    tokens: int  # so far
    seconds: float
    x: Array  # (T,): the first row's inputs,
    y: Array  # its targets,
    losses: Array  # and each L<t>
    label_sets: LabelSets = ()  # what the targets stand for, if a line may have several labels


@dataclass(frozen=True)
class Validation:
    """The held-out text has been scored. `best` says whether this loss is the lowest so far."""

    step: int
    progress: float
    valid_loss: float
    best: bool


@dataclass(frozen=True)
class Done:
    """The run has finished."""

    model: str | None  # where it was saved
    parameters: int
    steps: int
    tokens: int
    seconds: float
    tokens_per_second: float
    valid_loss: float | None
    # Of a tagger or a classifier, on what was held out:
    valid_accuracy: float | None = None
    valid_f1: float | None = None
    valid_examples: int | None = None
    cached_valid_loss: float | None = None  # with the cache, where `valid_loss` is without it


Event = Reading | Notice | Start | Step | Validation | Done
EventHandler = Callable[[Event], None]
