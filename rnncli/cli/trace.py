"""`rnncli trace`: show the forward and the backward pass over a short text."""

import click

from rnncli import api
from rnncli.cli import flags, output
from rnncli.display import rows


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
        api.check_destination(save, [path])
    trace = model.trace(text, labels or ())
    if trace.warning:
        output.notify(trace.warning)
    if save is not None:
        output.notify_kept(save, api.save_trace(trace, save, force))
    if output.draws(as_json):
        from rnncli.display.unrolled import trace_tables

        screen = output.screen()
        screen.print(trace_tables(trace, model.data, screen.width))
    elif as_json:
        output.RowWriter(as_json).write([rows.whole_trace(trace)])
    else:
        output.RowWriter(as_json, header).write(rows.trace_steps(trace))
