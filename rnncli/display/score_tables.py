"""The tables of `eval --per-word` and `eval --against` on a terminal."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len
from rich.console import Group
from rich.text import Text

from rnncli.display import describe
from rnncli.display.escape import one_line, visible
from rnncli.display.style import Screen, bar, heat_colour, heat_style, pad, table, truncate, widest
from rnncli.inference.scoring.scorer import Summary
from rnncli.inference.scoring.words import WordScore
from rnncli.tasks.task import ScoredLine

WORD = 24  # cells that a word may take
NAME = 24  # cells that a model's path may take
HOTTEST_SURPRISAL = 30  # bits


class WordTable:
    """The table of `eval --per-word`. Its columns are fixed, so no row waits for a later one."""

    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._bar = max(4, min(screen.width - WORD - 21, 40))
        self._has_header = self._unknown = False

    def add(self, words: Iterable[WordScore]) -> None:
        """Print a row for each word. The first call prints the header too."""
        rows = [] if self._has_header else [Text(f"  line  {'word':{WORD}}  surprisal", "bold")]
        self._has_header = True
        for word in words:
            self._unknown |= word.unknown
            rows.append(self._row(word))
        if rows:
            self._screen.print(*rows, sep="\n", no_wrap=True, overflow="crop")

    def close(self) -> None:
        """Explain the unit, and the mark on words with unknown tokens."""
        if self._has_header:
            mark = "; * has a token that was read as <UNK>" if self._unknown else ""
            self._screen.print(Text(f"Surprisal is in bits{mark}", "dim"))

    def _row(self, word: WordScore) -> Text:
        bits, top = word.surprisal, HOTTEST_SURPRISAL
        name = truncate(visible(word.word), WORD - 1)
        marked = Text.assemble((name, heat_style(bits, top)), ("*" * word.unknown, "dim"))
        length = bar(bits / (1.5 * top), self._bar, heat_colour(bits, top))
        return Text.assemble(f"{word.line:6}  ", pad(marked, WORD), f" {bits:10.2f}  ", length)


class ComparisonTable:
    """The table of `eval --per-line --against`, which is printed a few rows at a time."""

    def __init__(self, screen: Screen, paths: Sequence[str]) -> None:
        self._screen, self._names = screen, [_short_path(path) for path in paths]
        self._width = widest(["best", *self._names])
        self._has_header = False

    def add(self, lines: Iterable[ScoredLine]) -> None:
        """Print a row for each line. The first call prints the header too."""
        header = Text(f"bits_per_char  margin  {'best':{self._width}}  text", "bold")
        rows = [] if self._has_header else [header]
        self._has_header = True
        for record, score, comparison in lines:
            if score and comparison:
                row = Text(f"{score.bits_per_char:13.2f} {comparison.margin:+7.2f}  ")
                row += pad(self._names[comparison.best], self._width + 2)
                row.append(one_line(record.id + " ") if record.id else "", "dim")
                rows.append(row.append(one_line(score.text)))
        if rows:
            self._screen.print(*rows, sep="\n", no_wrap=True, overflow="ellipsis")


def summaries(paths: Sequence[str], scores: Sequence[Summary]) -> Group:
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
