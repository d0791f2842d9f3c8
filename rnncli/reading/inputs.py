"""The one way in for every command: the files that it was given, each in its format."""

import copy
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import PurePath

from rnncli.errors import RnncliError, UsageError, Warn
from rnncli.options import FilePath, ReadOptions
from rnncli.reading.advice import advice_on_plain_text
from rnncli.reading.formats import folders, format_named, format_of, name_by_suffix
from rnncli.reading.formats.fasta import advice_on_fasta
from rnncli.reading.record import Wanted
from rnncli.reading.record_file import Group, Notices, RecordFile
from rnncli.reading.source import Source, check_path
from rnncli.reading.spool import rereadable
from rnncli.reading.stream import Stream

Files = FilePath | Source | Iterable[FilePath | Source]
OnProgress = Callable[[str, float | None], None]  # a stage, and the share of it that is done


class Inputs:
    """What a command reads. Folders are expanded and files are checked before any is read."""

    def __init__(
        self,
        files: Files,
        options: ReadOptions,
        warn: Warn,
        progress: OnProgress = lambda stage, share: None,
    ) -> None:
        """Only each record's text is taken. To get its labels too, call `read_as`."""
        self.options, self.warn, self.progress, self.task = options, warn, progress, "lm"
        self.sources = list(_sources_of(files))
        self._size = self._bytes_done = self._bytes_in_hand = 0
        self.level: str | None = None

    def __str__(self) -> str:
        """The files' names for a message. Of many, only the first few are given."""
        more = f" and {len(self.sources) - 3:,} more files" if len(self.sources) > 4 else ""
        return ", ".join(map(str, self.sources[:3] if more else self.sources)) + more

    @property
    def paths(self) -> list[FilePath]:
        """The files, which no output may overwrite. Standard input is `-`."""
        return [source.path for source in self.sources if source.text is None]

    @property
    def is_plain(self) -> bool:
        """Whether the files are plain text, and not records."""
        is_in_memory = any(source.items is not None for source in self.sources)
        return self.task == "lm" and not (self.options.reads_records or is_in_memory)

    @property
    def share_done(self) -> float | None:
        """How much of the input has been dealt with, from 0 to 1, if that is known."""
        return self._bytes_done / self._size if 0 < self._bytes_done <= self._size else None

    def check(self) -> None:
        """Fail now if any file is missing, and not after the others have been read."""
        for source in self.sources:
            source.check_readable()

    def read_as(self, options: ReadOptions, task: str) -> "Inputs":
        """The same files, for other options or another task."""
        other = copy.copy(self)
        other.options, other.task = options, task
        return other

    def at_level(self, level: str) -> "Inputs":
        """The same files for a language model of that level. A treebank has a text for each."""
        other = copy.copy(self)
        other.level = level
        return other

    def again(self) -> "Inputs":
        """Get ready to read the files twice. The copy that is returned gives no notices."""
        self.check()
        self.sources = [rereadable(source) for source in self.sources]
        other = copy.copy(self)
        other.warn = lambda notice: None
        return other

    def files(self, describe: bool = False) -> Iterator[RecordFile]:
        """Open each file in turn. After the last, notices say what was skipped.

        With `describe`, one says how the records were understood, so that a wrong choice shows.
        """
        self.check()
        options, notices = self.options, Notices(self.warn)
        columns = options.text_field, options.label_column
        wanted = Wanted(
            self.task,
            *columns,
            options.reads_ids,
            options.format,
            options.header_row,
            options.sentence_column,
            options.other_fields if self.task == "lm" else (),
            options.number_field,
            level=self.level if self.task == "lm" else None,
            multi_label=bool(options.multi_label),
            separator=options.label_separator,
        )
        if options.format and self.task not in format_named(options.format).tasks:
            raise UsageError(f"--format {options.format} does not go with --task {self.task}.")
        sizes = [source.size for source in self.sources]
        self._size = 0 if None in sizes else sum(filter(None, sizes))
        self._bytes_done = self._bytes_in_hand = 0
        sources, may_be_folders = self.sources, False
        if self.task == "classify" and options.format == "folders":
            sources = folders.with_labels(sources)
        elif self.task == "classify" and not options.format:
            may_be_folders = folders.are_in_several_folders(sources)
        for source in sources:
            source = replace(source, encoding=options.encoding, errors=options.encoding_errors)
            stream = Stream(source, self._count_bytes)
            file = format_of(stream, options, self.task)(stream, wanted, options.skip_bad, notices)
            if may_be_folders and not name_by_suffix(source.name):
                file.hint = folders.HINT
            may_be_misread = self.is_plain and source.text is None
            may_be_misread &= not (options.format or wanted.ids)
            if may_be_misread and source.is_file:
                file.advise("format", advice_on_fasta(stream) or advice_on_plain_text(stream))
            yield file
            if may_be_misread and not source.is_file:  # only now is the whole opening known
                file.advise("format", advice_on_fasta(stream) or advice_on_plain_text(stream))
        notices.finish(describe)

    def groups(self) -> Iterator[Group]:
        """All the records of all the files, as they arrive."""
        for file in self.files():
            yield from file.groups()

    def _count_bytes(self, count: int) -> None:
        """Note that more bytes have been read, and so that those before them are done."""
        self._bytes_done, self._bytes_in_hand = self._bytes_done + self._bytes_in_hand, count
        self.progress("reading", self.share_done)


def _sources_of(files: Files) -> Iterator[Source]:
    """One path or several as sources, with each folder replaced by its files."""
    if hasattr(files, "read"):  # it is iterable, but its lines are not paths
        raise UsageError("Give the path of a text file, not an open file.")
    given = list(files) if isinstance(files, Iterable) and not isinstance(files, str) else [files]
    if not given or not all(isinstance(file, str | os.PathLike | Source) for file in given):
        raise UsageError("Give the path of a text file, or a list of paths.")
    for file in given:
        source = file if isinstance(file, Source) else Source(file)
        check_path(source.path)
        if source.text is None and source.path != "-" and os.path.isdir(source.path):
            yield from map(Source, _files_in(source.name))
        else:
            yield source


def _files_in(folder: str) -> list[str]:
    """The files in a folder and in its subfolders, in sorted order.

    Hidden files are left out, and so are .npz files, such as the checkpoint of this very run.
    """

    def refuse(error: OSError) -> None:
        raise RnncliError(f"Cannot read {error.filename}: {error.strerror}.")

    paths, visited = [], set()
    for parent, subfolders, files in os.walk(folder, onerror=refuse, followlinks=True):
        if os.path.realpath(parent) in visited:  # a link has led back to it
            subfolders.clear()
            continue
        visited.add(os.path.realpath(parent))
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        names = [name for name in files if not (name.startswith(".") or name.endswith(".npz"))]
        paths += [os.path.join(parent, name) for name in names]
    if not paths:
        raise RnncliError(f"There is no file in the folder {folder}.")
    return sorted(paths, key=lambda path: PurePath(path).parts)
