"""`rnncli sample`: write text with a language model."""

import importlib
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from rnncli import keys, limits
from rnncli.cli import flags, output
from rnncli.options import Options, OutputOptions, option
from rnncli.predictor import at_precision
from rnncli.reading.cleanup import BOM
from rnncli.reading.source import Source
from rnncli.reading.stream import Stream
from rnncli.sampling import generate
from rnncli.sampling.generate import End
from rnncli.sampling.sample_options import SampleOptions
from rnncli.serialize import to_json
from rnncli.store import atomic
from rnncli.store.npz import load_model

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
    basics=("path", "seed", "length", "count", "temperature", "novel"),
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
@flags.output("json", "header", "csv", group="Pipelines")
def command(
    path: str,
    seed: str | None,
    seeds: str | None,
    style: OutputOptions,
    **given: Any,
) -> None:
    """Write text with a model."""
    SeedOptions.of({"seed": seed, "seeds": seeds})  # refuses the two together
    options = SampleOptions.of(given)
    model = at_precision(load_model(path), options.precision)
    if seed and seed.isascii() and seed.isdigit() and options.random_seed is None:
        output.notify(f"--seed is the opening text. To repeat a sample, use --random-seed {seed}.")
    openings = [seed or ""] if seeds is None else _read_seeds(Source(seeds, options.encoding))
    writer = output.RowWriter(style)

    if options.next:
        for opening in openings:
            tokens = generate.next_tokens(model, opening, options, output.notify)
            if output.draws(style):
                from rnncli.display import tables

                screen = output.screen()
                screen.print(tables.next_tokens(opening, tokens, screen.width))
            else:
                column = {} if seeds is None else {"seed": opening}
                writer.write(keys.pick(token, keys.NEXT_TOKEN) | column for token in tokens)
        return

    stream = generate.generate(model, openings, options, output.notify)
    if style.json:
        for piece in _sample_json(stream):
            output.write(piece)
    elif options.beam:
        for sample in generate.collect(stream):
            writer.write([keys.pick(sample, keys.BEAM)])
    elif style.csv:
        for sample in generate.collect(stream):
            writer.write([keys.pick(sample, ("text", *keys.SAMPLE_END))])
    else:
        for piece in _sample_text(stream, separator="" if model.lines else "---\n"):
            output.write(piece)


def _read_seeds(source: Source) -> Iterator[str]:
    """Return the lines of a file, or ask for each one if a person is typing them."""
    atomic.check_standard_output([source.path])
    if source.path == "-" and sys.stdin and sys.stdin.isatty():
        return _ask_for_seeds()
    return (line.rstrip("\r\n").replace(BOM, "") for _, line in Stream(source).lines(limits.LINE))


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


def _sample_text(stream: Iterable[str | End], separator: str) -> Iterator[str]:
    """Yield samples as plain text, with a line end after each and `separator` between them."""
    pending_separator, last_character = "", ""
    for item in stream:
        if isinstance(item, End):
            yield "" if last_character == "\n" else "\n"
            pending_separator, last_character = separator, ""
        elif pending_separator or item:
            yield pending_separator + item
            pending_separator, last_character = "", item[-1:]


def _sample_json(stream: Iterable[str | End]) -> Iterator[str]:
    """Yield samples as JSON Lines in pieces, so that `| head` need not wait for a sample's end."""
    opening = '{"text": "'
    prefix = opening
    for item in stream:
        if isinstance(item, str):
            yield prefix + to_json(item)[1:-1]
            prefix = ""
        else:
            yield '", ' + to_json(keys.pick(item, keys.SAMPLE_END))[1:] + "\n"
            prefix = opening
