"""Picking a record's text from its fields, in the same way for every format."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from rnncli import limits
from rnncli.errors import RnncliError, listed, short
from rnncli.formats.cleanup import TooManyMarks, valid_text, whole_text
from rnncli.formats.records import KEY, NO_FIELDS, BadRecord, KeyedFile, Record, RecordFile
from rnncli.formats.source import SURROGATE
from rnncli.formats.tables import TableFile

GROUP = 1 << 18  # characters that are handed on together


class Text(NamedTuple):
    """The text of one record."""

    file: str
    line: int
    given: str  # as it came
    text: str  # the cleaned copy of that, with no line end after it
    id: str | None = None
    is_null: bool = False  # it is blank, in a record of JSON or a table
    others: Mapping[str, Any] = {}  # the other fields that were asked for, by their given names

    @classmethod
    def of(cls, given: str) -> "Text":
        """A text that comes from no file."""
        return cls("text", 1, valid_text(given), whole_text(given))


class Group(NamedTuple):
    """Consecutive records of one file, which have arrived together."""

    file: RecordFile
    entries: list[tuple[Record, Text | None]]  # what lies between records has no text

    @property
    def texts(self) -> list[Text]:
        """The text of each record."""
        return [text for _, text in self.entries if text]

    def only(self, keep: Sequence[bool]) -> "Group":
        """Just the records for which `keep` is true, and nothing that lies between them."""
        entries = (entry for entry in self.entries if entry[1])
        return Group(self.file, [e for e, is_kept in zip(entries, keep, strict=False) if is_kept])


def groups(
    file: RecordFile, key: str, others: Sequence[str] = (), size: int | None = None
) -> Iterator[Group]:
    """All of a file, with the texts under `key`, about `size` characters at a time.

    No group waits for a pipe. Each record must also have the fields that `others` names.
    """
    entries, length, is_keyed = list[tuple[Record, Text | None]](), 0, isinstance(file, KeyedFile)
    if others and not is_keyed:
        raise RnncliError(f"{file.source} has no keys or columns, so it has no {short(others[0])}.")
    try:
        for record in file.records():
            try:
                text = None if record.fields is NO_FIELDS else _text(file, record, key, others)
            except BadRecord as problem:
                record, text = file.skip(record.line, str(problem)), None
            entries.append((record, text))
            length += len(record.raw)
            if length >= (size or GROUP) or file.is_waiting:
                yield Group(file, entries)
                entries, length = [], 0
    except RnncliError as error:
        if entries:  # those before a bad one are still answered
            yield Group(file, entries)
        if isinstance(error, TooManyMarks):
            raise RnncliError(f"{file.source}: {error}") from None
        raise
    yield Group(file, entries)  # even if it is empty, since a table with no rows has its header


def _text(file: RecordFile, record: Record, key: str, others: Sequence[str]) -> Text:
    given = text_at(file, record, key)
    text = _within_limit(whole_text(given))
    name = record.fields["id"] if file.has_ids else None
    is_null = not text and isinstance(file, KeyedFile)
    values = {other: value_at(file, record, other) for other in others} if others else NO_FIELDS
    return Text(file.name, record.line, given, text, name, is_null, values)


def value_at(file: RecordFile, record: Record, name: str) -> Any:
    """A text, a number or a truth value. An empty or missing cell is None."""
    if isinstance(file, TableFile):
        return record.fields.get(file.key(name)) or None
    value = field_at(file, record.fields, name)
    if isinstance(value, str | list | dict):
        return _within_limit(text_at(file, record, name))
    return value


def _within_limit(text: str) -> str:
    if len(text) > limits.LINE:
        raise BadRecord(f"a text of over {limits.LINE:,} characters. Break it up.")
    return text


def sentences(file: RecordFile, groups: Iterator[Group]) -> Iterator[list[Group]]:
    """A table with a word in each row, as a group for each sentence, a few at a time.

    A sentence is a run of rows that have the same value under --sentence-column, or none.
    """
    column, sentence, current = file.options.sentence_column or "", Group(file, []), None
    for group in groups:
        finished = []
        for record, text in group.entries:
            if text and (name := as_name(text.others[column])) not in (None, current):
                finished.append(sentence)
                sentence, current = Group(file, []), name
            sentence.entries.append((record, text))
            if len(sentence.entries) > limits.LABELLED_LINE:
                raise RnncliError(
                    f"{file.source}, line {record.line}: a sentence of over "
                    f"{limits.LABELLED_LINE:,} rows. Does --sentence-column name the right column?"
                )
        yield finished
    yield [sentence]


def as_name(value: Any) -> Any:
    """A value that names a group, a sentence or a label, without what cannot be seen in it."""
    return whole_text(value).strip() or None if isinstance(value, str) else value


def text_key(file: RecordFile, tokenized: bool = False, label: str | None = None) -> str:
    """The key of the text: --field, or else `text`, or else the only field that holds text.

    With `tokenized`, a treebank gives its words, and not each sentence as it was written. The
    key `label` is not a candidate.
    """
    if not isinstance(file, KeyedFile):
        is_split = tokenized and any("words" in record.fields for record in islice(file.head(), 1))
        return "words" if is_split else "text"
    if file.options.text_fields:
        return file.key(file.options.text_fields[0])
    holds_text: dict[str, bool] = {}
    for record in file.head():
        for path in paths_in(record.fields):
            if path.strip().casefold() == "text":
                return path
            texts = (item for item in leaves(at_path(record.fields, path)) if type(item) is str)
            holds_text[path] = holds_text.get(path) or any(map(str.isalpha, chain(*texts)))
    taken = {label, *map(file.key, file.options.columns)}
    free = [path for path in holds_text if path not in taken and not path.startswith(KEY)]
    found = [path for path in free if holds_text[path]] or free
    if len(found) == 1 or not holds_text:
        return found[0] if found else "text"
    first = next(file.head())
    raise RnncliError(
        f"{file.source}, line {first.line}: it is not clear which field holds the text, among "
        f"{', '.join(map(file.describe, (found or list(holds_text))[:10]))}. "
        "Name it with --field. To read the whole file as it is, add --format text."
    )


def text_at(file: RecordFile, record: Record, key: str) -> str:
    """The text under a key. A list of texts is joined by line ends, and a null is empty."""
    text = record.fields.get(key)
    if type(text) is not str:
        value = field_at(file, record.fields, key)
        items = list(leaves(value))
        texts = [item for item in items if type(item) is str]
        for number, item in enumerate(items, 1):
            if item is None or type(item) is str:
                continue
            if not texts:
                inner = listed([f"{key}.{path}" for path in paths_in(value)], width=80)
                hint = inner and f" Inside it, --field can name {inner}."
                raise BadRecord(f"expected text in the field {key!r}, or a list of texts.{hint}")
            file.skip(record.line, f"expected text in item {number:,} of the field {key!r}.")
        text = "\n".join(texts)
    return text if text.isascii() else SURROGATE.sub("\ufffd", text)


def field_at(file: RecordFile, fields: Any, key: str) -> Any:
    """The value under a key. It is a BadRecord if there is none."""
    try:
        return at_path(fields, key)
    except KeyError:
        if isinstance(file, TableFile):
            raise BadRecord(f"too few cells. Expected {file.separator} between them.") from None
        paths = listed(paths_in(fields), width=80) or "its fields"
        raise BadRecord(f"no field {key!r} among {paths}.") from None


def at_path(value: Any, path: str) -> Any:
    """The value of a key in any letter case, or of a dotted path such as `messages.content`.

    A path through a list takes each item, with None for an object that lacks the key. It is a
    KeyError if the path leads nowhere.
    """
    if isinstance(value, list):
        found, lacking = list[Any](), 0
        for item in value:
            try:
                found.append(at_path(item, path))
            except KeyError:
                found.append(None if isinstance(item, dict | list) else ...)  # which is no text
                lacking += 1
        if not value or lacking < len(value):
            return found
    elif isinstance(value, dict):
        for end in [len(path), *(n for n in reversed(range(len(path))) if path[n] == ".")]:
            start = path[:end]  # the longest key wins
            alike = (key for key in value if key.casefold() == start.casefold())
            if (key := start if start in value else next(alike, None)) is not None:
                return at_path(value[key], path[end + 1 :]) if path[end:] else value[key]
    elif value is None:
        return None
    raise KeyError(path)


def leaves(value: Any) -> Iterator[Any]:
    """The items of a list, and of the lists in it. Any other value is its own one item."""
    if isinstance(value, list):
        for item in value:
            yield from leaves(item)
    else:
        yield value


def paths_in(value: Any) -> list[str]:
    """The path to each value that is no object."""
    paths = []
    for item in leaves(value):
        if isinstance(item, dict):
            for key, member in item.items():
                paths += [f"{key}.{rest}" for rest in paths_in(member)] or [key]
    return list(dict.fromkeys(paths))
