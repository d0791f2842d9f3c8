"""What training reports. The dashboard, --json, checkpoints and tests all read this."""

from dataclasses import dataclass

from rnncli.model_data import ModelData
from rnncli.nn.functional import Array
from rnncli.training.plan import Plan


@dataclass(frozen=True)
class Reading:
    stage: str
    done: float | None  # the share of the stage, if its size is known


@dataclass(frozen=True)
class Notice:
    text: str


@dataclass(frozen=True)
class Start:
    model: ModelData  # its weights change as training goes on
    plan: Plan
    step: int  # above 0 in a resumed run
    train_tokens: int
    valid_tokens: int
    baseline: float  # the loss of guessing from frequencies alone


@dataclass(frozen=True)
class Step:
    step: int
    progress: float  # from 0 to 1
    loss: float
    tokens: int  # so far
    seconds: float
    x: Array  # (T,): the first row's inputs,
    y: Array  # its targets,
    losses: Array  # and each L<t>


@dataclass(frozen=True)
class Validation:
    step: int
    progress: float
    valid_loss: float
    best: bool


@dataclass(frozen=True)
class Done:
    model: str | None  # where it was saved
    parameters: int
    steps: int
    tokens: int
    seconds: float
    tokens_per_second: float
    valid_loss: float | None


Event = Reading | Notice | Start | Step | Validation | Done
