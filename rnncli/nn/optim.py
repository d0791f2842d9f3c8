"""SGD and AdamW, which change the weights in place, a cache-sized block at a time."""

import math
from dataclasses import dataclass, field

import numpy as np

from rnncli.nn.functional import Array, Params
from rnncli.nn.sampled_softmax import Shortlist, by_token
from rnncli.nn.threads import Team

BETA_1, BETA_2, EPSILON = 0.9, 0.99, 1e-8
BLOCK = 1 << 16  # numbers


def clip_factor(grads: Params, count: int, clip: float) -> float:
    """What turns summed gradients into a mean whose norm is at most `clip` (0: any).

    It is NaN if a gradient has overflowed.
    """
    flat = (grad.ravel(order="K") for grad in grads.values())
    norm = math.sqrt(sum(float(g @ g) for g in flat)) / count
    if not math.isfinite(norm):
        return math.nan
    return (clip / norm if 0 < clip < norm else 1) / count


@dataclass
class SGD:
    """W ← (1 - rate · decay) W - rate · g

    A shortlisted token is touched only in steps that list it, and then catches up on the
    decay of the steps that it missed.
    """

    rates: dict[str, float]
    decays: dict[str, float]
    memory: Params = field(default_factory=dict)  # what lasts between steps, as `v/W_aa`

    def moments(self, shortlisted: bool) -> tuple[str, ...]:
        """The names of the running averages that it keeps for each weight."""
        return ()

    def direction(self, g: Array, memory: Params, step: int, gap: Array | int) -> Array:
        """What to move against, `gap` steps after these weights last moved. It may reuse g."""
        return g

    def update(
        self,
        params: Params,
        grads: Params,
        factor: float,
        pace: float,
        step: int,
        team: Team,
        shortlist: Shortlist | None = None,
    ) -> None:
        """Step number `step` (from 1), along factor · grads, at `pace` times the full rates."""
        blocks = []
        for name, g in grads.items():
            W, ids = params[name], shortlist.ids if shortlist and name in shortlist.names else None
            if ids is not None or not W.flags.c_contiguous:
                W, g = by_token(name, W), by_token(name, g)
            whole = {"W": W} | self._memory_of(name, W, ids is not None)
            size = max(1, BLOCK * len(g) // g.size)
            for rows in (slice(start, start + size) for start in range(0, len(g), size)):
                blocks.append((name, whole, rows if ids is None else ids[rows], g[rows]))

        def work(first: int) -> None:
            for name, whole, rows, g in blocks[first :: team.size]:
                part = {kind: A[rows] for kind, A in whole.items()}
                g *= factor
                self._move(part, g, self.rates[name] * pace, self.decays[name], step)
                if not isinstance(rows, slice):  # picking rows by id made copies
                    for kind, A in part.items():
                        whole[kind][rows] = A

        team.map(work, range(team.size))

    def _move(self, part: Params, g: Array, rate: float, decay: float, step: int) -> None:
        gap: Array | int = 1
        if "last" in part:
            gap, part["last"][:] = (step - part["last"]).astype(g.dtype), step
        change = self.direction(g, part, step, gap)
        change *= rate
        if decay:
            part["W"] *= (1 - rate * decay) ** gap
        part["W"] -= change

    def _memory_of(self, name: str, W: Array, shortlisted: bool) -> Params:
        kinds = dict.fromkeys(self.moments(shortlisted), (W.shape, W.dtype))
        if shortlisted:  # the last step in which each token moved
            kinds["last"] = (len(W), 1)[: W.ndim], np.dtype(np.int64)
        for kind, (shape, dtype) in kinds.items():
            if f"{kind}/{name}" not in self.memory:
                self.memory[f"{kind}/{name}"] = np.zeros(shape, dtype)
        return {kind: self.memory[f"{kind}/{name}"] for kind in kinds}


class AdamW(SGD):
    """Adam with decoupled weight decay (Loshchilov and Hutter 2019).

    m ← β₁ m + (1 - β₁) g      v ← β₂ v + (1 - β₂) g²
    W ← (1 - rate · decay) W - rate · m̂ / (√v̂ + ε)

    A shortlisted token has no m: it takes at once the whole move that momentum would
    have spread over steps in which it is not touched.
    """

    def moments(self, shortlisted: bool) -> tuple[str, ...]:
        return ("v",) if shortlisted else ("v", "m")

    def direction(self, g: Array, memory: Params, step: int, gap: Array | int) -> Array:
        # m and v are kept without their factors 1 - β, which saves two passes.
        v, scratch, m, m_factor = memory["v"], np.square(g), g, 1.0
        v *= BETA_2**gap
        v += scratch
        if "m" in memory:
            m, m_factor = memory["m"], (1 - BETA_1) / (1 - BETA_1**step)  # m̂ = m_factor · m
            m *= BETA_1
            m += g
        v_factor = math.sqrt((1 - BETA_2) / (1 - BETA_2**step))  # √v̂ = v_factor · √v
        np.sqrt(v, out=scratch)
        scratch += EPSILON / v_factor
        np.divide(m, scratch, out=scratch)
        scratch *= m_factor / v_factor
        return scratch


OPTIMIZERS: dict[str, type[SGD]] = {"adamw": AdamW, "sgd": SGD}
