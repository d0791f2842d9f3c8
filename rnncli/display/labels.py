"""A tagger's or a classifier's answers, grades and mistakes on a terminal."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, groupby

from rich.cells import cell_len
from rich.console import Group
from rich.text import Text

from rnncli.display.escape import one_line, visible
from rnncli.display.style import (
    ACCENT,
    Batches,
    Column,
    Screen,
    heat_style,
    pad,
    print_rows,
    table,
    truncate,
    widest,
)
from rnncli.errors import counted, first_of
from rnncli.labelling.grading import Confusion, LabelSummary, Mistake
from rnncli.labelling.labeller import (
    Labeller,
)
from rnncli.labelling.schemes import parse
from rnncli.serialize import Row

ENTITY_STYLES = ["#000000 on " + colour for colour in ("#9ad0f5", "#f5c66b", "#8fd9b6", "#e7b5d3")]
# Blue and orange, from weak to strong, which also differ for those who confuse red and green.
FOR, AGAINST = ["#dbeefb", "#9ad0f5", "#56a9e3"], ["#fdebcf", "#f5c66b", "#ef9a43"]
FULL_WEIGHT = 1.0  # a word that weighs less never gets the strongest colour
NAMED_WORDS = 3  # on each side
LABEL, SHORT_LABEL = 24, 16  # cells that a label or a token may take, and one beside a text
UNSURE = "?"


def answers(screen: Screen, batches: Batches, labeller: Labeller) -> None:
    """Print each line with its answer, from the rows of `label --json`."""
    labels = labeller.model.labels
    for row in chain.from_iterable(batches):
        lines = [Text(one_line(row["id"]), "dim")] if row.get("id") else []
        if "tags" in row:
            lines += [
                _entities(row, labels) if labeller.marks_spans else _tags(row),
                *_token_choices(row),
            ]
        elif row["probabilities"]:
            lines += _labelled(row) if labeller.multi_label else _classified(row, labels)
            lines += [Text("  ") + _choices(row["top"])] if "top" in row else []
        screen.print(Group(*lines or [Text()]))


def _classified(answer: Row, labels: Sequence[str]) -> Iterator[Text]:
    width = min(widest(map(one_line, labels)), LABEL)
    label = pad(Text(truncate(one_line(answer["label"] or UNSURE), width), "bold"), width)
    text = _coloured(answer["text"], answer.get("explanation", []))
    yield Text.assemble(label, (f" {answer['probability']:4.0%}  ", "dim"), text)
    if answer.get("explanation"):
        chances = answer["probabilities"]
        yield _heaviest(answer["explanation"], max(chances, key=chances.get))


def _labelled(answer: Row) -> Iterator[Text]:
    given = _choices(
        [
            {"label": label, "probability": answer["probabilities"][label]}
            for label in answer["labels"]
        ],
        "bold",
    )
    yield Text.assemble(given or ("(no label)", "dim"), "  ", one_line(answer["text"]))
    for label, group in groupby(answer.get("explanation", []), lambda word: word["label"]):
        words = list(group)
        yield Text("  ") + _coloured(answer["text"], words)
        yield _heaviest(words, label)


def _choices(choices: Sequence[Row], style: str = "") -> Text:
    return Text(", ").join(
        Text.assemble((one_line(label), style), (f" {p:.0%}", "dim"))
        for label, p in map(dict.values, choices)
    )


def _coloured(line: str, words: Sequence[Row]) -> Text:
    """The line, with each word in the colour of its weight."""
    text, end = Text(), 0
    full = max([FULL_WEIGHT, *(abs(word["weight"]) for word in words)])
    for word in words:
        level, colours = (
            round(len(FOR) * abs(word["weight"]) / full),
            FOR if word["weight"] > 0 else AGAINST,
        )
        text.append(one_line(line[end : word["start"]]))
        text.append(one_line(word["text"]), f"#000000 on {colours[level - 1]}" if level else "")
        end = word["end"]
    return text.append(one_line(line[end:]))


def _heaviest(words: Sequence[Row], label: str) -> Text:
    """The words that weigh most on each side. This is the key to the colours, and works without."""
    text = Text()
    for title, sign, colours in (
        (f"for {one_line(label)}", 1, FOR),
        ("against", -1, AGAINST),
    ):
        side = sorted(
            (w for w in words if sign * w["weight"] >= 0.05), key=lambda w: -abs(w["weight"])
        )
        named = [
            f"{truncate(visible(w['text']), LABEL)} {w['weight']:+.1f}" for w in side[:NAMED_WORDS]
        ]
        if named or sign > 0:
            text.append("  ").append(title + ":", f"#000000 on {colours[1]}")
            text.append(" " + (", ".join(named) or "no single word"))
    return text


def _tags(answer: Row) -> Text:
    return Text(" ").join(
        Text.assemble(one_line(token), ("/" + one_line(tag or UNSURE), ACCENT))
        for token, tag in zip(answer["tokens"], answer["tags"], strict=True)
    )


def _token_choices(answer: Row) -> Iterator[Text]:
    tokens = [truncate(visible(token), LABEL) for token in answer["tokens"]]
    width = widest(["", *tokens])
    for token, choices in zip(tokens, answer.get("top", []), strict=False):
        yield Text.assemble("  ", pad(token, width + 2), _choices(choices))


def _entities(answer: Row, labels: Sequence[str]) -> Text:
    kinds = sorted({parse(label).type for label in labels} - {""})
    text, end = Text(), 0
    for entity in answer["entities"]:
        style = ENTITY_STYLES[
            kinds.index(entity["type"]) % len(ENTITY_STYLES) if entity["type"] else 0
        ]
        marked = f"[{entity['text']} {entity['type']}]" if entity["type"] else f"[{entity['text']}]"
        text.append(one_line(answer["text"][end : entity["start"]]))
        text.append(one_line(marked), style)
        end = entity["end"]
    return text.append(one_line(answer["text"][end:]))


def label_name(label: str | None, width: int) -> str:
    """A label, or the type of an entity, for a table."""
    return "(none)" if label is None else truncate(one_line(label), width) or "(no type)"


def summary(scores: LabelSummary, labeller: Labeller, has_threshold: bool) -> Group:
    """Draw precision, recall and F1 for each label or type of entity, and then for all of them."""
    if math.isnan(scores.accuracy):
        return Group(Text("coverage 0.0%: no answer reaches --min-probability.", "bold"))
    spans = labeller.marks_spans
    rows = table("entity" if spans else "label", "precision >", "recall >", "f1 >", "support >")
    for label, *shares, support in scores.labels:
        rows.add_row(label_name(label, 40), *(f"{share:.3f}" for share in shares), f"{support:,}")
    if labeller.multi_label:
        grades = f"micro_f1 {scores.micro_f1:.3f}   macro_f1 {scores.macro_f1:.3f}"
        grades = f"accuracy {scores.accuracy:.1%} (all labels right)   {grades}"
    else:
        kind = "exact spans" if spans else "mean over labels"
        grades = f"accuracy {scores.accuracy:.1%}   f1 {scores.f1:.3f} ({kind})"
    foot = [Text(f"loss {scores.loss:.3f}   {grades}", "bold")]
    if has_threshold:
        whole = counted(scores.targets, "token" if labeller.model.task == "tag" else "example")
        part = f" ({round(scores.coverage * scores.targets):,} of {whole} got an answer)"
        foot.append(Text.assemble((f"coverage {scores.coverage:.1%}", "bold"), part))
    return Group(rows, "", *foot)


def print_mistakes(screen: Screen, mistakes: Sequence[Mistake]) -> None:
    """Print a row for each mistake. It names the file only if there are several."""
    if not mistakes:
        return
    names_files = len({mistake.file for mistake in mistakes}) > 1
    rows: list[Row] = [
        {
            "line": (f"{one_line(mistake.file)}:" if names_files else "") + str(mistake.line),
            "label": label_name(mistake.label, SHORT_LABEL),
            "predicted": label_name(mistake.predicted, SHORT_LABEL),
            "mistake": mistake,
        }
        for mistake in mistakes
    ]

    def column(key: str, side: int = 1) -> Column:
        return Column(key, side * widest([key, *(row[key] for row in rows)]), lambda row: row[key])

    def text(row: Row) -> Text:
        sentence = row["mistake"].sentence
        return Text.assemble(
            one_line(row["mistake"].text), (f"  {one_line(sentence)}" if sentence else "", "dim")
        )

    columns = [
        column("line", -1),
        column("label"),
        column("predicted"),
        Column("probability", -11, "{0[mistake].probability:.1%}".format),
        Column("text", 0, text),
    ]
    print_rows(screen, columns, [rows])
    note = "The surest come first. Check their labels, which may be wrong."
    screen.print(Text(f"{counted(len(rows), 'mistake')}. {note if rows[1:] else ''}", "dim"))


NAMED_ANSWERS = 3  # on a label's line

Matrix = dict[str | None, Counter[str | None]]  # each true label's answers


def confusion(cells: Sequence[Confusion], width: int) -> Group:
    """Draw the matrix in the fullest form that fits in `width` cells."""
    matrix: Matrix = defaultdict(Counter)
    for label, predicted, count in cells:
        matrix[label][predicted] = count
    labels = sorted({*matrix, *(c.predicted for c in cells)}, key=lambda name: (name is None, name))
    names = [label_name(label, LABEL) for label in labels]
    numbers = [str(n + 1) for n in range(len(labels))]
    numbered = [f"{n:>{len(numbers[-1])}} {name}" for n, name in zip(numbers, names, strict=True)]
    for sides, heads in (names, names), (numbered, numbers):
        if 2 * len(labels) < width:
            lines = list(_grid(matrix, labels, sides, heads))
            if widest(lines) <= width:
                note = "Each row is a true label, and each column is an answer."
                return Group(*lines, "", Text(note, "dim"))
    return _by_label(matrix)


def _grid(
    matrix: Matrix, labels: Sequence[str | None], sides: Sequence[str], heads: Sequence[str]
) -> Iterator[Text]:
    """A mistake has the colour of its share of the row."""
    rows = [matrix.get(label, Counter()) for label in labels]
    widths = [
        widest([head, *(str(row[label]) for row in rows)])
        for head, label in zip(heads, labels, strict=True)
    ]
    gap, side_width = " " if heads is not sides else "  ", widest(sides)
    titles = (
        gap + " " * (w - cell_len(head)) + head for head, w in zip(heads, widths, strict=True)
    )
    yield Text(" " * side_width + "".join(titles), "bold")
    for true, side, row in zip(labels, sides, rows, strict=True):
        line, total = pad(Text(side, "bold"), side_width), row.total()
        for label, w in zip(labels, widths, strict=True):
            count = row[label]
            style = "dim" if not count else "bold" if label == true else heat_style(count, total)
            cell = str(count or "·")
            line.append(gap + " " * (w - len(cell))).append(cell, style)
        yield line


def _by_label(matrix: Matrix) -> Group:
    rows = table("label", "right >", "wrong >", "mistaken for")
    wrong = {label: row - Counter({label: row[label]}) for label, row in matrix.items()}
    for label in sorted(matrix, key=lambda label: -wrong[label].total()):
        answers = [f"{label_name(name, LABEL)} ({n:,})" for name, n in wrong[label].most_common()]
        counts = f"{matrix[label][label]:,}", f"{wrong[label].total():,}"
        rows.add_row(label_name(label, LABEL), *counts, first_of(answers, NAMED_ANSWERS))
    note = "There are too many labels for a grid. To get every count, add --csv."
    return Group(rows, "", Text(note, "dim"))
