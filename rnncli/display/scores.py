"""Scores and answers on a terminal: summaries, and rows for lines and tokens."""

from collections.abc import Iterable, Sequence

from rich.console import Group
from rich.table import Table
from rich.text import Text

from rnncli.display import describe
from rnncli.display.escape import one_line, visible
from rnncli.display.style import ACCENT, Screen, bar, clipped, heat, heat_ink, padded, table, widest
from rnncli.inference.generate import NextToken
from rnncli.inference.metrics import LabelSummary
from rnncli.inference.score import LineScore, Summary, TokenScore
from rnncli.inference.tagging import Classified, Tagged

ENTITY_STYLES = ["#000000 on " + colour for colour in ("#9ad0f5", "#f5c66b", "#8fd9b6", "#e7b5d3")]
MEASURES = [
    ("loss", "nats a token; lower is better"),
    ("perplexity", "like a pick among this many"),
    ("perplexity_known", "leaving out unknown tokens"),
    ("bits_per_char", "compares models of any level"),
    ("accuracy", "how often its best guess wins"),
]
LINE_HEADER = Text(f"{'log_prob':>10} {'tokens':>6} {'unknown':>7} {'bits/char':>9}  text", "bold")
HOTTEST_BITS = 14  # a character, about a blind guess's in Chinese
TAG = 10  # cells that a tag may take


def summary(model: Summary, baseline: Summary) -> Group:
    rows = table("", "model >", "frequencies alone >", "")
    ours, theirs = describe.measures(model), describe.measures(baseline)
    for name, meaning in MEASURES:
        if name != "perplexity_known" or model.unknown:
            rows.add_row(name, Text(ours[name], "bold"), theirs[name], Text(meaning, "dim"))
    return Group(rows, Text(describe.counts(model), "dim"))


def label_summary(scores: LabelSummary, spans: bool) -> Group:
    rows = table("entity" if spans else "label", "precision >", "recall >", "f1 >", "support >")
    for label, *shares, support in scores.labels:
        name = clipped(one_line(label), 40)
        rows.add_row(name, *(f"{share:.3f}" for share in shares), f"{support:,}")
    kind = "exact spans" if spans else "mean over labels"
    foot = f"loss {scores.loss:.3f}   accuracy {scores.accuracy:.1%}   f1 {scores.f1:.3f} ({kind})"
    return Group(rows, "", Text(foot, "bold"))


def next_tokens(seed: str, tokens: Sequence[NextToken], width: int) -> Table:
    ending = seed if len(seed) <= 12 else "…" + seed[-11:]
    heading = clipped(f"after '{one_line(ending)}'", 32) if seed else "first token"
    rows, room = table(heading, "probability >", ""), max(5, min(width - 48, 40))
    for token, p in tokens:
        length = bar(p / tokens[0].probability, room)
        rows.add_row(clipped(visible(token), 32), f"{p:.1%}", length)
    return rows


class TokenRows:
    """Rows of fixed width, so that each can go out as soon as it is scored."""

    def __init__(self, screen: Screen, top: float, wide_tokens: bool, tags: bool = False) -> None:
        self._screen, self._top, self._tags = screen, top, tags
        self._token = 14 if wide_tokens else 7
        self._guess = TAG if tags else max(8, self._token)
        numbers = 33 + (TAG + 1 if tags else 0)  # with the tag, the tick and the gaps
        self._bar = max(4, min(screen.width - numbers - self._token - self._guess, 40))
        self._loss, self._count, self._unknown = 0.0, 0, False

    def add(self, rows: Iterable[tuple[TokenScore, str]]) -> None:
        """Each row comes with its tag, or an empty string."""
        for row, tag in rows:
            if not self._count:
                heading = self._line("t", "token", "tag", "probability", "L<t>", "", "best guess")
                self._screen.print(heading, style="bold", no_wrap=True, overflow="crop")
            self._loss, self._count = self._loss + row.loss, self._count + 1
            self._unknown |= row.unknown
            self._screen.print(self._row(row, tag), no_wrap=True, overflow="crop")

    def close(self) -> None:
        if self._count:
            tokens, mean = describe.counted(self._count, "token"), self._loss / self._count
            foot = f"L = Σ L<t> = {self._loss:,.3f} over {tokens}, {mean:.3f} each"
            self._screen.print(Text(foot, "bold"))
        if self._unknown:
            self._screen.print(Text("* is not in the vocabulary, so it was read as <UNK>", "dim"))

    def _row(self, row: TokenScore, tag: str) -> Text:
        name = clipped(visible(row.token), self._token - 1)
        token = Text.assemble((name, heat(row.loss, self._top)), ("*" * row.unknown, "dim"))
        p = f"{row.probability:.4f}" if row.probability >= 1e-4 else f"{row.probability:.0e}"
        length = bar(row.loss / (1.5 * self._top), self._bar, heat_ink(row.loss, self._top))
        guess = Text(clipped(visible(row.predicted), self._guess))
        if row.rank == 1:
            guess.append(" ✓", "green")
        tag = clipped(one_line(tag), TAG)
        return self._line(str(row.t), token, tag, p, f"{row.loss:.3f}", length, guess)

    def _line(self, *cells: Text | str) -> Text:
        t, token, tag, p, loss, length, guess = cells
        return Text.assemble(
            f"{t:>4}  ",
            padded(token, self._token + 1),
            padded(tag, TAG + 1) if self._tags else "",
            f"{p:>11} {loss:>7}  ",
            padded(length, self._bar + 2),
            guess,
        )


def line_row(score: LineScore, key: str | None) -> Text:
    return Text.assemble(
        f"{score.log_prob:10.2f} {score.tokens:6} {score.unknown:7}   ",
        (f"{score.bits_per_char:6.2f} ", heat(score.bits_per_char, HOTTEST_BITS)),
        "  ",
        (one_line(key + " ") if key else "", "dim"),
        one_line(score.text),
    )


def labelled(answer: Tagged | Classified, labels: Sequence[str], bio: bool) -> Text:
    """A line with its answer: its label, its entities, or each tag after its token."""
    if isinstance(answer, Classified):
        return _classified(answer, labels)
    if bio:
        return _entities(answer, labels)
    pairs = zip(map(one_line, answer.tokens), map(one_line, answer.tags), strict=True)
    return Text(" ").join(Text.assemble(token, ("/" + tag, ACCENT)) for token, tag in pairs)


def _classified(answer: Classified, labels: Sequence[str]) -> Text:
    if answer.label is None:
        return Text("")
    width = min(widest(map(one_line, labels)), 20)
    label = padded(Text(clipped(one_line(answer.label), width), "bold"), width)
    return Text.assemble(label, (f" {answer.probability:4.0%}  ", "dim"), one_line(answer.text))


def _entities(answer: Tagged, labels: Sequence[str]) -> Text:
    kinds = sorted({label[2:] for label in labels} - {""})
    text, end = Text(), 0
    for entity in answer.entities:
        style = ENTITY_STYLES[kinds.index(entity.type) % len(ENTITY_STYLES)]
        text.append(one_line(answer.text[end : entity.start]))
        text.append(one_line(f"[{entity.text} {entity.type}]"), style)
        end = entity.end
    return text.append(one_line(answer.text[end:]))
