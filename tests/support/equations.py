"""The network as the textbook writes it: one row, one step at a time, with no tricks."""

from itertools import pairwise

import numpy as np

from rnncli.nn.batch import Batch
from rnncli.nn.config import ModelConfig, laid_out
from rnncli.nn.network import Network


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def softmax(z):
    return np.exp(z) / np.exp(z).sum()


def run_layer(config, p, prefix, xs):
    W_ax, W_aa, b_a = (p[prefix + name] for name in ("W_ax", "W_aa", "b_a"))
    H = config.hidden
    a, c, s = p.get(prefix + "a0", np.zeros(H)), np.zeros(H), np.zeros(config.outputs)
    for x in xs:
        if config.cell == "elman":
            a = np.tanh(W_aa @ a + W_ax @ x + b_a)
        elif config.cell == "jordan":
            a = np.tanh(W_aa @ s + W_ax @ x + b_a)
            s = 0.5 * s + softmax(output_weights(p) @ a + p["b_y"])
        elif config.cell == "gru":
            (xr, xz, xn), (ar, az, an) = np.split(W_ax @ x + b_a, 3), np.split(W_aa @ a, 3)
            r, z = sigmoid(xr + ar), sigmoid(xz + az)
            a = (1 - z) * np.tanh(xn + r * (an + p[prefix + "b_an"])) + z * a
        else:
            i, f, g, o = np.split(W_aa @ a + W_ax @ x + b_a, 4)
            c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
            a = sigmoid(o) * np.tanh(c)
        yield a


def output_weights(p):
    return p["W_ya"] if "W_ya" in p else p["E"].T


def ngram_vectors(p, table, x):
    """For each t, the sum of the vectors of the table's n-grams that end at x[t]."""
    columns = {tuple(row[row >= 0][::-1]): m + 1 for m, row in enumerate(table)}
    for t in range(len(x)):
        ngrams = [tuple(x[start : t + 1]) for start in range(t)]
        padded = np.pad(p["E_ngrams"], [(0, len(p["E"]) - len(p["E_ngrams"])), (0, 0)])
        yield sum(padded[:, columns[ngram]] for ngram in ngrams if ngram in columns)


def line_losses(config, p, x, y, table=None):
    """L<t> for one line read from a<0>, and 0 where there is no target."""
    xs = [np.eye(config.inputs)[np.atleast_1d(ids)].sum(axis=0) for ids in x]
    if config.embedding:
        xs = [p["E"] @ x_t for x_t in xs]
    if config.ngrams:
        xs = [x_t + more for x_t, more in zip(xs, ngram_vectors(p, table, x), strict=True)]
    for n in range(config.layers):
        prefix = f"layer{n + 1}." if n else ""
        ahead = list(run_layer(config, p, prefix, xs))
        if config.bidirectional:
            back = list(run_layer(config, p, prefix + "reverse.", xs[::-1]))[::-1]
            if config.whole_line and n == config.layers - 1:
                back = back[:1] * len(back)
            ahead = [np.concatenate(pair) for pair in zip(ahead, back, strict=True)]
        xs = ahead
    y_hat = [softmax(output_weights(p) @ a + p["b_y"]) for a in xs]
    return [-np.log(y_hat[t][k]) if k >= 0 else 0 for t, k in enumerate(y)]


def lines_of(batch):
    """(steps, row) for each line in a batch, padding included."""
    T, B = batch.y.shape
    for b in range(B):
        cuts = sorted({0, T, *np.flatnonzero(batch.reset[:, b])})
        yield from ((slice(start, stop), b) for start, stop in pairwise(cuts))


def batch_losses(config, p, batch, table=None):
    losses = np.zeros(batch.y.shape)
    for line in lines_of(batch):
        losses[line] = line_losses(config, p, batch.x[line], batch.y[line], table)
    return losses


def random_network(dtype=np.float64, spread=0.6, **settings):
    config = ModelConfig(**{"inputs": 5, "outputs": 5, "hidden": 3} | settings)
    rng = np.random.default_rng(0)
    params = {
        name: rng.normal(0, spread, size).astype(dtype) for name, size in config.shapes.items()
    }
    return Network(config, laid_out(config, params))


def random_batch(config, padded, T=6, B=3, features=0):
    """A stream, or lines: two in the first row, and padding after the second row's."""
    rng = np.random.default_rng(1)
    x = rng.integers(config.inputs, size=(T, B, features) if features else (T, B))
    y, reset = rng.integers(config.outputs, size=(T, B)), np.zeros((T, B), bool)
    if padded:
        reset[0], reset[2, 0], reset[T - 2, -1] = True, True, True
        y[T - 2 :, -1] = -1
    if config.whole_line:
        y[:-1][~reset[1:]] = -1
    return Batch(x, y, reset)


def loss_of(network, batch, state=None):
    """Each L<t>, the gradients and the next state, from rnncli's own network."""
    state = network.initial_state(batch.y.shape[1]) if state is None else state
    forward = network.forward(batch, state)
    loss = network.loss(forward)
    return loss.losses, network.backward(forward, loss), forward.state


def finite_differences(loss, W, step=1e-6):
    gradient = np.zeros(W.shape)
    for index in np.ndindex(W.shape):
        kept = W[index]
        W[index] = kept + step
        above = loss()
        W[index] = kept - step
        gradient[index] = (above - loss()) / (2 * step)
        W[index] = kept
    return gradient
