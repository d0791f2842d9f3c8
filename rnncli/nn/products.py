"""W @ x, for a W that is used again at every time step. Only speed is decided here."""

from collections.abc import Callable

import numpy as np

from rnncli.nn.functional import Array
from rnncli.nn.threads import blas, shares

Product = Callable[[Array, Array], object]

CACHED_BYTES = 1 << 19  # of W that can be counted on to stay in a core's cache
SMALL_PRODUCT = 1_000_000  # multiplications up to which OpenBLAS does not repack W...
SMALL_KERNELS = {"SkylakeX", "Cooperlake", "SapphireRapids"}  # ...on these kernels


def product(W: Array, columns: int) -> Product:
    """A function (x, out) that sets out = W @ x, for an x with that many columns.

    For a batch, W goes in as a stack of blocks that are too small to be repacked. For one
    column, fetching W takes most of the time, so it goes in a few parts, in the opposite
    order each time: the part that was used last is still in the cache.
    """
    if block := _block_rows(W, columns):
        stack = W.reshape(-1, block, W.shape[1])
        return lambda x, out: np.matmul(stack, x, out.reshape(-1, block, columns))

    count = min(4, -(-W.nbytes // CACHED_BYTES)) if columns == 1 else 1
    parts = [(rows, W[rows]) for rows in shares(slice(0, len(W)), count)]

    def multiply(x: Array, out: Array) -> None:
        parts.reverse()
        for rows, part in parts:
            part.dot(x, out[rows])

    return multiply


def _block_rows(W: Array, columns: int) -> int:
    """The rows in a block, or 0 if blocks would not help."""
    if columns < 8 or not W.flags.c_contiguous or not _has_small_kernel():
        return 0
    most = SMALL_PRODUCT // (W.shape[1] * columns)
    return next((rows for rows in (64, 32, 16, 8) if rows <= most and len(W) % rows == 0), 0)


def _has_small_kernel() -> bool:
    return any(
        getattr(library, "architecture", None) in SMALL_KERNELS and library.num_threads == 1
        for library in blas().lib_controllers
    )
