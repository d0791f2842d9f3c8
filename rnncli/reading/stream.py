"""A source that is being read, a chunk or a line at a time."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from rnncli import limits
from rnncli.errors import RnncliError
from rnncli.reading.cleanup import clean_line
from rnncli.reading.source import Source

HEAD_LINES = 50  # a reader looks at this many lines to find a file's layout


class Stream:
    """A source that is being read. Its first lines can be looked at before they are taken."""

    def __init__(self, source: Source, on_bytes: Callable[[int], None] | None = None) -> None:
        self.source, self._chunks = source, source.chunks(on_bytes)
        self.start = next(self._chunks, "")  # the text that has arrived but has not been taken
        self.more_has_arrived = False  # whether the next line can be had without waiting
        self._ended = False

    def head(self, wait_for: int = 1) -> list[str]:
        """The first lines, cleaned. On a pipe it waits only for that many that are not blank."""
        wait_for = HEAD_LINES if self.source.is_file else wait_for
        while True:
            *lines, rest = self.start.split("\n", HEAD_LINES)
            enough = len(lines) == HEAD_LINES or sum(bool(x.strip()) for x in lines) >= wait_for
            if enough or self._ended or len(self.start) > limits.RECORD:
                last = [] if enough or not rest else [rest]
                return [clean_line(line) for line in lines + last]
            self._read_a_line()

    def _read_a_line(self) -> None:
        parts, size = [self.start], len(self.start)
        for chunk in self._chunks:
            parts.append(chunk)
            size += len(chunk)
            if "\n" in chunk or size > limits.RECORD:
                break
        else:
            self._ended = True
        self.start = "".join(parts)

    def chunks(self) -> Iterator[str]:
        """All of the text, from its start."""
        start, self.start = self.start, ""
        return chain([start], self._chunks)

    def lines(self, longest: int = limits.RECORD) -> Iterator[tuple[int, str]]:
        """Each line as it was written, with its number."""
        number = 0
        for group in split_lines(self.chunks(), self.source, longest):
            last = number + len(group)
            for line in group:
                number += 1
                self.more_has_arrived = number < last
                yield number, line


def split_lines(chunks: Iterable[str], source: Source, longest: int) -> Iterator[list[str]]:
    """The lines of `source`, without their ends, in a group for each chunk that ends any."""
    unfinished, size, done = list[str](), 0, 0  # the pieces of the line that is being read
    for chunk in chunks:
        *lines, rest = chunk.split("\n")
        if lines:
            lines[0], unfinished, size = "".join([*unfinished, lines[0]]), [], 0
        unfinished.append(rest)
        size += len(rest)
        lengths = [*map(len, lines), size]
        if max(lengths) > longest:
            number = done + 1 + [length > longest for length in lengths].index(True)
            raise RnncliError(
                f"{source}, line {number}: over {longest:,} characters, too long to take "
                "as one line. Break it up, or use a stream model without --per-line."
            )
        done += len(lines)
        if lines:
            yield lines
    if size:
        yield ["".join(unfinished)]
