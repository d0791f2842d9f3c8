"""A tagger's or a classifier's grades and mistakes on a terminal."""

import math
from collections.abc import Sequence

from rich.console import Group
from rich.text import Text

from rnncli.display.escape import one_line
from rnncli.display.streaming_table import Column, StreamingTable
from rnncli.display.style import Screen, table, truncate, widest
from rnncli.inference.labelling.labeller import Labeller
from rnncli.inference.labelling.metrics import LabelSummary
from rnncli.inference.labelling.mistakes import Mistake
from rnncli.serialize import Row
from rnncli.wording import counted

LABEL = 16  # cells that a label may take beside a text


def label_name(label: str | None, width: int) -> str:
    """A label, or the type of an entity, for a table."""
    return "(none)" if label is None else truncate(one_line(label), width) or "(no type)"


def summary(scores: LabelSummary, labeller: Labeller, has_threshold: bool) -> Group:
    """Draw precision, recall and F1 for each label or type of entity, and then for all of them."""
    if math.isnan(scores.accuracy):
        return Group(Text("coverage 0.0%: no answer reaches --min-probability.", "bold"))
    spans = labeller.marks_spans
    rows = table("entity" if spans else "label", "precision >", "recall >", "f1 >", "support >")
    for label, *shares, support in scores.labels:
        rows.add_row(label_name(label, 40), *(f"{share:.3f}" for share in shares), f"{support:,}")
    if labeller.multi_label:
        grades = f"micro_f1 {scores.micro_f1:.3f}   macro_f1 {scores.macro_f1:.3f}"
        grades = f"accuracy {scores.accuracy:.1%} (all labels right)   {grades}"
    else:
        kind = "exact spans" if spans else "mean over labels"
        grades = f"accuracy {scores.accuracy:.1%}   f1 {scores.f1:.3f} ({kind})"
    foot = [Text(f"loss {scores.loss:.3f}   {grades}", "bold")]
    if has_threshold:
        whole = counted(scores.targets, "token" if labeller.model.task == "tag" else "example")
        part = f" ({round(scores.coverage * scores.targets):,} of {whole} got an answer)"
        foot.append(Text.assemble((f"coverage {scores.coverage:.1%}", "bold"), part))
    return Group(rows, "", *foot)


def print_mistakes(screen: Screen, mistakes: Sequence[Mistake]) -> None:
    """Print a row for each mistake. It names the file only if there are several."""
    if not mistakes:
        return
    names_files = len({mistake.file for mistake in mistakes}) > 1
    rows: list[Row] = [
        {
            "line": (f"{one_line(mistake.file)}:" if names_files else "") + str(mistake.line),
            "label": label_name(mistake.label, LABEL),
            "predicted": label_name(mistake.predicted, LABEL),
            "mistake": mistake,
        }
        for mistake in mistakes
    ]

    def column(key: str, side: int = 1) -> Column:
        return Column(key, side * widest([key, *(row[key] for row in rows)]), lambda row: row[key])

    def text(row: Row) -> Text:
        sentence = row["mistake"].sentence
        return Text.assemble(
            one_line(row["mistake"].text), (f"  {one_line(sentence)}" if sentence else "", "dim")
        )

    columns = [
        column("line", -1),
        column("label"),
        column("predicted"),
        Column("probability", -11, "{0[mistake].probability:.1%}".format),
        Column("text", 0, text),
    ]
    StreamingTable(screen, columns).write(rows)
    note = "The surest come first. Check their labels, which may be wrong."
    screen.print(Text(f"{counted(len(rows), 'mistake')}. {note if rows[1:] else ''}", "dim"))
