"""`rnncli sample -i`: writing a text in turns with the model."""

import importlib
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress

from rnncli.cli import output
from rnncli.errors import RnncliError, UsageError
from rnncli.text.tokenizers import has_unspaced_script

KEYS = "Enter goes on. Type words to add them. /r retries, /u undoes, /s FILE saves, /q ends."
DEFAULT_FILE = "sample.txt"


def write_in_turns(seed: str, go_on: Callable[[str], Iterable[str]], mode: int) -> None:
    """Take turns until the user ends. `go_on` yields a text again, and then what follows it."""
    if not (sys.stdin and sys.stdin.isatty() and output.on_terminal()):
        raise UsageError("-i needs a terminal. To continue each line of a pipe, use --seeds -.")
    with suppress(ImportError):  # Windows has none, but its console can edit lines by itself
        importlib.import_module("readline")  # gives `input` its line editing and history
    text, saved_to = seed, set[str]()
    turns: list[tuple[str, str]] = []  # the text before each turn, and with what was typed in it
    output.notify(KEYS)
    output.write(f"\n{text}\n" * bool(text))
    while (typed := _ask()) != "/q":
        key, _, name = typed.partition(" ")
        if key == "/s":
            path = name.strip() or DEFAULT_FILE
            try:
                output.save(path, (text + "\n").encode(), path in saved_to, mode)
                output.notify(f"Saved {path}.")
                saved_to.add(path)
            except RnncliError as error:  # the text must not be lost
                output.notify(str(error))
        elif typed == "/u" and turns:
            text = turns.pop()[0]
            output.write(f"\n{text}\n")
        elif typed.startswith("/") and not (typed == "/r" and turns):
            output.notify(KEYS)
        else:
            if typed != "/r":
                turns.append((text, _joined(text, typed)))
            text = ""
            output.write("\n")
            for piece in go_on(turns[-1][1]):
                text += piece
                output.write(piece)
            output.write("\n")


def _ask() -> str:
    try:
        return input("\n> ").rstrip()
    except EOFError:
        output.write("\n")
        return "/q"


def _joined(text: str, typed: str) -> str:
    """The text with the typed words after it, and a space between them where one belongs."""
    touch = text[-1:] + typed[:1]
    is_wide = has_unspaced_script(text[-3:] + typed[:3])
    needs_space = len(touch.strip()) == 2 and not is_wide and typed[0] not in ",.;:!?)"
    return text + " " * needs_space + typed
