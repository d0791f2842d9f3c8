"""Small pieces of messages."""

from collections.abc import Sequence


def short(text: str, most: int = 40) -> str:
    """A text in quotes for a message, with its end cut off if it is long."""
    return repr(text if len(text) <= most else text[:most] + "…")


def listed(names: Sequence[str], most: int = 8) -> str:
    """Some names or cells for a message."""
    return ", ".join(short(name, 24) for name in names[:most]) + (", …" if names[most:] else "")


def counted(count: int, noun: str) -> str:
    """A number with its noun: `1 token`, or `1,200 tokens`."""
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def first_of(names: Sequence[str], most: int) -> str:
    """The first few names, and how many more there are."""
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more:,} more" if more > 0 else "")
