"""The edits of `correct` as a linter shows them: by whole words, each with its place."""

import json
import unicodedata
from collections.abc import Iterator

from rnncli.inference.correcting.corrector import Corrected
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
