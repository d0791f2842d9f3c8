"""A trained model, with a method for each thing that it can do."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rnncli.errors import RnncliError, UsageError, expected
from rnncli.inference import generate, metrics
from rnncli.inference.generate import End, NextToken, Sample, Warn
from rnncli.inference.metrics import LabelSummary
from rnncli.inference.predictor import BEST, DETAIL, LOSS, Predictor
from rnncli.inference.score import (
    LineScore,
    Scored,
    Summary,
    TokenScore,
    Totals,
    score_records,
    score_source,
)
from rnncli.inference.similar import similar
from rnncli.inference.tagging import Classified, Labeller, Tagged
from rnncli.inference.trace import Trace, trace
from rnncli.model_data import KINDS, ModelData
from rnncli.options import FilePath, SampleOptions, TrainOptions
from rnncli.store import atomic
from rnncli.store.npz import load_model, save_model
from rnncli.store.onnx import to_onnx
from rnncli.text.labelled import read_examples
from rnncli.text.read import Source
from rnncli.text.records import Record, read_records, whole_text

Files = FilePath | Source | Iterable[FilePath | Source]


def sources_of(files: Files, encoding: str) -> list[Source]:
    listed = list(files) if isinstance(files, Iterable) and not isinstance(files, str) else [files]
    if not listed or not all(isinstance(file, str | os.PathLike | Source) for file in listed):
        raise UsageError("Give the path of a text file, or a list of paths.")
    return [file if isinstance(file, Source) else Source(file, encoding) for file in listed]


def _quietly(warning: str) -> None:
    pass


@expected
def load(path: FilePath = "model.npz") -> "Model":
    """Open a model, or the checkpoint of a run."""
    return Model(load_model(_path(path)))


class Model:
    """No method changes the model, so any number of threads may share one."""

    def __init__(self, data: ModelData) -> None:
        self.data = data

    def __repr__(self) -> str:
        config = self.data.config
        return f"<rnncli.Model: {self.data.task}, {config.cell}, {config.parameters:,} parameters>"

    @expected
    def save(self, path: FilePath = "model.npz", *, force: bool = False) -> Path | None:
        """Unless `force` is set, an earlier file is kept, under the name that is returned."""
        return save_model(self.data, _path(path), force)

    @expected
    def export(self, path: FilePath = "model.onnx", *, force: bool = False) -> Path | None:
        """Write an ONNX graph. An earlier file is kept as by `save`."""
        graph = to_onnx(self.data)
        return atomic.write(_path(path), lambda file: file.write(graph), force)

    def sample(self, seed: str = "", **options: Any) -> str:
        """The seed and what follows it. The options are those of `rnncli sample`."""
        if options.get("count") not in (None, 1):
            raise UsageError("sample() writes one text. For several, call samples().")
        return self.samples(seed, **options)[0].text

    @expected
    def samples(self, seed: str = "", **options: Any) -> list[Sample]:
        """`count` samples, or `beam` of them, each with the fields of `sample --json`."""
        return list(generate.collect(self.stream([seed], **options)))

    def stream(
        self, seeds: Iterable[str], *, warn: Warn = _quietly, **options: Any
    ) -> Iterator[str | End]:
        """Samples as they are written: pieces of text, and an `End` after each sample."""
        settings = SampleOptions.of(options)
        settings.refuse("writing text; call next_tokens()", "next")
        return generate.generate(self.data, _texts(seeds), settings, warn)

    @expected
    def next_tokens(
        self, seed: str = "", next: int = 10, *, warn: Warn = _quietly, **options: Any
    ) -> list[NextToken]:
        """The likeliest tokens after `seed`, with their probabilities."""
        return generate.next_tokens(
            self.data, seed, SampleOptions.of(options | {"next": next}), warn
        )

    def score(self, text: str) -> LineScore:
        """The fields of `eval --per-line`, for `text` and a line end after it."""
        return self.score_all([text])[0]

    @expected
    def score_all(self, texts: Iterable[str]) -> list[LineScore]:
        """`score` for each text, in one batch."""
        return [part.line_score() for part in self._scored(texts, LOSS)]

    @expected
    def score_tokens(self, text: str) -> list[TokenScore]:
        """The rows of `eval --per-token`."""
        return list(self._scored([text], DETAIL)[0].token_scores(self.data))

    def _scored(self, texts: Iterable[str], kind: np.dtype) -> list[Scored]:
        self.data.require_language_model("scoring text")
        return score_records(
            Predictor(self.data, kind=kind), [_record(text) for text in _texts(texts)]
        )

    def score_lines(
        self, sources: Iterable[Source], kind: np.dtype, ids: bool = False, field: str | None = None
    ) -> Iterator[list[tuple[Record, Scored]]]:
        """Each line from a<0>, in groups. No group waits for a line that has not arrived."""
        self.data.require_language_model("--per-line")
        predictor = Predictor(self.data, kind=kind)
        for source in sources:
            for group in read_records(source, ids, field):
                yield list(zip(group, score_records(predictor, group), strict=True))

    @expected
    def evaluate(
        self,
        files: Files,
        *,
        encoding: str = "utf-8-sig",
        adapt: bool = False,
        label_column: str | None = None,
        text_column: str | None = None,
    ) -> Summary | LabelSummary:
        """The fields of `eval --json`."""
        columns = {"label_column": label_column, "text_column": text_column}
        settings = TrainOptions.of(columns | {"encoding": encoding})
        if self.data.task != "classify":
            settings.refuse(f"a {KINDS[self.data.task]}", *columns)
        sources = sources_of(files, settings.encoding)
        if adapt:
            self.data.require_language_model("--adapt")
        if not self.data.labels:
            return self.read(sources, BEST, adapt).summary()
        labeller = Labeller(self.data)
        examples = read_examples(sources, self.data.task, label_column, text_column)
        return metrics.summarize(labeller, metrics.evaluate(labeller, examples))

    def read(
        self,
        sources: Sequence[Source],
        kind: np.dtype,
        adapt: bool = False,
        watch: Callable[[Scored], None] = lambda part: None,
    ) -> Totals:
        """Score whole files, each from a<0>, and show `watch` each stretch on the way."""
        totals = Totals(self.data)
        for source in sources:
            for part in score_source(self.data, source, kind, adapt):
                totals.add(part)
                watch(part)
        if not totals.tokens:
            raise RnncliError(
                f"There is no text in {', '.join(map(str, sources))}: it is empty or blank."
            )
        return totals

    @expected
    def label(self, text: str) -> Tagged | Classified:
        """A tagger's or a classifier's answer, with the fields of `label --json`."""
        return Labeller(self.data).label([_record(text)])[0]

    @expected
    def trace(self, text: str, labels: Sequence[str] = ()) -> Trace:
        """The forward and the backward pass over `text`, step by step.

        `labels` are a tagger's targets, as a list or with spaces between, or a classifier's one.
        """
        if isinstance(labels, str):
            labels = [labels] if self.data.task == "classify" else labels.split()
        return trace(self.data, text, list(_texts(labels)))

    def similar(self, token: str, count: int = 10) -> list[tuple[str, float]]:
        """The tokens nearest to `token` in the input weights, each with its cosine."""
        if not isinstance(count, int) or count < 1:
            raise UsageError(f"count must be a whole number from 1, not {count!r}.")
        return similar(self.data, token, count)


def _path(path: FilePath) -> FilePath:
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"Expected a path, not {type(path).__name__}.")
    return path


def _texts(texts: Iterable[str]) -> Iterable[str]:
    """One string is one text, not a text for each of its characters."""
    if isinstance(texts, str):
        return [texts]
    if not isinstance(texts, Iterable):
        raise UsageError(f"Expected a list of texts, not {type(texts).__name__}.")
    return texts


def _record(text: str) -> Record:
    return Record("text", 1, text, whole_text(text))
