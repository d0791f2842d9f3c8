"""The job that chooses lines or records by their scores: --keep-best and the other filters.

Memory holds a number or two for each line, and no text. To rank lines, the input is read twice.
"""

import heapq
import math
import numbers
import re
import sys
import zlib
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import compress, pairwise
from typing import Any

import numpy as np

from rnncli.errors import RnncliError, UsageError, counted, short
from rnncli.formats.fields import Group, Text
from rnncli.formats.inputs import Inputs
from rnncli.formats.records import RecordFile
from rnncli.formats.writer import Results
from rnncli.model_data import ModelData
from rnncli.nn.functional import Array
from rnncli.nn.threads import read_ahead
from rnncli.options import flag, option
from rnncli.predictor import LOSS
from rnncli.scoring.repeats import repeated_shares
from rnncli.scoring.scorer import Scorer, ScorerOptions

PERCENTILES = 5, 25, 50, 75, 95
FILTERS = "Filters, which print input lines chosen by bits_per_char (or by margin)"
MAX_REPEATED = 0.6  # docs/benchmarks.md says what this drops
EXAMPLES = 3  # on each side of the cut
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
    max_repeated: float | None = option(
        float,
        "With --keep-best or --keep-below, drop each line of which more than this share repeats "
        "itself. 1 drops none.",
        FILTERS,
        high=1,
        shown=str(MAX_REPEATED),
        metavar="SHARE",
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
        if self.max_repeated is not None and not self._prefers_the_likely:
            raise UsageError("--max-repeated needs --keep-best or --keep-below, and no --group-by.")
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
    def _prefers_the_likely(self) -> bool:
        return bool(self.given("keep_best", "keep_below")) and self.group_by is None

    @property
    def most_repeated(self) -> float:
        """The highest `repeated` that a line may have."""
        usual = MAX_REPEATED if self._prefers_the_likely else 1
        return usual if self.max_repeated is None else self.max_repeated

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


@dataclass
class NearTheCut:
    """The texts that were only just kept, and only just dropped, each after its score."""

    kept: list[tuple[float, float, str]] = field(default_factory=list)  # first, how far it is
    dropped: list[tuple[float, float, str]] = field(default_factory=list)

    def add(self, texts: Sequence[Text], scores: Array, is_kept: Array, cuts: list[float]) -> None:
        """Consider these texts too."""
        distance = np.abs(scores[:, None] - np.array(cuts)).min(axis=1, initial=np.inf)
        for side, chosen in (self.kept, is_kept), (self.dropped, ~is_kept):
            near = np.flatnonzero(chosen & np.isfinite(distance))
            near = near[distance[near].argsort()[:EXAMPLES]]
            found = [(distance[n], scores[n], texts[n].text[:200]) for n in near]
            side[:] = heapq.nsmallest(EXAMPLES, side + found)


def keep(
    models: Sequence[ModelData],
    inputs: Inputs,
    options: FilterOptions,
    near: NearTheCut | None = None,
) -> Iterator[Results]:
    """The lines that the options keep, in their order. A notice then says how many they were.

    The models are those from `models_of`.
    """
    scorers = [Scorer(one, LOSS, options, inputs.warn) for one in models]
    second_reading, (above, below) = inputs.again() if options.ranks else inputs, options.band
    values, seen, noun = array("d"), list[Seen](), "line"
    groups, numbers = array("i"), dict[Any, int]()  # of --group-by
    cuts = [limit for limit in options.band if math.isfinite(limit)]

    def parted(group: Group, scores: Array, is_kept: Array) -> Results:
        if near:
            near.add(group.texts, scores, is_kept, cuts)
        return Results(group=group.only(is_kept.tolist()), rejected=group.only((~is_kept).tolist()))

    for file in inputs.files():
        seen.append(Seen())
        noun = noun if file.is_plain or options.ids else "record"
        each = scorers[0].groups(file)
        for group in read_ahead(each) if file.source.size else each:  # a pipe must not wait
            texts = group.texts
            new = _values(file, texts, scorers, options)
            values.frombytes(new.tobytes())
            if options.group_by is not None:
                groups.extend(numbers.setdefault(options.group_of(t), len(numbers)) for t in texts)
            if options.ranks:
                seen[-1].add(group)
            else:  # a threshold needs no other line, so nothing waits
                yield parted(group, new, (above < new) & (new < below))

    scores = np.frombuffer(
        values
    )  # (lines,), with NaN for a blank line, and ∞ for a repetitive one
    is_kept, threshold = (above < scores) & (scores < below), None
    if options.group_by is not None:  # each group is ranked by itself
        order = np.frombuffer(groups, np.intc).argsort(kind="stable")
        for start, end in pairwise([0, *np.bincount(groups).cumsum().tolist()]):
            is_kept[order[start:end]] = _choose(scores[order[start:end]], options)[0]
    elif options.ranks:
        is_kept, threshold = _choose(scores, options)
        cuts = [] if threshold is None else [threshold]
    for group, rows in _read_again(second_reading, scorers[0], seen) if options.ranks else ():
        yield parted(group, scores[rows], is_kept[rows])
    inputs.warn(_outcome(int(is_kept.sum()), threshold, scores, len(numbers), noun, options))


def _values(
    file: RecordFile, texts: Sequence[Text], scorers: Sequence[Scorer], options: FilterOptions
) -> Array:
    """The number that each line is chosen by, lowest first. A blank line is in no ranking."""
    counts = [not (text.is_null or (options.ranks and not text.text.strip())) for text in texts]
    values, texts = np.full(len(texts), np.nan), list(compress(texts, counts))
    first, *others = (scorer.texts(texts).sums() for scorer in scorers)
    if others:  # the margin, which is Moore and Lewis's (2010) difference of cross-entropies
        found = first["bits_per_char"] - np.min([one["bits_per_char"] for one in others], axis=0)
    elif options.add_score is None:
        found = first["bits_per_char" if options.group_by is None else "bits"]
    else:
        added = [_number(file, text, options.add_score) for text in texts]
        found = options.weight * first["bits"] * math.log(2) - added
    if options.most_repeated < 1:
        found[repeated_shares([text.text for text in texts]) > options.most_repeated] = np.inf
    values[np.array(counts, bool)] = found
    return values


def _number(file: RecordFile, text: Text, column: str) -> float:
    written = str(text.others[column])
    try:
        number = float(written.replace(file.decimal_mark, ".").replace("\u2212", "-"))
    except ValueError:
        number = math.nan
    if math.isnan(number):
        found = f"{short(column)}, not {short(written)}"
        file.skip(text.line, f"expected a number such as -20.5 in {found}.")
    return max(number, -sys.float_info.max)


def _choose(scores: Array, options: FilterOptions) -> tuple[Array, float | None]:
    """Which scores are kept, and the last of those. A tie goes to the earlier line."""
    count = options.lines_to_keep(int(np.count_nonzero(~np.isnan(scores))))
    count = min(count, int(np.count_nonzero(scores < np.inf)))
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


def _read_again(inputs: Inputs, scorer: Scorer, seen: list[Seen]) -> Iterator[tuple[Group, slice]]:
    """The records, with their places among the scores. Any that a log has gained are left out."""
    done = 0
    for file, before in zip(inputs.files(), seen, strict=True):
        now = Seen()
        for group in scorer.groups(file):
            known = Group(
                file, [entry for entry in group.entries if entry[1]][: before.records - now.records]
            )
            now.add(known)
            yield known, slice(done, done + len(known.entries))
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
    if repetitive := int(np.count_nonzero(scores == np.inf)):
        text += (
            f"\nDropped {counted(repetitive, noun)} with repeated above {options.most_repeated:g}."
        )
        total -= repetitive
    if total and is_plain:
        scores.sort()  # NaN sorts last
        values = np.percentile(scores[:total], PERCENTILES, overwrite_input=True)
        spread = (f"{value:.2f} ({p}%)" for p, value in zip(PERCENTILES, values, strict=True))
        text += f"\nPercentiles: {', '.join(spread)}."
    return text
