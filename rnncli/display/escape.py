"""Making users' text safe to show. This module is light: it does not load Rich."""

import re

# Controls, the marks that reorder or break a line, and bytes that were not text.
_UNSAFE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def escaped(text: str) -> str:
    """Text with its controls spelt out, but for line ends and tabs."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    return escaped(text).replace("\n", "↵").replace("\t", "→")


def visible(token: str) -> str:
    """A token for a table, where even a space must leave a mark."""
    return one_line(token).replace(" ", "␣").replace("\u3000", "□")


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return (
        f"{minutes}:{rest:02}" if minutes < 60 else f"{minutes // 60}:{minutes % 60:02}:{rest:02}"
    )
