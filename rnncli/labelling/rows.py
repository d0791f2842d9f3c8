"""The job of `label`: a row for each line or record. docs/labelling.md lists the keys."""

from collections.abc import Iterator, Sequence

from rnncli.formats.fields import Group, Text, groups, text_key
from rnncli.formats.inputs import Inputs
from rnncli.formats.records import KeyedFile
from rnncli.formats.tables import TableFile
from rnncli.formats.writer import Results
from rnncli.labelling.examples import as_token, table_sentences, token_columns
from rnncli.labelling.labeller import Answer, Choice, Labeller, Tagged
from rnncli.options import OutputOptions
from rnncli.serialize import Row, flattened


def label_files(
    labeller: Labeller, inputs: Inputs, style: OutputOptions, nested: bool = False
) -> Iterator[Results]:
    """The answers, as the input arrives. A record of JSON or a table is written back with its own.

    Rows are flat, to fit TSV or CSV, unless they are for JSON or are asked to be `nested`.
    """
    if inputs.options.sentence_column is not None:
        yield from _tag_table_rows(labeller, inputs, style)
        return
    for file in inputs.files():
        is_flat = isinstance(file, TableFile) if isinstance(file, KeyedFile) else not nested
        is_flat &= not style.json
        blank = _row(labeller.label([Text.of("")], inputs.warn)[0], Text.of(""), labeller, is_flat)
        del blank["text"]
        for group in groups(file, text_key(file)):
            texts = group.texts
            answers = labeller.label(texts, inputs.warn)
            rows = [_row(*pair, labeller, is_flat) for pair in zip(answers, texts, strict=True)]
            if is_flat and not isinstance(file, KeyedFile):
                pairs = zip(rows, texts, strict=True)
                rows = [flat for pair in pairs for flat in _flat_rows(*pair, style.csv)]
            yield Results.of(group, rows, blank)


def _row(answer: Answer, text: Text, labeller: Labeller, is_flat: bool) -> Row:
    """An answer as `label --json` gives it. In a flat row, a classifier's `top` fits columns."""
    row = {
        name: value for name, value in vars(answer).items() if name not in ("top", "explanation")
    }
    row |= {} if text.id is None else {"id": text.id}
    if isinstance(answer, Tagged):
        row["entities"] = list(map(vars, answer.entities))
        tops = [_top(choices, labeller, False) for choices in answer.top]
        return row | ({"top": tops} if labeller.top_k else {})
    if labeller.top_k:
        row["top"] = _top(answer.top, labeller, is_flat)
    if labeller.explains:
        names = ("text", "start", "end", "weight") + ("label",) * labeller.multi_label
        row["explanation"] = [dict(zip(names, word, strict=False)) for word in answer.explanation]
    return row


def _top(choices: Sequence[Choice], labeller: Labeller, is_flat: bool) -> Row | list[Row]:
    """The likeliest labels: a list, or else `1_label`, `1_probability`, `2_label` and so on."""
    found = [choice._asdict() for choice in choices]
    return (
        _numbered(found or [dict.fromkeys(Choice._fields)] * labeller.top_k) if is_flat else found
    )


def _numbered(choices: list[Row]) -> Row:
    return flattened({str(n): choice for n, choice in enumerate(choices, 1)})


def _flat_rows(row: Row, text: Text, is_csv: bool) -> list[Row]:
    """A classifier's one row, or a row for each tag. Except in CSV, a blank row follows those."""
    if "tags" not in row:
        return [flattened({name: row[name] for name in row if name != "probabilities"})]
    place = ({"line": text.line} if is_csv else {}) | ({} if text.id is None else {"id": text.id})
    tops = row.get("top") or [[]] * len(row["tags"])
    return [
        flattened({"token": token, "tag": tag, **place, "top": _numbered(top)})
        for token, tag, top in zip(row["tokens"], row["tags"], tops, strict=True)
    ] + ([] if is_csv else [{}])


def _tag_table_rows(labeller: Labeller, inputs: Inputs, style: OutputOptions) -> Iterator[Results]:
    """Each row of a table that has a word in each, with that word's tag."""
    blank: Row = {"tag": None, "probability": None}
    blank |= {"top": None if style.json else _top([], labeller, True)} if labeller.top_k else {}
    for file in inputs.files():
        for some in table_sentences(file, token_columns(file, has_tags=False)[0]):
            lines = [[as_token(text.given) for text in one.texts if text.given] for one in some]
            tagged = []
            for log_p in labeller.log_probabilities(lines):
                tags, chances = labeller.best(log_p)
                tops = [_top(top, labeller, not style.json) for top in labeller.top(log_p)]
                cells = zip(labeller.answered(tags, chances), chances, tops or tags, strict=True)
                tagged += [dict(zip(blank, values, strict=False)) for values in cells]
            group, each = Group(file, [e for one in some for e in one.entries]), iter(tagged)
            yield Results(
                [next(each) if text.given else blank for text in group.texts], group, blank
            )
