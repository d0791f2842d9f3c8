"""`rnncli correct`: fix typos, or restore punctuation, spaces or accents."""

import io
import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import click

from rnncli import display
from rnncli.cli import flags, output
from rnncli.correcting.correct_options import CorrectOptions, CorrectOutput
from rnncli.correcting.corrector import Corrected, Corrector
from rnncli.display.edits import Pair, findings, unified_diff
from rnncli.errors import RnncliError, UsageError, counted
from rnncli.formats.cleanup import BOM, universal_newlines
from rnncli.formats.compression import compression_of
from rnncli.formats.fields import Group, text_key
from rnncli.formats.inputs import Inputs, is_text_by_name
from rnncli.formats.records import KeyedFile, Record, RecordFile
from rnncli.formats.source import Source, Stream
from rnncli.formats.writer import Results, rewrite
from rnncli.options import LABEL_OPTIONS, OutputOptions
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
    unless --insert, --accents, --case or --map names other edits. It edits only the prose of
    Markdown, HTML and plain text, and prints the result. To review the edits first, use --check or
    --diff. To change the files, use --in-place.
    """
    wanted = CorrectOutput.of({name: given.pop(name) for name in CorrectOutput.declared()})
    options = CorrectOptions.of(given)
    wanted.check_reading(options)
    sources = flags.sources(files, 'rnncli correct --text "teh river"', text)
    corrector = Corrector(load_model(path), options, measures_gains=wanted.json)
    inputs = Inputs(sources, options.reading, output.notify, is_prose=options.kind_of)
    for n, source in enumerate(inputs.sources):
        has_records = not is_text_by_name(source.name) and not wanted.given(
            "check", "diff", "in_place"
        )
        if not (options.kind_of(source) or has_records):
            raise UsageError(
                f"{source} is not Markdown, HTML or plain prose, so correct could damage it. "
                "To treat it as prose anyway, add --format text."
            )
        if options.kind_of(source) in ("markdown", "html") and not options.field:
            inputs.sources[n] = replace(source, is_among_texts=True)  # whatever it opens with
    atomic.check_standard_output(inputs.paths)
    if wanted.check:
        if check(corrector, inputs):
            raise click.exceptions.Exit(FOUND_EDITS)
    elif wanted.diff:
        diff(corrector, inputs)
    elif wanted.in_place:
        in_place(corrector, inputs, wanted.force)
    else:
        style = OutputOptions(json=wanted.json)
        results = _results(corrector, inputs, as_rows=wanted.json or output.on_terminal())
        output.show(
            results,
            style,
            lambda screen, rows: display.tables.corrected(screen, rows),
            ends_lines=False,
        )


def _results(corrector: Corrector, inputs: Inputs, as_rows: bool) -> Iterator[Results]:
    """Each record with its edits. A line is written corrected, unless it is wanted as a row."""
    for group, corrected in corrector.correct_files(inputs):
        if as_rows or isinstance(group.file, KeyedFile):
            records = (record for record, text in group.entries if text)
            rows = [_row(group.file, *pair) for pair in zip(records, corrected, strict=True)]
            yield Results.of(group, rows, {"text": None, "edits": None})
        else:
            lines = zip(group.entries, _pairs(group, corrected), strict=True)
            entries = [(record._replace(raw=new), text) for (record, text), (_, new) in lines]
            yield Results(group=Group(group.file, entries))


def _row(file: RecordFile, record: Record, corrected: Corrected) -> Row:
    """Return a corrected text with its edits. A record whose text is null stays null."""
    row = vars(corrected) | {"edits": list(map(vars, corrected.edits))}
    is_null = not corrected.text and record.fields.get(text_key(file)) is None
    return row | {"text": None} if is_null else row


def check(corrector: Corrector, inputs: Inputs) -> bool:
    """List the edits, and return whether there are any."""
    found = False
    for group, corrected in _groups(corrector, inputs, "--check"):
        pairs = zip(group.texts, corrected, strict=True)
        rows = [row for r, line in pairs for row in findings(r.file, r.line, line)]
        output.write("".join(rows))
        found |= bool(rows)
    return found


def diff(corrector: Corrector, inputs: Inputs) -> None:
    """Write a patch for each file that has edits."""
    for source in _files(inputs, "--diff"):
        groups = _groups(corrector, Inputs(source, inputs.options, inputs.warn), "--diff")
        name = os.path.normpath(source.name)
        if os.path.realpath(name) != os.path.abspath(name):  # patch refuses a symbolic link
            name = os.path.relpath(os.path.realpath(name))
        for hunk in unified_diff(name, _all_lines(groups)):
            output.write(universal_newlines(hunk) if output.on_terminal() else hunk)


def in_place(corrector: Corrector, inputs: Inputs, force: bool) -> None:
    """Rewrite each file that has edits. All of them are read and checked first."""
    for source in (source for source in inputs.sources if source.size is None):
        raise UsageError(f"--in-place needs files, so it does not go with {source}.")
    planned = []
    for source in _files(inputs, "--in-place"):
        groups = _groups(corrector, Inputs(source, inputs.options, inputs.warn), "--in-place")
        pairs = (pair for group in groups for pair in _pairs(*group))
        changes = {number: pair for number, pair in enumerate(pairs, 1) if pair[0] != pair[1]}
        if changes:
            atomic.check_editable(source.path)
            rewrite(Stream(source, inputs.options.encoding), changes, io.BytesIO())  # as a trial
            planned.append((source, changes))
    for source, changes in planned:
        fill = partial(rewrite, Stream(source, inputs.options.encoding), changes)
        kept = atomic.write(source.path, fill, force, as_backup=True)
        copy = f" The earlier file is kept as {kept}." if kept else ""
        output.notify(f"Corrected {counted(len(changes), 'line')} of {source}.{copy}")


def _files(inputs: Inputs, flag: str) -> list[Source]:
    """Each file once, even if it has several names. All are checked before any is changed."""
    files: dict[str, Source] = {}
    for source in inputs.sources:
        if source.size and compression_of(next(source.raw())):
            raise RnncliError(f"{flag} cannot change {source}, which is compressed. Unpack it.")
        files.setdefault(os.path.realpath(source.path), source)
    return list(files.values())


def _groups(
    corrector: Corrector, inputs: Inputs, flag: str
) -> Iterator[tuple[Group, list[Corrected]]]:
    for group, corrected in corrector.correct_files(inputs):
        if isinstance(group.file, KeyedFile):
            raise UsageError(
                f"{flag} is for lines of text, so it does not go with {group.file.title} records. "
                "Without it, each record is written with its corrected text and its edits."
            )
        yield group, corrected


def _all_lines(groups: Iterator[tuple[Group, list[Corrected]]]) -> Iterator[Pair]:
    """All of one file before and after, with its BOM."""
    for number, (group, corrected) in enumerate(groups):
        if number == 0 and group.file.has_bom:
            yield BOM, BOM
        yield from _pairs(group, corrected)


def _pairs(group: Group, corrected: list[Corrected]) -> Iterator[Pair]:
    """Each line before and after, with its line end."""
    lines = iter(corrected)
    for record, text in group.entries:
        line = next(lines) if text else None
        yield record.raw, line.text + record.raw[len(line.original) :] if line else record.raw
