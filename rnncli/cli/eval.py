"""`rnncli eval`: measure how well a model predicts text or labels."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from rnncli import keys
from rnncli.cli import flags, output, shell
from rnncli.errors import RnncliError, counted
from rnncli.model_data import KINDS, ModelData
from rnncli.options import FilePath
from rnncli.predictor import at_precision, is_faster_in_int8
from rnncli.reading.cleanup import clean, typed
from rnncli.reading.inputs import Inputs
from rnncli.reading.writer import RecordWriter
from rnncli.scoring import evaluate, rows
from rnncli.scoring.eval_options import EvalOptions
from rnncli.scoring.evaluate import OnScored
from rnncli.scoring.scores import Scored
from rnncli.scoring.totals import Totals
from rnncli.serialize import Row
from rnncli.store import atomic
from rnncli.store.npz import load_model
from rnncli.styles import for_scoring

if TYPE_CHECKING:
    from rnncli.display.streaming_table import StreamingTable


LONG_SECONDS = 60  # a filter that takes longer than this mentions int8
TRIAL_SECONDS = 3  # before this, start-up would make any filter look slow


@flags.command(
    "eval",
    "rnncli eval test.txt",
    'rnncli eval --text "韓信將兵" --per-token',
    "rnncli eval sentences.txt --per-line --per-word",
    "rnncli eval web.jsonl --field text --keep-best 30% > clean.jsonl",
    "rnncli eval pairs.csv --field good --field bad",
    "rnncli eval essays.csv --field text --group-by author",
    "rnncli eval mixed.txt -m english.npz --against french.npz --per-line",
    "rnncli eval essay.txt --html essay.html",
    "rnncli eval test.csv -m classifier.npz --errors",
    basics=("path", "text", "field", "per_line", "per_word", "keep_best", "json"),
)
@click.argument("files", nargs=-1, metavar="[FILE]...")
@flags.model("Input", repeats=True)
@flags.option("--text", type=flags.TEXT, help="Score this text instead of files.", group="Input")
@flags.declared(EvalOptions, but=("multi_label",))
def command(files: tuple[str, ...], path: tuple[str, ...], text: str | None, **given: Any) -> None:
    """Score how well a model predicts text files or standard input.

    A tagger or a classifier is graded on labelled files like those it was trained on.
    """
    options = EvalOptions.of(given)
    example = 'rnncli eval test.txt, or rnncli eval --text "韓信將兵"'
    sources = flags.sources(files, example, text)
    paths = [_last_model(path), *options.against]
    model = at_precision(load_model(paths[0]), options.precision)
    options.check_model(model.task, model.require_language_model)
    if model.task == "lm":
        options.check_records()
        model = for_scoring(model, options)
    if options.text_fields[1:] and (options.filters or model.task != "lm"):
        output.notify("--field was given more than once, so only the last one is used.")
        options = replace(options, field=options.field[-1:])
    if options.adapt and options.precision == "int8":
        output.notify("--adapt always uses float32, so --precision int8 has no effect.")
    rivals = [at_precision(_load_rival(rival), options.precision) for rival in options.against]
    models = [model, *rivals]
    inputs = Inputs(sources, options, output.notify).at_level(model.vocabulary.tokenizer.level)
    if options.splits_lines or options.scores_each_line:
        atomic.check_standard_output(inputs.paths)
    if options.context and not (options.against or options.filters):
        context = model.vocabulary.tokenizer.split(clean(typed(options.context)))
        if warning := model.vocabulary.warning(context):
            output.notify(f"--context: {warning}")

    with _watching(model, [*paths, *inputs.paths], options) as on_scored:
        if model.task != "lm":
            from rnncli.cli.eval_labels import print_grades

            print_grades(model, inputs, options)
        elif options.filters:
            _print_kept_lines(models, inputs, options)
        elif options.sums_groups:
            _print_groups(models, paths, inputs, options, on_scored)
        elif options.per_token:
            _print_pieces(
                rows.token_rows(model, inputs, options, on_scored), _table(options, "tokens", model)
            )
        elif options.per_word and options.sentence_column is None:
            _print_pieces(
                rows.word_rows(model, inputs, options, on_scored), _table(options, "words")
            )
        elif options.scores_each_line:
            _print_lines(models, paths, inputs, options, on_scored)
        elif options.against:
            _print_comparison(models, paths, inputs, options)
        else:
            _print_summary(model, inputs, options, on_scored)


def _print_lines(
    models: Sequence[ModelData],
    paths: Sequence[str],
    inputs: Inputs,
    options: EvalOptions,
    on_scored: OnScored,
) -> None:
    """Print a row for each line, or write each record back with its scores."""
    records = RecordWriter(rows.result_names(options), options.json)
    table = _table(options, "lines", paths)
    for group, results in rows.record_rows(models, paths, inputs, options, on_scored):
        if group.file.holds_results:
            output.check_style(options.style, group.file)
            output.write_records(records.with_results(group, results))
        else:
            table.write(results)


def _print_pieces(
    pieces: Iterable[tuple[list[Row], Row]], table: "StreamingTable | output.RowWriter"
) -> None:
    """Print the rows of words or tokens, each with the other columns of its record."""
    for results, others in pieces:
        if isinstance(table, output.RowWriter):
            table.write(results, others)
        else:
            table.write(results)
    table.close()


def _print_groups(
    models: Sequence[ModelData],
    paths: Sequence[str],
    inputs: Inputs,
    options: EvalOptions,
    on_scored: OnScored,
) -> None:
    """Print a summary for each group, from each model."""
    again = inputs.again() if options.against else inputs
    totals = [evaluate.summarize_groups(models[0], inputs, options, on_scored)]
    totals += [evaluate.summarize_groups(rival, again, options) for rival in models[1:]]
    _table(options, "groups", totals[0], paths).write(
        _summary_row(groups[name], options)
        | ({"model": path} if options.against else {})
        | {"group": name}
        for name in totals[0]
        for path, groups in zip(paths, totals, strict=True)
    )


def _print_kept_lines(models: Sequence[ModelData], inputs: Inputs, options: EvalOptions) -> None:
    from rnncli.scoring.filtering import filter_lines

    began = time.monotonic()
    can_advise = options.precision is None and any(map(is_faster_in_int8, models))

    def show_progress(count: int) -> None:
        nonlocal can_advise
        if can_advise and _is_long(time.monotonic() - began, inputs.share_done):
            can_advise = False
            output.notify(
                "This filter takes over a minute. With --precision int8 it runs faster, "
                "and keeps almost the same lines."
            )
        share = "" if inputs.share_done is None else f", {inputs.share_done:.0%} of the input"
        output.status.show(f"Scored {counted(count, options.record_noun)}{share}")

    writer = RecordWriter()
    for group in filter_lines(models, inputs, options, show_progress):
        output.write_records(writer.unchanged(group))


def _is_long(seconds: float, share_done: float | None) -> bool:
    """Whether a whole job takes long. Of a pipe, only the time so far is known."""
    return seconds >= TRIAL_SECONDS and seconds / (share_done or 1) > LONG_SECONDS


def _print_summary(
    model: ModelData, inputs: Inputs, options: EvalOptions, on_scored: OnScored
) -> None:
    totals = evaluate.summarize(model, inputs, options, on_scored)
    summary, baseline = totals.summary(), totals.summary(baseline=True)
    if output.draws(options.style):
        from rnncli.display import score_tables

        output.screen().print(score_tables.summary(summary, baseline))
    else:
        output.RowWriter(options.style).write([_summary_row(totals, options)])
        if not options.json:
            guess = f"a guess that ignores the context gets {baseline.loss:.3f}"
            output.notify(f"loss {summary.loss:.3f}; {guess}.")


def _print_comparison(
    models: Sequence[ModelData], paths: Sequence[str], inputs: Inputs, options: EvalOptions
) -> None:
    """Print a summary for each model. Each reads the files for itself."""
    readings = [inputs, *[inputs.again()] * len(options.against)]
    totals = [evaluate.summarize(*pair, options) for pair in zip(models, readings, strict=True)]
    if output.draws(options.style):
        from rnncli.display import score_tables

        output.screen().print(score_tables.summaries(paths, [one.summary() for one in totals]))
    else:
        pairs = zip(totals, paths, strict=True)
        output.RowWriter(options.style).write(
            _summary_row(t, options) | {"model": p} for t, p in pairs
        )


@contextmanager
def _watching(
    model: ModelData, inputs: Sequence[FilePath], options: EvalOptions
) -> Iterator[OnScored]:
    """Follow what is scored. Afterwards, save any --html page and warn of unknown tokens."""
    report, unknown, tokens = None, 0, 0
    if options.html is not None:
        from rnncli.display.report import HtmlReport

        atomic.check_destination(options.html, inputs)
        report = HtmlReport(model)

    def on_scored(part: Scored) -> None:
        nonlocal unknown, tokens
        unknown, tokens = unknown + len(part.spelling), tokens + len(part.ids)
        if report:
            report.add(part)

    yield on_scored
    if report and options.html is not None:
        output.save(options.html, report.page().encode(), options.force)
        shown = len(report.tokens)
        cut = f", with only the first {shown:,} tokens" if shown < tokens else ""
        output.notify(f"Wrote {options.html}{cut}.")
    if not options.against:
        rows.warn_of_unknown(unknown, tokens, output.notify, options)


def _table(options: EvalOptions, name: str, *details: Any) -> "StreamingTable | output.RowWriter":
    """Where rows go: to the table of that name on a terminal, and otherwise to TSV or JSON."""
    if not output.draws(options.style):
        return output.RowWriter(options.style)
    from rnncli.display import score_tables

    table: StreamingTable = getattr(score_tables, name)(output.screen(), *details)
    return table


def _summary_row(totals: Totals, options: EvalOptions) -> Row:
    row = keys.pick(totals.summary(), keys.SUMMARY)
    return row | {"baseline_loss": totals.summary(baseline=True).loss} if options.json else row


def _load_rival(path: str) -> ModelData:
    model = load_model(path)
    if model.task != "lm":
        raise RnncliError(f"{path} is a {KINDS[model.task]}, and --against needs a language model.")
    return model


def _last_model(paths: Sequence[str]) -> str:
    """Return the last path that -m gave. If there were several, say how to compare them."""
    if len(paths) > 1:
        against = [word for path in paths[1:] for word in ("--against", path)]
        output.notify(f"-m was given more than once, so only {paths[-1]} is used.")
        flags_to_use = shell.join(["-m", paths[0], *against])
        output.notify(f"To compare the models, use: {flags_to_use}", wrap=False)
    return paths[-1]
