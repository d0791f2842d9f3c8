"""The network unrolled over a short text, with every number from the real two passes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from rnncli import limits
from rnncli.errors import UsageError
from rnncli.inference.predictor import Predictor
from rnncli.inference.tagging import Labeller
from rnncli.model_data import ModelData
from rnncli.nn.backend import NUMPY
from rnncli.nn.batch import Batch
from rnncli.nn.bptt import RecurrentLayer
from rnncli.nn.functional import Array, Params
from rnncli.nn.network import Network
from rnncli.text.batches import NO_TARGET, Window, inputs_for
from rnncli.text.read import clean, typed


@dataclass(frozen=True)
class Trace:
    """`a` and its gradients are the top layer's. `W_aa` is the first layer's."""

    inputs: list[str]  # x<t>, as written
    targets: list[str | None]  # y<t>; a classifier has one, at the last step
    x: Array  # (T,) ids
    y: Array  # (T,) ids
    a0: Array  # (H,)
    a: Array  # (T, H)
    y_hat: Array  # (T, V)
    losses: Array  # (T,)
    gradient: Array  # (T,) ‖∂L/∂a<t>‖
    last_gradient: Array  # (T,) ‖∂L<T>/∂a<t>‖
    shares: Array  # (T,) the norm of each step's share of dW_aa,
    sums: Array  # (T,) and of the sum of the shares from that step to the last
    gap: float  # ‖Σ_t share<t> - dW_aa‖
    grads: Params
    warning: str  # of unknown tokens, if there are any

    @property
    def arrays(self) -> Params:
        """What a student needs to check their own BPTT. `layer2.W_aa` gives `layer2.dW_aa`."""
        arrays = {"x": self.x, "y": self.y, "a0": self.a0, "a": self.a, "y_hat": self.y_hat}
        for name, grad in self.grads.items():
            layer, dot, array = name.rpartition(".")
            arrays[f"{layer}{dot}d{array}"] = grad
        return arrays


def trace(model: ModelData, text: str, labels: Sequence[str] = ()) -> Trace:
    """Run the forward and the backward pass over `text`, and keep the numbers of each step.

    For a tagger or a classifier, the targets are `labels`, or else the model's own answers.
    """
    tokens = _tokens(model, clean(typed(text)))
    batch, config, T = _batch(model, tokens, labels), model.config, len(tokens)
    y = batch.y[:, 0]

    # float64, so that a gradient can vanish a long way before it is rounded to nothing.
    params = {name: W.astype(np.float64) for name, W in model.params.items()}
    network = Network(config, params, NUMPY)
    start, top = network.initial_state(1), config.prefixes[-1]
    forward = network.forward(batch, start)
    layers = cast(dict[str, RecurrentLayer], forward.layers)  # NumPy's, which keep each step
    y_hat = np.zeros((T, config.outputs))
    y_hat[y >= 0] = np.exp(network.output_layer()(network.readout(batch).forward(forward.a)))

    # One backward pass from the last step's loss alone, and one from the whole loss.
    last_target = batch.y.copy()
    last_target[:-1] = NO_TARGET
    last_only = forward._replace(batch=replace(batch, y=last_target))
    network.backward(last_only, network.loss(last_only))
    last_gradient = _norms([layers[prefix] for prefix in top])
    loss = network.loss(forward)
    grads = network.backward(forward, loss)
    shares, sums, total = _shares_of_dW_aa(layers[""])

    written = [model.vocabulary.tokenizer.shown(token) for token in tokens]
    named = [model.labels[k] if k >= 0 else None for k in y] if model.labels else []
    return Trace(
        inputs=written if model.labels else ["\n", *written[:-1]],
        targets=named or list(written),
        x=batch.x.reshape(T, -1)[:, 0],
        y=y,
        a0=start[-len(top) :, 0, : config.hidden].ravel(),
        a=forward.a[:, 0],
        y_hat=y_hat,
        losses=loss.losses[:, 0],
        gradient=_norms([layers[prefix] for prefix in top]),
        last_gradient=last_gradient,
        shares=shares,
        sums=sums,
        gap=float(np.linalg.norm(total - grads["W_aa"])),
        grads={name: grads[name] for name in config.learnt},
        warning=model.vocabulary.warning(tokens),
    )


def _tokens(model: ModelData, text: str) -> Sequence[str]:
    tokens = model.vocabulary.tokenizer.split(text)
    if model.labels:
        tokens = Labeller(model).tokens(text)
    if not 0 < len(tokens) <= limits.TRACE_TOKENS:
        raise UsageError(
            f"TEXT must have from 1 to {limits.TRACE_TOKENS:,} tokens, not {len(tokens):,}."
        )
    return tokens


def _batch(model: ModelData, tokens: Sequence[str], labels: Sequence[str]) -> Batch:
    """The text as one row."""
    reset = np.arange(len(tokens)) == 0
    if model.labels:
        x, y = model.features.encode(tokens), _targets(model, tokens, labels)
    elif labels:
        raise UsageError("--labels needs a tagger or a classifier.")
    else:
        y = model.vocabulary.encode(tokens)
        x = inputs_for(y)
    return Predictor(model).batch(Window(x[:, None], y[:, None], reset[:, None]))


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
        raise UsageError(f"--labels must give {labelled.sum()} of these: {choices}.")
    return y


def _norms(directions: Sequence[RecurrentLayer]) -> Array:
    """‖∂L/∂a<t>‖ for each t, over both directions of a layer that has two."""
    squares = [np.array([np.sum(step.da**2) for step in layer.steps]) for layer in directions]
    if len(squares) == 2:  # the reverse direction counts its steps from the end
        return np.asarray(np.sqrt(squares[0] + squares[1][::-1]))
    return np.asarray(np.sqrt(squares[0]))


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
