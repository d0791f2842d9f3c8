"""A folder for each label: each file is one record, and its folder's name is its label."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

from rnncli import limits
from rnncli.errors import UsageError
from rnncli.reading.cleanup import clean_line, whole_text
from rnncli.reading.record import Malformed, Parsed, Record
from rnncli.reading.record_file import RecordFile
from rnncli.reading.source import Source

HINT = "If each file is one text, and its folder's name is its label, add --format folders."


class FoldersFile(RecordFile):
    """Its record has the file's path as its id. That path is also what a filter writes."""

    title = "files in folders"
    tasks = "lm", "classify"
    is_editable = False

    @property
    def has_bom(self) -> bool:
        return False

    def parse(self) -> Parsed:
        self.chosen, labels = "one text in each file", []
        if self.wanted.task == "classify":
            if not self.source.label:
                yield Malformed(1, "this file has no label, since it lies beside other folders.")
                return
            self.chosen += " and the name of its folder as its label"
            labels = [self.source.label]
        given = ""
        for chunk in self.stream.chunks():
            given += chunk
            if len(given) > limits.RECORD:
                yield Malformed(1, f"a text of over {limits.RECORD:,} characters. Break it up.")
                return
        given, path = given.rstrip("\r\n"), _as_text(self.name)
        yield Record(self.name, 1, path + "\n", given, whole_text(given), path, labels=labels)


FORMAT = FoldersFile


def with_labels(sources: Sequence[Source]) -> list[Source]:
    """The files, each with its folder's name as its label.

    A folder that has others of these folders in it is no label, so a README there gets none.
    """
    for source in sources:
        if source.path == "-" or source.text is not None:
            raise UsageError(f"--format folders takes labels from folders, and {source} has none.")
    folders = list(map(_folder_of, sources))
    outer = {parent for folder in set(folders) for parent in folder.parents}
    return [
        source if folder in outer else replace(source, label=clean_line(_as_text(folder.name)))
        for source, folder in zip(sources, folders, strict=True)
    ]


def are_in_several_folders(sources: Sequence[Source]) -> bool:
    """Whether the files could be sorted into a folder for each label."""
    return len(set(map(_folder_of, sources))) > 1


def _folder_of(source: Source) -> PurePath:
    return PurePath(os.path.abspath(source.path)).parent


def _as_text(name: str) -> str:
    """A name from the file system, with U+FFFD for each byte that is not text."""
    return os.fsencode(name).decode(errors="replace")
