"""Cutting text into characters or words, and joining the tokens into text again."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain
from typing import Any

from numpy.typing import NDArray

from rnncli import limits
from rnncli.text.graphemes import split_between_clusters
from rnncli.text.spacing import LineSoFar, Spacing, with_gaps

Ids = NDArray[Any]  # token indices, or another array about tokens

UNK, LINE_END = 0, 1  # their indices in every vocabulary
SPECIAL = ["<UNK>", "\n"]
LITERAL_UNK = ("<UNK>", "<unk>")  # the unknown token, where a text of words has it written out

# Han characters, as ranges for a regular expression.
HAN = "\u3005\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
KANA = "\u3041-\u30fa\u31f0-\u31ff\uff66-\uff9d\U0001aff0-\U0001b16f"
THAI = "\u0e01-\u0e3a\u0e40-\u0e5b"
LAO = "\u0e80-\u0eff"
TIBETAN = "\u0f00-\u0fd4"
KHMER = "\u1780-\u17ff"
MYANMAR = "\u1000-\u109f\ua9e0-\ua9ff\uaa60-\uaa7f"
UNSPACED = f"{HAN}{KANA}{THAI}{LAO}{TIBETAN}{KHMER}{MYANMAR}"  # with no spaces between words


def has_han(text: str) -> bool:
    """Whether the text has any Chinese character."""
    return re.search(f"[{HAN}]", text) is not None


def has_unspaced_script(text: str) -> bool:
    """Whether the text has any character of a script that puts no spaces between its words."""
    return re.search(f"[{UNSPACED}]", text) is not None


class Tokenizer:
    """Splits text into characters. The tokenizers for words and subwords are its subclasses."""

    level = "char"
    pretokenized = False

    @property
    def settings(self) -> dict[str, Any]:
        """The choices that describe this tokenizer, without anything that it has learnt."""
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

    def counted_length(self, text: str, before: str = "") -> int:
        """How many characters of `text` its bits are shared among. It follows the text `before`."""
        return len(text)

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


@cache
def word_pattern(han_runs: bool, literal_unk: bool) -> re.Pattern[str]:
    """A word, or else any one character but a space, with its combining marks."""
    points = chain(range(0x300, 0x1F000), range(0xE0100, 0xE01F0))
    marks = "".join(c for c in map(chr, points) if unicodedata.category(c)[0] == "M")
    # `re` tries a set's characters above U+FFFF one by one, so a look-ahead guards those.
    low = "".join(c for c in marks if c <= "\uffff")
    high = f"(?=[\U00010000-\U0001efff\U000e0100-\U000e01ef])[{marks[len(low) :]}]"
    mark = f"(?:[{low}\u200c\u200d]|{high})"
    letter = r"\w" if han_runs else rf"[^\W{HAN}]"
    inner = rf"['’](?={letter})|(?<=\d)[.,:](?=\d)"  # don't, 3.14
    rest = f"{{0,{limits.TOKEN - 1}}}"
    whole = "|".join(["\n", *(LITERAL_UNK if literal_unk else ())])
    return re.compile(rf"{whole}|{letter}(?:{letter}|{inner}|{mark}){rest}|[^ \t]{mark}{rest}")


class Words(Tokenizer):
    """Splits text into words and punctuation marks, or only at spaces if it is `pretokenized`."""

    level = "word"

    def __init__(
        self,
        pretokenized: bool = False,
        han_runs: bool = False,
        graphemes: bool = True,
        spacing: Spacing | None = None,
        literal_unk: bool = True,
    ) -> None:
        self.pretokenized = pretokenized
        self.han_runs = han_runs  # a run of Han characters is one word, as a tagger needs
        self.graphemes = graphemes  # no token ends inside a grapheme cluster
        self.spacing = spacing  # without it, tokens are joined by the habits of English
        self.literal_unk = literal_unk  # <unk> is one token, and not three

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | {"han_runs": self.han_runs}

    @property
    def pattern(self) -> re.Pattern[str]:
        if self.pretokenized:
            return re.compile(rf"\n|[^ \t\n]{{1,{limits.TOKEN}}}")
        return word_pattern(self.han_runs, self.literal_unk)

    def split(self, text: str) -> Sequence[str]:
        if self.graphemes:
            return split_between_clusters(self.pattern, text)
        return self.pattern.findall(text)

    def boundary(self, text: str) -> int:
        cut = max(map(text.rfind, " \t\n")) + 1
        if len(text) - cut < 10 * limits.TOKEN:
            return cut
        return len(text) - sum(map(len, self.split(text[cut:])[-3:]))

    def counted_length(self, text: str, before: str = "") -> int:
        """Spaces and tabs are not tokens and cost nothing, so a run of them counts once."""
        runs = re.findall("  +", (before[-1:] + text).replace("\t", " "))
        return len(text) - sum(len(run) - 1 for run in runs)

    def detokenizer(self) -> Detokenizer:
        return (
            SpacedDetokenizer()
            if self.pretokenized
            else LearntDetokenizer(self.spacing or Spacing({}))
        )


class LearntDetokenizer(Detokenizer):
    """Puts spaces where the corpus has them."""

    def __init__(self, spacing: Spacing) -> None:
        self.spacing = spacing
        self.context = LineSoFar()
        self.after_space = False  # the text so far ends with a space

    def write(self, token: str) -> str:
        adds_space = not self.after_space and self.spacing.spaced(self.context.pair(token))
        self.context = self.context.after(token, adds_space or self.after_space)
        self.after_space = False
        return " " + token if adds_space else token

    def follow(self, tokens: Sequence[str], text: str) -> None:
        for token, spaced in with_gaps(tokens, text):
            self.context = self.context.after(token, spaced)
        self.after_space = text.endswith((" ", "\t"))


class SpacedDetokenizer(Detokenizer):
    """Puts a space between every two tokens of a line, as pretokenized text has."""

    def __init__(self) -> None:
        self.needs_space = False

    def write(self, token: str) -> str:
        space, self.needs_space = " " * (self.needs_space and token != "\n"), token != "\n"
        return space + token

    def follow(self, tokens: Sequence[str], text: str) -> None:
        self.needs_space = bool(text) and not text.endswith((" ", "\t", "\n"))
