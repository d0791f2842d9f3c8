"""The noisy channel of `correct`: the edits that are allowed in a passage, and what each one costs.

A passage is a row of slots. Slot 2i is the gap before character i, where something may be inserted,
and slot 2i + 1 is character i itself.
"""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from functools import cache
from itertools import compress
from typing import NamedTuple

from rnncli.correcting.correct_options import CorrectOptions
from rnncli.correcting.lexicon import key
from rnncli.errors import RnncliError, UsageError
from rnncli.formats.cleanup import clean, typed
from rnncli.formats.source import Source, Stream
from rnncli.model_data import ModelData
from rnncli.options import DEFAULT_ERROR_RATE
from rnncli.text.vocabulary import Vocabulary
from rnncli.text.word_list import WORD

SMALL_COST = 0.01  # so that, between equally likely texts, the one as it was written wins
UNSEEN_SPELLING = 0.1  # the count that a known word has for a spelling that it never had


class Move(NamedTuple):
    """One way to pass a slot: write `tokens` in place of so many characters of the passage."""

    replaces: int
    tokens: tuple[int, ...]
    cost: float = 0  # in nats. It is 0 only for leaving the text as it is


Slots = list[list[Move]]  # the first move of each is to leave the text as it is


class Allowed(NamedTuple):
    """What may be done at each character of a passage. Each is a row of yes and no."""

    space: bytearray  # after it
    mark: bytearray  # after it
    respell: bytearray
    rewrite: bytearray


class TypoCosts(NamedTuple):
    """-log P of one typo. It is one of four kinds, and a stray letter could have been any other."""

    slip: float  # a missing letter, or two that are swapped
    stray: float  # a wrong or an extra letter


def typo_costs(vocabulary: Vocabulary, error_rate: float | None) -> TypoCosts:
    """The costs for text in which this share of the letters is wrong."""
    slip = -math.log((error_rate or DEFAULT_ERROR_RATE) / 4)
    alphabet = {token.lower() for token in vocabulary.index if token.isalpha()}
    return TypoCosts(slip, slip + math.log(max(1, len(alphabet))))


def unedited(vocabulary: Vocabulary, text: str) -> Slots:
    """The slots of a text, with no edits yet."""
    ids = vocabulary.encode(text).tolist()
    return [[move] for token in ids for move in (Move(0, ()), Move(1, (token,)))] + [[Move(0, ())]]


class Restorations:
    """The edits that --insert, --accents, --case and --map allow."""

    def __init__(self, model: ModelData, options: CorrectOptions) -> None:
        self._vocabulary, self._index = model.vocabulary, model.vocabulary.index
        self._insertions: list[Move] = []
        self._rewrites = defaultdict[str, list[tuple[str, Move]]](list)  # by first character
        self.dearest = SMALL_COST

        for mark in dict.fromkeys(typed(options.insert or "")):
            self._allow("", mark, SMALL_COST, "--insert")
        if options.map:
            self.dearest = -math.log(options.error_rate) if options.error_rate else SMALL_COST
            self._allow_map(Stream(Source(options.map), options.encoding))

        self._restores_accents, self._restores_case = options.accents, options.case
        self._letters = defaultdict[str, list[str]](list)  # what each plain letter may become
        for letter in filter(str.isalpha, self._index):
            for plain in self._plain_forms(letter) - {letter}:
                self._letters[plain].append(letter)
        if options.accents and all(_without_accent(letter) == letter for letter in self._index):
            raise RnncliError("--accents needs a model whose training text had accented letters.")
        if options.case and not any(map(str.isupper, self._index)):
            raise RnncliError("--case needs a model whose training text had capital letters.")
        self._spellings = defaultdict[str, list[tuple[str, int]]](list)  # by their plainest form
        for word, count in model.words.items() if self._letters else ():
            self._spellings[_plainest(word)].append((word, count))

    @property
    def characters(self) -> set[str]:
        """Those that the edits look for or write."""
        moves = [move for pairs in self._rewrites.values() for _, move in pairs] + self._insertions
        olds = "".join(old for pairs in self._rewrites.values() for old, _ in pairs)
        return {*olds, *(self._vocabulary.tokens[n] for move in moves for n in move.tokens)}

    def slots(self, text: str, allowed: Allowed) -> Slots:
        """The slots of a text, with the edits that are allowed in it."""
        slots = unedited(self._vocabulary, text)
        for move in self._insertions:
            is_space = move.tokens == (self._index.get(" "),)
            for i in compress(range(len(text)), allowed.space if is_space else allowed.mark):
                slots[2 * i + 2].append(move)
        for word in WORD.finditer(text) if self._letters else ():
            if all(allowed.respell[word.start() : word.end()]):
                for i, moves in enumerate(self._respellings(word[0]), word.start()):
                    slots[2 * i + 1] += moves
        for i, character in enumerate(text) if self._rewrites else ():
            for old, move in self._rewrites.get(character, ()):
                if text.startswith(old, i) and all(allowed.rewrite[i : i + len(old)]):
                    slots[2 * i + 1].append(move)
        return slots

    def _respellings(self, word: str) -> list[list[Move]]:
        """What each letter may become. In a known word, its spellings' counts set the costs."""
        spellings = [
            pair for pair in self._spellings.get(_plainest(word), ()) if len(pair[0]) == len(word)
        ]
        moves = []
        for i, plain in enumerate(word):
            seen = Counter[str]()
            for spelling, count in spellings:
                letter = spelling[i] if self._restores_case else _in_case_of(plain, spelling[i])
                seen[letter] += count
            costs = {}
            for letter in self._letters.get(plain, ()):
                opens = i == 0 and self._restores_case  # a capital depends on the word's place
                count, plain_count = seen[letter], seen[plain]
                if opens:
                    count, plain_count = (
                        seen[_lower(c)] + seen[c.upper()] for c in (letter, plain)
                    )
                if count or not spellings or (opens and _lower(letter) == _lower(plain)):
                    odds = (plain_count + UNSEEN_SPELLING) / (count + UNSEEN_SPELLING)
                    costs[letter] = math.log(odds) or SMALL_COST
            moves.append([Move(1, (self._index[c],), cost) for c, cost in costs.items()])
        return moves

    def _plain_forms(self, letter: str) -> set[str]:
        forms = {letter, _without_accent(letter)} if self._restores_accents else {letter}
        return (
            forms
            | {_lower(form) for form in forms if self._restores_case}
            | set("ı" * (letter == "I" and self._restores_case))
        )

    def _allow_map(self, stream: Stream) -> None:
        pairs, unknown = 0, ""
        for number, line in enumerate(stream.lines(), 1):
            cells = [clean(cell) for cell in line.rstrip("\r\n").split("\t")]
            if not line.strip() or [cell.casefold() for cell in cells] == ["from", "to"]:
                continue
            if len(cells) < 2:
                raise RnncliError(f"{stream.source}, line {number}: expected from<TAB>to.")
            old, *choices = cells
            for new in list(filter(None, choices)) or [""]:
                if all(character in self._index for character in new):
                    pairs += 1
                    self._allow(old, new, self.dearest, "--map")
                else:  # the model could never choose it
                    unknown = unknown or f" The model lacks a character of {new!r}."
        if not pairs:
            raise RnncliError(f"{stream.source} has no rewrite that this model can use.{unknown}")

    def _allow(self, old: str, new: str, cost: float, flag: str) -> None:
        for character in new:
            if character not in self._index or character == "\n":
                raise UsageError(f"{flag} cannot add {character!r}: the model's lines have none.")
        move = Move(len(old), tuple(self._index[character] for character in new), cost)
        if not old:
            self._insertions.append(move)
        elif old != new:
            self._rewrites[old[0]].append((old, move))


@cache
def _without_accent(letter: str) -> str:
    """The plain letter under one such as é, ø or ế. Turkish ı counts as one."""
    if letter == "ı":
        return "i"
    base, *marks = list(unicodedata.normalize("NFD", letter))
    if marks and not all(map(unicodedata.combining, marks)):
        return letter  # a Korean syllable comes apart into letters
    name, is_accented, _ = unicodedata.name(base, "").partition(" WITH ")
    return (
        unicodedata.lookup(name)
        if is_accented and re.fullmatch(r"LATIN \w+ LETTER \w", name)
        else base
    )


def _lower(letter: str) -> str:
    return letter.lower()[0]  # Python gives Turkish İ a second character


def _plainest(word: str) -> str:
    return key(word if word.isascii() else "".join(map(_without_accent, word)))


def _in_case_of(model: str, letter: str) -> str:
    return letter.upper() if model.isupper() else _lower(letter)
