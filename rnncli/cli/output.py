"""Results to stdout as UTF-8, as they come; everything else to stderr."""

import errno
import io
import os
import re
import stat
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rnncli.display.escape import escape_controls
from rnncli.display.status import StatusLine
from rnncli.errors import RnncliError, UsageError, listed
from rnncli.options import FilePath, OutputOptions
from rnncli.reading.cleanup import BOM, universal_newlines
from rnncli.serialize import as_cell, to_csv, to_json, to_tsv
from rnncli.store import atomic

if TYPE_CHECKING:
    from rnncli.display.style import Screen
    from rnncli.reading.record_file import RecordFile

status = StatusLine()  # whatever else goes to the terminal takes its place


class OutputError(RnncliError):
    """Standard output cannot be written to, as when the disk is full."""


def set_up() -> None:
    """Make stdout and stderr write UTF-8 with Unix line ends, even if they were closed."""
    if sys.stdout is None:  # it was closed
        sys.stdout = open(os.devnull, "w")  # noqa: SIM115
    if sys.stderr is None:
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115
    status.restart()
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")


def on_terminal() -> bool:
    """Return whether stdout is a terminal."""
    return sys.stdout.isatty()


def draws(style: OutputOptions) -> bool:
    """Return whether results are drawn for a person, and not written as rows."""
    return on_terminal() and not (style.json or style.csv)


def screen() -> "Screen":
    """Return a Rich console on stdout. Rich is imported late, since a pipe never needs it."""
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
    """Write results to stdout at once. On a terminal, control characters are escaped."""
    text = _restored(text)
    if on_terminal():
        status.clear()
    try:
        sys.stdout.write(escape_controls(text) if on_terminal() else text)
        sys.stdout.flush()
    except OSError as error:
        if error.errno in (errno.EPIPE, errno.EINVAL):  # the second is how Windows says it
            raise BrokenPipeError from None
        raise OutputError(f"Cannot write the output: {error.strerror}.") from None


def check_style(style: OutputOptions, file: "RecordFile") -> None:
    """Refuse --csv for records that are written back in another format."""
    if style.csv and file.title != "CSV":
        raise UsageError(f"--csv does not go with {file.title}, which is written back as it came.")


def write_records(text: str) -> None:
    """Write records back. A terminal has no use for their BOM and their carriage returns."""
    write(universal_newlines(text).removeprefix(BOM) if on_terminal() else text)


def notify(message: str, wrap: bool = True) -> None:
    """Write a notice to stderr. If nobody is listening, the work still goes on.

    On a terminal its lines break between words. Turn `wrap` off for a command to be copied.
    """
    status.clear()
    text = escape_controls(_restored(message))
    with suppress(OSError):
        if wrap and sys.stderr.isatty():
            from rnncli.display.style import Screen

            Screen(sys.stderr).print(text)
        else:
            print(text, file=sys.stderr, flush=True)


def save(path: FilePath, content: bytes, force: bool) -> None:
    """Write a file safely, and say where the file that was there before has been kept."""
    notify_kept(path, atomic.write(path, lambda file: file.write(content), force))


def notify_kept(path: FilePath, kept: Path | None) -> None:
    """Say that the earlier file at `path` is now named `kept`, unless that is None."""
    if kept:
        notify(atomic.kept_notice(path, kept))


class RowWriter:
    """Writes rows to stdout as JSON Lines, as CSV, or as TSV with a header if that is asked for."""

    def __init__(self, style: OutputOptions) -> None:
        self._style, self._header = style, style.csv or (style.header and not style.json)
        self._own_names: list[str] | None = None  # that a CSV header has, after the rows' keys
        self._left_out: set[str] = set()

    def write(
        self, rows: Iterable[Mapping[str, Any]], own: Mapping[str, Any] | None = None
    ) -> None:
        """Write these rows at once. The header comes from the keys of the very first row.

        `own` has the user's own columns, which are added to each row.
        """
        style, lines = self._style, []
        own = self._under_header(own or {}) if style.csv else own
        cells = {as_cell(value) for value in (own or {}).values()}
        for row in rows:
            row = {**row, **own} if own else row
            if self._header:
                self._header = False
                lines.append(_bom() + to_csv(row, own or ()) if style.csv else to_tsv(row))
            if style.json:
                lines.append(to_json(row))
            else:
                lines.append(to_csv(row.values(), cells) if style.csv else to_tsv(row.values()))
        write("".join(line + "\n" for line in lines))

    def close(self) -> None:
        """Say which of the user's columns had no place in a CSV."""
        if self._left_out:
            notify(
                "CSV has the columns of the first record, so these are left out: "
                f"{listed(sorted(self._left_out))}. To keep them, use --json."
            )

    def _under_header(self, own: Mapping[str, Any]) -> Mapping[str, Any]:
        """The user's columns in the order of the first record, since records can differ."""
        if self._own_names is None:
            self._own_names = list(own)
        self._left_out |= own.keys() - self._own_names
        return {name: own.get(name) for name in self._own_names}


def _bom() -> str:
    """Excel needs a BOM to read a file as UTF-8. A program in a pipe is better off without."""
    with suppress(OSError):
        if stat.S_ISREG((found := os.fstat(1)).st_mode) and not found.st_size:
            return BOM
    return ""
