"""`rnncli label`: tag or classify raw text."""

from collections.abc import Iterable
from typing import Any

import click

from rnncli import keys
from rnncli.cli import flags, output
from rnncli.inference.labelling import table_rows
from rnncli.inference.labelling.labeller import Classified, Labeller, Tagged
from rnncli.inference.precision import at_precision
from rnncli.options import LABEL_OPTIONS, OutputOptions
from rnncli.options.label_options import LabelOptions
from rnncli.reading.inputs import Inputs
from rnncli.reading.record import Record
from rnncli.reading.writer import RecordWriter
from rnncli.serialize import Row
from rnncli.store import atomic
from rnncli.store.npz import load_model


@flags.command(
    "label",
    "rnncli label sentences.txt -m tagger.npz",
    "rnncli label reviews.csv --field text > labelled.csv",
    'echo "韓信將兵，多多益善。" | rnncli label --json',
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
    labeller = Labeller(model, options.threads, options.pretokenized)
    sources = flags.sources(files, 'rnncli label --text "韓信將兵"', text)
    inputs = Inputs(sources, options, output.notify)
    atomic.check_standard_output(inputs.paths)
    if options.sentence_column is not None:
        writer = RecordWriter(table_rows.RESULTS, style.json)
        for group, results in table_rows.tag_rows(labeller, inputs):
            output.check_style(style, group.file)
            output.write_records(writer.with_results(group, results))
        return
    is_tagger = model.task == "tag"
    names = [*keys.TAGGED, "entities"] if is_tagger else keys.CLASSIFIED
    writer = RecordWriter([name for name in names if name != "text"], style.json)
    table = output.RowWriter(style)
    for group, answers in labeller.label_files(inputs):
        if group.file.holds_results:
            output.check_style(style, group.file)
            output.write_records(writer.with_results(group, map(_row, answers)))
        elif style.json:
            pairs = zip(group.records, answers, strict=True)
            table.write(_row(answer) | _id_of(record) for record, answer in pairs)
        elif output.draws(style):
            _draw(group.records, answers, labeller)
        else:
            for record, answer in zip(group.records, answers, strict=True):
                _write_plain(table, answer, record, style.csv)


def _draw(
    records: Iterable[Record], answers: Iterable[Tagged | Classified], labeller: Labeller
) -> None:
    from rnncli.display import tables

    labels, screen = labeller.model.labels, output.screen()
    for record, answer in zip(records, answers, strict=True):
        if record.id:
            screen.print(tables.record_id(record.id))
        if isinstance(answer, Classified):
            screen.print(tables.classified(answer, labels))
        else:
            screen.print(tables.tagged(answer, labels, labeller.marks_spans))


def _row(labelled: Tagged | Classified) -> Row:
    """Return a tagger's or a classifier's answer for one line, as `label --json` gives it."""
    if isinstance(labelled, Classified):
        return keys.pick(labelled, keys.CLASSIFIED)
    entities = [keys.pick(entity, keys.ENTITY) for entity in labelled.entities]
    return keys.pick(labelled, keys.TAGGED) | {"entities": entities}


def _write_plain(
    table: output.RowWriter, answer: Tagged | Classified, record: Record, is_csv: bool
) -> None:
    """Write a row for a class, or one for each tag. Except in CSV, a blank row follows tags."""
    if isinstance(answer, Classified):
        table.write([keys.pick(answer, ("label", "probability", "text")) | _id_of(record)])
        return
    column = ({"line": record.line} if is_csv else {}) | _id_of(record)
    pairs = zip(answer.tokens, answer.tags, strict=True)
    table.write({"token": token, "tag": tag, **column} for token, tag in pairs)
    if not is_csv:
        output.write("\n")


def _id_of(record: Record) -> Row:
    return {} if record.id is None else {"id": record.id}
