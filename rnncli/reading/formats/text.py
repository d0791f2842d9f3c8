"""Plain text: each line is a record, even a blank one."""

import re

from rnncli import limits
from rnncli.reading.cleanup import clean_line
from rnncli.reading.record import Parsed, Record
from rnncli.reading.record_file import RecordFile


class TextFile(RecordFile):
    tasks = ("lm",)

    def parse(self) -> Parsed:
        for number, raw in self.stream.lines(limits.LINE):
            key, text = None, clean_line(raw)
            if self.wanted.ids:
                key, text = [*re.split("[ \t]+", text.lstrip(" \t"), maxsplit=1), ""][:2]
            yield Record(self.name, number, raw, text, key)


FORMAT = TextFile
