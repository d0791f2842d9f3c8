"""SGD and AdamW, which change the weights in place, a cache-sized block at a time."""

import math
from dataclasses import dataclass, field

import numpy as np

from rnncli.nn.arrays import Array, Params
from rnncli.nn.cores import Team
from rnncli.nn.shortlist import Shortlist, by_token

BETA_1, BETA_2, EPSILON = 0.9, 0.99, 1e-8
CATCH_UP = False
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
    """W ← (1 - rate · decay) W - rate · g"""

    rates: dict[str, float]
    decays: dict[str, float]
    memory: Params = field(default_factory=dict)  # all that it carries between steps

    def remembered(self, name: str, W: Array, shortlisted: bool) -> Params:
        """Empty memory for one array, laid out like it."""
        return {}

    def change(self, g: Array, memory: Params, step: int) -> Array:
        """The direction to move against. It may overwrite g."""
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
        for name, grad in grads.items():
            ids = shortlist.ids if shortlist and name in shortlist.names else None
            turned = ids is not None or not params[name].flags.c_contiguous
            W, g = (by_token(name, A) if turned else A for A in (params[name], grad))
            if not any(key.partition("/")[2] == name for key in self.memory):
                fresh = self.remembered(name, W, ids is not None)
                self.memory |= {f"{kind}/{name}": A for kind, A in fresh.items()}
            memory = {
                k.partition("/")[0]: A
                for k, A in self.memory.items()
                if k.partition("/")[2] == name
            }
            size = max(1, BLOCK * len(g) // g.size)
            for rows in (slice(start, start + size) for start in range(0, len(g), size)):
                blocks.append((name, W, g[rows], memory, rows if ids is None else ids[rows]))

        def work(first: int) -> None:
            for name, W, g, memory, rows in blocks[first :: team.size]:
                rate = self.rates[name] * pace
                w, remembered = W[rows], {kind: A[rows] for kind, A in memory.items()}
                g *= factor
                if "last" in remembered and CATCH_UP and self.decays[name]:
                    w *= ((1 - rate * self.decays[name]) ** (step - 1 - remembered["last"])).astype(
                        w.dtype
                    )
                change = self.change(g, remembered, step)
                change *= rate
                if self.decays[name]:
                    w *= 1 - rate * self.decays[name]
                w -= change
                if not isinstance(rows, slice):  # picking rows made copies
                    W[rows] = w
                    for kind, A in remembered.items():
                        memory[kind][rows] = A

        team.map(work, range(team.size))


class AdamW(SGD):
    """Adam with decoupled weight decay (Loshchilov and Hutter 2019).

    m ← β₁ m + (1 - β₁) g      v ← β₂ v + (1 - β₂) g²
    W ← (1 - rate · decay) W - rate · m̂ / (√v̂ + ε)

    A shortlisted token is touched only in steps that list it. Its v catches up on the
    steps that it missed, and it has no m: it takes at once the whole move that momentum
    would have spread over later steps.
    """

    def remembered(self, name: str, W: Array, shortlisted: bool) -> Params:
        if shortlisted:
            last = np.zeros((len(W),) + (1,) * (W.ndim - 1), np.int64)
            return {"v": np.zeros(W.shape, W.dtype), "last": last}
        return {"v": np.zeros(W.shape, W.dtype), "m": np.zeros(W.shape, W.dtype)}

    def change(self, g: Array, memory: Params, step: int) -> Array:
        v, scratch = memory["v"], np.square(g)
        if "m" in memory:
            v *= BETA_2
            m, unbias = memory["m"], (1 - BETA_1) / (1 - BETA_1**step)
            m *= BETA_1
            m += g  # kept as m / (1 - β₁), and v as v / (1 - β₂), which saves two passes
        else:
            v *= (BETA_2 ** (step - memory["last"])).astype(v.dtype)
            memory["last"][:] = step
            m, unbias = g, 1.0
        v += scratch
        root = math.sqrt((1 - BETA_2) / (1 - BETA_2**step))  # √v̂ = root · √v
        np.sqrt(v, out=scratch)
        scratch += EPSILON / root
        np.divide(m, scratch, out=scratch)
        scratch *= unbias / root
        return scratch


OPTIMIZERS: dict[str, type[SGD]] = {"adamw": AdamW, "sgd": SGD}
