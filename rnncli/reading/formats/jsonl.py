"""JSON Lines: one object on each line."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from rnncli.reading.cleanup import whole_text
from rnncli.reading.json_paths import text_paths
from rnncli.reading.json_records import JsonRecords, value_at
from rnncli.reading.record import Malformed, Parsed, Record
from rnncli.reading.record_file import KEY
from rnncli.serialize import JsonText, Row, to_json

SPACE = re.compile("[ \t\r\n\ufeff]*")
AROUND = " \t\r\n\ufeff\xa0"  # what may stand before or after an object on its line


class Number(str):
    """A JSON number as it was written, so that no digit of it is lost."""


DECODER = json.JSONDecoder(parse_int=Number, parse_float=Number, parse_constant=Number)


def is_object(line: str) -> bool:
    """Whether a line holds one JSON object."""
    try:
        return isinstance(DECODER.decode(line), dict)
    except (ValueError, RecursionError):
        return False


def first_keys(text: str) -> list[str]:
    """What --field can name in the first record of a text that starts like JSON."""
    return text_paths(text)


class JsonLinesFile(JsonRecords):
    title = "JSON Lines"
    suffixes: ClassVar[tuple[str, ...]] = ".jsonl", ".ndjson"
    holds_results = True

    def parse(self) -> Parsed:
        if "." not in (self.wanted.text or ""):
            self.usual_text = self._usual_text
        for number, line in self.stream.lines():
            content = line.strip(AROUND)
            try:
                value, end = DECODER.raw_decode(content) if content else (None, 0)
                if end < len(content):
                    raise json.JSONDecodeError("Extra data", content, end)
            except (ValueError, RecursionError) as error:
                cause = getattr(error, "msg", "it is nested too deeply")
                hint = " For another format, give --format" if number == 1 else ""
                yield Malformed(number, f"not JSON ({cause}). Expected one object a line.{hint}")
            else:
                yield from self.records_of(number, line, value) if content else [line]

    def _usual_text(self, line: str) -> str:
        content = line.strip(AROUND)
        try:
            value, end = DECODER.raw_decode(content)
        except (ValueError, RecursionError):
            return ""
        return whole_text(self.usual_given(value)) if end == len(content) else ""

    def with_results(self, record: Record, results: Row, as_json: bool) -> str:
        raw = record.raw.strip(AROUND) + "\n" if as_json else record.raw
        return _with_member(raw, KEY, to_json(results))

    def value(self, record: Record, name: str) -> str | None:
        return value_at(DECODER.decode(record.raw.strip(AROUND)), name)

    def other_columns(self, record: Record, texts: Sequence[str]) -> list[tuple[str, Any]]:
        raw = record.raw
        written = ((key, raw[start:end]) for key, start, end in _members(raw, raw.index("{")))
        return [
            (key, DECODER.decode(value) if value[0] in '"n' else JsonText(value))  # n is for null
            for key, value in written
            if key not in texts
        ]


FORMAT = JsonLinesFile


def _with_member(raw: str, key: str, value: str) -> str:
    """A JSON object with its member `key` set to the JSON text `value`. All else stays as it is."""
    if key in raw:
        for name, start, end in reversed(list(_members(raw, raw.index("{")))):
            if name == key:
                return raw[:start] + value + raw[end:]
    end = len(raw[: raw.rindex("}")].rstrip())  # of the last member
    return f'{raw[:end]}, "{key}": {value}{raw[end:]}'


def _members(text: str, brace: int) -> Iterator[tuple[str, int, int]]:
    """Each key of the object that opens at `brace`, and where its value starts and ends."""
    place = expect(text, brace, "{")
    while not text.startswith("}", place):
        key, place = DECODER.raw_decode(text, place)
        start = expect(text, place, ":")
        _, end = DECODER.raw_decode(text, start)
        yield str(key), start, end
        place = skip_space(text, end)
        if not text.startswith("}", place):
            place = expect(text, place, ",")


def skip_space(text: str, place: int) -> int:
    match = SPACE.match(text, place)
    return match.end() if match else place


def expect(text: str, place: int, mark: str) -> int:
    """Where the text goes on after `mark`, which must come next."""
    place = skip_space(text, place)
    if not text.startswith(mark, place):
        raise json.JSONDecodeError(f"Expecting {mark!r}", text, place)
    return skip_space(text, place + 1)
