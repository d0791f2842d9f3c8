"""How `eval` writes its scores: drawn on a terminal, and otherwise as TSV or JSON."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

from rnncli import keys
from rnncli.cli import output
from rnncli.inference.metrics import LabelSummary
from rnncli.inference.score import LineScore, Summary, TokenScore
from rnncli.model_data import ModelData
from rnncli.text.records import Record


@dataclass(frozen=True)
class ScoreOutput:
    as_json: bool
    header: bool

    @property
    def drawn(self) -> bool:
        return output.on_terminal() and not self.as_json

    def rows(self) -> output.Rows:
        return output.Rows(self.as_json, self.header)

    def summary(self, summary: Summary, baseline: Summary) -> None:
        if self.drawn:
            from rnncli.display import scores

            output.screen().print(scores.summary(summary, baseline))
        elif self.as_json:
            self.rows().write([keys.pick(summary, keys.SUMMARY) | {"baseline_loss": baseline.loss}])
        else:
            self.rows().write([keys.pick(summary, keys.SUMMARY)])
            output.say(
                f"loss {summary.loss:.3f}; "
                f"guessing from frequencies alone gives {baseline.loss:.3f}."
            )

    def label_summary(self, summary: LabelSummary, spans: bool) -> None:
        fields = keys.pick(summary, keys.LABEL_SUMMARY)
        labels = [keys.pick(row, keys.LABEL_ROW) for row in summary.labels]
        if self.drawn:
            from rnncli.display import scores

            output.screen().print(scores.label_summary(summary, spans))
        elif self.as_json:
            self.rows().write([fields | {"labels": labels}])
        else:
            self.rows().write([fields])
            self.rows().write(labels)


class TokenWriter:
    """The rows of --per-token."""

    def __init__(self, model: ModelData, form: ScoreOutput) -> None:
        self._rows, self._table = form.rows(), None
        if form.drawn:
            from rnncli.display.scores import TokenRows
            from rnncli.display.style import hottest

            wide, top = model.vocabulary.tokenizer.level != "char", hottest(model.config.outputs)
            self._table = TokenRows(output.screen(), top, wide, bool(model.labels))

    def write(
        self, scores: Iterable[TokenScore], key: str | None = None, tags: Sequence[str] = ()
    ) -> None:
        """`key` is the id of the tokens' line, and `tags` are a tagger's right answers."""
        rows = zip(scores, tags or repeat(""), strict=False)
        if self._table:
            self._table.add(rows)
        else:
            self._rows.write(_fields(score, key, tag) for score, tag in rows)

    def close(self) -> None:
        if self._table:
            self._table.close()


class LineWriter:
    """The rows of --per-line."""

    def __init__(self, form: ScoreOutput) -> None:
        self._rows, self._drawn, self._begun = form.rows(), form.drawn, False

    def write(self, scored: Iterable[tuple[Record, LineScore]]) -> None:
        if not self._drawn:
            self._rows.write(_fields(score, record.id) for record, score in scored)
            return
        from rnncli.display.scores import LINE_HEADER, line_row

        lines = [] if self._begun else [LINE_HEADER]
        lines += [line_row(score, record.id) for record, score in scored]
        output.screen().print(*lines, sep="\n", no_wrap=True, overflow="ellipsis")
        self._begun = True


def _fields(score: TokenScore | LineScore, key: str | None, tag: str = "") -> dict[str, Any]:
    fields = {} if key is None else {"id": key}
    fields |= keys.pick(
        score, keys.LINE_SCORE if isinstance(score, LineScore) else keys.TOKEN_SCORE
    )
    return fields | {"tag": tag} if tag else fields


def with_scores(record: Record, score: LineScore) -> str:
    """A record of JSON Lines, with its own text kept, so that no number is rounded."""
    line, scores = record.raw.strip(" \t\ufeff"), keys.pick(score, keys.LINE_SCORE)
    del scores["text"]
    if '"rnncli"' in line and "rnncli" in (whole := json.loads(line)):  # it was scored before
        return output.to_json(whole | {"rnncli": scores})
    return f'{line[:-1]}, "rnncli": {output.to_json(scores)}}}'
