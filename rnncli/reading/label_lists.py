"""Several labels in one cell of a table, or in one string."""

import ast
import json
import re
import warnings
from collections.abc import Iterable

from rnncli.reading.cleanup import valid_text, whole_text
from rnncli.reading.record import Wanted

PREFIX = "__label__"
NEXT_LABEL = re.compile(rf"[,;|\s]?{PREFIX}")
LONGEST_LIST = 100_000  # characters
SEVERAL = "To learn any number of labels for a text, train with --multi-label."


class BadLabels(Exception):
    """What is wrong with the labels of one record."""


def labels_in_cell(cell: str, wanted: Wanted) -> list[str]:
    """The labels in a cleaned cell: any number with --multi-label, and otherwise just one."""
    listed = _written_list(cell)
    if wanted.multi_label:
        if listed is None:
            listed = cell.split(wanted.separator) if wanted.separator else [cell]
        return distinct(listed)
    if listed and len(listed) > 1:
        raise BadLabels(f"several labels for one text. {SEVERAL}")
    if not cell:
        raise BadLabels("expected a label.")
    return [cell]


def split_at_prefixes(text: str) -> list[str]:
    """The labels in a text such as `__label__a,__label__b`."""
    *others, last = NEXT_LABEL.split(text)
    return [label for label in (*(other.rstrip(",;| ") for other in others), last) if label]


def distinct(labels: Iterable[str]) -> list[str]:
    """Each label once, in the same order, and without the spaces round it."""
    names = [name for label in labels if (name := label.strip(" \t\n"))]
    if len(names) > len(set(names)) and set(names) <= {"0", "1", "0.0", "1.0", "true", "false"}:
        raise BadLabels("expected the names of the labels, and not a 0 or a 1 for each label.")
    return list(dict.fromkeys(names))


def _written_list(cell: str) -> list[str] | None:
    """The items, if it is a list as fastText, JSON or Python writes one. pandas saves the last."""
    if cell.startswith(PREFIX):
        return split_at_prefixes(cell)
    if not (cell.startswith("[") and cell.endswith("]")) or len(cell) > LONGEST_LIST:
        return None
    for parse in json.loads, ast.literal_eval:
        try:
            with warnings.catch_warnings(action="ignore"):  # Python warns of an unknown escape
                items = parse(cell)
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            continue
        if isinstance(items, list) and all(type(item) in (str, int, float) for item in items):
            return [whole_text(valid_text(str(item))) for item in items]
    return None
