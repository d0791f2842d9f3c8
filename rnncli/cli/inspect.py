from pathlib import Path
from typing import Any

import click

from rnncli import keys
from rnncli.api import Model
from rnncli.cli import build_vocab, flags, output
from rnncli.display import describe, plot
from rnncli.errors import RnncliError, UsageError
from rnncli.model_data import ModelData
from rnncli.store import atomic
from rnncli.store.npz import load_any
from rnncli.text.vocabulary import Vocabulary


@flags.command(
    "inspect",
    "rnncli inspect",
    "rnncli inspect vocab.npz --tokens | head",
    "rnncli inspect --similar 王",
    "rnncli inspect --plot loss.png",
)
@click.argument("file", required=False)
@flags.model()
@flags.switch("--tokens", help="List every token, with its index and count.")
@flags.option(
    "--similar",
    metavar="TOKEN",
    type=flags.TEXT,
    help="List the nearest tokens in the input weights.",
)
@flags.option("--plot", "picture", metavar="FILE", help="Draw the loss curves as a .png or .svg.")
@flags.force()
@flags.as_json()
@flags.header()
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
    flags.exclusive({"tokens": tokens, "similar": similar}, "tokens", "similar")
    kind = Path(picture or "").suffix[1:].lower()
    if picture is not None and kind not in plot.FORMATS:
        raise UsageError("--plot must name a .png or an .svg file.")
    path = file or path
    found, rows = load_any(path), output.Rows(as_json, header)
    drawn = output.on_terminal() and not as_json
    if picture is not None:
        history = _model(found, path, "--plot").history
        atomic.check_destination(picture, [path])
        image = plot.loss_plot(history, Path(path).name, kind, output.say)
        flags.save(picture, lambda file: file.write(image), force)
        output.say(f"Wrote {picture}.")

    if tokens:
        _tokens(found if isinstance(found, Vocabulary) else found.vocabulary, rows, drawn)
    elif similar is not None:
        _similar(_model(found, path, "--similar"), similar, rows, drawn)
    elif as_json:
        rows.write([_fields(path, found)])
    elif picture is None and drawn:
        _draw(path, found)
    elif picture is None:
        rows.write({"name": name, "value": value} for name, value in _facts(found))


def _model(found: ModelData | Vocabulary, path: str, what: str) -> ModelData:
    if isinstance(found, Vocabulary):
        raise RnncliError(f"{path} is a vocabulary, and {what} needs a model.")
    return found


def _tokens(vocabulary: Vocabulary, rows: output.Rows, drawn: bool) -> None:
    if drawn:
        from rnncli.display import contents

        output.write("".join(contents.tokens(vocabulary)))
    else:
        counts = enumerate(vocabulary.counts.tolist())
        rows.write({"index": n, "token": vocabulary.shown(n), "count": c} for n, c in counts)


def _similar(model: ModelData, token: str, rows: output.Rows, drawn: bool) -> None:
    nearest = Model(model).similar(token)
    if drawn:
        from rnncli.display import contents

        output.screen().print(contents.similar(token, nearest))
    else:
        rows.write({"token": other, "similarity": cosine} for other, cosine in nearest)


def _draw(path: str, found: ModelData | Vocabulary) -> None:
    from rnncli.display import contents

    screen = output.screen()
    if isinstance(found, Vocabulary):
        screen.print(contents.vocabulary(path, found))
    else:
        screen.print(contents.model(path, found, screen.width))


def _facts(found: ModelData | Vocabulary) -> describe.Facts:
    if isinstance(found, Vocabulary):
        return [("kind", "vocabulary"), *describe.coverage(found)]
    arrays = [(name, describe.size(shape)) for name, shape in found.config.shapes.items()]
    return describe.model(found) + arrays


def _fields(path: str, found: ModelData | Vocabulary) -> dict[str, Any]:
    if isinstance(found, Vocabulary):
        return {"kind": "vocabulary"} | build_vocab.fields(path, found) | found.tokenizer.settings
    return (
        _fields(path, found.vocabulary)
        | keys.pick(found.config, keys.CONFIG)
        | {
            "kind": "model",
            "task": found.task,
            "lines": found.lines,
            "labels": found.labels,
            "parameters": found.config.parameters,
            "arrays": found.config.shapes,
            "training": found.training,
            "history": [keys.pick(point, keys.POINT) for point in found.history],
        }
    )
