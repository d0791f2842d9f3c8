"""Exporting a model, in the format that the output's name asks for."""

import base64
import gzip
import hashlib
import html
import json
import os
import re
from dataclasses import replace
from functools import partial
from gzip import GzipFile
from importlib import resources
from pathlib import Path
from string import Template
from typing import Any, BinaryIO

import numpy as np

from rnncli import keys
from rnncli.errors import RnncliError, UsageError
from rnncli.model_data import ModelData
from rnncli.nn.functional import Array
from rnncli.options import DEFAULT_GUIDANCE, DEFAULT_LENGTH, LONGEST, SHORTEST, FilePath
from rnncli.store import atomic, npz, quantize
from rnncli.store.onnx import to_onnx
from rnncli.text.habits import PAIRS

SUFFIXES = ".onnx", ".npz", ".vec", ".vec.gz", ".html", ".htm"
LEAST_WORD_COUNT = 3  # a rarer word may be a name or a password
BITS_FOR_A_LINE = 20  # so that the filter also says yes to about one new line in twenty


def known_suffix(path: FilePath) -> str:
    """The one of `SUFFIXES` that the name ends in."""
    for suffix in filter(os.fspath(path).lower().endswith, SUFFIXES):
        return suffix
    raise UsageError(
        f"The name {path} must end in {', '.join(SUFFIXES[:-2])} or .html, which gives the format."
    )


def export_model(
    model: ModelData, path: FilePath, force: bool, by_heart: bool = False
) -> Path | None:
    """Write an int8 model, the input vectors or a web page or ONNX, as the name says.

    An earlier file is kept as by `atomic.write`. `by_heart` allows a page that recites its corpus.
    """
    suffix, model = known_suffix(path), fit_to_share(model)
    save = partial(atomic.write, path, force=force, mode=model.vocabulary.mode)
    if suffix == ".npz":
        return npz.save_model(quantize.in_int8(model), path, force)
    if suffix == ".vec":
        return save(partial(write_vectors, model))
    if suffix == ".vec.gz":
        return save(partial(_write_compressed_vectors, model))
    content = to_onnx(model) if suffix == ".onnx" else to_page(model, Path(path).stem, by_heart)
    return save(lambda file: file.write(content))


def fit_to_share(model: ModelData) -> ModelData:
    """The model with what it needs to run, and without what would tell of its corpus."""
    record = {"by_heart": bool(model.training.get("by_heart"))}
    given = model.training.get("options", {}) if model.labels else {}
    reading = {"options": {name: given[name] for name in keys.READING if name in given}}
    return replace(
        model,
        training=record | reading,
        history=[],
        words={word: count for word, count in model.words.items() if count >= LEAST_WORD_COUNT},
        line_hashes=None,
        line_filter=_line_filter(model),
    )


def _line_filter(model: ModelData) -> Array | None:
    """A Bloom filter with one hash function. Exact hashes would confirm any guess at a line."""
    if model.line_hashes is None:
        return model.line_filter
    earlier = np.zeros(1, np.uint8) if model.line_filter is None else model.line_filter
    size = BITS_FOR_A_LINE * len(model.line_hashes) / 8
    bits = np.tile(earlier, max(1, round(size / len(earlier))))  # which keeps its answers
    byte, bit = np.divmod(model.line_hashes % (8 * len(bits)), 8)
    np.bitwise_or.at(bits, byte, (1 << bit).astype(np.uint8))
    return bits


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


SCRIPTS = "page_network.js", "page_writing.js", "page.js"


def to_page(model: ModelData, title: str, by_heart: bool) -> bytes:
    """The page, with the model inside it in int8."""
    model.require_characters("a web page")
    if model.training["by_heart"] and not by_heart:
        raise RnncliError(
            "This model learnt its short text by heart, so the page would recite that text to "
            "anyone who opens it. If that is what you want, add --by-heart."
        )
    files = resources.files(__package__)
    script = "\n".join((files / name).read_text("utf-8") for name in SCRIPTS)
    page = Template((files / "page.html").read_text("utf-8")).substitute(
        title=html.escape(title.encode(errors="replace").decode()),
        model=json.dumps(_as_json(quantize.in_int8(model))).replace("<", "\\u003c"),
        script=script,
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
    )
    return page.encode()


def _as_json(model: ModelData) -> dict[str, Any]:
    """What page_network.js reads. Each array is little-endian bytes in base64."""
    weights: dict[str, Any] = {}
    for name, W in model.params.items():
        if q := model.quantized.get(name):
            codes = quantize.pack_halves(q.codes) if q.bits == 4 else q.codes
            weights[name] = {"bits": q.bits, "length": q.codes.shape[1]}
            weights[name] |= {"codes": _array(codes), "scales": _array(q.scales)}
        else:
            weights[name] = _array(W)
    pairs = {k: {"closing": PAIRS[k], "scope": scope} for k, scope in model.habits.pairs.items()}
    temperature, top_p = model.usual_sampler
    ids = np.min_scalar_type(-model.config.inputs)
    return {
        "config": keys.pick(model.config, keys.CONFIG + keys.NGRAM_CONFIG),
        "tokens": model.vocabulary.tokens,
        "lines": model.lines,
        "styles": model.styles,
        "guidance": DEFAULT_GUIDANCE,
        "temperature": temperature,
        "topP": top_p,
        "shortest": round(SHORTEST * DEFAULT_LENGTH),
        "longest": LONGEST * DEFAULT_LENGTH,
        "habits": {"pairs": pairs, "hasSentences": model.habits.has_sentences},
        "recordEnd": None if model.record_end is None else _array(model.record_end),
        "weights": weights,
        "ngrams": None if model.ngrams is None else _array(model.ngrams.table.astype(ids)),
        "idBytes": ids.itemsize,
        "lineFilter": None if model.line_filter is None else _array(model.line_filter),
    }


def _array(A: Array) -> str:
    return _base64(A.astype(A.dtype.newbyteorder("<")).tobytes())


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
