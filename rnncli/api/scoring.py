"""The methods of `Model` that score texts and files."""

from collections.abc import Iterable

import numpy as np

from rnncli.api import arguments
from rnncli.api.tables import Tables
from rnncli.errors import expected
from rnncli.labelling.grading import LabelSummary, grade
from rnncli.labelling.labeller import Labeller
from rnncli.nn.functional import Array
from rnncli.options import DEFAULT_ENCODING, EncodingErrors, FormatName, Precision
from rnncli.predictor import DETAIL, LOSS, quiet
from rnncli.reading.inputs import Files, Inputs
from rnncli.reading.record import Record
from rnncli.scoring.boundary import with_boundary
from rnncli.scoring.eval_options import EvalOptions
from rnncli.scoring.evaluate import summarize
from rnncli.scoring.scorer import Scorer
from rnncli.scoring.scores import LineScore, ScoredRecords, TokenScore
from rnncli.scoring.totals import Summary
from rnncli.scoring.words import WordScore, record_words
from rnncli.styles import for_scoring, in_style
from rnncli.vectors import states


class Scoring(Tables):
    """The part of a `Model` that `rnncli eval` is built on."""

    def score(
        self,
        text: str,
        *,
        context: str = "",
        line_end: bool = True,
        precision: Precision | None = None,
        label: str | None = None,
    ) -> LineScore:
        """Score `text` and a line end after it. The result has the fields of `eval --per-line`.

        `context` is read first, and is not scored. With `line_end=False`, the text is a fragment.
        `label` is a style that the model has learnt.
        """
        return self.score_all(
            [text], context=context, line_end=line_end, precision=precision, label=label
        )[0]

    @expected
    @quiet
    def score_all(
        self,
        texts: Iterable[str],
        *,
        context: str = "",
        line_end: bool = True,
        precision: Precision | None = None,
        label: str | None = None,
    ) -> list[LineScore]:
        """Score each text by itself, as `score` does, but all in one batch."""
        records = [arguments.record(text) for text in arguments.texts(texts)]
        return self._scored(LOSS, records, context, line_end, precision, label).line_scores()

    @expected
    @quiet
    def score_tokens(
        self,
        text: str,
        *,
        context: str = "",
        line_end: bool = True,
        precision: Precision | None = None,
        label: str | None = None,
    ) -> list[TokenScore]:
        """Score each token of `text` and a line end after it, as `eval --per-token` does."""
        (scored,) = self._scored(
            DETAIL, [arguments.record(text)], context, line_end, precision, label
        ).parts()
        return list(scored.token_scores(self.data))

    @expected
    @quiet
    def score_words(
        self,
        text: str,
        *,
        context: str = "",
        line_end: bool = True,
        precision: Precision | None = None,
        label: str | None = None,
    ) -> list[WordScore]:
        """Score each word of `text` and a line end after it, as `eval --per-word` does."""
        record = arguments.record(text)
        (scored,) = self._scored(
            with_boundary(LOSS), [record], context, line_end, precision, label
        ).parts()
        return record_words(scored, self.data.vocabulary.tokenizer)

    def _scored(
        self,
        kind: np.dtype,
        records: list[Record],
        context: str,
        line_end: bool,
        precision: str | None,
        label: str | None,
    ) -> ScoredRecords:
        self.data.require_language_model("scoring text")
        model = in_style(self._at(precision), label)
        scorer = Scorer(model, kind, context, arguments.switch("line_end", line_end))
        return scorer.records(records)

    @expected
    @quiet
    def states(self, text: str, *, precision: Precision | None = None) -> Array:
        """Return the top layer's state after each token of `text`, as an array of shape (T, H)."""
        self.data.require_language_model("states()")
        return states(self._at(precision), text)

    @expected
    @quiet
    def evaluate(
        self,
        files: Files,
        *,
        encoding: str = DEFAULT_ENCODING,
        adapt: bool = False,
        label_column: str | None = None,
        text_column: str | None = None,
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
    ) -> Summary | LabelSummary:
        """Measure how well the model does on files, and return the fields of `eval --json`.

        A language model reads plain text, or records if `field` or `format` is given. With
        `adapt`, a copy of it learns from the text that it has scored. A tagger or a classifier
        reads labelled files like those that it was trained on.
        """
        columns = {"field": field, "text_column": text_column, "label_column": label_column}
        decoding = {
            "encoding": encoding,
            "encoding_errors": encoding_errors,
            "header_row": header_row,
        }
        others: dict[str, object] = {"adapt": adapt, "threads": threads, "format": format}
        others |= {"skip_bad": skip_bad, "label_names": label_names}
        others |= {"sentence_column": sentence_column, "label_separator": label_separator}
        others |= {"min_probability": min_probability, "label": label}
        options = EvalOptions.of({**columns, **decoding, **others})
        options.check_model(self.data.task, self.data.require_language_model)
        inputs = Inputs(files, options, warn=lambda notice: None)
        model = self._at(precision)
        if model.task == "lm":
            inputs = inputs.at_level(model.vocabulary.tokenizer.level)
            return summarize(for_scoring(model, options), inputs, options).summary()
        return grade(Labeller(model, threads, min_probability=options.min_probability), inputs)
