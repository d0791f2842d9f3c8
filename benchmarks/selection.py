"""Finding 200 lines of Shakespeare among 800 of the Penn Treebank: selection.py CORPORA

Each model is trained briefly on its corpus's training split, and the lines come from the test
splits. The two corpora differ in case and punctuation too, so a second run takes those clues away.
"""

import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from common import RNNCLI, header, machine, row, run

WANTED, OTHERS = 200, 800
BRIEFLY = "--steps", 1_000, "--hidden", 128, "--threads", 1, "--force", "-q"


def words_alone(line):
    """Only the line's words, in lower case, without the Treebank's marks for numbers and <unk>."""
    return " ".join(re.findall("[a-z]+", re.sub(r"<unk>|\bN\b", "", line).lower()))


def lines_of(path, prepare):
    lines = map(prepare, path.read_text("utf-8").splitlines())
    return [line for line in lines if line.strip()]


def recovered(corpora, scratch, prepare):
    """How many of the wanted lines are kept, with --against and without it."""
    rng, mixed = random.Random(0), []
    for name, count in ("shakespeare", WANTED), ("ptb", OTHERS):
        text = "\n".join(lines_of(corpora / name / "train.txt", prepare))
        (scratch / "train.txt").write_text(text, "utf-8")
        run("train", scratch / "train.txt", "-o", scratch / f"{name}.npz", *BRIEFLY)
        lines = rng.sample(lines_of(corpora / name / "test.txt", prepare), count)
        mixed += [f"{name} {line}\n" for line in lines]  # the name is an id, which is not scored
    rng.shuffle(mixed)
    (scratch / "mixed.txt").write_text("".join(mixed), "utf-8")

    command = [*RNNCLI, "eval", "mixed.txt", "--ids", "-m", "shakespeare.npz", "--keep-best", "20%"]
    for flags in ["--against", "ptb.npz"], []:
        done = subprocess.run(command + flags, cwd=scratch, capture_output=True, check=True)
        yield sum(line.startswith(b"shakespeare ") for line in done.stdout.splitlines())


if __name__ == "__main__":
    print(machine())
    header(f"Of {WANTED} lines, `--keep-best 20%` finds", "With `--against`", "With one model")
    with tempfile.TemporaryDirectory() as folder:
        for name, prepare in ("As they are", str), ("Words alone, in lower case", words_alone):
            counts = recovered(Path(sys.argv[1]), Path(folder), prepare)
            row(name, *(f"{count} ({count / WANTED:.1%})" for count in counts))
