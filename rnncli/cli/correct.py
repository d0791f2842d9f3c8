"""`rnncli correct`: fix typos, or restore punctuation, spaces or accents."""

from typing import Any

import click

from rnncli import keys
from rnncli.cli import correct_files, flags, output
from rnncli.correcting.correct_options import CorrectOptions, CorrectOutput
from rnncli.correcting.corrector import Corrected, Corrector
from rnncli.options import LABEL_OPTIONS, OutputOptions
from rnncli.predictor import at_precision
from rnncli.reading.inputs import Inputs
from rnncli.reading.record import Record
from rnncli.reading.writer import RecordWriter
from rnncli.serialize import Row
from rnncli.store import atomic
from rnncli.store.npz import load_model

FOUND_EDITS = 3  # the exit code of --check


@flags.command(
    "correct",
    "rnncli correct ocr.txt",
    "rnncli correct docs --check --words terms.txt",
    "rnncli correct notes.md --in-place",
    'rnncli correct raw.txt --insert "，。"',
    "rnncli correct plain.txt --accents",
    "rnncli correct text.txt --map choices.tsv",
    basics=("path", "text", "check", "in_place", "words", "insert"),
)
@click.argument("files", nargs=-1, metavar="[FILE]...")
@flags.model("Input")
@flags.option("--text", type=flags.TEXT, help="Correct this text instead of files.", group="Input")
@flags.declared(CorrectOptions, but=LABEL_OPTIONS)
@flags.declared(CorrectOutput)
def command(files: tuple[str, ...], path: str, text: str | None, **given: Any) -> None:
    """Fix typos, or restore punctuation, spaces or accents.

    It needs a character model that was trained on clean text of the same kind. It fixes typos,
    unless --insert, --accents, --case or --map names other edits. It prints the corrected text.
    To review the edits first, use --check or --diff. To change the files, use --in-place.
    """
    wanted = CorrectOutput.of({name: given.pop(name) for name in CorrectOutput.declared()})
    options = CorrectOptions.of(given)
    wanted.check_reading(options)
    sources = flags.sources(files, 'rnncli correct --text "teh river"', text)
    model = at_precision(load_model(path), options.precision)
    corrector = Corrector(model, options, wanted.json or options.reads_records)
    inputs = Inputs(sources, options, output.notify)
    atomic.check_standard_output(inputs.paths)
    if wanted.check:
        if correct_files.check(corrector, inputs):
            raise click.exceptions.Exit(FOUND_EDITS)
    elif wanted.diff:
        correct_files.diff(corrector, inputs)
    elif wanted.in_place:
        correct_files.in_place(corrector, inputs, sources, wanted.force)
    else:
        _print(corrector, inputs, OutputOptions(json=wanted.json))


def _print(corrector: Corrector, inputs: Inputs, style: OutputOptions) -> None:
    writer = RecordWriter(["text", "edits"], style.json)
    for group, corrected in corrector.correct_files(inputs):
        if group.file.holds_results:
            output.write_records(writer.with_results(group, map(_row, group.records, corrected)))
        elif style.json:
            output.RowWriter(style).write(map(_row, group.records, corrected))
        elif output.on_terminal():
            from rnncli.display import tables

            for line in corrected:
                output.screen().print(tables.corrected(line), soft_wrap=True)
        else:
            output.write(writer.with_lines(group, (line.text for line in corrected)))


def _row(record: Record, corrected: Corrected) -> Row:
    """Return a corrected text with its edits. A record whose text is null stays null."""
    edits = [keys.pick(edit, keys.EDIT) for edit in corrected.edits]
    row = keys.pick(corrected, keys.CORRECTED) | {"edits": edits}
    return row | {"text": None} if record.is_missing else row
