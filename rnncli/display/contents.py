"""What a model or a vocabulary holds, as rows for other programs."""

from collections.abc import Iterator

from rnncli import keys
from rnncli.display import describe
from rnncli.model_data import ModelData
from rnncli.serialize import Row
from rnncli.text.tokenizers import UNK
from rnncli.text.vocabulary import Vocabulary


def vocabulary(path: str, known: Vocabulary) -> Row:
    """Return the size of the vocabulary at `path`, and how many tokens it was counted from."""
    return {
        "path": path,
        "level": known.tokenizer.level,
        "size": len(known),
        "tokens": int(known.counts.sum()),
        "unknown": int(known.counts[UNK]),
    }


def contents(path: str, found: ModelData | Vocabulary) -> Row:
    """Return everything that `inspect --json` says about a model or a vocabulary."""
    if isinstance(found, Vocabulary):
        return {"kind": "vocabulary"} | vocabulary(path, found) | found.tokenizer.settings
    return {
        **contents(path, found.vocabulary),
        **keys.pick(found.config, keys.CONFIG),
        "kind": "model",
        "task": found.task,
        "lines": found.lines,
        "labels": found.labels or found.styles,
        "parameters": found.config.parameters,
        "arrays": found.config.shapes,
        "training": found.training,
        "history": [keys.pick(point, keys.POINT) for point in found.history],
        **keys.pick(found.config, keys.NGRAM_CONFIG),
        "precision": found.precision,
        "quantized": {name: q.bits for name, q in found.quantized.items()},
        "multi_label": found.config.multi_label,
    }


def facts(found: ModelData | Vocabulary) -> list[Row]:
    """Describe a model or a vocabulary in words, with a row for each name and its value."""
    if isinstance(found, Vocabulary):
        pairs = [("kind", "vocabulary"), *describe.coverage(found)]
    else:
        arrays = [(name, describe.size(shape)) for name, shape in found.config.shapes.items()]
        pairs = describe.model(found) + arrays
    return [{"name": name, "value": value} for name, value in pairs]


def tokens(known: Vocabulary) -> Iterator[Row]:
    """Yield a row for each token of a vocabulary, with its index and its count."""
    for index, count in enumerate(known.counts.tolist()):
        yield {"index": index, "token": known.shown(index), "count": count}
