"""`rnncli build-vocab`: count the tokens of a corpus."""

from typing import Any

import click

from rnncli import display
from rnncli.cli import flags, output
from rnncli.display import describe
from rnncli.display.progress import TrainingDisplay
from rnncli.options import LABEL_OPTIONS, OutputOptions
from rnncli.train_options import TextOptions
from rnncli.training.job import build_vocab_file


@flags.command(
    "build-vocab",
    "rnncli build-vocab corpus.txt",
    "rnncli build-vocab novel.txt --level word --min-count 2",
    "rnncli train novel.txt --vocab vocab.npz",
    basics=("target", "level", "min_count", "max_size"),
)
@click.argument("files", nargs=-1, metavar="FILE...")
@flags.declared(TextOptions, but=LABEL_OPTIONS)
@flags.destination("vocab.npz", "Output")
@flags.output("force", "json", "header", "csv", group="Output")
def command(files: tuple[str, ...], target: str, style: OutputOptions, **given: Any) -> None:
    """Count the tokens in text files, and give each an index.

    train does this by itself. Build one first to look at it, or to share it among models.
    """
    sources = flags.sources(files, "rnncli build-vocab corpus.txt")
    with TrainingDisplay() as progress:
        vocabulary = build_vocab_file(
            sources, TextOptions.of(given), target, style.force, progress.show
        )
    row = describe.vocabulary_row(target, vocabulary)
    output.show_rows([row], style, lambda screen: display.tables.vocabulary(target, vocabulary))
    if not (style.json or output.draws(style)):
        output.notify(describe.as_text(describe.vocabulary_summary(vocabulary)))
