"""The command on a real pseudo-terminal, in this process."""

import os
import re
import sys
import threading
import unicodedata
from types import SimpleNamespace

import pytest

CONTROL = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
COLOUR = re.compile(r"\x1b\[(?:[0-9]+;)*(?:[349][0-8]|10[0-7])[;m]")


def cells(text):
    """Its width on a terminal, by Unicode's tables rather than Rich's."""
    spacing = (c for c in text if unicodedata.category(c) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in spacing)


def on_terminal(cli, *arguments, columns=80, rows=24, colour=False):
    """`raw` is all that was sent, and `lines` is what stays on the screen."""
    if not hasattr(os, "openpty"):
        pytest.skip("needs a pseudo-terminal")
    master, slave = os.openpty()
    received = bytearray()

    def read():
        while not received.endswith(b"<the end>"):
            received.extend(os.read(master, 65536))

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    with open(slave, "w", encoding="utf-8") as device, pytest.MonkeyPatch.context() as patch:
        settings = {"TERM": "xterm-256color", "COLUMNS": columns, "LINES": rows, "NO_COLOR": 1}
        for name, value in settings.items():
            patch.setenv(name, str(value))
        if colour:
            patch.delenv("NO_COLOR")
        patch.setattr(sys, "stdout", device)
        patch.setattr(sys, "stderr", device)
        try:
            code = cli(*arguments).code
        finally:
            print("<the end>", end="", flush=True)
            reader.join()
    os.close(master)
    raw = received.decode().removesuffix("<the end>").replace("\r\n", "\n")
    assert code == 0, raw
    lines = _played(raw)
    return SimpleNamespace(raw=raw, lines=lines, text="\n".join(lines))


def _played(raw):
    """Enough of a terminal for Rich, which redraws by erasing lines from the bottom up."""
    lines = [""]
    for part in re.split(f"({CONTROL.pattern}|\n|\r)", raw):
        if part == "\n":
            lines.append("")
        elif part == "\x1b[1A":
            lines.pop()
        elif part == "\x1b[2K":
            lines[-1] = ""
        elif part != "\r" and not CONTROL.fullmatch(part):
            lines[-1] += part
    return [line.rstrip(" ") for line in lines]
