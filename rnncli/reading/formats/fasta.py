"""FASTA: a line such as `>id note` opens each sequence, which may be wrapped over many lines."""

import re

from rnncli import limits
from rnncli.errors import UsageError
from rnncli.reading.cleanup import clean_line, universal_newlines
from rnncli.reading.record import Malformed, Parsed, Record
from rnncli.reading.record_file import RecordFile
from rnncli.reading.stream import Stream

USUAL_OPENING = re.compile(r"\s*>.*\n\s*([A-Z*-]{2,}|[acgtun]{2,}|[A-Za-z*-]{30,})[ \t]*$", re.M)


class FastaFile(RecordFile):
    title = "FASTA"
    suffixes = ".fasta", ".fa", ".fna", ".faa"
    tasks = ("lm",)
    is_editable = False

    def parse(self) -> Parsed:
        if self.wanted.text:
            raise UsageError(f"{self.source} has no fields. Give --format fasta, and no --field.")
        self.chosen = "the lines of each sequence joined"
        start, lines, size = 0, list[str](), 0  # of the record that is being read
        for number, raw in self.stream.lines():
            letters = _letters(raw)
            if letters.startswith(">"):
                if lines:
                    yield self._record(start, lines)
                start, lines, size = number, [raw], 0
            elif not lines:
                yield Malformed(number, "expected a line such as >id first.") if letters else raw
            elif size <= limits.RECORD:  # a longer sequence is refused, so the rest is not kept
                lines.append(raw)
                size += len(letters)
            if not self.stream.more_has_arrived:
                yield ""
        if lines:
            yield self._record(start, lines)

    def _record(self, start: int, lines: list[str]) -> Record | Malformed:
        sequence = "".join(map(_letters, lines[1:]))
        if ">" in sequence:
            return Malformed(start, "this sequence has a > in it. Start a new line at each >.")
        names = clean_line(lines[0]).partition(">")[2].split()
        return Record(self.name, start, "".join(lines), sequence, sequence, "".join(names[:1]))


FORMAT = FastaFile


def advice_on_fasta(stream: Stream) -> str:
    """A notice to follow the name of a file that is read as plain text, if it looks like FASTA."""
    if not USUAL_OPENING.match(universal_newlines(stream.opening)):
        return ""
    return (
        "is read as plain text, but it looks like FASTA. "
        "To read just its sequences, add --format fasta."
    )


def _letters(raw: str) -> str:
    """A line without its white space. One that starts with a semicolon is only a comment."""
    letters = "".join(clean_line(raw).split())
    return "" if letters.startswith(";") else letters
