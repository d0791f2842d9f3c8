"""`rnncli export`: write a model as ONNX, or its input vectors as text."""

from rnncli.cli import flags, output
from rnncli.model_data import ModelData
from rnncli.options import DEFAULT_ONNX_PATH, OutputOptions
from rnncli.serialize import Row
from rnncli.store import atomic
from rnncli.store.export import export_model
from rnncli.store.npz import load_model
from rnncli.store.word2vec import is_vectors_path


@flags.command(
    "export",
    "rnncli export",
    "rnncli export -m names.npz -o names.onnx",
    "rnncli export -m words.npz -o words.vec",
)
@flags.model()
@flags.destination(DEFAULT_ONNX_PATH)
@flags.output("force", "json")
def command(path: str, target: str, style: OutputOptions) -> None:
    """Write a language model as ONNX, or a model's vectors.

    If the output's name ends in .vec, write each token's input vector instead, in word2vec's text
    format.
    """
    model = load_model(path)
    atomic.check_destination(target, [path])
    output.notify_kept(target, export_model(model, target, style.force))
    if style.json:
        output.RowWriter(style).write([_sizes(target, model)])
    else:
        output.notify(f"Wrote {target}.")


def _sizes(path: str, model: ModelData) -> Row:
    """Return the sizes that a program needs in order to use the graph or the vectors at `path`."""
    if is_vectors_path(path):
        size, dimensions = model.input_vectors.shape
        return {"path": path, "size": size, "dimensions": dimensions}
    config = model.config
    state_size = config.layers * config.state_size + config.recent_tokens
    return {"path": path, "size": config.outputs, "state_size": state_size}
