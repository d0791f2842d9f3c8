"""`rnncli inspect`: show what a model or a vocabulary holds, or compare models."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import click

from rnncli import keys
from rnncli.cli import flags, output, shell
from rnncli.display import comparison, describe
from rnncli.errors import RnncliError
from rnncli.model_data import ModelData
from rnncli.options import DEFAULT_MODEL_PATH, Options, OutputOptions, option
from rnncli.store import atomic
from rnncli.store.npz import load_any
from rnncli.text.vocabulary import Vocabulary
from rnncli.vectors import similar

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
        if self.plot is not None:
            comparison.image_format(self.plot)


@flags.command(
    "inspect",
    "rnncli inspect",
    "rnncli inspect vocab.npz --tokens | head",
    "rnncli inspect --similar 王",
    "rnncli inspect --plot loss.png",
    "rnncli inspect small.npz large.npz --plot loss.png",
)
@click.argument("files", nargs=-1, metavar="[FILE]...")
@flags.model()
@flags.declared(InspectOptions, group="Options")
@flags.output("force", "json", "header", "csv")
def command(files: tuple[str, ...], path: str, style: OutputOptions, **given: Any) -> None:
    """Show what a model or a vocabulary holds.

    With several models, it gives a row for each, and --plot draws their curves together.
    """
    options = InspectOptions.of(given)
    paths = [file for name in files if name for file in shell.expand(name)]
    if paths and path != DEFAULT_MODEL_PATH:
        used = f"{paths[0]} is" if len(paths) == 1 else "the files are"
        output.notify(f"Both {', '.join(paths)} and -m were given, so only {used} used.")
    if len(paths) > 1:
        _compare(paths, options, style)
    else:
        _inspect(paths[0] if paths else path, options, style)


def _compare(paths: Sequence[str], options: InspectOptions, style: OutputOptions) -> None:
    options.refuse("several files", "tokens", "similar")
    models = []
    for path in paths:
        if isinstance(found := load_any(path), ModelData):
            models.append((path, found))
        else:
            output.notify(f"{path} is a vocabulary, so it is left out.")
    if not models:
        raise RnncliError("None of these files is a model. Inspect one vocabulary at a time.")
    if options.plot is not None:
        _save_plot(models, options.plot, style.force)
    rows = comparison.overviews(models, output.notify)
    if output.draws(style):
        from rnncli.display import tables

        output.screen().print(tables.overviews(rows))
    else:
        output.RowWriter(style).write(keys.pick(row, keys.OVERVIEW) for row in rows)


def _inspect(path: str, options: InspectOptions, style: OutputOptions) -> None:
    found = load_any(path)
    if options.plot is not None:
        _save_plot([(path, _require_model(found, path, "--plot"))], options.plot, style.force)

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


def _save_plot(models: Sequence[comparison.Named], target: str, force: bool) -> None:
    atomic.check_destination(target, [path for path, _ in models])
    image = comparison.loss_plot(models, comparison.image_format(target), output.notify)
    output.save(target, image, force)
    output.notify(f"Wrote {target}.")


def _show_tokens(vocabulary: Vocabulary, style: OutputOptions) -> None:
    if output.draws(style):
        from rnncli.display import tables

        output.write("".join(tables.tokens(vocabulary)))
    else:
        output.RowWriter(style).write(describe.tokens(vocabulary))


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
        output.RowWriter(style).write([describe.contents(path, found)])
    else:
        output.RowWriter(style).write(describe.facts(found))
