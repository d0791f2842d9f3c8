"""`rnncli correct`: fix typos, or restore punctuation, spaces or accents."""

from typing import Any

import click

from rnncli import api
from rnncli.cli import flags, output
from rnncli.display import rows
from rnncli.display.write_back import RecordWriter, can_write_back
from rnncli.options.correct_options import CorrectOptions


@flags.command(
    "correct",
    "rnncli correct ocr.txt",
    'rnncli correct raw.txt --insert "，。"',
    "rnncli correct plain.txt --accents",
    "rnncli correct text.txt --map choices.tsv",
)
@click.argument("files", nargs=-1, metavar="[FILE]...")
@flags.model("Input")
@flags.option("--text", type=flags.TEXT, help="Correct this text instead of files.", group="Input")
@flags.declared(CorrectOptions, but="label_column")
@flags.as_json("Search")
def command(
    files: tuple[str, ...], path: str, text: str | None, as_json: bool, **given: Any
) -> None:
    """Fix typos, or restore punctuation, spaces or accents.

    It needs a character model that was trained on clean text of the same kind. It fixes wrong,
    missing, extra and swapped letters, unless --insert, --accents or --map names other edits.
    """
    options = CorrectOptions.of(given)
    sources = flags.sources(files, options.encoding, 'rnncli correct --text "teh river"', text)
    model = api.load(path)
    api.refuse_own_output(sources)
    writer, shows_gains = RecordWriter(as_json), as_json or options.reads_records
    for group in model.correct_stream(sources, options, shows_gains, warn=output.notify):
        if can_write_back(group[0][0]):
            for record, corrected in group:
                results = rows.correction(corrected, is_null=record.is_null)
                del results["original"]
                output.write(writer.with_results(record, results))
        elif as_json:
            output.RowWriter(as_json).write(rows.correction(corrected) for _, corrected in group)
        elif output.on_terminal():
            from rnncli.display import tables

            lines = [tables.corrected(corrected) for _, corrected in group]
            output.screen().print(*lines, sep="\n", soft_wrap=True)
        else:
            output.write("".join(corrected.text + "\n" for _, corrected in group))
