"""Noticing that a file which is read as plain text is really JSON or a table."""

import re

from rnncli.errors import first_of, listed, short
from rnncli.reading.cleanup import clean_line, universal_newlines
from rnncli.reading.formats import format_named, name_by_suffix
from rnncli.reading.formats.fasttext import has_label
from rnncli.reading.layout import CSV_DELIMITERS, best_layout
from rnncli.reading.record import Wanted
from rnncli.reading.stream import HEAD_LINES, Stream


def advice_on_plain_text(stream: Stream) -> str:
    """A notice to follow the file's name, or nothing if it does look like plain text."""
    looks = _looks_like(stream)
    return looks and f"is read as plain text, but {looks}"


def _looks_like(stream: Stream) -> str:
    """What the start of a file looks like, with the flag that reads it so. Empty for plain text."""
    start, by_name = universal_newlines(stream.opening), name_by_suffix(stream.source.name)
    if re.match(r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:', start):
        from rnncli.reading.formats.jsonl import first_keys

        paths = [short(path, 80) for path in first_keys(start)]
        fields = f" with the fields {first_of(paths, 8)}" if paths else ""
        return f"it looks like JSON{fields}. To read just one field, add --field NAME."
    if has_label(start.lstrip().partition("\n")[0]):
        return "it looks like fastText. To leave the labels out, add --format fasttext."
    if by_name and by_name not in ("csv", "tsv"):
        return (
            f"its name says {format_named(by_name).title}. To read it so, add --format {by_name}."
        )

    head = [clean_line(line) for line in start.split("\n", HEAD_LINES)[:-1]]
    layout = best_layout(head, Wanted("lm"), "\t" if by_name == "tsv" else CSV_DELIMITERS)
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
