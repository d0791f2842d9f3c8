"""The constraint for --avoid: the new text never holds, nor completes, any of some strings."""

import codecs
import copy
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import takewhile

import numpy as np

from rnncli.formats.source import listed_lines
from rnncli.nn.functional import Array
from rnncli.sampling.constraints import Constraint, token_bytes, unescape
from rnncli.sampling.sample_options import SampleOptions
from rnncli.text.tokenizers import UNK, Detokenizer
from rnncli.text.vocabulary import Vocabulary

CACHED_OPENINGS = 4_096


class Avoided:
    """The strings, as UTF-8, since a subword can be a part of a character."""

    def __init__(self, strings: Iterable[str], vocabulary: Vocabulary, wraps: bool) -> None:
        """With `wraps`, a line end in the text counts as a space."""
        self._line_end = b" " if wraps else b"\n"
        self._set = {string.encode() for string in strings}
        self._sorted, self.longest = sorted(self._set), max(map(len, self._set))
        self._lengths = sorted(set(map(len, self._set)))
        self.vocabulary, self.level = vocabulary, vocabulary.tokenizer.level
        is_subword = self.level == "subword"
        pieces = token_bytes(vocabulary) if is_subword else map(str.encode, vocabulary.tokens)
        self.pieces = [piece.replace(b"\n", self._line_end) for piece in pieces]
        # A word is written with a space before it or without, so both ways are listed.
        ways = (b"", b" ") if self.level == "word" else (b"",)
        spellings = [
            (way + piece, n) for way in ways for n, piece in enumerate(self.pieces) if n != UNK
        ]
        self._spellings = sorted(spelling for spelling, _ in spellings)
        self._tokens = np.array([n for _, n in sorted(spellings)], np.intp)
        self.always = np.flatnonzero([self.occur_in(piece) for piece in self.pieces])
        self.completing = lru_cache(CACHED_OPENINGS)(self._completing)

    def as_read(self, text: str) -> bytes:
        """A text in the form that is searched."""
        return text.encode().replace(b"\n", self._line_end)

    def occur_in(self, text: bytes) -> bool:
        """Whether the text holds any of the strings."""
        lengths = takewhile(lambda length: length <= len(text), self._lengths)
        return any(text[n : n + k] in self._set for k in lengths for n in range(len(text) - k + 1))

    def openings(self, text: bytes) -> tuple[bytes, ...]:
        """Each ending of the text that a longer string starts with, longest first."""
        endings = (text[n:] for n in range(max(0, len(text) - self.longest + 1), len(text)))
        return tuple(ending for ending in endings if any(self._rests(ending)))

    def completes(self, opening: bytes, text: bytes) -> bool:
        """Whether the text, coming after that opening, makes one of the strings."""
        return any(opening + text[:n] in self._set for n in range(1, len(text) + 1))

    def _rests(self, opening: bytes) -> Iterator[bytes]:
        for n in range(bisect_left(self._sorted, opening), len(self._sorted)):
            if not self._sorted[n].startswith(opening):
                break
            yield self._sorted[n][len(opening) :]

    def _completing(self, opening: bytes) -> Array:
        """The tokens that have a spelling which completes a string after that opening."""
        found = [self._tokens[:0]]
        for rest in filter(None, self._rests(opening)):
            start, end = (bisect_left(self._spellings, key) for key in (rest, rest + b"\xff"))
            found.append(self._tokens[start:end])
        return np.unique(np.concatenate(found))


class Avoid(Constraint):
    """Forbids each token that would hold or complete one of the strings."""

    is_absolute = True

    def __init__(self, avoided: Avoided, before: str, detokenizer: Detokenizer) -> None:
        """`before` is the text so far, and `detokenizer` has followed it."""
        self._avoided, self._detokenizer = avoided, detokenizer
        self._text = avoided.as_read(before)[-avoided.longest :]  # the end of what is written
        self._openings = avoided.openings(self._text)
        self._pending = b""

    def mask(self, log_p: Array) -> None:
        """Forbid them. For a word, that depends on whether it would get a space."""
        avoided = self._avoided
        log_p[avoided.always[avoided.always != UNK]] = -np.inf
        for opening in (*self._openings, b"") if avoided.level == "word" else self._openings:
            tokens = avoided.completing(opening)
            if avoided.level == "word":
                tokens = tokens[log_p[tokens] > -np.inf]
                tokens = tokens[
                    [avoided.completes(opening, self._written(n)) for n in tokens.tolist()]
                ]
            log_p[tokens] = -np.inf

    def advance(self, token: int, text: str) -> str:
        """Find which of the strings have now been begun."""
        avoided = self._avoided
        self._text = (self._text + avoided.as_read(text))[-avoided.longest :]
        openings = avoided.openings(self._text)
        data = self._pending + avoided.pieces[token]
        self._pending = (
            data[codecs.utf_8_decode(data, "ignore", False)[1] :] if token != UNK else b""
        )
        if self._pending:  # the first bytes of a character, which may yet come to nothing
            openings += avoided.openings(self._text + self._pending)
        self._openings = openings
        if avoided.level == "word":
            self._detokenizer = copy.copy(self._detokenizer)  # since a fork shares the old one
            self._detokenizer.write(avoided.vocabulary.tokens[token])
        return text

    def _written(self, token: int) -> bytes:
        avoided = self._avoided
        return avoided.as_read(copy.copy(self._detokenizer).write(avoided.vocabulary.tokens[token]))


def is_phrase(string: str) -> bool:
    """Whether it has a space beside a word, and no line end of its own."""
    return " " in string and "\n" not in string and not string.isspace()


def strings_to_avoid(options: SampleOptions) -> list[str]:
    """Those of --avoid, and each line of each --avoid-file."""
    strings = [unescape(text) for text in options.avoid]
    for path in options.avoid_file:
        strings += [line.lstrip(" \t") for line in listed_lines(path, options.encoding)]
    return [string for string in strings if string]
