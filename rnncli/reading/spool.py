"""Keeping bytes for a second reading, on disk if there are many."""

import tempfile
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import IO

from rnncli.errors import RnncliError
from rnncli.reading.source import CHUNK, Source

IN_MEMORY = 16 << 20  # bytes


class Spool:
    """Bytes in memory, or in a nameless temporary file once there are many."""

    def __init__(self, in_memory: int | None = None) -> None:
        most = in_memory or IN_MEMORY
        self._file: IO[bytes] = tempfile.SpooledTemporaryFile(most)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self.size = 0

    def write(self, data: bytes) -> None:
        """Add bytes at the end."""
        try:
            self._file.seek(self.size)
            self.size += self._file.write(data)
            self._file.flush()
        except OSError as error:
            raise RnncliError(
                f"Cannot keep the corpus in {tempfile.gettempdir()}: {error.strerror}. "
                "Free some space, or set TMPDIR."
            ) from None

    def read(self, start: int, size: int) -> bytes:
        """Up to `size` bytes, from that offset."""
        self._file.seek(start)
        return self._file.read(size)


@dataclass(frozen=True)
class SpooledSource(Source):
    """A pipe whose bytes have all been read into a spool. It keeps the pipe's name."""

    spool: Spool = field(default_factory=lambda: Spool(in_memory=CHUNK))

    @property
    def is_file(self) -> bool:
        return True

    @property
    def size(self) -> int:
        return self.spool.size

    def raw(self, on_bytes: Callable[[int], None] | None = None) -> Iterator[bytes]:
        for start in range(0, self.spool.size, CHUNK):
            data = self.spool.read(start, CHUNK)
            if on_bytes:
                on_bytes(len(data))
            yield data


def rereadable(source: Source) -> Source:
    """The same source, in a form that can be read more than once. A pipe is read to its end."""
    if source.is_file:
        return source
    copy = SpooledSource(source.path, source.encoding, errors=source.errors)
    for data in source.raw():
        copy.spool.write(data)
    return copy
