"""fastText: each line has a text, and a word such as `__label__sport` that gives its label."""

import re

from rnncli.reading.cleanup import clean_line
from rnncli.reading.record import Malformed, Parsed, Record
from rnncli.reading.record_file import RecordFile

LABEL = re.compile(r"(?<![^ \t])__label__([^ \t]*)[ \t]*")


class FastTextFile(RecordFile):
    title = "fastText"
    tasks = "lm", "classify"

    def parse(self) -> Parsed:
        self.chosen, wants_label = "the label after __label__", self.wanted.task == "classify"
        for number, raw in self.stream.lines():
            line = clean_line(raw)
            labels, text = LABEL.findall(line), LABEL.sub("", line).strip(" \t")
            if not line:
                yield None
            elif wants_label and len(labels) > 1:
                problem = "several labels on a line. rnncli learns one label for a text."
                yield Malformed(number, problem)
            elif wants_label and not any(labels):
                yield Malformed(number, "expected a label, such as __label__sport.")
            else:
                yield Record(self.name, number, raw, text, labels=labels if wants_label else [])


FORMAT = FastTextFile
