"""Noticing raw text that has several of a tagger's words in one token, with no space between."""

import math
from collections.abc import Sequence
from functools import cached_property

from rnncli.errors import Warn
from rnncli.text.tokenizers import has_unspaced_script
from rnncli.text.vocabulary import Vocabulary
from rnncli.wording import short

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
        self._has_unsplit_line = self._has_warned = False

    def add(self, text: str, tokens: Sequence[str]) -> None:
        """Count the tokens of one line."""
        if self._has_warned:
            return
        words = list(filter(_is_word, tokens))
        self._words += len(words)
        for word in words:
            if word not in self._vocabulary.index and self._looks_joined(word):
                self._joined += 1
                self._example = max(self._example, word, key=len)
                if _is_long_run(word) and (" " not in text or len(word) > self._longest):
                    self._has_unsplit_line = True

    def report(self, warn: Warn) -> None:
        """Give the notice if the lines so far call for it, unless it has been given."""
        if not self._has_warned and (self._has_unsplit_line or self._has_too_many()):
            self._has_warned = True
            warn(
                f"This text is not split as the tagger's training file was: {short(self._example)} "
                "gets one tag, but seems to be several words. The text needs spaces wherever the "
                "training file would start a new token."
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
