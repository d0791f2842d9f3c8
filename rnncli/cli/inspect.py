from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from rnncli.api import Model
from rnncli.cli import build_vocab, options, output
from rnncli.display import describe, plot
from rnncli.display.escape import visible
from rnncli.errors import RnncliError, UsageError
from rnncli.model import ModelData
from rnncli.store import atomic
from rnncli.store.files import load_any
from rnncli.text.vocabulary import Vocabulary


@options.command(
    "inspect",
    "rnncli inspect",
    "rnncli inspect vocab.npz --tokens | head",
    "rnncli inspect --similar 王",
    "rnncli inspect --plot loss.png",
)
@click.argument("file", required=False)
@options.model()
@options.switch("--tokens", help="List every token, with its index and count.")
@options.option(
    "--similar",
    metavar="TOKEN",
    type=options.TEXT,
    help="List the nearest tokens in the input weights.",
)
@options.option("--plot", "picture", metavar="FILE", help="Draw the loss curves as a .png or .svg.")
@options.force()
@options.as_json()
@options.header()
def command(
    file: str | None,
    path: str,
    tokens: bool,
    similar: str | None,
    picture: str | None,
    force: bool,
    as_json: bool,
    header: bool,
) -> None:
    """Show what a model or a vocabulary holds."""
    options.exclusive({"tokens": tokens, "similar": similar}, "tokens", "similar")
    kind = Path(picture or "").suffix[1:].lower()
    if picture is not None and kind not in plot.FORMATS:
        raise UsageError("--plot must name a .png or an .svg file.")
    path, rows, drawn = (
        file or path,
        output.Rows(as_json, header),
        output.on_terminal() and not as_json,
    )
    found = load_any(path)
    if picture is not None:
        atomic.check_destination(picture, [path])
        image = plot.loss_plot(
            _model(found, path, "--plot").history, Path(path).name, kind, output.say
        )
        options.save(picture, lambda file: file.write(image), force)
        output.say(f"Wrote {picture}.")

    if tokens:
        vocabulary = found if isinstance(found, Vocabulary) else found.vocabulary
        shown = visible if drawn else str
        listed = enumerate(vocabulary.counts.tolist())
        rows.write(
            {"index": n, "token": shown(vocabulary.shown(n)), "count": count} for n, count in listed
        )
    elif similar is not None:
        nearest = Model(_model(found, path, "--similar")).similar(similar)
        if drawn:
            from rnncli.display import contents

            output.screen().print(contents.similar(similar, nearest))
        else:
            rows.write({"token": token, "similarity": cosine} for token, cosine in nearest)
    elif as_json:
        rows.write([_fields(path, found)])
    elif picture is None:
        _describe(path, found)


def _model(found: ModelData | Vocabulary, path: str, what: str) -> ModelData:
    if isinstance(found, Vocabulary):
        raise RnncliError(f"{path} is a vocabulary, and {what} needs a model.")
    return found


def _describe(path: str, found: ModelData | Vocabulary) -> None:
    if output.on_terminal():
        from rnncli.display import contents

        screen = output.screen()
        screen.print(
            contents.vocabulary(path, found)
            if isinstance(found, Vocabulary)
            else contents.model(path, found, screen.width)
        )
        return
    if isinstance(found, Vocabulary):
        facts = [("kind", "vocabulary"), *describe.coverage(found)]
    else:
        facts = describe.model(found) + [
            (name, str(size)) for name, size in found.shape.shapes.items()
        ]
    output.write("".join(output.to_tsv(fact) + "\n" for fact in facts))


def _fields(path: str, found: ModelData | Vocabulary) -> dict[str, Any]:
    if isinstance(found, Vocabulary):
        return {"kind": "vocabulary"} | build_vocab.fields(path, found) | found.tokenizer.settings
    return (
        _fields(path, found.vocabulary)
        | asdict(found.shape)
        | {
            "kind": "model",
            "task": found.task,
            "lines": found.lines,
            "labels": found.labels,
            "parameters": found.shape.parameters,
            "arrays": found.shape.shapes,
            "training": found.training,
            "history": [asdict(point) for point in found.history],
        }
    )
