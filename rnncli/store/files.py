"""Vocabularies and models in .npz files. docs/format.md describes them."""

import os
from pathlib import Path

import numpy as np

from rnncli import keys, limits
from rnncli.errors import RnncliError
from rnncli.model import KINDS, ModelData, Point
from rnncli.nn.architecture import Architecture
from rnncli.nn.arrays import Params
from rnncli.nn.weights import laid_out
from rnncli.options import FilePath
from rnncli.store import archive
from rnncli.store.archive import Archive, Meta, record, strings
from rnncli.text.subwords import Subwords
from rnncli.text.tokenizer import SPECIAL, Tokenizer
from rnncli.text.vocabulary import Vocabulary
from rnncli.text.words import Words


def resume_path(path: FilePath) -> Path:
    """Where a run that will write `path` keeps its checkpoint."""
    return Path(os.fspath(path).removesuffix(".npz") + ".resume.npz")


def save_vocabulary(vocabulary: Vocabulary, path: FilePath, force: bool) -> Path | None:
    return archive.write(path, *pack_vocabulary(vocabulary), force)


def save_model(model: ModelData, path: FilePath, force: bool) -> Path | None:
    return archive.write(path, *pack_model(model), force)


def load_vocabulary(path: FilePath) -> Vocabulary:
    """The vocabulary of any rnncli file."""
    with archive.opened(path) as file:
        return unpack_vocabulary(file)


def load_any(path: FilePath) -> ModelData | Vocabulary:
    if not os.path.exists(path):
        hint = "Make one with: rnncli train FILE"
        if (unfinished := resume_path(path)).exists():
            hint = f"A run that has not finished has left {unfinished}, which you can name instead."
        raise RnncliError(f"There is no {path}. {hint}")
    with archive.opened(path) as file:
        return unpack_vocabulary(file) if file.meta["kind"] == "vocabulary" else unpack_model(file)


def load_model(path: FilePath) -> ModelData:
    model = load_any(path)
    if isinstance(model, Vocabulary):
        raise RnncliError(
            f"{path} is a vocabulary, not a model. Use: rnncli train FILE --vocab {path}"
        )
    return model


def pack_vocabulary(vocabulary: Vocabulary) -> tuple[Meta, Params]:
    tokenizer = vocabulary.tokenizer
    arrays = {"counts": vocabulary.counts.astype(np.int64)}
    if isinstance(tokenizer, Subwords):
        arrays["tokenizer"] = np.frombuffer(tokenizer.proto, np.uint8)
    return {"kind": "vocabulary", **tokenizer.settings, "tokens": vocabulary.tokens}, arrays


def unpack_vocabulary(file: Archive) -> Vocabulary:
    meta, tokens = file.meta, strings(file.meta["tokens"])
    counts = file.array("counts", "i8", (len(tokens),))
    if tokens[:2] != SPECIAL or len(tokens) > limits.VOCABULARY or counts.min() < 0:
        raise ValueError("its vocabulary is malformed")
    if meta["level"] == "subword":
        return Vocabulary(Subwords(file.array("tokenizer", "u1").tobytes(), tokens), tokens, counts)
    words = Words(bool(meta["pretokenized"]), bool(meta.get("han_runs")))
    return Vocabulary({"char": Tokenizer(), "word": words}[meta["level"]], tokens, counts)


def pack_model(model: ModelData) -> tuple[Meta, Params]:
    meta, arrays = pack_vocabulary(model.vocabulary)
    meta |= {
        "kind": "model",
        "task": model.task,
        "lines": model.lines,
        "hashed": model.line_hashes is not None,
        "config": keys.pick(model.shape, keys.CONFIG),
        "labels": model.labels,
        "features": model.feature_names,
        "training": model.training,
        "history": [keys.pick(point, keys.POINT) for point in model.history],
    }
    if model.line_hashes is not None:
        arrays["line_hashes"] = model.line_hashes
    return meta, model.params | arrays


def unpack_model(file: Archive) -> ModelData:
    meta, vocabulary = file.meta, unpack_vocabulary(file)
    shape: Architecture = record(Architecture, meta["config"])
    task, labels, features = meta["task"], strings(meta["labels"]), strings(meta["features"])
    if meta["kind"] not in ("model", "checkpoint") or task not in KINDS:
        raise ValueError("it is of an unknown kind")
    sizes = len(vocabulary) + len(features), len(labels or vocabulary)
    if (shape.inputs, shape.outputs) != sizes or not _suits(shape, task, labels, features):
        raise ValueError("its settings do not describe a model within rnncli's limits")
    return ModelData(
        shape=shape,
        params=unpack_weights(file, shape),
        vocabulary=vocabulary,
        task=task,
        lines=bool(meta["lines"]),
        labels=labels,
        feature_names=features,
        line_hashes=file.array("line_hashes", "u4") if meta["hashed"] else None,
        history=[record(Point, point) for point in meta["history"]],
        training=dict(meta["training"]),
    )


def _suits(shape: Architecture, task: str, labels: list[str], features: list[str]) -> bool:
    """Whether training could have made this network for this task."""
    if task == "lm" and (labels or features or shape.bidirectional):
        return False
    if task != "lm" and (not labels or shape.cell == "jordan"):
        return False
    if shape.tied and (shape.embedding, shape.inputs) != (shape.width, shape.outputs):
        return False
    return (
        shape.whole_line == (task == "classify")
        and shape.hidden >= 1
        and 1 <= shape.layers <= (1 if shape.cell == "jordan" else limits.LAYERS)
        and shape.parameters <= limits.PARAMETERS
    )


def unpack_weights(file: Archive, shape: Architecture, prefix: str = "") -> Params:
    arrays = {name: file.array(prefix + name, "f4", size) for name, size in shape.shapes.items()}
    return laid_out(shape, arrays)
