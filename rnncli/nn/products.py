"""W @ x, for a W that is used again at every time step. Only speed is decided here."""

from collections.abc import Callable

import numpy as np

from rnncli.nn.arrays import Array
from rnncli.nn.cores import blas

Product = Callable[[Array, Array], None]

CACHED_BYTES = 1 << 19  # of W that can be counted on to stay in a core's cache
SMALL_PRODUCT = 1_000_000  # multiplications up to which OpenBLAS does not repack W...
SMALL_KERNELS = {"SkylakeX", "Cooperlake", "SapphireRapids"}  # ...on these kernels


def product(W: Array, columns: int) -> Product:
    """A function (x, out) that sets out = W @ x, for an x with that many columns.

    W goes in a few parts, in the opposite order each time, so that the part used last is
    still in the cache. Each part is a stack of blocks too small to be repacked.
    """
    block = _block_rows(W, columns)
    count, unit = min(4, -(-W.nbytes // CACHED_BYTES)), block or 16
    size = unit * -(-len(W) // (unit * count))
    parts = [(slice(n, n + size), W[n : n + size]) for n in range(0, len(W), size)]
    if block:
        parts = [(rows, part.reshape(-1, block, W.shape[1])) for rows, part in parts]

    def multiply(x: Array, out: Array) -> None:
        parts.reverse()
        for rows, part in parts:
            if block:
                np.matmul(part, x, out[rows].reshape(-1, block, columns))
            else:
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
