"""`rnncli inspect`: show what a model or a vocabulary holds, or compare models."""

import click

from rnncli import display
from rnncli.cli import flags, output, shell
from rnncli.display import comparison, describe
from rnncli.errors import RnncliError, UsageError
from rnncli.model_data import ModelData
from rnncli.options import DEFAULT_MODEL_PATH, OutputOptions
from rnncli.store.npz import load_any
from rnncli.text.vocabulary import Vocabulary
from rnncli.vectors import similar

NEIGHBOURS = 10


@flags.command(
    "inspect",
    "rnncli inspect",
    "rnncli inspect vocab.npz --tokens | head",
    "rnncli inspect --similar 王",
    "rnncli inspect --plot loss.png",
    "rnncli inspect small.npz large.npz --plot loss.png",
    basics=("tokens", "token", "plot", "json"),
)
@click.argument("files", nargs=-1, metavar="[FILE]...")
@flags.model()
@flags.option("--tokens", is_flag=True, help="List every token, with its index and count.")
@flags.option(
    "--similar",
    "token",
    type=flags.TEXT,
    metavar="TOKEN",
    help="List the tokens whose input vectors are most like this one's.",
)
@flags.option("--plot", metavar="FILE", help="Draw the loss curves as a .png or .svg.")
@flags.output("force", "json", "header", "csv")
def command(
    files: tuple[str, ...],
    path: str,
    tokens: bool,
    token: str | None,
    plot: str | None,
    style: OutputOptions,
) -> None:
    """Show what a model or a vocabulary holds.

    With several models, it gives a row for each, and --plot draws their curves together.
    """
    paths = [file for name in files if name for file in shell.expand(name)]
    if paths and path != DEFAULT_MODEL_PATH:
        raise UsageError("-m does not go with files. To compare models, give them all as files.")
    if tokens + (token is not None) + (len(paths) > 1) > 1:
        raise UsageError("--tokens, --similar and several files do not go with one another.")
    if plot is not None:
        comparison.image_format(plot)
    loaded = [(path, load_any(path)) for path in paths or [path]]
    models = [(path, found) for path, found in loaded if isinstance(found, ModelData)]
    path, found = loaded[0]
    if not models and (paths[1:] or plot is not None or token is not None):
        raise RnncliError(
            f"{path} is a vocabulary, and comparing, --plot and --similar each needs a model."
        )
    for other in (path for path, found in loaded if paths[1:] and isinstance(found, Vocabulary)):
        output.notify(f"{other} is a vocabulary, so it is left out.")
    if plot is not None:
        comparison.save_plot(models, plot, style.force, output.notify)
        output.notify(f"Wrote {plot}.")

    if paths[1:]:
        rows = comparison.overviews(models, output.notify)
        output.show_rows(map(vars, rows), style, lambda screen: display.tables.overviews(rows))
    elif tokens:
        known = found.vocabulary if isinstance(found, ModelData) else found
        output.show_rows(
            describe.tokens(known),
            style,
            lambda _: output.write("".join(display.tables.tokens(known))),
        )
    elif token is not None:
        nearest = similar(models[0][1], token, NEIGHBOURS)
        each = ({"token": other, "similarity": cosine} for other, cosine in nearest)
        output.show_rows(each, style, lambda screen: display.tables.similar(token, nearest))
    elif style.json or plot is None:
        facts = [describe.contents(path, found)] if style.json else describe.facts(found)
        output.show_rows(
            facts, style, lambda screen: display.tables.contents(path, found, screen.width)
        )
