"""The labels in one field of a record: one or several, as names or as numbers."""

import ast
import json
import re
import warnings
from collections import Counter
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from rnncli.errors import RnncliError, UsageError, Warn, counted, first_of, short
from rnncli.formats.cleanup import DIRECTION_MARKS, valid_text, whole_text
from rnncli.formats.records import BadRecord
from rnncli.formats.source import SURROGATE
from rnncli.options import ReadOptions

PREFIX = "__label__"
NUMBER = re.compile(r"(-?[0-9]{1,18})(\.0+)?")  # pandas writes 1.0 in a column that has gaps
FLAGS = {"0": False, "0.0": False, "false": False, "1": True, "1.0": True, "true": True}
LONGEST_LIST = 100_000  # characters
SEVERAL = "To learn any number of labels for a text, train with --multi-label."


def are_numbers(labels: Iterable[str]) -> bool:
    """Whether every label is a whole number."""
    return all(map(NUMBER.fullmatch, labels))


class LabelReader:
    """Reads labels as the options say. It puts a name from --label-names in place of a number."""

    def __init__(self, options: ReadOptions) -> None:
        given, self._options, self._has_named = options.label_names, options, False
        self._names = [] if given is None else list(map(_clean, valid_text(given).split(",")))
        if not all(self._names):
            raise UsageError("--label-names has an empty name. Give them like O,B-PER,I-PER.")
        for name, count in Counter(self._names).items():
            if count > 1:
                raise UsageError(f"--label-names has {short(name)} more than once.")

    def one(self, value: Any, where: str) -> str:
        """A tag, or the label of a span. `where` is its file and its line."""
        value = value[0] if isinstance(value, list) and len(value) == 1 else value
        if not (label := _clean(value)):
            raise BadRecord(f"expected {'one label, not several' if value else 'a label'}.")
        return self._named(label, where)

    def of_text(self, value: Any, where: str) -> list[str]:
        """A classifier's labels: any number with --multi-label, and otherwise just one."""
        items = value if isinstance(value, list) else _written_list(_clean(value))
        if not self._options.multi_label:
            if items is not None and len(items) != 1 and value != "":
                raise BadRecord(f"{'several' if items else 'no'} labels for one text. {SEVERAL}")
            return [self.one(items or value, where)]
        if items is None:
            separator = self._options.label_separator
            items = _clean(value).split(separator) if separator else [value]
        if any(isinstance(item, list | dict) for item in items):
            raise BadRecord("expected a list of labels.")
        labels = list(filter(None, map(_clean, items)))
        if labels[1:] and set(labels) <= set(FLAGS):  # a yes or a no for each label
            if len(labels) == len(self._names):
                return [name for name, flag in zip(self._names, labels, strict=True) if FLAGS[flag]]
            if not self._names or len(set(labels)) < len(labels):
                raise BadRecord(
                    "expected the names of the labels, and not a 0 or a 1 for each label. "
                    f"To say what those {len(labels)} flags stand for, add --label-names."
                )
        return list(dict.fromkeys(self._named(label, where) for label in labels))

    def report(self, warn: Warn) -> None:
        """Show which name each number got, so that a wrong order can be seen."""
        if self._has_named:
            pairs = [f"{number} is {short(name)}" for number, name in enumerate(self._names)]
            warn(f"The numbered labels are named: {first_of(pairs, 5)}.")

    def _named(self, label: str, where: str) -> str:
        match = NUMBER.fullmatch(label)
        if not self._names or (not match and {label, f"B-{label}"} & set(self._names)):
            return label
        if not match:  # such as NaN, which like -1 is how data sets mark a missing label
            raise BadRecord(
                f"the label {short(label)} is neither a whole number nor one of --label-names."
            )
        number, self._has_named = int(match[1]), True
        if number < 0:
            raise BadRecord(f"the label {label} is below 0, so it has no name.")
        if number >= len(self._names):
            raise RnncliError(
                f"{where}: the label {label} has no name, since --label-names has only "
                f"{counted(len(self._names), 'name')}. Give one for each number from 0."
            )
        return self._names[number]


def _clean(value: Any) -> str:
    """A text, a number or a truth value as a label, without what cannot be seen. Otherwise ""."""
    if isinstance(value, bool):
        return json.dumps(value)
    if not isinstance(value, str | int | float | Decimal):
        return ""
    text = SURROGATE.sub("\ufffd", DIRECTION_MARKS.sub("", str(value)))
    return whole_text(text).strip(" \t\n")


def _written_list(cell: str) -> list[Any] | None:
    """The items, if it is a list as fastText, JSON, Python or NumPy writes one."""
    if cell.startswith(PREFIX):
        return list(dict.fromkeys(filter(None, (s.rstrip(",;| ") for s in cell.split(PREFIX)))))
    if not (cell.startswith("[") and cell.endswith("]")) or len(cell) > LONGEST_LIST:
        return None
    with_commas = re.sub(r"""('[^']*'|"[^"]*"|[\d.]+)\s*,?\s*""", r"\1,", cell)
    for parse, text in (
        (json.loads, cell),
        (ast.literal_eval, with_commas),
        (ast.literal_eval, cell),
    ):
        try:
            with warnings.catch_warnings(action="ignore"):  # Python warns of an unknown escape
                items = parse(text)
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            continue
        if isinstance(items, list) and all(type(item) in (str, int, float) for item in items):
            return items
    return None
