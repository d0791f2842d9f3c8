"""The methods of `Model` that score texts and files."""

from collections.abc import Iterable, Iterator

from rnncli.api import arguments
from rnncli.errors import Warn, expected
from rnncli.inference.labelling.metrics import LabelSummary
from rnncli.inference.overflow import quiet, quietly
from rnncli.inference.predictor import DETAIL, LOSS, Predictor
from rnncli.inference.scoring.scorer import LineScore, Scored, Scorer, Summary, TokenScore
from rnncli.inference.scoring.words import BoundaryPredictor, WordScore, record_words, with_boundary
from rnncli.inference.vectors import states
from rnncli.model_data import ModelData
from rnncli.nn.functional import Array
from rnncli.options import DEFAULT_ENCODING, EncodingErrors, FormatName
from rnncli.options.eval_options import EvalOptions, SummaryOptions
from rnncli.reading.record import Record
from rnncli.reading.source import Files, check_readable, sources_of
from rnncli.tasks import TASKS
from rnncli.tasks.task import LabelMetrics, Result, TextMetrics


class Scoring:
    """The part of a `Model` that `rnncli eval` is built on."""

    data: ModelData

    def score(self, text: str, *, context: str = "", line_end: bool = True) -> LineScore:
        """Score `text` and a line end after it. The result has the fields of `eval --per-line`.

        `context` is read first, and is not scored. With `line_end=False`, the text is a fragment.
        """
        return self.score_all([text], context=context, line_end=line_end)[0]

    @expected
    @quiet
    def score_all(
        self, texts: Iterable[str], *, context: str = "", line_end: bool = True
    ) -> list[LineScore]:
        """Score each text by itself, as `score` does, but all in one batch."""
        records = [arguments.record(text) for text in arguments.texts(texts)]
        parts = self._scored(Predictor(self.data, kind=LOSS), records, context, line_end)
        return [part.line_score() for part in parts]

    @expected
    @quiet
    def score_tokens(
        self, text: str, *, context: str = "", line_end: bool = True
    ) -> list[TokenScore]:
        """Score each token of `text` and a line end after it, as `eval --per-token` does."""
        predictor = Predictor(self.data, kind=DETAIL)
        (scored,) = self._scored(predictor, [arguments.record(text)], context, line_end)
        return list(scored.token_scores(self.data))

    @expected
    @quiet
    def score_words(
        self, text: str, *, context: str = "", line_end: bool = True
    ) -> list[WordScore]:
        """Score each word of `text` and a line end after it, as `eval --per-word` does."""
        predictor = BoundaryPredictor(self.data, kind=with_boundary(LOSS))
        record = arguments.record(text)
        (scored,) = self._scored(predictor, [record], context, line_end)
        return record_words(record, scored, self.data.vocabulary.tokenizer)

    def _scored(
        self, predictor: Predictor, records: list[Record], context: str, line_end: bool
    ) -> list[Scored]:
        self.data.require_language_model("scoring text")
        return Scorer(predictor, context, arguments.switch("line_end", line_end)).records(records)

    @expected
    @quiet
    def states(self, text: str) -> Array:
        """Return the top layer's state after each token of `text`, as an array of shape (T, H)."""
        self.data.require_language_model("states()")
        return states(self.data, text)

    @expected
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
    ) -> Summary | LabelSummary:
        """Measure how well the model does on files, and return the fields of `eval --json`.

        A language model reads plain text, or records if `field` or `format` is given. With
        `adapt`, a copy of it learns from the text that it has scored. A tagger or a classifier
        reads labelled files like those that it was trained on.
        """
        options = SummaryOptions.of(
            {
                "encoding": encoding,
                "adapt": adapt,
                "label_column": label_column,
                "text_column": text_column,
                "threads": threads,
                "format": format,
                "field": field,
                "skip_bad": skip_bad,
                "encoding_errors": encoding_errors,
            }
        )
        return next(
            result.summary
            for result in self.evaluate_stream(files, options)
            if isinstance(result, TextMetrics | LabelMetrics)
        )

    def evaluate_stream(
        self, files: Files, options: EvalOptions, warn: Warn | None = None
    ) -> Iterator[Result]:
        """Evaluate the model on files, and yield the results that `options` ask for as they come.

        An option that does not suit this model is refused at once, and then a missing file is.
        """
        sources = sources_of(files, options.encoding, options.encoding_errors)
        results = TASKS[self.data.task].evaluate(self.data, sources, options, arguments.warn(warn))
        check_readable(sources)
        return quietly(results)
