"""`rnncli trace`: show the forward and the backward pass over a short text."""

import click

from rnncli import api
from rnncli.cli import flags, output
from rnncli.display import rows


@flags.command(
    "trace",
    'rnncli trace "韓信將兵"',
    'rnncli trace "他說「好」就走了" --unit 5',
    'rnncli trace "hello" --save trace.npz',
    'rnncli trace "韓信將兵" -m tagger.npz --labels "B-PER I-PER O O"',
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
@flags.force()
@flags.as_json()
@flags.header()
def command(
    text: str,
    path: str,
    unit: int | None,
    save: str | None,
    labels: str | None,
    force: bool,
    as_json: bool,
    header: bool,
) -> None:
    """Show the forward and backward pass over TEXT, step by step.

    The forward pass reads one token at each step and makes a prediction. For an LSTM or a GRU, you
    also see the gates, which decide what the network remembers. The backward pass shows how much
    of the gradient reaches each earlier step. The model is not changed.
    """
    model = api.load(path)
    if save is not None:
        api.check_destination(save, [path])
    trace = model.trace(text, labels or ())
    if unit is not None:
        trace.unit(unit)  # refuse a unit that does not exist, before anything is saved
    if trace.warning:
        output.notify(trace.warning)
    if save is not None:
        output.notify_kept(save, api.save_trace(trace, save, force))
    if output.draws(as_json):
        from rnncli.display.unrolled import trace_tables

        screen = output.screen()
        screen.print(trace_tables(trace, model.data, screen.width, unit))
    elif as_json:
        output.RowWriter(as_json).write([rows.whole_trace(trace, unit)])
    else:
        output.RowWriter(as_json, header).write(rows.trace_steps(trace, unit))
