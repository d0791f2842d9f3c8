"""Vocabularies and models as .npz files: plain arrays, and a JSON `meta`.

docs/format.md describes the format. Nothing in a file is trusted, and nothing in one is ever run.
"""

import json
import math
import os
import zipfile
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from rnncli import keys, limits
from rnncli.errors import RnncliError
from rnncli.formats.source import check_path, common_mode
from rnncli.model_data import KINDS, ModelData, Point, Quantized
from rnncli.nn import record_end
from rnncli.nn.cache import MOST_ORDERS, Cache
from rnncli.nn.config import ModelConfig, laid_out
from rnncli.nn.functional import Array, Params
from rnncli.nn.ngrams import NO_TOKEN, Ngrams
from rnncli.options import FilePath
from rnncli.store import atomic, quantize
from rnncli.store.migrate import migrate
from rnncli.text.habits import PAIRS, SCOPES, Habits
from rnncli.text.spacing import Spacing
from rnncli.text.subwords import Subwords
from rnncli.text.tokenizers import SPECIAL, Tokenizer, Words
from rnncli.text.vocabulary import Vocabulary

FORMAT = 4  # which every file is written in. migrate.py brings the older ones up to it
Meta = dict[str, Any]


def write(path: FilePath, meta: Meta, arrays: Params, force: bool, mode: int) -> Path | None:
    """Write an archive. `atomic.write` explains `force`, `mode` and the result."""
    text = json.dumps({"format": FORMAT} | meta, allow_nan=False)
    members: dict[str, Any] = {"meta": np.frombuffer(text.encode(), np.uint8)} | arrays
    return atomic.write(path, lambda file: np.savez(file, **members), force, mode)


class Archive:
    """An open .npz. An array is read only when asked for, with the shape it should have."""

    def __init__(self, file: zipfile.ZipFile, path: FilePath) -> None:
        self._file, self.path = file, os.fspath(path)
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
        if kind.kind == "f" and not np.isfinite(array).all():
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
            archive = Archive(file, path)
            if (version := archive.meta["format"]) > FORMAT:
                raise RnncliError(
                    f"{path} has format {version}, from a newer rnncli than this one, "
                    f"which reads up to format {FORMAT}. Upgrade rnncli."
                )
            migrate(archive.meta)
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


def checked_dataclass(kind: Any, values: Meta) -> Any:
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


def resume_path(path: FilePath) -> Path:
    """Where a run that will write `path` keeps its checkpoint."""
    return Path(os.fspath(path).removesuffix(".npz") + ".resume.npz")


def save_vocabulary(vocabulary: Vocabulary, path: FilePath, force: bool) -> Path | None:
    """Write a vocabulary file. An earlier file is kept as by `write`."""
    return write(path, *pack_vocabulary(vocabulary), force, vocabulary.mode)


def save_model(model: ModelData, path: FilePath, force: bool) -> Path | None:
    """Write a model file. An earlier file is kept as by `write`."""
    return write(path, *pack_model(model), force, model.vocabulary.mode)


def load_vocabulary(path: FilePath) -> Vocabulary:
    """The vocabulary of any rnncli file."""
    with opened(path) as file:
        return unpack_vocabulary(file)


def load_any(path: FilePath) -> ModelData | Vocabulary:
    """The model or the vocabulary in a file, whichever it holds."""
    check_path(path)
    if not os.path.exists(path):
        hint = "Make one with: rnncli train FILE"
        if (unfinished := resume_path(path)).exists():
            hint = f"A run that has not finished has left {unfinished}, which you can name instead."
        raise RnncliError(f"There is no {path}. {hint}")
    with opened(path) as file:
        return unpack_vocabulary(file) if file.meta["kind"] == "vocabulary" else unpack_model(file)


def load_model(path: FilePath) -> ModelData:
    """The model in a model file or a checkpoint."""
    model = load_any(path)
    if isinstance(model, Vocabulary):
        raise RnncliError(
            f"{path} is a vocabulary, not a model. Use: rnncli train FILE --vocab {path}"
        )
    return model


def pack_vocabulary(vocabulary: Vocabulary) -> tuple[Meta, Params]:
    """A vocabulary as the `meta` and the arrays of a file."""
    tokenizer = vocabulary.tokenizer
    meta = {"kind": "vocabulary", **tokenizer.settings, "tokens": vocabulary.tokens}
    arrays = {"counts": vocabulary.counts.astype(np.int64)}
    if isinstance(tokenizer, Subwords):
        arrays["tokenizer"] = np.frombuffer(tokenizer.proto, np.uint8)
    if isinstance(tokenizer, Words):
        meta |= {"graphemes": tokenizer.graphemes, "literal_unk": tokenizer.literal_unk}
        if tokenizer.spacing is not None:
            meta["spacing"] = tokenizer.spacing.to_json()
    return meta, arrays


def unpack_vocabulary(file: Archive) -> Vocabulary:
    """The vocabulary in an open file, after checking it."""
    tokens = strings(file.meta["tokens"])
    counts = file.array("counts", "i8", (len(tokens),))
    if tokens[:2] != SPECIAL or len(tokens) > limits.VOCABULARY or counts.min() < 0:
        raise ValueError("its vocabulary is malformed")
    return Vocabulary(_unpack_tokenizer(file, tokens), tokens, counts, common_mode([file.path]))


def _unpack_tokenizer(file: Archive, tokens: list[str]) -> Tokenizer:
    meta = file.meta
    if meta["level"] == "subword":
        return Subwords(file.array("tokenizer", "u1").tobytes(), tokens)
    if meta["level"] == "char":
        return Tokenizer()
    if meta["level"] != "word":
        raise ValueError("its level is unknown")
    return Words(
        pretokenized=bool(meta["pretokenized"]),
        han_runs=bool(meta["han_runs"]),
        graphemes=bool(meta["graphemes"]),
        spacing=Spacing.from_json(meta["spacing"]) if "spacing" in meta else None,
        literal_unk=bool(meta["literal_unk"]),
    )


def pack_model(model: ModelData) -> tuple[Meta, Params]:
    """A model as the `meta` and the arrays of a file."""
    quantized = quantize.current_codes(model)
    meta, arrays = pack_vocabulary(model.vocabulary)
    meta |= {
        "kind": "model",
        "task": model.task,
        "lines": model.lines,
        "hashed": model.line_hashes is not None,
        "config": asdict(model.config),
        "labels": model.labels,
        "features": model.feature_names,
        "training": model.training,
        "history": [keys.pick(point, keys.POINT) for point in model.history],
        "styles": model.styles,
        "words": len(model.words),
        "habits": asdict(model.habits),
        "quantized": {name: q.bits for name, q in quantized.items()},
    }
    if model.cache:
        meta["cache"] = list(model.cache.orders)
        arrays |= {"cache/" + name: W for name, W in model.cache.params.items()}
    if model.record_end is not None:
        arrays["record_end"] = model.record_end
    if model.words:
        arrays["words"] = np.frombuffer("\n".join(model.words).encode(), np.uint8)
        arrays["word_counts"] = (
            np.array(list(model.words.values())).clip(max=2**31 - 1).astype("i4")
        )
    if model.line_hashes is not None:
        arrays["line_hashes"] = model.line_hashes
    if model.line_filter is not None:
        arrays["line_filter"] = model.line_filter
    if model.ngrams is not None:
        arrays["ngrams"] = model.ngrams.table.astype(_id_type(model.config), copy=False)
    return meta, _pack_weights(model.params, quantized) | arrays


def _pack_weights(params: Params, quantized: dict[str, Quantized]) -> Params:
    """The weights, with codes and scales in place of each matrix that has them."""
    arrays = {name: W for name, W in params.items() if name not in quantized}
    for name, q in quantized.items():
        arrays["codes/" + name] = quantize.pack_halves(q.codes) if q.bits == 4 else q.codes
        arrays["scales/" + name] = q.scales
    return arrays


def _id_type(config: ModelConfig) -> str:
    """The type of the n-grams' token ids, which is the narrowest that holds them."""
    return np.min_scalar_type(-config.inputs).str


def unpack_model(file: Archive) -> ModelData:
    """The model in an open file, after checking that its parts fit together."""
    meta, vocabulary = file.meta, unpack_vocabulary(file)
    config: ModelConfig = checked_dataclass(ModelConfig, meta["config"])
    task, labels, features = meta["task"], strings(meta["labels"]), strings(meta["features"])
    if meta["kind"] not in ("model", "checkpoint") or task not in KINDS:
        raise ValueError("it is of an unknown kind")
    sizes = len(vocabulary) + len(features), len(labels or vocabulary)
    if (config.inputs, config.outputs) != sizes or not _suits(config, task, labels, features):
        raise ValueError("its settings do not describe a model within rnncli's limits")
    styles = strings(meta["styles"])
    if config.styles != len(styles) or (styles and not (task == "lm" and config.embedding)):
        raise ValueError("its labels do not suit its network")
    quantized = {name: _unpack_codes(file, config, name) for name in meta["quantized"]}
    exact = unpack_weights(file, config, skipped=quantized)
    ending = (config.hidden + record_end.LINES,)
    return ModelData(
        config=config,
        params={n: exact[n] if n in exact else quantized[n].weights() for n in config.shapes},
        vocabulary=vocabulary,
        task=task,
        lines=bool(meta["lines"]),
        labels=labels,
        feature_names=features,
        line_hashes=file.array("line_hashes", "u4") if meta["hashed"] else None,
        line_filter=_unpack_filter(file) if "line_filter" in file.names else None,
        styles=styles,
        words=_unpack_words(file) if meta["words"] else {},
        history=[checked_dataclass(Point, point) for point in meta["history"]],
        training=dict(meta["training"]),
        ngrams=_unpack_ngrams(file, config) if config.ngrams else None,
        precision="int8" if any(q.bits == 8 for q in quantized.values()) else "float32",
        quantized=quantized,
        path=file.path,
        habits=_unpack_habits(meta["habits"]),
        record_end=file.array("record_end", "f4", ending) if "record_end" in file.names else None,
        cache=_unpack_cache(file, config) if "cache" in meta and task == "lm" else None,
    )


def _unpack_codes(file: Archive, config: ModelConfig, name: str) -> Quantized:
    bits = quantize.bits_of_matrices(config).get(name)
    if bits is None or bits != file.meta["quantized"][name]:
        raise ValueError("its list of rounded matrices is malformed")
    by_column = quantize.has_column_vectors(config, name)
    count, N = config.shapes[name][::-1] if by_column else config.shapes[name]
    if bits == 4:
        codes = quantize.unpack_halves(file.array("codes/" + name, "u1", (count, (N + 1) // 2)), N)
    else:
        codes = file.array("codes/" + name, "i1", (count, N))
    scales = file.array("scales/" + name, "f4", (count,))
    if scales.min() < 0 or scales.max() > quantize.LARGEST_SCALE:
        raise ValueError(f"the scales of {name} are out of range")
    return Quantized(codes, scales, bits, by_column)


def _unpack_cache(file: Archive, config: ModelConfig) -> Cache:
    orders = tuple(n for n in range(1, MOST_ORDERS + 1) if n in file.meta["cache"])
    if not orders or list(orders) != file.meta["cache"]:
        raise ValueError("its cache's orders are malformed")
    shapes = Cache.shapes(len(orders), config.hidden).items()
    return Cache(orders, {name: file.array("cache/" + name, "f4", size) for name, size in shapes})


def _unpack_habits(saved: Meta) -> Habits:
    pairs = {
        k: scope for k, scope in saved.get("pairs", {}).items() if k in PAIRS and scope in SCOPES
    }
    return Habits(pairs, bool(saved.get("has_sentences")), bool(saved.get("has_real_words")))


def _unpack_filter(file: Archive) -> Array:
    bits = file.array("line_filter", "u1")
    if not len(bits):
        raise ValueError("its line_filter is empty")
    return bits


def _unpack_words(file: Archive) -> dict[str, int]:
    words = strings(file.array("words", "u1").tobytes().decode().split("\n"))
    counts = file.array("word_counts", "i4", (len(words),))
    if counts.min() < 1:
        raise ValueError("a word's count is not positive")
    return dict(zip(words, counts.tolist(), strict=True))


def _unpack_ngrams(file: Archive, config: ModelConfig) -> Ngrams:
    table = file.array(
        "ngrams", file.meta.get("id_type", _id_type(config)), (config.ngram_count, config.ngrams)
    )
    if table.min(initial=0) < NO_TOKEN or table.max(initial=0) >= config.inputs:
        raise ValueError("its n-grams have tokens that it does not know")
    return Ngrams(table.astype(np.int32, copy=False), config.inputs)


def _suits(config: ModelConfig, task: str, labels: list[str], features: list[str]) -> bool:
    """Whether training could have made this network for this task."""
    if task == "lm" and (labels or features or config.bidirectional):
        return False
    if task != "lm" and (not labels or config.cell == "jordan"):
        return False
    if config.tied and (config.embedding, config.inputs) != (config.width, config.outputs):
        return False
    can_have_ngrams = task == "lm" and config.embedding and config.ngram_count >= 0
    if config.ngrams and not (can_have_ngrams and 2 <= config.ngrams <= limits.NGRAM):
        return False
    return (
        config.whole_line == (task == "classify")
        and (config.whole_line or not config.multi_label)
        and config.hidden >= 1
        and 0 <= config.ngram_width <= config.embedding
        and 1 <= config.layers <= (1 if config.cell == "jordan" else limits.LAYERS)
        and config.parameters <= limits.PARAMETERS
    )


def unpack_weights(
    file: Archive, config: ModelConfig, prefix: str = "", skipped: Container[str] = ()
) -> Params:
    """The network's float32 arrays, from the names in the file that start with `prefix`."""
    shapes = {name: size for name, size in config.shapes.items() if name not in skipped}
    arrays = {name: file.array(prefix + name, "f4", size) for name, size in shapes.items()}
    return laid_out(config, arrays)
