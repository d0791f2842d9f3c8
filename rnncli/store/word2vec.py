"""A model's input vectors in word2vec's text format."""

import re
from gzip import GzipFile
from typing import BinaryIO

from rnncli.model_data import ModelData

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
