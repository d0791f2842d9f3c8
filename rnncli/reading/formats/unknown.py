"""A file that should hold records, but has no sign of any format."""

from rnncli.errors import RnncliError, short
from rnncli.reading.cleanup import clean_line
from rnncli.reading.record import Malformed, Parsed
from rnncli.reading.record_file import RecordFile

ADVICE = {
    "lm": "--field picks a key or a column. If the file has those, give its --format, such as csv "
    "or tsv. Spaces do not separate columns. To read whole lines, leave out --field.",
    "classify": "A classifier needs a label for each text. Put a label and a tab before each "
    "text, or give the file's --format, such as csv.",
}


class UnknownFile(RecordFile):
    def parse(self) -> Parsed:
        for number, raw in self.stream.lines():
            if not (line := clean_line(raw)):
                yield raw
                continue
            problem = f"the format of {short(line)} is not clear. {ADVICE[self.wanted.task]}"
            if not self._skip_bad:  # that flag would skip every line, so it is not suggested
                raise RnncliError(f"{self.source}, line {number}: {problem} {self.hint}".rstrip())
            yield Malformed(number, problem)


FORMAT = UnknownFile
