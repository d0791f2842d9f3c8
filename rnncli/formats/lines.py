"""The formats that have no keys or columns: plain text, fastText, FASTA, and whole files."""

import os
import re
from collections.abc import Iterator

from rnncli import limits
from rnncli.formats.cleanup import IGNORED, clean_line
from rnncli.formats.records import NO_FIELDS, Record, RecordFile

LABEL = re.compile(r"(?<![^ \t\xa0\ufeff])__label__([^ \t\xa0]*)[ \t\xa0]*")
AROUND_TEXT = re.compile(rf"^[ \t\xa0\ufeff]+|{LABEL.pattern}")


class TextFile(RecordFile):
    """Each line is a record, even a blank one."""

    is_plain = True

    def parse(self) -> Iterator[Record]:
        for number, raw in enumerate(self.stream.lines(limits.LINE), 1):
            yield Record(raw, {"text": raw.rstrip("\r\n")}, number)


class IdsFile(RecordFile):
    """Each line has an id, and then its text."""

    has_ids = True

    def parse(self) -> Iterator[Record]:
        for number, raw in enumerate(self.stream.lines(limits.LINE), 1):
            name, *text = re.split("[ \t\xa0]+", raw.rstrip("\r\n").lstrip(IGNORED), maxsplit=1)
            yield Record(raw, {"id": clean_line(name), "text": "".join(text)}, number)


class FastTextFile(RecordFile):
    """Each line has a text, and words such as `__label__sport` that give its labels."""

    title = "fastText"

    def parse(self) -> Iterator[Record]:
        for number, raw in enumerate(self.stream.lines(), 1):
            line = raw.rstrip("\r\n")
            labels = " ".join(f"__label__{name}" for name in LABEL.findall(line))
            fields = {"text": AROUND_TEXT.sub("", line), "label": labels}
            yield Record(raw, fields if clean_line(line) else NO_FIELDS, number)

    @staticmethod
    def place_in_line(line: str, offset: int) -> int:
        """Where a character of the text is in its line."""
        for match in AROUND_TEXT.finditer(line):
            if match.start() <= offset:
                offset += len(match[0])
        return offset


class FastaFile(RecordFile):
    """A line such as `>id note` opens each sequence, which may be wrapped over many lines."""

    title, has_ids = "FASTA", True

    def parse(self) -> Iterator[Record]:
        start, lines, size = 0, list[str](), 0  # of the record that is being read
        for number, raw in enumerate(self.stream.lines(), 1):
            letters = _letters(raw)
            if letters.startswith(">"):
                if lines:
                    yield self._record(start, lines)
                start, lines, size = number, [raw], 0
            elif not lines:
                problem = "expected a line such as >id first."
                yield self.skip(number, problem) if letters else Record(raw, NO_FIELDS, number)
            elif size <= limits.RECORD:  # a longer sequence is refused, so the rest is not kept
                lines.append(raw)
                size += len(letters)
        if lines:
            yield self._record(start, lines)

    def _record(self, start: int, lines: list[str]) -> Record:
        sequence = "".join(map(_letters, lines[1:]))
        if len(sequence) > limits.RECORD:
            return self.skip(start, f"a sequence of over {limits.RECORD:,} letters. Break it up.")
        if ">" in sequence:
            return self.skip(start, "this sequence has a > in it. Start a new line at each >.")
        names = clean_line(lines[0]).partition(">")[2].split()
        return Record("".join(lines), {"id": "".join(names[:1]), "text": sequence}, start)


def _letters(raw: str) -> str:
    """A line without its white space. One that starts with a semicolon is only a comment."""
    letters = "".join(clean_line(raw).split())
    return "" if letters.startswith(";") else letters


class WholeFile(RecordFile):
    """The file is one record. Its path is its id, and is also what a filter writes."""

    title, has_ids = "files in folders", True
    hint = "A file's label is the name of its folder, so one that lies beside folders has no label."

    @property
    def has_bom(self) -> bool:
        return False

    def parse(self) -> Iterator[Record]:
        text, path = "", _as_text(self.name)
        for chunk in self.stream.chunks():
            text += chunk
            if len(text) > limits.RECORD:
                yield self.skip(1, f"a text of over {limits.RECORD:,} characters. Break it up.")
                return
        fields = {
            "id": path,
            "text": text.rstrip("\r\n"),
            "label": _as_text(self.source.folder or ""),
        }
        yield Record(path + "\n", fields, 1)


def _as_text(name: str) -> str:
    """A name from the file system, with U+FFFD for each byte that is not text."""
    return os.fsencode(name).decode(errors="replace")
