"""The limit on combining marks in a row, which Unicode's normalization sorts in quadratic time."""

import unicodedata
from functools import lru_cache
from itertools import groupby

from rnncli import limits
from rnncli.errors import RnncliError

# A character decomposes into only a few marks, so a run that is past the limit covers at least
# one whole block of this many characters.
BLOCK = limits.MARKS // 5


class TooManyMarks(RnncliError):
    """A character has more combining marks than the limit allows."""


def check_marks(text: str) -> None:
    """Refuse text that has too many combining marks in a row.

    They are counted in the decomposed text, so composing a part of it first changes nothing.
    Ordinary text costs a look at the first character of each block.
    """
    for start in range(0, len(text) - BLOCK + 1, BLOCK):
        if is_mark(text[start]) and all(map(is_mark, text[start : start + BLOCK])):
            around = text[max(0, start - limits.MARKS) : start + limits.MARKS + 1]
            if _longest_run(around) > limits.MARKS:
                raise TooManyMarks(
                    f"A character has over {limits.MARKS:,} combining marks, such as "
                    f"U+{ord(text[start]):04X}. Take them out of the text."
                )


@lru_cache(maxsize=1_024)
def is_mark(character: str) -> bool:
    """Whether normalization may move it. A few Tibetan vowels move only once decomposed."""
    return unicodedata.combining(unicodedata.normalize("NFD", character)[0]) > 0


def _longest_run(text: str) -> int:
    decomposed = "".join(unicodedata.normalize("NFD", character) for character in text)
    runs = groupby(decomposed, is_mark)
    return max(len(list(run)) for are_marks, run in runs if are_marks)
