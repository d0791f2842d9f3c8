"""The time of some commands, as a ratio to that of an earlier release in the same run.

    against_release.py CORPORA RELEASE [reading]

RELEASE is that release's `rnncli` program. With names, only those parts are run.
"""

import csv
import io
import json
import sys
import tempfile
from pathlib import Path
from statistics import median

from common import RNNCLI, header, machine, ratio, row, run

ROUNDS = 3
ONE_STEP = "--steps", 1, "--hidden", 16, "--force", "-q"


def compare(name, release, *arguments):
    """A row for one command. The two programs take turns, so that both meet the same machine."""
    ours, theirs = [], []
    for _ in range(ROUNDS):
        for times, program in (ours, RNNCLI), (theirs, [release]):
            times.append(run(*arguments, program=program, as_json=False).seconds)
    row(name, f"{median(ours):.2f} s", f"{median(theirs):.2f} s", ratio(ours, theirs))


def reading(corpora, release, scratch):
    """A run of one small step on 100 MB, whose time is nearly all in reading the corpus."""
    header("`train`", "Now", "The release", "Ratio (range)")
    text = (corpora / "shakespeare/train.txt").read_text()
    forms = {"Text": ("big.txt", "", text)}
    for unit, texts in ("speech", text.split("\n\n")), ("line", filter(None, text.split("\n"))):
        rows, table = list(enumerate(texts)), io.StringIO()
        csv.writer(table).writerows(rows)
        records = "".join(json.dumps({"id": n, "text": one}) + "\n" for n, one in rows)
        forms[f"JSON Lines, a {unit} in each record"] = "big.jsonl", "", records
        forms[f"CSV, a {unit} in each row"] = "big.csv", "id,text\r\n", table.getvalue()
    for name, (file_name, opening, body) in forms.items():
        corpus, flags = scratch / file_name, [] if name == "Text" else ["--field", "text"]
        corpus.write_bytes((opening + body * round(100e6 / len(body))).encode())
        compare(name, release, "train", corpus, "-o", scratch / "model.npz", *ONE_STEP, *flags)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (reading,)}
    if len(sys.argv) < 3 or not set(sys.argv[3:]) <= set(parts):
        sys.exit(__doc__)
    print(machine())
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[3:] or parts:
            parts[name](Path(sys.argv[1]), sys.argv[2], Path(folder))
