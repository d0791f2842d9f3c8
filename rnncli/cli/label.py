"""`rnncli label`: tag or classify raw text."""

from typing import Any

import click

from rnncli import api
from rnncli.cli import flags, output
from rnncli.display import rows
from rnncli.display.write_back import RecordWriter, can_write_back, label_results
from rnncli.options.label_options import LabelOptions


@flags.command(
    "label",
    "rnncli label sentences.txt -m tagger.npz",
    "rnncli label reviews.csv --field text > labelled.csv",
    'echo "韓信將兵，多多益善。" | rnncli label --json',
)
@click.argument("files", nargs=-1, metavar="[FILE]...")
@flags.model("Input")
@flags.option("--text", type=flags.TEXT, help="Label this text instead of files.", group="Input")
@flags.declared(LabelOptions, but="label_column")
@flags.as_json()
def command(
    files: tuple[str, ...], path: str, text: str | None, as_json: bool, **given: Any
) -> None:
    """Tag or classify raw text, one sentence a line.

    With --field, each record of JSON or CSV is written back with its answer added.
    """
    options = LabelOptions.of(given)
    model = api.load(path)
    model.require_labeller()  # the wrong model is reported before any fault in the input
    sources = flags.sources(files, options.encoding, 'rnncli label --text "韓信將兵"', text)
    api.refuse_own_output(sources)
    writer = RecordWriter(as_json)
    for records, answers, spans in model.label_stream(sources, options, warn=output.notify):
        if can_write_back(records[0]):
            for record, answer in zip(records, answers, strict=True):
                output.write(writer.with_results(record, label_results(answer, record, as_json)))
        elif as_json:
            output.RowWriter(as_json).write(map(rows.answer, answers))
        elif output.on_terminal():
            from rnncli.display import tables

            lines = [tables.labelled(answer, model.data.labels, spans) for answer in answers]
            output.screen().print(*lines, sep="\n")
        else:
            output.write("".join(map(rows.answer_tsv, answers)))
