"""The one way out: each record as it came, with rnncli's results added to it."""

from collections.abc import Iterable, Sequence

from rnncli.reading.cleanup import BOM
from rnncli.reading.record_file import Group, RecordFile
from rnncli.serialize import Row, flattened


class RecordWriter:
    """Turns groups of records into one text, with one BOM and one header for all the files."""

    def __init__(self, names: Sequence[str] | Row = (), as_json: bool = False) -> None:
        """`names` are those of the results, or a row of them if they are nested.

        With `as_json`, the text is just JSON Lines.
        """
        self._names, self._as_json = names, as_json
        self._columns = list(flattened(names) if isinstance(names, dict) else names)
        self._file: RecordFile | None = None  # that the last group came from
        self._headed: RecordFile | None = None  # whose header was written last
        self._owed = ""  # the line end that the last file did not close with

    def unchanged(self, group: Group) -> str:
        """The records as they came."""
        return self._text(group, [record.raw for record in group.records])

    def with_results(self, group: Group, results: Iterable[Row]) -> str:
        """The records, each with the named values of its row of `results`."""
        chosen = ({name: row[name] for name in self._names} for row in results)
        pairs = zip(group.records, chosen, strict=True)
        return self._text(group, [group.file.with_results(*pair, self._as_json) for pair in pairs])

    def with_lines(self, group: Group, lines: Iterable[str]) -> str:
        """Other lines in place of the records. Each gets its record's line end, even if none."""
        ends = (record.raw[len(record.raw.rstrip("\r\n")) :] for record in group.records)
        return self._text(group, list(map(str.__add__, lines, ends)), must_end=False)

    def _text(self, group: Group, parts: list[str], must_end: bool = True) -> str:
        if not self._as_json:
            for place, between in sorted(group.between.items(), reverse=True):
                parts.insert(place, between)
            parts[:0] = self._opening(group.file)
        text = "".join(parts)
        if not text.strip(BOM):
            return text
        text, self._owed = self._owed + text, ""
        if not text.endswith(("\n", "\r")):
            self._owed = group.file.stream.line_end
            if must_end:
                text, self._owed = text + self._owed, ""
        return text

    def _opening(self, file: RecordFile) -> list[str]:
        """What comes before the first record of a file."""
        last, self._file = self._file, file
        if file is last:
            return []
        if self._headed and file.columns == self._headed.columns:
            if file.preamble.strip() not in ("", self._headed.preamble.strip()):
                file.advise("title", "has a title, which is left out: the output has one header.")
            return []
        self._headed = file if file.columns else None
        return [BOM * (last is None and file.has_bom), file.preamble, file.header(self._columns)]
