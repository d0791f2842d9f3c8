"""JSON Lines and JSON, in which each record is an object. Python's own records are read so too."""

import json
import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

import numpy as np

from rnncli import limits
from rnncli.errors import RnncliError, UsageError
from rnncli.formats.cleanup import universal_newlines
from rnncli.formats.records import KEY, NO_FIELDS, KeyedFile, Record
from rnncli.formats.source import Source
from rnncli.serialize import Row, to_json

SPACE = re.compile("[ \t\r\n\ufeff]*")
AROUND = " \t\r\n\ufeff\xa0"  # what may stand before or after an object on its line
# A Decimal loses no digit of a number. NaN and Infinity are how some programs write a null.
DECODER = json.JSONDecoder(parse_float=Decimal, parse_constant=lambda name: None)
NOT_JSON = ValueError, ArithmeticError, RecursionError


def is_object(line: str) -> bool:
    """Whether a line holds one JSON object."""
    try:
        return isinstance(DECODER.decode(line), dict)
    except NOT_JSON:
        return False


class JsonLinesFile(KeyedFile):
    """One object on each line."""

    title = "JSON Lines"

    def parse(self) -> Iterator[Record]:
        for number, line in enumerate(self.stream.lines(), 1):
            if not (content := line.strip(AROUND)):
                yield Record(line, NO_FIELDS, number)
                continue
            try:
                value, end = DECODER.raw_decode(content)
                cause = "" if type(value) is dict and end == len(content) else "not just an object"
            except NOT_JSON as error:
                cause = getattr(error, "msg", "it is too deep, or a number is too large")
            if cause:
                hint = " For another format, give --format." if number == 1 else ""
                yield self.skip(number, f"not JSON ({cause}). Expected one object a line.{hint}")
            else:
                yield Record(line, value, number)

    def with_results(self, record: Record, results: Row) -> str:
        """Only the member KEY is written anew. All else stays as it came."""
        raw, value = record.raw, to_json(self._merged(record, results))
        if KEY in record.fields:
            start, end = [span for key, span in _members(raw) if key == KEY][-1]
            return raw[:start] + value + raw[end:]
        end = len(raw[: raw.rindex("}")].rstrip())  # of the last member
        return f'{raw[:end]}, "{KEY}": {value}{raw[end:]}'

    def as_object(self, record: Record, results: Row) -> Row:
        return record.fields | {KEY: self._merged(record, results)} if results else record.fields

    def _merged(self, record: Record, results: Row) -> Row:
        earlier = record.fields.get(KEY)
        if not isinstance(earlier, dict | None):
            raise RnncliError(
                f"{self.source}, line {record.line}: the results go under the key {KEY!r}, "
                "which holds something else. Give that field another name."
            )
        return earlier | results if earlier else results


class JsonFile(JsonLinesFile):
    """An array of objects or strings, or objects one after another. It comes back as JSON Lines."""

    title, comes_by_lines = "JSON", False

    @property
    def has_bom(self) -> bool:
        return False

    def parse(self) -> Iterator[Record]:
        text = universal_newlines(self._whole_file())
        place = _skip_space(text, 0)
        in_array = text.startswith("[", place)
        place, line, counted = _skip_space(text, place + in_array), 1, 0
        try:
            while not text.startswith("]", place) if in_array else place < len(text):
                value, end = DECODER.raw_decode(text, place)
                line, counted = line + text.count("\n", counted, place), place
                raw = " ".join(part.strip(" \t") for part in text[place:end].split("\n"))
                if type(value) is str:
                    raw, value = f'{{"text": {raw}}}', {"text": value}
                is_record = type(value) is dict
                yield (
                    Record(raw + "\n", value, line)
                    if is_record
                    else self.skip(line, "expected a JSON object.")
                )
                place = _skip_space(text, end)
                if in_array and not text.startswith("]", place):
                    place = _after(text, place, ",")
            if in_array and _skip_space(text, place + 1) < len(text):
                raise json.JSONDecodeError("Something follows the array", text, place + 1)
        except NOT_JSON as error:
            line, cause = getattr(error, "lineno", line), getattr(error, "msg", "it is too deep")
            raise RnncliError(f"{self.source}, line {line}: not JSON ({cause}).") from None

    def _whole_file(self) -> str:
        chunks, size = [], 0
        for chunk in self.stream.chunks():
            chunks.append(chunk)
            size += len(chunk)
            if size > limits.JSON_FILE:
                raise RnncliError(
                    f"{self.source} is one piece of JSON, past the limit of {limits.JSON_FILE:,} "
                    "characters. Give it as JSON Lines, which jq -c '.[]' makes from an array."
                )
        return "".join(chunks)


class PythonRecords(JsonLinesFile):
    """Records that come from a list, a generator or a DataFrame."""

    title, comes_by_lines = "", False

    def parse(self) -> Iterator[Record]:
        for number, fields in enumerate(self.source.items or (), 1):
            yield Record(to_json(fields), fields, number)


def as_source(table: Any) -> Source | None:
    """The records of a DataFrame or of a list of dictionaries. None for anything else."""
    if hasattr(table, "columns") and hasattr(table, "to_dict"):
        if len(set(table.columns)) < len(table.columns):
            raise UsageError("Two columns of the DataFrame have the same name.")
        table = table.to_dict("records")
    elif not (
        isinstance(table, list | tuple) and table and all(isinstance(r, Mapping) for r in table)
    ):
        return None
    blank = {str(key): None for row in table for key in row}  # a missing key is a null
    items = [blank | {str(key): plain(value) for key, value in row.items()} for row in table]
    return Source("<records>", text="", items=items)


def plain(value: Any) -> Any:
    """Return an item in JSON's own types. What pandas uses for a missing value becomes None."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, str):
        return str.__str__(value)  # of a subclass, such as an enumeration, only the text
    if isinstance(value, list | tuple | set | frozenset):
        return list(
            map(plain, value if isinstance(value, list | tuple) else sorted(value, key=str))
        )
    is_missing = type(value).__name__ in ("NAType", "NaTType") or (
        isinstance(value, float) and np.isnan(value)
    )
    return None if is_missing else value


def _members(raw: str) -> Iterator[tuple[Any, tuple[int, int]]]:
    """Each key of an object, and where its value starts and ends."""
    place = _after(raw, raw.index("{"), "{")
    while not raw.startswith("}", place):
        key, place = DECODER.raw_decode(raw, place)
        start = _after(raw, place, ":")
        _, end = DECODER.raw_decode(raw, start)
        yield key, (start, end)
        place = _skip_space(raw, end)
        if not raw.startswith("}", place):
            place = _after(raw, place, ",")


def _skip_space(text: str, place: int) -> int:
    match = SPACE.match(text, place)
    return match.end() if match else place


def _after(text: str, place: int, mark: str) -> int:
    """Where the text goes on after `mark`, which must come next."""
    place = _skip_space(text, place)
    if not text.startswith(mark, place):
        raise json.JSONDecodeError(f"Expecting {mark!r}", text, place)
    return _skip_space(text, place + 1)
