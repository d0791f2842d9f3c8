"""Texts and labels that come from Python. Each pair is read as a record of JSON would be."""

import numbers
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import Any

import numpy as np

from rnncli.errors import UsageError
from rnncli.reading.formats.jsonl import JsonLinesFile
from rnncli.reading.record import Parsed, Wanted
from rnncli.reading.source import Source

ENDED = object()  # stands for an item after the last


def source_of(texts: Iterable[Any], labels: Iterable[Any] | None) -> Source:
    """A source whose records are in memory, or come from a generator. It is read only once."""
    return Source("<texts>", text="", items=_pairs(texts, labels))


class MemoryFile(JsonLinesFile):
    title = ""

    def parse(self) -> Parsed:
        self.wanted = Wanted(
            self.wanted.task,
            "texts",
            "labels",
            multi_label=self.wanted.multi_label,
            separator=self.wanted.separator,
        )
        for number, (text, label) in enumerate(self.source.items or (), 1):
            yield from self.records_of(number, "", {"texts": _plain(text), "labels": _label(label)})


FORMAT = MemoryFile


def _pairs(texts: Iterable[Any], labels: Iterable[Any] | None) -> Iterator[tuple[Any, Any]]:
    pairs = zip_longest(texts, () if labels is None else labels, fillvalue=ENDED)
    for count, (text, label) in enumerate(pairs):
        if text is ENDED or (label is ENDED and labels is not None):
            shorter = "texts" if text is ENDED else "labels"
            raise UsageError(f"texts and labels differ in length: {shorter} has only {count:,}.")
        yield text, label


def is_list(value: Any) -> bool:
    """Whether an item is a list of tokens or of tags, in any of the usual containers."""
    return isinstance(value, list | tuple | np.ndarray)


def _plain(value: Any) -> Any:
    """An item in JSON's own types. What pandas uses for a missing value becomes None."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, str):
        return str.__str__(value)  # of a subclass, such as an enumeration, only the text
    if is_list(value):
        return [_plain(item) for item in value]
    is_missing = type(value).__name__ == "NAType" or (isinstance(value, float) and np.isnan(value))
    return None if is_missing else value


def _label(value: Any) -> Any:
    """A label, or a list of tags or of spans. A number is taken as its name."""
    value = _plain(sorted(value, key=str) if isinstance(value, set | frozenset) else value)
    if isinstance(value, list):
        return [_label(item) for item in value]
    if isinstance(value, dict):
        return {key: _label(item) for key, item in value.items()}
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    return str(value) if is_number else value
