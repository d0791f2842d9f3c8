import math
from typing import Any

import click
import numpy as np

from rnncli import api
from rnncli.cli import flags, output
from rnncli.inference.trace import Trace
from rnncli.store import atomic


@flags.command(
    "trace",
    'rnncli trace "韓信將兵"',
    'rnncli trace "hello" --save trace.npz',
    'rnncli trace "韓信將兵" -m tagger.npz --labels "B-PER I-PER O O"',
)
@click.argument("text", type=flags.TEXT)
@flags.model()
@flags.option("--save", metavar="FILE", help="Keep the arrays in a .npz, to check your own BPTT.")
@flags.option(
    "--labels",
    type=flags.TEXT,
    help="A tagger's or classifier's targets.",
    shown="its own answers",
)
@flags.force()
@flags.as_json()
@flags.header()
def command(
    text: str,
    path: str,
    save: str | None,
    labels: str | None,
    force: bool,
    as_json: bool,
    header: bool,
) -> None:
    """Show the forward and backward pass over TEXT, step by step."""
    model = api.load(path)
    if save is not None:
        atomic.check_destination(save, [path])
    trace = model.trace(text, labels or ())
    if trace.warning:
        output.say(trace.warning)
    if save is not None:
        flags.save(save, lambda file: np.savez(file, **trace.arrays), force)  # type: ignore[arg-type]
    if output.on_terminal() and not as_json:
        from rnncli.display.trace import show

        output.screen().print(show(trace, model.data, output.screen().width))
    elif as_json:
        norms = {name: float(np.linalg.norm(grad)) for name, grad in trace.grads.items()}
        whole = {"loss": float(trace.losses.sum()), "steps": _steps(trace), "gradients": norms}
        output.Rows(as_json).write([whole])
    else:
        output.Rows(as_json, header).write(_steps(trace))


def _steps(trace: Trace) -> list[dict[str, Any]]:
    return [
        {
            "t": t + 1,
            "x": x,
            "y": y,
            "probability": None if y is None else math.exp(-trace.losses[t]),
            "loss": float(trace.losses[t]),
            "gradient": float(trace.gradient[t]),
            "last_gradient": float(trace.last_gradient[t]),
        }
        for t, (x, y) in enumerate(zip(trace.inputs, trace.targets, strict=True))
    ]
