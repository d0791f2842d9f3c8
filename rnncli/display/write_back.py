"""Writing each input record back whole, with rnncli's results added to it."""

from collections.abc import Iterable, Sequence

from rnncli.display.rows import Row, answer, line_score, to_json, to_tsv
from rnncli.inference.labelling.labeller import Classified, Tagged
from rnncli.reading.formats.delimited import quoted, unquoted, written_cells
from rnncli.reading.formats.jsonl import with_member
from rnncli.reading.record import Record, Table
from rnncli.tasks.task import ScoredLine

KEY = "rnncli"  # of the results in a JSON record. In a table, their columns' names open with it.


def can_write_back(record: Record) -> bool:
    """Return whether the record's format has room for results."""
    return record.is_json or record.table is not None


def score_results(line: ScoredLine, paths: Sequence[str]) -> Row:
    """Return a language model's results for one record: a line's row, without its text."""
    results = line_score(line, paths)
    del results["text"]
    return results


def label_results(labelled: Tagged | Classified, record: Record, as_json: bool) -> Row:
    """Return a tagger's or a classifier's results for a record. A table gets the main ones."""
    results = answer(labelled)
    del results["text"]
    if record.table and not as_json:
        del results["probabilities"]
        if isinstance(labelled, Tagged):
            results |= {"tokens": " ".join(labelled.tokens), "tags": " ".join(labelled.tags)}
    return results


class RecordWriter:
    """Turns records into lines in their own format. A table's header comes before its first row."""

    def __init__(self, as_json: bool = False) -> None:
        self._as_json = as_json
        self._table: Table | None = None  # whose header was written last

    def unchanged(self, records: Iterable[Record]) -> str:
        """Return the records as they came."""
        return "".join(self.header(record.table) + record.raw + "\n" for record in records)

    def header(self, table: Table | None) -> str:
        """Return the table's header line if it is due, and otherwise nothing."""
        return table.delimiter.join(table.header) + "\n" if table and self._opens(table) else ""

    def with_results(self, record: Record, results: Row) -> str:
        """Return one record with its results. Those from an earlier run are replaced."""
        table = record.table
        if table is None:
            return with_member(record.raw, KEY, to_json(results)) + "\n"
        names = [unquoted(cell.strip(" ")) for cell in table.header]
        new_names = [f"{KEY}_{name}" for name in results]
        kept = [n for n in range(table.width) if not set(names[n : n + 1]) & set(new_names)]
        cells = written_cells(record.raw, table.delimiter, table.width) + [""] * table.width
        if self._as_json:
            own = {names[n] if names else str(n + 1): unquoted(cells[n].strip(" ")) for n in kept}
            return to_json(own | {KEY: results}) + "\n"

        rows = []
        if self._opens(table):
            rows.append([table.header[n] for n in kept] + new_names)
        new_cells = [quoted(_as_text(value), table.delimiter) for value in results.values()]
        rows.append([cells[n] for n in kept] + new_cells)
        return "".join(table.delimiter.join(row) + "\n" for row in rows)

    def _opens(self, table: Table) -> bool:
        """Return whether this table's header is due, and note that it has now been written."""
        is_new, self._table = table != self._table, table
        return is_new and bool(table.header)


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    return to_json(value) if isinstance(value, list) else to_tsv([value])
