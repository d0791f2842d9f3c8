"""rnncli beside PyTorch, by turns, on the same cores: speed.py CORPORA [WORD…]

With words, only the rows whose names have one of them are run.
"""

import compileall
import math
import os
import subprocess
import sys
import tempfile
import time
from functools import cache, partial
from itertools import islice
from pathlib import Path
from statistics import median
from unittest import mock

import torch
from common import RNNCLI, THREADS, header, machine, ratio, row
from peer import Peer

import rnncli
from rnncli.training.events import Step

ROUNDS, T = 5, 32
WARM_UP = 3  # steps
BFLOAT16 = torch.ops.mkldnn._is_mkldnn_bf16_supported()  # by this processor
SLOW = 4  # bfloat16 gets one round only if it is this many times slower than float32


def speed(tokens, work):
    """A function that does the work, and gives its tokens a second."""

    def measure():
        began = time.perf_counter()
        work()
        return tokens / (time.perf_counter() - began)

    return measure


def ids_of(model, text):
    vocabulary = model.data.vocabulary
    return vocabulary.encode(vocabulary.tokenizer.split(text))


def peers(model):
    exact, rounded = Peer(model.data), Peer(model.data)
    rounded.bfloat16 = True
    return exact, rounded


def training(corpus, steps, B=64, **options):
    options |= {"batch_size": B, "window": T, "dropout": 0, "valid_fraction": 0, "threads": THREADS}
    options["ngrams"] = 0  # so that the peer has the same network

    def ours():
        times = []

        def note(event):
            times.extend([time.perf_counter()] * isinstance(event, Step))

        rnncli.train(corpus, steps=WARM_UP + steps, on_event=note, **options)
        return steps * B * T / (times[-1] - times[WARM_UP - 1])

    def theirs(peer, count):
        loop = peer.training_steps(ids, B, T)
        list(islice(loop, WARM_UP if BFLOAT16 or not peer.bfloat16 else 0))
        return speed(count * B * T, lambda: list(islice(loop, count)))

    model = rnncli.train(corpus, steps=1, **options)
    ids, (exact, rounded) = ids_of(model, corpus.read_text()), peers(model)
    count = steps if model.data.config.outputs < 1000 else steps // 6
    return ours, theirs(exact, count), theirs(rounded, max(1, count // 4))


@cache
def trained(corpus, **options):
    return rnncli.train(corpus, valid_fraction=0, **{"steps": 20, "ngrams": 0} | options)


def sampling(corpus):
    model, length = trained(corpus, hidden=256), 2000
    works = [
        partial(model.sample, length=length),
        *(partial(p.sample, length) for p in peers(model)),
    ]
    return [speed(length, work) for work in works]


def one_stream(corpus, scratch):
    model, text = trained(corpus, hidden=256), corpus.read_text()[:60_000].strip() + "\n"
    (scratch / "stream.txt").write_text(text)
    ids, both = ids_of(model, text), peers(model)
    works = [
        partial(model.evaluate, scratch / "stream.txt"),
        *(partial(p.stream_loss, ids) for p in both),
    ]
    assert math.isclose(works[0]().loss * len(ids), works[1](), rel_tol=1e-4)
    return [speed(len(ids), work) for work in works]


def per_line(corpus, test):
    model = trained(corpus, hidden=200, pretokenized=True)
    lines, (exact, rounded) = test.read_text().splitlines(), peers(model)
    ids, totals = [ids_of(model, line + "\n") for line in lines], {}

    def ours():
        totals["ours"] = -sum(
            score.log_prob for score in model.score_all(test.read_text().splitlines())
        )

    def theirs():
        assert math.isclose(exact.lines_loss(ids), totals["ours"], rel_tol=1e-4)

    tokens, part = sum(map(len, ids)), ids[:256]
    return (
        speed(tokens, ours),
        speed(tokens, theirs),
        speed(sum(map(len, part)), partial(rounded.lines_loss, part)),
    )


def start_up(corpus, scratch):
    """With a full table of n-grams to load, as a default model has."""
    trained(corpus, hidden=256, ngrams=None, steps=500).save(scratch / "model.npz", force=True)
    # pip compiles a package's Python files as it installs them, but not for an editable install.
    compileall.compile_dir(Path(rnncli.__file__).parent, quiet=1)
    commands = (
        [*RNNCLI, "sample", "--length", "1", "-m", scratch / "model.npz"],
        [sys.executable, "-c", "import torch"],
    )
    return [speed(1, partial(subprocess.run, c, check=True, capture_output=True)) for c in commands]


def on_numpy(measure):
    """The same measurement with the kernel switched off."""

    def measure_on_numpy():
        with mock.patch.dict(os.environ, RNNCLI_BACKEND="numpy"):
            return measure()

    return measure_on_numpy


def compare(name, kernel, exact, rounded=None):
    in_tokens, rounded, numpy = rounded is not None, rounded if BFLOAT16 else None, on_numpy(kernel)
    found = {measure: [] for measure in (kernel, exact, numpy, rounded) if measure}
    for _ in range(ROUNDS):
        for measure, speeds in found.items():
            if not (measure is rounded and speeds and SLOW * speeds[0] < found[exact][0]):
                time.sleep(0.3)  # the other library's threads spin for a while after their work
                speeds.append(measure())

    def cell(measure):
        value = median(found[measure])
        return f"{value:,.0f}" if in_tokens else f"{1 / value:.2f} s"

    ratios = [ratio(found[ours], found[exact]) for ours in (kernel, numpy)]
    row(name, cell(kernel), cell(numpy), cell(exact), cell(rounded) if rounded else "–", *ratios)


def main(corpora, *words):
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:THREADS])
    os.environ["RNNCLI_BACKEND"] = "c"  # so that a missing kernel is an error
    torch.set_num_threads(THREADS)
    letters, ptb = Path(corpora, "shakespeare/train.txt"), Path(corpora, "ptb/train.txt")
    print(f"{machine()}; PyTorch {torch.__version__}")
    header(
        "Tokens a second",
        "Kernel",
        "NumPy",
        "PyTorch float32",
        "PyTorch bfloat16",
        "Kernel ratio",
        "NumPy ratio",
    )
    with tempfile.TemporaryDirectory() as folder:
        rows = {
            "Training an LSTM": partial(training, letters, 40, cell="lstm", hidden=256),
            "Training a GRU": partial(training, letters, 40, cell="gru", hidden=256),
            "Training Elman's network": partial(training, letters, 80, cell="elman", hidden=256),
            "Training a small LSTM": partial(training, letters, 250, B=16, hidden=96),
            "Training on `ptb`": partial(training, ptb, 24, pretokenized=True, hidden=200),
            "Sampling one stream": partial(sampling, letters),
            "`eval` of one stream": partial(one_stream, letters, Path(folder)),
            "`eval --per-line` on `ptb`": partial(per_line, ptb, ptb.with_name("test.txt")),
            "`sample --length 1` against `import torch`": partial(start_up, letters, Path(folder)),
        }
        for name, measures in rows.items():
            if not words or any(word in name for word in words):
                compare(name, *measures())


if __name__ == "__main__":
    main(*sys.argv[1:])
