"""A sentence on each line, with a slash between each word and its tag: `The/DT dog/NN`."""

import re

from rnncli import limits
from rnncli.errors import RnncliError, short
from rnncli.reading.cleanup import clean_line
from rnncli.reading.record import Malformed, Parsed, Record, Wanted, joined
from rnncli.reading.record_file import RecordFile
from rnncli.reading.stream import Stream

ITEM = re.compile("[^ \t]+")
TAGGED_WORD = re.compile("(.+)/([^/]+)")


class SlashFile(RecordFile):
    title = "word/TAG text"
    tasks = "lm", "tag"
    is_editable = False

    def parse(self) -> Parsed:
        self.chosen = "each tag after its word's last slash"
        for number, raw in self.stream.lines(limits.LINE):
            items = ITEM.findall(clean_line(raw))
            yield self._record(number, raw, items) if items else raw

    def _record(self, line: int, raw: str, items: list[str]) -> Record | Malformed:
        tokens, tags = [], []
        for item in items:
            if not (pair := TAGGED_WORD.fullmatch(item)):
                return Malformed(line, f"expected a word, a slash and a tag, not {short(item)}.")
            tokens.append(pair[1])
            tags.append(pair[2])
        text = joined(tokens)
        record = Record(self.name, line, raw, text, text)
        return record._replace(labels=tags, tokens=tokens, token_lines=[line] * len(tokens))


FORMAT = SlashFile


def refuse_slash_text(stream: Stream, wanted: Wanted) -> None:
    """Refuse to take word/TAG text for columns, unless the user has said that it has columns.

    A column of tags may have slashes too, so most lines must both start and end with a tagged word.
    """
    if wanted.format or wanted.text or wanted.label:
        return
    rows = [items for items in map(ITEM.findall, stream.head()) if len(items) > 1]
    tagged = [row for row in rows if all(map(TAGGED_WORD.fullmatch, (row[0], row[-1])))]
    if 2 * len(tagged) > len(rows):
        raise RnncliError(
            f"{stream.source} looks like word/TAG text, as in {short(' '.join(tagged[0]))}. "
            "To read it so, add --format slash. If it really has columns, add --format conll."
        )
