"""Fixing typos a word at a time, in text that has spaces between its words.

The word list proposes, and the character model decides. A candidate takes a word's place if

    log P(text with the candidate) - log P(text as written) > the typo's cost + the word's benefit

where the benefit of the doubt is larger for a word that is more likely to be meant as it stands.
"""

import math
import re
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from rnncli.inference.correcting.channel import TypoCosts
from rnncli.inference.correcting.familiar import BEFORE, STOPS, Passage
from rnncli.inference.correcting.judge import losses_after, surprises
from rnncli.inference.correcting.lexicon import Lexicon, key, typo_cost
from rnncli.inference.predictor import Predictor
from rnncli.nn.functional import Array
from rnncli.text.word_list import LONGEST_WORD, WORD

AFTER = 12  # characters after a word that are evidence about it
CANDIDATES = 6  # that the model is asked about, for each word

# The benefit of the doubt, in nats.
UNKNOWN, KNOWN = -1.0, 5.0
FOR_EACH_LETTER = 0.0
OPENING_CAPITAL, NAME = 3.0, 9.0  # more, for a capital at the start of a sentence or within one
IN_A_COMPOUND = 3.0  # more, for a word with a hyphen beside it
SECOND_EDIT = 0.0  # more, for a candidate that is two edits away
SPACE = 0.0
BY_COUNT = 0.0
UPPER = 0.0
SLACK = 3.0

LEAST_FOR_TWO_EDITS = 5  # letters
LISTED_LOSS = 8.0  # in nats, for a word to be any one of the user's words
OWN_USES, OWN_SHARE = 2, 0.1  # earlier uses that make a term, and their share of a rival's uses
MOST_COUNTED = 1_000_000  # distinct words of a document
MISSING_SPACE = re.compile("[,;!?]")


class Change(NamedTuple):
    """An edit in a passage: `new` in place of the characters from `start` up to `end`."""

    start: int
    end: int
    new: str


class Site(NamedTuple):
    """A word or two that may be wrong, and what could stand there with the cost of each."""

    passage: int
    start: int
    end: int
    candidates: list[tuple[float, str]]


class Word(NamedTuple):
    """A word of a passage."""

    start: int
    end: int
    text: str
    key: str
    is_known: bool


class WordSearch:
    """Finds the typos in the passages of a document, in order."""

    def __init__(self, predictor: Predictor, lexicon: Lexicon, costs: TypoCosts) -> None:
        self._predictor, self._lexicon, self._costs = predictor, lexicon, costs
        self._listed_loss = LISTED_LOSS + math.log(max(1, len(lexicon.listed)))
        self._uses, self._total = Counter[str](), lexicon.counts.total() + 1

    def run(self, passages: Sequence[Passage], openings: Container[int]) -> list[list[Change]]:
        """The changes to each passage. Those numbered in `openings` start another document."""
        words = [self._words(passage.text) for passage in passages]
        losses = [
            np.append(0, loss.cumsum()).tolist() for loss in surprises(self._predictor, passages)
        ]
        near = self._near(passages, words, losses)
        sites: list[Site] = []
        for n, passage in enumerate(passages):
            if n in openings:
                self._uses.clear()
            for word, following in zip_longest(words[n], words[n][1:]):
                sites += self._sites(n, passage, word, following, near, losses[n])
                if len(self._uses) < MOST_COUNTED or word.key in self._uses:
                    self._uses[word.key] += 1
        return self._chosen(passages, sites)

    def _words(self, text: str) -> list[Word]:
        counts, found = self._lexicon.counts, [(m, key(m[0])) for m in WORD.finditer(text)]
        return [
            Word(*m.span(), m[0], k, k in counts or k.removesuffix("'s") in counts)
            for m, k in found
        ]

    def _room(self, passage: Passage, word: Word, losses: list[float]) -> float:
        """About the most that a typo may cost, if the word's surprise is to pay for fixing it."""
        if self._lexicon.is_listed(word.key) or not 1 < len(word.text) <= LONGEST_WORD:
            return -math.inf
        surprise = losses[min(word.end + 4, len(losses) - 1)] - losses[word.start]
        return surprise - SLACK - self._benefit(passage, word)

    def _benefit(self, passage: Passage, word: Word) -> float:
        benefit = KNOWN if word.is_known else UNKNOWN + FOR_EACH_LETTER * len(word.text)
        before = passage.before[-2:] + passage.text[max(0, word.start - 2) : word.start]
        if passage.is_upper:
            benefit += UPPER
        elif word.text[0].isupper():
            benefit += OPENING_CAPITAL if before.rstrip(" ")[-1:] in STOPS + "\n" else NAME
        beside = before[-1] + passage.text[word.end : word.end + 1]
        return benefit + IN_A_COMPOUND * ("-" in beside)

    def _near(
        self, passages: Sequence[Passage], words: list[list[Word]], losses: list[list[float]]
    ) -> dict[str, list[tuple[float, str]]]:
        """The neighbours of each surprising word, with their costs, the most promising first."""
        slip, stray = self._costs.slip, self._costs.stray
        suspects = {
            word.key: word.is_known
            for passage, some, sums in zip(passages, words, losses, strict=True)
            for word in some
            if self._room(passage, word, sums) > slip
        }
        near = {}
        far = {
            k for k, is_known in suspects.items() if not is_known and len(k) >= LEAST_FOR_TWO_EDITS
        }
        for edits, keys in (1, [*suspects.keys() - far]), (2, [*far]):
            for typed, others in zip(keys, self._lexicon.neighbours(keys, edits), strict=True):
                others = [other for other in others if other.count("'") == typed.count("'")]
                costs = [(typo_cost(typed, other, slip, stray, edits), other) for other in others]
                costs = [
                    (cost + SECOND_EDIT * (cost > stray), other)
                    for cost, other in costs
                    if cost < math.inf
                ]
                costs += [] if suspects[typed] else self._splits(typed)
                costs.sort(key=lambda pair: pair[0] - self._log_share(pair[1]))
                near[typed] = costs[:CANDIDATES]
        return near

    def _log_share(self, words: str) -> float:
        counts = self._lexicon.counts
        return sum(math.log((counts[word] + 1) / self._total) for word in words.split())

    def _splits(self, typed: str) -> list[tuple[float, str]]:
        """The ways in which it could be two words that lack the space between them."""
        pairs = [(typed[:n], typed[n:]) for n in range(1, len(typed))]
        return [
            (self._costs.slip + SPACE, " ".join(pair))
            for pair in pairs
            if all(map(self._is_word, pair))
        ]

    def _is_word(self, word: str) -> bool:
        return word in self._lexicon.counts or (len(word) > 2 and word in self._lexicon.listed)

    def _sites(
        self,
        n: int,
        passage: Passage,
        word: Word,
        following: Word | None,
        near: dict[str, list[tuple[float, str]]],
        losses: list[float],
    ) -> Iterator[Site]:
        """What could replace the word, and what could replace it together with the next one."""
        room, benefit = self._room(passage, word, losses), self._benefit(passage, word)
        candidates = [
            (cost + benefit, _written_like(other, word.text))
            for cost, other in (near[word.key] if room > self._costs.slip else ())
            if cost < room and not self._is_own_term(word, other)
        ]
        if candidates:
            yield Site(n, word.start, word.end, candidates)
        if following is None or following.start != word.end + 1:
            return
        between, slip = passage.text[word.end], self._costs.slip + SPACE
        if between == " " and self._is_word(word.key + following.key) and following.text.islower():
            parts = [
                part
                for part in (word, following)
                if not self._lexicon.is_listed(part.key) or len(part.key) < 3
            ]
            wrong = [p for p in parts if not p.is_known or self._lexicon.counts[p.key] < 20]
            cost = slip + (UNKNOWN if wrong else KNOWN)
            surprise = losses[min(following.end + 4, len(losses) - 1)] - losses[word.start]
            if parts and cost + SLACK < surprise:
                yield Site(n, word.start, following.end, [(cost, word.text + following.text)])
        elif MISSING_SPACE.match(between) and word.is_known and following.is_known:
            yield Site(n, word.end, following.start, [(slip, between + " ")])

    def _is_own_term(self, word: Word, rival: str) -> bool:
        """Whether the document has used an unknown word too often for a typo of `rival`."""
        uses = self._uses[word.key]
        return (
            not word.is_known
            and uses >= OWN_USES
            and uses > OWN_SHARE * min(self._uses[part] for part in rival.split())
        )

    def _chosen(self, passages: Sequence[Passage], sites: list[Site]) -> list[list[Change]]:
        """The candidates that gain more than they cost. Of two that overlap, the better wins."""
        contexts, texts, middles = [], [], []
        for site in sites:
            passage = passages[site.passage]
            before = passage.before + passage.text[max(0, site.start - BEFORE) : site.start]
            after = (passage.text[site.end : site.end + AFTER] + passage.closing)[:AFTER]
            contexts.append(before[-24:])
            middles.append(
                [passage.text[site.start : site.end], *(new for _, new in site.candidates)]
            )
            texts.append([middle + after for middle in middles[-1]])
        winners = []
        for site, (as_written, *others) in zip(
            sites, losses_after(self._predictor, contexts, texts), strict=True
        ):
            pairs = zip(site.candidates, others, strict=True)
            loss, new = min((cost + self._loss(new, losses), new) for (cost, new), losses in pairs)
            if loss < as_written.sum():
                winners.append(
                    (loss - as_written.sum(), site.passage, Change(site.start, site.end, new))
                )
        changes: list[list[Change]] = [[] for _ in passages]
        taken = set[tuple[int, int]]()
        for _, n, change in sorted(winners):
            places = {(n, place) for place in range(change.start, change.end)}
            if taken.isdisjoint(places):
                changes[n].append(change)
                taken |= places
        return [sorted(some) for some in changes]

    def _loss(self, candidate: str, losses: Array) -> float:
        """A candidate's loss with the text after it. The model need not know the user's words."""
        own, rest = losses[: len(candidate) + 1].sum(), losses[len(candidate) + 1 :].sum()
        own -= BY_COUNT * math.log(
            1 + min([self._lexicon.counts[key(p)] for p in candidate.split()])
        )
        return float(
            rest + (min(own, self._listed_loss) if key(candidate) in self._lexicon.listed else own)
        )


def _written_like(candidate: str, word: str) -> str:
    """A key with the word's opening capital, and with its kind of apostrophe."""
    candidate = candidate.replace("'", "’") if "’" in word else candidate
    return candidate[0].upper() + candidate[1:] if word[0].isupper() else candidate
