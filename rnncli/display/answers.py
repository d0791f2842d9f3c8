"""The answers of `label` on a terminal."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.console import Group
from rich.text import Text

from rnncli.display.escape import one_line, visible
from rnncli.display.style import ACCENT, pad, truncate, widest
from rnncli.inference.labelling.answers import (
    Answer,
    Choice,
    Classified,
    MultiLabelled,
    Tagged,
    WordWeight,
)
from rnncli.text.schemes import parse

ENTITY_STYLES = ["#000000 on " + colour for colour in ("#9ad0f5", "#f5c66b", "#8fd9b6", "#e7b5d3")]
# Blue and orange, from weak to strong, which also differ for those who confuse red and green.
FOR, AGAINST = ["#dbeefb", "#9ad0f5", "#56a9e3"], ["#fdebcf", "#f5c66b", "#ef9a43"]
FULL_WEIGHT = 1.0  # a word that weighs less never gets the strongest colour
NAMED_WORDS = 3  # on each side
LABEL = 20  # cells that a label or a token may take
UNSURE = "?"


def record_id(name: str) -> Text:
    """The id of a record, such as a file's path, to go above its answer."""
    return Text(one_line(name), "dim")


def drawn(answer: Answer, labels: Sequence[str], spans: bool) -> Group:
    """Draw a line with its answer. `spans` says whether a tagger's `labels` mark entities."""
    if isinstance(answer, Tagged):
        return Group(_entities(answer, labels) if spans else _tags(answer), *_token_choices(answer))
    if not answer.probabilities:
        return Group("")
    lines = _classified(answer, labels) if isinstance(answer, Classified) else _labelled(answer)
    return Group(*lines, *([Text("  ") + _choices(answer.top)] if answer.top else []))


def _classified(answer: Classified, labels: Sequence[str]) -> Iterator[Text]:
    width = min(widest(map(one_line, labels)), LABEL)
    label = pad(Text(truncate(one_line(answer.label or UNSURE), width), "bold"), width)
    text = _coloured(answer.text, answer.explanation)
    yield Text.assemble(label, (f" {answer.probability:4.0%}  ", "dim"), text)
    if answer.explanation:
        yield _heaviest(answer.explanation)


def _labelled(answer: MultiLabelled) -> Iterator[Text]:
    given = _choices(
        [Choice(label, answer.probabilities[label]) for label in answer.labels], "bold"
    )
    yield Text.assemble(given or ("(no label)", "dim"), "  ", one_line(answer.text))
    for _, group in groupby(answer.explanation, lambda word: word.label):
        words = list(group)
        yield Text("  ") + _coloured(answer.text, words)
        yield _heaviest(words)


def _choices(choices: Sequence[Choice], style: str = "") -> Text:
    return Text(", ").join(
        Text.assemble((one_line(label), style), (f" {p:.0%}", "dim")) for label, p in choices
    )


def _coloured(line: str, words: Sequence[WordWeight]) -> Text:
    """The line, with each word in the colour of its weight."""
    text, end = Text(), 0
    full = max([FULL_WEIGHT, *(abs(word.weight) for word in words)])
    for word in words:
        level, colours = (
            round(len(FOR) * abs(word.weight) / full),
            FOR if word.weight > 0 else AGAINST,
        )
        text.append(one_line(line[end : word.start]))
        text.append(one_line(word.text), f"#000000 on {colours[level - 1]}" if level else "")
        end = word.end
    return text.append(one_line(line[end:]))


def _heaviest(words: Sequence[WordWeight]) -> Text:
    """The words that weigh most on each side. This is the key to the colours, and works without."""
    text = Text()
    for title, sign, colours in (
        (f"for {one_line(words[0].label)}", 1, FOR),
        ("against", -1, AGAINST),
    ):
        side = sorted((w for w in words if sign * w.weight >= 0.05), key=lambda w: -abs(w.weight))
        named = [f"{truncate(visible(w.text), LABEL)} {w.weight:+.1f}" for w in side[:NAMED_WORDS]]
        if named or sign > 0:
            text.append("  ").append(title + ":", f"#000000 on {colours[1]}")
            text.append(" " + (", ".join(named) or "no single word"))
    return text


def _tags(answer: Tagged) -> Text:
    return Text(" ").join(
        Text.assemble(one_line(token), ("/" + one_line(tag or UNSURE), ACCENT))
        for token, tag in zip(answer.tokens, answer.tags, strict=True)
    )


def _token_choices(answer: Tagged) -> Iterator[Text]:
    tokens = [truncate(visible(token), LABEL) for token in answer.tokens]
    width = widest(["", *tokens])
    for token, choices in zip(tokens, answer.top, strict=False):
        yield Text.assemble("  ", pad(token, width + 2), _choices(choices))


def _entities(answer: Tagged, labels: Sequence[str]) -> Text:
    kinds = sorted({parse(label).type for label in labels} - {""})
    text, end = Text(), 0
    for entity in answer.entities:
        style = ENTITY_STYLES[kinds.index(entity.type) % len(ENTITY_STYLES) if entity.type else 0]
        marked = f"[{entity.text} {entity.type}]" if entity.type else f"[{entity.text}]"
        text.append(one_line(answer.text[end : entity.start]))
        text.append(one_line(marked), style)
        end = entity.end
    return text.append(one_line(answer.text[end:]))
