"""What `correct` does with --check, --diff and --in-place."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from rnncli.cli import output
from rnncli.correcting.corrector import Corrected, Corrector
from rnncli.display.edits import Pair, findings, unified_diff
from rnncli.errors import RnncliError, UsageError, counted
from rnncli.reading.cleanup import BOM
from rnncli.reading.inputs import Inputs
from rnncli.reading.record import Record
from rnncli.reading.record_file import Group
from rnncli.reading.rewrite import is_compressed, rewrite
from rnncli.reading.source import Source
from rnncli.store import atomic


def check(corrector: Corrector, inputs: Inputs) -> bool:
    """List the edits, and return whether there are any."""
    found = False
    for group, corrected in _groups(corrector, inputs, "--check"):
        pairs = zip(group.records, corrected, strict=True)
        rows = [row for r, line in pairs for row in findings(r.file, r.line, line)]
        output.write("".join(rows))
        found |= bool(rows)
    return found


def diff(corrector: Corrector, inputs: Inputs) -> None:
    """Write a patch for each file that has edits."""
    for source in _files(inputs, "--diff"):
        groups = _groups(corrector, Inputs(source, inputs.options, inputs.warn), "--diff")
        for hunk in unified_diff(source.name, _all_lines(groups)):
            output.write_records(hunk)


def in_place(corrector: Corrector, inputs: Inputs, named: Sequence[Source], force: bool) -> None:
    """Rewrite each file that has edits. `named` are the inputs as the user gave them."""
    for source in inputs.sources:
        source.check_readable()
        if source.text is not None or not source.is_file:
            raise UsageError(f"--in-place needs files, so it does not go with {source}.")
    names = {source.name for source in named}
    copies = {s.name for s in inputs.sources if s.name not in names and atomic.is_kept_copy(s.path)}
    if copies:
        output.notify(
            f"Skipped {counted(len(copies), 'file')} with the name of a kept copy, such as "
            f"{min(copies)}. To correct such a file, give its name."
        )
    inputs.sources = [source for source in inputs.sources if source.name not in copies]
    for source in _files(inputs, "--in-place"):
        groups = _groups(corrector, Inputs(source, inputs.options, inputs.warn), "--in-place")
        changes = {
            record.line: _pair(record, line)
            for group, corrected in groups
            for record, line in zip(group.records, corrected, strict=True)
            if line.edits
        }
        if changes:
            fill = partial(rewrite, replace(source, encoding=inputs.options.encoding), changes)
            kept = atomic.write(source.path, fill, force)
            copy = f" The earlier file is kept as {kept}." if kept else ""
            output.notify(f"Corrected {counted(len(changes), 'line')} of {source}.{copy}")


def _files(inputs: Inputs, flag: str) -> list[Source]:
    """Each file once, even if it has several names. All are checked before any is changed."""
    inputs.check()
    files: dict[str, Source] = {}
    for source in inputs.sources:
        if source.text is None and source.is_file and is_compressed(source):
            raise RnncliError(f"{flag} cannot change {source}, which is compressed. Unpack it.")
        files.setdefault(os.path.realpath(source.path), source)
    return list(files.values())


def _groups(
    corrector: Corrector, inputs: Inputs, flag: str
) -> Iterator[tuple[Group, list[Corrected]]]:
    for group, corrected in corrector.correct_files(inputs):
        if group.file.holds_results:
            raise UsageError(
                f"{flag} is for lines of text, so it does not go with {group.file.title} records. "
                "Without it, each record is written with its corrected text and its edits."
            )
        yield group, corrected


def _all_lines(groups: Iterator[tuple[Group, list[Corrected]]]) -> Iterator[Pair]:
    """All of one file before and after, with its BOM and the blank lines between its records."""
    for number, (group, corrected) in enumerate(groups):
        if number == 0 and group.file.has_bom:
            yield BOM, BOM
        for place in range(len(corrected) + 1):
            for blank in group.between.get(place, "").splitlines(keepends=True):
                yield blank, blank
            if place < len(corrected):
                yield _pair(group.records[place], corrected[place])


def _pair(record: Record, line: Corrected) -> Pair:
    return record.raw, line.text + record.raw[len(line.original) :]
