"""Exporting a model, in the format that the output's name asks for."""

import gzip
import os
import re
from gzip import GzipFile
from pathlib import Path
from typing import BinaryIO

from rnncli.errors import UsageError
from rnncli.model_data import ModelData
from rnncli.options import FilePath
from rnncli.store import atomic, npz, quantize
from rnncli.store.onnx import to_onnx
from rnncli.store.page import to_page

SUFFIXES = ".onnx", ".npz", ".vec", ".vec.gz", ".html", ".htm"


def known_suffix(path: FilePath) -> str:
    """The one of `SUFFIXES` that the name ends in."""
    for suffix in filter(os.fspath(path).lower().endswith, SUFFIXES):
        return suffix
    raise UsageError(
        f"The name {path} must end in {', '.join(SUFFIXES[:-2])} or .html, which gives the format."
    )


def export_model(model: ModelData, path: FilePath, force: bool) -> Path | None:
    """Write an int8 model, the input vectors or a web page or ONNX, as the name says.

    An earlier file is kept as by `atomic.write`.
    """
    suffix = known_suffix(path)
    if suffix == ".npz":
        return npz.save_model(quantize.in_int8(model), path, force)
    if suffix == ".vec":
        return atomic.write(path, lambda file: write_vectors(model, file), force)
    if suffix == ".vec.gz":
        return atomic.write(path, lambda file: _write_compressed_vectors(model, file), force)
    content = to_onnx(model) if suffix == ".onnx" else to_page(model, Path(path).stem)
    return atomic.write(path, lambda file: file.write(content), force)


def _write_compressed_vectors(model: ModelData, file: BinaryIO) -> None:
    """The header has no name and no time, so the same model always gives the same bytes."""
    with gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) as compressed:
        write_vectors(model, compressed)


ESCAPES = {"\\": r"\\", "\n": r"\n", "\t": r"\t"}


def write_vectors(model: ModelData, file: BinaryIO | GzipFile) -> None:
    """Write a line with the two sizes, and then a line for each token with its vector."""
    vectors = model.input_vectors  # (V, N)
    V, N = vectors.shape
    file.write(f"{V} {N}\n".encode())
    numbers = " %.9g" * N  # nine digits give a float32 back exactly
    for token, vector in zip(model.vocabulary.tokens, vectors, strict=True):
        file.write(f"{escaped(token)}{numbers % tuple(vector.tolist())}\n".encode())


def escaped(token: str) -> str:
    """The token without white space or NUL. A backslash is doubled, so no two tokens look alike."""
    return re.sub(r"[\s\0\\]", lambda c: ESCAPES.get(c[0], f"\\u{ord(c[0]):04x}"), token)
