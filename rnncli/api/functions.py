"""Building a vocabulary, training a model, and comparing models."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice, zip_longest
from typing import Any, Unpack

import numpy as np

from rnncli import display
from rnncli.api import arguments
from rnncli.api.keywords import TextKeywords, TrainKeywords
from rnncli.api.model import Model, load
from rnncli.display.comparison import Named, Overview, overviews, save_plot
from rnncli.errors import UsageError, Warn, expected
from rnncli.formats.inputs import Files
from rnncli.formats.objects import as_source, plain
from rnncli.formats.source import Source
from rnncli.options import FilePath
from rnncli.sampling.generate import preview
from rnncli.text.vocabulary import Vocabulary
from rnncli.train_options import TextOptions, TrainOptions
from rnncli.training.events import Event, EventHandler, Notice
from rnncli.training.job import build_vocab_file, train_model

ENDED = object()  # stands for an item after the last


@expected
def build_vocab(
    files: Files,
    *,
    output: FilePath | None = None,
    force: bool = False,
    on_event: EventHandler | None = None,
    warn: Warn | None = None,
    **options: Unpack[TextKeywords],
) -> Vocabulary:
    """Count the tokens in `files`. The options are those of `rnncli build-vocab`."""
    force = arguments.switch("force", force)
    settings, on_event = TextOptions.of(options), _handler(on_event, warn)
    output = None if output is None else arguments.path(output)
    return build_vocab_file(files, settings, output, force, on_event)


@expected
def train(
    files: Files | None = None,
    *,
    texts: Iterable[Any] | None = None,
    labels: Iterable[Any] | None = None,
    output: FilePath | None = None,
    on_event: EventHandler | None = None,
    stop: Callable[[], bool] | None = None,
    warn: Warn | None = None,
    **options: Unpack[TrainKeywords],
) -> Model:
    """Train a model on `files`. The options are those of `rnncli train`, as keywords.

    In place of files it takes `texts`, with their `labels` for a classifier or a tagger.
    With an `output`, the run keeps a checkpoint beside it and saves the model there.
    `on_event` hears of its progress, which a notebook otherwise shows.
    Once `stop()` is true, it saves and raises `Interrupted`.
    """
    valid = options.get("valid")
    settings = TrainOptions.of({**options, "valid": as_source(valid) or valid})
    if on_event is None and _is_in_a_notebook():
        on_event, warn = display.notebook.NotebookDashboard(preview).show, arguments.warn(warn)
    on_event, stop = _handler(on_event, warn), arguments.function("stop", stop)
    output = None if output is None else arguments.path(output)
    corpus, settings = _corpus_of(files, texts, labels, settings)
    return Model(train_model(corpus, settings, output, on_event, stop))


def _is_in_a_notebook() -> bool:
    ipython = sys.modules.get("IPython")  # which is not imported just to ask
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def _handler(on_event: EventHandler | None, warn: Warn | None) -> EventHandler:
    """Return what takes the events. Notices are warnings only if no function hears of them."""
    listen = arguments.function("on_event", on_event)
    notify = arguments.function("warn", warn) if on_event else arguments.warn(warn)

    def handle(event: Event) -> None:
        listen(event)
        if isinstance(event, Notice):
            notify(event.text)

    return handle


def _corpus_of(
    files: Files | None,
    texts: Iterable[Any] | None,
    labels: Iterable[Any] | None,
    options: TrainOptions,
) -> tuple[Files, TrainOptions]:
    """Return what to read, and the options with the task that any labels call for."""
    if files is not None and texts is None and labels is None:
        return files, options
    if files is not None or texts is None:
        raise UsageError("Give either files, or texts with any labels that they have.")
    if options.valid is None:  # or else these describe that file
        options.refuse("texts, which are no file", "format", "field", "label_column")
    texts = _items("texts", [texts] if isinstance(texts, str) else texts)
    if labels is None:
        if options.task in ("tag", "classify") or options.multi_label:
            task = options.task or "classify"
            raise UsageError(f"task={task!r} needs labels, with an item for each text.")
        return Source("<texts>", text="", items=_records(texts, None)), options
    if options.task == "lm":
        raise UsageError("labels do not go with task='lm'. A language model needs only texts.")
    rest = iter(_items("labels", labels))
    first = list(islice(rest, 1))
    are_tags = first and isinstance(first[0], list | tuple | np.ndarray) and not options.multi_label
    task = options.task or ("tag" if are_tags else "classify")
    return Source("<texts>", text="", items=_records(texts, chain(first, rest))), replace(
        options, task=task
    )


def _records(texts: Iterable[Any], labels: Iterable[Any] | None) -> Iterator[dict[str, Any]]:
    """Yield each text with its label, as a record of JSON would have them."""
    pairs = zip_longest(texts, () if labels is None else labels, fillvalue=ENDED)
    for count, (text, label) in enumerate(pairs):
        if text is ENDED or (label is ENDED and labels is not None):
            shorter = "texts" if text is ENDED else "labels"
            raise UsageError(f"texts and labels differ in length: {shorter} has only {count:,}.")
        yield {"text": plain(text), "label": plain(label)}


def _items(name: str, value: Iterable[Any]) -> Iterable[Any]:
    """Refuse what would yield the wrong things: a table yields the names of its columns."""
    is_table = isinstance(value, Mapping) or hasattr(value, "columns")
    if is_table or isinstance(value, str | bytes) or not isinstance(value, Iterable):
        raise UsageError(
            f"{name} must be a list, a generator or one column of a table, "
            f"not {type(value).__name__}."
        )
    return value


@expected
def compare(
    models: Iterable[Model | FilePath] | Mapping[str, Model | FilePath],
    plot: FilePath | None = None,
    *,
    force: bool = False,
    warn: Warn | None = None,
) -> list[Overview]:
    """Return a row for each model, and draw their loss curves in `plot`, a .png or .svg file.

    `models` is a list of models or paths, or a dictionary that gives each of them a name.
    """
    force, warn = arguments.switch("force", force), arguments.warn(warn)
    given = _with_names(models)
    named: list[Named] = [
        (name, (model if isinstance(model, Model) else load(model)).data) for name, model in given
    ]
    if plot is not None:
        save_plot(named, arguments.path(plot), force, warn)
    return overviews(named, warn)


def _with_names(
    models: Iterable[Model | FilePath] | Mapping[str, Model | FilePath],
) -> list[tuple[str, Model | FilePath]]:
    """A model that has no path and no name is called by its place in the list, as `model 2`."""
    if isinstance(models, str | bytes) or not isinstance(models, Iterable):
        raise UsageError(f"Expected a list of models or paths, not {type(models).__name__}.")
    if isinstance(models, Mapping):
        named = [(str(name), model) for name, model in models.items()]
    else:
        named = [
            (f"model {n}" if isinstance(m, Model) else os.fsdecode(arguments.path(m)), m)
            for n, m in enumerate(models, 1)
        ]
    if not named:
        raise UsageError("Give at least one model to compare.")
    return named
