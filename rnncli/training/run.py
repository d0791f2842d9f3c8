"""A run in progress: all that changes from step to step, and so all that a resume needs."""

import math
from dataclasses import dataclass, field
from typing import Any

from rnncli.errors import RnncliError
from rnncli.model_data import ModelData, Point
from rnncli.nn.functional import Array, Params
from rnncli.training.plan import Plan

CURVE_POINTS = 200


@dataclass(eq=False)
class Run:
    model: ModelData  # with the latest weights
    plan: Plan
    state: Array  # each row's, (layers, S, B)
    options: dict[str, Any]  # as given, to tell a resume's conflicts by
    digest: str  # of the corpus
    memory: Params = field(default_factory=dict)  # the optimizer's
    best: Params = field(default_factory=dict)  # the weights that validated best,
    valid_loss: float | None = None  # and their loss
    step: int = 0
    seconds: float = 0
    validated: int = 0  # planned validations that are done
    validation_seconds: float = 0  # what the last one took: --minutes leaves time for it
    recent: list[float] = field(default_factory=list)  # losses since the curve's last point
    finished: bool = False

    @property
    def tokens(self) -> int:
        return round(self.step * self.plan.step_tokens)

    @property
    def progress(self) -> float:
        if self.plan.minutes is None:
            return self.step / self.plan.steps
        if self.validated >= self.plan.validations:
            return 1
        left = 60 * self.plan.minutes - self.validation_seconds
        return min(1, self.seconds / max(left, 1e-9)) if self.step else 0

    def note_step(self, loss: float) -> None:
        self.step += 1
        self.recent.append(loss)
        history = self.model.history
        if self.step == 1 or self.progress >= 1 or int(self.progress * CURVE_POINTS) > len(history):
            history.append(
                Point(self.step, round(self.seconds, 2), sum(self.recent) / len(self.recent))
            )
            self.recent.clear()

    def check(self, loss: float, tolerance: float = 20) -> None:
        """A loss many times a blind guess's, or not a number, means that the run has diverged."""
        if not loss < tolerance * (1 + math.log(self.model.config.outputs)):
            raise Diverged.at(self)


class Diverged(RnncliError):
    """The loss or the weights have blown up."""

    @classmethod
    def at(cls, run: Run) -> "Diverged":
        return cls(f"Training diverged after step {run.step:,}. Try a --lr below {run.plan.lr:g}.")
