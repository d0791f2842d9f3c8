"""Where spaces go between words and punctuation marks, as learnt from a corpus.

A gap is known by the names of the tokens on its two sides. A token's name is the token itself,
with two exceptions. A straight quote is `<open ">` or `<close ">`. A mark on the left of the gap
keeps the space before it, which tells the hyphen of `well-known` from that of `yes - no`.

The first of these that has an answer decides a gap:

1. The pair of names, such as `.` and `S`.
2. The pair of their kinds, such as `.` and `<word>`. Each punctuation mark is a kind of its own.
3. How each of the two kinds is spaced from a word. There is a space only if both take one.
4. The habits of English, and of Chinese for wide characters.
"""

import unicodedata
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

SAMPLE = 1_000_000  # bytes of the corpus to learn from
MAX_RULES = 20_000

OPENS = {"Ps", "Pi", "Sc"}  # Unicode's categories for ( “ $
CLOSES = {"Pe", "Pf"}
STICKS_LEFT = set(",.;:!?%…।॥،؛؟-–—/@")
STICKS_RIGHT = set("¿¡#-–—/@")
QUOTES = {'"', "'"}  # which open and close by turns

WORD, NUMBER, WIDE, SYMBOL = "<word>", "<number>", "<wide>", "<symbol>"
OPENING = {quote: f"<open {quote}>" for quote in QUOTES}
CLOSING = {quote: f"<close {quote}>" for quote in QUOTES}

Pair = tuple[str, str]  # the names, or the kinds, on the left and the right of a gap


def sticks(token: str) -> tuple[bool, bool]:
    """Whether a token usually touches the one before it, and the one after it."""
    first = token[0]
    is_hangul = "\uac00" <= first <= "\ud7af"  # wide, but written with spaces
    if unicodedata.east_asian_width(first) in "WF" and not is_hangul:
        return True, True
    category = unicodedata.category(first)
    return token in STICKS_LEFT or category in CLOSES, token in STICKS_RIGHT or category in OPENS


class LineSoFar(NamedTuple):
    """What the line so far means for the next gap."""

    left: str = "\n"  # the name of the last token
    open_quotes: frozenset[str] = frozenset()

    def pair(self, token: str) -> Pair:
        """The names on the two sides of the gap before this token."""
        if token in QUOTES:
            return self.left, (CLOSING if token in self.open_quotes else OPENING)[token]
        return self.left, token

    def after(self, token: str, spaced: bool) -> "LineSoFar":
        """The context after this token, which was written with a space before it or without."""
        if token[0].isalnum():
            return LineSoFar(token, self.open_quotes)
        if token == "\n":
            return LineSoFar()
        spaced = spaced or self.left == "\n"
        if token not in QUOTES:
            return LineSoFar(" " + token if spaced else token, self.open_quotes)
        # A quote that touches the word before it opens nothing, as in `the dogs' bowls`.
        if token not in self.open_quotes and (spaced or _kind_sticks(_kind(self.left))[1]):
            return LineSoFar(OPENING[token], self.open_quotes | {token})
        return LineSoFar(CLOSING[token], self.open_quotes - {token})


def with_gaps(tokens: Iterable[str], text: str) -> Iterator[tuple[str, bool]]:
    """Each token of `text`, and whether there is a space before it."""
    end = 0
    for token in tokens:
        start = text.index(token, end)
        yield token, start > end
        end = start + len(token)


@dataclass(frozen=True)
class Spacing:
    """Says whether a space goes between two tokens."""

    rules: dict[Pair, bool]  # for pairs of kinds, and for the pairs of names that are exceptions

    def spaced(self, pair: Pair) -> bool:
        """Whether a space goes in this gap. None does at either end of a line."""
        if "\n" in pair:
            return False
        return self.rules[pair] if pair in self.rules else self._by_kinds(*_kinds(pair))

    def _by_kinds(self, left: str, right: str) -> bool:
        # A mark may have been seen only with a space before it, or only without one.
        other_left = left[1:] if left.startswith(" ") else " " + left
        for pair in (left, right), (other_left, right):
            if pair in self.rules:
                return self.rules[pair]
        if WORD not in (left, right):
            return self._by_kinds(left, WORD) and self._by_kinds(WORD, right)
        return not (_kind_sticks(left)[1] or _kind_sticks(right)[0])

    def to_json(self) -> dict[str, list[Pair]]:
        """The rules, as a file stores them."""
        return {
            "spaced": [pair for pair, spaced in self.rules.items() if spaced],
            "joined": [pair for pair, spaced in self.rules.items() if not spaced],
        }

    @classmethod
    def from_json(cls, value: Any) -> "Spacing":
        """The spacing that a file stores. Anything malformed raises a ValueError."""
        rules: dict[Pair, bool] = {}
        for key in "spaced", "joined":
            pairs = value.get(key) if isinstance(value, dict) else None
            if not isinstance(pairs, list) or not all(map(_is_pair, pairs)):
                raise ValueError("its spacing is malformed")
            rules |= dict.fromkeys(map(tuple, pairs), key == "spaced")
        return cls(rules)


def learn_spacing(
    tokens: Iterable[str], text: str, known: Container[str], old: Spacing | None = None
) -> Spacing:
    """The spacing of `text`, which has these tokens. Only `known` tokens get exceptions.

    The rules of `old` stay wherever the text has nothing to say.
    """
    margins = _count_gaps(tokens, text)
    old_rules = old.rules if old else {}

    # Each distinct pair has one vote, so that a common `U.S.` does not speak for every full stop.
    votes: Counter[Pair] = Counter()
    for pair, margin in margins.items():
        votes[_kinds(pair)] += 1 if margin > 0 else -1
    rules = _verdicts(votes)
    for pair in _spaced_from_words(votes):
        if pair not in old_rules:
            rules.setdefault(pair, True)

    general = Spacing(old_rules | rules)
    for pair, spaced in _verdicts(margins).items():
        is_exception = spaced != general._by_kinds(*_kinds(pair)) or spaced != general.spaced(pair)
        if is_exception and all(name.lstrip(" ") in known or _is_quote(name) for name in pair):
            rules[pair] = spaced
    rules |= {pair: spaced for pair, spaced in old_rules.items() if pair not in rules}
    return Spacing(dict(list(rules.items())[:MAX_RULES]))


def _count_gaps(tokens: Iterable[str], text: str) -> dict[Pair, int]:
    """How much more often each pair has a space than has none. Ties are left out."""
    margins: dict[Pair, int] = {}
    context = LineSoFar()
    for token, spaced in with_gaps(tokens, text):
        pair = context.pair(token)
        margins[pair] = margins.get(pair, 0) + (1 if spaced else -1)
        context = context.after(token, spaced)
    return {pair: margin for pair, margin in margins.items() if margin and "\n" not in pair}


def _spaced_from_words(votes: Counter[Pair]) -> list[Pair]:
    """A guess for kinds that never met a word: a `»` spaced from `!` is spaced from words too."""
    totals: Counter[Pair] = Counter()
    for (left, right), margin in votes.items():
        totals[left, WORD] += margin
        totals[WORD, right] += margin
    return [pair for pair, total in totals.items() if total > 0]


def _verdicts(margins: dict[Pair, int]) -> dict[Pair, bool]:
    """Whether each pair is spaced, with the clearest cases first."""
    pairs = sorted(margins, key=lambda pair: -abs(margins[pair]))
    return {pair: margins[pair] > 0 for pair in pairs if margins[pair]}


def _kinds(pair: Pair) -> Pair:
    return _kind(pair[0]), _kind(pair[1])


@lru_cache(maxsize=1 << 14)
def _kind(name: str) -> str:
    """The class of tokens that are spaced as this one is."""
    if _is_quote(name):
        return name
    if name.startswith(" "):
        kind = _kind(name[1:])
        return kind if kind == WORD else " " + kind
    first = name[0]
    if first.isdecimal():
        return NUMBER
    if unicodedata.category(first) == "So":
        return SYMBOL
    if not any(map(str.isalnum, name)):
        return name
    is_hangul = unicodedata.name(first, "").startswith("HANGUL")
    return WIDE if unicodedata.east_asian_width(first) in "WF" and not is_hangul else WORD


def _kind_sticks(kind: str) -> tuple[bool, bool]:
    """As `sticks`, for a kind of token."""
    kind = kind.lstrip(" ")
    if kind in (WORD, NUMBER, SYMBOL):
        return False, False
    if _is_quote(kind):
        return kind in CLOSING.values(), kind in OPENING.values()
    if kind == WIDE or kind.isspace():  # such as the narrow space of French
        return True, True
    return sticks(kind)


def _is_quote(name: str) -> bool:
    return name.startswith(("<open ", "<close "))


def _is_pair(value: Any) -> bool:
    return isinstance(value, list) and [type(name) for name in value] == [str, str]
