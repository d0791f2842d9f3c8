"""The part of `rnncli eval` that grades a tagger or a classifier."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rnncli import keys
from rnncli.cli import output
from rnncli.labelling import grading
from rnncli.labelling.labeller import Labeller
from rnncli.model_data import ModelData
from rnncli.options import OutputOptions
from rnncli.reading.inputs import Inputs
from rnncli.scoring.eval_options import EvalOptions
from rnncli.serialize import to_csv, to_tsv

if TYPE_CHECKING:
    from rnncli.display.streaming_table import StreamingTable


def print_grades(model: ModelData, inputs: Inputs, options: EvalOptions) -> None:
    """Print how well a tagger or a classifier labels the files."""
    labeller = Labeller(model, options.threads, min_probability=options.min_probability)
    if options.per_token:
        _print_tokens(labeller, inputs, options.style)
    elif options.errors:
        _print_mistakes(labeller, inputs, options.style)
    elif options.confusion:
        _print_confusion(labeller, inputs, options.style)
    else:
        _print_summary(labeller, inputs, options)


def _print_tokens(labeller: Labeller, inputs: Inputs, style: OutputOptions) -> None:
    table: StreamingTable | output.RowWriter = output.RowWriter(style)
    if output.draws(style):
        from rnncli.display import score_tables

        table = score_tables.tokens(output.screen(), labeller.model)
    for graded in grading.grade_each(labeller, inputs):
        pairs = zip(grading.token_scores(labeller, graded), graded.example.labels, strict=True)
        table.write(keys.pick(score, keys.TOKEN_SCORE) | {"tag": tag} for score, tag in pairs)
    table.close()


def _print_mistakes(labeller: Labeller, inputs: Inputs, style: OutputOptions) -> None:
    found = grading.mistakes(labeller, inputs)
    names = keys.MISTAKE + ("sentence",) * (labeller.model.task == "tag")
    if output.draws(style):
        from rnncli.display import labels

        labels.print_mistakes(output.screen(), found)
    else:
        _write(found, names, style)
    if not found:
        output.notify("There are no wrong answers.")


def _print_confusion(labeller: Labeller, inputs: Inputs, style: OutputOptions) -> None:
    cells = grading.confusion(labeller, inputs)
    if not output.draws(style):
        _write(cells, keys.CONFUSION, style)
    elif cells:
        from rnncli.display.labels import confusion

        screen = output.screen()
        screen.print(confusion(cells, screen.width))
    if not cells:
        output.notify("There are no answers to count.")


def _print_summary(labeller: Labeller, inputs: Inputs, options: EvalOptions) -> None:
    summary, style = grading.grade(labeller, inputs), options.style
    has_threshold = options.min_probability is not None
    overall = keys.pick(summary, keys.LABEL_SUMMARY)
    more = keys.pick(
        summary, keys.MULTI_LABEL_SUMMARY * labeller.multi_label + ("coverage",) * has_threshold
    )
    each = [keys.pick(label, keys.LABEL_ROW) for label in summary.labels]
    if output.draws(style):
        from rnncli.display import labels

        output.screen().print(labels.summary(summary, labeller, has_threshold))
    elif style.json:
        output.RowWriter(style).write([overall | {"labels": each} | more])
    elif style.csv:  # one table, whose first row is for all the labels together
        empty = dict.fromkeys([*overall, *keys.LABEL_ROW, *more])
        output.RowWriter(style).write(empty | row for row in [overall | more, *each])
    else:  # two tables, each with a header of its own
        output.RowWriter(style).write([overall | more])
        output.RowWriter(style).write(each)


def _write(rows: Sequence[object], names: Sequence[str], style: OutputOptions) -> None:
    """Write a table. It has its header even without rows, so that a program can still read it."""
    if rows:
        output.RowWriter(style).write(keys.pick(row, names) for row in rows)
    elif style.csv or (style.header and not style.json):
        output.write((to_csv if style.csv else to_tsv)(names) + "\n")
