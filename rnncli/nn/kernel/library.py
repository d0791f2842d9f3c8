"""Loading the compiled library, and the checks that every array passes before C sees it.

The library is plain C, called through ctypes, which releases the GIL for the length of each call.
"""

import ctypes
from ctypes import c_bool, c_double, c_float, c_int, c_int64, c_void_p
from enum import IntEnum
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import Any

import numpy as np

from rnncli.nn.functional import Array

# From the slowest to the fastest, with the C file that has its code for each precision. The one
# for float32 has all the rest of the kernel too. The baseline's bfloat16 is an emulation.
PRECISIONS = "float32", "int8", "bfloat16"
INSTRUCTION_SETS = {
    "baseline": ("baseline", "baseline", "baseline"),
    "dotprod": ("baseline", "dotprod", "baseline"),
    "avx2": ("avx2", "avx2", "baseline"),
    "avx512": ("avx512", "avx2", "baseline"),
    "vnni": ("avx512", "vnni", "baseline"),
    "bf16": ("avx512", "vnni", "bf16"),
    "amx": ("avx512", "vnni", "amx"),
}
FLOAT32, INT64, BOOL = np.dtype(np.float32), np.dtype(np.int64), np.dtype(bool)

# Each function's result, and its arguments: p is a pointer, and n is a size.
Signatures = dict[str, tuple[Any, str]]
SIGNATURES: Signatures = {
    "embed": (None, "pnpnnp"),
    "embed_backward": (None, "pnnpnnp"),
    "dropout": (None, "pnnpnnp"),
    "index_ngrams": (None, "ppn"),
    "find_ngrams": (None, "pnnpppnp"),
    "layer_forward": (None, "pppnp"),
    "network_step": (c_bool, "pnppp"),
    "network_score": (c_bool, "pnnppppppp"),
    "network_sample": (c_bool, "pnnpppppp"),
    "layer_backward": (c_bool, "pppp"),
    "log_softmax": (None, "ppnnpnp"),
    "cross_entropy": (c_bool, "pppnnppnpppp"),
    "cache_link": (c_bool, "ppn"),
    "cache_predict": (c_bool, "pppnpp"),
    "sum_of_squares": (c_double, "pn"),
    "update_all": (None, "ppppnp"),
    "update_rows": (None, "pppnnpnpnp"),
}
SHARED_SIGNATURES: Signatures = {  # these are the same for every instruction set
    "packed_weights_size": (c_int64, "pnn"),
    "pack_weights": (None, "ppnnpp"),
    "linear": (None, "pnnpnp"),
    "is_amd": (c_bool, ""),
}


def _fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class CellKind(IntEnum):
    """The enum of the same name in bptt.h."""

    ELMAN, GRU, LSTM = range(3)


class Packed(ctypes.Structure):
    """The struct of the same name in matrix.h. C fills it in, and it points into `memory`."""

    _fields_ = _fields(c_void_p, "data scales kind")
    memory: Array


class Layer(ctypes.Structure):
    """The struct of the same name in bptt.h."""

    _fields_ = (
        _fields(c_int, "cell")
        + _fields(c_int64, "G H N S")
        + _fields(c_void_p, "W_ax W_aa b_a b_an start")
        + _fields(Packed, "packed_W_ax packed_W_aa")
    )


class Window(ctypes.Structure):
    """The struct of the same name in bptt.h."""

    _fields_ = _fields(c_int64, "T B K") + _fields(c_void_p, "x ids reset z state_prev extra")


class Gradients(ctypes.Structure):
    """The struct of the same name in bptt.h."""

    _fields_ = _fields(c_void_p, "W_ax W_aa b_a b_an x")


class NgramIndex(ctypes.Structure):
    """The struct Ngrams in ngrams.h. It points into `memory`."""

    _fields_ = [("longest", c_int64), *_fields(c_void_p, "R slots"), ("log_slots", c_int64)]
    memory: tuple[Array, Array]


class Network(ctypes.Structure):
    """The struct of the same name in network.h."""

    _fields_ = _fields(c_int64, "V depth stride ngram_width") + _fields(
        c_void_p, "E E_ngrams ngrams layers W_ya b_y"
    )


class Past(ctypes.Structure):
    """The struct of the same name in cache.h."""

    _fields_ = _fields(c_int64, "N texts order_count") + _fields(
        c_void_p, "x edges orders previous"
    )


class Gates(ctypes.Structure):
    """The struct of the same name in cache.h."""

    _fields_ = _fields(c_int64, "V H") + _fields(c_void_p, "W_ga W_gu b_g log_alpha")


class Sampling(ctypes.Structure):
    """The struct of the same name in sample.h."""

    _fields_ = [("top_k", c_int64), ("top_p", c_double), ("temperature", c_float)]


class Rates(ctypes.Structure):
    """The struct of the same name in optim.h."""

    _fields_ = _fields(
        c_float, "scale learning_rate shrink beta_1 beta_2 epsilon m_correction v_correction"
    )


class Library:
    """The C functions for one instruction set, each as an attribute."""

    def __init__(self, file: ctypes.CDLL, instruction_set: str) -> None:
        self.instruction_set, self._file = instruction_set, file
        self.parts = dict(zip(PRECISIONS, INSTRUCTION_SETS[instruction_set], strict=True))
        for name, signature in SIGNATURES.items():
            setattr(self, name, _function(file, f"{self.parts['float32']}_{name}", *signature))
        for name, signature in SHARED_SIGNATURES.items():
            setattr(self, name, _function(file, name, *signature))
        self.products = cache(self._products)

    def _products(self, precision: str) -> int:
        """The address of the struct Products for a precision."""
        found: int | None = _function(
            self._file, f"{self.parts[precision]}_{precision}", c_void_p, ""
        )()
        if found is None:  # the system does not allow AMX
            self.parts[precision] = "bf16"
        return found or self._products(precision)

    def __getattr__(self, name: str) -> Any:  # tells a type checker that there are such attributes
        raise AttributeError(name)


def _function(file: ctypes.CDLL, name: str, result: Any, arguments: str) -> Any:
    function = file[name]
    function.restype = result
    function.argtypes = [c_void_p if kind == "p" else c_int64 for kind in arguments]
    return function


def installed_path() -> Path | None:
    """The library that was compiled when rnncli was installed, if there is one."""
    paths = (Path(__file__).with_name("_kernel" + suffix) for suffix in EXTENSION_SUFFIXES)
    return next((path for path in paths if path.exists()), None)


def load(path: Path) -> list[Library]:
    """The library's functions for each instruction set that this machine can run, fastest last."""
    file = ctypes.CDLL(str(path))
    can_run = _function(file, "can_run", c_bool, "p")
    return [Library(file, name) for name in INSTRUCTION_SETS if can_run(name.encode())]


def checked(array: Array, shape: tuple[int, ...], dtype: np.dtype = FLOAT32) -> Array:
    """`array` as one run of memory, for C to read. It must have this shape and this type."""
    if array.shape != shape or array.dtype != dtype:
        raise ValueError(f"Expected {dtype} {shape}, not {array.dtype} {array.shape}.")
    flags = array.flags
    return array if flags.c_contiguous and flags.aligned else array.copy()


def writable(array: Array, shape: tuple[int, ...], dtype: np.dtype = FLOAT32) -> Array:
    """`array` itself, for C to change in place."""
    if checked(array, shape, dtype) is not array or not array.flags.writeable:
        raise ValueError("Expected a writable array in one run of memory.")
    return array


def checked_ids(ids: Array, count: int) -> Array:
    """`ids` as int64 in one run of memory. Each must be from 0 to below `count`."""
    if ids.dtype.kind not in "iu":
        raise ValueError(f"Expected whole numbers as ids, not {ids.dtype}.")
    ids = checked(ids.astype(INT64, copy=False), ids.shape, INT64)
    if ids.size == 1:  # as in sampling, where a NumPy reduction would be a large part of a step
        in_range = 0 <= ids.item() < count
    else:  # read as unsigned, a negative id is a huge one
        in_range = ids.view(np.uint64).max(initial=0) < count
    if not in_range:
        raise ValueError(f"Expected ids from 0 to {count - 1}.")
    return ids


def address(array: Array | None) -> int | None:
    """Where an array's numbers start, or NULL. The caller keeps the array alive for the call."""
    if array is None:
        return None
    try:  # this way is three times as fast, but only for a plain array that can be written to
        return ctypes.addressof(ctypes.c_char.from_buffer(array))  # type: ignore[arg-type,unused-ignore]
    except (TypeError, ValueError):
        return array.ctypes.data


def empty(*shape: int) -> Array:
    """A float32 array for C to fill."""
    return np.empty(shape, FLOAT32)


def require_memory(succeeded: bool) -> None:
    """A C function returns false if it could not get its scratch memory."""
    if not succeeded:
        raise MemoryError
