"""From a decoded JSON value to its records: their texts, and their labels, tags or spans."""

import re
from collections.abc import Iterator
from typing import Any

from rnncli.errors import first_of, short
from rnncli.reading.cleanup import whole_text
from rnncli.reading.json_paths import ABSENT, at_path, leaves, paths_in, shared_list
from rnncli.reading.label_lists import SEVERAL, BadLabels, distinct, labels_in_cell
from rnncli.reading.record import LabelledSpan, Malformed, Record
from rnncli.reading.record_file import RecordFile
from rnncli.serialize import JsonText, to_json

# The keys to try when none is given, for each task.
TEXT_KEYS = {"lm": ["text"], "classify": ["text"], "tag": ["tokens", "words", "text"]}
LABEL_KEYS = {
    "classify": ["label", "labels"],
    "tag": ["tags", "ner_tags", "labels", "label", "spans", "entities"],
}
# The keys that the start, the end and the label of a span may have.
SPAN_KEYS = ("start", "start_offset"), ("end", "end_offset"), ("label", "labels", "type")
LONE_SURROGATE = re.compile("[\ud800-\udfff]")

Found = Iterator[Record | Malformed]


class _Problem(Exception):
    """What is wrong with one record."""


class JsonRecords(RecordFile):
    """A file whose records are JSON objects, however they are laid out in it."""

    def records_of(self, line: int, raw: str, value: Any) -> list[Record | Malformed]:
        """The records that a decoded JSON value holds, and what is wrong with any of them."""
        if self.chosen and (given := self.usual_given(value)):
            text = whole_text(given)
            return [Record(self.name, line, raw, given, text, None, not text)]
        try:
            return list(self._records(Record(self.name, line, raw, "", ""), value, ""))
        except RecursionError:
            return [Malformed(line, "the JSON is nested too deeply.")]

    def usual_given(self, value: Any) -> str:
        """The text in the usual case, where only a string at the top is wanted, or nothing."""
        if type(value) is not dict or self.wanted.task != "lm":
            return ""
        key = self.wanted.text
        given = value.get("text" if key is None else key)
        if type(given) is not str:
            return ""
        return given if given.isascii() else LONE_SURROGATE.sub("\ufffd", given)

    def _records(self, blank: Record, value: Any, within: str) -> Found:
        """`within` is the path to the list that the value is an item of, with a dot after it."""
        try:
            if not isinstance(value, dict):
                raise _Problem("expected a JSON object.")
            if items := self._list_of_records(value, within):
                yield from self._each_item(blank, within + items[0], items[1])
            elif self.wanted.task == "tag":
                yield self._sentence(blank, value, within)
            else:
                yield from self._text_record(blank, value, within)
        except (_Problem, BadLabels) as problem:
            yield Malformed(blank.line, str(problem))

    def _list_of_records(self, value: dict[str, Any], within: str) -> tuple[str, list[Any]] | None:
        """A list that holds both the texts and the labels, unless it is one sentence's tokens."""
        task, text, label = self.wanted.task, self.wanted.text, self.wanted.label
        if task == "lm" or text is None or label is None:
            return None
        found = shared_list(value, text.removeprefix(within), label.removeprefix(within))
        if found is None:
            return None
        _, texts = self._content(value, within)
        _, labels = self._labels(value, within)
        if not (isinstance(texts, list) and isinstance(labels, list)):
            return None
        has_sentences = any(isinstance(item, list) for item in texts) or any(
            map(_are_spans, labels)
        )
        return found if task == "classify" or has_sentences else None

    def _each_item(self, blank: Record, path: str, items: list[Any]) -> Found:
        for number, item in enumerate(leaves(items), 1):
            for found in self._records(blank, {} if item is None else item, path + "."):
                if isinstance(found, Malformed):
                    found = Malformed(found.line, f"item {number:,} of {path!r}: {found.problem}")
                yield found

    def _content(self, value: dict[str, Any], within: str) -> tuple[str, Any]:
        """The text's key and its value. An item of a list may have no text."""
        try:
            return _find(value, within, self.wanted.text, TEXT_KEYS[self.wanted.task], "--field")
        except _Problem:
            if within and self.wanted.text:
                return self.wanted.text, None
            raise

    def _labels(self, value: dict[str, Any], within: str) -> tuple[str, Any]:
        usual = LABEL_KEYS[self.wanted.task]
        return _find(value, within, self.wanted.label, usual, "--label-column")

    def _text_record(self, blank: Record, value: dict[str, Any], within: str) -> Found:
        """A text, with its label for a classifier. Only the odd items of a list are malformed."""
        key, content = self._content(value, within)
        self.chosen = f"the text in {key!r}"
        if isinstance(content, list):
            self.chosen += " (a list, with each item on a line of its own)"
            texts = [item for item in leaves(content) if type(item) is str]
            if texts:
                yield from _odd_items(blank.line, content, key)
                content = texts
        given = _joined(content, key)
        text = whole_text(given)
        record = Record(
            self.name, blank.line, blank.raw, given, text, None, not text, content is None
        )
        if self.wanted.task == "classify" and text:
            label_key, label = self._labels(value, within)
            self.chosen += f" and the label in {label_key!r}"
            record = record._replace(labels=self._text_labels(label, label_key))
        yield record

    def _text_labels(self, value: Any, key: str) -> list[str]:
        """A classifier's labels: a list of them, or else what a table's cell could hold."""
        if self.wanted.multi_label:
            if isinstance(value, list):
                return distinct(_one_label(item, key) for item in value)
            if value is None or (isinstance(value, str) and not value.strip()):
                return []
        elif isinstance(value, list) and len(value) != 1:
            raise _Problem(f"{'several' if value else 'no'} labels in the field {key!r}. {SEVERAL}")
        return labels_in_cell(_one_label(value, key), self.wanted)

    def _sentence(self, blank: Record, value: dict[str, Any], within: str) -> Record:
        """A tagger's record: tokens with their tags, or a text with its spans."""
        key, content = self._content(value, within)
        if not content:
            return blank._replace(is_null=True, is_missing=content is None)
        if self.wanted.text is None and paths_in(content) and "text" in value:
            key, content = "text", value["text"]  # Prodigy saves its own tokens too, as objects
        label_key, labels = self._labels(value, within)
        if type(content) is str and _are_spans(labels):
            self.chosen = f"the text in {key!r} and the spans in {label_key!r}"
            given = _joined(content, key)
            spans = [_span(span, given, label_key) for span in labels]
            return blank._replace(given=given, text=whole_text(given), spans=spans)
        if not (isinstance(content, list) and isinstance(labels, list)) or _are_spans(labels):
            raise _Problem(
                f"expected a list of tokens in {key!r}, and of tags in {label_key!r}, "
                "or else a text and a list of its spans. Check --field and --label-column."
            )
        self.chosen = f"the text in {key!r} and the label in {label_key!r}"
        if ABSENT in content:
            raise _Problem(f"token {content.index(ABSENT) + 1:,} has no field {key!r}.")
        tokens = [whole_text(_joined(token, key)).strip(" ") or " " for token in content]
        tags = [_one_label(tag, label_key) for tag in labels]
        if len(tokens) != len(tags):
            raise _Problem(f"{len(tokens):,} tokens, but {len(tags):,} tags.")
        lines = [blank.line] * len(tokens)
        return blank._replace(text=" ".join(tokens), labels=tags, tokens=tokens, token_lines=lines)


def value_at(record: dict[str, Any], name: str) -> str | None:
    """One text, number or truth value of a record. A LookupError says why there is none."""
    try:
        _, found = _find(record, "", name, [], "the flag")
        if isinstance(found, bool):
            return JsonText(to_json(found))
        if isinstance(found, str) and type(found) is not str:  # a number, as it was written
            return JsonText(found)
        return None if found is None else _joined(found, name)
    except _Problem as problem:
        raise LookupError(problem) from None


def _find(
    value: dict[str, Any], within: str, name: str | None, usual: list[str], flag: str
) -> tuple[str, Any]:
    """The key that was given, or else the first usual one that is there, and its value."""
    for key in usual if name is None else [name]:
        try:
            return key, at_path(value, key.removeprefix(within))
        except KeyError:
            continue
    paths = _listed([within + path for path in paths_in(value)]) or "its fields"
    raise _Problem(f"no field {name or usual[0]!r} among {paths}. Name one with {flag}.")


def _listed(paths: list[str]) -> str:
    return first_of([short(path, 80) for path in paths], 8)


def _is_odd(item: Any) -> bool:
    """Whether it is neither a text nor the lack of one."""
    return not (type(item) is str or item is None or item is ABSENT)


def _odd_items(line: int, content: list[Any], key: str) -> Iterator[Malformed]:
    for number, item in enumerate(leaves(content), 1):
        if _is_odd(item):
            yield Malformed(line, f"expected text in item {number:,} of the field {key!r}.")


def _joined(value: Any, key: str) -> str:
    """A string, or a list of strings joined by line ends."""
    text = value
    if type(value) is not str:
        if any(map(_is_odd, leaves(value))):
            inner = _listed([f"{key}.{path}" for path in paths_in(value)])
            hint = inner and f" Inside it, --field can name {inner}."
            raise _Problem(f"expected text in the field {key!r}, or a list of texts.{hint}")
        text = "\n".join(item for item in leaves(value) if type(item) is str)
    return str(text) if text.isascii() else LONE_SURROGATE.sub("\ufffd", text)


def _one_label(value: Any, key: str) -> str:
    if isinstance(value, list) and len(value) > 1:
        raise _Problem(f"several labels in the field {key!r}, where one is expected.")
    if isinstance(value, list) and value:
        value = value[0]
    if isinstance(value, bool):
        value = "true" if value else "false"
    label = whole_text(_joined(str(value), key)).strip(" \t\n") if isinstance(value, str) else ""
    if not label:
        raise _Problem(f"expected a label in the field {key!r}.")
    return label


def _are_spans(labels: Any) -> bool:
    """Whether it is a list of spans, which may be empty, and not of tags."""
    return isinstance(labels, list) and all(
        isinstance(item, dict) or (isinstance(item, list) and len(item) > 1) for item in labels
    )


def _span(value: list[Any] | dict[str, Any], text: str, key: str) -> LabelledSpan:
    """A span of `text`. If it quotes its own characters, they must be at its offsets."""
    parts, quoted = value, None
    if isinstance(value, dict):
        parts = [next((value[k] for k in keys if k in value), None) for keys in SPAN_KEYS]
        quoted = value.get("text")
    first, last, *labels = parts
    offsets = [re.fullmatch(r"([0-9]{1,18})(\.0+)?", str(n)) for n in (first, last)]
    if not (offsets[0] and offsets[1] and len(labels) == 1):
        raise _Problem(f"expected a start, an end and a label for each span in {key!r}.")
    start, end = int(offsets[0][1]), int(offsets[1][1])
    if not start < end <= len(text):
        raise _Problem(
            f"a span from {start:,} to {end:,} does not fit a text of {len(text):,} characters."
        )
    if isinstance(quoted, str) and quoted.split() != text[start:end].split():
        raise _Problem(
            f"the span from {start:,} to {end:,} is {short(text[start:end])}, not {short(quoted)}. "
            "Offsets count characters from 0, and the end is one past the last character."
        )
    return LabelledSpan(start, end, _one_label(labels[0], key))
