from typing import Any

import click

from rnncli import api
from rnncli.cli import flags, output, progress
from rnncli.display import describe
from rnncli.display.escape import visible
from rnncli.options import TextOptions
from rnncli.text.tokenizers import UNK
from rnncli.text.vocabulary import Vocabulary


@flags.command(
    "build-vocab",
    "rnncli build-vocab corpus.txt",
    "rnncli build-vocab novel.txt --level word --min-count 2",
    "rnncli train novel.txt --vocab vocab.npz",
)
@click.argument("files", nargs=-1, metavar="FILE...")
@flags.declared(TextOptions)
@flags.destination("vocab.npz", "Output")
@flags.force("Output")
@flags.as_json("Output")
@flags.header("Output")
def command(
    files: tuple[str, ...], target: str, force: bool, as_json: bool, header: bool, **given: Any
) -> None:
    """Count the tokens in text files, and give each an index.

    train does this by itself. Build one first to look at it, or to share it among models.
    """
    sources = flags.sources(files, given["encoding"], "rnncli build-vocab corpus.txt")
    with progress.shown() as show:
        vocabulary = api.build_vocab(sources, output=target, force=force, on_event=show, **given)
    if output.on_terminal() and not as_json:
        from rnncli.display import contents

        output.screen().print(contents.vocabulary(target, vocabulary))
        return
    output.Rows(as_json, header).write([fields(target, vocabulary)])
    if not as_json:
        common = " ".join(visible(vocabulary.shown(n)) for n in vocabulary.commonest())
        for name, value in [*describe.coverage(vocabulary), ("commonest", common)]:
            output.say(f"{name:10}{value}")


def fields(path: str, vocabulary: Vocabulary) -> dict[str, Any]:
    return {
        "path": path,
        "level": vocabulary.tokenizer.level,
        "size": len(vocabulary),
        "tokens": int(vocabulary.counts.sum()),
        "unknown": int(vocabulary.counts[UNK]),
    }
