"""`rnncli export`: write a model as ONNX, or its input vectors as text."""

from rnncli import api
from rnncli.cli import flags, output
from rnncli.display import rows
from rnncli.options import DEFAULT_ONNX_PATH


@flags.command(
    "export",
    "rnncli export",
    "rnncli export -m names.npz -o names.onnx",
    "rnncli export -m words.npz -o words.vec",
)
@flags.model()
@flags.destination(DEFAULT_ONNX_PATH)
@flags.force()
@flags.as_json()
def command(path: str, target: str, force: bool, as_json: bool) -> None:
    """Write a language model as ONNX, or a model's vectors.

    If the output's name ends in .vec, write each token's input vector instead, in word2vec's text
    format.
    """
    model = api.load(path)
    api.check_destination(target, [path])
    output.notify_kept(target, model.export(target, force=force))
    if as_json:
        output.RowWriter(as_json).write([rows.exported(target, model.data)])
    else:
        output.notify(f"Wrote {target}.")
