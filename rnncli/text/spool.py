"""A corpus's clean text and its token ids, kept on disk when they are large."""

import hashlib
import zlib
from array import array
from collections.abc import Iterator, Sequence

import numpy as np

from rnncli import limits
from rnncli.errors import RnncliError
from rnncli.reading.inputs import Inputs
from rnncli.reading.record import as_name
from rnncli.reading.record_file import RecordFile
from rnncli.reading.source import CHUNK
from rnncli.reading.spool import Spool
from rnncli.text.tokenizers import Ids, Tokenizer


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

    def __init__(self, V: int, styles: int = 0) -> None:
        """With `styles`, an id holds the number of its record's label too: id + V · number."""
        self.V, self.styles, self._spool = V, styles, Spool()
        self._dtype = np.min_scalar_type(V * (1 + styles) - 1)

    def tokens(self, ids: Ids) -> Ids:
        """Some of these ids, without their labels."""
        return ids % self.V if self.styles else ids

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


def _gathered(groups: Iterator[list[str]], least: int) -> Iterator[list[str]]:
    """The same texts, in groups that have at least that many characters, apart from the last."""
    texts, size = list[str](), 0
    for group in groups:
        texts += group
        size += sum(map(len, group))
        if size >= least:
            yield texts
            texts, size = [], 0
    if texts:
        yield texts


class SpooledText:
    """The clean text of some sources, which are read once, so that a pipe will do."""

    def __init__(self, inputs: Inputs, describe: bool = False) -> None:
        """With `describe`, a notice says how any records were understood."""
        self._spool, self._progress, self.name = Spool(), inputs.progress, str(inputs)
        self._ends = [0]  # of chunks, so that each decodes alone
        # If the text came as records: a byte for each line, which is 1 where a record ends.
        self.record_ends = None if inputs.is_plain else Spool()
        # If they have labels: each line's, as its number from 1 in `styles`, or 0 if it has none.
        self._label_column = inputs.options.label_column
        self.line_styles, self.styles = array("i"), dict[str, int]()
        self.characters = self.lines = 0
        digest = hashlib.sha256()
        for file in inputs.files(describe):
            for text in self._pieces(file):
                data = text.encode()
                digest.update(data)
                self._spool.write(data)
                self.characters += len(text)
                self.lines += text.count("\n")
                if self._spool.size - self._ends[-1] >= CHUNK // 2:
                    self._ends.append(self._spool.size)
        self._ends.append(self._spool.size)
        self.digest = digest.hexdigest()
        if not self.characters:
            raise RnncliError(f"There is no text in {self.name}: it is empty or blank.")

    def _pieces(self, file: RecordFile) -> Iterator[str]:
        """A plain file's text, or the text of its records with a line end after each."""
        if self.record_ends is None:
            yield from file.text()
            return
        for texts in _gathered(
            self._labelled(file) if self._label_column else file.texts(), CHUNK // 8
        ):
            piece = "\n".join(texts) + "\n"
            if piece.count("\n") == len(texts):
                self.record_ends.write(b"\1" * len(texts))
            else:
                self.record_ends.write(b"".join(bytes(text.count("\n")) + b"\1" for text in texts))
            yield piece

    def _labelled(self, file: RecordFile) -> Iterator[list[str]]:
        for record in file.records():
            name = as_name(record.others[self._label_column or ""])
            number = self.styles.setdefault(str(name), len(self.styles) + 1) if name else 0
            if number > limits.LABELS:
                raise RnncliError(
                    f"{self.name} has over {limits.LABELS:,} different labels. "
                    "Choose the right column with --label-column."
                )
            self.line_styles.extend([number] * (1 + record.text.count("\n")))
            yield [record.text]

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
