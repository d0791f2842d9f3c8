"""Fitting the cache's gates on the held-out part, once the network has been trained.

The network has learnt its training text, so there a cache would seem useless.
"""

import time
from collections.abc import Callable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from rnncli.model_data import ModelData
from rnncli.nn import cache
from rnncli.nn.cache import Cache, Counts, Past
from rnncli.nn.cache_sampling import candidates
from rnncli.nn.functional import Array
from rnncli.nn.optim import Optimizer
from rnncli.nn.sampled_softmax import ActiveSet
from rnncli.nn.threads import blas_threads, parallel_map, split
from rnncli.predictor import Predictor
from rnncli.text.batches import NO_TARGET, pack_joined
from rnncli.text.corpus import VALID_ROWS, Corpus, HeldText
from rnncli.text.tokenizers import LINE_END
from rnncli.training.plan import CACHE_SECONDS, LARGE_VOCABULARY, Plan, lr_schedule

ORDERS, LARGE_ORDERS = (1, 2, 3, 4, 6, 8, 16), (1, 2, 3, 6)  # the second for a large vocabulary
TOKENS_RANGE, LOGITS = (2_000, 30_000), 70_000_000  # that are fitted on
LOGITS_AT_ONCE = 1 << 19
FOLD = 256  # tokens in a row that go to the same one of the two folds
EPOCHS, BATCH, LEAST_STEPS = 6, 256, 40
RATES = {"W_ga": 0.001, "W_gu": 0.006, "b_g": 0.006, "log_alpha": 0.02}
DECAYS = {"W_ga": 5.0, "W_gu": 1.0, "b_g": 0.0, "log_alpha": 0.0}  # there is little text
LEAST_GAIN = 0.005  # of the loss. A cache that gains less is not worth its time


class Fitted(NamedTuple):
    """The cache, if it helps."""

    cache: Cache | None
    gain: float | None = None  # in the held-out loss, by gates that were fitted on other text
    seconds: float = 0


class Targets(NamedTuple):
    """Held-out tokens, with what the network and the cache have read before each."""

    past: Past
    places: Array  # (n,)
    a: Array  # (n, H)
    y: Array
    fold: Array  # 0 or 1


class Examples(NamedTuple):
    """Targets for a sampled softmax. Each one's first candidate is the true token."""

    a: Array
    log_pi: Array  # (n, candidates)
    fold: Array
    counts: Counts


def fixed_gates(model: ModelData) -> Cache:
    """Gates that read nothing, and that have helped on English, Chinese and source code."""
    is_large = model.config.outputs > LARGE_VOCABULARY
    orders = LARGE_ORDERS if is_large else ORDERS
    shapes = Cache.shapes(len(orders), model.config.hidden)
    params = {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}
    params["log_alpha"][:] = -0.3 if is_large else -0.7
    params["b_g"][:] = 0.25 if is_large else 0.12  # gₙ and hₙ
    params["b_g"][:3] = (0, 0.3, 0) if is_large else (-0.06, 0.05, -0.15)  # s, and g of order 0
    return Cache(orders, params)


def fit_cache(
    model: ModelData, data: Corpus, plan: Plan, stop: Callable[[], bool]
) -> Fitted | None:
    """Fit gates on each half of the held-out part, and try them on the other. None if stopped."""
    began, start, predictor = time.monotonic(), fixed_gates(model), Predictor(model, plan.threads)
    tokens = (
        np.clip(LOGITS / model.config.outputs, *TOKENS_RANGE) * plan.cache_seconds / CACHE_SECONDS
    )
    texts = data.held_texts(max(1, int(tokens)), cache.REACH)
    if not texts:
        return Fitted(None if model.lines else start)
    with blas_threads(1):
        whole = _targets(predictor, texts, start.orders)
        sets = [whole] if model.lines else [whole, _targets(predictor, _cut(texts), start.orders)]
        examples = _examples(predictor, sets)
        halves = [_fit(start, examples, np.flatnonzero(examples.fold != k), stop) for k in (0, 1)]
        if stop():
            return None
        without, loss = _losses(predictor, whole, halves)
    mean = {name: (W + halves[1].params[name]) / 2 for name, W in halves[0].params.items()}
    if not loss < (1 - LEAST_GAIN) * without:
        return Fitted(None, seconds=time.monotonic() - began)
    return Fitted(Cache(start.orders, mean), without - loss, time.monotonic() - began)


def _cut(texts: Sequence[HeldText]) -> list[HeldText]:
    """Half of the text again, in pieces of a few lines with no past, as short texts are scored."""
    y, is_new = (np.concatenate(part) for part in list(zip(*texts, strict=True))[1:])
    rng = np.random.default_rng(0)
    cuts = 1 + np.flatnonzero(rng.random(len(y)) < np.where(y == LINE_END, 0.5, 0.001))
    pieces = zip(np.split(y, cuts), np.split(is_new, cuts), strict=True)
    return [
        HeldText(y[:0], ids, new & (n % 2 == 0)) for n, (ids, new) in enumerate(pieces) if len(ids)
    ]


def _targets(predictor: Predictor, texts: Sequence[HeldText], orders: Sequence[int]) -> Targets:
    y, is_new = (np.concatenate(part) for part in list(zip(*texts, strict=True))[1:])
    lengths = np.array([len(text.y) for text in texts])
    window, (t, b) = pack_joined(y, lengths, VALID_ROWS)
    window.y[t, b] = np.where(is_new, y, NO_TARGET)
    a = predictor.target_states(window)[t[is_new], b[is_new]]

    parts = [part for text in texts for part in ([LINE_END], text.past, text.y)]
    x = np.concatenate(parts, dtype=np.int32, casting="unsafe")
    edges = np.cumsum([0, *(1 + len(text.past) + len(text.y) for text in texts)])
    places = (np.repeat(edges[1:] - 1 - lengths.cumsum(), lengths) + np.arange(len(y)))[is_new]
    past = Past(x, edges, predictor.network.backend.cache_link(x, edges, places, orders))
    return Targets(
        past, places, a, y[is_new], np.flatnonzero(is_new) // min(FOLD, len(y) // 2 + 1) % 2
    )


def _in_blocks(predictor: Predictor, targets: Targets) -> list[slice]:
    count = len(targets.y) * predictor.model.config.outputs // LOGITS_AT_ONCE
    return split(slice(0, len(targets.y)), 1 + count)


def _examples(predictor: Predictor, sets: Sequence[Targets]) -> Examples:
    output_layer = predictor.network.output_layer()

    def of_blocks(blocks: list[tuple[Targets, slice]]) -> list[tuple[Array, Counts]]:
        return [
            candidates(cache.count(t.past, t.places[rows], output_layer(t.a[rows])), t.y[rows])
            for t, rows in blocks
        ]

    blocks = [(targets, rows) for targets in sets for rows in _in_blocks(predictor, targets)]
    shares = [blocks[part] for part in split(slice(0, len(blocks)), min(2, predictor.threads))]
    parts = chain.from_iterable(parallel_map(of_blocks, shares))
    log_pi, counts = zip(*parts, strict=True)
    a, fold = np.concatenate([s.a for s in sets]), np.concatenate([s.fold for s in sets])
    return Examples(a, np.concatenate(log_pi), fold, Counts.joined(counts))


def _fit(start: Cache, examples: Examples, numbers: Array, stop: Callable[[], bool]) -> Cache:
    params = {name: W.copy() for name, W in start.params.items()}
    optimizer, rng = Optimizer("adamw", RATES, DECAYS), np.random.default_rng(0)
    steps = max(LEAST_STEPS, EPOCHS * len(numbers) // BATCH) if len(numbers) else 0
    for step in range(steps):
        if stop():
            break
        rows = rng.choice(numbers, BATCH)
        counts, first = Counts(*(A[rows] for A in examples.counts)), np.zeros(BATCH, int)
        grads = cache.gradients(params, examples.a[rows], counts, first, examples.log_pi[rows])
        schedule = lr_schedule(step, step / steps)
        optimizer.step(params, grads, 1 / BATCH, schedule, step + 1, ActiveSet.all())
    return Cache(start.orders, params)


def _losses(predictor: Predictor, targets: Targets, halves: Sequence[Cache]) -> tuple[float, float]:
    """The mean loss without a cache, and with the gates that did not see each target."""
    output_layer, predict = (
        predictor.network.output_layer(),
        predictor.network.backend.cache_predict,
    )
    without = loss = 0.0
    for block in _in_blocks(predictor, targets):
        for k, half in enumerate(halves):
            rows = block.start + np.flatnonzero(targets.fold[block] == k)
            if len(rows):
                a, true = targets.a[rows], (np.arange(len(rows)), targets.y[rows])
                log_p = output_layer(a)
                without -= float(log_p[true].sum())
                loss -= float(
                    predict(half, targets.past, targets.places[rows], a, log_p)[true].sum()
                )
    return without / len(targets.y), loss / len(targets.y)
