"""`rnncli eval`: measure how well a model predicts text or labels."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from rnncli import keys
from rnncli.cli import flags, output, shell
from rnncli.errors import RnncliError
from rnncli.inference.scoring import evaluate
from rnncli.inference.scoring.evaluate import OnScored
from rnncli.inference.scoring.scores import Scored
from rnncli.inference.scoring.totals import Totals
from rnncli.model_data import KINDS, ModelData
from rnncli.options import FilePath
from rnncli.options.eval_options import EvalOptions
from rnncli.reading.cleanup import clean, typed
from rnncli.reading.inputs import Inputs
from rnncli.reading.record import Record
from rnncli.reading.writer import RecordWriter
from rnncli.serialize import Row
from rnncli.store import atomic
from rnncli.store.npz import load_model
from rnncli.wording import counted

if TYPE_CHECKING:
    from rnncli.display.streaming_table import StreamingTable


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
    sources = flags.sources(files, example, text)
    paths = [_last_model(path), *options.against]
    model = load_model(paths[0])
    options.check_model(model.task, model.require_language_model)
    if model.task == "lm":
        options.check_records()
    models = [model, *map(_load_rival, options.against)]
    inputs = Inputs(sources, options, output.notify)
    if options.splits_lines or options.scores_each_line:
        atomic.check_standard_output(inputs.paths)
    if options.context and not (options.against or options.filters):
        context = model.vocabulary.tokenizer.split(clean(typed(options.context)))
        if warning := model.vocabulary.warning(context):
            output.notify(f"--context: {warning}")

    with _watching(model, [*paths, *inputs.paths], options) as on_scored:
        if model.task != "lm":
            _print_grades(model, inputs, options)
        elif options.filters:
            _print_kept_lines(models, inputs, options)
        elif options.per_token:
            _print_tokens(model, inputs, options, on_scored)
        elif options.per_word:
            _print_words(model, inputs, options, on_scored)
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
    names = [*keys.LINE_SCORE, *(keys.COMPARISON if options.against else ())]
    records = RecordWriter([name for name in names if name != "text"], options.json)
    table = _table(options, "lines", paths)
    for group, line_scores in evaluate.score_lines(models, inputs, options, on_scored):
        rows = []
        for record, scores in zip(group.records, line_scores, strict=True):
            row = keys.pick(scores[0], keys.LINE_SCORE) if scores else dict.fromkeys(names)
            if scores[1:]:
                best, margin = evaluate.compare(scores)
                row |= {"best": paths[best], "margin": margin}
            rows.append(_id_of(record) | row)
        if group.file.holds_results:
            output.check_style(options.style, group.file)
            output.write_records(records.with_results(group, rows))
        else:
            table.write(rows)


def _print_tokens(
    model: ModelData, inputs: Inputs, options: EvalOptions, on_scored: OnScored
) -> None:
    table = _table(options, "tokens", model)
    for record, scores in evaluate.score_tokens(model, inputs, options, on_scored):
        table.write(_id_of(record) | keys.pick(score, keys.TOKEN_SCORE) for score in scores)
    table.close()


def _print_words(
    model: ModelData, inputs: Inputs, options: EvalOptions, on_scored: OnScored
) -> None:
    table, lacks_spaces = _table(options, "words"), False
    for record, scores in evaluate.score_words(model, inputs, options, on_scored):
        table.write(_id_of(record) | keys.pick(score, keys.WORD_SCORE) for score in scores)
        lacks_spaces = lacks_spaces or evaluate.lacks_spaces(scores)
    table.close()
    if lacks_spaces:
        output.notify(
            "--per-word finds words by the spaces between them. For text without spaces, such as "
            "Chinese, use --per-token, or split both the corpus and this text into words first."
        )


def _print_kept_lines(models: Sequence[ModelData], inputs: Inputs, options: EvalOptions) -> None:
    from rnncli.inference.scoring.filtering import filter_lines

    def show_progress(count: int) -> None:
        share = "" if inputs.share_done is None else f", {inputs.share_done:.0%} of the input"
        output.status.show(f"Scored {counted(count, options.record_noun)}{share}")

    writer = RecordWriter()
    for group in filter_lines(models, inputs, options, show_progress):
        output.write_records(writer.unchanged(group))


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


def _print_grades(model: ModelData, inputs: Inputs, options: EvalOptions) -> None:
    """Print how well a tagger or a classifier labels the files."""
    from rnncli.inference.labelling import metrics
    from rnncli.inference.labelling.labeller import Labeller

    labeller = Labeller(model, options.threads)
    if options.per_token:
        table = _table(options, "tokens", model)
        for graded in metrics.grade_each(labeller, inputs):
            pairs = zip(metrics.token_scores(labeller, graded), graded.example.labels, strict=True)
            table.write(keys.pick(score, keys.TOKEN_SCORE) | {"tag": tag} for score, tag in pairs)
        table.close()
        return
    summary = metrics.grade(labeller, inputs)
    overall = keys.pick(summary, keys.LABEL_SUMMARY)
    labels = [keys.pick(label, keys.LABEL_ROW) for label in summary.labels]
    if output.draws(options.style):
        from rnncli.display import score_tables

        output.screen().print(score_tables.label_summary(summary, labeller.marks_spans))
    elif options.json:
        output.RowWriter(options.style).write([overall | {"labels": labels}])
    elif options.csv:  # one table, whose first row is for all the labels together
        empty = dict.fromkeys([*overall, *keys.LABEL_ROW])
        output.RowWriter(options.style).write(empty | row for row in [overall, *labels])
    else:  # two tables, each with a header of its own
        output.RowWriter(options.style).write([overall])
        output.RowWriter(options.style).write(labels)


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
    if unknown > MANY_UNKNOWN * tokens and not options.against:
        effect = "so the text looks more likely than it is. To compare texts, use bits_per_char"
        if options.per_word:
            effect = "so the surprisal of their words is not reliable"
        elif options.per_token:
            effect = "so their losses are only those of <UNK>"
        output.notify(f"{unknown:,} of {tokens:,} tokens are unknown to the model, {effect}.")


def _table(options: EvalOptions, name: str, *details: Any) -> "StreamingTable | output.RowWriter":
    """Where rows go: to the table of that name on a terminal, and otherwise to TSV or JSON."""
    if not output.draws(options.style):
        return output.RowWriter(options.style)
    from rnncli.display import score_tables

    table: StreamingTable = getattr(score_tables, name)(output.screen(), *details)
    return table


def _id_of(record: Record | None) -> Row:
    return {} if record is None or record.id is None else {"id": record.id}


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
