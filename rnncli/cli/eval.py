import math
from dataclasses import dataclass
from typing import Any

import click

from rnncli import api, limits
from rnncli.api import Model
from rnncli.cli import flags, output
from rnncli.cli.scores import LineWriter, ScoreOutput, TokenWriter, with_scores
from rnncli.errors import UsageError
from rnncli.inference import metrics
from rnncli.inference.predictor import BEST, DETAIL, LOSS, TOP
from rnncli.inference.score import Scored
from rnncli.inference.tagging import Labeller
from rnncli.options import TextOptions, TrainOptions, flag
from rnncli.store import atomic
from rnncli.text.labelled import read_examples
from rnncli.text.read import Source

LINE_FLAGS = "per_line", "ids", "field", "keep_below"
LINES = "Lines (each implies --per-line)"
MANY_UNKNOWN = 0.05  # of the tokens


@dataclass(frozen=True)
class Request:
    """What to score, and in what form."""

    per_token: bool
    per_line: bool
    json: bool
    header: bool
    html: str | None
    force: bool
    ids: bool
    field: str | None
    keep_below: float | None
    adapt: bool
    label_column: str | None
    text_column: str | None

    def __post_init__(self) -> None:
        if self.keep_below is not None and not math.isfinite(self.keep_below):
            raise UsageError("--keep-below must be a finite number.")
        flags.exclusive(vars(self), "adapt", *LINE_FLAGS)
        flags.exclusive(vars(self), "html", *LINE_FLAGS)
        flags.exclusive(vars(self), "field", "ids")
        flags.exclusive(vars(self), "keep_below", "per_token", "header", "json")
        if not self.per_token:  # whose rows are TSV, even from JSON Lines
            flags.exclusive(vars(self), "field", "header")

    def given(self, *names: str) -> list[str]:
        """Which of these flags were typed. A value of 0 counts."""
        values = vars(self)
        return [flag(n) for n in names if values[n] is not None and values[n] is not False]

    @property
    def output(self) -> ScoreOutput:
        return ScoreOutput(self.json, self.header)


@flags.command(
    "eval",
    "rnncli eval test.txt",
    'rnncli eval --text "韓信將兵" --per-token',
    "rnncli eval lines.txt --per-line | sort -g -k6",
    "rnncli eval web.jsonl --field text --keep-below 3 > clean.jsonl",
    "rnncli eval essay.txt --html essay.html",
)
@click.argument("files", nargs=-1, metavar="[FILE]...")
@flags.model("Input")
@flags.option("--text", type=flags.TEXT, help="Score this, in place of files.", group="Input")
@flags.declared(TextOptions, "encoding", group="Input")
@flags.switch("--per-token", help="A row for each token.", group="Output")
@flags.switch("--per-line", help="A row for each line, scored by itself.", group="Output")
@flags.as_json("Output")
@flags.header("Output")
@flags.option(
    "--html",
    metavar="FILE",
    help="Also write a page, coloured by each token's loss.",
    group="Output",
)
@flags.force("Output")
@flags.switch("--ids", help="Each line opens with an id.", group=LINES)
@flags.option(
    "--field",
    metavar="NAME",
    type=flags.TEXT,
    help="Score this field of JSON Lines.",
    group=LINES,
)
@flags.option(
    "--keep-below",
    metavar="BITS",
    type=float,
    help="Print only the lines under BITS a character.",
    group=LINES,
)
@flags.switch("--adapt", help="Learn from the text once it is scored.", group="More")
@flags.declared(TrainOptions, "label_column", "text_column", group="More")
def command(
    files: tuple[str, ...],
    path: str,
    text: str | None,
    encoding: str | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Score how well a model predicts text files or standard input.

    A tagger or a classifier is graded on labelled files like those it was trained on.
    """
    request = Request(json=as_json, **given)
    example = 'rnncli eval test.txt, or rnncli eval --text "韓信將兵"'
    sources = flags.sources(files, encoding, example, text)
    model = api.load(path)
    if request.given("label_column", "text_column") and model.data.task != "classify":
        raise UsageError("--label-column and --text-column need a classifier.")
    if model.data.labels:
        _grade(model, sources, request)
    elif request.given(*LINE_FLAGS):
        _score_lines(model, sources, request)
    else:
        if request.html is not None:
            atomic.check_destination(request.html, [path, *(source.path for source in sources)])
        _score_files(model, sources, request)


def _score_files(model: Model, sources: list[Source], request: Request) -> None:
    tokens, report = TokenWriter(model.data, request.output), None
    kind = DETAIL if request.per_token else BEST
    if request.html is not None:
        from rnncli.display.report import Report

        report, kind = Report(model.data), TOP

    def watch(part: Scored) -> None:
        if report:
            report.add(part)
        if request.per_token:
            tokens.write(part.token_scores(model.data))

    totals = model.read(sources, kind, request.adapt, watch)
    summary, baseline = totals.summary(), totals.summary(baseline=True)
    if report and request.html is not None:
        _save_page(request.html, report.page(summary, baseline), summary.tokens, request.force)
    if request.per_token:
        tokens.close()
    else:
        request.output.summary(summary, baseline)
    _warn_of_unknown(summary.unknown, summary.tokens)


def _save_page(path: str, page: str, tokens: int, force: bool) -> None:
    flags.save(path, lambda file: file.write(page.encode()), force)
    if tokens > limits.REPORT_TOKENS:
        output.say(f"Wrote {path}, with only the first {limits.REPORT_TOKENS:,} tokens.")
    else:
        output.say(f"Wrote {path}.")


def _score_lines(model: Model, sources: list[Source], request: Request) -> None:
    tokens, lines = TokenWriter(model.data, request.output), LineWriter(request.output)
    kind, bar = DETAIL if request.per_token else LOSS, request.keep_below
    unknown = total = 0
    for group in model.score_lines(sources, kind, request.ids, request.field):
        scored = [(record, part.line_score()) for record, part in group]
        if request.per_token:
            for record, part in group:  # a field's line ends are all on its record's line
                rows = (row._replace(line=record.line) for row in part.token_scores(model.data))
                tokens.write(rows, key=record.id)
        elif bar is not None:
            kept = (record.raw for record, score in scored if score.bits_per_char < bar)
            output.write("".join(line + "\n" for line in kept))
        elif request.field is not None:
            output.write("".join(with_scores(record, score) + "\n" for record, score in scored))
        else:
            lines.write(scored)
        unknown += sum(score.unknown for _, score in scored)
        total += sum(score.tokens for _, score in scored)
    tokens.close()
    _warn_of_unknown(unknown, total)


def _warn_of_unknown(unknown: int, tokens: int) -> None:
    if unknown > MANY_UNKNOWN * tokens:
        output.say(
            f"{unknown:,} of {tokens:,} tokens are unknown to the model, which flatters the loss "
            "and the perplexity. Compare texts by bits_per_char."
        )


def _grade(model: Model, sources: list[Source], request: Request) -> None:
    task, labeller = model.data.task, Labeller(model.data)
    for name in request.given(*LINE_FLAGS, "adapt", "html"):
        model.data.require_language_model(name)
    if request.per_token and task == "classify":
        model.data.require_language_model("--per-token")
    examples = read_examples(sources, task, request.label_column, request.text_column)
    evaluated = metrics.evaluate(labeller, examples)
    if request.per_token:
        tokens = TokenWriter(model.data, request.output)
        for sentence in evaluated:
            tokens.write(metrics.token_scores(labeller, sentence), tags=sentence.example.labels)
        tokens.close()
    else:
        request.output.label_summary(metrics.summarize(labeller, evaluated), labeller.bio)
