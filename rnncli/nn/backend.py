"""The two back ends that can do the network's arithmetic: NumPy, and the optional C kernel."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Protocol

import numpy as np

from rnncli.errors import RnncliError, UsageError
from rnncli.nn import cache as caches
from rnncli.nn import heads, int8, layers, optim
from rnncli.nn.bfloat16 import Bfloat16Array
from rnncli.nn.bptt import RecurrentLayer, Stepper
from rnncli.nn.cells.cell import Cell
from rnncli.nn.functional import Array, Params
from rnncli.nn.kernel import calls, library
from rnncli.nn.kernel.language_model import KernelStepper
from rnncli.nn.ngrams import Ngrams

KERNEL_CELLS = [kind.name.lower() for kind in library.CellKind]
COMPILER = "MinGW-w64's GCC on the PATH" if os.name == "nt" else "GCC or Clang"
HOW_TO_GET_THE_KERNEL = f"install rnncli again, either online or with {COMPILER}"


StepFunction = Callable[[Array, Array], tuple[Array, Array]]  # `bptt.Stepper` explains it


class Layer(Protocol):
    """A recurrent layer of either back end. `bptt.RecurrentLayer` explains the methods."""

    def forward(self, x: Array, state: Array, reset: Array) -> tuple[Array, Array]: ...
    def backward(self, da: Array) -> tuple[Array | None, Params]: ...


@dataclass(frozen=True)
class Backend:
    """The operations that take the time. `NUMPY`, below, names the reference for each."""

    name: str
    layer: Callable[[Cell, Array, bool], Layer]  # from a cell, a<0>, and whether it reads ids
    stepper: Callable[[Params, Ngrams | None, Sequence[Any], Any], StepFunction]
    find_ngrams: Callable[[Ngrams, Array, Array, Array], tuple[Array, Array]]
    embed: Callable[[Array, Array], Array]
    embed_backward: Callable[[Array, Array, Array], Array]
    dropout: Callable[[layers.Dropout, Array], Array]
    output_layer: Callable[[Array, Array], Callable[[Array], Array]]
    cross_entropy: Callable[[Array, Array, Array, Array], tuple[Array, Array, Params]]
    gradient_norm: Callable[[Params], float]
    apply_update: Callable[[optim.Update], None]
    cache_link: Callable[[Array, Array, Array, Sequence[int]], Array]
    cache_predict: Callable[[caches.Cache, caches.Past, Array, Array, Array], Array]


NUMPY = Backend(
    name="numpy",
    layer=lambda cell, start, takes_ids: RecurrentLayer(cell, start),
    stepper=Stepper,
    find_ngrams=Ngrams.in_window,
    embed=layers.linear,
    embed_backward=lambda E, x, dy: layers.linear_backward(E, x, dy)[0],
    dropout=layers.Dropout.__call__,
    output_layer=heads.output_layer,
    cross_entropy=heads.cross_entropy,
    gradient_norm=optim.gradient_norm,
    apply_update=optim.apply_update,
    cache_link=caches.link,
    cache_predict=caches.predict,
)


def _int8_layer(cell: Cell, start: Array, takes_ids: bool) -> Layer:
    names = ["W_aa"] if takes_ids else ["W_ax", "W_aa"]
    rounded = {name: int8.rounded(cell.params[name]) for name in names}
    return RecurrentLayer(type(cell)(cell.params | rounded), start)


def _bfloat16_layer(cell: Cell, start: Array, takes_ids: bool) -> Layer:
    weights = {name: cell.params[name].view(Bfloat16Array) for name in ("W_ax", "W_aa")}
    return RecurrentLayer(type(cell)(cell.params | weights), start)


def _bfloat16_cross_entropy(
    W_ya: Array, b_y: Array, a: Array, y: Array
) -> tuple[Array, Array, Params]:
    return heads.cross_entropy(W_ya.view(Bfloat16Array), b_y, a, y)


NUMPY_IN = {  # for each precision
    "float32": NUMPY,
    "bfloat16": replace(NUMPY, layer=_bfloat16_layer, cross_entropy=_bfloat16_cross_entropy),
    "int8": replace(
        NUMPY,
        layer=_int8_layer,
        output_layer=lambda W_ya, b_y: heads.output_layer(int8.rounded(W_ya), b_y),
    ),
}


@cache
def kernel_backend(c: library.Library, precision: str = "float32") -> Backend:
    """The back end that calls these C functions."""
    return Backend(
        name="c",
        layer=partial(calls.KernelLayer, c, precision),
        stepper=partial(KernelStepper, c),
        find_ngrams=partial(calls.find_ngrams, c),
        embed=partial(calls.embed, c),
        embed_backward=partial(calls.embed_backward, c),
        dropout=partial(calls.dropout, c),
        output_layer=partial(calls.KernelOutputLayer, c, precision),
        cross_entropy=partial(calls.cross_entropy, c, precision),
        gradient_norm=partial(calls.gradient_norm, c),
        apply_update=partial(calls.apply_update, c),
        cache_link=partial(calls.cache_link, c),
        cache_predict=partial(calls.cache_predict, c),
    )


@cache
def installed_kernel() -> library.Library | None:
    """The kernel, on this machine's fastest instruction set, or None if it cannot be loaded."""
    path = library.installed_path()
    try:
        return library.load(path)[-1] if path else None
    except (OSError, AttributeError):  # it is for another system, or is old and lacks a function
        return None


def choose_backend(
    cell: str, dtype: type | np.dtype = np.float32, precision: str = "float32"
) -> Backend:
    """The kernel, if it is there and can run such a network, unless RNNCLI_BACKEND is `numpy`."""
    wanted = _wanted()
    if wanted == "numpy" or cell not in KERNEL_CELLS or dtype != np.float32:
        return NUMPY_IN[precision]
    if wanted == "c" and not installed_kernel():
        raise RnncliError(
            f"RNNCLI_BACKEND is c, but the kernel is missing. To get it, {HOW_TO_GET_THE_KERNEL}."
        )
    kernel = installed_kernel()
    return kernel_backend(kernel, precision) if kernel else NUMPY_IN[precision]


def bfloat16_instructions(cell: str) -> str | None:
    """What multiplies bfloat16 for such a network: `amx`, `AMD bf16` or `Intel bf16`.

    None means an emulation.
    """
    kernel = installed_kernel()
    if kernel is None or choose_backend(cell) is NUMPY:
        return None
    kernel.products("bfloat16")  # which finds out whether the system allows them
    bf16 = "AMD bf16" if kernel.is_amd() else "Intel bf16"
    return {"amx": "amx", "bf16": bf16}.get(kernel.parts["bfloat16"])


def kernel_is_missed(cell: str) -> bool:
    """Whether such a network runs on NumPy only because the kernel is missing or does not load."""
    return cell in KERNEL_CELLS and not _wanted() and not installed_kernel()


def _wanted() -> str:
    wanted = os.environ.get("RNNCLI_BACKEND", "").strip().lower()
    if wanted not in ("", "c", "numpy"):
        raise UsageError(f"RNNCLI_BACKEND must be c or numpy, not {wanted!r}.")
    return wanted
