"""Building a vocabulary, and training a model."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import chain, islice
from typing import Any, Unpack

from rnncli.api import arguments
from rnncli.api.keywords import TextKeywords, TrainKeywords
from rnncli.api.model import Model
from rnncli.errors import UsageError, expected
from rnncli.options import FilePath
from rnncli.reading.formats.memory import is_list, source_of
from rnncli.reading.inputs import Files
from rnncli.text.vocabulary import Vocabulary
from rnncli.train_options import TextOptions, TrainOptions
from rnncli.training.events import EventHandler
from rnncli.training.job import build_vocab_file, train_model


@expected
def build_vocab(
    files: Files,
    *,
    output: FilePath | None = None,
    force: bool = False,
    on_event: EventHandler | None = None,
    **options: Unpack[TextKeywords],
) -> Vocabulary:
    """Count the tokens in `files`. The options are those of `rnncli build-vocab`."""
    force = arguments.force(force)
    settings, on_event = TextOptions.of(options), arguments.function("on_event", on_event)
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
    **options: Unpack[TrainKeywords],
) -> Model:
    """Train a model on `files`. The options are those of `rnncli train`, as keywords.

    In place of files it takes `texts`, with their `labels` for a classifier or a tagger.
    With an `output`, the run keeps a checkpoint beside it and saves the model there.
    `on_event` hears of its progress. Once `stop()` is true, it saves and raises `Interrupted`.
    """
    settings = TrainOptions.of(options)
    on_event, stop = arguments.function("on_event", on_event), arguments.function("stop", stop)
    output = None if output is None else arguments.path(output)
    corpus, settings = _corpus_of(files, texts, labels, settings)
    return Model(train_model(corpus, settings, output, on_event, stop))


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
        options.refuse("texts, which are no file", "format", "field", "text_column", "label_column")
    texts = _items("texts", [texts] if isinstance(texts, str) else texts)
    if labels is None:
        if options.task in ("tag", "classify") or options.multi_label:
            task = options.task or "classify"
            raise UsageError(f"task={task!r} needs labels, with an item for each text.")
        return source_of(texts, None), options
    if options.task == "lm":
        raise UsageError("labels do not go with task='lm'. A language model needs only texts.")
    rest = iter(_items("labels", labels))
    first = list(islice(rest, 1))
    are_tags = first and is_list(first[0]) and not options.multi_label
    task = options.task or ("tag" if are_tags else "classify")
    return source_of(texts, chain(first, rest)), replace(options, task=task)


def _items(name: str, value: Iterable[Any]) -> Iterable[Any]:
    """Refuse what would yield the wrong things: a table yields the names of its columns."""
    is_table = isinstance(value, Mapping) or hasattr(value, "columns")
    if is_table or isinstance(value, str | bytes) or not isinstance(value, Iterable):
        raise UsageError(
            f"{name} must be a list, a generator or one column of a table, "
            f"not {type(value).__name__}."
        )
    return value
