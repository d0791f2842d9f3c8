"""rnncli beside PyTorch and the last release, by turns, on the same cores: speed.py CORPORA [WORD…]

With words, only the rows whose names have one of them are run. For a short run, see --help.
"""

import argparse
import compileall
import csv
import json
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

T = 32
WARM_UP = 3  # steps
BFLOAT16 = torch.ops.mkldnn._is_mkldnn_bf16_supported()  # by this processor
SLOW = 4  # bfloat16 gets one round only if it is this many times slower than float32
PRECISIONS = "float32", "bfloat16"
DEFAULT_RUNS = {  # corpus: how many steps are timed, and the options that its kind of text needs
    "shakespeare": (60, {}),
    "tang": (100, {"lines": True}),
    "names": (500, {"lines": True}),
}
COPIES = 5  # of the corpus, in a file whose reading is timed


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

    def ours(precision):
        times = []

        def note(event):
            times.extend([time.perf_counter()] * isinstance(event, Step))

        rnncli.train(corpus, steps=WARM_UP + steps, on_event=note, precision=precision, **options)
        return steps * B * T / (times[-1] - times[WARM_UP - 1])

    def theirs(peer, count):
        loop = peer.training_steps(ids, B, T)
        list(islice(loop, WARM_UP if BFLOAT16 or not peer.bfloat16 else 0))
        return speed(count * B * T, lambda: list(islice(loop, count)))

    model = rnncli.train(corpus, steps=1, **options)
    ids, (exact, rounded) = ids_of(model, corpus.read_text()), peers(model)
    count = steps if model.data.config.outputs < 1000 else steps // 6
    kernel, in_bfloat16 = (partial(ours, precision) for precision in PRECISIONS)
    return kernel, theirs(exact, count), theirs(rounded, max(1, count // 4)), in_bfloat16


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


def compare(settings, name, kernel, exact, rounded=None, in_bfloat16=None):
    """`kernel` and `in_bfloat16` measure rnncli, and `exact` and `rounded` measure PyTorch."""
    in_tokens, rounded = rounded is not None, rounded if BFLOAT16 else None
    numpy = on_numpy(kernel) if settings.numpy else None
    found = {measure: [] for measure in (kernel, exact, in_bfloat16, rounded, numpy) if measure}
    for _ in range(settings.rounds):
        for measure, speeds in found.items():
            if not (measure is rounded and speeds and SLOW * speeds[0] < found[exact][0]):
                time.sleep(0.3)  # the other library's threads spin for a while after their work
                speeds.append(measure())

    def cell(measure):
        if not measure:
            return "–"
        value = median(found[measure])
        return f"{value:,.0f}" if in_tokens else f"{1 / value:.2f} s"

    def over(ours, theirs):
        return ratio(found[ours][: len(found[theirs])], found[theirs]) if ours and theirs else "–"

    ratios = [over(ours, theirs) for theirs in (exact, rounded) for ours in (kernel, in_bfloat16)]
    on_the_side = [cell(numpy), over(numpy, exact)] if numpy else []
    row(name, *map(cell, (kernel, in_bfloat16, exact, rounded)), *ratios, *on_the_side)


def timed(release, job, file, **options):
    """What timed.py measures in the release whose command is given, or else in this version."""
    python = release.with_name("python") if release else sys.executable
    environment = {k: v for k, v in os.environ.items() if not (release and k == "PYTHONPATH")}
    command = [python, Path(__file__).with_name("timed.py"), job, file, json.dumps(options)]
    return json.loads(subprocess.check_output(command, env=environment))


def default_run(release, corpus, steps, options):
    """Both versions are given the network and the settings of this version's default plan."""
    options = options | {"threads": THREADS}
    planned = timed(None, "training", corpus, timed_steps=1, **options)["settings"]
    options |= planned | {"timed_steps": steps}
    ours = [partial(timed, None, "training", corpus, precision=p, **options) for p in PRECISIONS]
    return partial(timed, release, "training", corpus, **options), *ours


def reading(release, corpus, path):
    """Each line of the corpus is a record, with a number beside its text."""
    texts = [line for line in corpus.read_text().splitlines() if line] * COPIES
    with path.open("w", encoding="utf-8", newline="") as file:
        if path.suffix == ".csv":
            csv.writer(file).writerows([("id", "text"), *enumerate(texts)])
        else:
            file.writelines(json.dumps({"id": n, "text": t}) + "\n" for n, t in enumerate(texts))
    return [partial(timed, version, "reading", path) for version in (release, None)]


def compare_with_release(settings, name, *measures):
    """The measures are of the last release, of float32, and perhaps of bfloat16."""
    rounds = [[measure() for measure in measures] for _ in range(settings.rounds)]
    if any(result.get("shapes") != rounds[0][0].get("shapes") for result in rounds[0]):
        sys.exit(f"{name}: the two versions did not train the same network.")
    sides, missing = list(zip(*rounds, strict=True)), ["–"] * (3 - len(measures))
    speeds = [[result["speed"] for result in side] for side in sides]
    cells = [f"{median(side):,.0f}" for side in speeds]
    ratios = [ratio(ours, speeds[0]) for ours in speeds[1:]]
    peaks = " / ".join(f"{max(result['megabytes'] for result in side):.0f}" for side in sides)
    row(name, *cells, *missing, *ratios, *missing, peaks)


def beside_pytorch(settings, scratch):
    letters, ptb = (settings.corpora / name / "train.txt" for name in ("shakespeare", "ptb"))
    columns = [f"{side} {p}" for side in ("Kernel", "PyTorch") for p in PRECISIONS]
    columns += [f"{ours} over PyTorch's {theirs}" for theirs in PRECISIONS for ours in PRECISIONS]
    columns += ["NumPy", "NumPy over PyTorch's float32"] * settings.numpy
    rows = {
        "Training an LSTM": partial(training, letters, 40, cell="lstm", hidden=256),
        "Training a GRU": partial(training, letters, 40, cell="gru", hidden=256),
        "Training Elman's network": partial(training, letters, 80, cell="elman", hidden=256),
        "Training a small LSTM": partial(training, letters, 250, B=16, hidden=96),
        "Training on `ptb`": partial(training, ptb, 24, pretokenized=True, hidden=200),
        "Sampling one stream": partial(sampling, letters),
        "`eval` of one stream": partial(one_stream, letters, scratch),
        "`eval --per-line` on `ptb`": partial(per_line, ptb, ptb.with_name("test.txt")),
        "`sample --length 1` against `import torch`": partial(start_up, letters, scratch),
    }
    table(settings, columns, rows, compare)


def beside_the_release(settings, scratch):
    release, corpora = settings.release, settings.corpora
    columns = ["Last release", *PRECISIONS, *(f"{p} over the release" for p in PRECISIONS)]
    rows = {
        f"The default run on `{name}`": partial(
            default_run, release, corpora / name / "train.txt", *run
        )
        for name, run in DEFAULT_RUNS.items()
    }
    letters = corpora / "shakespeare/train.txt"
    rows["Reading JSON Lines"] = partial(reading, release, letters, scratch / "text.jsonl")
    rows["Reading CSV"] = partial(reading, release, letters, scratch / "text.csv")
    table(settings, [*columns, "Peak MB of each"], rows, compare_with_release)


def table(settings, columns, rows, make_row):
    names = [name for name in rows if any(word in name for word in settings.words or [""])]
    if names:
        header("Tokens a second", *columns)
    for name in names:
        make_row(settings, name, *rows[name]())


def read_settings():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("corpora", type=Path)
    add("words", nargs="*", help="run only the rows whose names have one of these")
    add("--release", type=Path, help="the last release's command, which the second table needs")
    add("--rounds", type=int, default=5, help="how many times each speed is measured")
    add("--no-numpy", dest="numpy", action="store_false", help="leave out the NumPy back end")
    return parser.parse_intermixed_args()


def main():
    settings = read_settings()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:THREADS])
    os.environ["RNNCLI_BACKEND"] = "c"  # so that a missing kernel is an error
    torch.set_num_threads(THREADS)
    print(f"{machine()}; PyTorch {torch.__version__}")
    with tempfile.TemporaryDirectory() as folder:
        beside_pytorch(settings, Path(folder))
        if settings.release:
            beside_the_release(settings, Path(folder))
        else:
            print("\nTo compare with the last release too, give --release.")


if __name__ == "__main__":
    main()
