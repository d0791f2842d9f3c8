"""The copy of a line that the model judges. What the model does not know cannot mislead it there.

Unusual letter case is folded, and an unknown mark is replaced by a known one of its kind or left
out. A line break inside a sentence becomes a space.
"""

import re
import unicodedata
from collections.abc import Container, Sequence
from typing import NamedTuple

from rnncli.correcting.prose import Span
from rnncli.model_data import ModelData
from rnncli.text.tokenizers import has_unspaced_script
from rnncli.text.word_list import WORD, writes_spaces

BEFORE = 32  # characters that are read before a stretch of text is judged
FAMILIAR = 2e-4  # a mark is known if it was at least this share of the training text
STOPS, PAUSES = ".。!！?？…．।؟", ",，、،;；:：—–"
KINDS = ["!！", "?？؟", ";；", ":：", "'’‘ʼ", '"“”„«»', "-‐‑", "(（", ")）", STOPS, PAUSES]
ADDED = -1  # the origin of a character that the line does not have


class Passage(NamedTuple):
    """The familiar copy of a line, or of its part between two protected spans."""

    before: str  # what is read first. It is never empty
    text: str
    origin: Sequence[int]  # for each character of `text`, its place in the line
    closing: str  # what is scored after it
    is_upper: bool = False  # the line is all in capitals, which the copy is not


class Familiar:
    """Makes the familiar copies of a document's lines, in order."""

    def __init__(
        self, model: ModelData, usual_forms: dict[str, str], kept: Container[str] = ()
    ) -> None:
        """`usual_forms` has how each word is mostly written. The `kept` marks always stay."""
        vocabulary, self._usual_forms = model.vocabulary, usual_forms
        self._index, self._is_line_model = vocabulary.index, model.lines
        self._has_spaces = writes_spaces(vocabulary)
        least = FAMILIAR * vocabulary.counts.sum()
        self._known = {t for t, n in self._index.items() if vocabulary.counts[n] >= least}
        self._kept, self._stand_ins = kept, dict[str, str]()
        self._writes_capitals = (
            sum(map(str.isupper, self._known)) > sum(map(str.islower, self._known)) + 5
        )
        self.restart()

    def restart(self) -> None:
        """Go on to another document."""
        self._before, self._was_upper = "", False  # of the lines so far

    def whole_line(self, line: str, markup: Sequence[Span]) -> Passage:
        """The line without its markup and with familiar marks, for edits that may be anywhere."""
        text, origin, start = "", list[int](), 0
        for end, next_start in [*markup, (len(line), len(line))]:
            part, places = self._with_known_marks(line, start, end)
            text, start = text + part, next_start
            origin += places
        passage = Passage(self._before + "\n", text, origin, "\n")
        self._remember(passage)
        return passage

    def passages(self, line: str, protected: Sequence[Span]) -> list[Passage]:
        """The prose of a line, for a search for typos. The protected spans part its passages."""
        words = WORD.findall(line)
        if words:
            is_upper = line.isupper() and (len(words) > 1 or self._was_upper)
            self._was_upper = is_upper and not self._writes_capitals
        is_upper = self._was_upper and bool(words)
        spans = sorted([*protected, *self._foreign_words(line, is_upper)])
        passages, start = [], 0
        for end, next_start in [*spans, (len(line), len(line))]:
            if start < end or not line:
                passages.append(self._passage(line, start, end, is_upper))
            start = max(start, next_start)
        if passages and not (spans and start == len(line) == max(end for _, end in spans)):
            self._remember(passages[-1])
        else:
            self._before = ""
        return [passage for passage in passages if passage.text]

    def _remember(self, passage: Passage) -> None:
        if not self._is_line_model:
            self._before = (passage.before + passage.text)[-BEFORE:]

    def _foreign_words(self, line: str, is_upper: bool) -> list[Span]:
        """Abbreviations in capitals, and words that have a letter which the model lacks."""
        return [
            word.span()
            for word in WORD.finditer(line)
            if not all(
                c in self._index or c in "'’" for c in (word[0].lower() if is_upper else word[0])
            )
            or (word[0][1:2].isupper() and not (is_upper or self._writes_capitals))
        ]

    def _passage(self, line: str, start: int, end: int, is_upper: bool) -> Passage:
        text, origin = self._with_known_marks(line, start, end)
        opening = len(text) - len(text.lstrip(" \t" + STOPS + PAUSES))
        text, origin = text[opening:], origin[opening:]
        before = "" if start else self._before
        goes_on = start > 0 or text[:1].islower() or (is_upper and before[-1:] not in STOPS + ":\n")
        before += " " if self._has_spaces and goes_on and text else "\n"
        if is_upper:
            text = self._folded(text, before)
        last = text[-1:]
        ends_in_a_word = last.isalpha() and not has_unspaced_script(last)
        closing = (" " if self._has_spaces else "\n") if ends_in_a_word else ""
        return Passage(before, text, origin, closing, is_upper)

    def _with_known_marks(self, line: str, start: int, end: int) -> tuple[str, Sequence[int]]:
        part = line[start:end]
        if all(self._stand_in(character) == character for character in set(part)):
            return part, range(start, end)
        text, origin = list[str](), list[int]()
        for n, character in enumerate(part, start):
            if (stand_in := self._stand_in(character)) == character:
                text.append(character)
                origin.append(n)
                continue
            last, following = "".join(text[-1:]), line[n + 1 : n + 2]
            if (
                self._has_spaces
                and last.isalpha()
                and following.isalpha()
                and stand_in not in ("'", "’", "-")
            ):
                stand_in += " "  # so that two words do not become one
            elif not last.isalpha() and stand_in in STOPS + PAUSES:
                continue
            text += stand_in
            origin += [ADDED] * len(stand_in)
        doubled = {found.start() for found in re.finditer("(?<= ) ", "".join(text))}
        places = [n for n in range(len(text)) if n not in doubled]
        return "".join(text[n] for n in places), [origin[n] for n in places]

    def _stand_in(self, character: str) -> str:
        """The character itself if it is a letter or a known mark, or else what is read for it."""
        if character not in self._stand_ins:
            is_mark = unicodedata.category(character)[0] in "PSZC" or character == "\ufe0f"
            if character in self._known or character in self._kept or not is_mark:
                self._stand_ins[character] = character
            else:
                others = (
                    "".join(kind for kind in KINDS if character in kind) + " " * character.isspace()
                )
                self._stand_ins[character] = next((c for c in others if c in self._known), "")
        return self._stand_ins[character]

    def _folded(self, text: str, before: str) -> str:
        """Text in capitals, in the case that it would usually have. Its length stays the same."""

        def folded(word: re.Match[str]) -> str:
            usual = self._usual_forms.get(
                word[0].lower(), "I" if word[0] == "I" else word[0].lower()
            )
            last = (before[-2:] + text[max(0, word.start() - 2) : word.start()]).rstrip(" ")[-1:]
            if last in STOPS + "\n" or usual.isupper():
                usual = usual.capitalize()
            return usual if len(usual) == len(word[0]) else word[0]

        return WORD.sub(folded, text)
