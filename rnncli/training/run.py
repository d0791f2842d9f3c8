"""A run in progress: all that changes from step to step, and so all that a resume needs."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from rnncli.errors import RnncliError
from rnncli.model_data import ModelData, Point
from rnncli.nn.config import laid_out
from rnncli.nn.functional import Array, Params
from rnncli.training.events import Validation
from rnncli.training.plan import TASKS, Plan, Task

CURVE_POINTS = 200  # about this many points of the loss curve are kept


@dataclass(eq=False)
class Run:
    """A model that is being trained, and how far its training has come."""

    model: ModelData  # with the latest weights
    plan: Plan
    options: dict[str, Any]  # as they were given, to compare with those of a resume
    digest: str  # of the corpus, to tell whether it has changed
    state: Array | None = None  # the hidden state that the next batch starts from; None is a<0>
    optimizer_state: Params = field(default_factory=dict)
    best: Params = field(default_factory=dict)  # the weights with the lowest held-out loss
    valid_loss: float | None = None  # that loss
    step: int = 0
    seconds: float = 0
    validated: int = 0  # how many of the planned validations are done
    validation_seconds: float = 0  # what the last one took; --minutes leaves time for another
    recent: list[float] = field(default_factory=list)  # the losses since the curve's last point

    @property
    def task(self) -> Task:
        """What the model is learning to do."""
        return TASKS[self.model.task]

    @property
    def best_model(self) -> ModelData:
        """The model with the weights that validated best, or else with the latest ones."""
        return replace(self.model, params=self.best or self.model.params)

    @property
    def wants_cache(self) -> bool:
        """Whether it ends by fitting a cache. A text that is learnt by heart has no use for one."""
        wanted = self.options.get("cache")
        by_default = not self.model.training.get("by_heart")
        return self.task.predicts_tokens and (by_default if wanted is None else bool(wanted))

    @property
    def tokens(self) -> int:
        """How many tokens it has trained on, counting repeats."""
        return round(self.step * self.plan.step_tokens)

    @property
    def finished(self) -> bool:
        """Whether the last validation, which comes after the last step, is done."""
        return self.validated >= self.plan.validations

    @property
    def progress(self) -> float:
        """The share of the run that is done, from 0 to 1: of its steps, or of its minutes."""
        if self.plan.minutes is None:
            return self.step / self.plan.steps
        if self.finished:
            return 1
        for_steps = 60 * self.plan.minutes - self.validation_seconds
        for_steps -= self.plan.cache_seconds if self.wants_cache else 0
        return min(1, self.seconds / max(for_steps, 1e-9)) if self.step else 0

    @property
    def validation_due(self) -> bool:
        """Whether it is time to validate. The validations are spread evenly over the run."""
        return self._validations_reached > self.validated

    @property
    def _validations_reached(self) -> int:
        return int(self.progress * self.plan.validations)

    def record_step(self, loss: float, state: Array, seconds: float) -> None:
        """Count a step that has ended, `seconds` into the run, and add to the loss curve."""
        self.step, self.seconds = self.step + 1, seconds
        if self.task.predicts_tokens:  # each row's text goes on in the next batch
            self.state = state
        self.recent.append(loss)
        history = self.model.history
        if self.step == 1 or self.progress >= 1 or int(self.progress * CURVE_POINTS) > len(history):
            mean = sum(self.recent) / len(self.recent)
            history.append(Point(self.step, round(self.seconds, 2), mean))
            self.recent.clear()

    def record_validation(self, loss: float, params: Params, seconds: float) -> Validation:
        """Note the held-out loss of `params`, and keep a copy of them if it is the lowest yet."""
        self.check_divergence(loss)
        history = self.model.history
        if history[-1].step != self.step:
            history.append(Point(self.step, round(self.seconds, 2), None))
        history[-1] = replace(history[-1], valid_loss=loss)
        self.validated = self._validations_reached
        is_best = self.valid_loss is None or loss < self.valid_loss
        if is_best:
            self.valid_loss, self.best = loss, {}  # which frees the old copy first
            is_final = self.finished and params is self.model.params  # nothing will change them
            self.best = params if is_final else laid_out(self.model.config, params)
        event = Validation(self.step, self.progress, loss, is_best)
        self.validation_seconds, self.seconds = seconds - self.seconds, seconds
        return event

    def skip_validation(self) -> None:
        """Pass over the validation that is due, in a run that has no held-out text."""
        self.validated = self._validations_reached

    def check_divergence(self, loss: float, norm: float = 0, tolerance: float = 20) -> None:
        """Stop the run if the gradient has overflowed, or the loss is far above a guess's."""
        V = self.model.config.outputs
        blind_guess = V * math.log(2) if self.model.config.multi_label else math.log(V)
        if not (math.isfinite(norm) and loss < tolerance * (1 + blind_guess)):
            raise Diverged.at(self)


class Diverged(RnncliError):
    """The loss or the weights have blown up."""

    @classmethod
    def at(cls, run: Run) -> "Diverged":
        """The error for that run, with advice."""
        return cls(f"Training diverged after step {run.step:,}. Try a --lr below {run.plan.lr:g}.")
