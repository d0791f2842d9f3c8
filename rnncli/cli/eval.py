"""`rnncli eval`: measure how well a model predicts text or labels."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import click

from rnncli import api
from rnncli.api import (
    FilterProgress,
    KeptLines,
    LabelMetrics,
    LineScores,
    Passage,
    Result,
    Selection,
    TextMetrics,
    TokenScores,
    UnknownCount,
    WordScores,
)
from rnncli.cli import flags, output, shell
from rnncli.display import describe, rows
from rnncli.display.status import StatusLine
from rnncli.display.write_back import RecordWriter, can_write_back, score_results
from rnncli.options.eval_options import LINE_OPTIONS, EvalOptions

if TYPE_CHECKING:
    from rnncli.display.report import HtmlReport
    from rnncli.display.score_tables import ComparisonTable, WordTable
    from rnncli.display.tables import LineTable, TokenTable

MANY_UNKNOWN = 0.05  # of the tokens


@flags.command(
    "eval",
    "rnncli eval test.txt",
    'rnncli eval --text "韓信將兵" --per-token',
    "rnncli eval sentences.txt --per-line --per-word",
    "rnncli eval web.jsonl --field text --keep-best 30% > clean.jsonl",
    "rnncli eval mixed.txt -m english.npz --against french.npz --per-line",
    "rnncli eval essay.txt --html essay.html",
)
@click.argument("files", nargs=-1, metavar="[FILE]...")
@flags.model("Input", repeats=True)
@flags.option("--text", type=flags.TEXT, help="Score this text instead of files.", group="Input")
@flags.declared(EvalOptions)
def command(files: tuple[str, ...], path: tuple[str, ...], text: str | None, **given: Any) -> None:
    """Score how well a model predicts text files or standard input.

    A tagger or a classifier is graded on labelled files like those it was trained on.
    """
    options = EvalOptions.of(given)
    example = 'rnncli eval test.txt, or rnncli eval --text "韓信將兵"'
    sources = flags.sources(files, options.encoding, example, text)
    model_path = _last_model(path)
    model = api.load(model_path)
    status = StatusLine()

    def warn(message: str) -> None:
        status.clear()
        output.notify(message)

    results = model.evaluate_stream(sources, options, warn)
    if options.html is not None:
        api.check_destination(options.html, [model_path, *(source.path for source in sources)])
    if options.splits_lines or options.reads_records or options.given(*LINE_OPTIONS):
        api.refuse_own_output(sources)
    if options.filters:
        _print_kept_lines(results, options, status)
        return
    printer = ResultPrinter(model, [model_path, *options.against], options)
    for result in results:
        printer.show(result)
    printer.close()


def _last_model(paths: Sequence[str]) -> str:
    """Return the last path that -m gave. If there were several, say how to compare them."""
    if len(paths) > 1:
        against = [word for path in paths[1:] for word in ("--against", path)]
        output.notify(f"-m was given more than once, so only {paths[-1]} is used.")
        flags_to_use = shell.join(["-m", paths[0], *against])
        output.notify(f"To compare the models, use: {flags_to_use}", wrap=False)
    return paths[-1]


def _print_kept_lines(results: Iterable[Result], options: EvalOptions, status: StatusLine) -> None:
    """Write the lines that a filter keeps to stdout, and its progress and outcome to stderr."""
    writer, noun = RecordWriter(), "record" if options.reads_records else "line"
    try:
        for result in results:
            match result:
                case FilterProgress():
                    status.show(describe.filter_progress(result, noun))
                case KeptLines():
                    if output.on_terminal():
                        status.clear()
                    output.write(writer.unchanged(result.records))
                case Selection():
                    status.clear()
                    if not result.kept:  # a table with no rows still has its header
                        output.write(writer.header(result.table))
                    output.notify(describe.selection(result, options, noun))
    finally:
        status.clear()


class ResultPrinter:
    """Shows the results of an evaluation: as tables on a terminal, or else as TSV or JSON."""

    def __init__(self, model: api.Model, paths: Sequence[str], options: EvalOptions) -> None:
        """`paths` names the model, and then those that it is compared with."""
        self._paths, self._options = paths, options
        self._draws = output.draws(options.json)
        self._writer = output.RowWriter(options.json, options.header)
        self._records = RecordWriter(options.json)
        self._unknown_count = UnknownCount(unknown=0, tokens=0)
        self._compared: list[TextMetrics] = []
        self._token_table: TokenTable | None = None
        self._word_table: WordTable | None = None
        self._line_table: LineTable | ComparisonTable | None = None
        self._report: HtmlReport | None = None
        if self._draws:
            from rnncli.display import score_tables, tables

            screen = output.screen()
            self._token_table = tables.TokenTable(screen, model.data)
            self._word_table = score_tables.WordTable(screen)
            self._line_table = tables.LineTable(screen)
            if options.against:
                self._line_table = score_tables.ComparisonTable(screen, paths)
        if options.html is not None:
            from rnncli.display import report

            self._report = report.HtmlReport(model.data)

    def show(self, result: Result) -> None:
        """Print one result, or keep it for the HTML report or for `close`."""
        match result:
            case TokenScores():
                self._show_tokens(result)
            case WordScores():
                self._show_words(result)
            case LineScores():
                self._show_lines(result)
            case Passage() if self._report:
                self._report.add(result.scored)
            case TextMetrics() if self._options.against:
                self._show_compared_metrics(result)
            case TextMetrics():
                self._save_report(result)
                if not self._options.splits_lines:
                    self._show_text_metrics(result)
            case LabelMetrics():
                self._show_label_metrics(result)
            case UnknownCount():
                self._unknown_count = result

    def close(self) -> None:
        """Finish any table of tokens or words, and warn if many tokens were unknown."""
        for table in self._token_table, self._word_table:
            if table:
                table.close()
        unknown, tokens = self._unknown_count.unknown, self._unknown_count.tokens
        if unknown > MANY_UNKNOWN * tokens:
            effect = "so the text looks more likely than it is. To compare texts, use bits_per_char"
            if self._options.per_word:
                effect = "so the surprisal of their words is not reliable"
            elif self._options.per_token:
                effect = "so their losses are only those of <UNK>"
            output.notify(f"{unknown:,} of {tokens:,} tokens are unknown to the model, {effect}.")

    def _show_tokens(self, result: TokenScores) -> None:
        if self._token_table:
            self._token_table.add(result.scores, result.tags)
        else:
            self._writer.write(rows.token_scores(result))

    def _show_words(self, result: WordScores) -> None:
        if self._word_table:
            self._word_table.add(result.scores)
        else:
            self._writer.write(rows.word_scores(result))

    def _show_lines(self, result: LineScores) -> None:
        lines, paths = result.lines, self._paths
        if can_write_back(lines[0].record):
            results = [(line.record, score_results(line, paths)) for line in lines]
            output.write("".join(self._records.with_results(*pair) for pair in results))
        elif self._line_table:
            self._line_table.add(lines)
        else:
            self._writer.write(rows.line_score(line, paths) for line in lines if line.score)

    def _show_compared_metrics(self, result: TextMetrics) -> None:
        self._compared.append(result)
        if not self._draws:
            row = rows.summary(result.summary, result.baseline if self._options.json else None)
            self._writer.write([row | {"model": self._paths[result.model]}])
        elif len(self._compared) == len(self._paths):
            from rnncli.display import score_tables

            summaries = [metrics.summary for metrics in self._compared]
            output.screen().print(score_tables.summaries(self._paths, summaries))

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
                f"a guess that ignores the context gets {baseline.loss:.3f}."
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
