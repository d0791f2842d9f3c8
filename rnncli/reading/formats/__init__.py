"""The formats of input files. Each has a module here, named as in `FormatName`."""

import importlib
import re
from typing import get_args

from rnncli.errors import UsageError
from rnncli.options import FormatName, ReadOptions
from rnncli.reading.compression import format_suffix
from rnncli.reading.record_file import RecordFile
from rnncli.reading.stream import Stream

USUAL = {"lm": "jsonl", "classify": "tsv", "tag": "conll"}  # where nothing tells the format
USUAL_SIGNS = {"lm": r"^\s*\{", "classify": "\t", "tag": ""}  # some line of such a file has this


def format_named(name: str) -> type[RecordFile]:
    """The class that reads a format. Its module loads only if it is used."""
    found: type[RecordFile] = importlib.import_module(f"{__name__}.{name}").FORMAT
    return found


def format_of(stream: Stream, options: ReadOptions, task: str) -> type[RecordFile]:
    """The class that reads this file."""
    if stream.source.items is not None:
        return format_named("memory")
    if task == "lm" and not options.reads_records:
        return format_named("text")
    name = _name_of(stream, options, task)
    if task != "lm" and options.sentence_column is not None:
        if task != "tag" or name not in ("csv", "tsv", "conll"):
            what = format_named(name).title if task == "tag" else "a classifier"
            raise UsageError(f"--sentence-column does not go with {what}.")
        return format_named("token_table")
    is_token_table = task == "tag" and name in ("csv", "tsv")  # it has a row for each token
    return format_named("conll" if is_token_table else name)


def name_by_suffix(path: str) -> str | None:
    """The format that a file's name stands for."""
    suffix = format_suffix(path)
    names = () if suffix in ("", ".txt") else get_args(FormatName)
    return next((name for name in names if suffix in format_named(name).suffixes), None)


def _name_of(stream: Stream, options: ReadOptions, task: str) -> str:
    """The format that --format gives, or else the first line, or else the file's name."""
    from rnncli.reading.formats.fasttext import has_label
    from rnncli.reading.formats.jsonl import is_object

    given = options.format
    first = next((line.strip(" \t") for line in stream.head() if line), "")
    if given in (None, "json") and is_object(first):
        return "jsonl"
    if given:
        return given
    if task != "tag" and first.startswith("__label__"):
        return "fasttext"
    by_name = name_by_suffix(stream.source.name)
    if (
        by_name in (None, "jsonl")
        and re.match(r"\[\s*(\{|$)", first)
        and (task != "tag" or by_name)
    ):
        return "json"
    if by_name and task in format_named(by_name).tasks:
        return by_name
    if task == "classify" and not (options.text_field or options.label_column):
        may_lack_labels = options.multi_label and "\t" not in first
        if any(map(has_label, stream.head() if may_lack_labels else [first])):
            return "fasttext"
    is_usual = not first or any(re.search(USUAL_SIGNS[task], line) for line in stream.head())
    return USUAL[task] if is_usual else "unknown"
