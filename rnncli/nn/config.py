"""A network's configuration: which arrays it has, how big they are, and how they start."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rnncli.nn.cells.cell import Cell
from rnncli.nn.cells.elman import Elman
from rnncli.nn.cells.gru import GRU
from rnncli.nn.cells.jordan import Jordan
from rnncli.nn.cells.lstm import LSTM
from rnncli.nn.functional import Array, Params

ADDED_TABLES = "E_ngrams", "E_styles"  # their vectors are added to a token's, and start as zeros
CELLS: dict[str, type[Cell]] = {"lstm": LSTM, "gru": GRU, "elman": Elman, "jordan": Jordan}


@dataclass(frozen=True)
class ModelConfig:
    """The kind and the sizes of a network. The shape of every array follows from these."""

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
    ngrams: int = 0  # the longest n-gram that has a vector; 0 is none
    ngram_count: int = 0  # how many n-grams have one
    ngram_width: int = 0  # of those vectors, if they are added to only the first numbers of x
    styles: int = 0  # labels that a language model can write in the style of
    multi_label: bool = False  # a sigmoid for each output, in place of one softmax over them all

    @cached_property
    def directions(self) -> tuple[str, ...]:
        """The prefix of each direction in which the network reads."""
        return ("", "reverse.") if self.bidirectional else ("",)

    @cached_property
    def prefixes(self) -> list[list[str]]:
        """What each layer's names start with, for each direction: `layer2.reverse.`."""
        layers = [f"layer{n}." if n > 1 else "" for n in range(1, self.layers + 1)]
        return [[layer + direction for direction in self.directions] for layer in layers]

    @cached_property
    def all_prefixes(self) -> list[str]:
        """The same prefixes in one list, in the order of the network's state."""
        return [prefix for layer in self.prefixes for prefix in layer]

    @cached_property
    def width(self) -> int:
        """Numbers that a layer puts out at each step."""
        return self.hidden * len(self.directions)

    @cached_property
    def state_size(self) -> int:
        """Numbers in one layer's state."""
        return sum(CELLS[self.cell].state_sizes(self.hidden, self.outputs))

    @cached_property
    def recent_tokens(self) -> int:
        """How many token ids the state carries, so that an n-gram can span two windows."""
        return max(0, self.ngrams - 1)

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Every array in the network, shaped (out, in)."""
        cell, H = CELLS[self.cell], self.hidden
        shapes: dict[str, tuple[int, ...]] = {}
        if self.embedding:
            shapes["E"] = (self.embedding, self.inputs)
        if self.ngrams:
            shapes["E_ngrams"] = (self.ngram_width or self.embedding, 1 + self.ngram_count)
        if self.styles:
            shapes["E_styles"] = (self.embedding, 1 + self.styles)
        for depth, layer in enumerate(self.prefixes):
            N = self.width if depth else self.embedding or self.inputs
            for prefix in layer:
                shapes[prefix + "W_ax"] = (cell.gates * H, N)
                shapes[prefix + "W_aa"] = (cell.gates * H, cell.recurrent_size(H, self.outputs))
                shapes[prefix + "b_a"] = (cell.gates * H,)
                shapes |= {prefix + name: (H,) for name in cell.biases}
                if self.initial_state == "random":
                    shapes[prefix + "a0"] = (H,)
        if not self.tied:
            shapes["W_ya"] = (self.outputs, self.width)
        return shapes | {"b_y": (self.outputs,)}

    @cached_property
    def learnt(self) -> list[str]:
        """The arrays that training changes: all but a<0>."""
        return [name for name in self.shapes if not name.endswith("a0")]

    @cached_property
    def parameters(self) -> int:
        """How many numbers training changes."""
        shapes = self.shapes
        return sum(math.prod(shapes[name]) for name in self.learnt)

    @cached_property
    def multiplications(self) -> int:
        """About how many it takes to read one token and to predict the next."""
        shapes = [shape for name, shape in self.shapes.items() if name.endswith(("W_ax", "W_aa"))]
        return sum(map(math.prod, shapes)) + self.outputs * self.width

    @cached_property
    def tables(self) -> list[str]:
        """The arrays with a column for each input token."""
        return ["E"] if self.embedding else [prefix + "W_ax" for prefix in self.prefixes[0]]


def initial_weights(config: ModelConfig, counts: Array, rng: np.random.Generator) -> Params:
    """Random weights that begin by guessing from `counts`, the frequency of each output.

    With `multi_label`, it has a row for each label: the lines that lack it, and those that have it.
    """
    params = {}
    for name, size in config.shapes.items():
        if name in ADDED_TABLES:
            params[name] = np.zeros(size, np.float32, "F")
        else:
            params[name] = rng.standard_normal(size, np.float32)
            params[name] *= _initial_std(config, name)
    if config.multi_label:
        params["b_y"] = np.log((counts[:, 1] + 1) / (counts[:, 0] + 1)).astype(np.float32)
    else:
        params["b_y"] = np.log((counts + 1) / (counts + 1).sum()).astype(np.float32)
    if config.initial_state == "random":
        params |= {name: np.tanh(a) for name, a in params.items() if name.endswith("a0")}
    return laid_out(config, params)


def _initial_std(config: ModelConfig, name: str) -> float:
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
    """Copies of the weights, in which each token's column of a table is one run of memory."""
    tables = [*config.tables, *ADDED_TABLES]
    return {name: W.copy("F" if name in tables else "C") for name, W in params.items()}
