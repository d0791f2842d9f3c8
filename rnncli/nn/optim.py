"""Gradient clipping, and the optimizers that change the weights: SGD and AdamW."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from rnncli.nn.functional import Array, Params
from rnncli.nn.sampled_softmax import ActiveSet, token_rows
from rnncli.nn.threads import parallel_map

BETA_1, BETA_2, EPSILON = 0.9, 0.99, 1e-8
LARGE_TABLE = 8_100_000  # numbers. To save memory, each row of a larger one shares one v
LEAST_UPDATES = 200_000  # weights, that are worth another thread
SCATTERED_COST = 2  # of a weight in a large table, whose rows are far apart


@np.errstate(all="ignore")  # an overflow shows in the result
def gradient_norm(grads: Params) -> float:
    """The length of all the gradients together, as one vector."""
    return math.sqrt(sum(float(np.square(grad).sum()) for grad in grads.values()))


def clip_factor(norm: float, max_norm: float) -> float:
    """What to multiply a gradient by so that its norm is at most `max_norm`. 0 is no limit."""
    return max_norm / norm if 0 < max_norm < norm else 1


@dataclass
class Update:
    """One array of weights, with all that is needed to update it in step t, which counts from 1."""

    W: Array
    grad: Array
    scale: float  # the gradient g is scale · grad
    learning_rate: float
    weight_decay: float
    t: int
    m: Array | None = None  # AdamW's running sums, shaped like W
    v: Array | None = None  # a table may have just one for each row, (V, 1)
    ids: Array | None = None  # if only these rows of W move, and `grad` has only these rows
    last: Array | None = None  # the step in which each row last moved


def bias_correction(beta: float, t: int) -> float:
    """What turns a sum of t terms, each β times the weight of the next, into their mean."""
    return (1 - beta) / (1 - beta**t)


def sgd_or_adamw(u: Update, gap: Array | int = 1) -> None:
    """Change the weights in place, `gap` steps after they last moved.

    SGD:    W ← (1 - learning_rate · weight_decay) W - learning_rate · g
    AdamW:  W ← (1 - learning_rate · weight_decay) W - learning_rate · m̂ / (√v̂ + ε)

    m ← β₁ m + g      m̂ = m (1 - β₁) / (1 - β₁ᵗ)    a running mean of the gradient
    v ← β₂ v + g²     v̂ = v (1 - β₂) / (1 - β₂ᵗ)    a running mean of its square

    Loshchilov and Hutter (2019) put the factors 1 - β inside m and v, with the same result.
    """
    g = u.scale * u.grad
    direction = g
    if u.m is not None:
        u.m *= BETA_1
        u.m += g
        direction = u.m * bias_correction(BETA_1, u.t)
    if u.v is not None:
        u.v *= BETA_2**gap
        u.v += g**2 if u.v.shape == g.shape else (g**2).mean(axis=1, keepdims=True)
        direction = direction / (np.sqrt(u.v * bias_correction(BETA_2, u.t)) + EPSILON)
    if u.weight_decay:
        u.W *= (1 - u.learning_rate * u.weight_decay) ** gap
    u.W -= u.learning_rate * direction


@np.errstate(all="ignore")  # an overflow shows in the next loss
def apply_update(update: Update) -> None:
    """Update a whole array, or copy some rows out, update the copies and put them back."""
    ids, last, v = update.ids, update.last, update.v
    if ids is None or last is None:
        sgd_or_adamw(update)
        return
    rows = replace(update, W=update.W[ids], v=None if v is None else v[ids])
    sgd_or_adamw(rows, gap=(update.t - last[ids]).astype(rows.W.dtype))
    update.W[ids], last[ids] = rows.W, update.t
    if v is not None:
        v[ids] = rows.v


@dataclass
class Optimizer:
    """SGD or AdamW, with a learning rate and a weight decay for each array.

    Where a step works on candidate tokens only, the other tokens' weights are not touched. When a
    token next is a candidate, it catches up on the decay that it has missed. It has no m, so it
    takes at once the whole move that momentum would have spread over later steps.
    """

    kind: str  # "sgd" or "adamw"
    learning_rates: dict[str, float]  # the peak rates
    weight_decays: dict[str, float]
    state: Params = field(default_factory=dict)  # what lasts between steps, such as `v/W_aa`
    apply: Callable[[Update], None] = apply_update  # or the kernel's version of it
    threads: int = 1

    def step(
        self,
        params: Params,
        grads: Params,
        scale: float,
        schedule: float,
        t: int,
        active: ActiveSet,
    ) -> None:
        """Change `params` in place, in step number t, which counts from 1.

        The gradient is `scale` times `grads`, and the learning rates are `schedule` times their
        peaks. For an array that `active` has cut down, `grads` has only those tokens.
        """
        sparse, updates = active.ids_by_array, []
        for name, grad in grads.items():
            W, is_sparse = params[name], name in sparse
            if is_sparse:
                W, grad = token_rows(name, W), token_rows(name, grad)
            elif not W.flags.c_contiguous:  # an input table, which is stored a token at a time
                W, grad = W.T, grad.T
            learning_rate = schedule * self.learning_rates[name]
            update = Update(W, grad, scale, learning_rate, self.weight_decays[name], t)
            if is_sparse:
                update.ids = sparse[name]
                update.last = self._kept(f"last/{name}", (len(W), 1)[: W.ndim], np.dtype(np.int64))
            if self.kind == "adamw":
                v_shape = (len(W), 1) if name == "E_ngrams" and W.size > LARGE_TABLE else W.shape
                update.v = self._kept(f"v/{name}", v_shape, W.dtype)
                update.m = None if is_sparse else self._kept(f"m/{name}", W.shape, W.dtype)
            updates.append(update)
        parallel_map(lambda some: [*map(self.apply, some)], _shared(updates, self.threads))

    def _kept(self, key: str, shape: tuple[int, ...], dtype: np.dtype) -> Array:
        """An array of the optimizer's state. It starts as zeros."""
        if key not in self.state:
            self.state[key] = np.zeros(shape, dtype)
        return self.state[key]


def _shared(updates: list[Update], threads: int) -> list[list[Update]]:
    """A share of the updates for each thread that is worth starting, of about the same work."""

    def work(update: Update) -> int:
        return update.grad.size * (1 if update.ids is None else SCATTERED_COST)

    count = max(1, min(threads, len(updates), sum(map(work, updates)) // LEAST_UPDATES))
    if count == 1:
        return [updates]
    shares: list[list[Update]] = [[] for _ in range(count)]
    for update in sorted(updates, key=work, reverse=True):
        min(shares, key=lambda share: sum(map(work, share))).append(update)
    return shares
