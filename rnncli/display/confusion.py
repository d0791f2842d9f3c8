"""The confusion matrix on a terminal: a grid if it fits, and otherwise a line for each label."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from rich.console import Group
from rich.text import Text

from rnncli.display.grades import label_name
from rnncli.display.style import heat_style, pad, table, widest
from rnncli.inference.labelling.mistakes import Confusion
from rnncli.wording import first_of

LABEL = 24  # cells that a label may take
NAMED_ANSWERS = 3  # on a label's line

Matrix = dict[str | None, Counter[str | None]]  # each true label's answers


def confusion(cells: Sequence[Confusion], width: int) -> Group:
    """Draw the matrix in the fullest form that fits in `width` cells."""
    matrix: Matrix = defaultdict(Counter)
    for label, predicted, count in cells:
        matrix[label][predicted] = count
    labels = sorted({*matrix, *(c.predicted for c in cells)}, key=lambda name: (name is None, name))
    names = [label_name(label, LABEL) for label in labels]
    numbers = [str(n + 1) for n in range(len(labels))]
    numbered = [f"{n:>{len(numbers[-1])}} {name}" for n, name in zip(numbers, names, strict=True)]
    for sides, heads in (names, names), (numbered, numbers):
        if 2 * len(labels) < width:
            lines = list(_grid(matrix, labels, sides, heads))
            if widest(lines) <= width:
                note = "Each row is a true label, and each column is an answer."
                return Group(*lines, "", Text(note, "dim"))
    return _by_label(matrix)


def _grid(
    matrix: Matrix, labels: Sequence[str | None], sides: Sequence[str], heads: Sequence[str]
) -> Iterator[Text]:
    """A mistake has the colour of its share of the row."""
    rows = [matrix.get(label, Counter()) for label in labels]
    widths = [
        widest([head, *(str(row[label]) for row in rows)])
        for head, label in zip(heads, labels, strict=True)
    ]
    gap, side_width = " " if heads is not sides else "  ", widest(sides)
    titles = (
        gap + " " * (w - cell_len(head)) + head for head, w in zip(heads, widths, strict=True)
    )
    yield Text(" " * side_width + "".join(titles), "bold")
    for true, side, row in zip(labels, sides, rows, strict=True):
        line, total = pad(Text(side, "bold"), side_width), row.total()
        for label, w in zip(labels, widths, strict=True):
            count = row[label]
            style = "dim" if not count else "bold" if label == true else heat_style(count, total)
            cell = str(count or "·")
            line.append(gap + " " * (w - len(cell))).append(cell, style)
        yield line


def _by_label(matrix: Matrix) -> Group:
    rows = table("label", "right >", "wrong >", "mistaken for")
    wrong = {label: row - Counter({label: row[label]}) for label, row in matrix.items()}
    for label in sorted(matrix, key=lambda label: -wrong[label].total()):
        answers = [f"{label_name(name, LABEL)} ({n:,})" for name, n in wrong[label].most_common()]
        counts = f"{matrix[label][label]:,}", f"{wrong[label].total():,}"
        rows.add_row(label_name(label, LABEL), *counts, first_of(answers, NAMED_ANSWERS))
    note = "There are too many labels for a grid. To get every count, add --csv."
    return Group(rows, "", Text(note, "dim"))
