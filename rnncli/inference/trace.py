"""The network unrolled over a short text, with every number from the real two passes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rnncli import limits
from rnncli.errors import RnncliError, UsageError
from rnncli.inference.label import Labeller
from rnncli.model import ModelData
from rnncli.nn.arrays import Array, Params, log_softmax
from rnncli.nn.bptt import Record
from rnncli.nn.network import Batch, Network
from rnncli.text.batches import NO_TARGET, inputs_for
from rnncli.text.read import clean, typed
from rnncli.text.tokenizer import LINE_END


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
        named = {"d".join(_split(name)): grad for name, grad in self.grads.items()}
        return {name: getattr(self, name) for name in ("x", "y", "a0", "a", "y_hat")} | named


def _split(name: str) -> tuple[str, str]:
    cut = name.rfind(".") + 1
    return name[:cut], name[cut:]


def trace(model: ModelData, text: str, labels: Sequence[str] = ()) -> Trace:
    """For a tagger or a classifier, the targets are `labels`, or else its own answers."""
    text, shape = clean(typed(text)), model.shape
    tokenizer = model.vocabulary.tokenizer
    tokens = [t for t, _ in Labeller(model).split(text)] if model.labels else tokenizer.split(text)
    T = len(tokens)
    if not 0 < T <= limits.TRACE_TOKENS:
        raise UsageError(f"TEXT must have from 1 to {limits.TRACE_TOKENS:,} tokens, not {T:,}.")
    written = [tokenizer.shown(token) for token in tokens]
    targets: list[str | None]
    if model.labels:
        x, y = model.features.encode(tokens), _targets(model, tokens, labels)
        inputs, targets = written, [model.labels[k] if k >= 0 else None for k in y]
    elif labels:
        raise UsageError("--labels needs a tagger or a classifier.")
    else:
        y = model.vocabulary.encode(tokens)
        x, inputs, targets = inputs_for(y), ["\n", *written[:-1]], list(written)
    ids = x.reshape(T, -1)[:, 0]
    fresh = (np.arange(T) == 0) | ((ids == LINE_END) & (model.lines and not model.labels))
    batch = Batch(x[:, None], y[:, None], fresh[:, None])

    # float64, so that a gradient can vanish a long way before it is rounded to nothing.
    network = Network(shape, {name: W.astype(np.float64) for name, W in model.params.items()})
    start, top = network.initial_state(1), shape.prefixes[-1]
    a = network.forward(batch, start)[0].copy()
    y_hat = np.zeros((T, shape.outputs))
    y_hat[y >= 0] = np.exp(log_softmax(network.logits(network.readout(a, batch)[0])))

    total, shares, sums = np.zeros(shape.shapes["W_aa"]), np.zeros(T), np.zeros(T)

    def add_share(t: int, share: Params) -> None:
        total[...] += share["W_aa"]
        shares[t], sums[t] = np.linalg.norm(share["W_aa"]), np.linalg.norm(total)

    def norms(records: dict[str, Record]) -> Array:
        orders = range(T), range(T - 1, -1, -1)  # the reverse direction counts from the end
        da = [
            [records[p].da[t][:, 0] for t in order] for p, order in zip(top, orders, strict=False)
        ]
        return np.asarray(np.linalg.norm(np.concatenate(da, axis=1), axis=1))

    every = {prefix: Record() for prefix in top} | {"": Record(each_step=add_share)}
    losses, grads, _ = network.loss(batch, start, every)
    last = {prefix: Record() for prefix in top}
    network.loss(
        replace(batch, y=np.where(np.arange(T)[:, None] == T - 1, batch.y, NO_TARGET)), start, last
    )
    return Trace(
        inputs=inputs,
        targets=targets,
        x=ids,
        y=y,
        a0=start[-len(top) :, : shape.hidden].ravel(),
        a=a[:, 0],
        y_hat=y_hat,
        losses=losses[:, 0],
        gradient=norms(every),
        last_gradient=norms(last),
        shares=shares,
        sums=sums,
        gap=float(np.linalg.norm(total - grads["W_aa"])),
        grads={name: grads[name] for name in shape.learnt},
        warning=model.vocabulary.warning(tokens),
    )


def _targets(model: ModelData, tokens: Sequence[str], labels: Sequence[str]) -> Array:
    labeller = Labeller(model)
    y = labeller.targets(len(tokens))
    wanted = int(np.sum(y == 0))
    if labels and (len(labels) != wanted or not set(labels) <= set(model.labels)):
        raise RnncliError(f"--labels must give {wanted} of these: {' '.join(model.labels[:50])}.")
    own = labeller.decode(labeller.log_probabilities([tokens])[0])
    y[y == 0] = [model.labels.index(label) for label in labels] or own
    return y
