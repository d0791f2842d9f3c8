"""A network's configuration: which arrays it has, how big they are, and how they start."""

import math
from dataclasses import dataclass

import numpy as np

from rnncli.nn.cells import CELLS
from rnncli.nn.functional import Array, Params, aligned


@dataclass(frozen=True)
class ModelConfig:
    cell: str
    inputs: int  # columns of E, or of a one-hot W_ax
    outputs: int  # tokens or labels
    hidden: int
    layers: int = 1
    embedding: int = 0  # 0 is one-hot
    tied: bool = False  # W_ya is E.T
    bidirectional: bool = False
    whole_line: bool = False  # one target for a line, in place of one for each step
    initial_state: str = "zeros"

    @property
    def directions(self) -> tuple[str, ...]:
        return ("", "reverse.") if self.bidirectional else ("",)

    @property
    def prefixes(self) -> list[list[str]]:
        """What each layer's names start with, for each direction: `layer2.reverse.`."""
        layers = [f"layer{n}." if n > 1 else "" for n in range(1, self.layers + 1)]
        return [[layer + direction for direction in self.directions] for layer in layers]

    @property
    def width(self) -> int:
        """Numbers that a layer puts out at each step."""
        return self.hidden * len(self.directions)

    @property
    def state_size(self) -> int:
        """Numbers in one layer's state."""
        return CELLS[self.cell].state_size(self.hidden, self.outputs)

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Every array in the network, shaped (out, in)."""
        cell, H = CELLS[self.cell], self.hidden
        fed = cell.fed_back(H, self.outputs)
        shapes: dict[str, tuple[int, ...]] = {}
        if self.embedding:
            shapes["E"] = (self.embedding, self.inputs)
        for depth, layer in enumerate(self.prefixes):
            N = self.width if depth else self.embedding or self.inputs
            for prefix in layer:
                shapes[prefix + "W_ax"] = (cell.gates * H, N)
                shapes[prefix + "W_aa"] = (cell.gates * H, fed.stop - fed.start)
                shapes[prefix + "b_a"] = (cell.gates * H,)
                shapes |= {prefix + name: (H,) for name in cell.biases}
                if self.initial_state == "random":
                    shapes[prefix + "a0"] = (H,)
        if not self.tied:
            shapes["W_ya"] = (self.outputs, self.width)
        return shapes | {"b_y": (self.outputs,)}

    @property
    def learnt(self) -> list[str]:
        """The arrays that training changes: all but a<0>."""
        return [name for name in self.shapes if not name.endswith("a0")]

    @property
    def parameters(self) -> int:
        shapes = self.shapes
        return sum(math.prod(shapes[name]) for name in self.learnt)

    @property
    def tables(self) -> list[str]:
        """The arrays with a column for each input token."""
        return ["E"] if self.embedding else [prefix + "W_ax" for prefix in self.prefixes[0]]


def initial_weights(config: ModelConfig, counts: Array, rng: np.random.Generator) -> Params:
    """Random weights that begin by guessing from `counts`, the frequency of each output."""
    params = {}
    for name, size in config.shapes.items():
        params[name] = rng.standard_normal(size, np.float32)
        params[name] *= _spread(config, name)
    params["b_y"] = np.log((counts + 1) / (counts + 1).sum()).astype(np.float32)
    if config.initial_state == "random":
        params |= {name: np.tanh(a) for name, a in params.items() if name.endswith("a0")}
    return laid_out(config, params)


def _spread(config: ModelConfig, name: str) -> float:
    """The standard deviation that an array starts with."""
    if name == "E":
        return 0.1 if config.tied else 0.3
    if name in config.tables or name.endswith("a0"):
        return 0.5
    if name.endswith("W_aa"):
        return 0.5 if config.cell == "jordan" else 0.6 / float(np.sqrt(config.hidden))
    if name.endswith("W_ax"):
        return 1 / float(np.sqrt(config.shapes[name][1]))
    return 0  # the biases, and W_ya


def laid_out(config: ModelConfig, params: Params) -> Params:
    """Aligned copies, in which each token's column of a table is one run of memory."""
    copies = {}
    for name, W in params.items():
        by_column = name in config.tables
        copies[name] = aligned(W.T.shape, W.dtype).T if by_column else aligned(W.shape, W.dtype)
        copies[name][...] = W
    return copies
