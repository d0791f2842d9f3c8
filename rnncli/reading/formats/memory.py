"""Texts and labels that come from Python. Each pair is read as a record of JSON would be."""

import numbers
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np

from rnncli.errors import UsageError
from rnncli.reading.formats.jsonl import record_of
from rnncli.reading.record import Parsed, Stream, Wanted
from rnncli.reading.source import Source

ENDED = object()  # stands for an item after the last


@dataclass(frozen=True)
class Texts(Source):
    """A source whose records are in memory, or come from a generator. It is read only once."""

    path: str = "<texts>"
    text: str | None = ""  # so that nothing looks for a file
    texts: Iterable[Any] = ()
    labels: Iterable[Any] | None = None

    def records(self, stream: Stream, task: str) -> Parsed:
        """A record for each text, numbered from 1."""
        wanted = Wanted(task, "texts", "labels")
        labels = () if self.labels is None else self.labels
        for number, (text, label) in enumerate(zip_longest(self.texts, labels, fillvalue=ENDED), 1):
            if text is ENDED or (label is ENDED and self.labels is not None):
                shorter = "texts" if text is ENDED else "labels"
                raise UsageError(
                    f"texts and labels differ in length: {shorter} has only {number - 1:,}."
                )
            value = {"texts": _plain(text), "labels": _label(label)}
            yield record_of(stream, wanted, number, "", value)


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
    """A label, or a list of tags. A number is taken as its name."""
    value = _plain(value)
    if isinstance(value, list):
        return [_label(item) for item in value]
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    return str(value) if is_number else value
