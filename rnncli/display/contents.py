"""What a vocabulary or a model holds, on a terminal."""

from collections.abc import Iterable

from rich.console import Group
from rich.table import Table
from rich.text import Text

from rnncli.display import describe
from rnncli.display.curve import VALID, curve
from rnncli.display.escape import visible
from rnncli.display.style import ACCENT, bar, facts, table
from rnncli.model import ModelData
from rnncli.text.vocabulary import Vocabulary


def commonest(vocabulary: Vocabulary) -> Table:
    counts, rows = vocabulary.counts, table("index >", "token", "count >", "share >", "")
    for n in vocabulary.commonest():
        share, length = f"{counts[n] / counts.sum():.1%}", bar(counts[n] / counts.max(), 24)
        rows.add_row(str(n), visible(vocabulary.shown(n)), f"{counts[n]:,}", share, length)
    return rows


def vocabulary(path: str, vocabulary: Vocabulary) -> Group:
    return Group(facts([("file", path), *describe.coverage(vocabulary)]), "", commonest(vocabulary))


def model(path: str, model: ModelData, width: int) -> Group:
    arrays = table("array", "shape", "numbers >", "spread >")
    for name in model.shape.shapes:
        W = model.params[name]
        arrays.add_row(name, " × ".join(map(str, W.shape)), f"{W.size:,}", f"{W.std():.3f}")
    parts = [facts([("file", path), *describe.model(model)]), "", arrays]
    if model.history:
        legend = Text.assemble(("━ training loss   ", ACCENT), ("● held out", VALID))
        parts += ["", legend, curve(model.history, model.history[-1].step, min(width, 120) - 1, 8)]
    return Group(*parts)  # type: ignore[arg-type]


def similar(token: str, neighbours: Iterable[tuple[str, float]]) -> Table:
    rows = table(f"near {visible(token)}", "cosine >", "")
    for other, cosine in neighbours:
        rows.add_row(visible(other), f"{cosine:.3f}", bar(cosine, 30))
    return rows
