"""A .npz of plain arrays and a JSON `meta`. Nothing in one is trusted, or ever run."""

import json
import math
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from rnncli import limits
from rnncli.errors import RnncliError
from rnncli.nn.arrays import Array, Params
from rnncli.options import FilePath
from rnncli.store import atomic

FORMAT = 1
Meta = dict[str, Any]


def write(path: FilePath, meta: Meta, arrays: Params, force: bool) -> Path | None:
    text = json.dumps({"format": FORMAT} | meta, allow_nan=False)
    members: dict[str, Any] = {"meta": np.frombuffer(text.encode(), np.uint8)} | arrays
    return atomic.write(path, lambda file: np.savez(file, **members), force)


class Archive:
    """An open .npz. An array is read only when asked for, with the shape it should have."""

    def __init__(self, file: zipfile.ZipFile) -> None:
        self._file = file
        self.names = [name.removesuffix(".npy") for name in file.namelist()]
        if sum(member.file_size for member in file.infolist()) > limits.ARCHIVE_BYTES:
            raise ValueError(f"its arrays are past the limit of {limits.ARCHIVE_BYTES >> 30} GiB")
        self.meta: Meta = json.loads(self.array("meta", "u1").tobytes().decode())

    def array(self, name: str, dtype: str, shape: tuple[int, ...] | None = None) -> Array:
        """The array of that type and shape. With no shape, a flat one of moderate size."""
        if name not in self.names:
            raise ValueError(f"it has no {name}")
        member = self._file.getinfo(name + ".npy")
        with self._file.open(member) as file:
            np.lib.format.read_magic(file)
            found, _, kind = np.lib.format.read_array_header_1_0(file)
            size = math.prod(found) * kind.itemsize
            flat = len(found) == 1 and size <= limits.META_BYTES
            fits = flat if shape is None else found == shape
            if kind != np.dtype(dtype) or not fits or file.tell() + size != member.file_size:
                raise ValueError(f"{name} has the wrong type or size")
            file.seek(0)
            array: Array = np.lib.format.read_array(file)  # to the end, which checks the CRC
        if not np.isfinite(array).all():
            raise ValueError(f"{name} holds numbers that are not finite")
        return array


@contextmanager
def opened(path: FilePath) -> Iterator[Archive]:
    """Open an archive. Whatever goes wrong while it is being read is one RnncliError."""
    if not os.path.isfile(path):
        raise RnncliError(
            f"{path} is not a file." if os.path.exists(path) else f"There is no {path}."
        )
    try:
        with zipfile.ZipFile(path) as file:
            archive = Archive(file)
            if (version := archive.meta["format"]) > FORMAT:
                raise RnncliError(
                    f"{path} has format {version}, from a newer rnncli than this one, "
                    f"which reads format {FORMAT}. Upgrade rnncli."
                )
            yield archive
    except (RnncliError, MemoryError):
        raise
    except PermissionError as error:
        raise RnncliError(f"Cannot read {path}: {error.strerror}.") from None
    except Exception as error:  # zipfile, NumPy and json raise a dozen kinds between them
        cause = f"it has no {error}" if isinstance(error, KeyError) else str(error)[:100]
        raise RnncliError(
            f"{path} is damaged, or was not made by rnncli ({cause or 'it is cut short'}). "
            "Use another copy, or make it again."
        ) from None


def record(kind: Any, values: Meta) -> Any:
    """A dataclass from JSON, with each field checked against its annotation."""
    known = {name: values[name] for name in kind.__annotations__ if name in values}
    for name, value in known.items():
        wanted = kind.__annotations__[name]
        whole_float = type(value) is int and isinstance(0.0, wanted)  # JSON's 1 for 1.0
        if not (whole_float or isinstance(value, wanted)):
            raise ValueError(f"{name} is {value!r}")
    return kind(**known)


def strings(values: Any) -> list[str]:
    """A JSON list of distinct, non-empty strings."""
    if not isinstance(values, list) or not all(values) or len(set(values)) < len(values):
        raise ValueError("a list of names has gaps or repeats")
    "".join(values).encode()  # all are text, and valid
    return values
