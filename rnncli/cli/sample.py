"""`rnncli sample`: write text with a language model."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from rnncli import display, keys, limits
from rnncli.cli import flags, output
from rnncli.cli.interactive import write_in_turns
from rnncli.errors import UsageError
from rnncli.formats.cleanup import BOM
from rnncli.formats.source import Source, Stream
from rnncli.formats.writer import Results
from rnncli.model_data import ModelData
from rnncli.options import OutputOptions
from rnncli.sampling import generate
from rnncli.sampling.generate import End, Sample
from rnncli.sampling.sample_options import SampleOptions
from rnncli.serialize import to_json
from rnncli.store import atomic
from rnncli.store.npz import load_model

TURN = 80  # tokens that the model writes in one turn, roughly


@flags.command(
    "sample",
    'rnncli sample --seed "韓"',
    "rnncli sample -i",
    "rnncli sample -m names.npz -n 20 --novel",
    'rnncli sample --template "韓____，信____。"',
    "rnncli sample -m names.npz -n 20 --pattern '[a-z]{3,6}(don|lyn)'",
    'rnncli sample --seed "To be or not to" --next 5',
    basics=("path", "seed", "length", "count", "temperature", "novel", "interactive"),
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
@flags.option(
    "-i", "--interactive", is_flag=True, help="Write in turns with the model.", group="Text"
)
@flags.declared(SampleOptions)
@flags.option(
    "--seeds",
    metavar="FILE",
    help="Continue each line of this file, or of standard input if FILE is -.",
    group="Pipelines",
)
@flags.output("json", "header", "csv", group="Pipelines")
def command(
    path: str,
    seed: str | None,
    seeds: str | None,
    interactive: bool,
    style: OutputOptions,
    **given: Any,
) -> None:
    """Write text with a model."""
    if seed is not None and seeds is not None:
        raise UsageError("--seeds does not go with --seed.")
    options = SampleOptions.of(given)
    model = load_model(path)
    if seed and seed.isascii() and seed.isdigit() and options.random_seed is None:
        output.notify(f"--seed is the opening text. To repeat a sample, use --random-seed {seed}.")
    if interactive:
        if seeds is not None:
            raise UsageError("--seeds does not go with -i.")
        options.refuse("-i", "count", "next", "beam", "novel")
        style.refuse("-i", "json", "csv", "header")
        _take_turns(model, seed or "", options)
        return
    openings = [seed or ""] if seeds is None else _read_seeds(Source(seeds), options.encoding)
    if options.next:

        def next_rows(opening: str) -> Results:
            tokens = generate.next_tokens(model, opening, options, output.notify)
            is_named = seeds is not None or output.draws(style)
            return Results(
                [token._asdict() | ({"seed": opening} if is_named else {}) for token in tokens]
            )

        output.show(
            map(next_rows, openings),
            style,
            lambda screen, rows: display.tables.next_tokens(screen, rows),
        )
        return

    stream = generate.generate(model, openings, options, output.notify)
    if style.json:
        for piece in _sample_json(stream):
            output.write(piece)
    elif options.beam or style.csv:
        names = ("log_prob", "text") if options.beam else Sample._fields
        output.show((Results([keys.pick(one, names)]) for one in generate.collect(stream)), style)
    else:
        for piece in _sample_text(stream, separator="" if model.lines else "---\n"):
            output.write(piece)


def _take_turns(model: ModelData, seed: str, options: SampleOptions) -> None:
    turns = itertools.count()

    def go_on(text: str) -> Iterator[str]:
        first = options.random_seed
        this_turn = replace(options, random_seed=None if first is None else first + next(turns))
        stream = generate.generate(model, [text], this_turn, lambda notice: None, TURN)
        for piece in stream:
            yield piece if isinstance(piece, str) else "\n" * (piece.stop_reason == "line_end")

    model.require_language_model("sample")
    write_in_turns(seed, go_on, model.vocabulary.mode)


def _read_seeds(source: Source, encoding: str) -> Iterator[str]:
    """Return the lines of a file, as they arrive."""
    atomic.check_standard_output([source.path])
    return (
        line.rstrip("\r\n").replace(BOM, "") for line in Stream(source, encoding).lines(limits.LINE)
    )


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
            yield '", ' + to_json(item._asdict())[1:] + "\n"
            prefix = opening
