"""Splitting raw text as a tagger's training file is split, and noticing where that fails."""

import math
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from rnncli.errors import RnncliError, Warn, short
from rnncli.text.tokenizers import has_unspaced_script
from rnncli.text.vocabulary import Vocabulary

ENDINGS = re.compile(r"n't$", re.IGNORECASE), re.compile(r"'[^']+$")  # as in don't and John's
BEGINNING = re.compile(r"^[^']+'")  # as in l'homme
HYPHENATED = re.compile(r"\w-\w")
ENOUGH_HYPHENATED = 3  # fewer distinct words than this may be exceptions, such as e-mail


class TokenSpan(NamedTuple):
    """A token, and where it is in its line."""

    text: str
    start: int  # in characters
    end: int


class KnownWords:
    """Cuts and joins the words of raw text, to match the tokens that a tagger was trained on."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._counts: Counter[str] = Counter()
        for token, index in vocabulary.index.items():
            self._counts[_straight(token)] += int(vocabulary.counts[index])
        self._sorted = sorted(self._counts)
        self._endings = {part for pattern in ENDINGS for part in self._clitics(pattern)}
        self._beginnings = self._clitics(BEGINNING)
        hyphenated = [count for token, count in self._counts.items() if HYPHENATED.search(token)]
        self._keeps_hyphens = (
            len(hyphenated) >= ENOUGH_HYPHENATED and sum(hyphenated) > self._counts["-"]
        )

    def _clitics(self, pattern: re.Pattern[str]) -> set[str]:
        """The parts of words that training had as tokens more often than inside longer tokens."""
        margins: Counter[str] = Counter()
        for token, count in self._counts.items():
            if "'" in token and (part := pattern.search(token.lower())):
                margins[part[0]] += count if part[0] == token.lower() else -count
        return {part for part, margin in margins.items() if margin > 0}

    def fit(self, text: str, line: list[TokenSpan]) -> list[TokenSpan]:
        """The tokens of `text` as training would have them. `line` is how a tokenizer split it."""
        plain, pieces = _straight(text), []
        for token in line:
            start = token.start
            for piece in self._cut(plain[start : token.end]):
                pieces.append(_span(text, start, start + len(piece)))
                start += len(piece)
        joined = self._join_known(text, plain, pieces)
        return _join_hyphenated(text, joined) if self._keeps_hyphens else joined

    def _cut(self, word: str) -> list[str]:
        """The parts of an unknown word with an apostrophe, such as `do` and `n't`."""
        if "'" not in word or word in self._counts:
            return [word]
        for ending in filter(None, (pattern.search(word) for pattern in ENDINGS)):
            if ending.start() and ending[0].lower() in self._endings:
                return [*self._cut(word[: ending.start()]), ending[0]]
        beginning = BEGINNING.search(word)
        if beginning and beginning[0] != word and beginning[0].lower() in self._beginnings:
            return [beginning[0], *self._cut(word[beginning.end() :])]
        parts = re.split("(')", word)
        return parts if all(part in self._counts for part in parts) else [word]

    def _join_known(self, text: str, plain: str, line: list[TokenSpan]) -> list[TokenSpan]:
        """Join each run of tokens that spells a known token, such as `U.S.`. The longest wins."""
        known, joined, first = self._sorted, [], 0
        while first < len(line):
            start, last = line[first].start, first
            for n in range(first + 1, len(line)):
                run = plain[start : line[n].end]
                place = bisect_left(known, run)
                if place == len(known) or not known[place].startswith(run):
                    break  # no known token begins like this
                if known[place] == run:
                    last = n
            joined.append(_span(text, start, line[last].end))
            first = last + 1
        return joined


@lru_cache(2)
def known_words(vocabulary: Vocabulary) -> KnownWords:
    """The `KnownWords` of a vocabulary, which is made only once for many calls."""
    return KnownWords(vocabulary)


def _join_hyphenated(text: str, line: list[TokenSpan]) -> list[TokenSpan]:
    """Join the words on the two sides of each hyphen that has no space beside it."""
    joined: list[TokenSpan] = []
    for token in line:
        follows_hyphen = len(joined) > 1 and joined[-1].text == "-"
        if follows_hyphen and HYPHENATED.fullmatch(text, joined[-2].end - 1, token.start + 1):
            joined[-2:] = [_span(text, joined[-2].start, token.end)]
        else:
            joined.append(token)
    return joined


def _span(text: str, start: int, end: int) -> TokenSpan:
    return TokenSpan(text[start:end], start, end)


def _straight(text: str) -> str:
    """The text with straight apostrophes for curly ones. Its length stays the same."""
    return text.replace("’", "'")


COMMON = 100  # particles, endings and other clitics are among this many of the commonest tokens
MOST_CLITICS = 3  # on one word
SHORT_WORD = 2  # characters; in a script without spaces, a longer token may be several words
LEAST_SHARE = 0.05  # of the words; fewer joined ones do little harm
NEW_TOPIC = 2  # text on another topic may have this many times as many new words
DEVIATIONS = 4  # a count that is this far above its mean is not there by chance


class JoinedWords:
    """Gives one notice if many unknown tokens look like several words of the training file.

    Some new words look like that in any language, as `into` does. The rarest tokens of the
    training file show how many to expect, since they are the most like new words.
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._words = self._joined = 0
        self._example = ""
        self._has_warned = False

    def add(self, text: str, tokens: Sequence[str]) -> None:
        """Count the tokens of one line."""
        words = list(filter(_is_word, tokens))
        self._words += len(words)
        for word in words:
            if word not in self._vocabulary.index and self._looks_joined(word):
                self._joined += 1
                self._example = max(self._example, word, key=len)
                if _is_long_run(word) and (" " not in text or len(word) > self._longest):
                    self._refuse(word)

    def report(self, warn: Warn) -> None:
        """Give the notice if the lines so far call for it, unless it has been given."""
        if not self._has_warned and self._has_too_many():
            self._has_warned = True
            warn(
                f"This text is not split as the tagger's training file was: {short(self._example)} "
                "gets one tag, but seems to be several words. The text needs spaces wherever the "
                "training file would start a new token."
            )

    def _refuse(self, run: str) -> None:
        """Stop at a sentence without spaces, if the tagger is one of words in such a script."""
        if 2 * sum(map(has_unspaced_script, self._common)) > len(self._common):
            raise RnncliError(
                f"{short(run)} seems to be several words, and this tagger cannot find them. The "
                "text needs spaces wherever the training file would start a new token. If it has "
                "those already, add --pretokenized."
            )

    def _has_too_many(self) -> bool:
        if self._joined <= LEAST_SHARE * self._words:
            return False
        expected = NEW_TOPIC * self._usual_share * self._words
        return self._joined > expected + DEVIATIONS * math.sqrt(expected)

    @cached_property
    def _usual_share(self) -> float:
        """The share of words that would look joined in new text that is split as in training."""
        counts = self._vocabulary.counts.tolist()
        words = {t: counts[n] for t, n in self._vocabulary.index.items() if _is_word(t)}
        least = min(filter(None, words.values()), default=0)
        rare = (word for word, count in words.items() if count == least)
        return least * sum(map(self._looks_joined, rare)) / max(1, sum(words.values()))

    @cached_property
    def _longest(self) -> int:
        return max(map(len, self._vocabulary.index))

    @cached_property
    def _common(self) -> tuple[str, ...]:
        tokens = (self._vocabulary.tokens[n] for n in self._vocabulary.commonest(COMMON))
        return tuple(filter(_is_word, tokens))

    def _looks_joined(self, word: str) -> bool:
        return _is_long_run(word) or self._has_clitics(word, MOST_CLITICS)

    def _has_clitics(self, word: str, most: int) -> bool:
        """Whether a known token is left when up to `most` common ones are taken from the ends."""
        if not most or not (word.startswith(self._common) or word.endswith(self._common)):
            return False
        rests = {cut(c) for c in self._common for cut in (word.removeprefix, word.removesuffix)}
        return any(
            rest in self._vocabulary.index or self._has_clitics(rest, most - 1)
            for rest in rests - {word}
        )


def _is_word(token: str) -> bool:
    return token[:1].isalpha()


def _is_long_run(word: str) -> bool:
    return len(word) > SHORT_WORD and has_unspaced_script(word)
