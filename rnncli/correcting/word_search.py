"""Fixing typos a word at a time, in text that has spaces between its words.

The word list proposes, and the character model decides. A candidate takes a word's place if

    log P(text with the candidate) - log P(text as written) > the typo's cost + the word's benefit

where the benefit of the doubt is larger for a word that is more likely to be meant as it stands.
"""

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Container, Sequence
from itertools import accumulate, pairwise, zip_longest
from typing import NamedTuple

from rnncli.correcting.channel import TypoCosts
from rnncli.correcting.familiar import STOPS, Passage
from rnncli.correcting.judge import losses_after, surprises, usual_loss
from rnncli.correcting.lexicon import Lexicon, key, typo_cost
from rnncli.nn.functional import Array
from rnncli.predictor import Predictor
from rnncli.text.word_list import LONGEST_WORD, WORD

BEFORE, AFTER = 24, 8  # characters around a word that are evidence about it
ROUNDS = 3
CANDIDATES = 5  # that the model is asked about, for each word
RIGHT_LOSS = 4.5  # times a character's usual loss: a word and what follows it hardly cost less

# The benefit of the doubt, in nats. These were tuned on held-out text with random typos.
UNKNOWN, KNOWN = -1, 3
OPENING_CAPITAL, NAME = 3, 9  # more for a capital: at the start of a sentence, and within one
MAYBE_A_NAME = 0.7  # more in a line that is all in capitals
IN_A_COMPOUND = 3  # more for a word with a hyphen beside it
TWO_WORDS = 8  # for two known words that could be one
RARE_WORD = 20  # uses. A rarer word is as likely to be a piece of another

# These are added to a typo's cost.
SPACE = -2  # a missing or an extra space
SECOND_EDIT = 2
NO_WORD = 3  # for a candidate that no list has
RARE_HALVES = 4  # a missing space where neither half is a common word, since it may be a compound
COMMON = -6.5  # the log of a common word's share of the text

LONG_WORD = 5  # letters. A shorter word gets only candidates from the list, one edit away
PEAK = 8  # the loss of a letter at which the model may guess what was meant
# The loss of one of the user's N words is at most a + b log N. A long list has many rare words.
LISTED_LOSS = 8, 1.7
OWN_USES, OWN_SHARE = 2, 0.1  # earlier uses that make a term, and their share of a rival's uses
MOST_COUNTED = 1_000_000  # distinct words of a document
MARKS_BEFORE_A_SPACE = ",", ";", "!", "?"  # a stop or a colon between words may be code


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
        self._listed_loss = LISTED_LOSS[0] + LISTED_LOSS[1] * math.log(max(1, len(lexicon.listed)))
        self._right_loss = RIGHT_LOSS * usual_loss(predictor.model)
        self._uses, self._total = Counter[str](), lexicon.counts.total() + 1

    def run(self, passages: Sequence[Passage], openings: Container[int]) -> list[list[Change]]:
        """The changes to each passage. Those numbered in `openings` start another document.

        One typo can hide another beside it, so a passage that has changed is searched again.
        """
        terms: list[set[str]] = []  # of each passage
        found = dict(enumerate(self._search(passages, openings, terms)))
        cells = {n: list(passages[n].text) for n in found if found[n]}  # what each character is now
        for rounds_left in reversed(range(ROUNDS)):
            changed = [n for n in found if found[n]]
            for n in changed:
                _apply(cells[n], found[n])
            again = [
                passages[n]._replace(text="".join(cells[n])) for n in changed * bool(rounds_left)
            ]
            results = self._search(again, (), [terms[n] for n in changed])
            found = dict(zip(changed, results, strict=False))
        return [_changes(p.text, cells[n]) if n in cells else [] for n, p in enumerate(passages)]

    def _search(
        self, passages: Sequence[Passage], openings: Container[int], terms: list[set[str]]
    ) -> list[list[Change]]:
        """One round. The first fills in `terms`, which the later ones then leave alone."""
        is_first = not terms
        words = [self._words(passage.text) for passage in passages]
        scores = surprises(self._predictor, passages)
        losses = [[0.0, *some["loss"].cumsum().tolist()] for some in scores]
        near = self._near(
            {
                (word.key, word.is_known)
                for some, sums in zip(words, losses, strict=True)
                for word in some
                if self._room(word, sums)
                > self._costs.slip + (KNOWN if word.is_known else UNKNOWN + SPACE)
            }
        )
        sites: list[Site] = []
        for n, passage in enumerate(passages):
            if n in openings:
                self._uses.clear()
            terms += [set()] * is_first
            for word, following in zip_longest(words[n], words[n][1:]):
                room = self._room(word, losses[n]) if is_first or word.key not in terms[n] else 0
                found = near.get(word.key, []) + self._guesses(word, scores[n], room)
                if is_first and not word.is_known and self._uses[word.key] >= OWN_USES:
                    found = [pair for pair in found if not self._is_own_term(word, pair[1])]
                    terms[n].add(word.key)
                if candidates := self._replacements(passage, word, found, room):
                    sites.append(Site(n, word.start, word.end, candidates))
                if following and (space := self._between(passage, word, following)):
                    cost, (start, end, new) = space
                    if cost + self._right_loss < _surprise(losses[n], start, end):
                        sites.append(Site(n, start, end, [(cost, new)]))
                if is_first and (len(self._uses) < MOST_COUNTED or word.key in self._uses):
                    self._uses[word.key] += 1
        return self._chosen(passages, sites)

    def _words(self, text: str) -> list[Word]:
        counts, found = self._lexicon.counts, [(m, key(m[0])) for m in WORD.finditer(text)]
        return [
            Word(*m.span(), m[0], k, k in counts or k.removesuffix("'s") in counts)
            for m, k in found
        ]

    def _room(self, word: Word, losses: list[float]) -> float:
        """About the most that fixing a word could gain, to judge by how surprising it is."""
        if self._lexicon.is_listed(word.key) or not 1 < len(word.text) <= LONGEST_WORD:
            return -math.inf
        return _surprise(losses, word.start, word.end) - self._right_loss

    def _benefit(self, passage: Passage, word: Word, is_split: bool) -> float:
        """The benefit of the doubt. Splitting keeps a name's letters, so it needs less."""
        benefit: float = KNOWN if word.is_known else UNKNOWN
        before = passage.before[-2:] + passage.text[max(0, word.start - 2) : word.start]
        if passage.is_upper:
            benefit += MAYBE_A_NAME
        elif word.text[0].isupper():
            opens_a_sentence = before.rstrip(" ")[-1:] in STOPS + "\n"
            benefit += OPENING_CAPITAL if opens_a_sentence or is_split else NAME
        beside = before[-1] + passage.text[word.end : word.end + 1]
        return benefit + IN_A_COMPOUND * ("-" in beside)

    def _near(self, suspects: set[tuple[str, bool]]) -> dict[str, list[tuple[float, str]]]:
        """The most promising candidates, with their costs, for each key and whether it is known."""
        near, (slip, stray) = {}, self._costs
        unknown = {typed for typed, is_known in suspects if not is_known}
        far = {typed for typed in unknown if len(typed) >= LONG_WORD}
        for edits, keys in (1, [*{typed for typed, _ in suspects} - far]), (2, [*far]):
            for typed, others in zip(keys, self._lexicon.neighbours(keys, edits), strict=True):
                found = self._splits(typed) if typed in unknown else []
                for other in others:
                    cost = typo_cost(typed, other, slip, stray, edits)
                    if cost < math.inf and other.count("'") == typed.count("'"):
                        found.append((cost + SECOND_EDIT * (cost > stray), other))
                found.sort(key=lambda pair: pair[0] - self._log_share(pair[1]))
                near[typed] = found[:CANDIDATES]
        return near

    def _log_share(self, words: str) -> float:
        counts = self._lexicon.counts
        return sum(math.log((counts[word] + 1) / self._total) for word in words.split())

    def _splits(self, typed: str) -> list[tuple[float, str]]:
        """The ways in which it could be two words that lack the space between them."""
        splits = []
        for halves in ((typed[:n], typed[n:]) for n in range(1, len(typed))):
            if all(map(self._is_word, halves)):
                are_rare = max(map(self._log_share, halves)) < COMMON
                splits.append((self._costs.slip + SPACE + RARE_HALVES * are_rare, " ".join(halves)))
        return splits

    def _is_word(self, word: str) -> bool:
        return word in self._lexicon.counts or (len(word) > 2 and word in self._lexicon.listed)

    def _guesses(self, word: Word, scores: Array, room: float) -> list[tuple[float, str]]:
        """The model's own ideas for a long unknown word, since the list lacks many right words.

        Each is one edit at the letter that is the most surprising.
        """
        (slip, stray), typed = self._costs, word.key
        if word.is_known or room < slip + NO_WORD or not LONG_WORD <= len(typed) == len(word.text):
            return []
        losses = scores["loss"][word.start + 1 : word.end]
        n = 1 + int(losses.argmax())
        expected = self._predictor.model.vocabulary.tokens[scores["predicted"][word.start + n]]
        head, tail = typed[:n], typed[n:]
        guesses = {
            head + tail[1:],
            head + tail[1::-1] + tail[2:],
            head[:-1] + tail[0] + head[-1] + tail[1:],
        }
        if expected.isalpha():
            guesses |= {head + expected.lower() + tail, head + expected.lower() + tail[1:]}
        if losses[n - 1] < PEAK or "'" in typed:
            return []
        new = sorted(guess for guess in guesses - {typed} if not self._is_word(guess))
        return [(typo_cost(typed, guess, slip, stray, 1) + NO_WORD, guess) for guess in new]

    def _replacements(
        self, passage: Passage, word: Word, near: list[tuple[float, str]], room: float
    ) -> list[tuple[float, str]]:
        """The candidates that could gain more than they cost, as they would be written."""
        candidates = [
            (cost + self._benefit(passage, word, " " in other), _written_like(other, word.text))
            for cost, other in near
            if cost + UNKNOWN < room
        ]
        return [(cost, new) for cost, new in candidates if cost < room]

    def _between(
        self, passage: Passage, word: Word, following: Word
    ) -> tuple[float, Change] | None:
        """A space that may be extra between two words, or missing after a mark, with its cost."""
        lexicon, cost = self._lexicon, self._costs.slip + SPACE
        between, after = (
            passage.text[word.end : following.start],
            passage.text[following.end : following.end + 1],
        )
        if between in MARKS_BEFORE_A_SPACE and word.is_known and following.is_known:
            return cost, Change(word.end, following.start, between + " ")
        if between != " " or after == "-" or not following.text.islower():
            return None
        halves, whole = (word.key, following.key), word.key + following.key
        if not self._is_word(whole) or any(map(lexicon.is_listed, halves)):
            return None
        is_piece = min(lexicon.counts[half] for half in halves) < RARE_WORD
        cost += UNKNOWN if is_piece else TWO_WORDS
        return cost, Change(word.start, following.end, word.text + following.text)

    def _is_own_term(self, word: Word, rival: str) -> bool:
        """Whether the document has used an unknown word too often for a typo of `rival`."""
        return self._uses[word.key] > OWN_SHARE * min(self._uses[part] for part in rival.split())

    def _chosen(self, passages: Sequence[Passage], sites: list[Site]) -> list[list[Change]]:
        """The candidates that gain more than they cost. Of two that overlap, the better wins."""
        contexts, texts, middles = [], [], []
        for site in sites:
            passage = passages[site.passage]
            before = passage.before + passage.text[max(0, site.start - BEFORE) : site.start]
            after = (passage.text[site.end : site.end + AFTER] + passage.closing)[:AFTER]
            contexts.append(before[-BEFORE:])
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
        return float(
            rest + (min(own, self._listed_loss) if key(candidate) in self._lexicon.listed else own)
        )


def _apply(cells: list[str], changes: list[Change]) -> None:
    """Make changes to the text that the cells spell. The first cell of each takes all its text."""
    starts = [0, *accumulate(map(len, cells))]
    for start, end, new in reversed(changes):
        first, after = bisect_right(starts, start) - 1, bisect_left(starts, end)
        old = "".join(cells[first:after])
        whole = old[: start - starts[first]] + new + old[end - starts[first] :]
        cells[first:after] = [whole] + [""] * (after - first - 1)


def _changes(text: str, cells: list[str]) -> list[Change]:
    """The changes from a text to its cells, without the letters at their ends that are the same."""
    starts, changes = [n for n, cell in enumerate(cells) if cell], []
    for start, end in pairwise([*starts, len(text)]):
        new = cells[start]
        while new and start < end and text[start] == new[0]:
            start, new = start + 1, new[1:]
        while new and start < end and text[end - 1] == new[-1]:
            end, new = end - 1, new[:-1]
        changes += [Change(start, end, new)] * bool(new or start < end)
    return changes


def _surprise(losses: list[float], start: int, end: int) -> float:
    """The loss of some characters and of the next few, from the running sums of the losses."""
    return losses[min(end + 4, len(losses) - 1)] - losses[start]


def _written_like(candidate: str, word: str) -> str:
    """A key with the word's opening capital, and with its kind of apostrophe."""
    candidate = candidate.replace("'", "’") if "’" in word else candidate
    return candidate[0].upper() + candidate[1:] if word[0].isupper() else candidate
