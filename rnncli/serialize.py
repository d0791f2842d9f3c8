"""Rows of results as JSON, TSV and CSV."""

import json
import math
import re
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import cache
from typing import Any

Row = dict[str, Any]
ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False)
FLOAT = "%.8g"
TSV_ESCAPES = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"})
NEEDS_QUOTES = re.compile(r'[,"\r\n]|^\s|\s$')
FORMULA = re.compile(r"\s*[=+\-@]\s*\S")
NUMBER = re.compile(r"[-+]?(\d+([.,]\d+)*\.?|\.\d+)([eE][-+]?\d+)?%?|-inf")


def to_json(value: Any) -> str:
    """Write a value as one line of JSON, with null for a number that is not finite.

    A Decimal is a number from the user's own JSON, and keeps all its digits.
    """
    with suppress(ValueError, TypeError):
        return ENCODER.encode(value)
    if isinstance(value, dict):
        return "{" + ", ".join(f"{to_json(k)}: {to_json(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(to_json, value)) + "]"
    return str(value) if isinstance(value, Decimal) else "null"


def as_python(value: Any) -> Any:
    """A value as `json.loads` would give it back from `to_json`."""
    if isinstance(value, dict):
        return {key: as_python(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(as_python, value))
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    return value


def to_tsv(values: Iterable[Any]) -> str:
    """Write values as one line of TSV, with tabs, line ends and backslashes escaped."""
    values = tuple(values)
    if template := _tsv_template(*map(type, values)):  # this way is four times as fast
        line = template % values
        if line.count("\t") < len(values) and not ("\\" in line or "\n" in line or "\r" in line):
            return line
    return "\t".join([as_cell(value).translate(TSV_ESCAPES) for value in values])


@cache
def _tsv_template(*types: type) -> str | None:
    formats = {float: FLOAT, int: "%d", bool: "%d", str: "%s"}
    return "\t".join(map(formats.__getitem__, types)) if set(types) <= set(formats) else None


def to_csv(values: Iterable[Any], own: Container[str] = ()) -> str:
    """Write values as one row of CSV. `own` has the cells that the user's row came with."""
    cells = without_formulas([as_cell(value) for value in values], own)
    return ",".join(in_quotes(cell) if NEEDS_QUOTES.search(cell) else cell for cell in cells)


def as_cell(value: Any) -> str:
    """A value as the text of a table's cell."""
    if isinstance(value, float):
        return FLOAT % value
    if isinstance(value, bool):
        return str(int(value))
    if isinstance(value, list | dict):
        return to_json(value)
    return "" if value is None else str(value)


def in_quotes(text: str) -> str:
    """A text as a quoted cell."""
    return '"' + text.replace('"', '""') + '"'


def is_formula(cell: str) -> bool:
    """Whether a spreadsheet would run this cell. A number or a single mark is safe."""
    return bool(FORMULA.match(cell)) and not NUMBER.fullmatch(cell.strip())


def without_formulas(cells: Iterable[str], own: Container[str]) -> list[str]:
    """The cells, with a ' before each formula. Copies of the user's `own` cells stay exact."""
    return ["'" + cell if is_formula(cell) and cell not in own else cell for cell in cells]


def with_distinct_keys(pairs: Sequence[tuple[str, Any]], taken: Iterable[str] = ()) -> Row:
    """A row of all the pairs. A name that is in use gets a number, as in pandas: `n`, `n.1`."""
    used, names, row = set(taken), {name for name, _ in pairs}, {}
    for name, value in pairs:
        key, number = name, 0
        while key in used or (number and key in names):
            number += 1
            key = f"{name}.{number}"
        used.add(key)
        row[key] = value
    return row


def flattened(row: Row) -> Row:
    """The row for a table, in which `{"a": {"b": 1}}` becomes `{"a_b": 1}`."""
    flat: Row = {}
    for name, value in row.items():
        if isinstance(value, dict):
            flat |= {f"{name}_{key}": item for key, item in value.items()}
        else:
            flat[name] = value
    return flat
