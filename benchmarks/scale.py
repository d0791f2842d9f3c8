"""Time and memory as the input grows tenfold, and two MPI ranks against two threads.

    scale.py CORPORA [reading] [filtering] [ranks]

With names, only those parts are run.
"""

import gzip
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from common import RNNCLI, THREADS, header, machine, ratio, row, run

ONE_STEP = "--steps", 1, "--hidden", 16, "--force", "-q"
FILTERED_MEGABYTES = 1  # and ten times that


def reading(shakespeare, scratch):
    """A run of one small step, whose time is nearly all in reading the corpus."""
    header("Corpus", "50 MB", "500 MB", "Ratio", "Peak memory")
    text = shakespeare.read_bytes()
    model, speeches = scratch / "model.npz", text.decode().split("\n\n")
    records = "".join(json.dumps({"id": n, "text": t}) + "\n" for n, t in enumerate(speeches))
    for name, file_name, data, piped in (
        ("A file with lines", "big.txt", text, False),
        ("The same in gzip", "big.txt.gz", text, False),
        ("A pipe with no line end", "big.txt", text.replace(b"\n", b" "), True),
        ("JSON Lines", "big.jsonl", records.encode(), False),
        ("JSON Lines in gzip", "big.jsonl.gz", records.encode(), False),
    ):
        corpus, runs = scratch / file_name, []
        flags = [*ONE_STEP, "--field", "text"] if ".jsonl" in file_name else ONE_STEP
        piece = gzip.compress(data) if file_name.endswith(".gz") else data
        for size in 50e6, 500e6:  # before compression
            with corpus.open("wb") as file:
                file.writelines([piece] * round(size / len(data)))
            with pipe_from(corpus if piped else "/dev/null") as cat:
                runs.append(
                    run("train", "-" if piped else corpus, "-o", model, *flags, stdin=cat.stdout)
                )
        corpus.unlink()
        growth(name, *runs)


def growth(name, small, big):
    """A row with the times of two runs, their ratio, and their peak memory."""
    times = f"{small.seconds:.1f} s", f"{big.seconds:.1f} s", f"{big.seconds / small.seconds:.1f}×"
    row(name, *times, f"{small.megabytes:.0f} MB, {big.megabytes:.0f} MB")


def filtering(corpus, scratch, megabytes=FILTERED_MEGABYTES):
    """The filters beside `eval --per-line`, which scores the same lines and ranks nothing."""
    model, other, text = scratch / "model.npz", scratch / "other.npz", corpus.read_bytes()
    for seed, path in enumerate([model, other]):
        flags = "--steps", 100, "--hidden", 64, "--random-seed", seed, "--force", "-q"
        run("train", corpus, "-o", path, *flags)
    sizes = {scratch / "small.txt": megabytes, scratch / "big.txt": 10 * megabytes}
    for path, size in sizes.items():
        copies, rest = divmod(round(size * 1e6), len(text))
        with path.open("wb") as file:
            file.writelines([text] * copies + [text[:rest]])

    header("`eval`", *(f"{size:g} MB" for size in sizes.values()), "Ratio", "Peak memory")
    for name, flags, piped in (
        ("`--per-line`", ["--per-line"], False),
        ("`--keep-below 3`", ["--keep-below", 3], False),
        ("`--keep-best 30%`", ["--keep-best", "30%"], False),
        ("The same from a pipe", ["--keep-best", "30%"], True),
        (
            "From a file, with `--against`",
            ["--keep-best", "30%", "--against", other],
            False,
        ),
    ):
        runs = []
        for path in sizes:
            arguments = "eval", "-" if piped else path, "-m", model, "--threads", THREADS, *flags
            with pipe_from(path if piped else "/dev/null") as cat:
                runs.append(run(*arguments, stdin=cat.stdout, as_json=False))
        growth(name, *runs)


def pipe_from(path):
    return subprocess.Popen(["cat", path], stdout=subprocess.PIPE)


def ranks(corpus, scratch):
    header("Tokens a second", "Two ranks", "Two threads", "Ratio (range)")
    flags = corpus, "-o", scratch / "model.npz", "--steps", 60, "--hidden", 256, "--ngrams", 0
    flags += "--valid-fraction", 0, "--force", "-q"
    launcher = str(Path(RNNCLI[0]).with_name("mpiexec")), "-n", str(THREADS)
    shared, threaded = [], []
    for _ in range(3):
        shared.append(
            run("train", *flags, "--mpi", "--threads", 1, launcher=launcher).records[-1][
                "tokens_per_second"
            ]
        )
        threaded.append(run("train", *flags, "--threads", THREADS).records[-1]["tokens_per_second"])
    row(
        "Training an LSTM",
        f"{median(shared):,.0f}",
        f"{median(threaded):,.0f}",
        ratio(shared, threaded),
    )


if __name__ == "__main__":
    shakespeare = Path(sys.argv[1], "shakespeare/train.txt")
    parts = {part.__name__: part for part in (reading, filtering, ranks)}
    if not set(sys.argv[2:]) <= set(parts):
        sys.exit(__doc__)
    print(machine())
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[2:] or parts:
            parts[name](shakespeare, Path(folder))
