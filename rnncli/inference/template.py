"""Templates such as `韓____，信____。`: fixed tokens, and blanks."""

import re
import string
import unicodedata
from typing import NamedTuple

import numpy as np

from rnncli.errors import RnncliError, UsageError
from rnncli.nn.functional import Array
from rnncli.text.read import clean, typed
from rnncli.text.tokenizers import SPECIAL, Tokenizer
from rnncli.text.vocabulary import Vocabulary


class Slot(NamedTuple):
    token: str | None  # None is a blank
    gap: str | None  # the spaces typed before it; None leaves them to the tokenizer


def unescape(text: str) -> str:
    r"""Clean text from an option in which \n, \t, \_ and \\ are understood."""
    escapes = {"n": "\n", "t": "\t"}
    text = re.sub(r"\\([nt_\\])", lambda match: escapes.get(match[1], match[1]), typed(text))
    return clean(text)


def parse(template: str, vocabulary: Vocabulary) -> list[Slot]:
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
    """The texts before, between and after the blanks. They may be empty."""
    parts = [""]
    for symbol in re.findall(r"\\[_\\]|.", template, re.DOTALL):
        if symbol == "_":
            parts.append("")
        else:
            parts[-1] += symbol
    return [unescape(part) for part in parts]


def _slots(text: str, tokenizer: Tokenizer, blank_follows: bool, opens: bool) -> list[Slot]:
    """The tokens of a fixed text, which `opens` the template or else follows a blank."""

    def touching(token: str) -> str | None:
        """The gap where none was typed: punctuation may touch a blank, but a word may not."""
        return None if tokenizer.pretokenized or any(map(str.isalnum, token)) else ""

    # A subword carries the space before it, so a blank takes that space over.
    body = text.removesuffix(" ") if tokenizer.level == "subword" and blank_follows else text
    slots, end = [], 0
    for token, (start, stop) in zip(tokenizer.split(body), tokenizer.spans(body), strict=True):
        first_gap = None if opens else touching(token)
        slots.append(Slot(token, text[end:start] if start else first_gap))
        end = stop
    if blank_follows:
        gap = text[end:] or (touching(text[-1]) if text else None)
        slots.append(Slot(None, gap))
    return slots


def fillers(vocabulary: Vocabulary, spaced: bool) -> Array:
    """Which tokens may fill a blank: no punctuation, space or line end.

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
