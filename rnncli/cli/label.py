from typing import Any

import click

from rnncli import api, keys
from rnncli.cli import flags, output
from rnncli.inference.tagging import Classified, Labeller, Tagged
from rnncli.options import TextOptions
from rnncli.text.records import read_records


@flags.command(
    "label",
    "rnncli label sentences.txt -m tagger.npz",
    'echo "韓信將兵，多多益善。" | rnncli label --json',
)
@click.argument("files", nargs=-1, metavar="[FILE]...")
@flags.model()
@flags.option("--text", type=flags.TEXT, help="Label this, in place of files.")
@flags.declared(TextOptions, "encoding", group="Options")
@flags.as_json()
def command(
    files: tuple[str, ...], path: str, text: str | None, encoding: str | None, as_json: bool
) -> None:
    """Tag or classify raw text, one sentence a line."""
    labeller, warned = Labeller(api.load(path).data), False
    for source in flags.sources(files, encoding, 'rnncli label --text "韓信將兵"', text):
        for records in read_records(source):
            answers = labeller.label(records)
            if not warned and any(map(labeller.needs_spaces, answers)):
                output.say(
                    "This tagger was trained on words, so Chinese needs spaces between its words."
                )
                warned = True
            if as_json:
                output.Rows(as_json).write(map(_as_json, answers))
            elif output.on_terminal():
                from rnncli.display.scores import labelled

                lines = (
                    labelled(answer, labeller.model.labels, labeller.bio) for answer in answers
                )
                output.screen().print(*lines, sep="\n")
            else:
                output.write("".join(map(_as_tsv, answers)))


def _as_json(answer: Tagged | Classified) -> dict[str, Any]:
    if isinstance(answer, Classified):
        return keys.pick(answer, keys.CLASSIFIED)
    entities = [keys.pick(entity, keys.ENTITY) for entity in answer.entities]
    return keys.pick(answer, keys.TAGGED) | {"entities": entities}


def _as_tsv(answer: Tagged | Classified) -> str:
    if isinstance(answer, Classified):
        return output.to_tsv([answer.label, answer.probability, answer.text]) + "\n"
    rows = zip(answer.tokens, answer.tags, strict=True)
    return "".join(output.to_tsv(row) + "\n" for row in rows) + "\n"
