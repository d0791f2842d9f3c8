"""`rnncli export`: write a model as ONNX or in int8, or its input vectors as text."""

import os

from rnncli.cli import flags, output
from rnncli.display import describe
from rnncli.model_data import ModelData
from rnncli.options import DEFAULT_ONNX_PATH, OutputOptions
from rnncli.serialize import Row
from rnncli.store import atomic
from rnncli.store.export import export_model, known_suffix
from rnncli.store.npz import load_model


@flags.command(
    "export",
    "rnncli export",
    "rnncli export -m names.npz -o names.onnx",
    "rnncli export -o small.npz",
    "rnncli export -m names.npz -o names.html",
    "rnncli export -m words.npz -o words.vec",
    basics=("path", "target"),
)
@flags.model()
@flags.destination(DEFAULT_ONNX_PATH)
@flags.option(
    "--by-heart", is_flag=True, help="Write a page even if the model learnt its text by heart."
)
@flags.output("force", "json")
def command(path: str, target: str, by_heart: bool, style: OutputOptions) -> None:
    """Write a model as ONNX, as a smaller file, as vectors or as a web page.

    The end of the output's name chooses the format. With .onnx you get a language model as an ONNX
    graph. With .npz you get a smaller copy of any model, whose weights are 8-bit integers (int8).
    With .vec or .vec.gz you get each token's input vector, in word2vec's text format. With .html
    you get a page that runs a character language model in any browser, offline.
    """
    suffix, model = known_suffix(target), load_model(path)
    atomic.check_destination(target, [path])
    output.notify_kept(target, export_model(model, target, style.force, by_heart))
    if style.json:
        output.show_rows([{"path": target} | _sizes(model, path, target)], style)
    elif suffix == ".npz":
        before, after = (describe.file_size(os.path.getsize(name)) for name in (path, target))
        output.notify(f"Wrote {target} in int8. It takes {after}, and {path} takes {before}.")
    else:
        output.notify(f"Wrote {target}.")


def _sizes(model: ModelData, path: str, target: str) -> Row:
    """Return the sizes that a program needs to know about what was written to `target`."""
    config, suffix = model.config, known_suffix(target)
    if suffix in (".npz", ".html", ".htm"):
        return {"bytes": os.path.getsize(target), "original_bytes": os.path.getsize(path)}
    if suffix in (".vec", ".vec.gz"):
        size, dimensions = model.input_vectors.shape
        return {"size": size, "dimensions": dimensions}
    state_size = config.layers * config.state_size + config.recent_tokens
    return {"size": config.outputs, "state_size": state_size}
