"""A trained model, with a method for each thing that it can do."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Unpack

from rnncli.api import arguments
from rnncli.api.checking import Checking
from rnncli.api.keywords import CorrectKeywords, SampleKeywords
from rnncli.api.scoring import Scoring
from rnncli.correcting.correct_options import CorrectOptions
from rnncli.correcting.corrector import Corrected, Corrector
from rnncli.errors import UsageError, Warn, expected
from rnncli.labelling import table_rows
from rnncli.labelling.label_options import LabelOptions
from rnncli.labelling.labeller import Answer, Labeller
from rnncli.model_data import ModelData
from rnncli.options import DEFAULT_MODEL_PATH, DEFAULT_ONNX_PATH, FilePath, Precision
from rnncli.predictor import quiet, quietly
from rnncli.reading.cleanup import valid_text
from rnncli.reading.inputs import Files, Inputs
from rnncli.reading.writer import RecordWriter
from rnncli.sampling import generate
from rnncli.sampling.generate import End, NextToken, Sample
from rnncli.sampling.sample_options import SampleOptions
from rnncli.serialize import Row
from rnncli.store import npz
from rnncli.store.export import export_model
from rnncli.trace import Trace, labels_in, trace
from rnncli.vectors import similar


@expected
def load(path: FilePath = DEFAULT_MODEL_PATH) -> "Model":
    """Open a saved model, or the checkpoint of a run that has not finished."""
    return Model(npz.load_model(arguments.path(path)))


class Model(Scoring, Checking):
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
        """Write an int8 copy (.npz), the input vectors (.vec), a page (.html) or an ONNX graph.

        An earlier file is kept as by `save`.
        """
        return export_model(self.data, arguments.path(path), arguments.force(force))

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
        seeds, warn = arguments.texts(seeds), arguments.function("warn", warn)
        return quietly(generate.generate(self._at(settings.precision), seeds, settings, warn))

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
        model = self._at(settings.precision)
        return generate.next_tokens(model, seed, settings, arguments.function("warn", warn))

    @expected
    def label(
        self,
        text: str,
        *,
        warn: Warn | None = None,
        precision: Precision | None = None,
        min_probability: float | None = None,
        top_k: int | None = None,
        explain: bool = False,
    ) -> Answer:
        """Tag or classify one text. The answer has the fields of `label --json`.

        `warn` is called if the text cannot be split as a tagger's training file was.
        """
        given = {"min_probability": min_probability, "top_k": top_k, "explain": explain}
        labeller = self._labeller(LabelOptions.of({**given, "precision": precision}))
        answers = labeller.label([arguments.record(text)])
        labeller.check_splitting(answers, arguments.function("warn", warn))
        return answers[0]

    @expected
    def label_table(
        self, files: Files, sentence_column: str, *, field: str | None = None, **keywords: Any
    ) -> list[Row]:
        """Tag a table that has a word in each row, and return the objects of `label --json`."""
        options = LabelOptions.of({**keywords, "sentence_column": sentence_column, "field": field})
        inputs = Inputs(files, options, warn=lambda notice: None)
        labeller = self._labeller(options)
        writer = RecordWriter(table_rows.result_names(labeller), as_json=True)
        tagged = table_rows.tag_rows(labeller, inputs, as_json=True)
        text = "".join(writer.with_results(group, results) for group, results in tagged)
        return [json.loads(line) for line in text.split("\n")[:-1]]

    def _labeller(self, options: LabelOptions) -> Labeller:
        return Labeller.of(self._at(options.precision), options)

    @expected
    @quiet
    def correct(self, text: str, **options: Unpack[CorrectKeywords]) -> Corrected:
        """Correct a text, as `rnncli correct` does. The result has its `text` and the `edits`."""
        settings = CorrectOptions.of(options)
        corrector = Corrector(self._at(settings.precision), settings, measures_gains=True)
        return corrector.correct([valid_text(text)])[0]

    @expected
    @quiet
    def trace(self, text: str, labels: Sequence[str] = ()) -> Trace:
        """Run the forward and the backward pass over `text`, and return each step's numbers.

        `labels` are a tagger's targets, as a list or with spaces between, or a classifier's one.
        """
        if isinstance(labels, str):
            labels = labels_in(self.data, labels)
        return trace(self.data, text, list(arguments.texts(labels)))

    @quiet
    def similar(self, token: str, count: int = 10) -> list[tuple[str, float]]:
        """Return the tokens nearest to `token` in the input weights, each with its cosine."""
        if not isinstance(count, int) or count < 1:
            raise UsageError(f"count must be a whole number from 1, not {count!r:.40}.")
        return similar(self.data, token, count)
