"""Reading 50 MB against 500 MB, and two MPI ranks against two threads: scale.py CORPORA"""

import gzip
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from common import RNNCLI, THREADS, header, machine, ratio, row, run

ONE_STEP = "--steps", 1, "--hidden", 16, "--force", "-q"


def reading(text, scratch):
    """A run of one small step, whose time is nearly all in reading the corpus."""
    header("Corpus", "50 MB", "500 MB", "Ratio", "Peak memory")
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
            with subprocess.Popen(
                ["cat", corpus if piped else "/dev/null"], stdout=subprocess.PIPE
            ) as cat:
                runs.append(
                    run("train", "-" if piped else corpus, "-o", model, *flags, stdin=cat.stdout)
                )
        corpus.unlink()
        small, big = runs
        times = (
            f"{small.seconds:.1f} s",
            f"{big.seconds:.1f} s",
            f"{big.seconds / small.seconds:.1f}×",
        )
        row(name, *times, f"{small.megabytes:.0f} MB, {big.megabytes:.0f} MB")


def ranks(corpus, scratch):
    header("Tokens a second", "Two ranks", "Two threads", "Ratio (range)")
    flags = (
        corpus,
        "-o",
        scratch / "model.npz",
        "--steps",
        60,
        "--hidden",
        256,
        "--valid-fraction",
        0,
        "--force",
        "-q",
    )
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
    print(machine())
    with tempfile.TemporaryDirectory() as folder:
        reading(shakespeare.read_bytes(), Path(folder))
        ranks(shakespeare, Path(folder))
