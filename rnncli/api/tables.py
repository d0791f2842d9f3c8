"""The methods of `Model` that score whole tables, and keep their columns."""

import json
from typing import Any, Unpack

from rnncli.api.keywords import TableKeywords
from rnncli.errors import UsageError, expected
from rnncli.model_data import ModelData
from rnncli.options import PredictOptions
from rnncli.predictor import at_precision, quiet
from rnncli.reading.inputs import Files, Inputs
from rnncli.reading.record import Record
from rnncli.reading.record_file import KEY, Group
from rnncli.scoring import rows
from rnncli.scoring.eval_options import EvalOptions
from rnncli.scoring.evaluate import summarize_groups
from rnncli.scoring.filtering import filter_lines
from rnncli.scoring.totals import Summary
from rnncli.serialize import JsonText, Row, to_json, with_distinct_keys
from rnncli.styles import for_scoring


class Tables:
    """The part of a `Model` that does what `rnncli eval` does with records."""

    data: ModelData

    @expected
    @quiet
    def score_table(
        self,
        files: Files,
        *fields: str,
        per_word: bool = False,
        per_token: bool = False,
        **keywords: Unpack[TableKeywords],
    ) -> list[Row]:
        """Score the `fields` of each record, and return the objects that `eval --json` writes.

        With `sentence_column`, each row is a word, and is scored in the context of its sentence.
        """
        given = {"field": fields, "per_word": per_word, "per_token": per_token}
        given |= {"per_line": True, "json": True}
        model, options, inputs = self._open(files, given, keywords)
        if options.splits_lines and options.sentence_column is None:
            pieces = (rows.word_rows if per_word else rows.token_rows)(model, inputs, options)
            return [row | _decoded(own) for results, own in pieces for row in results]
        return [
            _as_object(group, record, row)
            for group, results in rows.record_rows([model], [], inputs, options)
            for record, row in zip(group.records, results, strict=True)
        ]

    @expected
    @quiet
    def evaluate_groups(
        self, files: Files, group_by: str, **keywords: Unpack[TableKeywords]
    ) -> dict[Any, Summary]:
        """Return a summary for each value of the key or column `group_by`."""
        model, options, inputs = self._open(files, {"group_by": group_by}, keywords)
        groups = summarize_groups(model, inputs, options)
        return {json.loads(to_json(name)): totals.summary() for name, totals in groups.items()}

    @expected
    @quiet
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
        **keywords: Unpack[TableKeywords],
    ) -> list[Row]:
        """Return the records that `eval`'s filters keep. A plain line is `{"text": line}`."""
        counts = {"keep_best": keep_best, "keep_worst": keep_worst}
        given: Row = {name: str(count) for name, count in counts.items() if count is not None}
        given |= {"keep_below": keep_below, "keep_above": keep_above, "group_by": group_by}
        given |= {"add_score": add_score, "weight": weight}
        model, options, inputs = self._open(files, given, keywords)
        if not options.filters or options.text_fields[1:]:
            raise UsageError("Give one field, and keep_best, keep_worst, keep_below or keep_above.")
        return [
            _decoded(with_distinct_keys(group.file.other_columns(record, [])))
            or {"text": record.given}
            for group in filter_lines([model], inputs, options, lambda count: None)
            for record in group.records
        ]

    def _open(
        self, files: Files, given: Row, keywords: TableKeywords
    ) -> tuple[ModelData, EvalOptions, Inputs]:
        self.data.require_language_model("scoring text")
        if given.get("field") and keywords.get("field"):
            raise UsageError("Give the fields as arguments or as field=, but not both.")
        options = EvalOptions.of({**given, **{k: v for k, v in keywords.items() if v is not None}})
        options.check_model(self.data.task, self.data.require_language_model)
        options.check_records()
        inputs = Inputs(files, options, warn=lambda notice: None)
        inputs = inputs.at_level(self.data.vocabulary.tokenizer.level)
        return for_scoring(self._at(options.precision), options), options, inputs

    def _at(self, precision: str | None) -> ModelData:
        """The model as the keyword `precision` asks for it."""
        return at_precision(self.data, PredictOptions.of({"precision": precision}).precision)


def _as_object(group: Group, record: Record, results: Row) -> Row:
    """A record with its results under `rnncli`, or just the results of a plain line."""
    if not group.file.holds_results:
        return results
    own = [(k, value) for k, value in group.file.other_columns(record, []) if k != KEY]
    scores = {name: value for name, value in results.items() if name != "text"}
    return _decoded(with_distinct_keys(own)) | {KEY: scores}


def _decoded(row: Row) -> Row:
    return {
        k: json.loads(value) if isinstance(value, JsonText) else value for k, value in row.items()
    }
