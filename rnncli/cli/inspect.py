"""`rnncli inspect`: show what a model or a vocabulary holds."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from rnncli.cli import flags, output
from rnncli.display import contents, plot
from rnncli.errors import RnncliError, UsageError
from rnncli.inference.vectors import similar
from rnncli.model_data import ModelData
from rnncli.options import DEFAULT_MODEL_PATH, OutputOptions
from rnncli.options.declare import Options, option
from rnncli.store import atomic
from rnncli.store.npz import load_any
from rnncli.text.vocabulary import Vocabulary

NEIGHBOURS = 10


@dataclass(frozen=True)
class InspectOptions(Options):
    """What the command shows in place of its overview."""

    tokens: bool = option(bool, "List every token, with its index and count.", default=False)
    similar: str | None = option(
        str, "List the tokens whose input vectors are most like this one's.", metavar="TOKEN"
    )
    plot: str | None = option(os.PathLike, "Draw the loss curves as a .png or .svg.")

    def __post_init__(self) -> None:
        self.exclude("tokens", "similar")
        if self.plot is not None and _image_format(self.plot) not in plot.FORMATS:
            raise UsageError("--plot must name a .png or an .svg file.")


@flags.command(
    "inspect",
    "rnncli inspect",
    "rnncli inspect vocab.npz --tokens | head",
    "rnncli inspect --similar 王",
    "rnncli inspect --plot loss.png",
)
@click.argument("file", required=False)
@flags.model()
@flags.declared(InspectOptions, group="Options")
@flags.output("force", "json", "header", "csv")
def command(file: str | None, path: str, style: OutputOptions, **given: Any) -> None:
    """Show what a model or a vocabulary holds."""
    options = InspectOptions.of(given)
    if file and path != DEFAULT_MODEL_PATH:
        output.notify(f"Both {file} and -m were given, so only {file} is used.")
    path = file or path
    found = load_any(path)
    if options.plot is not None:
        _save_plot(_require_model(found, path, "--plot"), path, options.plot, style.force)

    if options.tokens:
        _show_tokens(found.vocabulary if isinstance(found, ModelData) else found, style)
    elif options.similar is not None:
        _show_similar(_require_model(found, path, "--similar"), options.similar, style)
    elif style.json or options.plot is None:
        _show_overview(found, path, style)


def _require_model(found: ModelData | Vocabulary, path: str, flag: str) -> ModelData:
    if isinstance(found, Vocabulary):
        raise RnncliError(f"{path} is a vocabulary, and {flag} needs a model.")
    return found


def _image_format(path: str) -> str:
    return Path(path).suffix[1:].lower()


def _save_plot(model: ModelData, path: str, target: str, force: bool) -> None:
    atomic.check_destination(target, [path])
    image = plot.loss_plot(model.history, Path(path).name, _image_format(target), output.notify)
    output.save(target, image, force)
    output.notify(f"Wrote {target}.")


def _show_tokens(vocabulary: Vocabulary, style: OutputOptions) -> None:
    if output.draws(style):
        from rnncli.display import tables

        output.write("".join(tables.tokens(vocabulary)))
    else:
        output.RowWriter(style).write(contents.tokens(vocabulary))


def _show_similar(model: ModelData, token: str, style: OutputOptions) -> None:
    neighbours = similar(model, token, NEIGHBOURS)
    if output.draws(style):
        from rnncli.display import tables

        output.screen().print(tables.similar(token, neighbours))
    else:
        output.RowWriter(style).write(
            {"token": token, "similarity": cosine} for token, cosine in neighbours
        )


def _show_overview(found: ModelData | Vocabulary, path: str, style: OutputOptions) -> None:
    if output.draws(style):
        from rnncli.display import tables

        screen = output.screen()
        if isinstance(found, Vocabulary):
            screen.print(tables.vocabulary(path, found))
        else:
            screen.print(tables.model(path, found, screen.width))
    elif style.json:
        output.RowWriter(style).write([contents.contents(path, found)])
    else:
        output.RowWriter(style).write(contents.facts(found))
