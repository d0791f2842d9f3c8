"""fastText: each line has a text, and a word such as `__label__sport` that gives its label."""

import re

from rnncli.reading.cleanup import clean_line
from rnncli.reading.label_lists import SEVERAL, split_at_prefixes
from rnncli.reading.record import Malformed, Parsed, Record
from rnncli.reading.record_file import RecordFile

LABEL = re.compile(r"(?<![^ \t\xa0\ufeff])__label__([^ \t\xa0]*)[ \t\xa0]*")
NOT_TEXT = re.compile(rf"^[ \t\xa0\ufeff]+|{LABEL.pattern}")


class FastTextFile(RecordFile):
    title = "fastText"
    tasks = "lm", "classify"

    def parse(self) -> Parsed:
        self.chosen, wants_label = "the label after __label__", self.wanted.task == "classify"
        wants_one = wants_label and not self.wanted.multi_label
        for number, raw in self.stream.lines():
            line = clean_line(raw)
            found = (label for word in LABEL.findall(line) for label in split_at_prefixes(word))
            labels, given = list(dict.fromkeys(found)), NOT_TEXT.sub("", raw.rstrip("\r\n"))
            if not line:
                yield raw
            elif wants_one and len(labels) > 1:
                yield Malformed(number, f"several labels on a line. {SEVERAL}")
            elif wants_one and not labels:
                yield Malformed(number, "expected a label, such as __label__sport.")
            else:
                record = Record(self.name, number, raw, given, clean_line(given))
                yield record._replace(labels=labels) if wants_label else record

    def place_in_raw(self, record: Record, offset: int) -> int:
        for match in NOT_TEXT.finditer(record.raw.rstrip("\r\n")):
            if match.start() <= offset:
                offset += len(match[0])
        return offset


FORMAT = FastTextFile


def has_label(line: str) -> bool:
    """Whether any word of a line is a label."""
    return any(LABEL.findall(line))
