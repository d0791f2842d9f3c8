"""What happens when a model's arithmetic overflows: NumPy stays silent, and rnncli says so once."""

import contextvars
import math
from collections.abc import Iterator
from typing import TypeVar

import numpy as np

from rnncli.errors import RnncliError
from rnncli.nn.functional import Array

T = TypeVar("T")

# This decorator makes NumPy ignore floating-point errors during a call, and only in its thread.
quiet = np.errstate(all="ignore")


class NotFinite(RnncliError):
    """A prediction is infinite or is not a number."""


def require_finite(log_p: Array) -> Array:
    """Return log ŷ, unless any of it is NaN or -∞."""
    # argmin finds a NaN too, and it is several times quicker than min on one step's few numbers.
    if log_p.size and not math.isfinite(log_p.item(log_p.argmin())):
        raise NotFinite(
            "The model's predictions are not finite, because its weights are so large that they "
            "overflow. Train it again with a lower --lr."
        )
    return log_p


def quietly(items: Iterator[T]) -> Iterator[T]:
    """Do for a generator what `quiet` does for a function.

    NumPy keeps its error state in a context variable. The generator runs in a context of its own,
    so the caller has its own state between the items.
    """
    context = contextvars.copy_context()
    context.run(np.seterr, all="ignore")
    while True:
        try:
            item = context.run(next, items)
        except StopIteration:
            return
        yield item
