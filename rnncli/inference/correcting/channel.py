"""The noisy channel of `correct`: the edits that are allowed in a line, and what each one costs.

A line is a row of slots. Slot 2i is the gap before character i, where something may be inserted,
and slot 2i + 1 is character i itself. The last character is the line end.
"""

import math
import re
import unicodedata
from collections import defaultdict
from typing import NamedTuple

from rnncli.errors import RnncliError, UsageError
from rnncli.options import DEFAULT_ERROR_RATE
from rnncli.options.correct_options import CorrectOptions
from rnncli.reading.cleanup import clean, typed
from rnncli.reading.source import Source
from rnncli.reading.stream import Stream
from rnncli.text.tokenizers import HAN, UNK
from rnncli.text.vocabulary import Vocabulary

ANY_LETTER = -1  # in place of a token: the search tries the letters that the model likes best
SMALL_COST = 0.01  # so that, between equally likely texts, the one as it was written wins
NAME_COST = (
    4  # more for editing a word with a capital, which may be a name that is new to the model
)
# A word lies between spaces. In Chinese, which has none, each character stands by itself.
WIDE = f"{HAN}\u3000-\u303f\uff01-\uff0f\uff1a-\uff20"
WORD = re.compile(rf"[{WIDE}]|[^\s{WIDE}]+")
NOT_PROSE = re.compile(r"\d|://|[@_]")


class Move(NamedTuple):
    """One way to pass a slot: write `tokens` in place of so many characters of the line."""

    replaces: int
    tokens: tuple[int, ...]
    cost: float = 0  # in nats. It is 0 only for leaving the line as it is


class Channel:
    """Knows which edits the options allow. With none of --insert, --accents and --map, typos."""

    def __init__(self, vocabulary: Vocabulary, options: CorrectOptions) -> None:
        self._index = vocabulary.index
        self.letters = [n for token, n in self._index.items() if token.isalpha()]
        self.fixes_typos = not (options.insert or options.accents or options.map)
        self._insertions: list[Move] = []
        self._rewrites: dict[str, list[tuple[str, Move]]] = defaultdict(list)  # by first character

        # A typo is one of four kinds. A wrong or an extra letter could also have been any other.
        self._slip = -math.log((options.error_rate or DEFAULT_ERROR_RATE) / 4)
        alphabet = {vocabulary.tokens[n].lower() for n in self.letters}
        self._stray_letter = self._slip + math.log(max(1, len(alphabet)))
        self.dearest = self._stray_letter if self.fixes_typos else SMALL_COST

        for mark in dict.fromkeys(clean(typed(options.insert or ""))):
            self._allow("", mark, SMALL_COST, "--insert")
        if options.accents:
            self._allow_accents(vocabulary)
        if options.map:
            self.dearest = -math.log(options.error_rate) if options.error_rate else SMALL_COST
            self._allow_map(Source(options.map, options.encoding))

    def moves(self, line: str) -> list[list[Move]]:
        """The moves at each slot of a line. The first is always to leave it as it is."""
        text = line + "\n"
        ids = [self._index.get(character, UNK) for character in text]
        slots = [[move] for token in ids for move in (Move(0, ()), Move(1, (token,)))]
        if self.fixes_typos:
            self._add_typos(text, ids, slots)
            return slots
        indentation = len(text) - len(text.lstrip())
        for i in range(indentation, len(text)):
            if i > indentation and not unicodedata.combining(text[i]):
                slots[2 * i] += self._insertions
            for old, move in self._rewrites.get(text[i], ()):
                if text.startswith(old, i):
                    slots[2 * i + 1].append(move)
        return slots

    def _add_typos(self, text: str, ids: list[int], slots: list[list[Move]]) -> None:
        for word in WORD.finditer(text):
            start, end = word.span()
            if NOT_PROSE.search(word[0]) or UNK in ids[start:end]:
                continue
            doubt = NAME_COST if any(map(str.isupper, word[0])) else 0
            slip, stray = self._slip + doubt, self._stray_letter + doubt
            missing, extra = Move(0, (ANY_LETTER,), slip), Move(1, (), stray)
            wrong = Move(1, (ANY_LETTER,), stray)
            for i in range(start, end):
                if not text[i].isalpha():
                    continue
                after_letter, before_letter = text[i - 1].isalpha(), text[i + 1].isalpha()
                slots[2 * i + 1].append(wrong)
                if after_letter or before_letter:  # a whole word is never deleted
                    slots[2 * i + 1].append(extra)
                if before_letter and text[i + 1] != text[i] and i + 1 < end:
                    slots[2 * i + 1].append(Move(2, (ids[i + 1], ids[i]), slip))  # swapped
                for gap in slots[2 * i], slots[2 * i + 2]:
                    gap[1:] = [missing]

    def _allow_accents(self, vocabulary: Vocabulary) -> None:
        """Let a plain letter become any of its accented forms, such as é, ø or ế."""
        for token in (vocabulary.tokens[n] for n in self.letters):
            base, *marks = list(unicodedata.normalize("NFD", token))
            if marks and not all(map(unicodedata.combining, marks)):
                continue  # a Korean syllable comes apart into letters
            name, is_accented, _ = unicodedata.name(base, "").partition(" WITH ")
            if is_accented and re.fullmatch(r"LATIN \w+ LETTER \w", name):
                base = unicodedata.lookup(name)
            if base != token:
                self._allow(base, token, SMALL_COST, "--accents")
        if not self._rewrites:
            raise RnncliError("--accents needs a model whose training text had accented letters.")

    def _allow_map(self, source: Source) -> None:
        pairs, unknown = 0, ""
        for number, line in Stream(source).lines():
            cells = [clean(cell) for cell in line.rstrip("\r\n").split("\t")]
            if not line.strip() or [cell.casefold() for cell in cells] == ["from", "to"]:
                continue
            if len(cells) < 2:
                raise RnncliError(f"{source}, line {number}: expected from<TAB>to.")
            old, *choices = cells
            for new in list(filter(None, choices)) or [""]:
                if all(character in self._index for character in new):
                    pairs += 1
                    self._allow(old, new, self.dearest, "--map")
                else:  # the model could never choose it
                    unknown = unknown or f" The model lacks a character of {new!r}."
        if not pairs:
            raise RnncliError(f"{source} has no rewrite that this model can use.{unknown}")

    def _allow(self, old: str, new: str, cost: float, flag: str) -> None:
        for character in new:
            if character not in self._index or character == "\n":
                raise UsageError(f"{flag} cannot add {character!r}: the model's lines have none.")
        move = Move(len(old), tuple(self._index[character] for character in new), cost)
        if not old:
            self._insertions.append(move)
        elif old != new:
            self._rewrites[old[0]].append((old, move))
