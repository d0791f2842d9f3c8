"""Dotted paths into decoded JSON, such as `messages.content`."""

import json
import re
from collections.abc import Iterator
from typing import Any

ABSENT = object()  # in place of the value for an item of a list that lacks the key
NO_OBJECT = object()  # and for an item that has no keys at all
PIECE = re.compile(r'("(?:[^"\\]|\\.)*+"?)\s*(:?)|[{}]')  # a key, a string or a brace


def at_path(value: Any, path: str) -> Any:
    """The value of a key, or of a dotted path of keys. A path through a list takes each item.

    It is a KeyError if the path leads nowhere. In a list, it is enough that one item has it.
    """
    found = _follow(value, path)
    if found is ABSENT or found is NO_OBJECT:
        raise KeyError(path)
    return found


def _follow(value: Any, path: str) -> Any:
    if value is None:
        return None
    if isinstance(value, list):
        items = [_follow(item, path) for item in value]
        is_lacking = items and all(item is ABSENT or item is NO_OBJECT for item in items)
        return ABSENT if is_lacking else items
    if not isinstance(value, dict):
        return NO_OBJECT
    if path in value:  # an exact key wins
        return value[path]
    key = _first_key(value, path)
    return ABSENT if key is None else _follow(value[key], path[len(key) + 1 :])


def _first_key(value: dict[str, Any], path: str) -> str | None:
    """The longest key of the object that the path goes through."""
    starts = (path[:n] for n in reversed(range(len(path))) if path[n] == ".")
    return None if path in value else next((key for key in starts if key in value), None)


def shared_list(value: Any, one: str, other: str) -> tuple[str, list[Any]] | None:
    """The first list that both paths go through, with its own path."""
    key = _first_key(value, one) if isinstance(value, dict) else None
    if key is None or key != _first_key(value, other):
        return None
    if isinstance(value[key], list):
        return key, value[key]
    inner = shared_list(value[key], one[len(key) + 1 :], other[len(key) + 1 :])
    return inner and (f"{key}.{inner[0]}", inner[1])


def leaves(value: Any) -> Iterator[Any]:
    """The items of a list, and of the lists in it. Any other value is its own one item."""
    if isinstance(value, list):
        for item in value:
            yield from leaves(item)
    else:
        yield value


def paths_in(value: Any) -> list[str]:
    """The path to each value that is no object."""
    paths = []
    for item in leaves(value):
        if isinstance(item, dict):
            for key, member in item.items():
                paths += [f"{key}.{rest}" for rest in paths_in(member)] or [key]
    return list(dict.fromkeys(paths))


def text_paths(start: str) -> list[str]:
    """The path to each string in the first object of some JSON, which may be cut off anywhere."""
    keys: list[str] = []  # the latest of each object that is open
    paths = []
    for piece in PIECE.finditer(start, start.index("{")):
        if piece[0] == "{":
            keys.append("")
        elif piece[0] == "}":
            keys.pop()
            if not keys:
                break
        elif piece[2]:
            try:
                keys[-1] = json.loads(piece[1])
            except ValueError:
                break
        elif piece.end() < len(start) or start[: piece.start()].rstrip().endswith((":", "[")):
            paths.append(".".join(keys))  # a string at the very end may be a key that is cut off
    return list(dict.fromkeys(paths))
