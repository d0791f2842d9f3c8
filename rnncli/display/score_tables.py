"""The tables of `eval` on a terminal."""

from collections.abc import Sequence
from typing import Any

from rich.cells import cell_len
from rich.console import Group
from rich.text import Text

from rnncli.display import describe
from rnncli.display.escape import one_line, visible
from rnncli.display.style import (
    Batches,
    Column,
    Screen,
    bar,
    heat_colour,
    heat_style,
    print_rows,
    table,
    truncate,
    uniform_loss,
    widest,
)
from rnncli.errors import counted
from rnncli.model_data import ModelData
from rnncli.scoring.filtering import NearTheCut
from rnncli.scoring.summary import Summary, Totals
from rnncli.serialize import Row, as_cell

WORD = 24  # cells that a word may take
NAME = 24  # cells that a model's path may take
TAG = 10  # cells that a tag may take
HOTTEST_SURPRISAL = 30  # bits
HOTTEST_BITS = 14  # a character, about a blind guess's in Chinese
MEASURES = [
    ("loss", "nats a token; lower is better"),
    ("perplexity", "as unsure as among this many"),
    ("perplexity_known", "leaving out unknown tokens"),
    ("bits_per_char", "compares models of any level"),
    ("accuracy", "how often its best guess wins"),
]


def lines(screen: Screen, batches: Batches, paths: Sequence[str]) -> None:
    """The table of `--per-line`. With several models, it shows how they compare."""

    def text(row: Row) -> Text:
        key = one_line(row["id"] + " ") if row.get("id") else ""
        return Text.assemble((key, "dim"), one_line(row["text"]))

    def hot_bits(row: Row) -> Text:
        return Text(f"{row['bits_per_char']:6.2f} ", heat_style(row["bits_per_char"], HOTTEST_BITS))

    columns = [
        Column("log_prob", -10, "{0[log_prob]:.2f}".format, gap=1),
        Column("tokens", -6, "{0[tokens]}".format, gap=1),
        Column("unknown", -7, "{0[unknown]}".format, gap=1),
        Column("bits_per_char", -13, hot_bits),
    ]
    if paths[1:]:
        width = widest(["best", *map(_short_path, paths)])
        columns = [
            Column("bits_per_char", -13, "{0[bits_per_char]:.2f}".format, gap=1),
            Column("margin", -7, "{0[margin]:+.2f}".format),
            Column("best", width, lambda row: _short_path(row["best"])),
        ]
    print_rows(screen, [*columns, Column("text", 0, text)], batches)


def near_the_cut(screen: Screen, near: NearTheCut) -> None:
    """A few texts from each side of a filter's threshold, in the order of their scores."""
    sides = ("kept", near.kept), ("dropped", near.dropped)
    rows: list[Row] = [
        {"side": name, "score": row[1], "text": row[2]} for name, side in sides for row in side
    ]
    columns = [
        Column("near the cut", 12, "{0[side]}".format),
        Column("score", -6, "{0[score]:.3f}".format),
        Column("text", 0, lambda row: one_line(row["text"])),
    ]
    print_rows(screen, columns, [sorted(rows, key=lambda row: row["score"])])


def groups(screen: Screen, rows: Sequence[Row], paths: Sequence[str]) -> None:
    """The table of `--group-by`. With several models, each has a row for each group."""

    def shown(row: Row) -> str:
        return truncate(one_line(as_cell(row["group"]) or "(no group)"), NAME)

    width = widest(["model", *map(_short_path, paths)])
    columns = [
        Column("group", widest(["group", *map(shown, rows)]), shown),
        *([Column("model", width, lambda row: _short_path(row["model"]))] if paths[1:] else []),
        Column("bits_per_char", -13, "{0[bits_per_char]:.3f}".format),
        Column("perplexity", -10, lambda row: describe.perplexity(row["perplexity"])),
        Column("unknown", -7, "{0[unknown]:,}".format),
        Column("   tokens", 0, "{0[tokens]:9,}".format),
    ]
    print_rows(screen, columns, [rows])


def words(screen: Screen, batches: Batches) -> None:
    """The table of `--per-word`."""
    top, room = HOTTEST_SURPRISAL, max(4, min(screen.width - WORD - 21, 40))

    columns = [
        Column("line", -6, "{0[line]}".format),
        Column("word", WORD, lambda row: _hot(row, "word", WORD, row["surprisal"], top), gap=1),
        Column("surprisal", -10, "{0[surprisal]:.2f}".format),
        Column("", room, lambda row: _hot_bar(row["surprisal"], top, room)),
    ]
    count, _, unknown = print_rows(screen, columns, batches)
    if count:
        mark = "; * has a token that was read as <UNK>" if unknown else ""
        screen.print(Text(f"Surprisal is in bits{mark}", "dim"))


def tokens(screen: Screen, batches: Batches, model: ModelData) -> None:
    """The table of `--per-token`. A tagger's also has each token's right tag."""
    top = uniform_loss(model.config.outputs)
    width = 7 if model.vocabulary.tokenizer.level == "char" else 14
    guess_width = TAG if model.labels else max(8, width)
    numbers = 33 + (TAG + 1 if model.labels else 0)  # with the tag, the tick and the gaps
    room = max(4, min(screen.width - numbers - width - guess_width, 40))

    def probability(row: Row) -> str:
        return format(row["probability"], ".4f" if row["probability"] >= 1e-4 else ".0e")

    def guess(row: Row) -> Text:
        tick = " ✓" if row["rank"] == 1 else ""
        return Text.assemble(truncate(visible(row["predicted"]), guess_width), (tick, "green"))

    tag = Column("tag", TAG, lambda row: truncate(one_line(row["tag"]), TAG), gap=1)
    columns = [
        Column("t", -4, "{0[t]}".format),
        Column("token", width, lambda row: _hot(row, "token", width, row["loss"], top), gap=1),
        *([tag] if model.labels else []),
        Column("probability", -11, probability, gap=1),
        Column("L<t>", -7, "{0[loss]:.3f}".format),
        Column("", room, lambda row: _hot_bar(row["loss"], top, room)),
        Column("best guess", 0, guess),
    ]
    count, loss, unknown = print_rows(screen, columns, batches)
    if count:
        total = f"{loss:,.3f} over {counted(count, 'token')}, {loss / count:.3f} each"
        screen.print(Text(f"L = Σ L<t> = {total}", "bold"))
    if unknown:
        screen.print(Text("* is not in the vocabulary, so it was read as <UNK>", "dim"))


def _hot(row: Row, key: str, width: int, loss: float, top: float) -> Text:
    """A token or a word in the colour of its loss, with a star if it is unknown."""
    name = truncate(visible(row[key]), width - 1)
    return Text.assemble((name, heat_style(loss, top)), ("*" * row["unknown"], "dim"))


def _hot_bar(loss: float, top: float, room: int) -> Text:
    return bar(loss / (1.5 * top), room, heat_colour(loss, top))


def summaries(
    screen: Screen, found: dict[Any, list[tuple[str, Totals]]], rows: Sequence[Row]
) -> None:
    """What `summarize` found: a table of the groups, of the models, or of one model's figures."""
    paths, totals = zip(*next(iter(found.values())), strict=True)
    if "group" in rows[0]:
        groups(screen, rows, paths)
    elif paths[1:]:
        screen.print(_compared(paths, [one.summary() for one in totals]))
    else:
        screen.print(summary(totals[0].summary(), totals[0].summary(baseline=True)))


def summary(model: Summary, baseline: Summary) -> Group:
    """Draw a language model's metrics beside those of guessing from frequencies alone."""
    rows = table("", "model >", "without context >", "")
    ours, theirs = describe.measures(model), describe.measures(baseline)
    for name, meaning in MEASURES:
        if name != "perplexity_known" or model.unknown:
            rows.add_row(name, Text(ours[name], "bold"), theirs[name], Text(meaning, "dim"))
    return Group(rows, Text(describe.counts(model), "dim"))


def _compared(paths: Sequence[str], scores: Sequence[Summary]) -> Group:
    """Draw a row for each model, with a tick for the one that needs the fewest bits."""
    rows = table("model", "bits_per_char >", "", "loss >", "perplexity >", "unknown >")
    fewest = min(summary.bits_per_char for summary in scores)
    for path, summary in zip(paths, scores, strict=True):
        shown = describe.measures(summary)
        rows.add_row(
            _short_path(path),
            Text(shown["bits_per_char"], "bold"),
            Text("✓" if summary.bits_per_char == fewest else "", "green"),
            shown["loss"],
            shown["perplexity"],
            f"{summary.unknown / summary.tokens:.1%}",
        )
    note = "Lower is better. Only bits_per_char compares models whose tokens differ."
    return Group(rows, Text(note, "dim"))


def _short_path(path: str) -> str:
    """The path on one line. A long one loses its start, because paths differ at their ends."""
    path = one_line(path)
    return path if cell_len(path) <= NAME else truncate(path[::-1], NAME)[::-1]
