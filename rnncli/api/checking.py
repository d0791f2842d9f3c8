"""The methods of `Model` that show where a tagger or a classifier goes wrong."""

from typing import Unpack

from rnncli.api.keywords import ReadKeywords
from rnncli.api.tables import Tables
from rnncli.errors import expected
from rnncli.labelling import grading
from rnncli.labelling.grading import Confusion, Mistake
from rnncli.labelling.labeller import Labeller
from rnncli.options import Precision
from rnncli.predictor import quiet
from rnncli.reading.inputs import Files, Inputs
from rnncli.scoring.eval_options import EvalOptions


class GradeKeywords(ReadKeywords, total=False):
    """The keywords of `Model.errors` and `Model.confusion`. See `EvalOptions`."""

    min_probability: float | None
    threads: int | None
    precision: Precision | None


class Checking(Tables):
    """The part of a `Model` that does what `eval --errors` and `eval --confusion` do."""

    @expected
    @quiet
    def errors(self, files: Files, **keywords: Unpack[GradeKeywords]) -> list[Mistake]:
        """Return each wrong example or entity in labelled files, with the surest first."""
        return grading.mistakes(*self._graded(files, EvalOptions.of({**keywords, "errors": True})))

    @expected
    @quiet
    def confusion(self, files: Files, **keywords: Unpack[GradeKeywords]) -> list[Confusion]:
        """Return how often each true label got each answer. A pair that never occurs has no row."""
        options = EvalOptions.of({**keywords, "confusion": True})
        return grading.confusion(*self._graded(files, options))

    def _graded(self, files: Files, options: EvalOptions) -> tuple[Labeller, Inputs]:
        options.check_model(self.data.task, self.data.require_language_model)
        model = self._at(options.precision)
        labeller = Labeller(model, options.threads, min_probability=options.min_probability)
        return labeller, Inputs(files, options, warn=lambda notice: None)
