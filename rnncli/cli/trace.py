"""`rnncli trace`: show the forward and the backward pass over a short text."""

import math

import click
import numpy as np

from rnncli import display
from rnncli.cli import flags, output
from rnncli.options import OutputOptions
from rnncli.serialize import Row
from rnncli.store import atomic
from rnncli.store.npz import load_model
from rnncli.trace import Trace, labels_in
from rnncli.trace import trace as run_trace


@flags.command(
    "trace",
    'rnncli trace "韓信將兵"',
    'rnncli trace "他說「好」就走了" --unit 5',
    'rnncli trace "hello" --save trace.npz',
    'rnncli trace "韓信將兵" -m tagger.npz --labels "B-PER I-PER O O"',
    basics=("path", "unit", "save"),
)
@click.argument("text", type=flags.TEXT)
@flags.model()
@flags.option(
    "--unit",
    type=int,
    metavar="N",
    help="Show only the numbers of this hidden unit at each step. The first unit is 0.",
)
@flags.option(
    "--save", metavar="FILE", help="Save the states, the gates and the gradients in a .npz file."
)
@flags.option(
    "--labels",
    type=flags.TEXT,
    help="The right labels for TEXT, if the model is a tagger or a classifier.",
    shown="the model's own answers",
)
@flags.output("force", "json", "header", "csv")
def command(
    text: str,
    path: str,
    unit: int | None,
    save: str | None,
    labels: str | None,
    style: OutputOptions,
) -> None:
    """Show the forward and backward pass over TEXT, step by step.

    The forward pass reads one token at each step and makes a prediction. For an LSTM or a GRU, you
    also see the gates, which decide what the network remembers. The backward pass shows how much
    of the gradient reaches each earlier step. The model is not changed.
    """
    model = load_model(path)
    if save is not None:
        atomic.check_destination(save, [path])
    trace = run_trace(model, text, labels_in(model, labels) if labels else [], output.notify)
    if unit is not None:
        trace.unit(unit)  # refuse a unit that does not exist, before anything is saved
    if save is not None:
        kept = atomic.write(save, lambda file: np.savez(file, **trace.arrays), style.force)  # type: ignore[arg-type]
        output.notify_kept(save, kept)
    rows = [_whole_trace(trace, unit)] if style.json else _trace_steps(trace, unit)
    output.show_rows(
        rows, style, lambda screen: display.unrolled.trace_tables(trace, model, screen.width, unit)
    )


def _trace_steps(trace: Trace, unit: int | None = None) -> list[Row]:
    """Return a row for each time step of a trace. It ends with the numbers of `unit`, if any."""
    unit_values = {} if unit is None else trace.unit(unit)
    return [
        {
            "t": t + 1,
            "x": x,
            "y": y,
            "probability": None if y is None else math.exp(-trace.losses[t]),
            "loss": float(trace.losses[t]),
            "gradient": float(trace.gradient[t]),
            "last_gradient": float(trace.last_gradient[t]),
            "state_gradient": float(trace.state_gradient[t]),
            "last_state_gradient": float(trace.last_state_gradient[t]),
            **{name: float(values[t]) for name, values in unit_values.items()},
        }
        for t, (x, y) in enumerate(zip(trace.inputs, trace.targets, strict=True))
    ]


def _whole_trace(trace: Trace, unit: int | None = None) -> Row:
    """Return a trace as one object: its loss, its steps, and the norm of each gradient."""
    norms = {name: float(np.linalg.norm(grad)) for name, grad in trace.grads.items()}
    return {
        "loss": float(trace.losses.sum()),
        "steps": _trace_steps(trace, unit),
        "gradients": norms,
    }
