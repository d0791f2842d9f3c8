"""The one way to ask a model for predictions. Scoring, sampling and validation all use it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property

import numpy as np

from rnncli.model_data import ModelData
from rnncli.nn.config import laid_out
from rnncli.nn.functional import Array, log_softmax
from rnncli.nn.network import Batch
from rnncli.nn.optim import clip_factor, gradient_norm
from rnncli.nn.threads import blas_threads, default_threads, parallel_map, split
from rnncli.text.batches import NO_TARGET, Window, line_resets

TOKENS_AT_ONCE = 2_048  # that one thread reads before they are scored
STATE_AT_ONCE, LOGITS_AT_ONCE = 1 << 22, 1 << 21  # numbers; these bound the memory
LEAST_ROWS = 16  # that are worth a thread of their own
GUESSES = 5

# Dynamic evaluation
STRIDE = 32  # tokens between updates
RATE, CLIP, DECAY = 0.15, 1.0, 0.003
RARE_RATE, RARE = 10.0, 1e-4  # for the weights of a token with under this share of the corpus

# Scores are record arrays, with a record for each target. A caller picks the fields that it needs.
LOSS = np.dtype([("loss", "f8")])
BEST = np.dtype([*LOSS.descr, ("predicted", "i4")])
DETAIL = np.dtype([*BEST.descr, ("rank", "i4"), ("entropy", "f4")])
TOP = np.dtype([*DETAIL.descr, ("top", "i4", GUESSES), ("top_p", "f4", GUESSES)])


class Predictor:
    """Runs a model over token ids, a window or a step at a time.

    It shares the work among threads, and starts a line model again at each line end. The caller
    holds the state, and need not know what is in it.
    """

    def __init__(self, model: ModelData, threads: int | None = None, kind: np.dtype = LOSS) -> None:
        """`kind` names the fields that `score` gives: LOSS, BEST, DETAIL or TOP."""
        self.model, self.network, self.kind = model, model.network(), kind
        self.threads = threads or default_threads()

    def initial_state(self, B: int) -> Array:
        """a<0> for B rows."""
        return self.network.initial_state(B)

    def select(self, state: Array, rows: Sequence[int]) -> Array:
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
        return Batch(window.x, window.y, reset)

    def read(self, x: Array, state: Array) -> Array:
        """The state of one row after it has read the inputs x, (T,)."""
        for t in range(0, len(x), TOKENS_AT_ONCE):
            part = x[t : t + TOKENS_AT_ONCE, None]
            window = Window(part, np.full(part.shape, NO_TARGET), np.zeros(part.shape, bool))
            state = self.network.forward(self.batch(window), state).state
        return state

    def step(self, x: Array, state: Array) -> tuple[Array, Array]:
        """Read one more input on each row, x (B,). Returns log ŷ, (B, V), and the new state."""
        if self.model.lines and (reset := line_resets(x, self.model.lines)).any():
            state = np.where(reset[:, None], self.initial_state(1), state)
        # Between the small products of many rows, BLAS's other threads would only spin.
        with blas_threads(1) if len(x) > 1 else nullcontext():
            logits, state = self._step(x, state)
        return log_softmax(logits), state

    @cached_property
    def _step(self) -> Callable[[Array, Array], tuple[Array, Array]]:
        return self.network.stepper()

    def score(self, window: Window, state: Array | None = None) -> tuple[Array, Array]:
        """The scores of a window, (T, B), and the state after it. The default state is a<0>.

        A score is zero where there is no target.
        """
        parts = list(self._score_in_parts(window, state))
        return np.concatenate([scores for scores, _ in parts]), parts[-1][1]

    def mean_loss(self, window: Window, stop: Callable[[], bool]) -> float | None:
        """The mean loss of a window's targets, or None if `stop()` comes true first."""
        total = 0.0
        for scores, _ in self._score_in_parts(window, None):
            if stop():
                return None
            total += scores["loss"].sum()
        return float(total / np.count_nonzero(window.y >= 0))

    def log_probabilities(self, window: Window) -> Array:
        """All of log ŷ for each target, as (T, B, outputs). It suits labels, which are few."""
        (T, B), batch = window.y.shape, self.batch(window)
        log_p = np.zeros((T, B, self.model.config.outputs))
        with blas_threads(1), np.errstate(all="ignore"):
            for rows in split(slice(0, B), 1 + T * B // (2 * TOKENS_AT_ONCE)):
                part = batch.rows(rows)
                a, _ = self._hidden_states(part, self.initial_state(part.y.shape[1]))
                log_p[:, rows][part.y >= 0] = log_softmax(self.network.logits(a))
        return log_p

    def _score_in_parts(self, window: Window, state: Array | None) -> Iterator[tuple[Array, Array]]:
        """The scores of a few time steps at a time, each with the state after them."""
        config, (T, B) = self.model.config, window.y.shape
        state = self.initial_state(B) if state is None else state
        groups = split(slice(0, B), max(1, min(self.threads, B // LEAST_ROWS)))
        tokens = min(TOKENS_AT_ONCE * len(groups), STATE_AT_ONCE // config.state_size)
        steps = T if config.bidirectional else max(1, tokens // B)
        for t in range(0, T, steps):
            with blas_threads(1):
                scores, state = self._score(self.batch(window.steps(t, t + steps)), state, groups)
            yield scores, state

    def _score(self, batch: Batch, state: Array, groups: list[slice]) -> tuple[Array, Array]:
        """Each thread reads one group of rows. Then all the threads share the softmax."""
        results = parallel_map(
            lambda rows: self._hidden_states(batch.rows(rows), state[:, rows]), groups
        )
        scores = np.zeros(batch.y.shape, self.kind)
        for rows, (a, _) in zip(groups, results, strict=True):
            y = batch.y[:, rows]
            scores[:, rows][y >= 0] = self._score_targets(a, y[y >= 0])
        return scores, self.join([new_state for _, new_state in results])

    def _hidden_states(self, batch: Batch, state: Array) -> tuple[Array, Array]:
        """The hidden state that predicts each target, (n, F), and the state after the batch."""
        forward = self.network.forward(batch, state)
        return self.network.readout(batch).forward(forward.a), forward.state

    def _score_targets(self, a: Array, y: Array) -> Array:
        """The scores, (n,), of the targets y, each predicted from its row of a, (n, F)."""
        scores = np.zeros(len(y), self.kind)
        size = int(np.clip(LOGITS_AT_ONCE // self.model.config.outputs, 16, 1024))
        blocks = [slice(start, start + size) for start in range(0, len(y), size)]

        def score_blocks(first: int) -> None:
            for rows in blocks[first :: self.threads]:
                log_p = log_softmax(self.network.logits(a[rows]))
                scores[rows] = token_metrics(log_p, y[rows], self.kind)

        parallel_map(score_blocks, range(min(self.threads, len(blocks))))
        return scores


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


class DynamicEvaluator(Predictor):
    """A predictor for one row that learns from text once it has scored it (Krause et al. 2018).

    It has its own copy W of the trained weights W₀:

    W ← (1 - DECAY) (W - learning_rate · g) + DECAY · W₀

    A rare token's weights move furthest, since a name that is met once tends to come back.
    """

    def __init__(self, model: ModelData, kind: np.dtype) -> None:
        super().__init__(replace(model, params=laid_out(model.config, model.params)), 1, kind)
        counts = np.asarray(model.vocabulary.counts, np.float32)
        rates = RARE_RATE / np.sqrt(1 + counts / max(1, counts.sum()) / RARE)  # (V,)
        self._token_rates = dict.fromkeys([*model.config.tables, "b_y"], rates)
        self._pull = {name: DECAY * W for name, W in self.model.params.items()}
        self._pending: list[tuple[Window, Array]] = []  # scored since the last update

    def score(self, window: Window, state: Array | None = None) -> tuple[Array, Array]:
        """Score the window, and learn after every STRIDE tokens, wherever the windows are cut."""
        parts, t = [], 0
        if state is None:
            state, window.reset[0] = self.initial_state(1), True
        while t < len(window.y):
            room = STRIDE - sum(len(w.y) for w, _ in self._pending)
            part = window.steps(t, t + room)
            self._pending.append((part, state))
            scores, state = super().score(part, state)
            parts.append(scores)
            if len(part.y) == room:
                self._learn()
            t += room
        return np.concatenate(parts), state

    def _learn(self) -> None:
        """Take one step of gradient descent on the tokens since the last one."""
        windows, states = zip(*self._pending, strict=True)
        window = Window(*map(np.concatenate, zip(*windows, strict=True)))
        with blas_threads(1):
            forward = self.network.forward(self.batch(window), states[0])
            grads = self.network.backward(forward, self.network.loss(forward))
        scale = clip_factor(gradient_norm(grads) / STRIDE, CLIP) / STRIDE  # to a clipped mean
        for name, g in grads.items():
            W = self.model.params[name]
            g *= scale * self._token_rates.get(name, RATE)
            W -= g
            W *= 1 - DECAY
            W += self._pull[name]
        self._pending.clear()
