"""Results to stdout as UTF-8, as they come; everything else to stderr."""

import errno
import io
import json
import math
import os
import re
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from rnncli.display.escape import escaped
from rnncli.errors import RnncliError

if TYPE_CHECKING:
    from rnncli.display.style import Screen

TSV_ESCAPES = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"})


class Unwritable(RnncliError):
    """Standard output takes no more."""


def set_up() -> None:
    if sys.stdout is None:  # it was closed
        sys.stdout = open(os.devnull, "w")  # noqa: SIM115
    if sys.stderr is None:
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")


def on_terminal() -> bool:
    return sys.stdout.isatty()


def screen() -> "Screen":
    """Rich's console on stdout. Rich loads only here, since a pipe never needs it."""
    from rnncli.display.style import Screen

    return Screen(sys.stdout)


def _restored(text: str) -> str:
    """Under an ASCII locale a path's UTF-8 bytes arrive as surrogates. Make them text again."""
    if sys.getfilesystemencoding() == "utf-8":
        return text
    return re.sub(
        "[\udc80-\udcff]+", lambda run: os.fsencode(run[0]).decode(errors="replace"), text
    )


def write(text: str) -> None:
    text = _restored(text)
    try:
        sys.stdout.write(escaped(text) if on_terminal() else text)
        sys.stdout.flush()
    except OSError as error:
        if error.errno in (errno.EPIPE, errno.EINVAL):  # the second is how Windows says it
            raise BrokenPipeError from None
        raise Unwritable(f"Cannot write the output: {error.strerror}.") from None


def say(message: str) -> None:
    """A notice. Nobody listening is no reason to stop."""
    with suppress(OSError):
        print(escaped(_restored(message)), file=sys.stderr, flush=True)


def to_json(value: Any) -> str:
    return json.dumps(_finite(value), ensure_ascii=False)


def _finite(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def to_tsv(values: Iterable[Any]) -> str:
    def cell(value: Any) -> str:
        if isinstance(value, float):
            return f"{value:.8g}"
        if isinstance(value, bool):
            return str(int(value))
        return "" if value is None else str(value).translate(TSV_ESCAPES)

    return "\t".join(map(cell, values))


class Rows:
    """Rows as JSON Lines, or as TSV with its header if that is asked for."""

    def __init__(self, as_json: bool, header: bool = False) -> None:
        self._as_json, self._header = as_json, header and not as_json

    def write(self, rows: Iterable[Mapping[str, Any]]) -> None:
        lines = []
        for row in rows:
            if self._header:
                self._header = False
                lines.append(to_tsv(row))
            lines.append(to_json(row) if self._as_json else to_tsv(row.values()))
        write("".join(line + "\n" for line in lines))
