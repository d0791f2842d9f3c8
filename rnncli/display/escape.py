"""Making users' text safe to show. This module is light: it does not load Rich."""

import re
import unicodedata

# Controls, the marks that reorder or break a line, and bytes that were not text.
_UNSAFE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_controls(text: str) -> str:
    """Replace control characters with escape sequences, except for line ends and tabs."""
    return _UNSAFE.sub(lambda match: _escape_sequence(match[0]), text)


def one_line(text: str) -> str:
    """Make text safe to show on one line, with ↵ for a line end and → for a tab."""
    return escape_controls(text).replace("\n", "↵").replace("\t", "→")


def visible(token: str) -> str:
    """Write a token for a table, where even a space or a lone accent must leave a mark."""
    category = unicodedata.category(token[0]) if token else ""
    if category.startswith("M"):  # it would join whatever stands before it
        token = "◌" + token
    elif category == "Cf":  # it has no width
        token = _escape_sequence(token[0]) + token[1:]
    return one_line(token).replace(" ", "␣").replace("\u3000", "□")


def _escape_sequence(character: str) -> str:
    return character.encode("unicode_escape").decode()
