"""Cutting text into characters or words, and joining the tokens into text again."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain
from typing import Any

from numpy.typing import NDArray

from rnncli import limits

Ids = NDArray[Any]  # token indices, or another array about tokens

UNK, LINE_END = 0, 1  # their indices in every vocabulary
SPECIAL = ["<UNK>", "\n"]

# Han characters, as ranges for a regular expression.
HAN = "\u3005\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"


def has_han(text: str) -> bool:
    """Whether the text has any Chinese character."""
    return re.search(f"[{HAN}]", text) is not None


class Tokenizer:
    """Splits text into characters. The tokenizers for words and subwords are its subclasses."""

    level = "char"
    pretokenized = False

    @property
    def settings(self) -> dict[str, Any]:
        """What a file must store in order to make this tokenizer again."""
        return {"level": self.level, "pretokenized": self.pretokenized}

    def split(self, text: str) -> Sequence[str]:
        """The tokens of clean text. A string is already the sequence of its characters."""
        return text

    def spans(self, text: str) -> list[tuple[int, int]]:
        """Where each token starts and ends in `text`."""
        spans, end = [], 0
        for token in self.split(text):
            start = text.index(token, end)
            end = start + len(token)
            spans.append((start, end))
        return spans

    def boundary(self, text: str) -> int:
        """How much of `text` splits the same way whatever comes after it."""
        return len(text)

    def blocks(self, chunks: Iterable[str]) -> Iterator[str]:
        """The same text, cut only between tokens."""
        carry = ""
        for chunk in chunks:
            text = carry + chunk
            cut = self.boundary(text)
            carry = text[cut:]
            if cut:
                yield text[:cut]
        if carry:
            yield carry

    def shown(self, token: str) -> str:
        """A token as a table lists it."""
        return token

    def detokenizer(self) -> "Detokenizer":
        """A new detokenizer, at the start of a text."""
        return Detokenizer()


class Detokenizer:
    """Turns tokens back into text, one at a time. A shallow copy goes its own way."""

    def write(self, token: str) -> str:
        """The text that this token adds, with any space that belongs before it."""
        return token

    def follow(self, tokens: Sequence[str], text: str) -> None:
        """Go on from `text`, which has these tokens and was written by someone else."""


OPENS = {"Ps", "Pi", "Sc"}  # Unicode's categories for ( “ $
CLOSES = {"Pe", "Pf"}
STICKS_LEFT = set(",.;:!?%…।॥،؛؟-–—/@")
STICKS_RIGHT = set("¿¡#-–—/@")
QUOTES = {'"', "'"}  # which open and close by turns


@cache
def word_pattern(han_runs: bool) -> re.Pattern[str]:
    """A word, or else any one character but a space, with its combining marks."""
    points = chain(range(0x300, 0x1F000), range(0xE0100, 0xE01F0))
    marks = "".join(c for c in map(chr, points) if unicodedata.category(c)[0] == "M")
    mark = f"(?:(?=[^\\x00-\\xff])[{marks}\u200c\u200d])"  # the look-ahead is a shortcut
    letter = r"\w" if han_runs else rf"[^\W{HAN}]"
    inner = rf"['’](?={letter})|(?<=\d)[.,:](?=\d)"  # don't, 3.14
    rest = f"{{0,{limits.TOKEN - 1}}}"
    return re.compile(rf"\n|{letter}(?:{letter}|{inner}|{mark}){rest}|[^ \t]{mark}{rest}")


class Words(Tokenizer):
    """Splits text into words and punctuation marks, or only at spaces if it is `pretokenized`."""

    level = "word"

    def __init__(self, pretokenized: bool = False, han_runs: bool = False) -> None:
        self.pretokenized = pretokenized
        self.han_runs = han_runs  # a run of Han characters is one word, as a tagger needs

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | {"han_runs": self.han_runs}

    @property
    def pattern(self) -> re.Pattern[str]:
        if self.pretokenized:
            return re.compile(rf"\n|[^ \t\n]{{1,{limits.TOKEN}}}")
        return word_pattern(self.han_runs)

    def split(self, text: str) -> Sequence[str]:
        return self.pattern.findall(text)

    def boundary(self, text: str) -> int:
        cut = max(map(text.rfind, " \t\n")) + 1
        if len(text) - cut < 10 * limits.TOKEN:
            return cut
        return [match.start() for match in self.pattern.finditer(text, cut)][-3]

    def detokenizer(self) -> Detokenizer:
        return WordDetokenizer(self.pretokenized)


class WordDetokenizer(Detokenizer):
    """Puts spaces where a writer would: `"Don't," he said.`"""

    def __init__(self, pretokenized: bool) -> None:
        self.pretokenized = pretokenized
        self.sticky = True  # the next token needs no space
        self.open_quotes: frozenset[str] = frozenset()

    def write(self, token: str) -> str:
        left = right = token == "\n"
        if left:
            self.open_quotes = frozenset()
        elif not self.pretokenized:
            left, right = self._sticks(token)
        space = "" if self.sticky or left else " "
        self.sticky = right
        return space + token

    def _sticks(self, token: str) -> tuple[bool, bool]:
        if token in QUOTES:
            closing = token in self.open_quotes
            self.open_quotes ^= {token}
            return closing, not closing
        first = token[0]
        is_hangul = "\uac00" <= first <= "\ud7af"  # wide, but written with spaces
        if unicodedata.east_asian_width(first) in "WF" and not is_hangul:
            return True, True
        category = unicodedata.category(first)
        return (
            token in STICKS_LEFT or category in CLOSES,
            token in STICKS_RIGHT or category in OPENS,
        )

    def follow(self, tokens: Sequence[str], text: str) -> None:
        for token in tokens:
            self.write(token)
        self.sticky |= text.endswith((" ", "\t"))
