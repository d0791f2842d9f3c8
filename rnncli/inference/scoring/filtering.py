"""Choosing lines by their scores, for `eval --keep-best`, `--keep-worst` and `--keep-below`.

Memory holds one number for each line, and no text. To rank lines, the input is read twice.
"""

import math
import zlib
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rnncli.errors import RnncliError
from rnncli.inference.scoring.evaluate import compare, score_lines
from rnncli.inference.scoring.scores import LineScore
from rnncli.model_data import ModelData
from rnncli.nn.functional import Array
from rnncli.options.eval_options import EvalOptions
from rnncli.reading.inputs import Inputs
from rnncli.reading.record import Record
from rnncli.reading.record_file import Group
from rnncli.wording import counted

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


def filter_lines(
    models: Sequence[ModelData],
    inputs: Inputs,
    options: EvalOptions,
    on_progress: Callable[[int], None],
) -> Iterator[Group]:
    """The lines that the options keep, in their order. A notice then says how many they were.

    `on_progress` is told how many lines have been scored so far.
    """
    limit = options.keep_below
    second_reading = inputs.again() if limit is None else inputs
    values, seen = array("d"), defaultdict[int, Seen](Seen)
    for group, line_scores in score_lines(models, inputs, options):
        new = [
            _value(record, scores, ranks=limit is None)
            for record, scores in zip(group.records, line_scores, strict=True)
        ]
        values.extend(new)
        if limit is None:
            seen[group.file.number].add(group.records)
        else:  # a threshold needs no other line, so nothing waits
            yield group.only(value < limit for value in new)
        on_progress(len(values))

    scores = np.frombuffer(values)  # (lines,), with NaN for a line that cannot be kept
    total = len(scores) - int(np.count_nonzero(np.isnan(scores)))
    if limit is not None:
        count = int(np.count_nonzero(scores < limit))
    else:
        count = options.lines_to_keep(total)
        keep, limit = (lowest if options.keep_worst is None else highest)(scores, count)
        yield from _read_again(second_reading, seen, keep)
    inputs.warn(_outcome(count, total, limit, scores, options))


def _value(record: Record, scores: Sequence[LineScore], ranks: bool) -> float:
    """The number that a line is chosen by. A blank line takes no part in a ranking."""
    if not scores or (ranks and not record.text.strip()):
        return math.nan
    return compare(scores)[1] if scores[1:] else scores[0].bits_per_char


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


def _read_again(inputs: Inputs, seen: Mapping[int, Seen], keep: Array) -> Iterator[Group]:
    """The records that `keep` marks. Those that a log has gained since it was scored are left."""
    done = 0
    for file in inputs.files():
        before, now = seen[file.number], Seen()
        for group in file.groups():
            records = group.records[: before.records - now.records]
            now.add(records)
            yield group.only(keep[done : done + len(records)].tolist())
            done += len(records)
            if now.records == before.records:
                break
        if now != before:
            raise RnncliError(
                f"{file.source} changed while it was being read, so the wrong lines may have been "
                "kept. Filter a copy of it, or pipe it in."
            )


def _outcome(
    kept: int, total: int, threshold: float | None, scores: Array, options: EvalOptions
) -> str:
    """How many lines were kept, the threshold, and how the scores are spread. It sorts `scores`."""
    name, noun = "margin" if options.against else "bits_per_char", options.record_noun
    text = f"Kept {kept:,} of {counted(total, noun)}" + (f" ({kept / total:.1%})" if total else "")
    if options.keep_below is not None:
        text += f", with {name} below {options.keep_below:g}"
    elif threshold is not None:
        side = "up to" if options.keep_worst is None else "down to"
        text += f", with {name} {side} {threshold:.3f}"
    text += "."
    if len(scores) > total:
        text += f"\nLeft out {counted(len(scores) - total, f'blank {noun}')}."
    if total:
        scores.sort()  # NaN sorts last
        values = np.percentile(scores[:total], PERCENTILES, overwrite_input=True)
        spread = (f"{value:.2f} ({p}%)" for p, value in zip(PERCENTILES, values, strict=True))
        text += f"\nPercentiles: {', '.join(spread)}."
    return text
