"""`rnncli eval`: choose one of four jobs, and show what it yields."""

import sys
import time
from functools import partial
from typing import Any

import click

from rnncli import display
from rnncli.cli import flags, output
from rnncli.cli.shards import Outputs, recipe_of
from rnncli.errors import UsageError
from rnncli.formats.inputs import Inputs
from rnncli.formats.source import common_mode
from rnncli.formats.writer import Results
from rnncli.labelling import grading
from rnncli.labelling.grading import GradeOptions
from rnncli.model_data import ModelData
from rnncli.options import OutputOptions, flag
from rnncli.predictor import is_faster_in_int8
from rnncli.scoring.filtering import KEEPS, FilterOptions, NearTheCut, keep
from rnncli.scoring.rows import RowOptions, score_files
from rnncli.scoring.scorer import OnScored, models_of
from rnncli.scoring.summary import SummaryOptions, summarize, summary_rows
from rnncli.store import atomic
from rnncli.store.npz import load_model

LONG_SECONDS = 60  # a filter that takes longer than this mentions int8
TRIAL_SECONDS = 3  # before this, start-up would make any filter look slow


@flags.command(
    "eval",
    "rnncli eval test.txt",
    'rnncli eval --text "韓信將兵" --per-token',
    "rnncli eval sentences.txt --per-line --per-word",
    "rnncli eval web.jsonl --keep-best 30% > clean.jsonl",
    "rnncli eval crawl/ --keep-below 3 -o clean/",
    "rnncli eval mixed.txt -m english.npz --against french.npz --per-line",
    "rnncli eval essay.txt --html essay.html",
    "rnncli eval test.csv -m classifier.npz --errors",
    basics=("path", "text", "field", "per_line", "per_word", "keep_best", "json"),
)
@click.argument("files", nargs=-1, metavar="[FILE]...")
@flags.model("Input")
@flags.option("--text", type=flags.TEXT, help="Score this text instead of files.", group="Input")
@flags.declared(SummaryOptions, RowOptions, FilterOptions, GradeOptions, but=("multi_label",))
@flags.option(
    "--html",
    metavar="FILE",
    help="Also write a web page, in which each token is coloured by its loss.",
    group="Output",
)
@flags.results("Output")
@flags.option(
    "--rejected", metavar="PATH", help="Write what a filter drops here, as -o does.", group="Output"
)
@flags.output("json", "header", "csv", "force", group="Output")
def command(
    files: tuple[str, ...],
    path: str,
    text: str | None,
    html: str | None,
    target: str | None,
    rejected: str | None,
    style: OutputOptions,
    **given: Any,
) -> None:
    """Score how well a model predicts text files or standard input.

    A tagger or a classifier is graded on labelled files like those it was trained on.
    """
    sources = flags.sources(files, 'rnncli eval test.txt, or rnncli eval --text "韓信將兵"', text)
    model = load_model(path)
    options = _job(model, {name: value for name, value in given.items() if value not in (None, ())})
    inputs, report = Inputs(sources, options, output.notify, output.status.show_share), None
    if rejected is not None and not isinstance(options, FilterOptions):
        raise UsageError("--rejected needs a filter, such as --keep-below.")
    if target is not None and (html or not isinstance(options, FilterOptions | RowOptions)):
        raise UsageError("-o needs a filter, or rows such as --per-line gives, and no --html.")
    atomic.check_standard_output(inputs.paths)
    if html is not None:
        model.require_language_model("--html")
        options.refuse("--html", "against")
        if isinstance(options, FilterOptions) or (
            isinstance(options, RowOptions) and options.stands_alone
        ):
            raise UsageError(
                "--html does not go with a filter, or with a row for each line or record."
            )
        atomic.check_destination(html, [path, *inputs.paths])
        report = display.report.HtmlReport(model)

    match options:
        case SummaryOptions():
            _summarize(model, inputs, options, style, report.add if report else None)
        case RowOptions() if target is not None:
            models = models_of(model, options)
            job = partial(score_files, models, options=options)
            Outputs(inputs, target, None, style).write(job, recipe_of(models, options, style))
        case RowOptions():
            _score(model, inputs, options, style, report.add if report else None)
        case FilterOptions():
            _filter(model, inputs, options, style, target, rejected)
        case GradeOptions():
            _grade(model, inputs, options, style)

    if report and html is not None:
        output.save(html, report.page().encode(), style.force, common_mode(inputs.paths))
        shown = len(report.tokens)
        cut = f", with only the first {shown:,} tokens" if shown < report.totals.tokens else ""
        output.notify(f"Wrote {html}{cut}.")


def _job(
    model: ModelData, given: dict[str, Any]
) -> SummaryOptions | RowOptions | FilterOptions | GradeOptions:
    """The one place that chooses the job. Its options refuse the flags of the other jobs."""
    fields = given.get("field", ())
    if model.task != "lm":
        if fields[1:]:
            raise UsageError("A tagger or a classifier takes only one --field.")
        return GradeOptions.for_model(model, given | {"field": fields[0] if fields else None})
    for name in given.keys() & {"errors", "confusion", "min_probability"}:
        raise UsageError(f"{flag(name)} does not go with a language model.")
    for name in (name for name in KEEPS if name in given):
        return FilterOptions.of(given, flag(name))
    if "summary" in given:
        return SummaryOptions.of(given, "--summary")
    wants_rows = given.keys() & {"per_line", "per_word", "per_token", "ids", "sentence_column"}
    has_records = given.keys() & {"field", "label_column"} or given.get("format", "text") != "text"
    if wants_rows or fields[1:] or (has_records and "group_by" not in given):
        return RowOptions.of(given, "scores for each line. It needs --keep-best or --keep-worst")
    return SummaryOptions.of(given, "a summary. It needs --keep-best or --keep-worst")


def _summarize(
    model: ModelData,
    inputs: Inputs,
    options: SummaryOptions,
    style: OutputOptions,
    on_scored: OnScored | None,
) -> None:
    found = summarize(model, inputs, options, on_scored)
    rows = summary_rows(found, options, baseline=style.json)
    output.show_rows(
        rows, style, lambda screen: display.score_tables.summaries(screen, found, rows)
    )
    if not (output.draws(style) or style.json or options.given("against", "group_by")):
        guess = found[None][0][1].summary(baseline=True).loss
        output.notify(
            f"loss {rows[0]['loss']:.3f}; a guess that ignores the context gets {guess:.3f}."
        )


def _score(
    model: ModelData,
    inputs: Inputs,
    options: RowOptions,
    style: OutputOptions,
    on_scored: OnScored | None,
) -> None:
    def draw(screen: Any, batches: Any) -> None:
        if options.per_token:
            display.score_tables.tokens(screen, batches, model)
        elif options.per_word:
            display.score_tables.words(screen, batches)
        else:
            display.score_tables.lines(screen, batches, [model.path, *options.against])

    output.show(score_files(models_of(model, options), inputs, options, on_scored), style, draw)


def _filter(
    model: ModelData,
    inputs: Inputs,
    options: FilterOptions,
    style: OutputOptions,
    target: str | None,
    rejected: str | None,
) -> None:
    style.refuse(flag(options.given(*KEEPS)[0]), "json", "header", "csv")
    began, can_advise = time.monotonic(), options.precision is None and is_faster_in_int8(model)

    def show_progress(stage: str, share: float | None) -> None:
        nonlocal can_advise
        seconds = time.monotonic() - began
        if can_advise and seconds >= TRIAL_SECONDS and seconds / (share or 1) > LONG_SECONDS:
            can_advise = False
            output.notify(
                "This filter takes over a minute. With --precision int8 it runs faster, "
                "and keeps almost the same lines."
            )
        output.status.show_share(stage, share, logs=True)

    inputs.progress, near = show_progress, NearTheCut() if sys.stderr.isatty() else None
    models = models_of(model, options)
    job = partial(keep, models, options=options, near=near)
    if target is None and rejected is None:
        output.show(job(inputs), style)
    else:
        recipe = recipe_of(models, options)
        Outputs(inputs, target, rejected, style).write(job, recipe, options.ranks)
    if near and near.kept + near.dropped:
        display.score_tables.near_the_cut(display.style.Screen(sys.stderr), near)


def _grade(model: ModelData, inputs: Inputs, options: GradeOptions, style: OutputOptions) -> None:
    labeller = options.labeller(model)
    if options.per_token:
        each = grading.grade_each(labeller, inputs)
        results = (Results(list(grading.token_rows(labeller, one))) for one in each)
        output.show(
            results, style, lambda screen, rows: display.score_tables.tokens(screen, rows, model)
        )
    elif options.errors:
        found = grading.mistakes(labeller, inputs)
        names = grading.Mistake._fields[: None if model.task == "tag" else -1]
        rows = [dict(zip(names, mistake, strict=False)) for mistake in found]
        output.show_rows(
            rows, style, lambda screen: display.labels.print_mistakes(screen, found), names
        )
        if not found:
            output.notify("There are no wrong answers.")
    elif options.confusion:
        cells = grading.confusion(labeller, inputs)
        rows, names = [cell._asdict() for cell in cells], grading.Confusion._fields
        output.show_rows(
            rows,
            style,
            lambda screen: display.labels.confusion(cells, screen.width) if cells else None,
            names,
        )
        if not cells:
            output.notify("There are no answers to count.")
    else:
        grades = grading.grade(labeller, grading.grade_each(labeller, inputs))
        has_threshold = options.min_probability is not None
        tables = grading.grade_tables(grades, labeller.multi_label, has_threshold, style)
        output.show(
            map(Results, tables),
            style,
            lambda screen, _: screen.print(display.labels.summary(grades, labeller, has_threshold)),
        )
