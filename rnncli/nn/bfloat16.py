"""Matrix products whose inputs are rounded to bfloat16, for training.

A bfloat16 is a float32 with 8 bits of precision in place of 24. Some processors multiply them much
faster. Only the inputs of a product are rounded: its sum, and everything else, stays float32.
"""

from typing import Any

import numpy as np

from rnncli.nn.functional import Array


def rounded(x: Array) -> Array:
    """Each number as the nearest bfloat16, or from a tie the even one, but still in x's type."""
    bits = np.array(x, np.float32).view(np.uint32)
    nearest = (bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000
    return np.where(np.isnan(x), np.nan, nearest.view(np.float32)).astype(x.dtype)


class Bfloat16Array(np.ndarray):  # type: ignore[type-arg,unused-ignore]
    """An array whose products with `@` round both sides first.

    What is computed from such an array is one too. So if a layer's weights are, then the layer does
    all of its products in this way, forward and backward.
    """

    __array_priority__ = 1  # so that stacking such arrays gives one too

    def __matmul__(self, other: Any) -> Any:
        return (rounded(np.asarray(self)) @ rounded(np.asarray(other))).view(Bfloat16Array)

    def __rmatmul__(self, other: Any) -> Any:
        return (rounded(np.asarray(other)) @ rounded(np.asarray(self))).view(Bfloat16Array)
