"""The one way to ask a model for predictions. Scoring, sampling and validation all use it."""

import contextvars
import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import TypeVar

import numpy as np

from rnncli.errors import RnncliError
from rnncli.model_data import ModelData
from rnncli.nn.backend import NUMPY
from rnncli.nn.batch import Batch
from rnncli.nn.functional import Array, log_softmax
from rnncli.nn.heads import LabelSets, binary_losses, multi_hot
from rnncli.nn.kernel.language_model import KernelStepper
from rnncli.nn.threads import cpu_quota, default_threads, parallel_map, split
from rnncli.text.batches import NO_TARGET, Window, line_resets

T = TypeVar("T")

# This decorator makes NumPy ignore floating-point errors during a call, and only in its thread.
quiet = np.errstate(all="ignore")


class NotFinite(RnncliError):
    """A prediction is infinite or is not a number."""


def require_finite(log_p: Array) -> Array:
    """Return log ŷ, unless any of it is NaN or -∞."""
    # argmin finds a NaN too, and it is several times quicker than min on one step's few numbers.
    if log_p.size and not math.isfinite(log_p.item(log_p.argmin())):
        raise NotFinite(
            "The model's predictions are not finite, because its weights are so large that they "
            "overflow. Train it again with a lower --lr."
        )
    return log_p


def quietly(items: Iterator[T]) -> Iterator[T]:
    """Do for a generator what `quiet` does for a function.

    NumPy keeps its error state in a context variable. The generator runs in a context of its own,
    so the caller has its own state between the items.
    """
    context = contextvars.copy_context()
    context.run(np.seterr, all="ignore")
    while True:
        try:
            item = context.run(next, items)
        except StopIteration:
            return
        yield item


def is_faster_in_int8(model: ModelData) -> bool:
    """Whether int8 would save time. Only the kernel has fast products for it."""
    return model.precision == "float32" and model.network().backend is not NUMPY


TOKENS_AT_ONCE = 2_048  # that one thread reads before they are scored
STATE_AT_ONCE, LOGITS_AT_ONCE = 1 << 22, 1 << 19  # numbers; these bound the memory
SCALED_AT_ONCE = 1 << 17  # logits that stay in the cache while each scale is tried on them
LEAST_LOGITS = 1 << 15  # that are worth another thread
MULTIPLICATIONS_AT_ONCE = 1 << 32  # in one thread's call to the kernel, so that Ctrl-C is heard
GUESSES = 5

# A long text is cut into rows of at least this length, each warmed up on the text before it.
ROW_LENGTH, WARM_UP = 1_024, 384
# Two states that differ by less are the same, but for the rounding of that precision.
SAME_STATE = {"float32": 1e-5, "int8": 0.05}


# Scores are record arrays, with a record for each target. A caller picks the fields that it needs.
LOSS = np.dtype([("loss", "f8")])
BEST = np.dtype([*LOSS.descr, ("predicted", "i4")])
DETAIL = np.dtype([*BEST.descr, ("rank", "i4"), ("entropy", "f4")])
TOP = np.dtype([*DETAIL.descr, ("top", "i4", GUESSES), ("top_p", "f4", GUESSES)])

Measure = Callable[[Array, Array, np.dtype], Array]  # log ŷ, the targets and a kind → scores


def token_metrics(log_p: Array, y: Array, kind: np.dtype) -> Array:
    """The fields of `kind` for each target y, (n,), given the predictions log ŷ, (n, V)."""
    (n, V), wanted = log_p.shape, kind.names or ()
    scores, log_p_y = np.zeros(n, kind), log_p[np.arange(n), y]
    scores["loss"] = 0 - log_p_y  # not -log_p_y, which could print as -0
    if "predicted" in wanted:
        scores["predicted"] = log_p.argmax(axis=1)
    if "rank" in wanted:  # among equally likely tokens, the lower index ranks first
        earlier = np.arange(V) < y[:, None]
        ahead = np.where(earlier, log_p >= log_p_y[:, None], log_p > log_p_y[:, None])
        scores["rank"] = 1 + np.count_nonzero(ahead, axis=1)
    if "entropy" in wanted:
        scores["entropy"] = (0 - (np.exp(log_p) * log_p).sum(axis=1)) / np.log(2)
    if "top" in wanted:
        count = min(GUESSES, V)
        top = np.argpartition(-log_p, count - 1, axis=1)[:, :count]
        order = np.argsort(-np.take_along_axis(log_p, top, axis=1), axis=1)
        top = np.take_along_axis(top, order, axis=1)
        scores["top"][:, :count] = top
        scores["top_p"][:, :count] = np.exp(np.take_along_axis(log_p, top, axis=1))
    return scores


class Predictor:
    """Runs a model over token ids, a window or a step at a time.

    It shares the work among threads, and starts a line model again at each line end. The caller
    holds the state, and need not know what is in it. A prediction that overflows raises NotFinite.
    """

    def __init__(
        self,
        model: ModelData,
        threads: int | None = None,
        kind: np.dtype = LOSS,
        measure: Measure = token_metrics,
    ) -> None:
        """`kind` names the fields that `score` gives, and `measure` works them out."""
        self.threads, self.kind, self._measure = threads or default_threads(), kind, measure
        self._has_quota = cpu_quota() < math.inf  # BLAS counts the cores, and knows nothing of it
        # A `CachedPredictor` sets these: places, a and log p → log ŷ; a step's log ŷ - log p.
        self.with_cache: Callable[[Array, Array, Array], Array] | None = None
        self.added_by_cache: Array | None = None
        self.a = np.zeros((0, 0))  # the top layer's state after the last step, (B, H)
        self.use(model)

    def use(self, model: ModelData) -> None:
        """Predict with this model's weights, as they are now."""
        self.model, self.network = model, model.network().packed(model.precision)
        self._stepper = cache(self.network.stepper)

    @property
    def kernel(self) -> KernelStepper | None:
        """The whole model in the kernel, if it is a language model and runs there."""
        stepper = self._stepper() if self.model.task == "lm" else None
        return stepper if isinstance(stepper, KernelStepper) else None

    def initial_state(self, B: int) -> Array:
        """a<0> for B rows."""
        return self.network.initial_state(B)

    def select(self, state: Array, rows: Sequence[int] | Array) -> Array:
        """The state of these rows, in this order. A row may be named more than once."""
        return state.take(rows, axis=1)

    def join(self, states: Sequence[Array]) -> Array:
        """One state that has the rows of all these states."""
        return np.concatenate(states, axis=1)

    def batch(self, window: Window) -> Batch:
        """The window as the network reads it, with a line model's resets added."""
        reset = window.reset
        if window.x.ndim == 2:  # a tagger's or a classifier's window marks all its lines already
            reset = reset | line_resets(window.x, self.model.lines)
        return Batch(window.x, window.y, reset, window.style)

    def read(self, x: Array, state: Array) -> Array:
        """The state of one row after it has read the inputs x, (T,)."""
        for t in range(0, len(x), TOKENS_AT_ONCE):
            part = x[t : t + TOKENS_AT_ONCE, None]
            window = Window(part, np.full(part.shape, NO_TARGET), np.zeros(part.shape, bool))
            with self.network.limit_blas(self.threads):
                state = self.network.forward(self.batch(window), state).state
        return state

    def step(self, x: Array, state: Array) -> tuple[Array, Array]:
        """Read one more input on each row, x (B,). Returns log ŷ, (B, V), and the new state."""
        if self.model.lines and (reset := line_resets(x, self.model.lines)).any():
            state = np.where(reset[:, None], self.initial_state(1), state)
        if len(x) == 1 and not self._has_quota:
            log_p, state = self._stepper()(x, state)
        else:
            with self.network.limit_blas(1):  # on such small products, more threads only spin
                log_p, state = self._stepper()(x, state)
        self.a = state[-1, :, : self.model.config.hidden]
        return require_finite(log_p), state

    def score(self, window: Window, state: Array | None = None) -> tuple[Array, Array]:
        """The scores of a window, (T, B), and the state after it. The default state is a<0>.

        A score is zero where there is no target.
        """
        T, B = window.y.shape
        state = self.initial_state(B) if state is None else state
        if B == 1 and T >= 4 * ROW_LENGTH and window.style is None:
            return self._score_long_row(window, state)
        return self._score_rows(window, state)

    def mean_loss(self, window: Window, stop: Callable[[], bool]) -> float | None:
        """The mean loss of a window's targets, or None if `stop()` comes true first.

        It is NaN if a prediction overflows, which the trainer reports as a divergence.
        """
        total = 0.0
        try:
            for scores, _ in self._score_in_parts(window, self.initial_state(window.y.shape[1])):
                if stop():
                    return None
                total += scores["loss"].sum()
        except NotFinite:
            return math.nan
        return float(total / np.count_nonzero(window.y >= 0))

    def scaled_losses(
        self, window: Window, scales: Sequence[float], label_sets: LabelSets = ()
    ) -> list[float]:
        """For each scale, the mean loss of a window's targets with the logits multiplied by it."""
        has_target = window.y >= 0
        a, y = self.target_states(window)[has_target], window.y[has_target]
        totals, blocks = np.zeros(len(scales)), len(y) * self.model.config.outputs // SCALED_AT_ONCE
        for rows in split(slice(0, len(y)), 1 + blocks):
            if self.model.config.multi_label:
                with self.network.limit_blas(1):
                    logits = a[rows] @ self.network.W_ya.T + self.model.params["b_y"]
                require_finite(-np.abs(logits))
                has_label = multi_hot(label_sets, y[rows], self.model.config.outputs)
                totals += [binary_losses(scale * logits, has_label).sum() for scale in scales]
            else:
                log_p = self.log_probabilities(a[rows])
                targets = np.arange(len(log_p)), y[rows]
                totals -= [log_softmax(scale * log_p)[targets].sum() for scale in scales]
        return list((totals / len(y)).tolist())

    def target_states(self, window: Window) -> Array:
        """The hidden state that predicts each target, (T, B, F), with every row read from a<0>.

        There may be thousands of outputs, so give `log_probabilities` a few of these at a time.
        """
        T, B = window.y.shape
        steps = TOKENS_AT_ONCE if self.model.task == "lm" else T
        states = np.zeros((T, B, self.model.config.width), self.network.start.dtype)
        workers = self.network.count_workers(T, B, self.threads)
        groups = split(slice(0, B), workers * (1 + T * B // (2 * workers * TOKENS_AT_ONCE)))

        def read_groups(first: int) -> None:
            for rows in groups[first::workers]:
                state = self.initial_state(rows.stop - rows.start)
                for t in range(0, T, steps):
                    part = self.batch(window.steps(t, t + steps)).rows(rows)
                    a, state = self._hidden_states(part, state)
                    states[t : t + steps, rows][part.y >= 0] = a

        with self.network.limit_blas(1):
            parallel_map(read_groups, range(workers))
        return states

    def log_probabilities(self, a: Array) -> Array:
        """All of log ŷ in float64, (n, outputs), from the hidden states a, (n, F)."""
        with self.network.limit_blas(1):
            return require_finite(self.network.output_layer()(a)).astype(np.float64)

    def _score_long_row(self, window: Window, state: Array) -> tuple[Array, Array]:
        """Score one long row as several short ones side by side, which is many times faster.

        Each short row needs the state in which the one before it ends. A network forgets, so
        reading just the last WARM_UP tokens before the row nearly always gives that same state.
        This is checked at every join, and a row that started from a wrong state is scored again.
        """
        T = len(window.y)
        count = T // ROW_LENGTH
        length = T // count

        def as_rows(array: Array) -> Array:  # (T, 1) → (length, count)
            return np.ascontiguousarray(array[: count * length].reshape(count, length).T)

        rows = window.map(as_rows)
        x, reset = rows.x[-WARM_UP:, :-1], rows.reset[-WARM_UP:, :-1]
        warm_up = Window(x, np.full(x.shape, NO_TARGET), reset)
        _, guesses = self._score_rows(warm_up, self.initial_state(count - 1))
        starts = self.join([state, guesses])
        scores, ends = self._score_rows(rows, starts)

        parts, same = [], SAME_STATE[self.model.precision]
        for b in range(count):
            if np.allclose(self.select(starts, [b]), state, rtol=same, atol=same):
                part, state = scores[:, b : b + 1], self.select(ends, [b])
            else:
                part, state = self._score_rows(window.steps(b * length, (b + 1) * length), state)
            parts.append(part)
        if count * length < T:  # the few tokens that are left over
            part, state = self._score_rows(window.steps(count * length, T), state)
            parts.append(part)
        return np.concatenate(parts), state

    def _score_rows(self, window: Window, state: Array) -> tuple[Array, Array]:
        parts = list(self._score_in_parts(window, state))
        return np.concatenate([scores for scores, _ in parts]), parts[-1][1]

    def _score_in_parts(self, window: Window, state: Array) -> Iterator[tuple[Array, Array]]:
        """The scores of a few time steps at a time, each with the state after them."""
        config, (T, B) = self.model.config, window.y.shape
        groups = split(slice(0, B), self.network.count_workers(T, B, self.threads))
        tokens = min(TOKENS_AT_ONCE * len(groups), STATE_AT_ONCE // config.state_size)
        is_simple = self._measure is token_metrics and self.kind in (LOSS, BEST)
        is_simple &= window.style is None and window.place is None
        if kernel := self.kernel if is_simple and B > 1 else None:  # it keeps nothing for a token
            tokens = len(groups) * MULTIPLICATIONS_AT_ONCE // config.multiplications
        steps = T if config.bidirectional else max(1, tokens // B)
        for t in range(0, T, steps):
            batch = self.batch(part := window.steps(t, t + steps))
            with self.network.limit_blas(1):
                if kernel:
                    scores, state = self._score_in_kernel(kernel, batch, state, groups)
                else:
                    scores, state = self._score(batch, part.place, state, groups)
            yield scores, state

    def _score_in_kernel(
        self, kernel: KernelStepper, batch: Batch, state: Array, groups: list[slice]
    ) -> tuple[Array, Array]:
        """The same as `_score`, with one call for each thread."""
        scores, predicts = np.zeros(batch.y.shape, self.kind), self.kind == BEST

        def score_rows(rows: slice) -> Array:
            losses, predicted, new_state = kernel.score(batch.rows(rows), state[:, rows], predicts)
            scores["loss"][:, rows] = -require_finite(-losses)
            if predicts:
                scores["predicted"][:, rows] = predicted
            return new_state

        return scores, self.join(parallel_map(score_rows, groups))

    def _score(
        self, batch: Batch, place: Array | None, state: Array, groups: list[slice]
    ) -> tuple[Array, Array]:
        """Each thread reads one group of rows. With only one group, they share its softmax."""
        scores, output_layer = np.zeros(batch.y.shape, self.kind), self.network.output_layer()

        def score_rows(rows: slice) -> Array:
            a, new_state = self._hidden_states(batch.rows(rows), state[:, rows])
            t, b = np.nonzero(batch.y[:, rows] >= 0)
            order = np.argsort(b, kind="stable")  # row after row, as the cache reads them

            def score_blocks(blocks: list[slice]) -> None:
                for block in blocks:
                    at, a_block = (t[order[block]], rows.start + b[order[block]]), a[order[block]]
                    log_p = require_finite(output_layer(a_block))
                    if self.with_cache and place is not None:
                        log_p = require_finite(self.with_cache(place[at], a_block, log_p))
                    scores[at] = self._measure(log_p, batch.y[at], self.kind)

            logits = len(t) * self.model.config.outputs
            workers = 1 if groups[1:] else min(self.threads, 1 + logits // LEAST_LOGITS)
            blocks = split(slice(0, len(t)), workers * (1 + logits // (workers * LOGITS_AT_ONCE)))
            parallel_map(score_blocks, [blocks[n::workers] for n in range(workers) if len(t)])
            return new_state

        return scores, self.join(parallel_map(score_rows, groups))

    def _hidden_states(self, batch: Batch, state: Array) -> tuple[Array, Array]:
        """The hidden state that predicts each target, (n, F), and the state after the batch."""
        if (kernel := self.kernel) and batch.style is None:  # it keeps nothing for a backward pass
            a, state = kernel.hidden_states(batch, state)
            return a[batch.y >= 0], state
        forward = self.network.forward(batch, state)
        return self.network.readout(batch).forward(forward.a), forward.state
