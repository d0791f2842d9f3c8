"""A vector drawn as a strip of small bars, with one bar for each unit."""

import math

import numpy as np
from rich.text import Text

from rnncli.display.style import HEIGHTS
from rnncli.nn.functional import Array

# There is one colour for each of the HEIGHTS. Blue is negative, and grey is a closed gate.
SIGNED = [
    "#2166ac",
    "#4393c3",
    "#7fb5d5",
    "#a5a5a5",
    "#f0ab6b",
    "#e8823a",
    "#d4551b",
]
GATE = [
    "#8a8a8a",
    "#7c9585",
    "#6b9f7e",
    "#58a876",
    "#43ae6b",
    "#2bb15e",
    "#0fb04e",
]


def signed_limit(values: Array) -> float:
    """Return a round number that is at least as large as any of the values, ignoring signs."""
    return max(1, math.ceil(10 * np.abs(values).max())) / 10


def signed_strip(values: Array, limit: float) -> Text:
    """Draw values from -limit to limit."""
    return _strip((values / limit + 1) / 2, SIGNED)


def gate_strip(values: Array) -> Text:
    """Draw values from 0 to 1."""
    return _strip(values, GATE)


def signed_key(limit: float) -> Text:
    """Show which values the bars of `signed_strip` stand for."""
    return _key(-limit, limit, SIGNED)


def gate_key() -> Text:
    """Show which values the bars of `gate_strip` stand for."""
    return _key(0, 1, GATE)


def _strip(shares: Array, colours: list[str]) -> Text:
    levels = np.clip(shares * len(HEIGHTS), 0, len(HEIGHTS) - 1).astype(int)
    return Text.assemble(*((HEIGHTS[level], colours[level]) for level in levels))


def _key(low: float, high: float, colours: list[str]) -> Text:
    strip = _strip(np.linspace(0, 1, len(HEIGHTS)), colours)
    return Text.assemble((f"from {low:g} ", "dim"), strip, (f" to {high:g}", "dim"))
