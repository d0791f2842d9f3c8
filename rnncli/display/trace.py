"""A trace on a terminal: the forward pass, the backward pass, and the gradients."""

import math

import numpy as np
from rich.console import Group
from rich.table import Table
from rich.text import Text

from rnncli.display.escape import visible
from rnncli.display.style import bar, heat, hottest, table
from rnncli.inference.trace import Trace
from rnncli.model import ModelData
from rnncli.nn.arrays import Array

# a<t> from -1 to 1, blue to orange. The heights carry it where there is no colour.
UNITS = ["#2166ac", "#4393c3", "#7fb5d5", "#9aa5ad", "#b0a395", "#f0ab6b", "#e8823a", "#d4551b"]
HEIGHTS = "▁▂▃▄▅▆▇█"


def show(trace: Trace, model: ModelData, width: int) -> Group:
    names = [visible(x) for x in trace.inputs]
    if not model.labels:
        names[0] = "start"
    layer = " of the top layer" * (model.shape.layers > 1)
    forward, shown = _forward(trace, model, names, width)
    units = f"a<t>: the first {shown} of {trace.a.shape[1]} units{layer}, from "
    return Group(
        Text("Forward", "bold underline"),
        forward,
        Text.assemble((units + "-1 ", "dim"), _units(np.linspace(-1, 1, 8)), (" 1", "dim")),
        Text.assemble("\n", ("Backward", "bold underline"), " (read from the last row up)"),
        _backward(trace, names, width),
        Text(
            f"Σ_t share<t> is dW_aa, of norm {np.linalg.norm(trace.grads['W_aa']):.4g}; "
            f"the two differ by {trace.gap:.0e}.",
            "bold",
        ),
        Text.assemble("\n", ("Gradients", "bold underline")),
        _gradients(trace),
    )


def _units(a: Array) -> Text:
    levels = np.clip((a + 1) * len(UNITS) / 2, 0, len(UNITS) - 1).astype(int)
    return Text.assemble(*((HEIGHTS[n], UNITS[n]) for n in levels))


def _forward(trace: Trace, model: ModelData, names: list[str], width: int) -> tuple[Table, int]:
    total, top = f"L = {trace.losses.sum():.3f}", hottest(model.shape.outputs)
    headers = "t >", "x<t>", "index >", "a<t>", "top of ŷ<t>", "y<t>", "ŷ[y] >", "L<t> >"
    targets = [visible(y or "") for y in trace.targets]
    best = np.argsort(-trace.y_hat, axis=1, kind="stable")

    def guesses(count: int) -> list[Text]:
        return [
            Text("  ").join(
                Text.assemble(visible(model.output(k)), (f" {trace.y_hat[t, k]:.0%}", "dim"))
                for k in best[t, : count * (trace.y[t] >= 0)]
            )
            for t in range(len(best))
        ]

    def room(count: int) -> int:
        columns = [*names, "x<t>"], [*targets, "y<t>"], [*map(str, guesses(count)), headers[4]]
        return width - 38 - sum(max(Text(cell).cell_len for cell in column) for column in columns)

    count = next((n for n in (3, 2) if room(n) >= 16), 1)
    shown = min(trace.a.shape[1], max(4, min(room(count), 48)))
    rows = table(*headers, footers=[""] * 7 + [total])
    for t, guess in enumerate(guesses(count)):
        loss, scored = trace.losses[t], trace.y[t] >= 0
        judged = (f"{math.exp(-loss):.3f}", Text(f"{loss:.3f}", heat(loss, top))) if scored else ()
        rows.add_row(
            str(t + 1),
            names[t],
            str(trace.x[t]),
            _units(trace.a[t, :shown]),
            guess,
            targets[t],
            *judged,
        )
    return rows, shown


def _backward(trace: Trace, names: list[str], width: int) -> Table:
    logs = np.log10(np.maximum(trace.last_gradient, 1e-300))
    high = math.ceil(logs.max())
    low = min(high - 2, math.floor(logs[logs > -300].min(initial=high)))
    length = max(6, min(40, width - 54 - max(Text(name).cell_len for name in [*names, "x<t>"])))
    rows = table(
        "t >", "x<t>", "‖∂L/∂a<t>‖ >", "‖∂L<T>/∂a<t>‖ >", "log scale", "‖share‖ >", "‖sum‖ >"
    )
    for t, name in enumerate(names):
        reach = f"{trace.last_gradient[t]:.2e}", bar((logs[t] - low) / (high - low), length)
        rows.add_row(
            str(t + 1),
            name,
            f"{trace.gradient[t]:.4f}",
            *reach,
            f"{trace.shares[t]:.4g}",
            f"{trace.sums[t]:.4g}",
        )
    return rows


def _gradients(trace: Trace) -> Table:
    rows = table("array", "shape", "‖∂L/∂array‖ >", "")
    norms = {name: float(np.linalg.norm(grad)) for name, grad in trace.grads.items()}
    for name, grad in trace.grads.items():
        length = bar(norms[name] / (max(norms.values()) or 1), 20)
        rows.add_row(name, " × ".join(map(str, grad.shape)), f"{norms[name]:.4g}", length)
    return rows
