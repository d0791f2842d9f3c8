"""JSON Lines: one object on each line."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from rnncli.reading.cleanup import whole_text
from rnncli.reading.record import Malformed, Parsed, Record
from rnncli.reading.record_file import KEY, RecordFile
from rnncli.serialize import JsonText, Row, to_json
from rnncli.wording import listed

# The keys to try when none is given, for each task.
TEXT_KEYS = {"lm": ["text"], "classify": ["text"], "tag": ["tokens", "words", "text"]}
LABEL_KEYS = {"classify": ["label"], "tag": ["tags", "ner_tags", "labels", "label"]}
SPACE = re.compile("[ \t\r\n\ufeff]*")
AROUND = " \t\r\n\ufeff\xa0"  # what may stand before or after an object on its line
LONE_SURROGATE = re.compile("[\ud800-\udfff]")


class Number(str):
    """A JSON number as it was written, so that no digit of it is lost."""


class _Problem(Exception):
    """What is wrong with one record."""


DECODER = json.JSONDecoder(parse_int=Number, parse_float=Number, parse_constant=Number)


def is_object(line: str) -> bool:
    """Whether a line holds one JSON object."""
    try:
        return isinstance(DECODER.decode(line), dict)
    except (ValueError, RecursionError):
        return False


def first_keys(text: str) -> list[str]:
    """The keys of the first record in a text that starts like JSON, as far as they can be read."""
    keys = []
    try:
        for key, _, _ in _members(text, text.index("{")):
            keys.append(key)
    except (ValueError, RecursionError):
        pass  # the text is only the start of a file
    return keys


class JsonLinesFile(RecordFile):
    title = "JSON Lines"
    suffixes: ClassVar[tuple[str, ...]] = ".jsonl", ".ndjson"
    holds_results = True

    def parse(self) -> Parsed:
        for number, line in self.stream.lines():
            content = line.strip(AROUND)
            try:
                value = DECODER.decode(content) if content else None
            except (ValueError, RecursionError) as error:
                cause = getattr(error, "msg", "it is nested too deeply")
                hint = " For another format, give --format" if number == 1 else ""
                yield Malformed(number, f"not JSON ({cause}). Expected one object a line.{hint}")
            else:
                yield self.record_of(number, line, value) if content else line

    def with_results(self, record: Record, results: Row, as_json: bool) -> str:
        raw = record.raw.strip(AROUND) + "\n" if as_json else record.raw
        return _with_member(raw, KEY, to_json(results))

    def value(self, record: Record, name: str) -> str | None:
        try:
            found = _find(DECODER.decode(record.raw.strip(AROUND)), name, [], "its flag")[1]
            if isinstance(found, Number | bool):
                return JsonText(found if isinstance(found, Number) else to_json(found))
            return None if found is None else _joined(found, name)
        except _Problem as problem:
            raise LookupError(problem) from None

    def other_columns(self, record: Record, texts: Sequence[str]) -> list[tuple[str, Any]]:
        raw = record.raw
        written = ((key, raw[start:end]) for key, start, end in _members(raw, raw.index("{")))
        return [
            (key, DECODER.decode(value) if value[0] in '"n' else JsonText(value))  # n is for null
            for key, value in written
            if key not in texts
        ]

    def record_of(self, line: int, raw: str, value: Any) -> Record | Malformed:
        """The record that a decoded JSON value holds, or what is wrong with it."""
        if not isinstance(value, dict):
            return Malformed(line, "expected a JSON object.")
        try:
            key, content = _find(value, self.wanted.text, TEXT_KEYS[self.wanted.task], "--field")
            self.chosen = f"the text in {key!r}"
            given = "" if self.wanted.task == "tag" else _joined(content, key)
            text = whole_text(given)
            record = Record(self.name, line, raw, given, text, None, not text, content is None)
            if self.wanted.task == "lm" or not (content and (text or self.wanted.task == "tag")):
                return record
            label_key, labels = _find(
                value, self.wanted.label, LABEL_KEYS[self.wanted.task], "--label-column"
            )
            self.chosen += f" and the label in {label_key!r}"
            if self.wanted.task == "classify":
                return record._replace(labels=[_one_label(labels, label_key)])
            if not (isinstance(content, list) and isinstance(labels, list)):
                raise _Problem(
                    f"expected a list of tokens in {key!r}, and of tags in {label_key!r}."
                )
            tokens = [_text(token, key).strip(" ") or " " for token in content]
            tags = [_one_label(tag, label_key) for tag in labels]
            if len(tokens) != len(tags):
                raise _Problem(f"{len(tokens):,} tokens, but {len(tags):,} tags.")
            lines = [line] * len(tokens)
            return record._replace(
                text=" ".join(tokens), is_null=False, labels=tags, tokens=tokens, token_lines=lines
            )
        except _Problem as problem:
            return Malformed(line, str(problem))
        except RecursionError:
            return Malformed(line, "the JSON is nested too deeply.")


FORMAT = JsonLinesFile


def _with_member(raw: str, key: str, value: str) -> str:
    """A JSON object with its member `key` set to the JSON text `value`. All else stays as it is."""
    if key in raw:
        for name, start, end in reversed(list(_members(raw, raw.index("{")))):
            if name == key:
                return raw[:start] + value + raw[end:]
    end = len(raw[: raw.rindex("}")].rstrip())  # of the last member
    return f'{raw[:end]}, "{key}": {value}{raw[end:]}'


def _find(record: dict[str, Any], name: str | None, usual: list[str], flag: str) -> tuple[str, Any]:
    """The key that was given, or else the first usual one that is there, and its value."""
    for key in usual if name is None else [name]:
        try:
            return key, _at_path(record, key)
        except KeyError:
            continue
    raise _Problem(
        f"no field {name or usual[0]!r} among {listed(list(record)) or 'its fields'}. "
        f"Name one with {flag}."
    )


def _at_path(value: Any, path: str) -> Any:
    """The value of a key, or of a dotted path of keys. A path through a list takes each item."""
    if value is None:
        return None
    if isinstance(value, list):
        return [_at_path(item, path) for item in value]
    if not isinstance(value, dict):
        raise KeyError(path)
    if path in value:  # an exact key wins
        return value[path]
    for dot in reversed([n for n, character in enumerate(path) if character == "."]):
        if path[:dot] in value:
            return _at_path(value[path[:dot]], path[dot + 1 :])
    raise KeyError(path)


def _text(value: Any, key: str) -> str:
    return whole_text(_joined(value, key))


def _joined(value: Any, key: str) -> str:
    """A string, or a list of strings joined by line ends."""
    text = value if type(value) is str else "\n".join(_strings(value, key))
    return text if text.isascii() else LONE_SURROGATE.sub("\ufffd", text)


def _strings(value: Any, key: str) -> Iterator[str]:
    if type(value) is str:
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item, key)
    elif value is not None:
        raise _Problem(f"expected text in the field {key!r}, or a list of texts.")


def _one_label(value: Any, key: str) -> str:
    if isinstance(value, list) and len(value) > 1:
        raise _Problem(f"several labels in the field {key!r}. rnncli learns one label for a text.")
    if isinstance(value, list) and value:
        value = value[0]
    if isinstance(value, bool):
        value = "true" if value else "false"
    label = _text(str(value), key).strip(" \t\n") if isinstance(value, str) else ""
    if not label:
        raise _Problem(f"expected a label in the field {key!r}.")
    return label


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
