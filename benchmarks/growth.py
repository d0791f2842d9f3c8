"""How time and memory grow when an awkward input becomes ten times as large: growth.py"""

import os
import random
import string
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import RNNCLI, header, machine, row

ONE_STEP = "--steps", 1, "--hidden", 16, "--force", "-q"
MARKS = "\u0301\u0323"  # out of order, so that normalization has to sort them


def measure(arguments, code):
    """The seconds and the peak megabytes of a command that must end with that exit code."""
    command = [*RNNCLI, *map(str, arguments)]
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        errors = process.stderr.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) != code:
        sys.exit(f"Failed: rnncli {arguments[0]}\n{errors}")
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def written(name, text):
    Path(name).write_text(text, "utf-8")
    return name


def trained(text, *flags):
    """The flags that name a new model of this text."""
    measure(["train", written("corpus.txt", text), *ONE_STEP, "--valid-fraction", 0, *flags], 0)
    return "-m", "model.npz"


def letters(count):
    return "".join(random.Random(0).choices(string.ascii_lowercase + " ", k=count))


def classes(labels):
    return "".join(f"class{n}\tword{n % 50} and word{n % 7}\n" for n in range(labels))


def endless_marks(size):
    return "eval", written("text.txt", "a" + MARKS * (size // 2)), *trained(letters(500))


def marks_at_the_limit(size):
    text = ("a" + MARKS * 500) * (size // 1_000)
    return "eval", written("text.txt", text), *trained(letters(500))


def tagging(size):
    corpus = "".join(f"a\tB-T{n}\nb\tI-T{n}\nc\tO\n\n" for n in range(size // 2))
    text = written("text.txt", ("abc" * 7 + "\n") * 50)
    return "label", text, *trained(corpus, "--task", "tag")


def classifying(size):
    text = written("text.txt", "word1 and word2\n" * 500)
    return "label", text, *trained(classes(size), "--task", "classify")


def validating(size):
    corpus, valid = written("corpus.txt", classes(size)), written("valid.txt", classes(size) * 2)
    return "train", corpus, "--task", "classify", "--valid", valid, *ONE_STEP


def searching(size):
    flags = "--beam", 50, "--no-repeat", 8, "--length", 100
    return "sample", "--seed", letters(size), *flags, *trained(letters(500))


def tracing(size):
    words = [f"w{n}" for n in range(size)]
    flags = "--level", "word", "--min-count", 1, "--max-size", size + 2
    return "trace", " ".join(words[:1_000]), *trained(" ".join(words), *flags)


CASES = (  # what is measured, its smaller size, its command at a size, and the exit code
    ("Refusing one letter with N marks", 100_000, endless_marks, 1),
    ("`eval` of N marks, 1,000 to a letter", 100_000, marks_at_the_limit, 0),
    ("`label` of 50 lines with N BIO tags", 200, tagging, 0),
    ("`label` of 500 lines with N classes", 1_000, classifying, 0),
    ("A step and a validation with N classes", 1_000, validating, 0),
    ("`--beam 50 --no-repeat 8` after N characters", 3_000, searching, 0),
    ("`trace` of 1,000 tokens with N words", 10_000, tracing, 0),
)

if __name__ == "__main__":
    print(machine())
    header("Command", "N", "At N", "At 10 N", "Ratio", "Peak memory")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name, size, command, code in CASES:
            (small, small_peak), (big, big_peak) = (
                measure(command(n), code) for n in (size, 10 * size)
            )
            times = f"{small:.1f} s", f"{big:.1f} s", f"{big / small:.1f}×"
            row(name, f"{size:,}", *times, f"{small_peak:.0f} MB, {big_peak:.0f} MB")
