"""What `train` learns from: its `files`, or its `texts` and `labels`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from rnncli.errors import UsageError
from rnncli.options.train_options import TrainOptions
from rnncli.reading.formats.memory import Texts, is_list
from rnncli.reading.source import Files, Source, sources_of


def corpus_of(
    files: Files | None,
    texts: Iterable[Any] | None,
    labels: Iterable[Any] | None,
    options: TrainOptions,
) -> tuple[list[Source], TrainOptions]:
    """Return the sources, and the options with the task that any labels call for."""
    if files is not None and texts is None and labels is None:
        return sources_of(files, options.encoding, options.encoding_errors), options
    if files is not None or texts is None:
        raise UsageError("Give either files, or texts with any labels that they have.")
    if options.valid is None:  # or else these describe that file
        options.refuse("texts, which are no file", "format", "field", "text_column", "label_column")
    texts = _items("texts", [texts] if isinstance(texts, str) else texts)
    if labels is None:
        if options.task in ("tag", "classify"):
            raise UsageError(f"task={options.task!r} needs labels, with an item for each text.")
        return [Texts(texts=texts)], options
    if options.task == "lm":
        raise UsageError("labels do not go with task='lm'. A language model needs only texts.")
    rest = iter(_items("labels", labels))
    first = list(islice(rest, 1))
    task = options.task or ("tag" if first and is_list(first[0]) else "classify")
    return [Texts(texts=texts, labels=chain(first, rest))], replace(options, task=task)


def _items(name: str, value: Iterable[Any]) -> Iterable[Any]:
    """Refuse what would yield the wrong things: a table yields the names of its columns."""
    is_table = isinstance(value, Mapping) or hasattr(value, "columns")
    if is_table or isinstance(value, str | bytes) or not isinstance(value, Iterable):
        raise UsageError(
            f"{name} must be a list, a generator or one column of a table, "
            f"not {type(value).__name__}."
        )
    return value
