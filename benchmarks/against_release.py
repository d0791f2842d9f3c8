"""The time of some commands, as a ratio to that of an earlier release in the same run.

    against_release.py CORPORA RELEASE [reading] [cache] [filtering]

RELEASE is that release's `rnncli` program. With names, only those parts are run. The last two need
the `shakespeare` and `shakespeare-64` models that quality.py leaves in build/quality/.
"""

import csv
import io
import json
import sys
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
from common import RNNCLI, header, machine, ratio, row, run

MODELS = Path(__file__).parent.parent / "build/quality"
ROUNDS = 3
ONE_STEP = "--steps", 1, "--hidden", 16, "--force", "-q"


def compare(name, release, *arguments, ours=(), theirs=()):
    """A row for one command. The two programs take turns, so that both meet the same machine."""
    now, before = [], []
    for _ in range(ROUNDS):
        for runs, program, own in (now, RNNCLI, ours), (before, [release], theirs):
            runs.append(run(*arguments, *own, program=program, as_json=False))
    times = [[one.seconds for one in runs] for runs in (now, before)]
    cells = (
        f"{median(t):.2f} s, {r[0].megabytes:.0f} MB"
        for t, r in zip(times, (now, before), strict=True)
    )
    row(name, *cells, ratio(*times))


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


def for_the_release(name, scratch):
    """A copy of a model that the release can open. It has the same network, and no cache."""
    with np.load(MODELS / f"{name}.npz") as file:
        meta = json.dumps(json.loads(file["meta"].tobytes()) | {"format": 3})
        np.savez(scratch / "old.npz", **{**file, "meta": np.frombuffer(meta.encode(), np.uint8)})
    return scratch / "old.npz"


def cache(corpora, release, scratch):
    header("The default `shakespeare` model", "Now", "The release", "Ratio (range)")
    text, old = scratch / "text.txt", for_the_release("shakespeare", scratch)
    text.write_text((corpora / "shakespeare/train.txt").read_text()[:250_000])
    for name, flags in {"A stream": [], "Lines": ["--per-line"]}.items():
        for more in [], ["--no-cache"]:
            title, ours = " ".join([name, *more]), ["-m", MODELS / "shakespeare.npz", *more]
            compare(title, release, "eval", text, *flags, ours=ours, theirs=["-m", old])


def filtering(corpora, release, scratch):
    header("`--keep-below` in int8", "Now", "The release", "Ratio (range)")
    text = (corpora / "ptb/train.txt").read_text()[:2_500_000]
    old = for_the_release("shakespeare-64", scratch)
    ours = "-m", MODELS / "shakespeare-64.npz", "--no-cache"
    for size in 40, 2_000:
        texts = (text[n : n + size] for n in range(0, len(text), size))
        path = scratch / "records.jsonl"
        path.write_text("".join(json.dumps({"text": one}) + "\n" for one in texts))
        flags = path, "--field", "text", "--keep-below", 3, "--precision", "int8"
        name = f"{path.stat().st_size / 1e6:.1f} MB, in records of {size:,} characters"
        compare(name, release, "eval", *flags, ours=ours, theirs=["-m", old])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (reading, cache, filtering)}
    if len(sys.argv) < 3 or not set(sys.argv[3:]) <= set(parts):
        sys.exit(__doc__)
    print(machine())
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[3:] or parts:
            parts[name](Path(sys.argv[1]), sys.argv[2], Path(folder))
