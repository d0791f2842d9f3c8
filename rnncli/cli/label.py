"""`rnncli label`: tag or classify raw text."""

import click

from rnncli import api
from rnncli.cli import flags, output
from rnncli.display import rows
from rnncli.options import EvalOptions


@flags.command(
    "label",
    "rnncli label sentences.txt -m tagger.npz",
    'echo "韓信將兵，多多益善。" | rnncli label --json',
)
@click.argument("files", nargs=-1, metavar="[FILE]...")
@flags.model()
@flags.option("--text", type=flags.TEXT, help="Label this, in place of files.")
@flags.declared(EvalOptions, "encoding", "threads", group="Options")
@flags.as_json()
def command(
    files: tuple[str, ...],
    path: str,
    text: str | None,
    encoding: str | None,
    threads: int | None,
    as_json: bool,
) -> None:
    """Tag or classify raw text, one sentence a line."""
    model = api.load(path)
    model.require_labeller()  # the wrong model is reported before any fault in the input
    sources = flags.sources(files, encoding, 'rnncli label --text "韓信將兵"', text)
    for answers, spans in model.label_stream(sources, threads=threads, warn=output.notify):
        if as_json:
            output.RowWriter(as_json).write(map(rows.answer, answers))
        elif output.on_terminal():
            from rnncli.display import tables

            lines = [tables.labelled(answer, model.data.labels, spans) for answer in answers]
            output.screen().print(*lines, sep="\n")
        else:
            output.write("".join(map(rows.answer_tsv, answers)))
