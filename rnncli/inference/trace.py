"""The network unrolled over a short text, with every number from the real two passes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rnncli import limits
from rnncli.errors import UsageError
from rnncli.inference.tagging import Labeller
from rnncli.model_data import ModelData
from rnncli.nn.bptt import Record
from rnncli.nn.functional import Array, Params, log_softmax
from rnncli.nn.network import Batch, Network
from rnncli.text.batches import NO_TARGET, inputs_for
from rnncli.text.read import clean, typed
from rnncli.text.tokenizers import LINE_END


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


class Shares:
    """Adds up the steps' shares of dW_aa as the backward pass hands them over."""

    def __init__(self, T: int, shape: tuple[int, ...]) -> None:
        self.total, self.norms, self.sums = np.zeros(shape), np.zeros(T), np.zeros(T)

    def add(self, t: int, share: Params) -> None:
        self.total += share["W_aa"]
        self.norms[t], self.sums[t] = np.linalg.norm(share["W_aa"]), np.linalg.norm(self.total)


def trace(model: ModelData, text: str, labels: Sequence[str] = ()) -> Trace:
    """For a tagger or a classifier, the targets are `labels`, or else its own answers."""
    tokens = _tokens(model, clean(typed(text)))
    batch, config, T = _batch(model, tokens, labels), model.config, len(tokens)
    y = batch.y[:, 0]

    # float64, so that a gradient can vanish a long way before it is rounded to nothing.
    network = Network(config, {name: W.astype(np.float64) for name, W in model.params.items()})
    start, top = network.initial_state(1), config.prefixes[-1]
    a = network.forward(batch, start)[0].copy()
    y_hat = np.zeros((T, config.outputs))
    y_hat[y >= 0] = np.exp(log_softmax(network.logits(network.readout(a, batch)[0])))

    last, last_target = {prefix: Record() for prefix in top}, batch.y.copy()
    last_target[:-1] = NO_TARGET
    network.loss(replace(batch, y=last_target), start, last)
    shares = Shares(T, config.shapes["W_aa"])
    every = {prefix: Record() for prefix in top} | {"": Record(each_step=shares.add)}
    losses, grads, _ = network.loss(batch, start, every)

    written = [model.vocabulary.tokenizer.shown(token) for token in tokens]
    named = [model.labels[k] if k >= 0 else None for k in y] if model.labels else []
    return Trace(
        inputs=written if model.labels else ["\n", *written[:-1]],
        targets=named or list(written),
        x=batch.x.reshape(T, -1)[:, 0],
        y=y,
        a0=start[-len(top) :, : config.hidden].ravel(),
        a=a[:, 0],
        y_hat=y_hat,
        losses=losses[:, 0],
        gradient=_norms([every[prefix] for prefix in top]),
        last_gradient=_norms([last[prefix] for prefix in top]),
        shares=shares.norms,
        sums=shares.sums,
        gap=float(np.linalg.norm(shares.total - grads["W_aa"])),
        grads={name: grads[name] for name in config.learnt},
        warning=model.vocabulary.warning(tokens),
    )


def _tokens(model: ModelData, text: str) -> Sequence[str]:
    tokens = model.vocabulary.tokenizer.split(text)
    if model.labels:
        tokens = [token.text for token in Labeller(model).split(text)]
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
        reset |= (x == LINE_END) & model.lines
    return Batch(x[:, None], y[:, None], reset[:, None])


def _targets(model: ModelData, tokens: Sequence[str], labels: Sequence[str]) -> Array:
    labeller = Labeller(model)
    y = labeller.targets(len(tokens))
    labelled = y != NO_TARGET
    if not labels:
        y[labelled] = labeller.decode(labeller.log_probabilities([tokens])[0])
    elif len(labels) == labelled.sum() and all(label in model.labels for label in labels):
        y[labelled] = [model.labels.index(label) for label in labels]
    else:
        choices = " ".join(model.labels[:50])
        raise UsageError(f"--labels must give {labelled.sum()} of these: {choices}.")
    return y


def _norms(directions: Sequence[Record]) -> Array:
    """‖∂L/∂a<t>‖ for each t, over both directions of a layer that has two."""
    squares = [np.array([np.sum(r.da[t] ** 2) for t in sorted(r.da)]) for r in directions]
    if len(squares) == 2:  # the reverse direction counts its steps from the end
        return np.asarray(np.sqrt(squares[0] + squares[1][::-1]))
    return np.asarray(np.sqrt(squares[0]))
