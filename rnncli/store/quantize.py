"""Rounding a model's matrices to whole numbers, so that its file is small.

vector ≈ scale · codes, where scale = max |vector| / 127 in 8 bits, and max |vector| / 7 in 4

A vector is a token's or an n-gram's column of a table, or an output's row of any other matrix.
"""

from dataclasses import replace

import numpy as np

from rnncli.model_data import ModelData, Quantized
from rnncli.nn.config import ADDED_TABLES, ModelConfig
from rnncli.nn.functional import Array
from rnncli.nn.threads import split

LARGEST_SCALE = np.finfo(np.float32).max / 128  # so that no code can overflow
NUMBERS_AT_ONCE = 1 << 20


def with_small_ngrams(model: ModelData) -> ModelData:
    """The model with its n-grams' vectors, if it has any, rounded to 4 bits."""
    return _rounded(model, {"E_ngrams": 4}) if model.config.ngrams else model


def in_int8(model: ModelData) -> ModelData:
    """The model with its n-grams' vectors in 4 bits, and every other matrix in 8."""
    return replace(_rounded(model, bits_of_matrices(model.config)), precision="int8")


def bits_of_matrices(config: ModelConfig) -> dict[str, int]:
    """The arrays that can be rounded, and how many bits a number then has in each."""
    matrices = [name for name, shape in config.shapes.items() if len(shape) == 2]
    return {name: 4 if name == "E_ngrams" else 8 for name in matrices}


def has_column_vectors(config: ModelConfig, name: str) -> bool:
    """Whether the matrix is a table, whose vectors are its columns and not its rows."""
    return name in (*config.tables, *ADDED_TABLES)


def current_codes(model: ModelData) -> dict[str, Quantized]:
    """The codes that still give the model's weights exactly. Any others are out of date."""
    return {
        name: model.quantized[name]
        for name, W in model.params.items()
        if name in model.quantized and _gives(model.quantized[name], W)
    }


def _rounded(model: ModelData, bits: dict[str, int]) -> ModelData:
    """A copy with those matrices rounded. One that is rounded already keeps its codes."""
    params, quantized = dict(model.params), current_codes(model)
    for name in [name for name in bits if name not in quantized]:
        by_column = has_column_vectors(model.config, name)
        quantized[name] = _quantize(params[name], bits[name], by_column)
        params[name] = quantized[name].weights()
    return replace(model, params=params, quantized=quantized)


def _quantize(W: Array, bits: int, by_column: bool) -> Quantized:
    vectors, top = W.T if by_column else W, 2 ** (bits - 1) - 1
    scales, codes = np.empty(len(vectors), np.float32), np.empty(vectors.shape, np.int8)
    for rows in _blocks(vectors):
        scales[rows] = np.minimum(np.abs(vectors[rows]).max(axis=1) / top, LARGEST_SCALE)
        steps = vectors[rows] / np.where(scales[rows] > 0, scales[rows], 1)[:, None]
        codes[rows] = np.rint(steps).clip(-top, top)
    return Quantized(codes, scales, bits, by_column)


def _gives(q: Quantized, W: Array) -> bool:
    vectors = W.T if q.by_column else W
    return vectors.shape == q.codes.shape and all(
        np.array_equal(q.codes[rows] * q.scales[rows, None], vectors[rows])
        for rows in _blocks(vectors)
    )


def _blocks(vectors: Array) -> list[slice]:
    """A few rows at a time, since another copy of a large table would raise the peak of memory."""
    return split(slice(0, len(vectors)), 1 + vectors.size // NUMBERS_AT_ONCE)


def pack_halves(codes: Array) -> Array:
    """Codes of 4 bits, two to a byte. Each has 8 added, and the first takes the low bits."""
    halves = np.pad(codes + 8, [(0, 0), (0, codes.shape[1] % 2)]).view(np.uint8)
    packed: Array = halves[:, 0::2] | halves[:, 1::2] << 4
    return packed


def unpack_halves(packed: Array, N: int) -> Array:
    """The N codes in each row that `pack_halves` made."""
    halves = np.stack([packed & 15, packed >> 4], axis=2).reshape(len(packed), -1).view(np.int8)
    halves -= 8
    return halves[:, :N]
