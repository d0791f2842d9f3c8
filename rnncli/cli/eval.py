import json
import math
from collections.abc import Iterable, Iterator
from typing import Any

import click

from rnncli import api, limits
from rnncli.api import Model
from rnncli.cli import options, output
from rnncli.errors import UsageError
from rnncli.inference import grade
from rnncli.inference.label import Labeller
from rnncli.inference.score import LineScore, Scored, TokenScore
from rnncli.inference.windows import BEST, DETAIL, LOSS, TOP
from rnncli.options import TextOptions, TrainOptions, flag
from rnncli.store import atomic
from rnncli.text.labelled import read_examples
from rnncli.text.read import Source
from rnncli.text.records import Record

LINE_FLAGS = "per_line", "ids", "field", "keep_below"
MANY_UNKNOWN = 0.05  # of the tokens


@options.command(
    "eval",
    "rnncli eval test.txt",
    'rnncli eval --text "韓信將兵" --per-token',
    "rnncli eval lines.txt --per-line | sort -g -k6",
    "rnncli eval web.jsonl --field text --keep-below 3 > clean.jsonl",
    "rnncli eval essay.txt --html essay.html",
)
@click.argument("files", nargs=-1, metavar="[FILE]...")
@options.model("Input")
@options.option("--text", type=options.TEXT, help="Score this, in place of files.", group="Input")
@options.declared(TextOptions, "encoding", group="Input")
@options.switch("--per-token", help="A row for each token.", group="Output")
@options.switch("--per-line", help="A row for each line, scored by itself.", group="Output")
@options.as_json("Output")
@options.header("Output")
@options.option(
    "--html",
    metavar="FILE",
    help="Also write a page, coloured by each token's loss.",
    group="Output",
)
@options.force("Output")
@options.switch(
    "--ids", help="Each line opens with an id.", group="Lines (each implies --per-line)"
)
@options.option(
    "--field",
    metavar="NAME",
    type=options.TEXT,
    help="Score this field of JSON Lines.",
    group="Lines (each implies --per-line)",
)
@options.option(
    "--keep-below",
    metavar="BITS",
    type=float,
    help="Print only the lines under BITS a character.",
    group="Lines (each implies --per-line)",
)
@options.switch("--adapt", help="Learn from the text once it is scored.", group="More")
@options.declared(TrainOptions, "label_column", "text_column", group="More")
def command(
    files: tuple[str, ...], path: str, text: str | None, encoding: str | None, **flags: Any
) -> None:
    """Score text files, or standard input: how well does the model predict them?

    A tagger or a classifier is graded on labelled files like those it was trained on.
    """
    flags["json"] = flags.pop("as_json")
    _check(flags)
    example = 'rnncli eval test.txt, or rnncli eval --text "韓信將兵"'
    sources = options.sources(files, encoding, example, text)
    model = api.load(path)
    if model.data.labels:
        _labelled(model, sources, flags)
    elif any(flags[name] is not None for name in ("label_column", "text_column")):
        raise UsageError("--label-column and --text-column need a classifier.")
    elif any(flags[name] is not None and flags[name] is not False for name in LINE_FLAGS):
        _by_line(model, sources, flags)
    else:
        if flags["html"] is not None:
            atomic.check_destination(flags["html"], [path, *(source.path for source in sources)])
        _whole(model, sources, flags)


def _check(flags: dict[str, Any]) -> None:
    if flags["keep_below"] is not None and not math.isfinite(flags["keep_below"]):
        raise UsageError("--keep-below must be a finite number.")
    options.exclusive(flags, "adapt", *LINE_FLAGS)
    options.exclusive(flags, "html", *LINE_FLAGS)
    options.exclusive(flags, "field", "ids", "header")
    options.exclusive(flags, "keep_below", "per_token", "header", "json")


def _drawn(flags: dict[str, Any]) -> bool:
    return output.on_terminal() and not flags["json"]


class TokenWriter:
    """Rows of --per-token: drawn on a terminal, and otherwise TSV or JSON."""

    def __init__(self, model: Model, flags: dict[str, Any]) -> None:
        self._rows, self._table, data = (
            output.Rows(flags["json"], flags["header"]),
            None,
            model.data,
        )
        if _drawn(flags):
            from rnncli.display.scores import TokenRows
            from rnncli.display.style import hottest

            wide = data.vocabulary.tokenizer.level != "char"
            self._table = TokenRows(
                output.screen(), hottest(data.shape.outputs), wide, bool(data.labels)
            )

    def write(self, rows: Iterable[tuple[TokenScore, str]], key: str | None = None) -> None:
        """Each row comes with its tag, or an empty string."""
        if self._table:
            self._table.add(rows)
        else:
            self._rows.write(
                _keyed(key, row._asdict() | ({"tag": tag} if tag else {})) for row, tag in rows
            )

    def close(self) -> None:
        if self._table:
            self._table.close()


def _keyed(key: str | None, row: dict[str, Any]) -> dict[str, Any]:
    return row if key is None else {"id": key} | row


def _whole(model: Model, sources: list[Source], flags: dict[str, Any]) -> None:
    report, tokens = None, TokenWriter(model, flags) if flags["per_token"] else None
    if flags["html"] is not None:
        from rnncli.display.report import Report

        report = Report(model.data)

    def watch(part: Scored) -> None:
        if report:
            report.add(part)
        if tokens:
            tokens.write((row, "") for row in part.token_scores(model.data))

    totals = model.read(
        sources, TOP if report else DETAIL if tokens else BEST, flags["adapt"], watch
    )
    summary, baseline = totals.summary(), totals.summary(baseline=True)
    if report:
        page = report.page(summary, baseline).encode()
        options.save(flags["html"], lambda file: file.write(page), flags["force"])
        cut = f", with only the first {limits.REPORT_TOKENS:,} tokens" * (
            summary.tokens > limits.REPORT_TOKENS
        )
        output.say(f"Wrote {flags['html']}{cut}.")
    if tokens:
        tokens.close()
    elif _drawn(flags):
        from rnncli.display import scores

        output.screen().print(scores.summary(summary, baseline))
    elif flags["json"]:
        output.Rows(as_json=True).write([summary._asdict() | {"baseline_loss": baseline.loss}])
    else:
        output.Rows(False, flags["header"]).write([summary._asdict()])
        output.say(
            f"loss {summary.loss:.3f}; guessing from frequencies alone gives {baseline.loss:.3f}."
        )
    _warn_of_unknown(summary.unknown, summary.tokens)


def _by_line(model: Model, sources: list[Source], flags: dict[str, Any]) -> None:
    tokens, rows = (
        TokenWriter(model, flags) if flags["per_token"] else None,
        output.Rows(flags["json"], flags["header"]),
    )
    unknown = total = 0
    for group in model.score_lines(
        sources, DETAIL if tokens else LOSS, flags["ids"], flags["field"]
    ):
        scored = [(record, part.line_score()) for record, part in group]
        if tokens:
            for record, part in group:
                found = part.token_scores(model.data)
                tokens.write(((row._replace(line=record.line), "") for row in found), record.id)
        elif flags["keep_below"] is not None:
            output.write(
                "".join(
                    r.raw + "\n" for r, score in scored if score.bits_per_char < flags["keep_below"]
                )
            )
        elif flags["field"] is not None:
            output.write("".join(_with_scores(record, score) + "\n" for record, score in scored))
        elif _drawn(flags):
            from rnncli.display.scores import LINE_HEADER, line_row

            lines = [LINE_HEADER] * (not total) + [
                line_row(score, record.id) for record, score in scored
            ]
            output.screen().print(*lines, sep="\n", no_wrap=True, overflow="ellipsis")
        else:
            rows.write(_keyed(record.id, score._asdict()) for record, score in scored)
        unknown += sum(score.unknown for _, score in scored)
        total += sum(score.tokens for _, score in scored)
    if tokens:
        tokens.close()
    _warn_of_unknown(unknown, total)


def _with_scores(record: Record, score: LineScore) -> str:
    """The record's own text is kept, so that no number is rounded and no key is moved."""
    line, scores = record.raw.strip(" \t\ufeff"), score._asdict()
    del scores["text"]
    if '"rnncli"' in line and "rnncli" in (whole := json.loads(line)):  # it was scored before
        return output.to_json(whole | {"rnncli": scores})
    return f'{line[:-1]}, "rnncli": {output.to_json(scores)}}}'


def _warn_of_unknown(unknown: int, tokens: int) -> None:
    if unknown > MANY_UNKNOWN * tokens:
        output.say(
            f"{unknown:,} of {tokens:,} tokens are unknown to the model, which flatters the loss "
            "and the perplexity. Compare texts by bits_per_char."
        )


def _labelled(model: Model, sources: list[Source], flags: dict[str, Any]) -> None:
    task, labeller = model.data.task, Labeller(model.data)
    for name in (*LINE_FLAGS, "adapt", "html", *["per_token"] * (task == "classify")):
        if flags[name] is not None and flags[name] is not False:
            model.data.require_language_model(flag(name))
    examples = read_examples(sources, task, flags["label_column"], flags["text_column"])
    graded: Iterator[grade.Graded] = grade.grade(labeller, examples)
    if flags["per_token"]:
        tokens = TokenWriter(model, flags)
        for sentence in graded:
            tokens.write(grade.token_scores(labeller, sentence))
        tokens.close()
        return
    summary = grade.summarize(labeller, graded)
    fields = summary._asdict() | {"labels": [row._asdict() for row in summary.labels]}
    if _drawn(flags):
        from rnncli.display.scores import label_summary

        output.screen().print(label_summary(summary, labeller.bio))
    elif flags["json"]:
        output.Rows(as_json=True).write([fields])
    else:
        labels = fields.pop("labels")
        output.Rows(False, flags["header"]).write([fields])
        output.Rows(False, flags["header"]).write(labels)
