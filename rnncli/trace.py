"""The network unrolled over a short text, with every number from the real two passes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from rnncli import keys, limits
from rnncli.errors import RnncliError, UsageError, Warn
from rnncli.formats.cleanup import typed
from rnncli.labelling.labeller import Labeller
from rnncli.model_data import ModelData
from rnncli.nn import heads
from rnncli.nn.backend import NUMPY
from rnncli.nn.batch import Batch
from rnncli.nn.bptt import RecurrentLayer
from rnncli.nn.cells.lstm import LSTM, LSTMGradients
from rnncli.nn.functional import Array, Params, accumulate
from rnncli.nn.network import Network
from rnncli.predictor import LOGITS_AT_ONCE, Predictor, quiet
from rnncli.text.batches import NO_TARGET, Window, inputs_for


@quiet
def _y_hat(trace: "Trace") -> Array:
    """ŷ<t>, as (T, V). It is zero at a step that has no target."""
    y_hat = np.zeros((len(trace.y), len(trace.b_y)))
    for steps, block in trace._predictions():
        y_hat[steps] = block
    return y_hat


@dataclass(frozen=True)
class Trace:
    """The numbers of each time step. An array that the cell does not have is None.

    The states, their gradients and the gates are the top layer's. If it reads in both directions,
    H counts the units of both, and the left-to-right ones come first. `shares` and `sums` are
    about the first layer's W_aa.
    """

    inputs: list[str]  # x<t>, as written
    targets: list[str | None]  # y<t>; a classifier has one, at the last step
    x: Array  # (T,) ids
    y: Array  # (T,) ids
    a0: Array  # (H,)
    a: Array  # (T, H)
    # (T, V), which can be far larger than all the rest, so it is computed when it is first read.
    y_hat: Array = field(default=cast(Array, cached_property(_y_hat)), init=False, repr=False)
    losses: Array  # (T,)
    gradient: Array  # (T,) ‖∂L/∂a<t>‖
    last_gradient: Array  # (T,) ‖∂L<T>/∂a<t>‖
    shares: Array  # (T,) the norm of each step's share of dW_aa,
    sums: Array  # (T,) and of the sum of the shares from that step to the last
    gap: float  # ‖Σ_t share<t> - dW_aa‖
    grads: Params
    warning: str  # of unknown tokens, if there are any
    # ŷ is computed from these three.
    readout: Array = field(repr=False)  # (targets, F) the hidden state that predicts each target
    W_ya: Array = field(repr=False)
    b_y: Array = field(repr=False)
    state_gradient: Array  # (T,) ‖∂L/∂[a<t>; c<t>]‖, which is `gradient` if there is no c
    last_state_gradient: Array  # (T,) ‖∂L<T>/∂[a<t>; c<t>]‖
    c: Array | None = None  # (T, H) an LSTM's cell state
    candidate: Array | None = None  # (T, H) c̃<t>
    forget: Array | None = None  # (T, H) an LSTM's Γf
    update: Array | None = None  # (T, H) Γu, which is PyTorch's i in an LSTM, and 1 - z in a GRU
    output: Array | None = None  # (T, H) an LSTM's Γo
    reset: Array | None = None  # (T, H) a GRU's Γr

    draw: Any = None  # a function that gives its tables as HTML

    def __repr__(self) -> str:
        return f"<rnncli trace: {len(self.y):,} steps, with a loss of {self.losses.sum():.3f}>"

    def _repr_html_(self) -> str | None:
        return self.draw() if self.draw else None

    @property
    def gate_values(self) -> Params:
        """The gates, the candidate and the cell state, as far as the cell has them, by name."""
        arrays = keys.pick(self, ("c", "candidate", "forget", "update", "output", "reset"))
        return {name: array for name, array in arrays.items() if array is not None}

    def unit(self, n: int) -> Params:
        """The numbers of unit n, which counts from 0: its `a` and its gate values, each (T,)."""
        H = self.a.shape[1]
        if not 0 <= n < H:
            raise UsageError(f"--unit must be from 0 to {H - 1} for this model, not {n}.")
        return {name: array[:, n] for name, array in ({"a": self.a} | self.gate_values).items()}

    @quiet
    def likeliest(self, count: int) -> tuple[Array, Array]:
        """The ids of each step's likeliest outputs and their probabilities, both (T, count)."""
        shape = len(self.y), min(count, len(self.b_y))
        ids, probabilities = np.zeros(shape, int), np.zeros(shape)
        for steps, block in self._predictions():
            rows = np.arange(len(block))
            for place in range(shape[1]):
                best = block.argmax(axis=1)
                ids[steps, place], probabilities[steps, place] = best, block[rows, best]
                block[rows, best] = -1
        return ids, probabilities

    def _predictions(self) -> Iterator[tuple[Array, Array]]:
        """A few of the steps that have a target at a time, with their ŷ."""
        steps, output_layer = np.flatnonzero(self.y >= 0), heads.output_layer(self.W_ya, self.b_y)
        for rows in _blocks(len(steps), self.W_ya):
            yield steps[rows], np.exp(output_layer(self.readout[rows]))

    @property
    def arrays(self) -> Params:
        """What a student needs to check their own BPTT. `layer2.W_aa` gives `layer2.dW_aa`."""
        arrays = {"x": self.x, "y": self.y, "a0": self.a0, "a": self.a, "y_hat": self.y_hat}
        for name, grad in self.grads.items():
            layer, dot, array = name.rpartition(".")
            arrays[f"{layer}{dot}d{array}"] = grad
        return arrays | self.gate_values


def trace(model: ModelData, text: str, labels: Sequence[str], warn: Warn) -> Trace:
    """Run the forward and the backward pass over `text`, and keep the numbers of each step.

    For a tagger or a classifier, the targets are `labels`, or else the model's own answers.
    """
    if model.config.multi_label:
        raise RnncliError(
            "This classifier was trained with --multi-label, and trace shows only models with one "
            "answer at a step. To see which words decide its labels, use: rnncli label --explain"
        )
    tokens = _tokens(model, typed(text))
    batch, config, T = _batch(model, tokens, labels), model.config, len(tokens)
    y = batch.y[:, 0]

    # float64, so that a gradient can vanish a long way before it is rounded to nothing.
    params = {name: W.astype(np.float64) for name, W in model.params.items()}
    network = Network(config, params, replace(NUMPY, cross_entropy=_cross_entropy), model.ngrams)
    start, top = network.initial_state(1), config.prefixes[-1]
    forward = network.forward(batch, start)
    layers = cast(dict[str, RecurrentLayer], forward.layers)  # NumPy's, which keep each step
    top_layer = [layers[prefix] for prefix in top]  # one for each direction

    # One backward pass from the last step's loss alone, and one from the whole loss.
    last_target = batch.y.copy()
    last_target[:-1] = NO_TARGET
    last_only = forward._replace(batch=replace(batch, y=last_target))
    network.backward(last_only, network.loss(last_only))
    last_gradient, last_state_gradient = _gradient_norms(top_layer)
    loss = network.loss(forward)
    grads = network.backward(forward, loss)
    shares, sums, total = _shares_of_dW_aa(layers[""])
    gradient, state_gradient = _gradient_norms(top_layer)
    norms = [*state_gradient, *last_state_gradient, *shares, *sums]
    norms += map(np.linalg.norm, grads.values())
    if not np.isfinite(norms).all():
        raise RnncliError(
            "The gradients explode: they grow until they are not finite numbers. "
            "Trace a shorter text."
        )

    if warning := model.vocabulary.warning(tokens):
        warn(warning)
    written = [model.vocabulary.tokenizer.shown(token) for token in tokens]
    named = [model.labels[k] if k >= 0 else None for k in y] if model.labels else []
    return Trace(
        inputs=written if model.labels else ["\n", *written[:-1]],
        targets=named or list(written),
        x=batch.x.reshape(T, -1)[:, 0],
        y=y,
        a0=start[-len(top) :, 0, : config.hidden].ravel(),
        a=forward.a[:, 0],
        losses=loss.losses[:, 0],
        gradient=gradient,
        last_gradient=last_gradient,
        shares=shares,
        sums=sums,
        gap=float(np.linalg.norm(total - grads["W_aa"])),
        grads={name: grads[name] for name in config.learnt},
        warning=warning,
        readout=network.readout(batch).forward(forward.a),
        W_ya=network.W_ya,
        b_y=params["b_y"],
        state_gradient=state_gradient,
        last_state_gradient=last_state_gradient,
        **_gate_values(top_layer),
    )


def _blocks(n: int, W_ya: Array) -> list[slice]:
    """Cut n rows into blocks. A block's logits are few, or else no more than the weights."""
    V, F = W_ya.shape
    size = max(F, LOGITS_AT_ONCE // V)
    return [slice(start, start + size) for start in range(0, n, size)]


def _cross_entropy(W_ya: Array, b_y: Array, a: Array, y: Array) -> tuple[Array, Array, Params]:
    """`heads.cross_entropy` in smaller blocks, which suit float64 and a large vocabulary."""
    losses, da, grads = np.empty(len(a)), np.empty_like(a), Params()
    for rows in _blocks(len(a), W_ya):
        losses[rows], da[rows], more = heads.cross_entropy(W_ya, b_y, a[rows], y[rows])
        accumulate(grads, more)
    return losses, da, grads


def _tokens(model: ModelData, text: str) -> Sequence[str]:
    tokens = model.vocabulary.split(text)
    if model.labels:
        tokens = Labeller(model).tokens(text)
    if not 0 < len(tokens) <= limits.TRACE_TOKENS:
        raise UsageError(
            f"TEXT must have from 1 to {limits.TRACE_TOKENS:,} tokens, not {len(tokens):,}."
        )
    return tokens


def _batch(model: ModelData, tokens: Sequence[str], labels: Sequence[str]) -> Batch:
    """The text as one row. It is refused if the model's own float32 overflows on it."""
    reset = np.arange(len(tokens)) == 0
    if model.labels:
        x, y = model.features.encode(tokens), _targets(model, tokens, labels)
    elif labels:
        raise UsageError("--labels needs a tagger or a classifier, but this is a language model.")
    else:
        y = model.vocabulary.encode(tokens)
        x = inputs_for(y)
    predictor, window = Predictor(model), Window(x[:, None], y[:, None], reset[:, None])
    predictor.score(window)
    return predictor.batch(window)


def _targets(model: ModelData, tokens: Sequence[str], labels: Sequence[str]) -> Array:
    labeller = Labeller(model)
    y = labeller.targets(len(tokens))
    labelled = y != NO_TARGET
    if not labels:
        y[labelled] = labeller.decode(next(labeller.log_probabilities([tokens])))
    elif len(labels) == labelled.sum() and all(label in model.labels for label in labels):
        y[labelled] = [model.labels.index(label) for label in labels]
    else:
        choices = " ".join(model.labels[:50])
        wanted = f"one label for each token of the text, which has {len(tokens):,}"
        if model.config.whole_line:
            wanted = "one label for the whole text"
        raise UsageError(f"--labels must give {wanted}. Choose from: {choices}.")
    return y


def _side_by_side(directions: Sequence[Sequence[Array]]) -> Array:
    """Join each direction's steps, each (1, H), into one array in the text's order, (T, H)."""
    forward, *others = (np.concatenate(steps) for steps in directions)
    return np.hstack([forward, *(reverse[::-1] for reverse in others)])  # it read from the end


def _gate_values(directions: Sequence[RecurrentLayer]) -> Params:
    """What a layer's cell computed inside each step, by name, each (T, H)."""
    values = [[layer.cell.gate_values(cache) for cache in layer.caches] for layer in directions]
    return {
        name: _side_by_side([[step[name] for step in steps] for steps in values])
        for name in values[0][0]
    }


def _gradient_norms(directions: Sequence[RecurrentLayer]) -> tuple[Array, Array]:
    """‖∂L/∂a<t>‖ and ‖∂L/∂[a<t>; c<t>]‖, each (T,), from a layer's latest backward pass."""
    da = _side_by_side([[step.da for step in layer.steps] for layer in directions])
    dstate = da
    if isinstance(directions[0].cell, LSTM):
        steps = [cast(list[LSTMGradients], layer.steps) for layer in directions]
        dc = _side_by_side([[step.dc for step in direction] for direction in steps])
        dstate = np.hstack([da, dc])
    return np.linalg.norm(da, axis=1), np.linalg.norm(dstate, axis=1)


def _shares_of_dW_aa(layer: RecurrentLayer) -> tuple[Array, Array, Array]:
    """Add up each step's share of dW_aa, from the last step to the first.

    Returns the norm of each share, the norm of the sum so far at each step, and the whole sum.
    """
    T = len(layer.steps)
    shares, sums, total = np.zeros(T), np.zeros(T), np.zeros(layer.cell.W_aa.shape)
    for t in reversed(range(T)):
        share = layer.cell.weight_gradients([layer.steps[t]])["W_aa"]
        total += share
        shares[t], sums[t] = np.linalg.norm(share), np.linalg.norm(total)
    return shares, sums, total


def labels_in(model: ModelData, text: str) -> list[str]:
    """A classifier's one label, or a tagger's tags with spaces between them."""
    return [text] if model.config.whole_line else text.split()
