from collections.abc import Iterable
from itertools import chain
from typing import Any

from rnncli import api, keys
from rnncli.cli import flags, output
from rnncli.inference.generate import End, collect
from rnncli.options import SampleOptions, TextOptions
from rnncli.text.read import Source


@flags.command(
    "sample",
    'rnncli sample --seed "韓"',
    "rnncli sample -m names.npz -n 20 --novel",
    'rnncli sample --template "韓____，信____。"',
    'rnncli sample --seed "To be or not to" --next 5',
)
@flags.model("Text")
@flags.option("--seed", type=flags.TEXT, help="The opening text.", group="Text")
@flags.declared(SampleOptions)
@flags.option(
    "--seeds", metavar="FILE", help="One seed a line; - for standard input.", group="Pipelines"
)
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
    flags.exclusive({"seed": seed, "seeds": seeds}, "seed", "seeds")
    settings, model, rows = SampleOptions.of(given), api.load(path), output.Rows(as_json, header)
    if seed and seed.isascii() and seed.isdigit() and settings.random_seed is None:
        output.say(f"--seed is the opening text. To repeat a sample, use --random-seed {seed}.")
    openings = [seed or ""] if seeds is None else _read_seeds(seeds, encoding)
    if settings.next:
        for opening in openings:
            tokens = model.next_tokens(opening, warn=output.say, **given)
            if output.on_terminal() and not as_json:
                from rnncli.display.scores import next_tokens

                output.screen().print(next_tokens(opening, tokens, output.screen().width))
            else:
                whose = {} if seeds is None else {"seed": opening}
                rows.write(keys.pick(token, keys.NEXT_TOKEN) | whose for token in tokens)
        return
    stream = model.stream(openings, warn=output.say, **given)
    if as_json:
        _write_json(stream)
    elif settings.beam:
        for sample in collect(stream):
            rows.write([{"log_prob": sample.log_prob, "text": sample.text}])
    else:
        _write_text(stream, separator="" if model.data.lines else "---\n")


def _read_seeds(path: str, encoding: str | None) -> Iterable[str]:
    lines = chain.from_iterable(Source(path, encoding or Source.encoding).lines())
    return (line.replace("\ufeff", "") for line in lines if line.strip(" \t\ufeff"))


def _write_text(stream: Iterable[str | End], separator: str) -> None:
    """Each sample ends with a line end. The separator waits until another one begins."""
    waiting, last = "", ""
    for item in stream:
        if isinstance(item, End):
            output.write("" if last == "\n" else "\n")
            waiting, last = separator, ""
        elif waiting or item:
            output.write(waiting + item)
            waiting, last = "", item[-1:]


def _write_json(stream: Iterable[str | End]) -> None:
    """Even a record goes out as it is written, so that `| head` need not wait for its end."""
    opening = '{"text": "'
    before = opening
    for item in stream:
        if isinstance(item, str):
            output.write(before + output.to_json(item)[1:-1])
            before = ""
        else:
            output.write('", ' + output.to_json(keys.pick(item, keys.SAMPLE_END))[1:] + "\n")
            before = opening
