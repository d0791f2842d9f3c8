"""`rnncli label`: tag or classify raw text."""

from collections.abc import Iterable
from typing import Any

import click

from rnncli.cli import flags, output
from rnncli.labelling import rows, table_rows
from rnncli.labelling.label_options import LabelOptions
from rnncli.labelling.labeller import Answer, Labeller, Tagged
from rnncli.options import LABEL_OPTIONS, OutputOptions
from rnncli.predictor import at_precision
from rnncli.reading.formats.csv import CsvFile
from rnncli.reading.inputs import Inputs
from rnncli.reading.record import Record
from rnncli.reading.writer import RecordWriter
from rnncli.serialize import Row, flattened
from rnncli.store import atomic
from rnncli.store.npz import load_model


@flags.command(
    "label",
    "rnncli label sentences.txt -m tagger.npz",
    "rnncli label reviews.csv --field text > labelled.csv",
    'rnncli label --text "not bad at all" --explain --top-k 3',
    'echo "韓信將兵，多多益善。" | rnncli label --json',
    basics=("path", "text", "field", "json"),
)
@click.argument("files", nargs=-1, metavar="[FILE]...")
@flags.model("Input")
@flags.option("--text", type=flags.TEXT, help="Label this text instead of files.", group="Input")
@flags.declared(
    LabelOptions, but=tuple(name for name in LABEL_OPTIONS if name != "sentence_column")
)
@flags.output("json", "header", "csv")
def command(
    files: tuple[str, ...], path: str, text: str | None, style: OutputOptions, **given: Any
) -> None:
    """Tag or classify raw text, one sentence a line.

    With --field, each record of JSON or CSV is written back with its answer added.
    With --sentence-column, each row of a table is one word, and gets that word's tag.
    """
    options = LabelOptions.of(given)
    model = at_precision(load_model(path), options.precision)
    labeller = Labeller.of(model, options)
    sources = flags.sources(files, 'rnncli label --text "韓信將兵"', text)
    inputs = Inputs(sources, options, output.notify)
    atomic.check_standard_output(inputs.paths)
    if options.sentence_column is not None:
        writer = RecordWriter(table_rows.result_names(labeller), style.json)
        for group, results in table_rows.tag_rows(labeller, inputs, style.json):
            output.check_style(style, group.file)
            output.write_records(writer.with_results(group, results))
        return
    writer, table = RecordWriter(rows.result_names(labeller), style.json), output.RowWriter(style)
    for group, answers in labeller.label_files(inputs):
        pairs = zip(group.records, answers, strict=True)
        if group.file.holds_results:
            output.check_style(style, group.file)
            in_table = isinstance(group.file, CsvFile) and not style.json
            results = [rows.answer_row(a) | rows.extras(a, labeller, in_table) for a in answers]
            output.write_records(writer.with_results(group, results))
        elif style.json:
            table.write(
                rows.answer_row(answer) | _id_of(record) | rows.extras(answer, labeller, False)
                for record, answer in pairs
            )
        elif output.draws(style):
            _draw(pairs, labeller)
        else:
            for record, answer in pairs:
                _write_plain(table, answer, record, labeller, style.csv)


def _draw(pairs: Iterable[tuple[Record, Answer]], labeller: Labeller) -> None:
    from rnncli.display import labels

    screen = output.screen()
    for record, answer in pairs:
        if record.id:
            screen.print(labels.record_id(record.id))
        screen.print(labels.drawn(answer, labeller.model.labels, labeller.marks_spans))


def _write_plain(
    table: output.RowWriter, answer: Answer, record: Record, labeller: Labeller, is_csv: bool
) -> None:
    """Write a row for a class, or one for each tag. Except in CSV, a blank row follows tags."""
    if not isinstance(answer, Tagged):
        row = rows.answer_row(answer) | _id_of(record) | rows.extras(answer, labeller, True)
        del row["probabilities"]
        table.write([flattened(row)])
        return
    column = ({"line": record.line} if is_csv else {}) | _id_of(record)
    tops = [flattened({"top": rows.top_row(top, len(top))}) for top in answer.top]
    cells = zip(answer.tokens, answer.tags, tops or [{}] * len(answer.tags), strict=True)
    table.write({"token": token, "tag": tag, **column, **top} for token, tag, top in cells)
    if not is_csv:
        output.write("\n")


def _id_of(record: Record) -> Row:
    return {} if record.id is None else {"id": record.id}
