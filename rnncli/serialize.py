"""Rows of results as JSON and TSV."""

import json
import math
from collections.abc import Iterable, Mapping
from typing import Any

Row = dict[str, Any]
TSV_ESCAPES = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"})


def to_json(value: Any) -> str:
    """Write a value as one line of JSON, with null for a number that is not finite."""
    return json.dumps(_finite(value), ensure_ascii=False)


def _finite(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def to_tsv(values: Iterable[Any]) -> str:
    """Write values as one line of TSV, with tabs, line ends and backslashes escaped."""
    return "\t".join(map(_tsv_cell, values))


def _tsv_cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.8g}"
    if isinstance(value, bool):
        return str(int(value))
    return "" if value is None else str(value).translate(TSV_ESCAPES)
