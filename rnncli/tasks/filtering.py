"""Choosing lines by their scores, for `eval --keep-best`, `--keep-worst` and `--keep-below`.

Memory holds one number for each line, and no text. To rank lines, the input is read twice.
"""

import math
import zlib
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from rnncli.errors import RnncliError, Warn
from rnncli.inference.predictor import LOSS
from rnncli.model_data import ModelData
from rnncli.nn.functional import Array
from rnncli.options.eval_options import EvalOptions
from rnncli.reading.inputs import Reader
from rnncli.reading.record import Record
from rnncli.reading.source import Source
from rnncli.reading.spool import rereadable
from rnncli.tasks.evaluation import make_scorer, scored_lines
from rnncli.tasks.task import FilterProgress, KeptLines, Result, ScoredLine, Selection

PERCENTILES = 5, 25, 50, 75, 95


@dataclass
class Seen:
    """What one reading of a source has found, to tell whether another finds the same."""

    records: int = 0
    checksum: int = 0

    def add(self, records: Sequence[Record]) -> None:
        """Count these records too."""
        self.records += len(records)
        text = "".join(record.raw + "\n" for record in records)
        self.checksum = zlib.crc32(text.encode(), self.checksum)


class BytesRead:
    """The share of the input that has been dealt with, if its size is known."""

    def __init__(self, sources: Sequence[Source]) -> None:
        sizes = [source.size for source in sources]
        self._total = 0 if None in sizes else sum(filter(None, sizes))
        self._done = self._in_hand = 0

    def add(self, count: int) -> None:
        """Note that more bytes have been read, and so that those before them are done."""
        self._done, self._in_hand = self._done + self._in_hand, count

    @property
    def share(self) -> float | None:
        """From 0 to 1, or None."""
        return self._done / self._total if 0 < self._done <= self._total else None


def filter_lines(
    models: Sequence[ModelData], sources: Sequence[Source], options: EvalOptions, warn: Warn
) -> Iterator[Result]:
    """Yield the lines that the options keep, in their order, and then a `Selection`."""
    limit = options.keep_below
    if limit is None:
        sources = [rereadable(source) for source in sources]
    scorers = [make_scorer(model, options, LOSS) for model in models]
    reader, progress = Reader(options, "lm", warn), BytesRead(sources)
    values, seen, table = array("d"), [Seen() for _ in sources], None
    for source, found in zip(sources, seen, strict=True):
        for records in reader.groups(source, options.ids, progress.add):
            new = [_value(line, ranks=limit is None) for line in scored_lines(scorers, records)]
            values.extend(new)
            table = records[-1].table
            if limit is None:
                found.add(records)
            else:  # a threshold needs no other line, so nothing waits
                yield KeptLines(list(compress(records, (value < limit for value in new))))
            yield FilterProgress(len(values), progress.share)
    reader.finish()

    scores = np.frombuffer(values)  # (lines,), with NaN for a line that cannot be kept
    total = len(scores) - int(np.count_nonzero(np.isnan(scores)))
    if limit is None:
        count = options.lines_to_keep(total)
        if options.keep_worst is None:
            keep, limit = lowest(scores, count)
        else:
            keep, limit = highest(scores, count)
        yield from _read_again(sources, seen, keep, options)
    else:
        count = int(np.count_nonzero(scores < limit))
    yield Selection(count, total, len(scores) - total, limit, _percentiles(scores, total), table)


def _value(line: ScoredLine, ranks: bool) -> float:
    """The number that a line is chosen by. A blank line takes no part in a ranking."""
    if line.score is None or (ranks and not line.record.text.strip()):
        return math.nan
    return line.comparison.margin if line.comparison else line.score.bits_per_char


def lowest(scores: Array, count: int) -> tuple[Array, float | None]:
    """Which scores are the `count` lowest, and the last of those. A tie goes to the earlier one."""
    if count == 0:
        return np.zeros(len(scores), bool), None
    threshold = float(np.partition(scores, count - 1)[count - 1])  # NaN sorts last
    keep = scores < threshold
    ties = np.flatnonzero(scores == threshold)
    keep[ties[: count - np.count_nonzero(keep)]] = True
    return keep, threshold


def highest(scores: Array, count: int) -> tuple[Array, float | None]:
    """The same for the highest scores."""
    keep, threshold = lowest(-scores, count)
    return keep, None if threshold is None else -threshold


def _percentiles(scores: Array, total: int) -> dict[int, float]:
    """The percentiles of the `total` scores that are numbers. This reorders `scores`."""
    if not total:
        return {}
    scores.sort()
    values = np.percentile(scores[:total], PERCENTILES, overwrite_input=True)
    return dict(zip(PERCENTILES, values.tolist(), strict=True))


def _read_again(
    sources: Sequence[Source], seen: Sequence[Seen], keep: Array, options: EvalOptions
) -> Iterator[KeptLines]:
    """The records that `keep` marks. Those that a log has gained since it was scored are left."""
    reader, done = Reader(options, "lm", lambda notice: None), 0  # it has given its notices once
    for source, before in zip(sources, seen, strict=True):
        now = Seen()
        for group in reader.groups(source, options.ids):
            records = group[: before.records - now.records]
            now.add(records)
            yield KeptLines(list(compress(records, keep[done : done + len(records)].tolist())))
            done += len(records)
            if now.records == before.records:
                break
        if now != before:
            raise RnncliError(
                f"{source} changed while it was being read, so the wrong lines may have been kept. "
                "Filter a copy of it, or pipe it in."
            )
