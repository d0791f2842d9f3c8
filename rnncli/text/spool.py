"""A corpus's clean text and its token ids, kept on disk when they are large."""

import hashlib
import re
import zlib
from array import array
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from rnncli import limits
from rnncli.errors import RnncliError, counted, short
from rnncli.formats.cleanup import cleaned, naming, whole_text
from rnncli.formats.fields import as_name, text_at, text_key, value_at
from rnncli.formats.inputs import Inputs
from rnncli.formats.records import Record, RecordFile
from rnncli.formats.source import CHUNK, Spool
from rnncli.serialize import to_json
from rnncli.text.tokenizers import LINE_END, Ids, Tokenizer

GUTENBERG = re.compile(
    r"(?<![^\r\n])\*\*\* ?(START|END) OF [^\r\n]{0,20}PROJECT GUTENBERG[^\r\n]*", re.IGNORECASE
)
GUTENBERG_OPENING = 1 << 15  # characters, within which such a book has its START line


def hash_lines(lines: list[str], tokenizer: Tokenizer) -> Ids:
    """CRC-32 of each line. A word model does its own spacing, so there spaces don't count."""
    if tokenizer.level == "word":
        lines = [line.replace(" ", "").replace("\t", "") for line in lines]
    return np.fromiter(map(zlib.crc32, map(str.encode, lines)), np.uint32, len(lines))


def distinct(arrays: list[Ids]) -> Ids:
    """np.unique, by sorting: its own way takes seconds and much memory on millions."""
    values = np.sort(np.concatenate(arrays))
    return np.delete(values, np.flatnonzero(values[1:] == values[:-1]))


class SpooledIds:
    """Token ids in a spool, each in the fewest bytes that a vocabulary of V tokens needs."""

    def __init__(self, V: int, styles: int = 0, record_end: int | None = None) -> None:
        """With `styles`, an id holds the number of its record's label too: id + V · number.

        In a stream of records, the id `record_end` stands for the line end that closes one.
        """
        self.V, self.styles, self.record_end, self._spool = V, styles, record_end, Spool()
        self._dtype = np.min_scalar_type(V * (1 + styles) - 1)

    def tokens(self, start: int, stop: int) -> Ids:
        """The ids from `start` up to `stop`, without their labels."""
        return self.read(start, stop) % self.V if self.styles else self.read(start, stop)

    def as_lines(self, start: int, stop: int) -> Ids:
        """The same, with an ordinary line end after each record."""
        ids = self.tokens(start, stop)
        return np.where(ids == self.record_end, LINE_END, ids) if self.record_end else ids

    def __len__(self) -> int:
        return self._spool.size // self._dtype.itemsize

    def append(self, ids: Ids) -> None:
        """Add ids at the end."""
        self._spool.write(ids.astype(self._dtype).tobytes())

    def read(self, start: int, stop: int) -> Ids:
        """The ids from `start` up to `stop`."""
        size = self._dtype.itemsize
        return np.frombuffer(self._spool.read(start * size, (stop - start) * size), self._dtype)

    def read_rows(self, starts: list[int], count: int) -> Ids:
        """`count` ids from each start, as (rows, count). After the last id comes the first."""
        size, rows = self._dtype.itemsize, []
        for start in starts:
            row = self._spool.read(start * size, count * size)
            while len(row) < count * size:
                row += self._spool.read(0, count * size - len(row))
            rows.append(row)
        return np.frombuffer(b"".join(rows), self._dtype).reshape(len(starts), count)


class SpooledText:
    """The clean text of some sources, which are read once, so that a pipe will do."""

    def __init__(self, inputs: Inputs, describe: bool = False, tokenized: bool = False) -> None:
        """With `describe`, a notice says how any records were understood.

        With `tokenized`, a treebank gives its words, and not each sentence as it was written.
        """
        self._spool, self._progress, self.name = Spool(), inputs.progress, str(inputs)
        self._ends = [0]  # of chunks, so that each decodes alone
        # If any text came as records: a byte for each line, which is 1 where a record ends.
        self.record_ends: Spool | None = None
        # If they have labels: each line's, as its number from 1 in `styles`, or 0 if it has none.
        self.line_styles, self.styles = array("i"), dict[str, int]()
        self.characters = self.lines = self._records = 0
        digest, self._description = hashlib.sha256(), ""
        for file in inputs.files():
            pieces = self._plain(file) if file.is_plain else self._of_records(file, tokenized)
            for text in naming(file.source, pieces):
                data = text.encode()
                digest.update(data)
                self._spool.write(data)
                self.characters += len(text)
                self.lines += text.count("\n")
                if self._spool.size - self._ends[-1] >= CHUNK // 2:
                    self._ends.append(self._spool.size)
        self._ends.append(self._spool.size)
        self.digest = digest.hexdigest()
        if self.record_ends:
            self._end_plain_text()
        if not self.characters:
            raise RnncliError(f"There is no text in {self.name}: it is empty or blank.")
        if describe and self._description:
            inputs.warn(f"Read {counted(self._records, 'record')} as {self._description}.")

    def _plain(self, file: RecordFile) -> Iterator[str]:
        chunks = file.stream.chunks()
        return cleaned(chunks if file.options.format else _without_licence(chunks, file))

    def _of_records(self, file: RecordFile, tokenized: bool) -> Iterator[str]:
        """The text of the records, with a line end after each, a few at a time."""
        key, column, record_ends = (
            text_key(file, tokenized),
            file.options.label_column,
            self._end_plain_text(),
        )

        def pick(record: Record) -> str:
            text = whole_text(text_at(file, record, key))
            if text and column is not None:
                self._add_style(as_name(value_at(file, record, column)), 1 + text.count("\n"))
            return text

        each = file.each(pick)
        for first in each:
            if file.title and not self._description:
                self._description = f"{file.title}, with the text in {file.describe(key)}."
                self._description += f" The first is {short(first, 60)}"
            texts, size = [first], len(first)
            for text in each:
                texts.append(text)
                if (size := size + len(text)) >= CHUNK // 8:
                    break
            piece = "\n".join(texts) + "\n"
            if piece.count("\n") == len(texts):
                record_ends.write(b"\1" * len(texts))
            else:
                record_ends.write(b"".join([bytes(text.count("\n")) + b"\1" for text in texts]))
            self._records += len(texts)
            yield piece

    def _end_plain_text(self) -> Spool:
        """Beside records, the plain text since the last of them counts as one more."""
        self.record_ends = self.record_ends or Spool()
        if lines := self.lines - self.record_ends.size:
            self.record_ends.write(bytes(lines - 1) + b"\1")
        return self.record_ends

    def _add_style(self, name: object, lines: int) -> None:
        name = to_json(name) if isinstance(name, bool) else name
        number = 0 if name is None else self.styles.setdefault(str(name), len(self.styles) + 1)
        if number > limits.LABELS:
            raise RnncliError(
                f"{self.name} has over {limits.LABELS:,} different labels. "
                "Choose the right column with --label-column."
            )
        self.line_styles.extend([number] * lines)

    def styles_of_lines(self, names: Sequence[str]) -> Ids:
        """Each line's label, as its number from 1 among `names`, or 0 if it is not there."""
        numbers = {name: n for n, name in enumerate(names, 1)}
        renumbered = np.array([0, *(numbers.get(name, 0) for name in self.styles)])
        return renumbered.take(np.asarray(self.line_styles))

    def chunks(self, stage: str) -> Iterator[str]:
        """The whole text in pieces. Progress is reported under the name `stage`."""
        for start, end in zip(self._ends, self._ends[1:], strict=False):
            yield self._spool.read(start, end - start).decode()
            self._progress(stage, end / self._spool.size)

    def sample(self, size: int) -> str:
        """About `size` bytes' worth of text, from evenly spread places."""
        if self._spool.size <= size:
            return self._spool.read(0, size).decode()
        starts = range(0, self._spool.size, self._spool.size // 100)
        return "\n".join(self._spool.read(n, size // 100).decode(errors="ignore") for n in starts)

    def line_hashes(self, tokenizer: Tokenizer) -> Ids | None:
        """The sorted hashes of its distinct lines, or None if there are too many to keep."""
        hashes: list[Ids] = []
        carry = ""
        for chunk in self.chunks("hashing"):
            *lines, carry = (carry + chunk).split("\n")
            if max(map(len, [*lines, carry])) > limits.LINE:
                raise RnncliError(
                    f"{self.name} has a line of over {limits.LINE:,} characters. "
                    "Break it up, or leave out --lines."
                )
            if sum(map(len, hashes)) > 2 * limits.HASHED_LINES:
                hashes = [distinct(hashes)]
            if not hashes or len(hashes[0]) <= limits.HASHED_LINES:
                hashes.append(hash_lines(lines, tokenizer))
        found = distinct(hashes)
        return found if len(found) <= limits.HASHED_LINES else None


def _without_licence(chunks: Iterator[str], file: RecordFile) -> Iterator[str]:
    """The text. Of a Project Gutenberg book, only what is between its START and END lines."""
    opening = ""
    while len(opening) < GUTENBERG_OPENING and (chunk := next(chunks, "")):
        opening += chunk
    if not any(
        found[1].upper() == "START" for found in GUTENBERG.finditer(opening, 0, GUTENBERG_OPENING)
    ):
        yield from chain([opening], chunks)
        return
    file.notices.once(
        "licence",
        f"{file.source} is a Project Gutenberg book, so its licence and all else outside the "
        "*** START and *** END lines are left out. To keep them, add --format text.",
    )
    is_inside, rest = False, ""
    for chunk in chain([opening], chunks, ["\n"]):
        text = rest + chunk
        cut = max(text.rfind("\n"), text.rfind("\r"), len(text) - GUTENBERG_OPENING) + 1
        (before, *parts), rest = GUTENBERG.split(text[:cut]), text[cut:]
        yield before * is_inside
        for mark, after in zip(parts[::2], parts[1::2], strict=True):
            is_inside = mark.upper() == "START"
            yield after.lstrip("\r\n") * is_inside
