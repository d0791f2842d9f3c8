"""Results as tables on a terminal: answers, and what a model or a vocabulary holds."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from rnncli.display import describe
from rnncli.display.curve import curve, legend
from rnncli.display.escape import escape_controls, one_line, visible
from rnncli.display.style import (
    WIDEST,
    Batches,
    Screen,
    bar,
    facts,
    table,
    truncate,
)
from rnncli.errors import first_of
from rnncli.model_data import ModelData
from rnncli.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from rnncli.display.comparison import Overview

EDIT_STYLE = "bold underline green"
TOKEN = 24  # cells that a token may take
ROLES = {
    "E": "a vector for each token",
    "E_ngrams": "a vector for each n-gram",
    "E_styles": "a vector for each label",
    "W_ax": "input to state",
    "W_aa": "last step to state",
    "b_a": "state's bias",
    "b_an": "bias inside the reset gate",
    "a0": "first state",
    "W_ya": "state to output",
    "b_y": "output's bias",
}


def next_tokens(screen: Screen, batches: Batches) -> None:
    """Print the likeliest tokens after each seed, each with a bar for its probability."""
    for tokens in filter(None, batches):
        seed, most = tokens[0]["seed"], tokens[0]["probability"]
        ending = seed if len(seed) <= 12 else "…" + seed[-11:]
        heading = truncate(f"after '{one_line(ending)}'", 32) if seed else "first token"
        rows, room = table(heading, "probability >", ""), max(5, min(screen.width - 48, 40))
        for token, p, _ in map(dict.values, tokens):
            rows.add_row(truncate(visible(token), 32), f"{p:.1%}", bar(p / most, room))
        screen.print(rows)


def corrected(screen: Screen, batches: Batches) -> None:
    """Print each corrected line with its edits marked. A removal marks the letter next to it."""
    for row in chain.from_iterable(batches):
        text, done, removals = Text(), 0, []
        for edit in row["edits"]:
            text.append(escape_controls(row["original"][done : edit["start"]]))
            text.append(escape_controls(edit["new"]), EDIT_STYLE)
            removals += [] if edit["new"] else [len(text)]
            done = edit["end"]
        text.append(escape_controls(row["original"][done:]))
        for place in removals:
            text.stylize(EDIT_STYLE, max(0, place - 1), max(1, place))
        screen.print(text, soft_wrap=True)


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


def contents(path: str, model: ModelData | Vocabulary, width: int) -> Group:
    """Draw what a model is, a table of its arrays, and its loss curve. Or else a vocabulary."""
    if isinstance(model, Vocabulary):
        return vocabulary(path, model)
    arrays = table("array", "shape", "numbers >", "std dev >", "role")
    for name in model.config.shapes:
        W, role = model.params[name], ROLES.get(name.rpartition(".")[2], "")
        arrays.add_row(name, describe.size(W.shape), f"{W.size:,}", f"{W.std():.3f}", role)
    parts: list[RenderableType] = [facts([("file", path), *describe.model(model)]), "", arrays]
    if history := model.history:
        parts += ["", legend(history), curve(history, history[-1].step, min(width, WIDEST) - 1, 8)]
    return Group(*parts)


def overviews(models: Sequence[Overview]) -> Table:
    """Draw a row for each model, with its network, its training and its best held-out loss."""
    rows = table("model", "level", "network", "parameters >", "steps >", "seconds >", "held out >")
    for column in rows.columns[1:]:
        column.no_wrap = True  # only a long path takes a second line
    for model in models:
        rows.add_row(
            one_line(model.path),
            model.level,
            f"{describe.NAMES[model.cell]} {describe.size((model.layers, model.hidden))}",
            f"{model.parameters:,}",
            "" if model.steps is None else f"{model.steps:,}",
            "" if model.seconds is None else f"{model.seconds:,.1f}",
            "" if model.valid_loss is None else f"{model.valid_loss:.3f}",
        )
    seeds = defaultdict[str, list[str]](list)
    for m in (model for model in models if model.runs > 1):
        mean, low, high = m.mean_valid_loss, m.min_valid_loss, m.max_valid_loss
        seeds[f"mean {mean:.3f}, from {low:.3f} to {high:.3f}"].append(one_line(m.path))
    lines = [
        f"{first_of(paths, 3)} differ only in their seed: {text}." for text, paths in seeds.items()
    ]
    rows.caption, rows.caption_justify = Text("\n".join(lines)) if lines else None, "left"
    return rows


def similar(token: str, neighbours: Iterable[tuple[str, float]]) -> Table:
    """Draw the tokens nearest to `token`, each with a bar for its cosine similarity."""
    rows = table(f"nearest to '{truncate(visible(token), TOKEN)}'", "cosine >", "")
    for other, cosine in neighbours:
        rows.add_row(truncate(visible(other), TOKEN), f"{cosine:.3f}", bar(cosine, 30))
    return rows
