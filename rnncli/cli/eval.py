"""`rnncli eval`: measure how well a model predicts text or labels."""

from typing import TYPE_CHECKING, Any

import click

from rnncli import api
from rnncli.api import (
    LabelMetrics,
    LineScores,
    Passage,
    Result,
    TextMetrics,
    TokenScores,
    UnknownCount,
)
from rnncli.cli import flags, output
from rnncli.display import rows
from rnncli.display.write_back import RecordWriter, can_write_back, score_results
from rnncli.options import LINE_OPTIONS, EvalOptions

if TYPE_CHECKING:
    from rnncli.display.report import HtmlReport
    from rnncli.display.tables import LineTable, TokenTable

MANY_UNKNOWN = 0.05  # of the tokens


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
@flags.declared(EvalOptions)
def command(files: tuple[str, ...], path: str, text: str | None, **given: Any) -> None:
    """Score how well a model predicts text files or standard input.

    A tagger or a classifier is graded on labelled files like those it was trained on.
    """
    options = EvalOptions.of(given)
    example = 'rnncli eval test.txt, or rnncli eval --text "韓信將兵"'
    sources = flags.sources(files, options.encoding, example, text)
    model = api.load(path)
    results = model.evaluate_stream(sources, options, warn=output.notify)
    if options.html is not None:
        api.check_destination(options.html, [path, *(source.path for source in sources)])
    if options.per_token or options.reads_records or options.given(*LINE_OPTIONS):
        api.refuse_own_output(sources)
    printer = ResultPrinter(model, options)
    for result in results:
        printer.show(result)
    printer.close()


class ResultPrinter:
    """Shows the results of an evaluation: as tables on a terminal, or else as TSV or JSON."""

    def __init__(self, model: api.Model, options: EvalOptions) -> None:
        self._options = options
        self._draws = output.draws(options.json)
        self._writer = output.RowWriter(options.json, options.header)
        self._records = RecordWriter(options.json)
        self._unknown_count = UnknownCount(unknown=0, tokens=0)
        self._token_table: TokenTable | None = None
        self._line_table: LineTable | None = None
        self._report: HtmlReport | None = None
        if self._draws:
            from rnncli.display import tables

            self._token_table = tables.TokenTable(output.screen(), model.data)
            self._line_table = tables.LineTable(output.screen())
        if options.html is not None:
            from rnncli.display import report

            self._report = report.HtmlReport(model.data)

    def show(self, result: Result) -> None:
        """Print one result, or keep it for the HTML report or for `close`."""
        match result:
            case TokenScores():
                self._show_tokens(result)
            case LineScores():
                self._show_lines(result)
            case Passage() if self._report:
                self._report.add(result.scored)
            case TextMetrics():
                self._save_report(result)
                if not self._options.per_token:
                    self._show_text_metrics(result)
            case LabelMetrics():
                self._show_label_metrics(result)
            case UnknownCount():
                self._unknown_count = result

    def close(self) -> None:
        """Finish the table of tokens, and warn if the model did not know many of them."""
        if self._token_table:
            self._token_table.close()
        unknown, tokens = self._unknown_count.unknown, self._unknown_count.tokens
        if unknown > MANY_UNKNOWN * tokens:
            output.notify(
                f"{unknown:,} of {tokens:,} tokens are unknown to the model, which flatters the "
                "loss and the perplexity. Compare texts by bits_per_char."
            )

    def _show_tokens(self, result: TokenScores) -> None:
        if self._token_table:
            self._token_table.add(result.scores, result.tags)
        else:
            self._writer.write(rows.token_scores(result))

    def _show_lines(self, result: LineScores) -> None:
        if self._options.keep_below is not None:
            output.write(self._records.unchanged(record for record, _ in result.lines))
        elif can_write_back(result.lines[0][0]):
            results = [(record, score_results(score)) for record, score in result.lines]
            output.write("".join(self._records.with_results(*pair) for pair in results))
        else:
            lines = [(record, score) for record, score in result.lines if score]
            if self._line_table:
                self._line_table.add(lines)
            else:
                self._writer.write(rows.line_scores(lines))

    def _show_text_metrics(self, result: TextMetrics) -> None:
        summary, baseline = result.summary, result.baseline
        if self._draws:
            from rnncli.display import tables

            output.screen().print(tables.summary(summary, baseline))
        elif self._options.json:
            self._writer.write([rows.summary(summary, baseline)])
        else:
            self._writer.write([rows.summary(summary)])
            output.notify(
                f"loss {summary.loss:.3f}; "
                f"guessing from frequencies alone gives {baseline.loss:.3f}."
            )

    def _show_label_metrics(self, result: LabelMetrics) -> None:
        overall, labels = rows.label_summary(result.summary)
        if self._draws:
            from rnncli.display import tables

            output.screen().print(tables.label_summary(result.summary, result.spans))
        elif self._options.json:
            self._writer.write([overall | {"labels": labels}])
        else:  # two tables, each with a header of its own
            self._writer.write([overall])
            output.RowWriter(as_json=False, header=self._options.header).write(labels)

    def _save_report(self, result: TextMetrics) -> None:
        path = self._options.html
        if path is None or self._report is None:
            return
        page = self._report.page(result.summary, result.baseline)
        output.save(path, page.encode(), self._options.force)
        shown = len(self._report.tokens)
        if shown < result.summary.tokens:
            output.notify(f"Wrote {path}, with only the first {shown:,} tokens.")
        else:
            output.notify(f"Wrote {path}.")
