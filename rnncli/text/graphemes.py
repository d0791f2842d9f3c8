"""Keeping grapheme clusters whole: what a reader sees as one character, such as a flag.

The word pattern already keeps a letter with its marks, and a run of letters together, which covers
Indic conjuncts and Hangul jamo. The `regex` package is slow to import, so it is asked only about
the few places where the pattern may be wrong.
"""

import re
import unicodedata
from functools import cache
from itertools import chain
from typing import TYPE_CHECKING

from rnncli import limits

if TYPE_CHECKING:
    import regex

LONGEST = 2 * limits.TOKEN  # characters; a token is cut here even inside a cluster
VIRAMA = 9  # the combining class of the marks that join consonants


@cache
def _joiner_pattern() -> re.Pattern[str]:
    """A character near which the word pattern may cut a cluster."""
    scripts = list(map(chr, chain(range(0x300, 0x3000), range(0xA000, 0xAC00))))
    # Format characters include the zero-width joiner. An unassigned one may be a newer mark.
    formats = "".join(c for c in scripts if unicodedata.category(c) in ("Cf", "Cn"))
    viramas = "".join(c for c in scripts if unicodedata.combining(c) == VIRAMA)
    letters = "\u0d4e\u0e33\u0eb3\u1cf5\u1cf6\uff9e\uff9f"  # which behave as marks do
    rare_scripts = "\U00010000-\U0001efff"
    flags = "\U0001f1e6-\U0001f1ff\U000e0000-\U000e0fff"
    skin_tones = "\U0001f3fb-\U0001f3ff"
    joiner = f"[{formats}{viramas}{letters}{rare_scripts}{flags}{skin_tones}]"
    inside_a_word = rf"[^\W\u3000-\U0010ffff][{viramas}\u0e33\u0eb3]"  # as in Hindi and Thai
    return re.compile(f"{joiner}(?<!{inside_a_word})")


@cache
def _cluster_pattern() -> "regex.Pattern[str]":
    import regex

    return regex.compile(r"\X")


def inner_clusters(text: str) -> list[tuple[int, int]]:
    """The start and the end of each cluster that has several characters."""
    found = () if text.isascii() else _cluster_pattern().finditer(text)
    return [cluster.span() for cluster in found if len(cluster[0]) > 1]


def split_between_clusters(pattern: re.Pattern[str], text: str) -> list[str]:
    """The matches of `pattern`, with those that share a grapheme cluster joined into one."""
    if text.isascii():
        return pattern.findall(text)
    joiner = _joiner_pattern()
    if not joiner.search(text):
        tokens = pattern.findall(text)
        if max(map(len, tokens)) < limits.TOKEN:  # at the limit, a word is cut anywhere
            return tokens

    tokens, end = [], 0
    while match := pattern.search(text, end):
        start, end = match.span()
        touches_next = text[end : end + 1] not in " \t\n"
        if touches_next and (end - start >= limits.TOKEN or joiner.search(text[start : end + 1])):
            end = start + _first_common_end(pattern, text[start : start + LONGEST])
        tokens.append(text[start:end])
    return tokens


def _first_common_end(pattern: re.Pattern[str], text: str) -> int:
    """The first place at which a match of `pattern` and a cluster both end."""
    end = 0
    for cluster in _cluster_pattern().finditer(text):
        while end < cluster.end():
            match = pattern.match(text, end)
            if not match:  # a space parts two tokens, even where a cluster takes it in
                return end
            end = match.end()
        if end == cluster.end():
            break
    return end
