"""KenLM as a peer: building its n-gram models, and scoring with them.

`make kenlm` compiles its programs in build/kenlm. The variable KENLM names another folder.
A sentence is any sequence of tokens, so a string is a sentence of characters.
"""

import math
import os
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from common import THREADS

PROGRAMS = Path(os.environ.get("KENLM", Path(__file__).parent.parent / "build/kenlm"), "bin")
BLOCK_LINES = 1_000
# The arguments of build_binary for its fastest layout, and for a small one with 8-bit numbers.
LAYOUTS = {"probing": ["probing"], "trie": ["-q", 8, "-b", 8, "-a", 64, "trie"]}

Sentences = Iterable[Sequence[str]]


class Score(NamedTuple):
    nats: float
    tokens: int
    unknown: int

    @property
    def loss(self) -> float:
        return self.nats / self.tokens


def blocks(text: str) -> Iterator[str]:
    """Long pieces of a text. With these as sentences, KenLM too sees across line ends."""
    lines = text.splitlines(keepends=True)
    return ("".join(lines[n : n + BLOCK_LINES]) for n in range(0, len(lines), BLOCK_LINES))


def write(sentences: Sentences, path: Path) -> Path:
    """Write a sentence on each line, with spaces between its tokens, as KenLM reads them."""
    with path.open("w", encoding="utf-8") as file:
        file.writelines(" ".join(map(_word, tokens)) + "\n" for tokens in sentences)
    return path


@cache
def _word(token: str) -> str:
    """The token with no white space in it, and unlike KenLM's own <s>, </s> and <unk>."""
    return "".join(quote(c) if c <= " " or c in "%<" else c for c in token)


def estimate(text: Path, order: int) -> Path:
    """Estimate a Kneser-Ney model from a file that `write` made. It is saved beside that file."""
    arpa = text.with_suffix(f".{order}.arpa")
    # A small alphabet has no rare unigrams to estimate the discounts from, so they need a default.
    settings = "-o", order, "--discount_fallback", "-S", "1G", "-T", text.parent
    _run("lmplz", *settings, "--text", text, "--arpa", arpa)
    return arpa


def binary(arpa: Path, layout: str = "probing") -> Path:
    """Convert a model to KenLM's binary format, in one of the LAYOUTS."""
    model = arpa.with_suffix(f".{layout}")
    _run("build_binary", *LAYOUTS[layout], arpa, model)
    return model


def score(model: Path, text: Path) -> Score:
    """Score a file that `write` made. The </s> that KenLM adds to each sentence is left out."""
    with text.open("rb") as file:
        printed = _run("query", "-v", "word", "-v", "sentence", model, stdin=file)
    log10, tokens, unknown = 0.0, 0, 0
    for sentence in printed.splitlines():
        for entry in sentence.split(b"\t")[:-2]:  # the last two are </s> and the total
            word_and_id, _, log10_p = entry.split(b" ")
            log10, tokens = log10 + float(log10_p), tokens + 1
            unknown += word_and_id.endswith(b"=0")
    return Score(-log10 * math.log(10), tokens, unknown)


def seconds_to_score(model: Path, sentences: Sequence[Sequence[str]], scratch: Path) -> float:
    """How long it takes to print each sentence's score, once the text is split into tokens.

    `query` has one thread, so several copies of it share the sentences.
    """
    parts = [write(sentences[n::THREADS], scratch / f"part-{n}.txt") for n in range(THREADS)]
    command = _command("query", "-v", "sentence", model)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with ExitStack() as stack:
        files = [stack.enter_context(part.open("rb")) for part in parts]
        began = time.perf_counter()
        processes = [subprocess.Popen(command, stdin=file, **quiet) for file in files]
        codes = [process.wait() for process in processes]
    if any(codes):
        sys.exit(f"Failed: {' '.join(command)}")
    return time.perf_counter() - began


def _command(program: str, *arguments) -> list[str]:
    if not (PROGRAMS / program).exists():
        sys.exit(f"{PROGRAMS / program} is missing. To build it, run: make kenlm")
    return [str(PROGRAMS / program), *map(str, arguments)]


def _run(program: str, *arguments, stdin=None) -> bytes:
    done = subprocess.run(_command(program, *arguments), stdin=stdin, capture_output=True)
    if done.returncode:
        sys.exit(f"{program} failed:\n{done.stderr.decode(errors='replace')}")
    return done.stdout
