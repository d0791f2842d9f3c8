"""`rnncli label`: tag or classify raw text."""

from functools import partial
from typing import Any

import click

from rnncli import display
from rnncli.cli import flags, output
from rnncli.cli.shards import Outputs, recipe_of
from rnncli.formats.inputs import Inputs
from rnncli.labelling.labeller import Labeller, LabelOptions
from rnncli.labelling.rows import label_files
from rnncli.options import LABEL_OPTIONS, OutputOptions
from rnncli.store import atomic
from rnncli.store.npz import load_model


@flags.command(
    "label",
    "rnncli label sentences.txt -m tagger.npz",
    "rnncli label reviews.csv --field text > labelled.csv",
    'rnncli label --text "not bad at all" --explain --top-k 3',
    'echo "韓信將兵，多多益善。" | rnncli label --json',
    basics=("path", "text", "field", "json"),
)
@click.argument("files", nargs=-1, metavar="[FILE]...")
@flags.model("Input")
@flags.option("--text", type=flags.TEXT, help="Label this text instead of files.", group="Input")
@flags.declared(
    LabelOptions, but=tuple(name for name in LABEL_OPTIONS if name != "sentence_column")
)
@flags.results()
@flags.output("json", "header", "csv", "force")
def command(
    files: tuple[str, ...],
    path: str,
    text: str | None,
    target: str | None,
    style: OutputOptions,
    **given: Any,
) -> None:
    """Tag or classify raw text, one sentence a line.

    Each record of JSON or CSV is written back with its answer added.
    With --sentence-column, each row of a table is one word, and gets that word's tag.
    """
    options = LabelOptions.of(given)
    labeller = Labeller(load_model(path), options)
    inputs = Inputs(
        flags.sources(files, 'rnncli label --text "韓信將兵"', text),
        options,
        output.notify,
        output.status.show_share,
    )
    atomic.check_standard_output(inputs.paths)
    if target is not None:
        job, recipe = (
            partial(label_files, labeller, style=style),
            recipe_of([labeller.model], options, style),
        )
        Outputs(inputs, target, None, style).write(job, recipe)
        return
    results = label_files(labeller, inputs, style, nested=output.draws(style))
    output.show(results, style, lambda screen, rows: display.labels.answers(screen, rows, labeller))
