"""Constraints on generated text: which tokens may come next, and where the text ends.

Sampling, beam search and the particle search all see them through `Constraint`. The modules
`template`, `pattern`, `repeats` and `healing` have more kinds.
"""

import codecs
import copy
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Self

import numpy as np

from rnncli import limits
from rnncli.errors import RnncliError, UsageError
from rnncli.formats.cleanup import clean, clean_line, valid_text
from rnncli.model_data import ModelData
from rnncli.nn.functional import Array
from rnncli.text.spool import hash_lines
from rnncli.text.subwords import piece_bytes
from rnncli.text.tokenizers import LINE_END, UNK
from rnncli.text.vocabulary import Vocabulary


class Constraint:
    """A rule that follows one text as it grows. This base class allows everything.

    `mask` is called before each token is chosen, and `advance` afterwards. A search calls `fork`
    when it continues one text in several ways. A subclass keeps the attributes up to date.
    """

    stop_reason: str | None = None  # why the text has ended, if this constraint has ended it
    can_end = True  # whether the text would satisfy this constraint if it ended here
    forces_token = False  # whether it dictates the next token, overruling the other constraints
    is_absolute = False  # whether it holds even against a constraint that dictates a token
    is_optional = False  # whether a search that finds no text may try again without it
    only_watches = False  # whether, from here on, it will forbid no token but <UNK>
    held_text = ""  # what `advance` has kept back, to be added if the text ends here
    outlook = 0.0  # what `outlooks` gave for the last token

    def mask(self, log_p: Array) -> None:
        """Set to -∞ the log probability of each token that may not come next. log_p is (V,)."""

    def outlooks(self) -> Array | None:
        """For each token, (V,), a rough log probability that the text can end well after it.

        A search uses this to prefer the tokens that lead somewhere. None means no opinion.
        """
        return None

    def advance(self, token: int, text: str) -> str:
        """Move past the chosen token, which is spelt `text`, and return the text to write."""
        return text

    def fork(self) -> Self:
        """Return a copy that can advance without affecting this one."""
        return copy.copy(self)


class NoUnknown(Constraint):
    """Forbids <UNK>, which stands for no text in particular."""

    only_watches = True

    def mask(self, log_p: Array) -> None:
        """Forbid <UNK> at every step."""
        log_p[UNK] = -np.inf

    def fork(self) -> Self:
        """Return this same object, since it never changes."""
        return self


class OneLine(Constraint):
    """Ends a line model's text at the line end, and keeps the line from being empty."""

    def __init__(self, seed: str) -> None:
        self.only_watches = not (seed == "" or seed.endswith("\n"))

    def mask(self, log_p: Array) -> None:
        """Forbid the line end on an empty line, which a line model has never seen."""
        if not self.only_watches:
            log_p[LINE_END] = -np.inf

    def advance(self, token: int, text: str) -> str:
        """End the text at a line end, which is not itself written."""
        self.only_watches = True
        if token == LINE_END:
            self.stop_reason = "line_end"
            return ""
        return text


class StopStrings(Constraint):
    """Ends the text just before the first of the stop strings, for --stop.

    A stop string may span several tokens. So text that could be the start of one is held back
    until the following tokens show whether it is.
    """

    only_watches = True

    def __init__(self, stops: Sequence[str]) -> None:
        self._stops = stops
        self._prefixes = [stop[:n] for stop in stops for n in range(1, len(stop))]

    def advance(self, token: int, text: str) -> str:
        """Return the text that is now certain to come before any stop string."""
        text = self.held_text + text
        matches = [text.index(stop) for stop in self._stops if stop in text]
        if matches:
            self.stop_reason = "stop"
            self.held_text = ""
            return text[: min(matches)]
        self.held_text = max(filter(text.endswith, self._prefixes), key=len, default="")
        return text.removesuffix(self.held_text)


class ValidUtf8(Constraint):
    """Keeps a subword model, which spells rare characters byte by byte, to valid UTF-8."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._bytes = token_bytes(vocabulary)
        self._pending = b""  # the first bytes of an unfinished character
        is_continuation = np.array([0x80 <= piece[0] < 0xC0 for piece in self._bytes])  # (V,)
        # Clean text breaks its lines with the line end's own token, never with these bytes.
        line_breaks = [vocabulary.index["<0x0A>"], vocabulary.index["<0x0D>"]]
        self._forbidden_inside = np.flatnonzero(~is_continuation)
        self._forbidden_between = np.concatenate([np.flatnonzero(is_continuation), line_breaks])

    def mask(self, log_p: Array) -> None:
        """Require a continuation byte inside a character, and forbid one between characters."""
        if self._pending:
            log_p[self._forbidden_inside] = -np.inf
        else:
            log_p[self._forbidden_between] = -np.inf

    def advance(self, token: int, text: str) -> str:
        """Remember the bytes that do not yet make a whole character."""
        data = self._pending + self._bytes[token]
        _, used = codecs.utf_8_decode(data, "ignore", False)
        self._pending = data[used:]
        return text


@lru_cache(maxsize=1)
def token_bytes(vocabulary: Vocabulary) -> list[bytes]:
    """Return the UTF-8 of each subword. <UNK> gets a byte that no text contains."""
    return [b"\xff", *map(piece_bytes, vocabulary.tokens[1:])]


def unescape(text: str) -> str:
    r"""Return an option's value as clean text, with the escapes \n, \t, \_ and \\ replaced."""
    escapes = {"n": "\n", "t": "\t"}
    text = re.sub(r"\\([nt_\\])", lambda match: escapes.get(match[1], match[1]), valid_text(text))
    return clean(text)


class NoveltyFilter:
    """Tells new lines from those of the corpus and of earlier samples, for --novel.

    The model keeps only hashes of the corpus's lines. So this judges a finished sample, where a
    `Constraint` judges each token.
    """

    def __init__(self, model: ModelData) -> None:
        if not model.lines:
            raise UsageError("--novel needs a line model. Train one with --lines.")
        if model.line_hashes is None and model.line_filter is None:
            raise RnncliError(
                f"--novel cannot tell what is new: the corpus had over {limits.HASHED_LINES:,} "
                "distinct lines, and the model did not keep their hashes."
            )
        self._model = model
        self._seen: set[str] = set()

    def is_new(self, sample: str) -> bool:
        """Say whether a sample, seed included, is unseen and has no line of the corpus."""
        sample = self._model.vocabulary.in_known_case(clean_line(sample))
        lines = [line for line in sample.split("\n") if line]
        if not lines or sample in self._seen:
            return False
        return not self._model.has_lines(hash_lines(lines, self._model.vocabulary.tokenizer)).any()

    def add(self, sample: str) -> None:
        """Remember a sample, so that it is no longer new."""
        self._seen.add(self._model.vocabulary.in_known_case(clean_line(sample)))
