"""Templates such as `韓____，信____。`: fixed tokens, and blanks."""

import copy
import re
import string
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from rnncli.errors import RnncliError, UsageError
from rnncli.nn.functional import Array
from rnncli.sampling.constraints import Constraint, unescape
from rnncli.text.tokenizers import SPECIAL, UNK, Detokenizer, Tokenizer
from rnncli.text.vocabulary import Vocabulary


class Slot(NamedTuple):
    """The place of one token in a template: either a fixed token or a blank."""

    token: str | None  # None is a blank
    gap: str | None  # the spaces typed before it; None leaves them to the tokenizer


class Template(Constraint):
    """Makes the text follow a template, one token for each slot, for --template.

    It spells the tokens itself, with a detokenizer that has followed the seed, so that the
    template's spaces and any tokens outside the vocabulary come out as they were typed.
    """

    def __init__(
        self, slots: Sequence[Slot], vocabulary: Vocabulary, detokenizer: Detokenizer
    ) -> None:
        self._slots = slots
        self._vocabulary = vocabulary
        self._detokenizer = detokenizer
        spacings = {bool(slot.gap) for slot in slots if slot.token is None}
        self._fillers = {spaced: _fillers(vocabulary, spaced) for spaced in spacings}
        self._move_to(0)

    def mask(self, log_p: Array) -> None:
        """Allow only the slot's fixed token, or only the tokens that may fill its blank."""
        slot = self._slots[self._position]
        if slot.token:
            allowed = np.arange(len(log_p)) == self._vocabulary.index.get(slot.token, UNK)
        else:
            allowed = self._fillers[bool(slot.gap)]
        log_p[~allowed] = -np.inf

    def advance(self, token: int, text: str) -> str:
        """Move to the next slot, and return the text of the one that was just filled."""
        slot = self._slots[self._position]
        self._move_to(self._position + 1)
        spelling = slot.token or self._vocabulary.tokens[token]
        text = self._detokenizer.write(spelling)
        if slot.gap is None or self._vocabulary.tokenizer.level == "subword":
            return text  # spaced by the detokenizer, or by the subword's own space
        return slot.gap + spelling

    def fork(self) -> Self:
        """Return a copy with its own detokenizer."""
        forked = copy.copy(self)
        forked._detokenizer = copy.copy(self._detokenizer)
        return forked

    def _move_to(self, position: int) -> None:
        self._position = position
        self.can_end = position == len(self._slots)
        self.forces_token = not self.can_end and self._slots[position].token is not None


def parse_template(template: str, vocabulary: Vocabulary) -> list[Slot]:
    """Split a template into slots: a blank for each `_`, and the fixed tokens around them."""
    tokenizer = vocabulary.tokenizer
    slots: list[Slot] = []
    *before_blanks, last = _fixed_parts(template)
    for text in before_blanks:
        slots += _slots(text, tokenizer, blank_follows=True, opens=not slots)
    slots += _slots(last, tokenizer, blank_follows=False, opens=not slots)
    if not slots:
        raise UsageError('--template is empty. Try something like "韓____，信____。".')
    return slots


def _fixed_parts(template: str) -> list[str]:
    """Return the texts before, between and after the blanks. They may be empty."""
    parts = [""]
    for symbol in re.findall(r"\\[_\\]|.", template, re.DOTALL):
        if symbol == "_":
            parts.append("")
        else:
            parts[-1] += symbol
    return [unescape(part) for part in parts]


def _slots(text: str, tokenizer: Tokenizer, blank_follows: bool, opens: bool) -> list[Slot]:
    """Return the slots of a fixed text, and of the blank after it if there is one.

    The text either `opens` the template or follows a blank.
    """

    def default_gap(token: str) -> str | None:
        """Return the gap where none was typed: only punctuation may touch a blank."""
        return None if tokenizer.pretokenized or any(map(str.isalnum, token)) else ""

    # A subword carries the space before it, so a blank takes that space over.
    body = text.removesuffix(" ") if tokenizer.level == "subword" and blank_follows else text
    slots, end = [], 0
    for token, (start, stop) in zip(tokenizer.split(body), tokenizer.spans(body), strict=True):
        first_gap = None if opens else default_gap(token)
        slots.append(Slot(token, text[end:start] if start else first_gap))
        end = stop
    if blank_follows:
        gap = text[end:] or (default_gap(text[-1]) if text else None)
        slots.append(Slot(None, gap))
    return slots


def _fillers(vocabulary: Vocabulary, spaced: bool) -> Array:
    """Return which tokens may fill a blank, as (V,): no punctuation, space or line end.

    A subword must open with a space if the blank is `spaced`, and otherwise must not.
    """
    subwords = vocabulary.tokenizer.level == "subword"

    def fits(token: str) -> bool:
        if subwords:
            if token.startswith("<0x") or token.startswith(" ") != spaced:
                return False
            token = token.removeprefix(" ")
        return any(
            unicodedata.category(c)[0] not in "PZC" and c not in string.punctuation for c in token
        )

    allowed = np.array([fits(vocabulary.shown(n)) for n in range(len(vocabulary))])
    allowed[: len(SPECIAL)] = False
    if not allowed.any():
        raise RnncliError("This model has no token that could fill a blank in --template.")
    return allowed
