from rnncli import api
from rnncli.cli import flags, output
from rnncli.store import atomic


@flags.command("export", "rnncli export", "rnncli export -m names.npz -o names.onnx")
@flags.model()
@flags.destination("model.onnx")
@flags.force()
@flags.as_json()
def command(path: str, target: str, force: bool, as_json: bool) -> None:
    """Write a language model as ONNX, to run without rnncli."""
    model = api.load(path)
    atomic.check_destination(target, [path])
    flags.note_kept(target, model.export(target, force=force))
    if as_json:
        sizes = {"size": model.data.config.outputs, "state_size": model.data.network().start.size}
        output.Rows(as_json).write([{"path": target} | sizes])
    else:
        output.say(f"Wrote {target}.")
