"""`rnncli sample`: write text with a language model."""

import importlib
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from rnncli import api
from rnncli.cli import flags, output
from rnncli.display import rows
from rnncli.options.declare import Options, option
from rnncli.options.sample_options import SampleOptions
from rnncli.options.train_options import TextOptions

PROMPT = "seed> "


@dataclass(frozen=True)
class SeedOptions(Options):
    """Where the command takes its opening text from."""

    seed: str | None = option(str, "The text that the sample starts with.", "Text")
    seeds: str | None = option(
        os.PathLike,
        "Continue each line of this file, or of standard input if FILE is -.",
        "Pipelines",
    )

    def __post_init__(self) -> None:
        self.exclude("seed", "seeds")


@flags.command(
    "sample",
    'rnncli sample --seed "韓"',
    "rnncli sample -m names.npz -n 20 --novel",
    'rnncli sample --template "韓____，信____。"',
    "rnncli sample -m names.npz -n 20 --pattern '[a-z]{3,6}(don|lyn)'",
    'rnncli sample --seed "To be or not to" --next 5',
)
@flags.model("Text")
@flags.option(
    "--seed",
    "--prompt",
    "seed",
    type=flags.TEXT,
    help="The text that the sample starts with.",
    group="Text",
)
@flags.declared(SampleOptions)
@flags.declared(SeedOptions, "seeds")
@flags.declared(TextOptions, "encoding", group="Pipelines")
@flags.as_json("Pipelines")
@flags.header("Pipelines")
def command(
    path: str,
    seed: str | None,
    seeds: str | None,
    encoding: str | None,
    as_json: bool,
    header: bool,
    **given: Any,
) -> None:
    """Write text with a model."""
    SeedOptions.of({"seed": seed, "seeds": seeds})  # refuses the two together
    options = SampleOptions.of(given)
    model = api.load(path)
    if seed and seed.isascii() and seed.isdigit() and options.random_seed is None:
        output.notify(f"--seed is the opening text. To repeat a sample, use --random-seed {seed}.")
    openings = [seed or ""] if seeds is None else _read_seeds(flags.source(seeds, encoding))
    writer = output.RowWriter(as_json, header)

    if options.next:
        for opening in openings:
            tokens = model.next_tokens(opening, warn=output.notify, **given)
            if output.draws(as_json):
                from rnncli.display import tables

                screen = output.screen()
                screen.print(tables.next_tokens(opening, tokens, screen.width))
            else:
                writer.write(rows.next_tokens(tokens, None if seeds is None else opening))
        return

    stream = model.stream(openings, warn=output.notify, **given)
    if as_json:
        for piece in rows.sample_json(stream):
            output.write(piece)
    elif options.beam:
        for row in rows.beams(stream):
            writer.write([row])
    else:
        for piece in rows.sample_text(stream, separator="" if model.data.lines else "---\n"):
            output.write(piece)


def _read_seeds(source: api.Source) -> Iterator[str]:
    """Return the lines of a file, or ask for each one if a person is typing them."""
    api.refuse_own_output([source])
    if source.path == "-" and sys.stdin and sys.stdin.isatty():
        return _ask_for_seeds()
    return api.read_seeds(source)


def _ask_for_seeds() -> Iterator[str]:
    with suppress(ImportError):  # Windows has none, but its console can edit lines by itself
        importlib.import_module("readline")  # gives `input` its line editing and history
    output.notify("Type the opening of a text, and press Enter. Ctrl-C ends.")
    with suppress(EOFError):
        while True:
            if output.on_terminal():
                yield input(PROMPT)
            else:  # the prompt must stay out of the results
                print(PROMPT, end="", file=sys.stderr, flush=True)
                yield input()
    output.notify("")
