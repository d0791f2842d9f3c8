"""The constraints that a sample has by default, and that --raw turns off.

It closes what it opens, it spells real words, and it ends where a text could end.
"""

import math
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rnncli.model_data import ModelData
from rnncli.nn import record_end
from rnncli.nn.functional import Array
from rnncli.sampling.constraints import Constraint
from rnncli.text.habits import PAIRS
from rnncli.text.tokenizers import LINE_END
from rnncli.text.word_list import LETTER, WORD

APOSTROPHES = "'’"
BRACKETS, DEEPEST = "([{", 8  # only these may stand inside themselves
CACHED_STATES = 4_096
AFTER_A_MARK = r"[\"'”’»」』）)\]]*\Z"
WIDE_STOP = re.compile("[。！？]" + AFTER_A_MARK)  # which no space has to follow
STOP = re.compile(r"(?:(?<!\b[A-Z])(?<!\b[A-Z][a-z])(?<!\bMrs)\.|[!?।؟])" + AFTER_A_MARK)


class Marks(NamedTuple):
    """What matters of a text for its next quote or bracket."""

    opened: str = ""  # the marks that are still open, from the outermost
    last: str = "\n"  # its last character: a line end, a space, or "a" for what a word ends with


class Rules:
    """What each token would leave to be finished. All the samples of one seed share this."""

    def __init__(self, model: ModelData, seed: str) -> None:
        vocabulary, habits = model.vocabulary, model.habits
        self._texts = list(map(vocabulary.tokenizer.shown, vocabulary.tokens))
        self._scopes = habits.pairs
        if model.lines:
            self._scopes = dict.fromkeys(habits.pairs, "line")
        self._openers = {PAIRS[mark]: mark for mark in habits.pairs}
        self._minds_spaces = habits.has_sentences and vocabulary.tokenizer.level != "word"
        special = {*habits.pairs, *self._openers, "\n"}
        self._special = [
            n for n, text in enumerate(self._texts) if text == " " or not special.isdisjoint(text)
        ]
        self.marks_left = lru_cache(CACHED_STATES)(self._marks_left)

        has_words = habits.has_real_words and model.words and not model.lines
        self._words = [_letters_to_add(WORD.findall(seed)), _of_model(model)] if has_words else []
        letters = "".join(self._texts) if has_words else ""
        self._in_words = set(re.findall(f"{LETTER}|[{APOSTROPHES}]", letters))
        self.has_any = bool(self._scopes or self._words)
        self.letters_left = lru_cache(CACHED_STATES)(self._letters_left)

    def marks_after(self, marks: Marks, text: str) -> tuple[Marks, bool]:
        """The marks after some more text, and whether that text has kept to the rules."""
        (opened, last), is_fine = marks, True
        for c in text:
            minds_spaces = c == '"' and self._minds_spaces
            if opened and self._openers.get(c) == opened[-1]:
                opened, is_fine = opened[:-1], is_fine and not (minds_spaces and last.isspace())
            elif c in self._scopes:
                is_fine &= (c in BRACKETS or c not in opened) and len(opened) < DEEPEST
                opened, is_fine = opened + c, is_fine and not (minds_spaces and last == "a")
            elif c in self._openers:
                is_fine = False
            elif c == "\n":
                ended = ("line", "paragraph") if last == "\n" else ("line",)
                kept = "".join(mark for mark in opened if self._scopes[mark] not in ended)
                opened, is_fine = kept, is_fine and kept == opened
            last = "\n" if c == "\n" else " " if c.isspace() else "-" if c in "-—([:" else "a"
        return Marks(opened[-DEEPEST:], last), is_fine

    def word_after(self, word: str, text: str) -> str:
        """The unfinished word at the end, after some more text."""
        for c in text if self._words else "":
            word = (word + c).lstrip(APOSTROPHES) if c in self._in_words or c.isalpha() else ""
        return word

    def _marks_left(self, marks: Marks) -> Array:
        """For each token, (V,), how many more it takes to close the marks. ∞ forbids it."""
        left = np.full(len(self._texts), len(marks.opened), np.float32)
        for n in self._special:
            (opened, last), is_fine = self.marks_after(marks, self._texts[n])
            needs_a_word = self._minds_spaces and opened.endswith('"') and last.isspace()
            left[n] = len(opened) + needs_a_word if is_fine else math.inf
        return left

    def _letters_left(self, word: str) -> Array | float:
        """For each token, (V,), how many more it takes to finish a real word. ∞ forbids it."""
        if not self._words:
            return 0.0

        def left(start: str) -> float:
            is_whole = any(words.get(start.rstrip(APOSTROPHES)) == 0 for words in self._words)
            return 0 if is_whole else min(words.get(start, math.inf) for words in self._words)

        to_end = math.inf if left(word) else 0
        each = (
            left(self.word_after(word, c)) if c in self._in_words else to_end for c in self._texts
        )
        return np.fromiter(each, np.float32)


def _letters_to_add(words: Iterable[str]) -> dict[str, int]:
    """For each start of a word, the fewest letters that finish one."""
    longest_first = sorted(["", *words], key=len, reverse=True)
    return {word[:n]: len(word) - n for word in longest_first for n in range(len(word) + 1)}


@lru_cache(maxsize=1)
def _of_model(model: ModelData) -> dict[str, int]:
    return _letters_to_add(model.words)


class WellFormed(Constraint):
    """Keeps to the `Rules`, and finishes all that is open within `room` tokens.

    It gives way if the constraints before it leave no other choice.
    """

    def __init__(
        self, rules: Rules, before: str, room: int, closes_at_a_stop: bool, seeks_an_end: bool
    ) -> None:
        """With `closes_at_a_stop`, a text that --stop cuts short gets its closing marks.

        With `seeks_an_end`, once half of the room is used, they follow the next end of a sentence.
        """
        self._rules, self._room, self._closes = rules, room + 1, closes_at_a_stop
        self._late = room // 2 if seeks_an_end else 0
        self._marks, self._word, self._tail = Marks(), "", ""
        self.advance(LINE_END, before)
        self.held_text = ""

    def mask(self, log_p: Array) -> None:
        """Forbid what breaks a rule, or leaves more to finish than there is room for."""
        left = self._rules.marks_left(self._marks) + self._rules.letters_left(self._word)
        least = left.min(where=log_p > -np.inf, initial=np.inf)
        is_late = self._marks.opened and self._room < self._late
        closes_now = is_late and (STOP.search(self._tail) or WIDE_STOP.search(self._tail))
        log_p[left > max(least, 0 if closes_now else self._room - 1)] = -np.inf

    def advance(self, token: int, text: str) -> str:
        """Follow the marks and the word."""
        self._marks, self._room = self._rules.marks_after(self._marks, text)[0], self._room - 1
        self._word, self._tail = self._rules.word_after(self._word, text), (self._tail + text)[-8:]
        if self._closes:
            self.held_text = "".join(PAIRS[mark] for mark in self._marks.opened[::-1]) * bool(
                self._room
            )
        return text


class Ending(Constraint):
    """Ends a stream's text at the first end of a sentence after `length` tokens.

    A line end will do if the corpus has no sentences, or once the text is twice that long.
    """

    only_watches = True

    def __init__(self, rules: Rules, before: str, length: int, has_sentences: bool) -> None:
        self._rules, self._has_sentences = rules, has_sentences
        self._length, self._count = length, 0
        self._marks, self._tail = rules.marks_after(Marks(), before)[0], before[-8:]

    def advance(self, token: int, text: str) -> str:
        """End the text, if it is time. The space or line end that shows the end is not written."""
        self._count += 1
        is_due = self._count > self._length
        if is_due and text[:1].isspace() and self.is_closed and self._tail[-1:].strip():
            if self._has_sentences and STOP.search(self._tail):
                self.stop_reason = "sentence_end"
            elif text == "\n" and (not self._has_sentences or self._count > 2 * self._length):
                self.stop_reason = "line_end"
            if self.stop_reason:
                return ""
        self._marks, self._tail = (
            self._rules.marks_after(self._marks, text)[0],
            (self._tail + text)[-8:],
        )
        if is_due and self._has_sentences and self.is_closed and WIDE_STOP.search(self._tail):
            self.stop_reason = "sentence_end"
        return text

    @property
    def is_closed(self) -> bool:
        """Whether no quote or bracket is open."""
        return not self._marks.opened


class RecordEnd(Ending):
    """Ends the text at the line end that closes a record.

    The chance that a record has gone on this far falls at each line end. The text ends when that
    is below its `luck`, which sampling draws from 0 to 1, and which a search leaves in the middle.
    """

    only_watches, luck = False, 0.5  # the kernel's own loop would not keep a
    a: Array  # the state that has predicted the next token. The decoder keeps it up to date

    def __init__(self, rules: Rules, before: str, length: int, model: ModelData) -> None:
        """A record that is still going after `length` tokens ends as any other text would."""
        super().__init__(rules, before, length, model.habits.has_sentences)
        assert model.record_end is not None
        self._w, self._line, self._survival = model.record_end, before.count("\n"), 1.0

    def advance(self, token: int, text: str) -> str:
        """At a line end, ask the model whether the record ends."""
        if token == LINE_END:
            self._survival *= 1 - record_end.probability(self._w, self.a, self._line)
            self._line += 1
            if self._survival < self.luck and self.is_closed and self._tail[-1:].strip():
                self.stop_reason = "record_end"
                return ""
        return super().advance(token, text)
