"""Rounding a model's matrices to whole numbers, so that its file is small.

vector ≈ scale · codes, where scale = max |vector| / 127 in 8 bits, and max |vector| / 7 in 4

A vector is a token's or an n-gram's column of a table, or an output's row of any other matrix.
"""

from dataclasses import replace

import numpy as np

from rnncli.model_data import ModelData, Quantized
from rnncli.nn.config import ModelConfig
from rnncli.nn.functional import Array

LARGEST_SCALE = np.finfo(np.float32).max / 128  # so that no code can overflow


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
    return name in (*config.tables, "E_ngrams")


def current_codes(model: ModelData) -> dict[str, Quantized]:
    """The codes that still give the model's weights exactly. Any others are out of date."""
    return {
        name: model.quantized[name]
        for name, W in model.params.items()
        if name in model.quantized and np.array_equal(model.quantized[name].weights(), W)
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
    scales = np.minimum(np.abs(vectors).max(axis=1) / top, LARGEST_SCALE).astype(np.float32)
    steps = vectors / np.where(scales > 0, scales, 1)[:, None]
    codes = np.rint(steps, out=steps).clip(-top, top, out=steps).astype(np.int8, order="C")
    return Quantized(codes, scales, bits, by_column)


def pack_halves(codes: Array) -> Array:
    """Codes of 4 bits, two to a byte. Each has 8 added, and the first takes the low bits."""
    halves = np.pad(codes + 8, [(0, 0), (0, codes.shape[1] % 2)]).astype(np.uint8)
    packed: Array = halves[:, 0::2] | halves[:, 1::2] << 4
    return packed


def unpack_halves(packed: Array, N: int) -> Array:
    """The N codes in each row that `pack_halves` made."""
    halves = np.stack([packed & 15, packed >> 4], axis=2).reshape(len(packed), -1).view(np.int8)
    halves -= 8
    return halves[:, :N]
