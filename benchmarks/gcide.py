"""The large corpus: Webster's dictionary of 1913, from Debian's package dict-gcide."""

import gzip
import json
import tempfile
import time
from pathlib import Path

import kenlm_peer
from common import DEBIAN, debian

import rnncli
from rnncli.formats.cleanup import cleaned

TEST_EVERY = 40  # blocks of lines
FOLDER = DEBIAN / "gcide"
RESULTS = FOLDER / "results.json"  # the test losses so far, for the plot
MINUTES = 1, 4, 15, 60


def corpus():
    """The folder that has train.txt and test.txt. They are made if they are missing."""
    if not (FOLDER / "test.txt").exists():
        packed = debian("dict-gcide") / "usr/share/dictd/gcide.dict.dz"
        text = gzip.decompress(packed.read_bytes()).decode(errors="replace")
        blocks = list(kenlm_peer.blocks(text))
        test = blocks[TEST_EVERY - 1 :: TEST_EVERY]
        del blocks[TEST_EVERY - 1 :: TEST_EVERY]
        FOLDER.mkdir(exist_ok=True)
        (FOLDER / "train.txt").write_text("".join(blocks), "utf-8")
        (FOLDER / "test.txt").write_text("".join(test), "utf-8")
    return FOLDER


def note(name, loss):
    RESULTS.write_text(json.dumps(results() | {name: loss}))


def results():
    return json.loads(RESULTS.read_text()) if RESULTS.exists() else {}


def kenlm(order, model):
    """KenLM's test loss, seconds to build and bytes, on the tokens of an rnncli model."""
    split = rnncli.load(model).data.vocabulary.tokenizer.split
    with tempfile.TemporaryDirectory() as scratch:
        paths = []
        for name in "train.txt", "test.txt":
            text = "".join(cleaned([(corpus() / name).read_text("utf-8")]))
            paths.append(kenlm_peer.write(map(split, kenlm_peer.blocks(text)), Path(scratch, name)))
        began = time.perf_counter()
        binary = kenlm_peer.binary(kenlm_peer.estimate(paths[0], order))
        seconds = time.perf_counter() - began
        return kenlm_peer.score(binary, paths[1]).loss, seconds, binary.stat().st_size


def plot(path):
    """Test loss against minutes, for the runs that have been made."""
    from matplotlib.figure import Figure

    found = results()
    minutes = [n for n in MINUTES if f"gcide-{n}" in found]
    figure = Figure(figsize=(5.5, 3.2), dpi=110, layout="constrained")
    axes = figure.subplots()
    axes.plot(minutes, [found[f"gcide-{n}"] for n in minutes], "o-", label="rnncli")
    axes.axhline(found["gcide-kenlm"], color="grey", linestyle="--", label="KenLM's 10-gram model")
    axes.set(xscale="log", xlabel="minutes", ylabel="test loss (nats a character)")
    axes.set_xticks(minutes, map(str, minutes))
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path)
