"""A trace on a terminal: the forward pass, the backward pass, and the gradients."""

import math

import numpy as np
from rich.console import Group
from rich.table import Table
from rich.text import Text

from rnncli.display import describe
from rnncli.display.escape import visible
from rnncli.display.style import (
    HEIGHTS,
    bar,
    facts,
    heat_style,
    pad,
    table,
    truncate,
    uniform_loss,
    widest,
)
from rnncli.inference.trace import Trace
from rnncli.model_data import ModelData
from rnncli.nn.functional import Array

# a<t> from negative to positive, blue to orange, with one colour for each of the HEIGHTS.
UNITS = ["#2166ac", "#4393c3", "#7fb5d5", "#a5a5a5", "#f0ab6b", "#e8823a", "#d4551b"]
FEWEST_UNITS, MOST_UNITS = 16, 48  # further guesses are shown only if the fewest still fit


def trace_tables(trace: Trace, model: ModelData, width: int) -> Group:
    """Draw a trace as three tables: the forward pass, the backward pass and the gradients."""
    inputs = [_name(x, width) for x in trace.inputs]
    if not model.labels:
        inputs[0] = "start"
    return Group(
        _heading("Forward", "each state a<t> comes from x<t> and the state before"),
        _forward(trace, model, inputs, width),
        "",
        _heading("Backward", "read from the last row up"),
        _backward(trace, model, inputs, width),
        "",
        _heading("Gradients", "what one step of learning would follow"),
        _gradients(trace),
    )


def _heading(title: str, remark: str) -> Text:
    return Text.assemble((title, "bold underline"), (f"  {remark}", "dim"))


def _name(token: str, width: int) -> str:
    return truncate(visible(token), max(6, width // 8))


def _forward(trace: Trace, model: ModelData, inputs: list[str], width: int) -> Group:
    headers = "t >", "x<t>", "index >", "a<t>", "top of ŷ<t>", "y<t>", "ŷ[y] >", "L<t> >"
    targets = [_name(y or "", width) for y in trace.targets]
    numbers = len(str(len(inputs))) + 5 + 5 + 6 + 2 * (len(headers) - 1)  # with the gaps
    free = width - 1 - numbers - widest(["x<t>", *inputs]) - widest(["y<t>", *targets])
    best, probabilities = trace.likeliest(3)
    for count in 3, 2, 1:
        guesses = _guesses(best[:, :count], probabilities[:, :count], model, width)
        room = free - widest(["top of ŷ<t>", *guesses])
        if room >= FEWEST_UNITS:
            break
    units = min(max(4, room), MOST_UNITS, trace.a.shape[1])
    a = trace.a[:, :units]
    limit = max(1, math.ceil(10 * np.abs(a).max())) / 10  # gated cells' states are often small

    rows, top = table(*headers), uniform_loss(model.config.outputs)
    for t, loss in enumerate(trace.losses):
        cells: list[Text | str] = [
            str(t + 1),
            inputs[t],
            str(trace.x[t]),
            _units(a[t] / limit),
        ]
        if trace.y[t] >= 0:
            coloured = Text.assemble((f"{loss:.3f}", heat_style(loss, top)))
            cells += [guesses[t], targets[t], _probability(loss), coloured]
        rows.add_row(*cells)

    whose = " of the top layer" if model.config.layers > 1 else ""
    which = "all" if a.shape == trace.a.shape else f"{units} of the"
    state = f"a<t>  {which} {trace.a.shape[1]} units{whose}, from {-limit:g} "
    return Group(
        rows,
        Text(f"L = Σ L<t> = {trace.losses.sum():,.3f}", "bold"),
        Text.assemble(
            (state, "dim"), _units(np.linspace(-1, 1, len(UNITS))), (f" to {limit:g}", "dim")
        ),
        Text("ŷ[y]  the probability given to the target y<t>; L<t> = -log ŷ[y]", "dim"),
    )


def _probability(loss: float) -> str:
    p = math.exp(-loss)
    return f"{p:.3f}" if p >= 0.001 or p < 1e-99 else f"{p:.0e}"


def _units(a: Array) -> Text:
    levels = np.clip((a + 1) * len(UNITS) / 2, 0, len(UNITS) - 1).astype(int)
    return Text.assemble(*((HEIGHTS[level], UNITS[level]) for level in levels))


def _guesses(best: Array, probabilities: Array, model: ModelData, width: int) -> list[Text]:
    """Each step's likeliest outputs, in columns of their own."""
    cells = [Text() for _ in best]
    for column, chances in zip(best.T, probabilities.T, strict=True):
        names = [_name(model.output(k), width) for k in column]
        shares = [f"{chance:.0%}" for chance in chances]
        name_width, share_width = widest(names), widest(shares)
        for cell, name, share in zip(cells, names, shares, strict=True):
            cell.append("  " if cell else "").append(pad(name, name_width))
            cell.append(f" {share:>{share_width}}", "dim")
    return cells


def _backward(trace: Trace, model: ModelData, inputs: list[str], width: int) -> Group:
    reached = trace.last_gradient[trace.last_gradient > 0]
    high = math.ceil(math.log10(reached.max())) if len(reached) else 0
    low = min(high - 2, math.floor(math.log10(reached.min(initial=1))))
    length = max(12, min(width - 51 - widest(["x<t>", *inputs]), 40))
    scale = f"1e{low} " + f" 1e{high}".rjust(length - len(f"1e{low} "), "·")

    rows = table("t >", "x<t>", "‖∂L/∂a<t>‖ >", "‖∂L<T>/∂a<t>‖ >", scale, "share >", "sum >")
    for t, last in enumerate(trace.last_gradient):
        reach = bar((math.log10(last) - low) / (high - low) if last else 0, length)
        gradient, share, total = map(_norm, (trace.gradient[t], trace.shares[t], trace.sums[t]))
        rows.add_row(str(t + 1), inputs[t], gradient, f"{last:.1e}", reach, share, total)

    dW_aa = "the first layer's dW_aa" if model.config.layers > 1 else "dW_aa"
    notes = [
        ("‖∂L/∂a<t>‖", "how much the whole loss depends on this state"),
        ("‖∂L<T>/∂a<t>‖", "how much of the last step's loss reaches it, on a log scale"),
        ("share", f"the norm of this step's part of {dW_aa}"),
        ("sum", "the norm of the parts from the last step to here, added up"),
    ]
    whole = _norm(float(np.linalg.norm(trace.grads["W_aa"])))
    proof = f"The parts add up to dW_aa, whose norm is {whole}, to within {trace.gap:.0e}."
    return Group(rows, Text(proof, "bold"), facts(notes, "dim"))


def _norm(value: float) -> str:
    """In at most 7 cells, and with the points in line for as long as that is possible."""
    return f"{value:.3f}" if value == 0 or 0.001 <= value < 999 else f"{value:.1e}"


def _gradients(trace: Trace) -> Table:
    rows = table("array", "shape", "‖∂L/∂array‖ >", "")
    norms = {name: float(np.linalg.norm(grad)) for name, grad in trace.grads.items()}
    for name, norm in norms.items():
        length = bar(norm / (max(norms.values()) or 1), 24)
        rows.add_row(name, describe.size(trace.grads[name].shape), _norm(norm), length)
    return rows
