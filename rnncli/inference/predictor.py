"""The one scorer: rows of token ids in, each target's loss out."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext

import numpy as np

from rnncli.model_data import ModelData
from rnncli.nn.functional import Array, Buffers, log_softmax
from rnncli.nn.network import Batch, Network
from rnncli.nn.threads import Team, blas_threads, default_threads, shares
from rnncli.text.batches import Window
from rnncli.text.tokenizers import LINE_END

TOKENS_AT_ONCE = 2_048  # in a window
STATE_AT_ONCE, LOGITS_AT_ONCE = 1 << 22, 1 << 21  # numbers
GUESSES = 5

# Scores are record arrays with a record for each target, in one of four sizes.
LOSS = np.dtype([("loss", "f8")])
BEST = np.dtype([*LOSS.descr, ("predicted", "i4")])
DETAIL = np.dtype([*BEST.descr, ("rank", "i4"), ("entropy", "f4")])
TOP = np.dtype([*DETAIL.descr, ("top", "i4", GUESSES), ("top_p", "f4", GUESSES)])


class Predictor:
    """It has scratch memory, so each thread needs its own."""

    def __init__(self, model: ModelData, threads: int | None = None, kind: np.dtype = LOSS) -> None:
        self.model, self.kind = model, kind
        self.team = Team(threads or default_threads())
        self.networks = [model.network() for _ in range(self.team.size)]
        self._width = 0  # the rows that the stepper was made for
        self._buffers = [Buffers() for _ in self.networks]

    def initial_state(self, B: int) -> Array:
        """a<0> for B rows."""
        return self.networks[0].initial_state(B)

    def select(self, state: Array, rows: Sequence[int]) -> Array:
        """The state of these rows, in this order. A row may be named more than once."""
        return state.take(rows, axis=2)

    def join(self, states: Sequence[Array]) -> Array:
        """One state that has the rows of all these states."""
        return np.concatenate(states, axis=2)

    def read(self, x: Array, state: Array) -> Array:
        """The state of one row after it has read the inputs x, (T,)."""
        for t in range(0, len(x), TOKENS_AT_ONCE):
            part = x[t : t + TOKENS_AT_ONCE, None]
            reset = (part == LINE_END) & self.model.lines
            _, state, _ = self.networks[0].forward(Batch(part, part, reset), state)
        return state

    def step(self, x: Array, state: Array) -> tuple[Array, Array]:
        """Read one more input on each row, x (B,). Returns log ŷ, (B, V), and the new state."""
        if self._width != len(x):
            self._step, self._width = self.networks[0].stepper(len(x)), len(x)
        if self.model.lines and LINE_END in x:
            state = np.where(x == LINE_END, self.initial_state(1), state)
        with blas_threads(1) if len(x) > 1 else nullcontext():
            logits, state = self._step(x, state)
        return log_softmax(logits), state

    def score(self, window: Window, state: Array | None = None) -> tuple[Array, Array]:
        """Scores as (T, B), zero where there is no target, and the state afterwards."""
        parts = list(self._parts(window, state))
        return np.concatenate([scores for scores, _ in parts]), parts[-1][1]

    def mean_loss(self, window: Window, stop: Callable[[], bool]) -> float | None:
        """The loss per target, or None if `stop()` came true first."""
        total = 0.0
        for scores, _ in self._parts(window, None):
            if stop():
                return None
            total += scores["loss"].sum()
        return float(total / np.count_nonzero(window.y >= 0))

    def log_probabilities(self, window: Window) -> Array:
        """log ŷ for each target, as (T, B, outputs). For labels, which are few."""
        network, (T, B) = self.networks[0], window.y.shape
        out = np.zeros((T, B, self.model.config.outputs))
        with blas_threads(1), np.errstate(all="ignore"):
            for rows in shares(slice(0, B), 1 + T * B // (2 * TOKENS_AT_ONCE)):
                batch = Batch(*window).rows(rows)
                a, _, _ = network.forward(batch, network.initial_state(batch.y.shape[1]))
                logits = network.logits(network.readout(a, batch)[0])
                out[:, rows][batch.y >= 0] = log_softmax(logits)
        return out

    def _parts(self, window: Window, state: Array | None) -> Iterator[tuple[Array, Array]]:
        """Scores and state, a stretch of time steps after another."""
        T, B = window.y.shape
        state = self.networks[0].initial_state(B) if state is None else state
        workers = max(1, min(self.team.size, B // 16))
        tokens = min(TOKENS_AT_ONCE * workers, STATE_AT_ONCE // self.model.config.state_size)
        steps = T if self.model.labels else max(1, tokens // B)
        for t in range(0, T, steps):
            batch = Batch(*window.steps(t, t + steps))
            with blas_threads(1):
                scores, state = self._part(batch, state, workers)
            yield scores, state

    def _part(self, batch: Batch, state: Array, workers: int) -> tuple[Array, Array]:
        """Threads share the batch's rows for the recurrence, then its targets for the softmax."""
        parts, size = shares(slice(0, batch.y.shape[1]), workers), self.team.size

        def forward(n: int) -> tuple[Array, Array]:
            network, rows = self.networks[n], batch.rows(parts[n])
            a, after, _ = network.forward(rows, state[..., parts[n]])
            return network.readout(a, rows)[0], after

        outputs, states = zip(*self.team.map(forward, range(workers)), strict=True)
        found = [np.nonzero(batch.y[:, rows] >= 0) for rows in parts]
        t = np.concatenate([t for t, _ in found])
        b = np.concatenate([b + rows.start for (_, b), rows in zip(found, parts, strict=True)])
        a, y, flat = np.concatenate(outputs), batch.y[t, b], np.zeros(len(t), self.kind)
        block = int(np.clip(LOGITS_AT_ONCE // self.model.config.outputs, 16, 1024))

        def softmax(n: int) -> None:
            for start in range(n * block, len(y), size * block):
                rows = slice(start, start + block)
                token_metrics(self.networks[n], a[rows], y[rows], flat[rows], self._buffers[n])

        self.team.map(softmax, range(min(size, -(-len(y) // block))))
        scores = np.zeros(batch.y.shape, self.kind)
        scores[t, b] = flat
        return scores, np.concatenate(states, axis=2)


def token_metrics(network: Network, a: Array, y: Array, out: Array, buffers: Buffers) -> None:
    """Fill the fields of `out` from the full softmax of rows a (n, F), with targets y."""
    V, wanted, rows = network.config.outputs, out.dtype.names or (), np.arange(len(y))
    z = network.logits(a, out=buffers.get("logits", len(y), V))
    best = z.argmax(axis=1)
    z -= z[rows, best][:, None]
    z_y = z[rows, y]
    if "rank" in wanted:  # of equals, the lower index ranks first
        ahead = np.where(np.arange(V) < y[:, None], z >= z_y[:, None], z > z_y[:, None])
        out["rank"] = 1 + np.count_nonzero(ahead, axis=1)
    e = np.exp(z, out=buffers.get("exp", *z.shape) if "entropy" in wanted else z)
    total = e.sum(axis=1).astype(np.float64)
    out["loss"] = np.log(total) - z_y
    if "predicted" in wanted:
        out["predicted"] = best
    if "entropy" in wanted:
        out["entropy"] = (np.log(total) - np.einsum("nv,nv->n", e, z) / total) / np.log(2)
    if "top" in wanted:
        count = min(GUESSES, V)
        top = np.argpartition(-z, count - 1, axis=1)[:, :count]
        top = np.take_along_axis(top, np.argsort(-z[rows[:, None], top], axis=1), axis=1)
        out["top"][:, :count], out["top_p"][:, :count] = top, e[rows[:, None], top] / total[:, None]
