"""What a vocabulary or a model holds, on a terminal."""

from collections.abc import Iterable, Iterator

from rich.console import Group, RenderableType
from rich.table import Table

from rnncli.display import describe
from rnncli.display.curve import curve, legend
from rnncli.display.escape import visible
from rnncli.display.style import WIDEST, bar, clipped, facts, table
from rnncli.model_data import ModelData
from rnncli.text.vocabulary import Vocabulary

TOKEN = 24  # cells that a token may take
ROLES = {
    "E": "a vector for each token",
    "W_ax": "input to state",
    "W_aa": "last step to state",
    "b_a": "state's bias",
    "b_an": "bias inside the reset gate",
    "a0": "first state",
    "W_ya": "state to output",
    "b_y": "output's bias",
}


def vocabulary(path: str, vocabulary: Vocabulary) -> Group:
    counts, rows = vocabulary.counts, table("index >", "commonest", "count >", "share >", "")
    for n in vocabulary.commonest():
        token, share = clipped(visible(vocabulary.shown(n)), TOKEN), counts[n] / counts.sum()
        length = bar(counts[n] / counts.max(), 24)
        rows.add_row(str(n), token, f"{counts[n]:,}", f"{share:.1%}", length)
    return Group(facts([("file", path), *describe.coverage(vocabulary)]), "", rows)


def tokens(vocabulary: Vocabulary) -> Iterator[str]:
    """Every token, as plain lines: there can be too many for a table."""
    yield f"{'index':>7} {'count':>12}  token\n"
    for n, count in enumerate(vocabulary.counts.tolist()):
        yield f"{n:7} {count:12,}  {visible(vocabulary.shown(n))}\n"


def model(path: str, model: ModelData, width: int) -> Group:
    arrays = table("array", "shape", "numbers >", "std dev >", "role")
    for name in model.config.shapes:
        W, role = model.params[name], ROLES.get(name.rpartition(".")[2], "")
        arrays.add_row(name, describe.size(W.shape), f"{W.size:,}", f"{W.std():.3f}", role)
    parts: list[RenderableType] = [facts([("file", path), *describe.model(model)]), "", arrays]
    if history := model.history:
        parts += ["", legend(history), curve(history, history[-1].step, min(width, WIDEST) - 1, 8)]
    return Group(*parts)


def similar(token: str, neighbours: Iterable[tuple[str, float]]) -> Table:
    rows = table(f"nearest to '{clipped(visible(token), TOKEN)}'", "cosine >", "")
    for other, cosine in neighbours:
        rows.add_row(clipped(visible(other), TOKEN), f"{cosine:.3f}", bar(cosine, 30))
    return rows
