"""Choosing lines by their scores, for `eval --keep-best` and the other filters.

Memory holds a number or two for each line, and no text. To rank lines, the input is read twice.
"""

import math
import zlib
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from rnncli.errors import RnncliError, counted
from rnncli.model_data import ModelData
from rnncli.nn.functional import Array
from rnncli.reading.inputs import Inputs
from rnncli.reading.record import Record
from rnncli.reading.record_file import Group
from rnncli.scoring.eval_options import EvalOptions
from rnncli.scoring.evaluate import compare, group_of, score_lines
from rnncli.scoring.scores import LineScore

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
    ranks, (above, below) = options.ranks, options.band
    second_reading = inputs.again() if ranks else inputs
    values, seen = array("d"), defaultdict[int, Seen](Seen)
    groups, numbers = array("i"), dict[str | None, int]()  # of --group-by
    for group, line_scores in score_lines(models, inputs, options):
        new = [_value(*pair, options) for pair in zip(group.records, line_scores, strict=True)]
        values.extend(new)
        if options.group_by is not None:
            names = (group_of(record, options) for record in group.records)
            groups.extend(numbers.setdefault(name, len(numbers)) for name in names)
        if ranks:
            seen[group.file.number].add(group.records)
        else:  # a threshold needs no other line, so nothing waits
            yield group.only(above < value < below for value in new)
        on_progress(len(values))

    scores = np.frombuffer(values)  # (lines,), with NaN for a line that cannot be kept
    threshold = None
    if not ranks:
        keep = (above < scores) & (scores < below)
    elif options.group_by is None:
        keep, threshold = _choose(scores, options)
    else:
        keep = _choose_in_groups(scores, np.frombuffer(groups, np.intc), options)
    if ranks:
        yield from _read_again(second_reading, seen, keep)
    inputs.warn(_outcome(int(keep.sum()), threshold, scores, len(numbers), options))


def _value(record: Record, scores: Sequence[LineScore], options: EvalOptions) -> float:
    """The number that a line is chosen by, lowest first. A blank line is in no ranking."""
    if not scores or (not record.text.strip() and options.ranks):
        return math.nan
    if scores[1:]:
        return compare(scores)[1]
    if options.add_score is not None:
        weight = 1 if options.weight is None else options.weight
        return weight * scores[0].bits * math.log(2) - record.number
    return scores[0].bits_per_char if options.group_by is None else scores[0].bits


def _choose(scores: Array, options: EvalOptions) -> tuple[Array, float | None]:
    count = options.lines_to_keep(int(np.count_nonzero(~np.isnan(scores))))
    return (lowest if options.keep_worst is None else highest)(scores, count)


def _choose_in_groups(scores: Array, groups: Array, options: EvalOptions) -> Array:
    """Which lines are kept when each group is ranked by itself."""
    keep = np.zeros(len(scores), bool)
    order = groups.argsort(kind="stable")
    for start, end in pairwise([0, *np.bincount(groups).cumsum().tolist()]):
        keep[order[start:end]] = _choose(scores[order[start:end]], options)[0]
    return keep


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
    kept: int, threshold: float | None, scores: Array, groups: int, options: EvalOptions
) -> str:
    """How many lines were kept, the threshold, and how the scores are spread. It sorts `scores`."""
    name, noun = "margin" if options.against else "bits_per_char", options.record_noun
    total = int(np.count_nonzero(~np.isnan(scores)))
    text = f"Kept {kept:,} of {counted(total, noun)}" + (f" ({kept / total:.1%})" if total else "")
    is_plain = options.group_by is None and options.add_score is None
    if not options.ranks:
        limits = zip(("above", "below"), options.band, strict=True)
        sides = [f"{side} {limit:g}" for side, limit in limits if math.isfinite(limit)]
        text += f", with {name} {' and '.join(sides)}"
    elif groups:
        text += f", in {counted(groups, 'group')}"
    elif threshold is not None and is_plain:
        side = "up to" if options.keep_worst is None else "down to"
        text += f", with {name} {side} {threshold:.3f}"
    text += "."
    if len(scores) > total:
        text += f"\nLeft out {counted(len(scores) - total, f'blank {noun}')}."
    if total and is_plain:
        scores.sort()  # NaN sorts last
        values = np.percentile(scores[:total], PERCENTILES, overwrite_input=True)
        spread = (f"{value:.2f} ({p}%)" for p, value in zip(PERCENTILES, values, strict=True))
        text += f"\nPercentiles: {', '.join(spread)}."
    return text
