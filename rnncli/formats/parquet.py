"""Parquet files, through pyarrow. They are read, and written back, a batch of rows at a time."""

import base64
from array import array
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, BinaryIO

import numpy as np

from rnncli.errors import RnncliError, import_extra
from rnncli.formats.objects import JsonLinesFile
from rnncli.formats.records import KEY, Record
from rnncli.serialize import Row, as_python, to_json

ROWS = 512  # that are read at once
ROW_GROUP_BYTES = 32 << 20


class ParquetFile(JsonLinesFile):
    """Each row is an object, so on standard output it comes back as JSON Lines."""

    title, comes_by_lines = "Parquet", False

    def open(self) -> Any:
        """The file as pyarrow has it."""
        parquet = import_extra("pyarrow.parquet", "parquet")
        if self.source.size is None:
            raise RnncliError(f"Parquet cannot be read from {self.source}. Name its file.")
        return parquet.ParquetFile(self.source.path, buffer_size=1 << 20, pre_buffer=False)

    def parse(self) -> Iterator[Record]:
        pyarrow, number = import_extra("pyarrow", "parquet"), 0
        try:
            with self.open() as file:
                size, total = self.source.size or 0, file.metadata.num_rows
                for batch in file.iter_batches(ROWS, use_threads=False):
                    self.stream.on_bytes(size * batch.num_rows // total)
                    for row in map(_in_json_types, batch.to_pylist()):
                        number += 1
                        yield Record(to_json(row) + "\n", row, number)
        except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
            raise RnncliError(f"Cannot read {self.source} as Parquet: {error}") from None


def _in_json_types(value: Any) -> Any:
    """Bytes become base64, and a date or the like becomes its text."""
    if isinstance(value, str | int | float | Decimal | None):
        return value
    if isinstance(value, dict):
        return {key: _in_json_types(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_in_json_types, value))
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)


class ParquetWriter:
    """Copies some rows of a file, with its schema. Any results go in one more column, KEY."""

    def __init__(self, file: ParquetFile) -> None:
        self._pyarrow, self._file = import_extra("pyarrow", "parquet"), file
        self._numbers, self._results = array("q"), list[Any]()

    def add(self, pairs: list[tuple[Record, Row]]) -> None:
        """Note these rows, each with its results."""
        self._numbers.extend(record.line - 1 for record, _ in pairs)
        results = [as_python(self._file.as_object(r, row)[KEY]) for r, row in pairs if row]
        if results:
            self._results.append(self._pyarrow.table({KEY: results}))

    def write(self, target: BinaryIO) -> None:
        """Read the file again, since only its own arrays have every value exactly."""
        pyarrow, parquet = self._pyarrow, import_extra("pyarrow.parquet", "parquet")
        numbers, first, done, waiting = np.asarray(self._numbers), 0, 0, []
        with self._file.open() as file:
            schema, groups = file.schema_arrow, file.metadata.num_row_groups
            codec = file.metadata.row_group(0).column(0).compression if groups else "snappy"
            codec = codec.replace("UNCOMPRESSED", "NONE").removesuffix("_RAW")
            if self._results:
                results = pyarrow.concat_tables(self._results, promote_options="permissive")
                schema = schema.remove(schema.names.index(KEY)) if KEY in schema.names else schema
                schema = schema.append(results.field(KEY))
            with parquet.ParquetWriter(target, schema, compression=codec) as writer:
                for batch in file.iter_batches(ROWS, use_threads=False):
                    end = int(numbers.searchsorted(first + batch.num_rows))
                    table = pyarrow.table(batch).take(numbers[done:end] - first)
                    if self._results:
                        table = table.select(schema.names[:-1])
                        table = table.append_column(KEY, results[KEY][done:end])
                    waiting.append(table)
                    first, done = first + batch.num_rows, end
                    if (
                        first == file.metadata.num_rows
                        or sum(t.nbytes for t in waiting) > ROW_GROUP_BYTES
                    ):
                        writer.write_table(pyarrow.concat_tables(waiting))
                        waiting = []
