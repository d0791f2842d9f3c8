"""A trace on a terminal: the forward pass, the backward pass, and the gradients."""

import math

import numpy as np
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from rnncli.display import describe
from rnncli.display.escape import visible
from rnncli.display.gates import gates_table, signed_key, signed_limit, signed_strip, unit_table
from rnncli.display.style import (
    ACCENT,
    bar,
    facts,
    heat_style,
    pad,
    table,
    truncate,
    uniform_loss,
    widest,
)
from rnncli.model_data import ModelData
from rnncli.nn.functional import Array
from rnncli.trace import Trace

FEWEST_UNITS, MOST_UNITS = 16, 48  # further guesses are shown only if the fewest still fit
# The gradient's bars run between these powers of ten in every trace, so that two can be compared.
LOWEST_POWER, HIGHEST_POWER = -8, 2


def trace_tables(trace: Trace, model: ModelData, width: int, unit: int | None = None) -> Group:
    """Draw the forward pass, any gates, the backward pass and the gradients, or else one unit."""
    inputs = [_name(x, width) for x in trace.inputs]
    if not model.labels:
        inputs[0] = "start"
    if unit is not None:
        return Group(
            _heading(f"Unit {unit}", "the numbers of one hidden unit at each step"),
            unit_table(trace, model.config, inputs, width, unit),
        )

    parts: list[RenderableType] = [
        _heading("Forward", "each state a<t> comes from the input x<t> and the state before it"),
        _forward(trace, model, inputs, width),
    ]
    if trace.gate_values:
        parts += [
            "",
            _heading("Gates", "a gate is a number from 0 (closed) to 1 (open) for each unit"),
            gates_table(trace, model.config, inputs, width),
        ]
    return Group(
        *parts,
        "",
        _heading("Backward", "the gradient flows from the last row up to the first"),
        _backward(trace, model, inputs, width),
        "",
        _heading("Gradients", "training would move each array against its gradient"),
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
    limit = signed_limit(a)

    rows, top = table(*headers), uniform_loss(model.config.outputs)
    for t, loss in enumerate(trace.losses):
        cells: list[Text | str] = [
            str(t + 1),
            inputs[t],
            str(trace.x[t]),
            signed_strip(a[t], limit),
        ]
        if trace.y[t] >= 0:
            coloured = Text.assemble((f"{loss:.3f}", heat_style(loss, top)))
            cells += [guesses[t], targets[t], _probability(loss), coloured]
        rows.add_row(*cells)

    whose = " of the top layer" if model.config.layers > 1 else ""
    which = "all" if a.shape == trace.a.shape else f"{units} of the"
    state = f"a<t>  {which} {trace.a.shape[1]} units{whose}, "
    return Group(
        rows,
        Text(f"L = Σ L<t> = {trace.losses.sum():,.3f}", "bold"),
        Text.assemble((state, "dim"), signed_key(limit)),
        Text("ŷ[y]  the probability given to the target y<t>; the loss L<t> is -log ŷ[y]", "dim"),
    )


def _probability(loss: float) -> str:
    p = math.exp(-loss)
    return f"{p:.3f}" if p >= 0.001 or p < 1e-99 else f"{p:.0e}"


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
    state = "a<t>" if trace.c is None else "[a;c]"
    of_whole_loss, of_last_loss = f"‖∂L/∂{state}‖", f"‖∂L<T>/∂{state}‖"
    cells_per_power = 4 if width >= 110 else 2 if width >= 80 else 1
    length = cells_per_power * (HIGHEST_POWER - LOWEST_POWER)
    low, high = f"1e{LOWEST_POWER} ", f" 1e{HIGHEST_POWER}"
    scale = low + high.rjust(length - len(low), "·")
    shares, sums = list(map(_norm, trace.shares)), list(map(_norm, trace.sums))

    # The tokens get the room that is left, because the scale must not depend on the text.
    headers = "t >", "x<t>", f"{of_whole_loss} >", f"{of_last_loss} >", scale, "share >", "sum >"
    taken = len(f"{len(inputs)}{of_whole_loss}{of_last_loss}{scale}") + 2 * (len(headers) - 1)
    room = max(5, width - 1 - taken - widest(shares) - widest(sums))
    rows = table(*headers)
    for t, last in enumerate(trace.last_state_gradient):
        x, gradient = truncate(inputs[t], room), _norm(trace.state_gradient[t])
        reach = _gradient_bar(last, length)
        rows.add_row(str(t + 1), x, gradient, f"{last:.1e}", reach, shares[t], sums[t])

    config = model.config
    dW_aa = "the first layer's dW_aa" if config.layers > 1 else "dW_aa"
    this_state = "the top layer's state" if config.layers > 1 else "this step's state"
    notes = [
        ("‖…‖", "a norm, which is one number for the size of a whole array"),
        (of_whole_loss, f"how much the whole loss depends on {this_state}"),
        (of_last_loss, "the same for the last step's loss, with a bar on a log scale"),
        ("share", f"the norm of this step's share of {dW_aa}"),
        ("sum", "the norm of the sum of the shares, from the last step to here"),
    ]
    if trace.c is not None:
        notes.insert(1, (state, "the LSTM's whole state: a<t> and c<t> together"))
    fall = _fall(trace.last_state_gradient, config.whole_line and config.bidirectional)
    whole = _norm(float(np.linalg.norm(trace.grads["W_aa"])))
    proof = f"The shares add up to dW_aa, whose norm is {whole}, to within {trace.gap:.0e}."
    return Group(rows, *(Text(line, "bold") for line in [*fall, proof]), facts(notes, "dim"))


def _gradient_bar(norm: float, length: int) -> Text:
    """A bar on the fixed log scale. An arrow marks a norm that is beyond one of its ends."""
    if norm == 0:
        return Text()
    share = (math.log10(norm) - LOWEST_POWER) / (HIGHEST_POWER - LOWEST_POWER)
    if share < 0:
        return Text("◂", ACCENT)
    return bar(1, length - 1).append("▸") if share > 1 else bar(share, length)


def _fall(norms: Array, from_both_ends: bool) -> list[str]:
    """Sentences that say by what factor the last loss's gradient changed on its way back."""
    T = len(norms)
    if T == 1 or not norms[-1]:
        return []
    sentences, first = [], int(np.flatnonzero(norms)[0])
    if from_both_ends:
        first = int(norms[:-1].argmin())
        sentences.append("The model reads in both directions, so the gradient enters at both ends.")
    elif first > 0:  # a line model started again there, or the gradient is too small for a float
        sentences.append(f"The gradient of L<T> is 0 before step {first + 1}.")
    if first < T - 1:
        change = _change(float(norms[-1]), float(norms[first]))
        sentences.append(f"From step {T} back to step {first + 1}, the gradient of L<T> {change}.")
    return sentences


def _change(before: float, after: float) -> str:
    if after == 0:
        return "fell to 0"
    factor = max(before, after) / min(before, after)
    rounded = f"{float(f'{factor:.2g}'):,.0f}" if 10 <= factor < 1e7 else f"{factor:#.2g}"
    return f"{'grew' if after > before else 'fell'} by a factor of {rounded}"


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
