"""Templates such as `韓____，信____。`: fixed tokens, and blanks."""

import re
import string
import unicodedata
from typing import NamedTuple

import numpy as np

from rnncli.errors import RnncliError, UsageError
from rnncli.nn.arrays import Array
from rnncli.text.read import clean, typed
from rnncli.text.tokenizer import SPECIAL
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
    tokenizer, fixed = vocabulary.tokenizer, [""]
    for part in re.findall(r"\\[_\\]|.", template, re.DOTALL):
        if part == "_":
            fixed.append("")
        else:
            fixed[-1] += part
    slots = []
    for n, text in enumerate(map(unescape, fixed)):
        blank_follows = n < len(fixed) - 1
        # A subword carries the space before it, so a blank takes that space over.
        body = text.removesuffix(" ") if tokenizer.level == "subword" and blank_follows else text
        end = 0
        for token, (start, stop) in zip(tokenizer.split(body), tokenizer.spans(body), strict=True):
            slots.append(Slot(token, text[end:start] if start else None))
            end = stop
        if blank_follows:
            slots.append(Slot(None, text[end:] or None))
    if not slots:
        raise UsageError('--template is empty. Try something like "韓____，信____。".')
    return slots


def fillers(vocabulary: Vocabulary, spaced: bool) -> Array:
    """Which tokens may fill a blank: no punctuation, space or line end.

    A subword must open with a space if the blank is `spaced`, and otherwise must not.
    """
    subwords = vocabulary.tokenizer.level == "subword"

    def fits(token: str) -> bool:
        if subwords:
            if token.startswith(("<0x", " ")) != spaced or token.startswith("<0x"):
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
