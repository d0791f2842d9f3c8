"""A trained model, with a method for each thing that it can do."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Unpack

import numpy as np

from rnncli.api import arguments
from rnncli.api.keywords import CorrectKeywords, SampleKeywords
from rnncli.api.scoring import Scoring
from rnncli.errors import UsageError, Warn, expected
from rnncli.inference.correcting.corrector import Corrected, Corrector
from rnncli.inference.labelling.labeller import Classified, Labeller, Tagged
from rnncli.inference.overflow import quiet, quietly
from rnncli.inference.sampling import generate
from rnncli.inference.sampling.generate import End, NextToken, Sample
from rnncli.inference.trace import Trace, trace
from rnncli.inference.vectors import similar
from rnncli.model_data import ModelData
from rnncli.options import DEFAULT_MODEL_PATH, DEFAULT_ONNX_PATH, FilePath
from rnncli.options.correct_options import CorrectOptions
from rnncli.options.label_options import LabelOptions
from rnncli.options.sample_options import SampleOptions
from rnncli.reading.cleanup import typed
from rnncli.reading.inputs import Reader
from rnncli.reading.record import Record
from rnncli.reading.source import Files, Source, check_readable, sources_of
from rnncli.store import atomic, npz, word2vec
from rnncli.store.onnx import to_onnx
from rnncli.text.vocabulary import Vocabulary
from rnncli.training.plan import more_time_would_help


class Answers(NamedTuple):
    """A tagger's or a classifier's answers for consecutive lines."""

    records: list[Record]
    lines: list[Tagged | Classified]
    spans: bool  # whether the tags mark entities


@expected
def load(path: FilePath = DEFAULT_MODEL_PATH) -> "Model":
    """Open a saved model, or the checkpoint of a run that has not finished."""
    return Model(npz.load_model(arguments.existing_path(path)))


@expected
def load_any(path: FilePath) -> "Model | Vocabulary":
    """Open any file that rnncli writes: a model, a checkpoint or a vocabulary."""
    found = npz.load_any(arguments.existing_path(path))
    return found if isinstance(found, Vocabulary) else Model(found)


def read_seeds(source: Source) -> Iterator[str]:
    """Yield each line of `source`, blank ones too, as a seed for `Model.stream`."""
    for lines in source.lines():
        yield from (line.replace("\ufeff", "") for line in lines)


def save_trace(trace: Trace, path: FilePath, force: bool) -> Path | None:
    """Write a trace's arrays to a .npz file. An earlier file is kept as by `Model.save`."""
    return atomic.write(path, lambda file: np.savez(file, **trace.arrays), force)  # type: ignore[arg-type]


class Model(Scoring):
    """A trained language model, tagger or classifier. `load` and `train` return one.

    No method changes the model, so any number of threads may share one.
    """

    def __init__(self, data: ModelData) -> None:
        self.data = data

    def __repr__(self) -> str:
        config = self.data.config
        return f"<rnncli.Model: {self.data.task}, {config.cell}, {config.parameters:,} parameters>"

    @expected
    def save(self, path: FilePath = DEFAULT_MODEL_PATH, *, force: bool = False) -> Path | None:
        """Write the model to a .npz file.

        Unless `force` is set, a file that was there is kept, under the name that is returned.
        """
        return npz.save_model(self.data, arguments.path(path), arguments.force(force))

    @expected
    def export(self, path: FilePath = DEFAULT_ONNX_PATH, *, force: bool = False) -> Path | None:
        """Write a language model as an ONNX graph, or any model's input vectors to a .vec file.

        An earlier file is kept as by `save`.
        """
        path, force = arguments.path(path), arguments.force(force)
        if word2vec.is_vectors_path(path):
            return atomic.write(path, lambda file: word2vec.write_vectors(self.data, file), force)
        graph = to_onnx(self.data)
        return atomic.write(path, lambda file: file.write(graph), force)

    def sample(self, seed: str = "", **options: Unpack[SampleKeywords]) -> str:
        """Write one text that opens with `seed`. The options are the flags of `rnncli sample`."""
        if options.get("count") not in (None, 1):
            raise UsageError("sample() writes one text. For several, call samples().")
        return self.samples(seed, **options)[0].text

    @expected
    def samples(self, seed: str = "", **options: Unpack[SampleKeywords]) -> list[Sample]:
        """Write `count` texts, or the `beam` likeliest, each with its log probability."""
        return list(generate.collect(self.stream([seed], **options)))

    def stream(
        self,
        seeds: Iterable[str],
        *,
        warn: Warn | None = None,
        **options: Unpack[SampleKeywords],
    ) -> Iterator[str | End]:
        """Yield samples for each seed as they are written: pieces of text, then an `End`.

        `warn` is called with any warning about a seed, such as that it has unknown tokens.
        """
        settings = SampleOptions.of(options)
        settings.refuse("writing text; call next_tokens()", "next")
        seeds, warn = arguments.texts(seeds), arguments.warn(warn)
        return quietly(generate.generate(self.data, seeds, settings, warn))

    @expected
    @quiet
    def next_tokens(
        self,
        seed: str = "",
        next: int = 10,
        *,
        warn: Warn | None = None,
        **options: Unpack[SampleKeywords],
    ) -> list[NextToken]:
        """Return the `next` likeliest tokens after `seed`, with their probabilities."""
        settings = SampleOptions.of({**options, "next": next})
        return generate.next_tokens(self.data, seed, settings, arguments.warn(warn))

    @expected
    def label(self, text: str) -> Tagged | Classified:
        """Tag or classify one text. The answer has the fields of `label --json`."""
        return Labeller(self.data).label([arguments.record(text)])[0]

    def require_labeller(self) -> None:
        """Raise an RnncliError unless this model is a tagger or a classifier."""
        Labeller(self.data)  # which refuses a language model

    def label_stream(
        self, files: Files, options: LabelOptions, warn: Warn | None = None
    ) -> Iterator[Answers]:
        """Label each line or record of the files, and yield the answers as the lines arrive.

        `warn` is called, at most once, if a tagger of words is given Chinese without spaces.
        """
        warn = arguments.warn(warn)
        labeller = Labeller(
            self.data, options.threads, pretokenized=options.pretokenized, warn=warn
        )
        reader, warned = Reader(options, "lm", warn), False
        sources = sources_of(files, options.encoding, options.encoding_errors)
        check_readable(sources)
        for source in sources:
            for records in reader.groups(source):
                answers = labeller.label(records)
                if not warned and any(map(labeller.needs_spaces, answers)):
                    warn(
                        "This tagger was trained on words, "
                        "so Chinese needs spaces between its words."
                    )
                    warned = True
                yield Answers(records, answers, spans=labeller.marks_spans)
        reader.finish()
        labeller.finish()

    @expected
    @quiet
    def correct(self, text: str, **options: Unpack[CorrectKeywords]) -> Corrected:
        """Correct a text, as `rnncli correct` does. The result has its `text` and the `edits`."""
        corrector = Corrector(self.data, CorrectOptions.of(options), measures_gains=True)
        return corrector.correct([typed(text)])[0]

    def correct_stream(
        self, files: Files, options: CorrectOptions, measures_gains: bool, warn: Warn | None = None
    ) -> Iterator[list[tuple[Record, Corrected]]]:
        """Correct each line or record of the files, and yield the results as the lines arrive."""
        corrector = Corrector(self.data, options, measures_gains)
        reader = Reader(options, "lm", arguments.warn(warn))
        sources = sources_of(files, options.encoding, options.encoding_errors)
        check_readable(sources)
        for source in sources:
            corrector.restart()
            for records in reader.groups(source):
                texts = [record.raw if reader.is_plain else record.text for record in records]
                results = quiet(corrector.correct)(texts, separate=not reader.is_plain)
                yield list(zip(records, results, strict=True))
        reader.finish()

    @expected
    @quiet
    def trace(self, text: str, labels: Sequence[str] = ()) -> Trace:
        """Run the forward and the backward pass over `text`, and return each step's numbers.

        `labels` are a tagger's targets, as a list or with spaces between, or a classifier's one.
        """
        if isinstance(labels, str):
            labels = [labels] if self.data.config.whole_line else labels.split()
        return trace(self.data, text, list(arguments.texts(labels)))

    @quiet
    def similar(self, token: str, count: int = 10) -> list[tuple[str, float]]:
        """Return the tokens nearest to `token` in the input weights, each with its cosine."""
        if not isinstance(count, int) or count < 1:
            raise UsageError(f"count must be a whole number from 1, not {count!r:.40}.")
        return similar(self.data, token, count)

    def suggested_minutes(self, seconds: float) -> int:
        """Suggest a length for a longer run than this one of `seconds`, or 0 if none would help."""
        return more_time_would_help(self.data, seconds)
