"""Gradient clipping, and the optimizers that change the weights: SGD and AdamW."""

import math
from dataclasses import dataclass, field

import numpy as np

from rnncli.nn.functional import Array, Params
from rnncli.nn.sampled_softmax import Candidates, token_rows

BETA_1, BETA_2, EPSILON = 0.9, 0.99, 1e-8


@np.errstate(all="ignore")  # an overflow shows in the result
def gradient_norm(grads: Params) -> float:
    """The length of all the gradients together, as one vector."""
    return math.sqrt(sum(float(np.square(grad).sum()) for grad in grads.values()))


def clip_factor(norm: float, max_norm: float) -> float:
    """What to multiply a gradient by so that its norm is at most `max_norm`. 0 is no limit."""
    return max_norm / norm if 0 < max_norm < norm else 1


@dataclass
class SGD:
    """Stochastic gradient descent, with weight decay.

    W ← (1 - learning_rate · weight_decay) W - learning_rate · g

    Where a step works on candidate tokens only, the other tokens' weights are not touched. When
    a token next is a candidate, it catches up on the decay of the steps that it has missed.
    """

    learning_rates: dict[str, float]  # the peak rate of each array
    weight_decays: dict[str, float]
    state: Params = field(default_factory=dict)  # what lasts between steps, such as `v/W_aa`

    def moments(self, sparse: bool) -> tuple[str, ...]:
        """The names of the running sums that it keeps for each weight."""
        return ()

    def direction(self, g: Array, moments: Params, t: int, gap: Array | int) -> Array:
        """The direction to move against at step t, `gap` steps after these weights last moved."""
        return g

    @np.errstate(all="ignore")  # an overflow shows in the next loss
    def step(
        self,
        params: Params,
        grads: Params,
        scale: float,
        schedule: float,
        t: int,
        candidates: Candidates,
    ) -> None:
        """Change `params` in place, in step number t, which counts from 1.

        The gradient is `scale` times `grads`, and the learning rates are `schedule` times their
        peaks. For an array that `candidates` has cut down, `grads` has only those tokens.
        """
        for name, grad in grads.items():
            W, g = params[name], scale * grad
            learning_rate = schedule * self.learning_rates[name]
            if name in candidates.names:
                W, g = token_rows(name, W), token_rows(name, g)
                self._update_rows(name, W, g, candidates.ids, learning_rate, t)
                continue
            if not W.flags.c_contiguous:  # an input table, which is stored a token at a time
                W, g = W.T, g.T
            moments = {
                kind: self._kept(kind, name, W.shape, W.dtype) for kind in self.moments(False)
            }
            self._update(name, W, g, moments, learning_rate, t, gap=1)

    def _update(
        self,
        name: str,
        W: Array,
        g: Array,
        moments: Params,
        learning_rate: float,
        t: int,
        gap: Array | int,
    ) -> None:
        if self.weight_decays[name]:
            W *= (1 - learning_rate * self.weight_decays[name]) ** gap
        W -= learning_rate * self.direction(g, moments, t, gap)

    def _update_rows(
        self, name: str, W: Array, g: Array, ids: Array, learning_rate: float, t: int
    ) -> None:
        """Update only the rows `ids` of W: copy them out, change the copies, and put them back."""
        last = self._kept("last", name, (len(W), 1)[: W.ndim], np.dtype(np.int64))
        gap = (t - last[ids]).astype(W.dtype)  # steps since each token last moved
        last[ids] = t
        moments = {kind: self._kept(kind, name, W.shape, W.dtype) for kind in self.moments(True)}
        W_rows, moment_rows = W[ids], {kind: moment[ids] for kind, moment in moments.items()}
        self._update(name, W_rows, g, moment_rows, learning_rate, t, gap)
        W[ids] = W_rows
        for kind, moment in moments.items():
            moment[ids] = moment_rows[kind]

    def _kept(self, kind: str, name: str, shape: tuple[int, ...], dtype: np.dtype) -> Array:
        """An array of the optimizer's state. It starts as zeros."""
        key = f"{kind}/{name}"
        if key not in self.state:
            self.state[key] = np.zeros(shape, dtype)
        return self.state[key]


class AdamW(SGD):
    """Adam with decoupled weight decay (Loshchilov and Hutter 2019).

    m ← β₁ m + g      m̂ = m (1 - β₁) / (1 - β₁ᵗ)    a running mean of the gradient
    v ← β₂ v + g²     v̂ = v (1 - β₂) / (1 - β₂ᵗ)    a running mean of its square
    W ← (1 - learning_rate · weight_decay) W - learning_rate · m̂ / (√v̂ + ε)

    The paper puts the factors 1 - β inside m and v, which gives the same m̂ and v̂.

    A candidate token has no m. It takes at once the whole move that momentum would have spread
    over later steps, in which it is not touched.
    """

    def moments(self, sparse: bool) -> tuple[str, ...]:
        return ("v",) if sparse else ("v", "m")

    def direction(self, g: Array, moments: Params, t: int, gap: Array | int) -> Array:
        m_hat = g
        if "m" in moments:
            m = moments["m"]
            m *= BETA_1
            m += g
            m_hat = m * ((1 - BETA_1) / (1 - BETA_1**t))
        v = moments["v"]
        v *= BETA_2**gap
        v += g**2
        v_hat = v * ((1 - BETA_2) / (1 - BETA_2**t))
        direction: Array = m_hat / (np.sqrt(v_hat) + EPSILON)
        return direction


OPTIMIZERS: dict[str, type[SGD]] = {"adamw": AdamW, "sgd": SGD}
