"""The job that chooses lines or records by their scores: --keep-best and the other filters.

Memory holds a number or two for each line, and no text. To rank lines, the input is read twice.
"""

import math
import numbers
import re
import zlib
from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np

from rnncli.errors import RnncliError, UsageError, counted, short
from rnncli.formats.fields import Group, Text
from rnncli.formats.inputs import Inputs
from rnncli.formats.records import RecordFile
from rnncli.formats.writer import Results
from rnncli.model_data import ModelData
from rnncli.nn.functional import Array
from rnncli.options import flag, option
from rnncli.predictor import LOSS
from rnncli.scoring.rows import line_scores, margin
from rnncli.scoring.scorer import Scorer, ScorerOptions, models_of
from rnncli.scoring.scores import LineScore

PERCENTILES = 5, 25, 50, 75, 95
FILTERS = "Filters, which print input lines chosen by bits_per_char (or by margin)"
KEEPS = "keep_best", "keep_worst", "keep_below", "keep_above"


@dataclass(frozen=True)
class FilterOptions(ScorerOptions):
    """Which lines are kept."""

    keep_best: str | None = option(
        str,
        "Keep the N lines that score lowest, which fit the model best. N is a count, or a "
        "share such as 30% or 1/3.",
        FILTERS,
        metavar="N",
    )
    keep_worst: str | None = option(
        str, "Keep the N lines that score highest.", FILTERS, metavar="N"
    )
    keep_below: float | None = option(
        numbers.Real, "Keep every line that scores below BITS.", FILTERS, metavar="BITS"
    )
    keep_above: float | None = option(
        numbers.Real, "Keep every line that scores above BITS.", FILTERS, metavar="BITS"
    )
    add_score: str | None = option(
        str,
        "Rank by this key or column, which is a log probability, plus that of the text. This "
        "rescores an n-best list.",
        FILTERS,
        metavar="NAME",
    )
    weight: float = option(
        float, "What the text's log probability is multiplied by, for --add-score.", FILTERS, 1
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse(
            " and ".join(map(flag, self.given(*KEEPS))) or "a filter", "sentence_column", "adapt"
        )
        self.refuse_with("keep_best", "keep_worst", "keep_below", "keep_above")
        self.refuse_with("keep_worst", "keep_below", "keep_above")
        self.refuse_with("group_by", "keep_below", "keep_above")
        self.refuse_with("add_score", "against")
        if self.add_score is not None and not self.ranks:
            raise UsageError("--add-score needs --keep-best or --keep-worst.")
        if self.given("weight") and self.add_score is None:
            raise UsageError("--weight needs --add-score.")
        if self.text_fields[1:] or not self.given(*KEEPS):
            raise UsageError("A filter takes one --field at most, and a flag such as --keep-best.")
        for name in self.given("keep_below", "keep_above"):
            if not math.isfinite(getattr(self, name)):
                raise UsageError(f"{flag(name)} must be a finite number.")
        if self.band[0] >= self.band[1]:
            raise UsageError("--keep-above must be lower than --keep-below, or nothing is kept.")
        for name in self.given("keep_best", "keep_worst"):
            amount = getattr(self, name)
            is_amount = re.fullmatch(
                r"\d{1,18}(/[1-9]\d{0,17})?|(\d{0,3}\.)?\d{1,18}%", amount, re.A
            )
            if not is_amount or self.lines_to_keep(10**40) > 10**40:
                raise UsageError(
                    f"{flag(name)} must be a count such as 500, or a share from 0% to 100% "
                    f"such as 30% or 1/3, not {amount!r:.40}."
                )

    @property
    def columns(self) -> Sequence[str]:
        return [*super().columns, *([] if self.add_score is None else [self.add_score])]

    @property
    def ranks(self) -> bool:
        """Whether the lines are chosen by comparing them with each other."""
        return self.keep_best is not None or self.keep_worst is not None

    @property
    def band(self) -> tuple[float, float]:
        """What a score must be above, and what it must be below."""
        above, below = self.keep_above, self.keep_below
        return -math.inf if above is None else above, math.inf if below is None else below

    def lines_to_keep(self, total: int) -> int:
        """How many of `total` lines --keep-best or --keep-worst asks for. A share rounds down."""
        amount = self.keep_best or self.keep_worst or "100%"
        if amount.endswith("%"):
            return Fraction(amount[:-1]) * total // 100
        return Fraction(amount) * total // 1 if "/" in amount else min(int(amount), total)


def keep(
    model: ModelData,
    inputs: Inputs,
    options: FilterOptions,
    on_progress: Callable[[str], None] = lambda scored: None,
) -> Iterator[Results]:
    """The lines that the options keep, in their order. A notice then says how many they were.

    `on_progress` is told how many have been scored so far, as in `120 lines`.
    """
    scorers = [Scorer(one, LOSS, options, inputs.warn) for one in models_of(model, options)]
    second_reading, (above, below) = inputs.again() if options.ranks else inputs, options.band
    values, seen, noun = array("d"), list[Seen](), "line"
    groups, numbers = array("i"), dict[Any, int]()  # of --group-by
    for file in inputs.files():
        seen.append(Seen())
        noun = noun if file.is_plain or options.ids else "record"
        for group in scorers[0].groups(file):
            texts = group.texts
            pairs = zip(texts, line_scores(scorers, texts), strict=True)
            new = [_value(file, text, scores, options) for text, scores in pairs]
            values.extend(new)
            if options.group_by is not None:
                groups.extend(numbers.setdefault(options.group_of(t), len(numbers)) for t in texts)
            if options.ranks:
                seen[-1].add(group)
            else:  # a threshold needs no other line, so nothing waits
                yield Results(group=group.only([above < value < below for value in new]))
            on_progress(counted(len(values), noun))

    scores = np.frombuffer(values)  # (lines,), with NaN for a line that cannot be kept
    is_kept, threshold = (above < scores) & (scores < below), None
    if options.group_by is not None:  # each group is ranked by itself
        order = np.frombuffer(groups, np.intc).argsort(kind="stable")
        for start, end in pairwise([0, *np.bincount(groups).cumsum().tolist()]):
            is_kept[order[start:end]] = _choose(scores[order[start:end]], options)[0]
    elif options.ranks:
        is_kept, threshold = _choose(scores, options)
    if options.ranks:
        yield from _read_again(second_reading, scorers[0], seen, is_kept)
    inputs.warn(_outcome(int(is_kept.sum()), threshold, scores, len(numbers), noun, options))


def _value(
    file: RecordFile, text: Text, scores: Sequence[LineScore], options: FilterOptions
) -> float:
    """The number that a line is chosen by, lowest first. A blank line is in no ranking."""
    if not scores or (not text.text.strip() and options.ranks):
        return math.nan
    if scores[1:]:
        return margin(scores)
    if options.add_score is None:
        return scores[0].bits_per_char if options.group_by is None else scores[0].bits
    written = str(text.others[options.add_score])
    try:
        number = float(written.replace(file.decimal_mark, ".").replace("\u2212", "-"))
    except ValueError:
        number = math.nan
    if math.isnan(number):
        found = f"{short(options.add_score)}, not {short(written)}"
        file.skip(text.line, f"expected a number such as -20.5 in {found}.")
    return options.weight * scores[0].bits * math.log(2) - number


def _choose(scores: Array, options: FilterOptions) -> tuple[Array, float | None]:
    """Which scores are kept, and the last of those. A tie goes to the earlier line."""
    count = options.lines_to_keep(int(np.count_nonzero(~np.isnan(scores))))
    if count == 0:
        return np.zeros(len(scores), bool), None
    sign = 1 if options.keep_worst is None else -1
    ranked = sign * scores
    ranked.partition(count - 1)  # NaN sorts last
    threshold = sign * float(ranked[count - 1])
    is_kept = scores < threshold if sign > 0 else scores > threshold
    ties = np.flatnonzero(scores == threshold)
    is_kept[ties[: count - np.count_nonzero(is_kept)]] = True
    return is_kept, threshold


@dataclass
class Seen:
    """What one reading of a file has found, to tell whether another finds the same."""

    records: int = 0
    checksum: int = 0

    def add(self, group: Group) -> None:
        """Count these records too."""
        lines = [record.raw + "\n" for record, text in group.entries if text]
        self.records += len(lines)
        self.checksum = zlib.crc32("".join(lines).encode(), self.checksum)


def _read_again(
    inputs: Inputs, scorer: Scorer, seen: list[Seen], is_kept: Array
) -> Iterator[Results]:
    """The records that are kept. Those that a log has gained since it was scored are left out."""
    done = 0
    for file, before in zip(inputs.files(), seen, strict=True):
        now = Seen()
        for group in scorer.groups(file):
            known = Group(
                file, [entry for entry in group.entries if entry[1]][: before.records - now.records]
            )
            now.add(known)
            yield Results(group=known.only(is_kept[done : done + len(known.entries)].tolist()))
            done += len(known.entries)
            if now.records == before.records:
                break
        if now != before:
            raise RnncliError(
                f"{file.source} changed while it was being read, so the wrong lines may have been "
                "kept. Filter a copy of it, or pipe it in."
            )


def _outcome(
    kept: int,
    threshold: float | None,
    scores: Array,
    groups: int,
    noun: str,
    options: FilterOptions,
) -> str:
    """How many lines were kept, the threshold, and how the scores are spread. It sorts `scores`."""
    name = "margin" if options.against else "bits_per_char"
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
