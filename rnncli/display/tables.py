"""Results as tables on a terminal: scores, answers, and what a model or a vocabulary holds."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from rnncli.display import describe
from rnncli.display.curve import curve, legend
from rnncli.display.escape import escape_controls, one_line, visible
from rnncli.display.style import (
    ACCENT,
    WIDEST,
    Screen,
    bar,
    facts,
    heat_colour,
    heat_style,
    pad,
    table,
    truncate,
    uniform_loss,
    widest,
)
from rnncli.inference.correcting.corrector import Corrected
from rnncli.inference.labelling.labeller import Classified, Tagged
from rnncli.inference.labelling.metrics import LabelSummary
from rnncli.inference.sampling.generate import NextToken
from rnncli.inference.scoring.scorer import LineScore, Summary, TokenScore
from rnncli.model_data import ModelData
from rnncli.tasks.task import ScoredLine
from rnncli.text.schemes import parse
from rnncli.text.vocabulary import Vocabulary

EDIT_STYLE = "bold underline green"
ENTITY_STYLES = ["#000000 on " + colour for colour in ("#9ad0f5", "#f5c66b", "#8fd9b6", "#e7b5d3")]
MEASURES = [
    ("loss", "nats a token; lower is better"),
    ("perplexity", "as unsure as among this many"),
    ("perplexity_known", "leaving out unknown tokens"),
    ("bits_per_char", "compares models of any level"),
    ("accuracy", "how often its best guess wins"),
]
LINE_HEADER = Text(
    f"{'log_prob':>10} {'tokens':>6} {'unknown':>7} {'bits_per_char':>13}  text", "bold"
)
HOTTEST_BITS = 14  # a character, about a blind guess's in Chinese
TAG = 10  # cells that a tag may take
TOKEN = 24  # cells that a token may take
ROLES = {
    "E": "a vector for each token",
    "E_ngrams": "a vector for each n-gram",
    "W_ax": "input to state",
    "W_aa": "last step to state",
    "b_a": "state's bias",
    "b_an": "bias inside the reset gate",
    "a0": "first state",
    "W_ya": "state to output",
    "b_y": "output's bias",
}


def summary(model: Summary, baseline: Summary) -> Group:
    """Draw a language model's metrics beside those of guessing from frequencies alone."""
    rows = table("", "model >", "without context >", "")
    ours, theirs = describe.measures(model), describe.measures(baseline)
    for name, meaning in MEASURES:
        if name != "perplexity_known" or model.unknown:
            rows.add_row(name, Text(ours[name], "bold"), theirs[name], Text(meaning, "dim"))
    return Group(rows, Text(describe.counts(model), "dim"))


def label_summary(scores: LabelSummary, spans: bool) -> Group:
    """Draw precision, recall and F1 for each label, or for each entity type if `spans` is set."""
    rows = table("entity" if spans else "label", "precision >", "recall >", "f1 >", "support >")
    for label, *shares, support in scores.labels:
        name = truncate(one_line(label), 40) or "(no type)"
        rows.add_row(name, *(f"{share:.3f}" for share in shares), f"{support:,}")
    kind = "exact spans" if spans else "mean over labels"
    foot = f"loss {scores.loss:.3f}   accuracy {scores.accuracy:.1%}   f1 {scores.f1:.3f} ({kind})"
    return Group(rows, "", Text(foot, "bold"))


def next_tokens(seed: str, tokens: Sequence[NextToken], width: int) -> Table:
    """Draw the likeliest tokens after `seed`, each with a bar for its probability."""
    ending = seed if len(seed) <= 12 else "…" + seed[-11:]
    heading = truncate(f"after '{one_line(ending)}'", 32) if seed else "first token"
    rows, room = table(heading, "probability >", ""), max(5, min(width - 48, 40))
    for token, p in tokens:
        length = bar(p / tokens[0].probability, room)
        rows.add_row(truncate(visible(token), 32), f"{p:.1%}", length)
    return rows


class TokenTable:
    """The table of `eval --per-token`. Its columns are fixed, so no row waits for a later one."""

    def __init__(self, screen: Screen, model: ModelData) -> None:
        tags = bool(model.labels)
        self._screen, self._top, self._tags = screen, uniform_loss(model.config.outputs), tags
        self._token = 7 if model.vocabulary.tokenizer.level == "char" else 14
        self._guess = TAG if tags else max(8, self._token)
        numbers = 33 + (TAG + 1 if tags else 0)  # with the tag, the tick and the gaps
        self._bar = max(4, min(screen.width - numbers - self._token - self._guess, 40))
        self._loss, self._count, self._unknown = 0.0, 0, False

    def add(self, scores: Iterable[TokenScore], tags: Sequence[str] = ()) -> None:
        """Print a row for each token. For a tagger, `tags` has the tokens' right answers."""
        for row, tag in zip(scores, tags or repeat(""), strict=False):
            if not self._count:
                heading = self._line("t", "token", "tag", "probability", "L<t>", "", "best guess")
                self._screen.print(heading, style="bold", no_wrap=True, overflow="crop")
            self._loss, self._count = self._loss + row.loss, self._count + 1
            self._unknown |= row.unknown
            self._screen.print(self._row(row, tag), no_wrap=True, overflow="crop")

    def close(self) -> None:
        """Print the total loss under the rows, and explain the mark on unknown tokens."""
        if self._count:
            tokens, mean = describe.pluralize(self._count, "token"), self._loss / self._count
            foot = f"L = Σ L<t> = {self._loss:,.3f} over {tokens}, {mean:.3f} each"
            self._screen.print(Text(foot, "bold"))
        if self._unknown:
            self._screen.print(Text("* is not in the vocabulary, so it was read as <UNK>", "dim"))

    def _row(self, row: TokenScore, tag: str) -> Text:
        name = truncate(visible(row.token), self._token - 1)
        token = Text.assemble((name, heat_style(row.loss, self._top)), ("*" * row.unknown, "dim"))
        p = f"{row.probability:.4f}" if row.probability >= 1e-4 else f"{row.probability:.0e}"
        length = bar(row.loss / (1.5 * self._top), self._bar, heat_colour(row.loss, self._top))
        guess = Text(truncate(visible(row.predicted), self._guess))
        if row.rank == 1:
            guess.append(" ✓", "green")
        tag = truncate(one_line(tag), TAG)
        return self._line(str(row.t), token, tag, p, f"{row.loss:.3f}", length, guess)

    def _line(self, *cells: Text | str) -> Text:
        t, token, tag, p, loss, length, guess = cells
        return Text.assemble(
            f"{t:>4}  ",
            pad(token, self._token + 1),
            pad(tag, TAG + 1) if self._tags else "",
            f"{p:>11} {loss:>7}  ",
            pad(length, self._bar + 2),
            guess,
        )


class LineTable:
    """The table of `eval --per-line`, which is printed a few rows at a time."""

    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._has_header = False

    def add(self, lines: Iterable[ScoredLine]) -> None:
        """Print a row for each line. The first call prints the header too."""
        rows = [] if self._has_header else [LINE_HEADER]
        rows += [_line_row(score, record.id) for record, score, _ in lines if score]
        self._screen.print(*rows, sep="\n", no_wrap=True, overflow="ellipsis")
        self._has_header = True


def _line_row(score: LineScore, key: str | None) -> Text:
    return Text.assemble(
        f"{score.log_prob:10.2f} {score.tokens:6} {score.unknown:7}       ",
        (f"{score.bits_per_char:6.2f} ", heat_style(score.bits_per_char, HOTTEST_BITS)),
        "  ",
        (one_line(key + " ") if key else "", "dim"),
        one_line(score.text),
    )


def corrected(line: Corrected) -> Text:
    """Draw a corrected line with its edits marked. A removal marks the letter next to it."""
    text, end, removals = Text(), 0, []
    for edit in line.edits:
        text.append(escape_controls(line.original[end : edit.start]))
        if edit.new:
            text.append(escape_controls(edit.new), EDIT_STYLE)
        else:
            removals.append(len(text))
        end = edit.end
    text.append(escape_controls(line.original[end:]))
    for place in removals:
        text.stylize(EDIT_STYLE, max(0, place - 1), max(1, place))
    return text


def labelled(answer: Tagged | Classified, labels: Sequence[str], spans: bool) -> Text:
    """Draw a line with its label, with its entities if `spans` is set, or with each token's tag."""
    if isinstance(answer, Classified):
        return _classified(answer, labels)
    if spans:
        return _entities(answer, labels)
    pairs = zip(map(one_line, answer.tokens), map(one_line, answer.tags), strict=True)
    return Text(" ").join(Text.assemble(token, ("/" + tag, ACCENT)) for token, tag in pairs)


def _classified(answer: Classified, labels: Sequence[str]) -> Text:
    if answer.label is None:
        return Text("")
    width = min(widest(map(one_line, labels)), 20)
    label = pad(Text(truncate(one_line(answer.label), width), "bold"), width)
    return Text.assemble(label, (f" {answer.probability:4.0%}  ", "dim"), one_line(answer.text))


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


def vocabulary(path: str, vocabulary: Vocabulary) -> Group:
    """Draw a vocabulary's size and coverage, and a table of its commonest tokens."""
    counts, rows = vocabulary.counts, table("index >", "commonest", "count >", "share >", "")
    for n in vocabulary.commonest():
        token, share = truncate(visible(vocabulary.shown(n)), TOKEN), counts[n] / counts.sum()
        length = bar(counts[n] / counts.max(), 24)
        rows.add_row(str(n), token, f"{counts[n]:,}", f"{share:.1%}", length)
    return Group(facts([("file", path), *describe.coverage(vocabulary)]), "", rows)


def tokens(vocabulary: Vocabulary) -> Iterator[str]:
    """List every token as a plain line, because there can be too many for a Rich table."""
    yield f"{'index':>7} {'count':>12}  token\n"
    for n, count in enumerate(vocabulary.counts.tolist()):
        yield f"{n:7} {count:12,}  {visible(vocabulary.shown(n))}\n"


def model(path: str, model: ModelData, width: int) -> Group:
    """Draw what a model is, a table of its arrays, and its loss curve."""
    arrays = table("array", "shape", "numbers >", "std dev >", "role")
    for name in model.config.shapes:
        W, role = model.params[name], ROLES.get(name.rpartition(".")[2], "")
        arrays.add_row(name, describe.size(W.shape), f"{W.size:,}", f"{W.std():.3f}", role)
    parts: list[RenderableType] = [facts([("file", path), *describe.model(model)]), "", arrays]
    if history := model.history:
        parts += ["", legend(history), curve(history, history[-1].step, min(width, WIDEST) - 1, 8)]
    return Group(*parts)


def similar(token: str, neighbours: Iterable[tuple[str, float]]) -> Table:
    """Draw the tokens nearest to `token`, each with a bar for its cosine similarity."""
    rows = table(f"nearest to '{truncate(visible(token), TOKEN)}'", "cosine >", "")
    for other, cosine in neighbours:
        rows.add_row(truncate(visible(other), TOKEN), f"{cosine:.3f}", bar(cosine, 30))
    return rows
