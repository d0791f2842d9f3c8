"""Dynamic evaluation (Mikolov 2010; Krause et al. 2018): learning from text once scored."""

from dataclasses import replace

import numpy as np

from rnncli.inference.windows import Scorer
from rnncli.model import ModelData
from rnncli.nn.arrays import Array
from rnncli.nn.cores import Team, blas_threads
from rnncli.nn.network import Batch
from rnncli.nn.optimizers import SGD, clip_factor
from rnncli.nn.weights import laid_out
from rnncli.text.batches import Window

STRIDE = 32  # tokens between updates
RATE = 0.3
CLIP = 1.0


class Adapter(Scorer):
    """A scorer of one row, with its own copy of the weights."""

    def __init__(self, model: ModelData, kind: np.dtype) -> None:
        super().__init__(replace(model, params=laid_out(model.shape, model.params)), 1, kind)
        names = model.shape.learnt
        self._optimizer = SGD(dict.fromkeys(names, RATE), dict.fromkeys(names, 0))
        self._unlearnt: list[tuple[Window, Array]] = []  # scored since the last update

    def score(self, window: Window, state: Array | None = None) -> tuple[Array, Array]:
        """Updates fall every STRIDE tokens, wherever the windows happen to be cut."""
        parts, t = [], 0
        if state is None:
            state, window.fresh[0] = self.networks[0].initial_state(1), True
        while t < len(window.y):
            room = STRIDE - sum(len(w.y) for w, _ in self._unlearnt)
            part = window.steps(t, t + room)
            self._unlearnt.append((part, state))
            scores, state = super().score(part, state)
            parts.append(scores)
            if len(part.y) == room:
                self._learn()
            t += room
        return np.concatenate(parts), state

    def _learn(self) -> None:
        windows, states = zip(*self._unlearnt, strict=True)
        x, y, fresh = map(np.concatenate, zip(*windows, strict=True))
        with blas_threads(1):
            _, grads, _ = self.networks[0].loss(Batch(x, y, fresh), states[0])
            factor = clip_factor(grads, STRIDE, CLIP)
        self._optimizer.update(self.model.params, grads, factor, 1, 1, Team(1))
        self._unlearnt.clear()
