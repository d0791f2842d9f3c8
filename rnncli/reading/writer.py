"""The one way out: each record in its own format, with rnncli's results added to it."""

from collections.abc import Iterable, Sequence

from rnncli.reading.record_file import Group, RecordFile
from rnncli.serialize import Row


class RecordWriter:
    """Turns groups of records into text. A table's header comes before its first row."""

    def __init__(self, names: Sequence[str] = (), as_json: bool = False) -> None:
        """`names` are those of the results that will be added."""
        self._names, self._as_json = names, as_json
        self._header = ""  # the last one written

    def unchanged(self, group: Group) -> str:
        """The records as they came."""
        return self._opening(group.file) + "".join(record.raw + "\n" for record in group.records)

    def with_results(self, group: Group, results: Iterable[Row]) -> str:
        """The records, each with the named values of its row of `results`."""
        parts = [] if self._as_json else [self._opening(group.file)]
        for record, row in zip(group.records, results, strict=True):
            chosen = {name: row[name] for name in self._names}
            parts.append(group.file.with_results(record, chosen, self._as_json))
        return "".join(parts)

    def _opening(self, file: RecordFile) -> str:
        header, last = file.header(self._names), self._header
        self._header = header
        return "" if header == last else header
