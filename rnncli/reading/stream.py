"""A source that is being read, a chunk or a line at a time."""

import io
import re
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, count, islice

from rnncli import limits
from rnncli.errors import RnncliError
from rnncli.reading.cleanup import BOM, clean_line
from rnncli.reading.source import Source

HEAD_LINES = 50  # a reader looks at this many lines to find a file's layout
OPENING = 1 << 16  # characters that are kept, to tell what the file looks like
TEXTS_AT_ONCE = 128  # more would take memory, and save no time
LINE_END = re.compile("\r\n?|\n")


class Stream:
    """A source that is being read. Its first lines can be looked at before they are taken."""

    def __init__(self, source: Source, on_bytes: Callable[[int], None] | None = None) -> None:
        self.source, self._chunks = source, filter(None, source.chunks(on_bytes))
        first = next(self._chunks, "")
        self.has_bom = first.startswith(BOM)
        self._ahead = [first.removeprefix(BOM)]  # chunks that have been read, but not yet taken
        self.opening = self._ahead[0][:OPENING]
        self._arrived = deque[str]()  # the lines of the latest chunk that have not been taken
        self.more_has_arrived = False  # whether the next line can be had without waiting

    @property
    def line_end(self) -> str:
        """The file's first line end, or LF if none has come."""
        found = LINE_END.search(self.opening)
        return found[0] if found else "\n"

    def head(self) -> Iterator[str]:
        """The first lines, cleaned, without taking them. None is waited for until it is wanted."""

        def chunks() -> Iterator[str]:
            for n in count():
                if n == len(self._ahead):
                    size = sum(map(len, self._ahead))
                    if size > limits.RECORD or not (chunk := self._next()):
                        return
                    self._ahead.append(chunk)
                yield self._ahead[n]

        lines = chain.from_iterable(_split_lines(chunks(), self.source, sys.maxsize))
        return map(clean_line, islice(lines, HEAD_LINES))

    def chunks(self) -> Iterator[str]:
        """All of the text, from its start."""
        while self._ahead:
            yield self._ahead.pop(0)
        yield from iter(self._next, "")

    def lines(self, longest: int = limits.RECORD) -> Iterator[tuple[int, str]]:
        """Each line as it was written, with its number. It keeps its line end."""
        done, arrived = 0, self._arrived
        for group in _split_lines(self.chunks(), self.source, longest):
            arrived.extend(group)
            done += len(group)
            while arrived:
                line = arrived.popleft()
                self.more_has_arrived = bool(arrived)
                yield done - len(arrived), line

    def take_texts(self, text_of: Callable[[str], str]) -> list[str]:
        """Take the lines that have arrived, for as long as `text_of` finds a text in each."""
        texts = []
        for line in islice(self._arrived, TEXTS_AT_ONCE):
            if not 0 < len(text := text_of(line)) <= limits.RECORD:
                break
            texts.append(text)
        for _ in texts:
            self._arrived.popleft()
        return texts

    def _next(self) -> str:
        chunk = next(self._chunks, "")
        self.opening += chunk[: OPENING - len(self.opening)]
        return chunk


def _split_lines(chunks: Iterable[str], source: Source, longest: int) -> Iterator[list[str]]:
    """The lines of `source`, with their ends, in a group for each chunk that ends any."""
    unfinished, size, done = list[str](), 0, 0  # the pieces of the line that is being read
    for chunk in chunks:
        lines = io.StringIO(chunk, newline="").readlines()
        rest = lines.pop() if lines and not chunk.endswith(("\n", "\r")) else ""
        if lines:
            lines[0], unfinished, size = "".join([*unfinished, lines[0]]), [], 0
        unfinished.append(rest)
        size += len(rest)
        if max(size, *map(len, lines), 0) > longest:
            lengths = [*(len(line.rstrip("\r\n")) for line in lines), size]
            for number in (n for n, length in enumerate(lengths, done + 1) if length > longest):
                raise RnncliError(
                    f"{source}, line {number}: over {longest:,} characters, too long to take "
                    "as one line. Break it up."
                )
        done += len(lines)
        if lines:
            yield lines
    if size:
        yield ["".join(unfinished)]
