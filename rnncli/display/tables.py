"""Results as tables on a terminal: answers, and what a model or a vocabulary holds."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from rnncli.display import describe
from rnncli.display.curve import curve, legend
from rnncli.display.escape import escape_controls, one_line, visible
from rnncli.display.style import (
    WIDEST,
    bar,
    facts,
    table,
    truncate,
)
from rnncli.model_data import ModelData
from rnncli.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from rnncli.correcting.corrector import Corrected
    from rnncli.display.comparison import Overview
    from rnncli.sampling.generate import NextToken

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


def next_tokens(seed: str, tokens: Sequence[NextToken], width: int) -> Table:
    """Draw the likeliest tokens after `seed`, each with a bar for its probability."""
    ending = seed if len(seed) <= 12 else "…" + seed[-11:]
    heading = truncate(f"after '{one_line(ending)}'", 32) if seed else "first token"
    rows, room = table(heading, "probability >", ""), max(5, min(width - 48, 40))
    for token, p in tokens:
        length = bar(p / tokens[0].probability, room)
        rows.add_row(truncate(visible(token), 32), f"{p:.1%}", length)
    return rows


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
    return rows


def similar(token: str, neighbours: Iterable[tuple[str, float]]) -> Table:
    """Draw the tokens nearest to `token`, each with a bar for its cosine similarity."""
    rows = table(f"nearest to '{truncate(visible(token), TOKEN)}'", "cosine >", "")
    for other, cosine in neighbours:
        rows.add_row(truncate(visible(other), TOKEN), f"{cosine:.3f}", bar(cosine, 30))
    return rows
