"""Which files hold prose, and which parts of prose are words."""

import re
from pathlib import PurePath

from rnncli.correcting.markup import BETWEEN, MARKS, SEEN_THROUGH
from rnncli.formats.compression import format_suffix
from rnncli.text.tokenizers import UNSPACED
from rnncli.text.word_list import WORD

Span = tuple[int, int]

KINDS = {".md": "markdown", ".markdown": "markdown", ".html": "html", ".htm": "html"}
KINDS |= {".xhtml": "html", ".txt": "text", ".text": "text", ".srt": "text", ".vtt": "text"}
FOR_PROGRAMS = re.compile(
    r"(.*[-_])?(requirements|constraints)([-_.].*)?\.txt|(cmakelists|cmakecache|robots)\.txt"
    r"|(gnu)?makefile|(docker|container|jenkins|vagrant|gem|rake|proc|just|pip)file|configure",
    re.IGNORECASE,
)

# The rule for a word. Between two spaces or dashes, there may be only letters, joined by hyphens or
# by a mark that lacks its space, with punctuation around them. So no address or file name passes.
CHUNK = re.compile(
    rf"(?:(?<![\w,.;:!?])-+|(?!--)[^\s{BETWEEN}—–{UNSPACED}\u3000-\u303f\uff00-\uffef])+"
)
OPENING, CLOSING = f"\"'“‘„«([¿¡*…{SEEN_THROUGH}", f"\"'”’»)].,;:!?*…{SEEN_THROUGH}"
WORDS = re.compile(rf"{WORD.pattern}(?:[-,;!?]{WORD.pattern})*")
ADDRESS = re.compile(r"[/@\\_=]|www\.|\.[a-z0-9]{1,4}\W{0,3}$")  # which not even a space may cut
NUMBER = re.compile(r"\d+(?:[.,:/'-]\d+)*%?")
NO_TYPO = re.compile(  # camelCase, units, abbreviations and Roman numerals
    r"\b[A-Za-z]{0,40}(?:[a-z][A-Z]|[A-Z]{2}[a-z])[A-Za-z]{0,40}\b|(?<=\d )[A-Za-z]{1,4}\b(?!')"
    r"|\b[A-Za-z]{1,6}\.(?=,| [\da-z])|\b(?i:mrs?|ms|dr|prof|[js]r|[sm]t|inc|ltd|co|al|cf|ibid)\."
    r"|\b(?i:vs|etc|(?=[ivx]{2})x{0,3}(?:ix|iv|v?i{0,3}))\b"
)


def kind_of(path: str, is_named: bool) -> str | None:
    """`markdown`, `html` or `text`, or None for a file that is not known to hold prose."""
    if FOR_PROGRAMS.fullmatch(PurePath(path).name):
        return None
    suffix = format_suffix(path)
    return KINDS.get(suffix, "text" if is_named and not suffix else None)


def markup_in(masked: str) -> list[Span]:
    """The parts of a masked line that are not prose. A line with no letter has none that is."""
    if masked and not any(map(str.isalpha, masked)):
        return [(0, len(masked))]
    return [found.span() for found in re.finditer(f"[{MARKS}]+", masked)]


def non_words(masked: str, only_addresses: bool = False) -> list[Span]:
    """The parts of a masked line, between spaces, that are not words."""
    return [
        chunk.span()
        for chunk in CHUNK.finditer(masked)
        if (core := chunk[0].lstrip(OPENING).rstrip(CLOSING)) and not WORDS.fullmatch(core)
        if any(map(str.isalnum, core)) and (not only_addresses or ADDRESS.search(chunk[0]))
    ]


def covered(spans: list[Span], length: int, inner: bool = False) -> bytearray:
    """Whether each place of a line is in a span. With `inner`, it must follow another of it."""
    places = bytearray(length + 1)
    for start, end in spans:
        places[start + inner : end] = b"\1" * max(0, end - start - inner)
    return places
