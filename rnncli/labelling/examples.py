"""The examples that a tagger or a classifier learns from, picked from the fields of records."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations, permutations, takewhile
from typing import Any, NamedTuple

from rnncli import keys, limits
from rnncli.errors import RnncliError, UsageError, counted, first_of, listed, short
from rnncli.formats.cleanup import naming, whole_text
from rnncli.formats.conll import TAG_NAME, TOKEN_NAME, ConllFile, SlashFile
from rnncli.formats.delimited import as_column_name, is_empty
from rnncli.formats.fields import (
    Group,
    at_path,
    field_at,
    groups,
    paths_in,
    sentences,
    text_at,
)
from rnncli.formats.fields import text_key as text_key_of
from rnncli.formats.inputs import Inputs
from rnncli.formats.lines import FastTextFile, WholeFile
from rnncli.formats.objects import JsonLinesFile
from rnncli.formats.records import KEY, BadRecord, Record, RecordFile
from rnncli.formats.source import SURROGATE
from rnncli.formats.tables import TableFile
from rnncli.labelling.labels import LabelReader
from rnncli.labelling.spans import LabelledSpan, SpanTags, are_spans, read_spans
from rnncli.text.tokenizers import Tokenizer

ENOUGH_LABELS = 20  # to tell that a file has been misread
IDS_KEPT = 100_000  # to notice a sentence whose rows are not together
# The keys to try when none is given.
TOKEN_KEYS = "tokens", "words", "text"
LABEL_KEYS = {
    "classify": ("label", "labels"),
    "tag": ("tags", "ner_tags", "labels", "label", "spans", "entities"),
}
FORMATS = {  # that have labels of each kind
    "classify": (JsonLinesFile, TableFile, FastTextFile, WholeFile),
    "tag": (JsonLinesFile, TableFile, ConllFile, SlashFile),
}


class Example(NamedTuple):
    """One sentence with its tags, or one text with its labels."""

    text: str | list[str]  # a classifier's text, or a tagger's tokens
    labels: list[str]  # a classifier's, or one for each token
    file: str
    lines: list[int]  # where each label is in the file, or else where the text is
    spans: Sequence[LabelledSpan] | None = None  # of a tagger's text that is not yet split
    lost: Sequence[tuple[str, int, int]] = ()  # the spans that its tags could not hold

    def where(self, t: int = 0) -> str:
        """The file and the line of a label, for a message."""
        return f"{'standard input' if self.file == '-' else self.file}, line {self.lines[t]}"

    def with_tags(self, span_tags: SpanTags) -> "Example":
        """The example with tokens and tags in place of any spans."""
        if self.spans is None:
            return self
        tokens, tags, lost = span_tags.tag(str(self.text), self.spans, self.where())
        return Example(tokens, tags, self.file, self.lines * len(tokens), lost=lost)


def read_examples(inputs: Inputs, task: str, describe: bool = False) -> Iterator[Example]:
    """The examples in labelled files. With `describe`, a notice says how they were understood."""
    count, description, labels = 0, "", LabelReader(inputs.options)
    by_column = inputs.options.sentence_column is not None
    if by_column and task != "tag":
        raise UsageError("--sentence-column does not go with a classifier.")
    for file in inputs.files("conll" if task == "tag" and not by_column else "table"):
        if not isinstance(file, FORMATS[task]):
            raise UsageError(
                f"{file.source} is read as {file.title}, "
                f"and that --format does not go with --task {task}."
            )
        reader = ExampleReader(file, task, labels)
        for example in naming(file.source, reader.examples()):
            count += 1
            if file.title and not description:
                description = f"{file.title}{reader.chosen}. The first is {_shown(example)}"
            yield example
    if not count:
        raise RnncliError(f"There is no labelled text in {inputs}.")
    if describe and description:
        inputs.warn(f"Read {counted(count, 'record')} as {description}.")
    if describe:
        labels.report(inputs.warn)


def read_as_in_training(inputs: Inputs, task: str, trained_with: dict[str, Any]) -> None:
    """Fill in the options that were not given with training's, where they suit these files."""
    names = [n for n in keys.READING if n in trained_with and getattr(inputs.options, n) is None]
    for some in (c for size in range(len(names), 0, -1) for c in combinations(names, size)):
        with suppress(RnncliError):  # the most of them with which the first example can be read
            options = replace(inputs.options, **{name: trained_with[name] for name in some})
            trial = inputs.again()
            trial.options = options
            next(read_examples(trial, task))
            inputs.options = options
            return


def _shown(example: Example) -> str:
    if isinstance(example.text, list):
        return short(" ".join(map("{}/{}".format, example.text[:8], example.labels)), 60)
    labels = first_of(list(map(short, example.labels)), 4)
    return short(example.text, 60) + (labels and f", labelled {labels}")


class ExampleReader:
    """Picks the text and the labels from each record of one file."""

    def __init__(self, file: RecordFile, task: str, labels: LabelReader) -> None:
        self._file, self._task, self._labels = file, task, labels
        self._text_key, self._label_key = file.options.field, file.options.label_column
        if file.options.sentence_column is not None:
            self._text_key, self._label_key = token_columns(file, has_tags=True)
        elif isinstance(file, TableFile):
            self._text_key, self._label_key = _text_and_label_columns(file)
        elif not isinstance(file, JsonLinesFile):  # it has chosen its own columns
            self._text_key = self._label_key = None
        if task == "classify" and self._text_key is None:
            first = next(file.head(), None)
            self._text_key = text_key_of(file, label=first and _first_key(first, LABEL_KEYS[task]))
        self._is_described, self.chosen = isinstance(file, TableFile | JsonLinesFile), ""

    def examples(self) -> Iterator[Example]:
        """Each example in turn."""
        file, counts = self._file, Counter[str]()
        if file.options.sentence_column is not None:
            yield from self._table_sentences()
            return
        for examples in file.each(self._of_record):
            counts.update(label for example in examples for label in example.labels)
            yield from examples
        if (
            isinstance(file, TableFile)
            and file.has_header is None
            and counts.total() >= ENOUGH_LABELS
        ):
            first = next(iter(counts))
            if counts[first] == 1 and 2 * len(counts) < counts.total():
                raise RnncliError(
                    f"{file.source}: no other row has the first row's label, {short(first)}. If "
                    "that row is a header, add --header-row, and if it is not, --no-header-row."
                )

    def _of_record(self, record: Record) -> list[Example] | None:
        """Its one example, or one for each item of a list that holds both texts and labels."""
        text_key, label_key = self._text_key, self._label_key
        if (
            record.fields.get("answer") in ("reject", "ignore")
            and isinstance(self._file, JsonLinesFile)
            and "answer" not in (text_key, label_key)
        ):
            self._file.notices.counts["rejected"] += 1  # in Prodigy
            return []
        if self._task == "tag":
            has_own_tokens = paths_in(record.fields.get("tokens")) and "text" in record.fields
            text_key = text_key or ("text" if has_own_tokens else _first_key(record, TOKEN_KEYS))
        label_key = label_key or _first_key(record, LABEL_KEYS[self._task])
        assert text_key is not None
        if self._is_described and not self.chosen:
            text, label = self._file.describe(text_key), self._file.describe(label_key)
            self.chosen = f", with the text in {text} and the label in {label}"

        steps = zip(text_key.split(".")[:-1], label_key.split(".")[:-1], strict=False)
        path = ".".join(key for key, _ in takewhile(lambda keys: keys[0] == keys[1], steps))
        if not path or text_key in record.fields:
            example = self._example(record, text_key, label_key)
            return [example] if example else None
        field_at(self._file, record.fields, text_key)  # some item must have it
        text_key, label_key, found = text_key[len(path) + 1 :], label_key[len(path) + 1 :], []
        for number, item in enumerate(
            self._items(at_path(record.fields, path), text_key, label_key), 1
        ):
            try:
                if not isinstance(item, dict | list):
                    raise BadRecord("expected a JSON object.")
                fields = (
                    item
                    if isinstance(item, dict)
                    else {k: field_at(self._file, item, k) for k in (text_key, label_key)}
                )
                has_text = any(
                    p == text_key or p.startswith(text_key + ".") for p in paths_in(fields)
                )
                if has_text and (
                    example := self._example(record._replace(fields=fields), text_key, label_key)
                ):
                    found.append(example)
            except BadRecord as problem:
                self._file.skip(record.line, f"item {number:,} of {path!r}: {problem}")
        return found or None

    def _items(self, value: Any, text_key: str, label_key: str) -> Iterator[Any]:
        """The items of a list. For a tagger, a list of tokens is one item."""
        are_tokens = (
            self._task == "tag"
            and isinstance(value, list)
            and value
            and all(
                isinstance(item, dict)
                and not any(isinstance(item.get(key), list) for key in (text_key, label_key))
                for item in value
            )
        )
        if isinstance(value, list) and not are_tokens:
            for item in value:
                yield from self._items(item, text_key, label_key)
        elif value is not None:
            yield value

    def _example(self, record: Record, text_key: str, label_key: str) -> Example | None:
        file, line, where = self._file, record.line, f"{self._file.source}, line {record.line}"
        if self._task == "classify":
            if not (text := whole_text(text_at(file, record, text_key)).strip(" \t\n")):
                return None
            labels = self._labels.of_text(self._label_at(record, label_key), where)
            return Example(text, labels, file.name, [line] * max(1, len(labels)))

        content = field_at(file, record.fields, text_key)
        if not content or (isinstance(content, str) and not whole_text(content).strip()):
            return None
        values = self._label_at(record, label_key)
        if isinstance(content, str) and are_spans(values):
            text = text_at(file, record, text_key)
            spans = read_spans(values, text, record.fields.get("tokens"))
            spans = [span._replace(label=self._labels.one(span.label, where)) for span in spans]
            return Example(text, [], file.name, [line], spans)
        if not (isinstance(content, list) and isinstance(values, list)) or are_spans(values):
            raise BadRecord(
                f"expected a list of tokens in {text_key!r}, and of tags in {label_key!r}, "
                "or else a text and a list of its spans. Check --field and --label-column."
            )
        for t in (t for t, token in enumerate(content, 1) if not isinstance(token, str)):
            raise BadRecord(f"token {t:,} has no field {text_key!r} with a text in it.")
        if len(content) != len(values):
            raise BadRecord(f"{len(content):,} tokens, but {len(values):,} tags.")
        is_json = isinstance(file, JsonLinesFile)
        lines = [line] * len(content) if is_json else record.fields["lines"]
        tags = [
            self._labels.one(tag, f"{file.source}, line {n}")
            for tag, n in zip(values, lines, strict=True)
        ]
        return Example(list(map(as_token, content)) if is_json else content, tags, file.name, lines)

    def _label_at(self, record: Record, key: str) -> Any:
        try:
            return field_at(self._file, record.fields, key)
        except BadRecord as problem:
            raise BadRecord(f"{problem} --label-column names the field of the labels.") from None

    def _table_sentences(self) -> Iterator[Example]:
        """The sentences of a table with a word in each row. A bad row spoils its sentence."""
        file, token, tag = self._file, self._text_key or "", self._label_key or ""
        self.chosen = (
            f", with the token in {file.describe(token)} and the tag in {file.describe(tag)}"
        )
        for sentence in (one for some in table_sentences(file, token) for one in some):
            rows = [
                (r, text)
                for r, text in sentence.entries
                if text and not is_empty(r.fields.values())
            ]
            file.notices.counts["headers"] += sum(file.is_header(record) for record, _ in rows)
            rows = [(record, text) for record, text in rows if not file.is_header(record)]
            tags: list[str] = []
            try:
                for record, text in rows:
                    if not (text.given and record.fields.get(tag, "").strip()):
                        raise BadRecord(f"the {'tag' if text.given else 'token'} is missing.")
                    if "\n" in text.text + record.fields[tag]:
                        raise BadRecord("a token has a line end in it. Is a quote out of place?")
                    tags.append(
                        self._labels.one(record.fields[tag], f"{file.source}, line {record.line}")
                    )
            except BadRecord as problem:
                file.skip(record.line, str(problem))
                continue
            if rows and all(record.raw for record, _ in sentence.entries):  # no row was skipped
                tokens = [as_token(text.given) for _, text in rows]
                yield Example(tokens, tags, file.name, [record.line for record, _ in rows])


def as_token(text: str) -> str:
    """A cell or a string as a token. One that has only white space is a space."""
    return whole_text(SURROGATE.sub("\ufffd", text)).strip(" ") or " "


def table_sentences(file: RecordFile, token: str) -> Iterator[list[Group]]:
    """The rows of each sentence under --sentence-column, a few sentences at a time."""
    column, seen = file.options.sentence_column or "", set[str]()
    for some in sentences(file, groups(file, token, [column])):
        for first in (sentence.texts[0] for sentence in some if sentence.texts):
            if (name := first.others[column]) in seen:
                again = f"has the sentence {short(name)} again on line {first.line}"
                advice = "If it is the same sentence, put its rows together."
                file.notices.once(
                    "order", f"{file.source} {again}, and it is read as a new one. {advice}"
                )
            elif name and len(seen) < IDS_KEPT:
                seen.add(name)
        yield some


def _first_key(record: Record, keys: Sequence[str]) -> str:
    present = {key.casefold() for key in record.fields}
    return next((key for key in keys if key in present), keys[0])


def token_columns(file: RecordFile, has_tags: bool) -> tuple[str, str | None]:
    """The keys of the token and the tag in a table with a word in each row. A doubt is an error."""
    if not isinstance(file, TableFile):
        raise UsageError(f"--sentence-column does not go with {file.title}.")
    options, given = file.options, list(map(file.key, file.options.columns))
    if len(set(given)) < len(given):
        raise RnncliError(
            f"{file.source}: the sentence, token and tag each needs a column of its own."
        )
    free = [
        key
        for key in file.keys
        if key not in given and key.strip(" .0123456789" * bool(file.has_header))
    ]
    free = [key for key in free if not key.startswith(f"{KEY}_")]

    def choose(name: str | None, likely: list[str], what: str, flag: str) -> str:
        if name is None and len(likely) != 1:
            raise RnncliError(
                f"{file.source}: it is not clear which is the {what} among "
                f"{listed(file.keys, 10)}. Use {flag} to give its name, or its number from 1."
            )
        return file.key(name) if name is not None else free.pop(free.index(likely[0]))

    named = [key for key in free if TOKEN_NAME.fullmatch(as_column_name(key))]
    is_last_a_tag = has_tags and options.label_column is None
    token = choose(
        options.field, named or (free[:-1] if is_last_a_tag else free), "token", "--field"
    )
    last = [key for key in free[-1:] if TAG_NAME.fullmatch(as_column_name(key))]
    return token, choose(
        options.label_column, last or free, "tag", "--label-column"
    ) if has_tags else None


def _text_and_label_columns(file: TableFile) -> tuple[str, str]:
    """A classifier's two columns: by their flags, by their names, or by what they hold."""
    by_name = {as_column_name(key): key for key in reversed(file.keys)}
    field, column = file.options.field, file.options.label_column
    text = by_name.get("text") if field is None else file.key(field)
    label = by_name.get("label", by_name.get("labels")) if column is None else file.key(column)
    cells = {key: [r.fields.get(key, "") for r in file.head()] for key in file.keys}
    if not cells[file.keys[0]]:
        return file.keys[0], file.keys[0]  # there are no rows
    free = [
        k for k in file.keys if k not in (text, label) and any(cells[k]) and not k.startswith(KEY)
    ]
    if label is None:
        is_plain_tsv = file.title == "TSV" and not file.has_header
        label = _label_column({key: cells[key] for key in free}, text is None, is_plain_tsv)
    if text is None and label is not None:
        others = [key for key in free if key != label and not _are_row_numbers(cells[key])]
        if file.has_header and others[1:]:
            text = text_key_of(file, label=label)
        elif others:
            text = max(others, key=lambda key: sum(map(len, cells[key])))
    if text is None or label is None or text == label:
        first = next(file.head())
        raise RnncliError(
            f"{file.source}, line {first.line}: it is not clear which columns are the "
            f"text and the label, among {listed(list(first.fields.values()), 10)}. "
            "Use --field and --label-column to give each one's name, or its number from 1."
        )
    return text, label


def tokens_of(example: Example, tokenizer: Tokenizer) -> Sequence[str]:
    """All the tokens of an example. A tagger's files have split them already."""
    if isinstance(example.text, str):
        return tokenizer.split(example.text)
    if len(example.text) > limits.LABELLED_LINE:
        raise RnncliError(
            f"{example.where()}: over {limits.LABELLED_LINE:,} tokens. "
            "Put a blank line after each sentence."
        )
    return example.text


def _are_row_numbers(cells: list[str]) -> bool:
    first = int(cells[0]) if cells[0].isdecimal() and len(cells[0]) < 19 else 0
    return cells == [str(n) for n in range(first, first + len(cells))]


def _label_column(cells: dict[str, list[str]], has_text: bool, is_plain_tsv: bool) -> str | None:
    """The one of these columns that clearly holds labels. With `has_text`, another is the text."""
    distinct = {key: len(set(column)) for key, column in cells.items()}
    if has_text and len(cells) == 2:
        for key, other in permutations(cells):
            spaced = [any(" " in cell.strip() for cell in cells[k]) for k in (key, other)]
            is_shorter = len("".join(cells[key])) < len("".join(cells[other]))
            repeats = distinct[key] < len(cells[key]) and distinct[key] <= distinct[other]
            if repeats and (
                spaced == [False, True] or (is_shorter and 2 < 2 * distinct[key] <= distinct[other])
            ):
                return key
        if is_plain_tsv:  # its label comes first
            return next(iter(cells))
    repeating = [key for key in cells if 2 * distinct[key] <= len(cells[key])] or list(cells)
    return repeating[0] if len(repeating) == 1 else None
