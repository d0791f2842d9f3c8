"""Laying token ids out as windows: T time steps on B rows."""

import heapq
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from rnncli.text.habits import Habits
from rnncli.text.tokenizers import LINE_END, Ids
from rnncli.text.vocabulary import Vocabulary

NO_TARGET = -1


class Window(NamedTuple):
    """Inputs and their targets, for T time steps on B rows."""

    x: Ids  # (T, B), or (T, B, K) where a token has features
    y: Ids  # (T, B), with NO_TARGET for padding
    reset: Ids  # (T, B) bool: where a row starts again from a<0>
    style: Ids | None = None  # (T, B): the number of each target's label, from 1, or 0 for none
    place: Ids | None = None  # (T, B): where each input is in the cache's past

    def steps(self, start: int, stop: int) -> "Window":
        """The time steps from `start` up to `stop`."""
        return self.map(lambda array: array[start:stop])

    def map(self, change: Callable[[Ids], Ids]) -> "Window":
        """The window with the same change to each of its arrays."""
        return Window._make(None if array is None else change(array) for array in self)

    def with_styles(self, places: tuple[Ids, Ids], styles: Ids) -> "Window":
        """The window with these styles at the places that `pack` gave."""
        style = np.zeros(self.y.shape, np.intp)
        style[places] = styles
        return self._replace(style=style)


class Dataset(Protocol):
    """What training needs of a corpus, whatever its task."""

    tokens: int  # to train on, in one epoch
    counts: Ids  # of each target. With `label_sets`, of the lines without and with each label
    label_sets: Sequence[Sequence[int]]  # what targets stand for, if a line may have several labels
    valid: Window | None
    folds: Sequence["Dataset"]  # the same text with other parts held out, to cross-validate on
    digest: str  # of the content, to tell whether it has changed

    def batch_shape(self, B: int | None, T: int | None) -> tuple[int, int, float]:
        """The batch size, the window and the tokens in a step. A B or a T that is given is kept."""

    def window(self, step: int, B: int, T: int, rng: np.random.Generator) -> Window:
        """The rows of one step."""


@dataclass(frozen=True)
class TrainingData:
    """What training takes from its files.

    The functions that read it take an `old` model, whose tokens and labels keep their indices, and
    a `fixed` vocabulary, which gains no token. With both, as in a resumed run, nothing is added.
    """

    dataset: Dataset
    vocabulary: Vocabulary
    line_hashes: Ids | None = None  # of a line model's lines, for `sample --novel`
    labels: list[str] = field(default_factory=list)
    feature_names: list[str] = field(default_factory=list)
    styles: list[str] = field(default_factory=list)  # the labels of a language model's records
    words: dict[str, int] = field(default_factory=dict)  # with their counts, for `correct`
    habits: Habits = field(default_factory=Habits)


def inputs_for(y: Ids, before: int = LINE_END) -> Ids:
    """A language model reads the token before the one it predicts: x<t> = y<t-1>."""
    return np.concatenate([[before], y[:-1]])


def line_resets(x: Ids, lines: bool) -> Ids:
    """Where a model starts again from a<0>. A line model does so when it reads a line end."""
    reset: Ids = (x == LINE_END) & lines
    return reset


def blank_lines(ids: Ids, before: int = LINE_END) -> Ids:
    """Which ids are a line end that ends an empty line."""
    blank: Ids = (ids == LINE_END) & (inputs_for(ids, before) == LINE_END)
    return blank


def pack(x: Ids, y: Ids, lengths: Ids, most_rows: int) -> tuple[Window, tuple[Ids, Ids]]:
    """Lay sequences, given end to end, into rows, several to a row, with little padding.

    Also returns where each item went, as indices (t, b).
    """
    B = max(1, min(most_rows, round(len(y) / lengths.max())))
    rows = list(range(B))  # a heap. A row that has used t steps is t·B + b, its next free place
    order, starts = np.argsort(-lengths, kind="stable"), np.empty(len(lengths), np.intp)
    sizes = (lengths[order] * B).tolist()  # longest first, and each into the emptiest row
    starts[order] = [heapq.heapreplace(rows, rows[0] + size) for size in sizes]
    T, before = max(rows) // B, np.cumsum(lengths) - lengths
    places = np.repeat(starts - before * B, lengths) + np.arange(0, len(y) * B, B)
    inputs, targets = np.full((T * B, *x.shape[1:]), LINE_END), np.full(T * B, NO_TARGET)
    inputs[places], targets[places] = x, y
    reset = np.zeros((T + 1) * B, bool)
    reset[starts[lengths > 0]] = reset[rows] = True  # a row's padding starts afresh too
    shape = T, B
    window = Window(
        inputs.reshape(*shape, *x.shape[1:]), targets.reshape(shape), reset[:-B].reshape(shape)
    )
    return window, (places // B, np.repeat(starts % B, lengths))


def pack_joined(y: Ids, lengths: Ids, most_rows: int) -> tuple[Window, tuple[Ids, Ids]]:
    """`pack` for a language model, which reads a line end from a<0> before each text."""
    window, places = pack(inputs_for(y), y, lengths, most_rows)
    window.x[window.reset] = LINE_END
    return window, places
