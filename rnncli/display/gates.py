"""The inside of a cell on a terminal: the gates of many units, or all the numbers of one unit.

The symbols are those of Andrew Ng's sequence models course.
"""

import math
from collections.abc import Iterable

import numpy as np
from rich.console import Group
from rich.table import Table
from rich.text import Text

from rnncli.display.style import HEIGHTS, facts, table, widest
from rnncli.nn.config import ModelConfig
from rnncli.nn.functional import Array
from rnncli.trace import Trace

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


SYMBOLS = {
    "forget": "Γf",
    "reset": "Γr",
    "update": "Γu",
    "output": "Γo",
    "candidate": "c̃<t>",
    "c": "c<t>",
    "a": "a<t>",
}
# What each of a cell's values means, in the order in which the cell uses them.
MEANINGS = {
    "lstm": {
        "forget": "the forget gate: how much of c<t-1> is kept (PyTorch's f)",
        "update": "the update gate: how much of the candidate c̃<t> is added (PyTorch's i)",
        "candidate": "the candidate: the new value that the unit could store (PyTorch's g)",
        "c": "the cell state, which is the memory: c<t> = Γf ⊙ c<t-1> + Γu ⊙ c̃<t>",
        "output": "the output gate: how much of tanh(c<t>) becomes a<t> (PyTorch's o)",
        "a": "the hidden state: a<t> = Γo ⊙ tanh(c<t>)",
    },
    "gru": {
        "reset": "the reset gate: how much a<t-1> affects the candidate (PyTorch's r)",
        "update": "the update gate: how much of a<t-1> is replaced (PyTorch's 1 - z)",
        "candidate": "the candidate: the new value that the unit could store (PyTorch's n)",
        "a": "the hidden state: a<t> = Γu ⊙ c̃<t> + (1 - Γu) ⊙ a<t-1>",
    },
}
WITHOUT_GATES = {"a": "the hidden state; this cell has no gates"}
COLUMNS = {"lstm": ("forget", "update", "output", "c"), "gru": ("reset", "update", "candidate")}
MOST_UNITS = 24  # in one strip
LONGEST_BAR = 20  # on each side of zero


def gates_table(trace: Trace, config: ModelConfig, inputs: list[str], width: int) -> Group:
    """Draw each gate's mean and its first few units, and then c<t>, or a GRU's candidate."""
    *gates, stored = names = COLUMNS[config.cell]
    values, directions = trace.gate_values, len(config.directions)
    room = _room(inputs, width) - 2 * len(names) - len("0.00 ") * len(gates)
    count = min((room // len(names) + 1) // directions - 1, MOST_UNITS // directions, config.hidden)
    count = max(1, count)
    # The units that are drawn, (directions, count).
    units = config.hidden * np.arange(directions)[:, None] + np.arange(count)
    limit = signed_limit(values[stored][:, units])

    rows = table("t >", "x<t>", *(f"{SYMBOLS[name]} {name}" for name in gates), SYMBOLS[stored])
    for t, x in enumerate(inputs):
        cells = []
        for name in gates:
            mean = Text(f"{values[name][t].mean():.2f}")
            cells.append(Text(" ").join([mean, *map(gate_strip, values[name][t, units])]))
        strips = (signed_strip(direction, limit) for direction in values[stored][t, units])
        rows.add_row(str(t + 1), x, *cells, Text(" ").join(strips))

    whose = " of the top layer" if config.layers > 1 else ""
    drawn = " and ".join(f"{direction[0]} to {direction[-1]}" for direction in units)
    notes = [
        f"Each number is a gate's mean over all {config.width} units{whose}.",
        f"The bars show units {drawn}. Use --unit N to follow one unit.",
    ]
    if config.bidirectional:
        notes.append(f"The units from {config.hidden} on read the text from its end.")
    key = Text.assemble(
        ("The gates are drawn ", "dim"),
        gate_key(),
        (f", and {SYMBOLS[stored]} ", "dim"),
        signed_key(limit),
    )
    return Group(rows, _meanings(config, names), Text("\n".join(notes), "dim"), key)


def unit_table(
    trace: Trace, config: ModelConfig, inputs: list[str], width: int, unit: int
) -> Group:
    """Draw one unit's numbers at each step, with a bar for the one that holds its memory."""
    values, names = trace.unit(unit), list(MEANINGS.get(config.cell, WITHOUT_GATES))
    memory = "c" if "c" in values else "a"
    limit = signed_limit(values[memory])
    columns = [[f"{value:.2f}" for value in values[name]] for name in names]
    taken = sum(2 + max(4, widest(column)) for column in columns)
    length = max(2, min((_room(inputs, width) - taken - 3) // 2, LONGEST_BAR))

    scale = f"{-limit:g}".ljust(length) + "0" + f"{limit:g}".rjust(length)
    rows = table("t >", "x<t>", *(f"{SYMBOLS[name]} >" for name in names), scale)
    for t, x in enumerate(inputs):
        numbers = [column[t] for column in columns]
        rows.add_row(str(t + 1), x, *numbers, _signed_bar(values[memory][t] / limit, length))

    notes = [f"The bars show {SYMBOLS[memory]}."]
    if config.layers > 1:
        notes.append("This unit is in the top layer.")
    if unit >= config.hidden:
        notes.append("It is part of the network that reads from the end, so read the rows upwards.")
    return Group(rows, _meanings(config, names), Text("\n".join(notes), "dim"))


def _room(inputs: list[str], width: int) -> int:
    """The cells that are left in a row after the step's number and its input."""
    return width - 1 - len(str(len(inputs))) - 2 - widest(["x<t>", *inputs])


def _meanings(config: ModelConfig, names: Iterable[str]) -> Table:
    meanings = MEANINGS.get(config.cell, WITHOUT_GATES)
    return facts([(SYMBOLS[name], meanings[name]) for name in names], "dim")


def _signed_bar(share: float, length: int) -> Text:
    """A bar that goes left or right from a line at zero, for a share from -1 to 1."""
    cells = "━" * round(abs(share) * length)
    left, right = (cells, "") if share < 0 else ("", cells)
    return Text.assemble((left.rjust(length), SIGNED[1]), ("│", "dim"), (right, SIGNED[-2]))
