"""The one way in for every command: from a file's text to its records, whatever its format."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from rnncli import limits
from rnncli.errors import RnncliError, UsageError, Warn
from rnncli.options import ReadOptions
from rnncli.reading.cleanup import clean_line, cleaned
from rnncli.reading.compression import format_suffix
from rnncli.reading.formats.conll import read_conll, read_conllu
from rnncli.reading.formats.jsonl import as_object, first_keys, read_json, read_json_lines
from rnncli.reading.formats.layout import CSV_DELIMITERS, find_layout, read_table
from rnncli.reading.formats.memory import Texts
from rnncli.reading.marks import TooManyMarks
from rnncli.reading.record import (
    HEAD_LINES,
    Malformed,
    Parsed,
    Record,
    Stream,
    Wanted,
    listed,
    short,
)
from rnncli.reading.source import Source

GROUP = 1 << 16  # characters that are handed on together
FASTTEXT_LABEL = re.compile(r"(?<![^ \t])__label__([^ \t]*)[ \t]*")
OnBytes = Callable[[int], None] | None

FORMATS_BY_SUFFIX = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".conll": "conll",
    ".conllu": "conllu",
}
FORMAT_NAMES = {
    "jsonl": "JSON Lines",
    "json": "JSON",
    "csv": "CSV",
    "tsv": "TSV",
    "fasttext": "fastText",
    "conll": "CoNLL",
    "conllu": "CoNLL-U",
}
UNSUITABLE = {"lm": (), "classify": ("text", "conll", "conllu"), "tag": ("text", "fasttext")}


class Reader:
    """Reads files for one task, as the options say. It counts what it skips, for `finish`."""

    def __init__(self, options: ReadOptions, task: str, warn: Warn) -> None:
        """The task `lm` takes only the text of each record, as scoring and labelling do."""
        if options.format in UNSUITABLE[task]:
            raise UsageError(f"--format {options.format} does not go with --task {task}.")
        self._options, self._warn = options, warn
        self._wanted = Wanted(task, options.text_field, options.label_column)
        self.is_plain = task == "lm" and not options.reads_records
        self._count = self._empty = self._malformed = 0
        self._first: tuple[Record, str] | None = None  # with how it was read
        self._first_problem = ""
        self._has_advised = False

    def text(self, source: Source, on_bytes: OnBytes = None) -> Iterator[str]:
        """The clean text of a plain file, in pieces. It need not have any line end."""
        with _naming(source):
            stream = Stream(source, on_bytes)
            self._advise_on_plain_text(stream)
            yield from cleaned(stream.chunks())

    def groups(
        self, source: Source, ids: bool = False, on_bytes: OnBytes = None
    ) -> Iterator[list[Record]]:
        """All the records, blank ones too, in groups. No group waits for more input to arrive.

        With `ids`, each line of plain text opens with an id.
        """
        stream, group, size = Stream(source, on_bytes), list[Record](), 0
        try:
            with _naming(source):
                for record in self._read(stream, ids, longest=limits.LINE):
                    if record:
                        group.append(record)
                        size += len(record.raw) + 1
                    if group and (size >= GROUP or not stream.more_has_arrived):
                        yield group
                        group, size = [], 0
        except RnncliError:
            if group:  # the records before a bad one are still answered
                yield group
            raise
        if group:
            yield group

    def records(self, source: Source, on_bytes: OnBytes = None) -> Iterator[Record]:
        """The records that have some text, for training or for a summary."""
        with _naming(source):
            for record in self._read(Stream(source, on_bytes), False, longest=limits.RECORD):
                if record and (record.text or record.tokens):
                    self._count += 1
                    yield record
                elif record:
                    self._empty += 1

    def describe(self) -> None:
        """Say how the records were understood, so that a wrong choice shows before training."""
        if self._first is None:
            return
        record, how = self._first
        example = short(record.text, 60)
        if record.tokens:
            pairs = zip(record.tokens[:8], record.labels, strict=False)
            example = short(" ".join(f"{token}/{tag}" for token, tag in pairs), 60)
        elif record.labels:
            example += f", labelled {short(record.labels[0])}"
        self._warn(f"Read {_counted(self._count, 'record')} as {how}. The first is {example}.")

    def finish(self) -> None:
        """Say how many records were skipped, if any were."""
        if self._empty:
            self._warn(f"Skipped {_counted(self._empty, 'record')} whose text is empty or null.")
        if self._malformed:
            count = _counted(self._malformed, "malformed record")
            self._warn(f"Skipped {count}. The first was at {self._first_problem}")

    def _read(self, stream: Stream, ids: bool, longest: int) -> Iterator[Record | None]:
        """Each record, or None where a line holds none. A malformed one is refused or counted."""
        name, parsed = self._parse(stream, ids)
        for item in parsed:
            if isinstance(item, Record) and len(item.text) > longest:
                item = Malformed(item.line, f"a text of over {longest:,} characters. Break it up.")
            if isinstance(item, Malformed):
                problem = f"{stream.source}, line {item.line}: {item.problem}"
                if not self._options.skip_bad:
                    raise RnncliError(f"{problem} To pass over such records, add --skip-bad.")
                self._malformed += 1
                self._first_problem = self._first_problem or problem
                yield None
                continue
            if stream.advice and not self._has_advised:
                self._has_advised = True
                self._warn(f"{stream.source} {stream.advice}")
            if item and item.text and not self._first and name != "text":
                self._first = item, f"{FORMAT_NAMES[name]}, with {stream.columns}"
            yield item

    def _parse(self, stream: Stream, ids: bool) -> tuple[str, Parsed]:
        if isinstance(stream.source, Texts):
            return "text", stream.source.records(stream, self._wanted.task)
        if self.is_plain:
            if not ids:
                self._advise_on_plain_text(stream)
            return "text", _read_lines(stream, ids)
        name = self._format_of(stream)
        readers: dict[str, Callable[[Stream, Wanted], Parsed]] = {
            "jsonl": read_json_lines,
            "json": read_json,
            "csv": partial(read_table, delimiters=CSV_DELIMITERS),
            "tsv": partial(read_table, delimiters="\t"),
            "fasttext": _read_fasttext,
            "conll": read_conll,
            "conllu": read_conllu,
        }
        if self._wanted.task == "tag":  # a tagger's table has a row for each token
            readers |= {"csv": partial(read_conll, is_csv=True), "tsv": read_conll}
        return name, readers[name](stream, self._wanted)

    def _format_of(self, stream: Stream) -> str:
        """The format that --format gives, or else the first line, or else the file's name."""
        task, given = self._wanted.task, self._options.format
        first = next((line.strip(" \t") for line in stream.head() if line), "")
        if given in (None, "json") and as_object(first) is not None:
            return "jsonl"
        if given:
            return given
        if task != "tag" and first.startswith("__label__"):
            return "fasttext"
        by_name = FORMATS_BY_SUFFIX.get(format_suffix(stream.source.name))
        if by_name in (None, "jsonl") and re.match(r"\[\s*(\{|$)", first) and task != "tag":
            return "json"
        if by_name and by_name not in UNSUITABLE[task]:
            return by_name
        return {"lm": "jsonl", "classify": "tsv", "tag": "conll"}[task]

    def _advise_on_plain_text(self, stream: Stream) -> None:
        """Say so, once, if a file that is read as plain text looks like JSON or a table."""
        if self._has_advised or self._options.format or stream.source.text is not None:
            return
        if advice := _looks_like_records(stream):
            self._has_advised = True
            self._warn(f"{stream.source} is read as plain text, but {advice}")


@contextmanager
def _naming(source: Source) -> Iterator[None]:
    """Add the file's name to a refusal from the clean-up, which sees only text."""
    try:
        yield
    except TooManyMarks as error:
        raise RnncliError(f"{source}: {error}") from None


def _read_lines(stream: Stream, ids: bool) -> Parsed:
    """Plain text: each line is a record, even a blank one."""
    name = stream.source.name
    for number, raw in stream.lines(limits.LINE):
        key, text = None, clean_line(raw)
        if ids:
            key, text = [*re.split("[ \t]+", text.lstrip(" \t"), maxsplit=1), ""][:2]
        yield Record(name, number, raw, text, key)


def _read_fasttext(stream: Stream, wanted: Wanted) -> Parsed:
    """Each line has a text, and a word such as `__label__sport` that gives its label."""
    stream.columns = "the label after __label__"
    for number, raw in stream.lines():
        line = clean_line(raw)
        labels, text = FASTTEXT_LABEL.findall(line), FASTTEXT_LABEL.sub("", line).strip(" \t")
        if not line:
            yield None
        elif wanted.task == "classify" and len(labels) > 1:
            yield Malformed(number, "several labels on a line. rnncli learns one label for a text.")
        elif wanted.task == "classify" and not any(labels):
            yield Malformed(number, "expected a label, such as __label__sport.")
        else:
            kept = labels if wanted.task == "classify" else []
            yield Record(stream.source.name, number, raw, text, labels=kept)


def _looks_like_records(stream: Stream) -> str:
    """What the start of a file looks like, with the flag that reads it so. Empty for plain text."""
    start, by_name = stream.start[:GROUP], FORMATS_BY_SUFFIX.get(format_suffix(stream.source.name))
    if re.match(r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:', start):
        fields = f" with the fields {listed(keys)}" if (keys := first_keys(start)) else ""
        return f"it looks like JSON{fields}. To read just one field, add --field NAME."
    if start.startswith("__label__"):
        return "it looks like fastText. To leave the labels out, add --format fasttext."
    if by_name in ("json", "jsonl", "conll", "conllu"):
        return f"its name says {FORMAT_NAMES[by_name]}. To read it so, add --format {by_name}."

    head = [clean_line(line) for line in start.split("\n", HEAD_LINES)[:-1]]
    layout = find_layout(head, Wanted("lm"), "\t" if by_name == "tsv" else CSV_DELIMITERS)
    if layout is None or (layout.width < 2 and not (by_name and layout.has_header)):
        return ""
    is_even = all(len(row.cells) == layout.width and row.cells[0] for row in layout.rows)
    has_tabs = layout.delimiter == "\t" and len(layout.rows) > 2
    if not (by_name or (is_even and layout.rows[1:] and (layout.has_header or has_tabs))):
        return ""
    name = "tsv" if layout.delimiter == "\t" else "csv"
    flag = "" if by_name else f"--format {name} and "
    return (
        f"it looks like a table whose first row is {listed(layout.rows[0].cells)}. "
        f"To read just one column, add {flag}--field with its name or its number."
    )


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
