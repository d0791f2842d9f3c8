"""A trained model. Each of its methods calls the same function as the command for that job."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from rnncli import display
from rnncli.api import arguments
from rnncli.api.keywords import CorrectKeywords, GradeKeywords, SampleKeywords, TableKeywords
from rnncli.correcting.correct_options import CorrectOptions
from rnncli.correcting.corrector import Corrected, Corrector
from rnncli.display import comparison
from rnncli.errors import UsageError, Warn, expected
from rnncli.formats.cleanup import valid_text
from rnncli.formats.fields import Text
from rnncli.formats.inputs import Files, Inputs
from rnncli.formats.writer import as_objects
from rnncli.labelling import grading
from rnncli.labelling.grading import Confusion, GradeOptions, LabelSummary, Mistake
from rnncli.labelling.labeller import Answer, Labeller, LabelOptions
from rnncli.labelling.rows import label_files
from rnncli.model_data import ModelData, Point
from rnncli.nn.functional import Array
from rnncli.options import (
    DEFAULT_ENCODING,
    DEFAULT_MODEL_PATH,
    DEFAULT_ONNX_PATH,
    EncodingErrors,
    FilePath,
    FormatName,
    OutputOptions,
    Precision,
    PredictOptions,
)
from rnncli.predictor import DETAIL, LOSS, quietly
from rnncli.sampling import generate
from rnncli.sampling.generate import End, NextToken, Sample
from rnncli.sampling.sample_options import SampleOptions
from rnncli.scoring.filtering import FilterOptions, keep
from rnncli.scoring.rows import RowOptions, score_files
from rnncli.scoring.scorer import Scorer, ScorerOptions, models_of
from rnncli.scoring.scores import LineScore, ScoredRecords, TokenScore
from rnncli.scoring.summary import Summary, SummaryOptions, summarize
from rnncli.scoring.words import WordScore, record_words, with_boundary
from rnncli.serialize import Row, as_python
from rnncli.store import npz
from rnncli.store.export import export_model
from rnncli.trace import Trace, labels_in, trace
from rnncli.vectors import similar, states


@expected
def load(path: FilePath = DEFAULT_MODEL_PATH) -> "Model":
    """Open a saved model, or the checkpoint of a run that has not finished."""
    return Model(npz.load_model(arguments.path(path)))


class TokenScores(list[TokenScore]):
    """A list that a notebook shows as the table of `eval --per-token`."""

    def __init__(self, scores: Iterable[TokenScore], model: ModelData) -> None:
        super().__init__(scores)
        self._model = model

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)  # a pickle need not hold the model

    def _repr_html_(self) -> str:
        rows = [[score._asdict() for score in self]]
        return display.notebook.as_html(lambda s: display.score_tables.tokens(s, rows, self._model))


class Model:
    """A trained language model, tagger or classifier. `load` and `train` return one.

    No method changes the model, so any number of threads may share one. The notices that the
    command would print go to `warn`, or else they are Python's warnings.
    """

    def __init__(self, data: ModelData) -> None:
        self.data = data

    def __repr__(self) -> str:
        config = self.data.config
        return f"<rnncli.Model: {self.data.task}, {config.cell}, {config.parameters:,} parameters>"

    def _repr_html_(self) -> str:
        data = self.data
        return display.notebook.as_html(lambda s: display.tables.contents(data.path, data, s.width))

    @property
    def history(self) -> list[Point]:
        """The loss curve: points with a `step`, `seconds`, a `loss` and a `valid_loss`."""
        return list(self.data.history)

    @expected
    def plot(self) -> Any:
        """Return the loss curve as a matplotlib figure."""
        figure = comparison.loss_figure([(self.data.path, self.data)])
        # Without this, a notebook shows a figure only once pyplot has been used.
        figure._repr_png_ = lambda: comparison.as_image(figure, "png", arguments.warn(None))
        return figure

    @expected
    def save(self, path: FilePath = DEFAULT_MODEL_PATH, *, force: bool = False) -> Path | None:
        """Write the model to a .npz file.

        Unless `force` is set, a file that was there is kept, under the name that is returned.
        """
        return npz.save_model(self.data, arguments.path(path), arguments.switch("force", force))

    @expected
    def export(
        self, path: FilePath = DEFAULT_ONNX_PATH, *, force: bool = False, by_heart: bool = False
    ) -> Path | None:
        """Write an int8 copy (.npz), the input vectors (.vec), a page (.html) or an ONNX graph.

        An earlier file is kept as by `save`. `by_heart` allows a page that recites its corpus.
        """
        switches = arguments.switch("force", force), arguments.switch("by_heart", by_heart)
        return export_model(self.data, arguments.path(path), *switches)

    def sample(
        self, seed: str = "", *, warn: Warn | None = None, **options: Unpack[SampleKeywords]
    ) -> str:
        """Write one text that opens with `seed`. The options are the flags of `rnncli sample`."""
        if options.get("count") not in (None, 1):
            raise UsageError("sample() writes one text. For several, call samples().")
        return self.samples(seed, warn=warn, **options)[0].text

    @expected
    def samples(
        self, seed: str = "", *, warn: Warn | None = None, **options: Unpack[SampleKeywords]
    ) -> list[Sample]:
        """Write `count` texts, or the `beam` likeliest, each with its log probability."""
        return list(generate.collect(self.stream([seed], warn=warn, **options)))

    def stream(
        self,
        seeds: Iterable[str],
        *,
        warn: Warn | None = None,
        **options: Unpack[SampleKeywords],
    ) -> Iterator[str | End]:
        """Yield samples for each seed as they are written: pieces of text, then an `End`."""
        settings = SampleOptions.of(options)
        settings.refuse("writing text; call next_tokens()", "next")
        seeds, warn = arguments.texts(seeds), arguments.warn(warn)
        return quietly(generate.generate(self.data, seeds, settings, warn))

    @expected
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

    def score(
        self,
        text: str,
        *,
        context: str = "",
        line_end: bool = True,
        precision: Precision | None = None,
        label: str | None = None,
        warn: Warn | None = None,
        cache: bool | None = None,
    ) -> LineScore:
        """Score `text` and a line end after it. The result has the fields of `eval --per-line`.

        `context` is read first, and is not scored. With `line_end=False`, the text is a fragment.
        `label` is a style that the model has learnt.
        """
        return self._scored(
            LOSS, [text], context, line_end, precision, label, warn, cache
        ).line_scores()[0]

    def score_all(
        self,
        texts: Iterable[str],
        *,
        context: str = "",
        line_end: bool = True,
        precision: Precision | None = None,
        label: str | None = None,
        warn: Warn | None = None,
        cache: bool | None = None,
    ) -> list[LineScore]:
        """Score each text by itself, as `score` does, but all in one batch."""
        return self._scored(
            LOSS, texts, context, line_end, precision, label, warn, cache
        ).line_scores()

    def score_tokens(
        self,
        text: str,
        *,
        context: str = "",
        line_end: bool = True,
        precision: Precision | None = None,
        label: str | None = None,
        warn: Warn | None = None,
        cache: bool | None = None,
    ) -> list[TokenScore]:
        """Score each token of `text` and a line end after it, as `eval --per-token` does."""
        scored = self._scored(DETAIL, [text], context, line_end, precision, label, warn, cache)
        return TokenScores(scored.parts()[0].token_scores(self.data), self.data)

    def score_words(
        self,
        text: str,
        *,
        context: str = "",
        line_end: bool = True,
        precision: Precision | None = None,
        label: str | None = None,
        warn: Warn | None = None,
        cache: bool | None = None,
    ) -> list[WordScore]:
        """Score each word of `text` and a line end after it, as `eval --per-word` does."""
        scored = self._scored(
            with_boundary(LOSS), [text], context, line_end, precision, label, warn, cache
        )
        return record_words(scored.parts()[0], self.data.vocabulary)

    @expected
    def _scored(
        self,
        kind: np.dtype,
        texts: Iterable[str],
        context: str,
        line_end: bool,
        precision: str | None,
        label: str | None,
        warn: Warn | None,
        cache: bool | None,
    ) -> ScoredRecords:
        given: Row = {"context": valid_text(context), "precision": precision, "label": label}
        options = ScorerOptions.of(
            given | {"cache": cache, "no_line_end": not arguments.switch("line_end", line_end)}
        )
        scorer = Scorer(models_of(self.data, options)[0], kind, options, arguments.warn(warn))
        scored = scorer.texts(list(map(Text.of, arguments.texts(texts))))
        scorer.warn_of_unknown()
        return scored

    @expected
    def evaluate(
        self,
        files: Files,
        *,
        encoding: str = DEFAULT_ENCODING,
        adapt: bool | None = None,
        label_column: str | None = None,
        threads: int | None = None,
        format: FormatName | None = None,
        field: str | None = None,
        skip_bad: bool = False,
        encoding_errors: EncodingErrors = "strict",
        header_row: bool | None = None,
        label_names: str | None = None,
        sentence_column: str | None = None,
        precision: Precision | None = None,
        min_probability: float | None = None,
        label_separator: str | None = None,
        label: str | None = None,
        warn: Warn | None = None,
        cache: bool | None = None,
    ) -> Summary | LabelSummary:
        """Measure how well the model does on files, and return the fields of `eval --json`.

        With `adapt`, a copy of a language model learns from the text that it has scored. A tagger
        or a classifier reads labelled files like those that it was trained on.
        """
        given = {k: v for k, v in locals().items() if k not in ("self", "files", "warn")}
        given["adapt"] = adapt or None
        if self.data.task != "lm":
            labeller, inputs = self._graded(files, given, warn)
            return grading.grade(labeller, grading.grade_each(labeller, inputs))
        options = SummaryOptions.of(given, "a language model")
        found = summarize(self.data, Inputs(files, options, arguments.warn(warn)), options)
        return found[None][0][1].summary()

    @expected
    def evaluate_groups(
        self,
        files: Files,
        group_by: str,
        *,
        warn: Warn | None = None,
        **keywords: Unpack[TableKeywords],
    ) -> dict[Any, Summary]:
        """Return a summary for each value of the key or column `group_by`."""
        options = SummaryOptions.of({**keywords, "group_by": group_by})
        options.refuse("evaluate_groups(). Call it on each model", "against")
        found = summarize(self.data, Inputs(files, options, arguments.warn(warn)), options)
        return {as_python(group): totals.summary() for group, [(_, totals)] in found.items()}

    @expected
    def score_table(
        self,
        files: Files,
        *fields: str,
        per_word: bool = False,
        per_token: bool = False,
        warn: Warn | None = None,
        **keywords: Unpack[TableKeywords],
    ) -> list[Row]:
        """Score the `fields` of each record, and return the objects that `eval --json` writes.

        With `sentence_column`, each row is a word, and is scored in the context of its sentence.
        """
        if fields and keywords.get("field"):
            raise UsageError("Give the fields as arguments or as field=, but not both.")
        given = {"per_line": True, "per_word": per_word, "per_token": per_token}
        options = RowOptions.of({**keywords, **given, "field": fields or keywords.get("field")})
        inputs = Inputs(files, options, arguments.warn(warn))
        return as_objects(score_files(models_of(self.data, options), inputs, options))

    @expected
    def select(
        self,
        files: Files,
        *,
        keep_best: int | str | None = None,
        keep_worst: int | str | None = None,
        keep_below: float | None = None,
        keep_above: float | None = None,
        group_by: str | None = None,
        add_score: str | None = None,
        weight: float | None = None,
        warn: Warn | None = None,
        max_repeated: float | None = None,
        **keywords: Unpack[TableKeywords],
    ) -> list[Row]:
        """Return the records that `eval`'s filters keep. A plain line is `{"text": line}`."""
        counts = {"keep_best": keep_best, "keep_worst": keep_worst}
        given: Row = {name: str(count) for name, count in counts.items() if count is not None}
        given |= {"keep_below": keep_below, "keep_above": keep_above, "group_by": group_by}
        given["max_repeated"] = max_repeated
        options = FilterOptions.of({**keywords, **given, "add_score": add_score, "weight": weight})
        inputs = Inputs(files, options, arguments.warn(warn))
        return as_objects(keep(models_of(self.data, options), inputs, options))

    @expected
    def states(self, text: str, *, precision: Precision | None = None) -> Array:
        """Return the top layer's state after each token of `text`, as an array of shape (T, H)."""
        self.data.require_language_model("states()")
        return states(self.data.as_run(PredictOptions.of({"precision": precision}).precision), text)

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
        """Tag or classify one text. The answer has the fields of `label --json`."""
        given = {"min_probability": min_probability, "top_k": top_k, "explain": explain}
        labeller = Labeller(self.data, LabelOptions.of({**given, "precision": precision}))
        return labeller.label([Text.of(text)], arguments.warn(warn))[0]

    @expected
    def label_table(
        self,
        files: Files,
        sentence_column: str | None = None,
        *,
        field: str | None = None,
        warn: Warn | None = None,
        **keywords: Any,
    ) -> list[Row]:
        """Label each record, and return the objects of `label --json`.

        With `sentence_column`, each row is a word, and gets its tag.
        """
        options = LabelOptions.of({**keywords, "sentence_column": sentence_column, "field": field})
        inputs = Inputs(files, options, arguments.warn(warn))
        return as_objects(
            label_files(Labeller(self.data, options), inputs, OutputOptions(json=True))
        )

    @expected
    def errors(
        self, files: Files, *, warn: Warn | None = None, **keywords: Unpack[GradeKeywords]
    ) -> list[Mistake]:
        """Return each wrong example or entity in labelled files, with the surest first."""
        return grading.mistakes(*self._graded(files, dict(keywords), warn))

    @expected
    def confusion(
        self, files: Files, *, warn: Warn | None = None, **keywords: Unpack[GradeKeywords]
    ) -> list[Confusion]:
        """Return how often each true label got each answer. A pair that never occurs has no row."""
        return grading.confusion(*self._graded(files, dict(keywords), warn))

    def _graded(self, files: Files, given: Row, warn: Warn | None) -> tuple[Labeller, Inputs]:
        options = GradeOptions.for_model(self.data, given)
        return options.labeller(self.data), Inputs(files, options, arguments.warn(warn))

    @expected
    def correct(self, text: str, **options: Unpack[CorrectKeywords]) -> Corrected:
        """Correct a text, as `rnncli correct` does. The result has its `text` and the `edits`."""
        corrector = Corrector(self.data, CorrectOptions.of(options), measures_gains=True)
        return corrector.correct([valid_text(text)])[0]

    @expected
    def trace(self, text: str, labels: Sequence[str] = (), *, warn: Warn | None = None) -> Trace:
        """Run the forward and the backward pass over `text`, and return each step's numbers.

        `labels` are a tagger's targets, as a list or with spaces between, or a classifier's one.
        """
        if isinstance(labels, str):
            labels = labels_in(self.data, labels)
        found = trace(self.data, text, list(arguments.texts(labels)), arguments.warn(warn))
        return replace(found, draw=partial(_trace_as_html, found, self.data))

    @expected
    def similar(self, token: str, count: int = 10) -> list[tuple[str, float]]:
        """Return the tokens nearest to `token` in the input weights, each with its cosine."""
        if not isinstance(count, int) or count < 1:
            raise UsageError(f"count must be a whole number from 1, not {count!r:.40}.")
        return similar(self.data, token, count)


def _trace_as_html(trace: Trace, model: ModelData) -> str:
    return display.notebook.as_html(lambda s: display.unrolled.trace_tables(trace, model, s.width))
