"""Scores on a terminal: summaries, and rows for lines and tokens."""

import math
from collections.abc import Iterable, Sequence

from rich.cells import cell_len, set_cell_size
from rich.console import Group
from rich.table import Table
from rich.text import Text

from rnncli.display.escape import one_line, visible
from rnncli.display.style import HEAT, Screen, bar, heat, heat_level, table
from rnncli.inference.generate import NextToken
from rnncli.inference.grade import LabelSummary
from rnncli.inference.label import Classified, Tagged
from rnncli.inference.score import LineScore, Summary, TokenScore

ENTITY_STYLES = ["#000000 on " + colour for colour in ("#9ad0f5", "#f5c66b", "#8fd9b6", "#e7b5d3")]


def summary(model: Summary, baseline: Summary) -> Group:
    rows = table("", "model >", "frequencies alone >", "")
    for name, form, meaning in [
        ("loss", ".3f", "nats per token; lower is better"),
        ("perplexity", ",.2f", "like a choice among this many"),
        ("perplexity_known", ",.2f", "without the unknown tokens"),
        ("bits_per_char", ".3f", "compares models of any level"),
        ("accuracy", ".1%", "first guess right"),
    ]:
        if name != "perplexity_known" or model.unknown:
            ours, theirs = (format(getattr(scores, name), form) for scores in (model, baseline))
            rows.add_row(name, Text(ours, "bold"), theirs, Text(meaning, "dim"))
    counts = f"{model.tokens:,} tokens, {model.characters:,} characters, {model.unknown:,} unknown"
    return Group(rows, Text(counts, "dim"))


def label_summary(scores: LabelSummary, spans: bool) -> Group:
    rows = table("entity" if spans else "label", "precision >", "recall >", "f1 >", "support >")
    for label, *shares, support in scores.labels:
        rows.add_row(one_line(label), *(f"{share:.3f}" for share in shares), f"{support:,}")
    kind = "exact spans" if spans else "mean over labels"
    foot = f"loss {scores.loss:.3f}   accuracy {scores.accuracy:.1%}   f1 {scores.f1:.3f} ({kind})"
    return Group(rows, "", Text(foot, "bold"))


def next_tokens(seed: str, tokens: Sequence[NextToken], width: int) -> Table:
    rows = table(f"after {one_line(seed[-12:])}" if seed else "first", "probability >", "")
    for token, p in tokens:
        rows.add_row(
            visible(token), f"{p:.1%}", bar(p / tokens[0].probability, max(5, min(40, width - 45)))
        )
    return rows


def fitted(text: str, width: int) -> str:
    """Exactly that many cells wide, however wide its characters are."""
    return (
        set_cell_size(text, width)
        if cell_len(text) <= width
        else set_cell_size(text, width - 1) + "…"
    )


class TokenRows:
    """Rows of fixed width, so that each can go out as soon as it is scored."""

    def __init__(self, screen: Screen, top: float, wide_tokens: bool, tags: bool = False) -> None:
        self._screen, self._top, self._tags = screen, top, tags
        self._width = 14 if wide_tokens else 6
        self._bar = max(4, min(40, screen.width - 30 - 2 * self._width - 8 * tags))
        self._loss, self._count = 0.0, 0

    def add(self, rows: Iterable[tuple[TokenScore, str]]) -> None:
        """Each row comes with its tag, or an empty string."""
        for row, tag in rows:
            if not self._count:
                self._line("t", Text("token"), "tag", "p", "L<t>", Text(""), "best guess", "bold")
            self._loss, self._count = self._loss + row.loss, self._count + 1
            token = Text(
                fitted(visible(row.token) + "?" * row.unknown, self._width).rstrip(),
                heat(row.loss, self._top),
            )
            p = f"{row.probability:.4f}" if row.probability >= 1e-4 else f"{row.probability:.0e}"
            colour = HEAT[max(2, min(5, heat_level(row.loss, self._top)))]
            length = bar(row.loss / (1.5 * self._top), self._bar, colour)
            guess = fitted(visible(row.predicted), max(8, self._width)).rstrip() + " ✓" * (
                row.rank == 1
            )
            self._line(str(row.t), token, one_line(tag), p, f"{row.loss:.3f}", length, guess)

    def _line(
        self,
        t: str,
        token: Text,
        tag: str,
        p: str,
        loss: str,
        length: Text,
        guess: str,
        style: str = "",
    ) -> None:
        line = Text.assemble(f"{t:>4}  ", token, " " * (self._width - token.cell_len), style=style)
        line.append(f" {fitted(tag, 7)}" * self._tags + f" {p:>7} {loss:>7} ").append(length)
        line.append(" " * (self._bar - length.cell_len + 1) + guess)
        self._screen.print(line, no_wrap=True, overflow="crop")

    def close(self) -> None:
        if self._count:
            mean = self._loss / self._count
            foot = f"L = Σ L<t> = {self._loss:,.3f} over {self._count:,} tokens, {mean:.3f} each"
            self._screen.print(Text(foot, "bold"))


LINE_HEADER = Text(f"{'log_prob':>10} {'tokens':>6} {'unknown':>7} {'bits/char':>9}  text", "bold")


def line_row(score: LineScore, key: str | None) -> Text:
    numbers = f"{score.log_prob:10.2f} {score.tokens:6} {score.unknown:7} "
    cost = f"{score.bits_per_char:9.2f}", heat(score.bits_per_char, 10 / math.log(2))
    return Text.assemble(
        numbers, cost, "  ", (one_line(key + " ") if key else "", "dim"), one_line(score.text)
    )


def labelled(answer: Tagged | Classified, labels: Sequence[str], bio: bool) -> Text:
    """A line with its answer: entities highlighted and named, or each tag after its token."""
    if isinstance(answer, Classified):
        if answer.label is None:
            return Text("")
        width = min(20, max(cell_len(one_line(label)) for label in labels))
        label = fitted(one_line(answer.label), width), "bold"
        return Text.assemble(label, (f" {answer.probability:4.0%}  ", "dim"), one_line(answer.text))
    if not bio:
        pairs = zip(answer.tokens, answer.tags, strict=True)
        return Text(" ").join(
            Text.assemble(one_line(token), ("/" + one_line(tag), "cyan")) for token, tag in pairs
        )
    kinds, text, end = sorted({label[2:] for label in labels} - {""}), Text(), 0
    for entity in answer.entities:
        text.append(one_line(answer.text[end : entity.start]))
        style = ENTITY_STYLES[kinds.index(entity.type) % len(ENTITY_STYLES)]
        text.append(one_line(f"[{entity.text} {entity.type}]"), style)
        end = entity.end
    return text.append(one_line(answer.text[end:]))
