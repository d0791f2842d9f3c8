"""Dynamic evaluation, for `eval --adapt`."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np

from rnncli.cached_predictor import CachedPredictor
from rnncli.model_data import MANY_TOKENS, ModelData
from rnncli.nn import cache
from rnncli.nn.cache_sampling import candidates
from rnncli.nn.config import laid_out
from rnncli.nn.functional import Array, Params
from rnncli.nn.network import Network
from rnncli.nn.optim import Optimizer, clip_factor
from rnncli.nn.sampled_softmax import ActiveSet
from rnncli.nn.threads import blas_threads
from rnncli.predictor import Predictor
from rnncli.text.batches import Window

STRIDE = 32  # tokens between updates
RATE, CLIP, DECAY = 0.15, 1.0, 0.003
RARE_RATE, RARE = 10.0, 1e-4  # for the weights of a token with under this share of the corpus
GATE_RATES = {"W_ga": 0.00005, "W_gu": 0.0002, "b_g": 0.0002, "log_alpha": 0.001}
WITH_A_CACHE = 0.5  # of the network's rates, since the cache learns some of the same things


class DynamicEvaluator:
    """Makes a predictor of one row learn from text once it has scored it (Krause et al. 2018).

    It has its own copy W of the trained weights W₀:

    W ← (1 - DECAY) (W - learning_rate · g) + DECAY · W₀

    A rare token's weights move furthest, since a name that is met once tends to come back.
    The vectors of the n-grams stay as they are. A cache's gates go on learning, as in their fit.
    """

    def __init__(self, predictor: Predictor, model: ModelData) -> None:
        learnt = {name: W for name, W in model.params.items() if name != "E_ngrams"}
        learnt = laid_out(model.config, learnt)
        self._predictor = predictor
        self._model = replace(model, params=model.params | learnt, precision="float32")
        self._read_by_gates: list[tuple[Array, cache.Counts]] = []  # since the last update
        if isinstance(predictor, CachedPredictor):
            self._model.cache = deepcopy(model.cache)
            self._optimizer = Optimizer("adamw", GATE_RATES, dict.fromkeys(GATE_RATES, 0.0))
            self._gate_steps, predictor.on_counts = 0, self._keep_counts
        predictor.use(self._model)
        counts = np.asarray(model.vocabulary.counts, np.float32)
        rates = RARE_RATE / np.sqrt(1 + counts / max(1, counts.sum()) / RARE)  # (V,)
        self._token_rates = dict.fromkeys([*model.config.tables, "b_y"], rates)
        self._pull = {name: DECAY * W for name, W in learnt.items()}
        self._pending: list[tuple[Window, Any]] = []  # scored since the last update

    def score(self, window: Window, state: Array | None = None) -> tuple[Array, Array]:
        """Score the window, and learn after every STRIDE tokens, wherever the windows are cut."""
        parts, t = [], 0
        if state is None:
            state, window.reset[0] = self._predictor.initial_state(1), True
        while t < len(window.y):
            room = STRIDE - sum(len(w.y) for w, _ in self._pending)
            part = window.steps(t, t + room)
            self._pending.append((part, state))
            scores, state = self._predictor.score(part, state)
            parts.append(scores)
            if len(part.y) == room:
                self._learn()
            t += room
        return np.concatenate(parts), state

    def _learn(self) -> None:
        """Take one step of gradient descent on the tokens since the last one."""
        windows, states = zip(*self._pending, strict=True)
        window = Window(*map(np.concatenate, zip(*(w[:3] for w in windows), strict=True)))
        state = states[0].network if self._model.cache else states[0]
        batch = self._predictor.network.find_ngrams(self._predictor.batch(window), state)
        active = ActiveSet.all().with_ngrams(batch)  # or the whole table gets a gradient
        network = Network(self._model.config, active.weights(self._model.params))
        with network.limit_blas(1):
            forward = network.forward(active.renumber(batch), state)
            grads = network.backward(forward, network.loss(forward))
        grads.pop("E_ngrams", None)
        norm = network.backend.gradient_norm(grads) / STRIDE
        scale = clip_factor(norm, CLIP) / STRIDE  # to a clipped mean
        scale *= WITH_A_CACHE if self._model.cache else 1
        for name, g in grads.items():
            W = self._model.params[name]
            g *= scale * self._token_rates.get(name, RATE)
            W -= g
            W *= 1 - DECAY
            W += self._pull[name]
        if self._model.cache:
            self._learn_gates(self._model.cache.params, window.y[:, 0])
        self._predictor.use(self._model)
        self._pending.clear()

    def _keep_counts(self, past: cache.Past, places: Array, a: Array, log_p: Array) -> None:
        self._read_by_gates.append((a, cache.count(past, places, log_p)))

    def _learn_gates(self, params: Params, y: Array) -> None:
        a, counts = zip(*self._read_by_gates, strict=True)
        joined, log_pi = cache.Counts.joined(counts), np.zeros(1, np.float32)
        with blas_threads(1):
            if self._model.config.outputs > MANY_TOKENS:
                (log_pi, joined), y = candidates(joined, y), np.zeros_like(y)
            grads = cache.gradients(params, np.concatenate(a), joined, y, log_pi)
        self._gate_steps += 1
        self._optimizer.step(params, grads, 1 / STRIDE, 1, self._gate_steps, ActiveSet.all())
        self._read_by_gates.clear()
