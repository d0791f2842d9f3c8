"""Results to stdout as UTF-8, as they come; everything else to stderr."""

import errno
import io
import os
import re
import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rnncli import display
from rnncli.display.escape import escape_controls
from rnncli.display.progress import StatusLine
from rnncli.errors import RnncliError
from rnncli.formats.cleanup import BOM, universal_newlines
from rnncli.formats.writer import Results, Writer
from rnncli.options import FilePath, OutputOptions
from rnncli.serialize import Row
from rnncli.store import atomic

if TYPE_CHECKING:
    from rnncli.display.style import Batches, Screen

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
    """Return whether rows are drawn for a person, and not written for a program."""
    return on_terminal() and not (style.json or style.csv)


def show(
    results: Iterable[Results],
    style: OutputOptions,
    draw: Callable[["Screen", "Batches"], object] | None = None,
    ends_lines: bool = True,
) -> None:
    """Write a job's results as they arrive. On a terminal, `draw` shows the rows among them."""
    writer, drawing = Writer(style, notify, ends_lines), draw if draws(style) else None

    def rows_to_draw() -> Iterator[Sequence[Row]]:
        bom = _bom() if style.csv else ""
        for part in results:
            if drawing and part.group is None:
                yield part.rows
            elif part.group is None:
                write((text := writer.text(part)) and bom + text)
                bom *= not text
            else:  # a terminal has no use for the BOM and the carriage returns of records
                text = writer.text(part)
                write(universal_newlines(text).removeprefix(BOM) if on_terminal() else text)

    batches = rows_to_draw()
    if drawing:
        drawing(display.style.Screen(sys.stdout), batches)
    for _ in batches:
        pass
    writer.close()


def show_rows(
    rows: Iterable[Row],
    style: OutputOptions,
    drawing: Callable[["Screen"], Any] | None = None,
    columns: Sequence[str] = (),
) -> None:
    """The same for one table. On a terminal it prints what `drawing` returns, if anything."""
    if drawing and draws(style):
        screen = display.style.Screen(sys.stdout)
        if (drawn := drawing(screen)) is not None:
            screen.print(drawn)
    else:
        show([Results(list(rows), columns=dict.fromkeys(columns))], style)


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


def notify(message: str, wrap: bool = True) -> None:
    """Write a notice to stderr. If nobody is listening, the work still goes on.

    On a terminal its lines break between words. Turn `wrap` off for a command to be copied.
    """
    status.clear()
    text = escape_controls(_restored(message))
    with suppress(OSError):
        if wrap and sys.stderr.isatty():
            display.style.Screen(sys.stderr).print(text)
        else:
            print(text, file=sys.stderr, flush=True)


def save(path: FilePath, content: bytes, force: bool, mode: int) -> None:
    """Write a file safely, and say where the file that was there before has been kept."""
    notify_kept(path, atomic.write(path, lambda file: file.write(content), force, mode))


def notify_kept(path: FilePath, kept: Path | None) -> None:
    """Say that the earlier file at `path` is now named `kept`, unless that is None."""
    if kept:
        notify(atomic.kept_notice(path, kept))


def _bom() -> str:
    """Excel needs a BOM to read a file as UTF-8. A program in a pipe is better off without."""
    with suppress(OSError):
        if stat.S_ISREG((found := os.fstat(1)).st_mode) and not found.st_size:
            return BOM
    return ""
