"""Lines to score one by one: plain, Kaldi-style `id text`, or JSON Lines."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from rnncli.errors import RnncliError
from rnncli.text.read import Source, clean_line, typed

GROUP = 1 << 16  # characters scored together


class Record(NamedTuple):
    """One text to score or to label, and where it came from."""

    file: str
    line: int
    raw: str  # the line as it came
    text: str  # clean, with no line end at its end
    id: str | None = None


def read_records(
    source: Source, ids: bool = False, field: str | None = None
) -> Iterator[list[Record]]:
    """Records in groups, none of which waits for a line that has not arrived."""
    number = 0
    for lines in source.lines():
        group: list[Record] = []
        size = 0
        for raw in lines:
            number += 1
            key, text = None, clean_line(raw)
            if field is not None and not text:
                continue
            if field is not None:
                try:
                    text = whole_text(_field(raw, field))
                except RnncliError as error:
                    if group:
                        yield group
                    raise RnncliError(f"{source}, line {number}: {error}") from None
            elif ids:
                key, text = [*re.split("[ \t]+", text.lstrip(" \t"), maxsplit=1), ""][:2]
            group.append(Record(source.name, number, raw, text, key))
            if (size := size + len(text) + 1) >= GROUP:
                yield group
                group, size = [], 0
        if group:
            yield group


def whole_text(text: str) -> str:
    """Text that may hold line ends, cleaned as a file would be, less its last line end."""
    return clean_line(typed(text)).rstrip("\n")


def _field(line: str, name: str) -> str:
    try:
        record = json.loads(line.lstrip("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise RnncliError(
            f"not JSON ({getattr(error, 'msg', error)}). --field reads one object a line."
        ) from None
    if not isinstance(record, dict) or not isinstance(record.get(name), str):
        raise RnncliError(f"expected a JSON object with text in its field {name!r}.")
    return str(record[name])
