"""The edits of `correct` for review: as a linter's findings, or as a patch."""

import json
import os
import unicodedata
from collections import deque
from collections.abc import Iterable, Iterator

from rnncli.correcting.corrector import Corrected
from rnncli.text.tokenizers import has_unspaced_script


def findings(name: str, number: int, line: Corrected) -> Iterator[str]:
    """A row such as `a.txt:3:7: teh -> the` for each changed word of a line."""
    name = name if name.isprintable() else json.dumps(name)
    for start, old, new in _by_words(line):
        yield f"{name}:{number}:{start + 1}: {_shown(old)} -> {_shown(new)}\n"


def _by_words(line: Corrected) -> Iterator[tuple[int, str, str]]:
    """Where each change starts, and its words before and after. Edits in one word are merged."""
    text, edits, n, shift = line.original, line.edits, 0, 0
    while n < len(edits):
        start = end = edits[n].start
        start, shift_before = _word_start(text, start), shift
        while n < len(edits) and _word_start(text, edits[n].start, end) <= end:
            edit, n = edits[n], n + 1
            shift += len(edit.new) - len(edit.old)
            end, limit = edit.end, edits[n].start if n < len(edits) else len(text)
            while end < limit and _is_in_word(text, end):
                end += 1
        yield start, text[start:end], line.text[start + shift_before : end + shift]


def _word_start(text: str, place: int, limit: int = 0) -> int:
    while place > limit and _is_in_word(text, place - 1):
        place -= 1
    return place


def _is_in_word(text: str, place: int) -> bool:
    """Whether the character is part of a word, in a script that has spaces between its words."""
    character = text[place]
    if character in "'’":
        return text[place - 1 : place].isalpha() and text[place + 1 : place + 2].isalpha()
    return unicodedata.category(character)[0] in "LMN" and not has_unspaced_script(character)


def _shown(text: str) -> str:
    is_clear = text and text == text.strip() and text.isprintable()
    return text if is_clear else json.dumps(text, ensure_ascii=False)


CONTEXT = 3  # unchanged lines on each side of a change
Pair = tuple[str, str]  # a line with its line end, before and after


def unified_diff(name: str, lines: Iterable[Pair]) -> Iterator[str]:
    """The patch, a hunk at a time. It is empty if nothing changes."""
    header = f"--- {_quoted(name)}\n+++ {_quoted(name)}\n"
    for first, hunk in _hunks(_ending_in_lf(lines)):
        yield header + _written(first, hunk)
        header = ""


def _ending_in_lf(lines: Iterable[Pair]) -> Iterator[Pair]:
    """The lines as `patch` counts them. For it, a lone CR ends no line."""
    olds, news = list[str](), list[str]()
    for old, new in lines:
        olds.append(old)
        news.append(new)
        if old.endswith("\n"):
            yield "".join(olds), "".join(news)
            olds, news = [], []
    if any(olds):
        yield "".join(olds), "".join(news)


def _hunks(lines: Iterable[Pair]) -> Iterator[tuple[int, list[Pair]]]:
    """Each run of changes with its context, and the number of its first line."""
    hunk, unchanged, first = list[Pair](), deque[Pair](), 0
    for number, (old, new) in enumerate(lines, 1):
        if old != new:
            first = first if hunk else number - len(unchanged)
            hunk += *unchanged, (old, new)
            unchanged.clear()
            continue
        unchanged.append((old, new))
        if hunk and len(unchanged) > 2 * CONTEXT:
            yield first, hunk + list(unchanged)[:CONTEXT]
            hunk = []
        while not hunk and len(unchanged) > CONTEXT:
            unchanged.popleft()
    if hunk:
        yield first, hunk + list(unchanged)[:CONTEXT]


def _written(first: int, hunk: list[Pair]) -> str:
    rows, added = list[str](), list[str]()
    for old, new in hunk:
        if old == new:
            rows += *added, " " + old
            added = []
        else:
            rows.append("-" + old)
            added += ["+" + new] if new else []  # a last line without an end can vanish
    left = sum(bool(new) for _, new in hunk)
    body = (r if r.endswith("\n") else r + "\n\\ No newline at end of file\n" for r in rows + added)
    return f"@@ -{first},{len(hunk)} +{first if left else first - 1},{left} @@\n" + "".join(body)


def _quoted(name: str) -> str:
    """A file's name, written as a C string if `patch` would misread it otherwise."""

    def is_plain(character: str) -> bool:
        return character.isprintable() and character not in '"\\'

    if all(map(is_plain, name)):
        return name + "\t" * (" " in name)  # the tab shows where such a name ends
    parts = (c if is_plain(c) else "".join(f"\\{b:03o}" for b in os.fsencode(c)) for c in name)
    return f'"{"".join(parts)}"'
