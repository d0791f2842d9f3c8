"""The rule against repeats, and a filter's memory: filtering.py CORPORA [repeats] [shards]

The spam is made from public text by `spam`. `shards` needs the model that
`quality.py CORPORA shakespeare-64` leaves in build/quality/.
"""

import json
import os
import random
import re
import sys
import tempfile
from pathlib import Path

import gcide
import numpy as np
import python_source
from common import debian, header, machine, row, run
from quality import MODELS

from rnncli.scoring.filtering import MAX_REPEATED
from rnncli.scoring.repeats import repeated_shares

FRAMES = [
    "Buy {} online today.",
    "Best {} deals near you.",
    "Cheap {} with free shipping!",
    "Top 10 {} reviews.",
    "Looking for {}? Click here.",
    "We offer the best {} at low prices.",
    "{} for sale now.",
    "Why choose our {}?",
    "Get a discount on {} this week.",
    "Compare {} prices and save.",
]
COUNT, SHARD_BYTES = 500, 10_000_000


def spam(sentences, words, rng):
    """A few sentences said again and again, and a few keywords in frames that change."""
    again = [
        " ".join(rng.choices(rng.sample(sentences, rng.randint(1, 3)), k=rng.randint(8, 30)))
        for _ in range(COUNT)
    ]
    framed = []
    for _ in range(COUNT):
        keywords = [
            " ".join(rng.sample(words, rng.randint(2, 3))) for _ in range(rng.randint(1, 3))
        ]
        frames = rng.choices(FRAMES, k=rng.randint(15, 50))
        framed.append(" ".join(frame.format(rng.choice(keywords)) for frame in frames))
    return {"Spam: repeated sentences": again, "Spam: keywords in frames": framed}


def pieces(text, size):
    return [text[n : n + size] for n in range(0, len(text), size)]


def repeats(corpora, scratch):
    rng = random.Random(0)
    plays, news, shiji, tang = (
        (corpora / name / "train.txt").read_text("utf-8")
        for name in ("shakespeare", "ptb", "shiji", "tang")
    )
    sentences = [line.strip() + "." for line in news.splitlines() if 30 < len(line) < 120]
    verses = [speech for speech in plays.split("\n\n") if 4 <= speech.count("\n") <= 8]
    refrains = [line for line in plays.splitlines() if len(line) > 35]
    songs = [
        f"\n{rng.choice(refrains)}\n{rng.choice(refrains)}\n\n".join([*rng.sample(verses, 4), ""])
        for _ in range(COUNT)
    ]
    modules = [p for name in python_source.PACKAGES for p in debian(name).glob("usr/lib/*/*.py")]
    kinds = spam(sentences, re.findall("[a-z]{4,}", news[:200_000]), rng) | {
        "Paragraphs": [speech for speech in plays.split("\n\n") if len(speech) > 200],
        "Documents of 100 KB": pieces(plays, 100_000) + pieces(news, 100_000),
        "Source files": [path.read_text("utf-8") for path in modules if not path.is_symlink()],
        "Verse with a refrain": songs,
        "Chinese prose and poems": shiji.splitlines() + tang.splitlines()[:3_000],
    }
    header("Records", "Count", "Dropped", "`repeated` at 1%, 50% and 99%")
    for name, texts in kinds.items():
        shares = repeated_shares(texts)
        spread = ", ".join(f"{share:.2f}" for share in np.percentile(shares, [1, 50, 99]))
        row(name, len(texts), f"{(shares > MAX_REPEATED).mean():.1%}", spread)


def as_records(text, size):
    return "".join(json.dumps({"text": piece}) + "\n" for piece in pieces(text, size))


def shards(corpora, scratch):
    """The sizes are in MB, from SHARD_MEGABYTES. Each shard is a link to the same file."""
    text = (gcide.corpus() / "train.txt").read_text("utf-8")[:SHARD_BYTES]
    (scratch / "one.jsonl").write_text(as_records(text, 2_000)[:SHARD_BYTES].rpartition("\n")[0])
    del text
    header("Shards", "Time", "Memory")
    for megabytes in map(int, os.environ.get("SHARD_MEGABYTES", "100 1000").split()):
        folder = scratch / str(megabytes)
        folder.mkdir()
        for n in range(megabytes * 1_000_000 // SHARD_BYTES):
            os.link(scratch / "one.jsonl", folder / f"{n}.jsonl")
        flags = "-m", MODELS / "shakespeare-64.npz", "--precision", "int8", "--no-cache"
        done = run("eval", folder, *flags, "--keep-below", 3, "-o", f"{folder}-kept", as_json=False)
        row(f"{megabytes} MB", f"{done.seconds:.0f} s", f"{done.megabytes:.0f} MB")


if __name__ == "__main__":
    print(machine())
    parts = {part.__name__: part for part in (repeats, shards)}
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[2:] or parts:
            parts[name](Path(sys.argv[1]), Path(folder))
