"""Starting weights, and how weights lie in memory."""

import numpy as np

from rnncli.nn.architecture import Architecture
from rnncli.nn.arrays import Array, Params, aligned


def initial_weights(shape: Architecture, counts: Array, rng: np.random.Generator) -> Params:
    """Random weights that begin by guessing from `counts`, the frequency of each output."""
    params = {}
    for name, size in shape.shapes.items():
        params[name] = rng.standard_normal(size, np.float32)
        params[name] *= _spread(shape, name)
    params["b_y"] = np.log((counts + 1) / (counts + 1).sum()).astype(np.float32)
    if shape.initial_state == "random":
        params |= {name: np.tanh(a) for name, a in params.items() if name.endswith("a0")}
    return laid_out(shape, params)


def _spread(shape: Architecture, name: str) -> float:
    """The standard deviation that an array starts with."""
    if name == "E":
        return 0.1 if shape.tied else 0.3
    if name in shape.tables or name.endswith("a0"):
        return 0.5
    if name.endswith("W_aa"):
        return 0.5 if shape.cell == "jordan" else 0.6 / float(np.sqrt(shape.hidden))
    if name.endswith("W_ax"):
        return 1 / float(np.sqrt(shape.shapes[name][1]))
    return 0  # the biases, and W_ya


def laid_out(shape: Architecture, params: Params) -> Params:
    """Aligned copies, in which each token's column of a table is one run of memory."""
    copies = {}
    for name, W in params.items():
        by_column = name in shape.tables
        copies[name] = aligned(W.T.shape, W.dtype).T if by_column else aligned(W.shape, W.dtype)
        copies[name][...] = W
    return copies
