"""The one way in for every command: the files that it was given, each opened in its format."""

import copy
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatch
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path, PurePath
from typing import Any, Literal

from rnncli.errors import RnncliError, UsageError, Warn, counted, first_of, short
from rnncli.formats.compression import format_suffix
from rnncli.formats.conll import ConllFile, ConlluFile, SlashFile
from rnncli.formats.delimited import DELIMITERS, USUAL_NAME, Layout, find_layout
from rnncli.formats.lines import LABEL, FastaFile, FastTextFile, IdsFile, TextFile, WholeFile
from rnncli.formats.objects import JsonFile, JsonLinesFile, PythonRecords, as_source, is_object
from rnncli.formats.parquet import ParquetFile
from rnncli.formats.records import Notices, RecordFile
from rnncli.formats.source import NotText, Source, Stream, check_path
from rnncli.formats.tables import TableFile
from rnncli.options import FilePath, ReadOptions

Files = FilePath | Source | Iterable[FilePath | Source] | Iterable[Mapping[str, Any]]
OnProgress = Callable[[str, float | None], None]  # a stage, and the share of it that is done
Usual = Literal["text", "table", "conll"]  # the format of a file whose name and start tell nothing

FORMATS: dict[str, type[RecordFile]] = {  # but for tables, which first need their layout
    "text": TextFile,
    "jsonl": JsonLinesFile,
    "json": JsonFile,
    "fasttext": FastTextFile,
    "conll": ConllFile,
    "conllu": ConlluFile,
    "slash": SlashFile,
    "folders": WholeFile,
    "fasta": FastaFile,
}
SUFFIXES = {
    f".{name}": name
    for name in ("jsonl", "json", "csv", "tsv", "conll", "conllu", "fasta", "parquet")
}
SUFFIXES |= {".ndjson": "jsonl", ".tab": "tsv", ".fa": "fasta", ".fna": "fasta", ".faa": "fasta"}
JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:')
FASTA_START = re.compile(r">.*\n\s*([A-Z*-]{2,}|[acgtun]{2,}|[A-Za-z*-]{30,})\s*$", re.M)
OWN_PAGE = re.compile(r"<!doctype html>.{0,500}<title>[^<]* · rnncli</title>", re.S)
ENOUGH_ROWS = 10  # with the same number of tabs, to tell a table from text


class Inputs:
    """What a command reads. Folders are expanded and files are checked before any is read."""

    def __init__(
        self,
        files: Files,
        options: ReadOptions,
        warn: Warn,
        progress: OnProgress = lambda stage, share: None,
        is_prose: Callable[[Source], object] | None = None,
    ) -> None:
        """With `is_prose`, a folder gives only the files that it accepts."""
        self.options, self.warn, self.progress = options, warn, progress
        files = as_source(files) or files
        if hasattr(files, "read"):  # it is iterable, but its lines are not paths
            raise UsageError("Give the path of a text file, not an open file.")
        is_several = isinstance(files, Iterable) and not isinstance(files, str)
        given: list[Any] = list(files) if is_several else [files]  # type: ignore[arg-type]
        if not given or not all(isinstance(file, str | os.PathLike | Source) for file in given):
            raise UsageError("Give the path of a text file, or a list of paths.")
        self.sources, self.folders = list[Source](), list[str]()
        for source in (file if isinstance(file, Source) else Source(file) for file in given):
            check_path(source.path)
            if source.text is None and source.path != "-" and os.path.isdir(source.path):
                self.folders.append(source.name)
                self.sources += self._in_folder(source.name, is_prose)
            else:
                source.check()
                self.sources.append(source)
        if options.format == "folders":
            self.sources = _with_their_folders(self.sources)
        self._size = self._bytes_done = self._bytes_in_hand = 0

    def __str__(self) -> str:
        return first_of(list(map(str, self.sources)), 4)

    @property
    def paths(self) -> list[FilePath]:
        """The files, which no output may overwrite. Standard input is `-`."""
        return [source.path for source in self.sources if source.text is None]

    @property
    def share_done(self) -> float | None:
        """How much of the input has been dealt with, from 0 to 1, if that is known."""
        return self._bytes_done / self._size if 0 < self._bytes_done <= self._size else None

    def leave_out(self, valid: "Inputs") -> None:
        """Take the --valid files out of any folder. One that was also named is refused."""
        theirs = set(map(_identity, valid.paths))
        both = [s for s in self.sources if s.text is None and _identity(s.path) in theirs]
        if any(source.is_named for source in both) or len(both) == len(self.sources):
            raise UsageError(
                f"{both[0]} is both trained on and given to --valid, so its loss would flatter the "
                "model. Give --valid other text, or leave it out."
            )
        if both:
            self.sources = [source for source in self.sources if source not in both]
            self.warn(f"Training leaves out {first_of(list(map(str, both)), 3)}, for --valid.")

    def only(self, sources: list[Source]) -> "Inputs":
        """Some of the files. Their progress is that of all, and a notice on one file names it."""
        start, end = self._shares[sources[0].name][0], self._shares[sources[-1].name][1]
        other = copy.copy(self)
        other.sources = sources
        other.progress = lambda stage, share: self.progress(
            stage, start + (share or 0) * (end - start)
        )
        if not sources[1:]:
            other.warn = lambda notice: self.warn(f"{sources[0]}: {notice}")
        return other

    @cached_property
    def _shares(self) -> dict[str, tuple[float, float]]:
        """Where each file starts and ends among the bytes of all, from 0 to 1."""
        edges = [0, *accumulate(source.size or 0 for source in self.sources)]
        shares = pairwise(edge / max(1, edges[-1]) for edge in edges)
        return dict(zip((source.name for source in self.sources), shares, strict=True))

    def again(self) -> "Inputs":
        """Get ready to read the files twice. The copy that is returned gives no notices."""
        self.sources = [source.rereadable() for source in self.sources]
        other = copy.copy(self)
        other.warn = lambda notice: None
        return other

    def files(self, usual: Usual = "text") -> Iterator[RecordFile]:
        """Open each file in turn. After the last, notices say what was skipped."""
        options, notices = self.options, Notices(self.warn)
        sizes = [source.size for source in self.sources]
        self._size = 0 if None in sizes else sum(filter(None, sizes))
        self._bytes_done = self._bytes_in_hand = 0
        usual = "table" if usual == "text" and options.columns else usual
        for source in self.sources:
            is_text = (options.format or SUFFIXES.get(format_suffix(source.name))) != "parquet"
            reading = options.encoding, options.encoding_errors, self._count_bytes, is_text
            stream = Stream(source, *reading)
            yield (
                _opened(stream, options, usual, notices)
                if is_text
                else ParquetFile(stream, options, notices)
            )
        notices.finish()

    def _count_bytes(self, count: int) -> None:
        """Note that more bytes have been read, and so that those before them are done."""
        self._bytes_done, self._bytes_in_hand = self._bytes_done + self._bytes_in_hand, count
        self.progress("reading", self.share_done)

    def _in_folder(self, folder: str, is_prose: Callable[[Source], object] | None) -> list[Source]:
        """The files of a folder that hold its text, or its records if it is mostly records."""
        texts, records, skipped = list[Source](), list[Source](), dict[str, list[str]]()
        for source in (
            Source(path, is_named=False) for path in _paths_in(folder, self.options.exclude)
        ):
            if source.name.endswith(".bak"):
                skipped.setdefault("that rnncli wrote", []).append(source.name)
            elif is_prose and not is_prose(source):
                skipped.setdefault("with no prose", []).append(source.name)
            elif is_prose and not Path(source.path).resolve().is_relative_to(
                Path(folder).resolve()
            ):
                skipped.setdefault("outside the folder", []).append(source.name)
            elif (start := _start_of(source, self.options.encoding)) is None:
                skipped.setdefault("with no text", []).append(source.name)
            elif OWN_PAGE.match(start):
                skipped.setdefault("that rnncli wrote", []).append(source.name)
            else:
                is_records = format_suffix(source.name) in SUFFIXES or JSON_START.match(start)
                (records if is_records else texts).append(source)
        sizes = [sum(source.size or 0 for source in some) for some in (records, texts)]
        if sizes[0] > sizes[1] and self.options.format in (None, *SUFFIXES.values()):
            skipped["beside the records"], found = [source.name for source in texts], records
        else:
            found = [replace(source, is_among_texts=True) for source in texts + records]
        for reason, paths in skipped.items():
            if paths:
                self.warn(f"Skipped {counted(len(paths), 'file')} {reason}: {first_of(paths, 3)}.")
        if not found:
            raise RnncliError(f"There is no file of text in the folder {folder}.")
        return sorted(found, key=lambda source: PurePath(source.path).parts)


def is_text_by_name(path: str) -> bool:
    """Whether it is a file whose name does not stand for records."""
    return format_suffix(path) not in SUFFIXES and not os.path.isdir(path)


def _identity(path: FilePath) -> str:
    return "-" if path == "-" else os.path.normcase(os.path.realpath(path))


def _opened(stream: Stream, options: ReadOptions, usual: Usual, notices: Notices) -> RecordFile:
    """A file in the format that --format gives, or else its name, or else its first line."""
    source = stream.source
    if source.items is not None:
        has_own_keys = source.path != "<texts>"  # for those, the options describe a --valid file
        return PythonRecords(
            stream, options if has_own_keys else ReadOptions(skip_bad=options.skip_bad), notices
        )
    name = options.format or SUFFIXES.get(format_suffix(source.name))
    if usual == "text" and not options.format and (source.is_among_texts or not name):
        if not source.is_among_texts and source.text is None and not options.reads_ids:
            _refuse_records_as_text(stream)
        name = "text"
    if name != "text" and options.reads_ids:
        raise UsageError(f"--ids does not go with {source}, unless you add --format text.")
    if name in (None, "json", "jsonl", "csv", "tsv") and options.format in (None, "json"):
        name = _by_first_line(stream, name, options, usual)
    if name not in (None, "csv", "tsv"):
        if options.columns and name in ("fasttext", "fasta"):
            raise UsageError(f"{source} has no fields, so leave out --field and its like.")
        return (IdsFile if options.reads_ids else FORMATS[name])(stream, options, notices)
    if usual == "conll":
        return ConllFile(stream, options, notices)
    delimiters = "\t" if name == "tsv" else DELIMITERS
    layout = find_layout(stream, delimiters, options.columns, options.header_row)
    if layout and not (name or layout.is_named or options.sentence_column):
        layout = find_layout(stream, "\t", options.columns, options.header_row)
        if layout and layout.width < 2:
            raise RnncliError(
                f"{source}, line {layout.line}: the format of {short(stream.first_line())} is not "
                "clear. Expected keys or columns, such as a label, a tab and a text. Spaces do not "
                "separate columns. Give the file's --format, such as csv. If each file is one "
                "text, and its folder's name is its label, add --format folders."
            )
    if layout is None:  # it has no row, so it can have any columns
        names = list(options.columns) or ["text"]
        layout = Layout(delimiters[0], [names], line=1, has_header=False)
        options = ReadOptions(skip_bad=options.skip_bad)
    return TableFile(stream, options, notices, layout)


def _by_first_line(
    stream: Stream, name: str | None, options: ReadOptions, usual: Usual
) -> str | None:
    """The format that a file's start shows, or else `name`."""
    first = stream.first_line()
    if is_object(first):
        return "jsonl"
    may_be_json = name == "jsonl" or (name is None and usual != "conll")
    if may_be_json and re.match(r"\[\s*(\{|$)|\{$", first):
        return "json"
    if name is None and usual == "table" and not options.columns:
        may_lack_labels = options.multi_label and "\t" not in first
        if any(map(LABEL.search, stream.head() if may_lack_labels else [first])):
            return "fasttext"
    return "fasttext" if first.startswith("__label__") and usual != "conll" else name


def _refuse_records_as_text(stream: Stream) -> None:
    """Stop if a file whose name tells nothing holds records. A pipe is never waited for."""
    start = stream.opening().lstrip()
    first = start.partition("\n")[0].rstrip()
    lines = [line for line in start.split("\n", 2 * ENOUGH_ROWS)[:-1] if line.strip()]
    cells = re.split(f"[{DELIMITERS}]", first.casefold())
    are_names = cells[1:] and all(re.fullmatch(r'"?\w*"?', cell) for cell in cells)
    tabs = {0 if line[0].isspace() else line.strip().count("\t") for line in lines}
    if JSON_START.match(start):
        kind, flags = "JSON", "--format json"
    elif LABEL.search(first):
        kind, flags = "fastText", "--format fasttext"
    elif FASTA_START.match(start):
        kind, flags = "FASTA", "--format fasta"
    elif are_names and any(USUAL_NAME.fullmatch(cell.strip('"')) for cell in cells):
        kind, flags = "a table", f"--format {'tsv' if chr(9) in first else 'csv'}"
    elif len(lines) >= ENOUGH_ROWS and len(tabs) == 1 and tabs != {0}:
        kind, flags = "a table", "--field with a column's number"
    else:
        return
    raise RnncliError(
        f"{stream.source} looks like {kind}, since it starts with {short(first)}. To read its "
        f"records, add {flags}. To read it as it is, add --format text."
    )


def _paths_in(folder: str, excluded: Sequence[str]) -> Iterator[str]:
    """The files in a folder and below it. Hidden ones are left out, and so are .npz files."""

    def refuse(error: OSError) -> None:
        raise RnncliError(f"Cannot read {error.filename}: {error.strerror}.")

    def is_wanted(path: str) -> bool:
        forms = os.path.basename(path), os.path.relpath(path, folder), os.path.normpath(path)
        patterns = (os.path.normpath(glob.removeprefix("**/")) for glob in excluded)
        return not (forms[0].startswith(".") or any(fnmatch(f, p) for p in patterns for f in forms))

    visited = set()
    for parent, subfolders, files in os.walk(folder, onerror=refuse, followlinks=True):
        if os.path.realpath(parent) in visited:  # a link has led back to it
            subfolders.clear()
            continue
        visited.add(os.path.realpath(parent))
        subfolders[:] = sorted(name for name in subfolders if is_wanted(os.path.join(parent, name)))
        paths = (os.path.join(parent, name) for name in sorted(files) if not name.endswith(".npz"))
        yield from filter(is_wanted, paths)


def _start_of(source: Source, encoding: str) -> str | None:
    """The first of a file's text, or None if it is not text."""
    try:
        source.check()
        if format_suffix(source.name) == ".parquet":
            return ""
        return None if source.size is None else Stream(source, encoding, "replace").opening()
    except NotText:
        return None


def _with_their_folders(sources: list[Source]) -> list[Source]:
    """Give each file its folder's name, unless that folder has others of these folders in it."""
    for source in sources:
        if source.size is None:
            raise UsageError(f"--format folders reads files in folders, and {source} has none.")
    folders = [PurePath(os.path.abspath(source.path)).parent for source in sources]
    outer = {parent for folder in set(folders) for parent in folder.parents}
    return [
        source if folder in outer else replace(source, folder=folder.name)
        for source, folder in zip(sources, folders, strict=True)
    ]
