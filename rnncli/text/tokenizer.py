"""Cutting text into tokens and joining them again. The plainest token is a character."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

UNK, LINE_END = 0, 1  # their indices in every vocabulary
SPECIAL = ["<UNK>", "\n"]

# Han characters, as ranges for a regular expression.
HAN = "\u3005\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"


def has_han(text: str) -> bool:
    return re.search(f"[{HAN}]", text) is not None


class Tokenizer:
    level = "char"
    pretokenized = False

    @property
    def settings(self) -> dict[str, Any]:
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

    def writer(self) -> "Writer":
        return Writer()


class Writer:
    """Turns tokens back into text, one at a time. A shallow copy goes its own way."""

    def write(self, token: str) -> str:
        return token

    def follow(self, tokens: Sequence[str], text: str) -> None:
        """Go on from `text`, which has these tokens and was written by someone else."""
