"""The words that are known to be right, and which of them lie near a misspelt one."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import combinations

import numpy as np

from rnncli.nn.functional import Array

PREFIX = 7  # letters of each word that its neighbours are looked up by
FACTORS = np.random.default_rng(0).integers(1, 2**38, PREFIX)  # of the letters, in a hash


class Lexicon:
    """The model's words and the user's. Each is held as its `key`."""

    def __init__(self, words: Mapping[str, int], listed: Iterable[str]) -> None:
        self.listed = set(map(key, listed))
        self.counts = Counter[str]()
        self.forms = defaultdict[str, list[str]](list)  # as they are written, commonest first
        self._indices: dict[int, tuple[Array, Array]] = {}  # by the number of edits
        for word, count in words.items():
            self.counts[key(word)] += count
            self.forms[key(word)].append(word)

    def is_listed(self, word: str) -> bool:
        """Whether the user has said that this key is right. So is its possessive, then."""
        return word in self.listed or word.removesuffix("'s") in self.listed

    def neighbours(self, words: Sequence[str], edits: int) -> list[list[str]]:
        """For each key, those that may be within so many edits of it, which is 1 or 2.

        Two such words become the same once each has lost that many letters at most. This is the
        method of Wolf Garbe's SymSpell.
        """
        if not words:
            return []
        (known, owners), found = self._index(edits), [set[str]() for _ in words]
        hashes, askers = _shortened(words, edits)
        starts, ends = known.searchsorted(hashes), known.searchsorted(hashes, "right")
        has_any = starts < ends
        for n, start, end in zip(
            *(a[has_any].tolist() for a in (askers, starts, ends)), strict=True
        ):
            found[n].update(map(self._keys.__getitem__, owners[start:end].tolist()))
        return [
            sorted(other for other in others - {word} if abs(len(other) - len(word)) <= edits)
            for word, others in zip(words, found, strict=True)
        ]

    @cached_property
    def _keys(self) -> list[str]:
        return [*self.counts.keys() | self.listed]

    def _index(self, edits: int) -> tuple[Array, Array]:
        if edits not in self._indices:
            hashes, owners = _shortened(self._keys, edits)
            order = hashes.argsort()
            self._indices[edits] = hashes[order], owners[order]
        return self._indices[edits]


def key(word: str) -> str:
    """A word without its letter case or the shape of its apostrophe."""
    return word.lower().replace("’", "'")


def _shortened(words: Sequence[str], edits: int) -> tuple[Array, Array]:
    """The hash of each word's opening, less any `edits` letters or fewer, and whose each is."""
    letters = np.array(words, f"U{PREFIX}").view(np.uint32).reshape(len(words), PREFIX)
    letters, hashes, owners = letters.astype(np.int64), [], []
    for count in range(edits + 1):
        for lost in combinations(range(PREFIX), count):
            rows = np.flatnonzero(letters[:, max(lost, default=0)])
            hashes.append(np.delete(letters[rows], lost, axis=1) @ FACTORS[: PREFIX - count])
            owners.append(rows.astype(np.int32))
    return np.concatenate(hashes), np.concatenate(owners)


def typo_cost(typed: str, meant: str, slip: float, stray: float, edits: int) -> float:
    """The least cost of `edits` mistakes or fewer that turn one word into the other, or infinity.

    A missing, swapped or doubled letter costs `slip`. A wrong or an extra one costs `stray`.
    """
    same, shorter = 0, min(len(typed), len(meant))
    while same < shorter and typed[same] == meant[same]:
        same += 1
    if same == len(typed) == len(meant):
        return 0
    if abs(len(typed) - len(meant)) > edits or not edits:
        return math.inf
    a, b = typed[same:], meant[same:]
    mistakes = [(slip, 0, 1)] if b else []  # each with the letters that it uses of a and of b
    if a:
        mistakes.append((slip if same and typed[same - 1] == a[0] else stray, 1, 0))
    if a and b:
        mistakes.append((stray, 1, 1))
    if a[1:] and a[:2] == b[1::-1]:
        mistakes.append((slip, 2, 2))
    if edits == 1:
        return min((cost for cost, i, j in mistakes if a[i:] == b[j:]), default=math.inf)
    return min(cost + typo_cost(a[i:], b[j:], slip, stray, edits - 1) for cost, i, j in mistakes)
