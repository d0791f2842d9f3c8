"""What differs between shells: who expands wildcards, and how a word is quoted."""

import glob
import os
import re
import shlex
from collections.abc import Iterable

from rnncli.errors import RnncliError

WINDOWS = os.name == "nt"
LONG_PATH = "\\\\?\\"  # a prefix whose ? is no wildcard


def expand(name: str) -> list[str]:
    """Return the files that a file argument names. Windows leaves * and ? to the program."""
    if not (WINDOWS and re.search(r"[*?]", name.removeprefix(LONG_PATH))):
        return [name]
    pattern = name.replace("[", "[[]")  # on Windows, a bracket is an ordinary character
    if not (files := sorted(glob.glob(pattern))):
        raise RnncliError(f"No file matches {name}.")
    return files


def join(words: Iterable[str]) -> str:
    """Return a command line that this system's shell splits into these words."""
    return " ".join(map(_quote_for_windows if WINDOWS else shlex.quote, words))


def _quote_for_windows(word: str) -> str:
    """Quote a word for cmd.exe, where only double quotes group.

    Backslashes are doubled where a quote follows them, and a quote is written twice. No quotes
    stop cmd.exe from replacing %NAME% if there is such a variable.
    """
    if re.fullmatch(r"[\w./\\:+-]+", word):
        return word
    word = re.sub(r'(\\+)(?="|\Z)', r"\1\1", word)
    return '"' + word.replace('"', '""') + '"'
