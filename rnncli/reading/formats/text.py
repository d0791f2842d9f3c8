"""Plain text: each line is a record, even a blank one."""

import re

from rnncli import limits
from rnncli.reading.cleanup import clean_line
from rnncli.reading.offsets import IGNORED
from rnncli.reading.record import Parsed, Record
from rnncli.reading.record_file import RecordFile

SPACES = "[ \t\xa0]+"


class TextFile(RecordFile):
    tasks = ("lm",)

    def parse(self) -> Parsed:
        for number, raw in self.stream.lines(limits.LINE):
            key, given = None, raw.rstrip("\r\n")
            if self.wanted.ids:
                key, given = [*re.split(SPACES, given.lstrip(IGNORED), maxsplit=1), ""][:2]
                key = clean_line(key)
            yield Record(self.name, number, raw, given, clean_line(given), key)


FORMAT = TextFile
