"""Names for labels that the files give as numbers."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import repeat

from rnncli.errors import RnncliError, UsageError, Warn
from rnncli.reading.cleanup import valid_text, whole_text
from rnncli.reading.record import Record
from rnncli.reading.source import Source
from rnncli.wording import counted, first_of, short

NUMBER = re.compile(r"(-?[0-9]{1,18})(\.0+)?")  # pandas writes 1.0 in a column that has gaps


class Unlabelled(Exception):
    """A record has a label such as -1 or NaN, which is how data sets mark a missing one."""


def are_numbers(labels: Iterable[str]) -> bool:
    """Whether every label is a whole number."""
    return all(map(NUMBER.fullmatch, labels))


class LabelNames:
    """Puts a name from --label-names in place of each number. A name may also be given as it is."""

    def __init__(self, given: str | None) -> None:
        parts = [] if given is None else valid_text(given).split(",")
        self._names = [whole_text(part).strip() for part in parts]
        self._is_used = False
        if not all(self._names):
            raise UsageError("--label-names has an empty name. Give them like O,B-PER,I-PER.")
        for name, count in Counter(self._names).items():
            if count > 1:
                raise UsageError(f"--label-names has {short(name)} more than once.")

    def named(self, record: Record, source: Source) -> Record:
        """The record, with names for its labels or for those of its spans."""
        if not self._names:
            return record
        if record.spans:
            spans = [
                s._replace(label=self._name(s.label, source, record.line)) for s in record.spans
            ]
            return record._replace(spans=spans)
        pairs = zip(record.labels, record.token_lines or repeat(record.line), strict=False)
        return record._replace(labels=[self._name(label, source, line) for label, line in pairs])

    def report(self, warn: Warn) -> None:
        """Show which name each number got, so that a wrong order can be seen."""
        if self._is_used:
            pairs = [f"{number} is {short(name)}" for number, name in enumerate(self._names)]
            warn(f"The numbered labels are named: {first_of(pairs, 5)}.")
        elif self._names:
            warn("--label-names has no effect on the training files, since no label is a number.")

    def _name(self, label: str, source: Source, line: int) -> str:
        match = NUMBER.fullmatch(label)
        if match is None:
            if label in self._names or f"B-{label}" in self._names:  # the latter for a span
                return label
            raise Unlabelled(
                f"{source}, line {line}: the label {short(label)} is neither a whole number "
                "nor one of --label-names."
            )
        number, self._is_used = int(match[1]), True
        if number < 0:
            raise Unlabelled(
                f"{source}, line {line}: the label {label} is below 0, so it has no name."
            )
        if number >= len(self._names):
            raise RnncliError(
                f"{source}, line {line}: the label {label} has no name, since --label-names has "
                f"only {counted(len(self._names), 'name')}. Give one for each number from 0."
            )
        return self._names[number]
