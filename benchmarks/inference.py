"""How small and how fast trained models are: inference.py CORPORA [ROW…]

There are three tables: speed against the last release, what rounding costs, and rnncli beside
KenLM and ONNX Runtime. A model is kept as NAME-float32.npz, and trained only if it is missing.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import median
from typing import NamedTuple

import kenlm_peer
import quality
from common import RNNCLI, THREADS, header, machine, ratio, row, run

import rnncli
from rnncli.nn.kernel import library
from rnncli.store.quantize import with_small_ngrams

MB = 1_000_000
TINY = 100  # characters: a run on so few measures only the start-up

# name: corpus and flags
ROUNDED = "shakespeare", "names", "tang", "shiji", "ptb", "trec", "ud-chinese"
MODELS = {name: quality.ROWS[name][:2] for name in ROUNDED}
MODELS |= {f"shakespeare-{H}": ("shakespeare", f"--hidden {H}") for H in (64, 128)}

# Runs the command with no instruction set above the one that its first argument names.
LIMITED = """
import sys
from rnncli.__main__ import main
from rnncli.nn.kernel import library

def load(path, load_all=library.load, last=sys.argv.pop(1)):
    found = load_all(path)
    return found[: [one.instruction_set for one in found].index(last) + 1]

library.load = load
main()
"""


class Race(NamedTuple):
    """A job that this version does in `precision`, and the last release in float32."""

    job: str
    model: str
    precision: str
    characters: int
    target: float
    instruction_set: str | None = None


RACES = {
    "per-line": Race("per-line", "shakespeare", "int8", 2 * MB, 3.5),
    "per-line-avx2": Race("per-line", "shakespeare", "int8", MB, 1.8, "avx2"),
    "per-line-64-float32": Race("per-line", "shakespeare-64", "float32", 6 * MB, 3),
    "per-line-64": Race("per-line", "shakespeare-64", "int8", 6 * MB, 5),
    "filter-64": Race("filter", "shakespeare-64", "int8", 6 * MB, 4),
    "sample": Race("sample", "shakespeare", "int8", 150_000, 4),
    "sample-64": Race("sample", "shakespeare-64", "int8", 300_000, 10),
}
# name: the model, and the characters to time it on
SIZES = {
    "size-64": ("shakespeare-64", 6 * MB),
    "size-128": ("shakespeare-128", 4 * MB),
    "size-default": ("shakespeare", 2 * MB),
}
KENLM_ORDERS, KENLM_CHARACTERS = (5, 7), 20 * MB


def finish(command, env=None) -> bytes:
    done = subprocess.run([*map(str, command)], capture_output=True, env=env)
    if done.returncode:
        sys.exit(f"Failed: {' '.join(map(str, command))}\n{done.stderr.decode()}")
    return done.stdout


def speed(seconds_for, characters):
    """Characters a second, without the time that a run needs whatever its size."""
    start_up = min(seconds_for(TINY) for _ in range(2))  # the first run may have to read the disk
    return (characters - TINY) / (seconds_for(characters) - start_up)


def size(path):
    return f"{path.stat().st_size / MB:.1f} MB"


def loss(model, test):
    return run("eval", test, "-m", model).records[0]["loss"]


class Bench:
    """The rows, and the files and settings that they share."""

    def __init__(self, settings, scratch):
        self.settings, self.scratch = settings, scratch
        self.train, self.test = (self.split("shakespeare", part) for part in ("train", "test"))

    def split(self, name, part):
        return next(Path(self.settings.corpora, MODELS[name][0]).glob(f"{part}.*"))

    def model(self, name):
        """The model in float32, which the last release can read too."""
        path = self.settings.models / f"{name}-float32.npz"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            flags = [
                self.split(name, "valid") if f == "VALID" else f for f in MODELS[name][1].split()
            ]
            flags += ["--no-quantize", "--threads", THREADS, "--force", "-q"]
            run("train", self.split(name, "train"), *flags, "-o", path)
        return path

    def rounded(self, name):
        """The files that `train` and then `export` would have made of that model."""
        trained, exported = self.scratch / "trained.npz", self.scratch / "exported.npz"
        model = rnncli.Model(with_small_ngrams(rnncli.load(self.model(name)).data))
        model.save(trained, force=True)
        model.export(exported, force=True)
        return trained, exported

    def amount(self, characters):
        return max(2 * TINY, round(characters * self.settings.work))

    def lines(self, characters):
        """Lines of `shakespeare` with about so many characters, which are also its bytes."""
        lines = []
        for line in cycle((self.test.read_text() + self.train.read_text()).splitlines()):
            if characters <= 0:
                return lines
            lines.append(line)
            characters -= len(line) + 1

    def arguments(self, job, characters):
        """Write the job's input, and give the arguments of its command."""
        if job == "sample":
            return ["sample", "--length", characters, "--random-seed", 0]
        path, lines, flags = self.scratch / "lines.txt", self.lines(characters), ["--per-line"]
        if job == "filter":
            path, flags = path.with_suffix(".jsonl"), ["--field", "text", "--keep-below", 2.5]
            lines = [json.dumps({"id": n, "text": line}) for n, line in enumerate(lines)]
        path.write_text("\n".join(lines) + "\n")
        return ["eval", path, *flags, "--threads", THREADS]

    def seconds(self, program, job, flags, characters, env=None):
        command = [*program, *self.arguments(job, characters), *flags]
        began = time.perf_counter()
        finish(command, env)
        return time.perf_counter() - began

    def against_release(self, name):
        race = RACES[name]
        programs = [RNNCLI, [self.settings.release]]
        if race.instruction_set:
            pythons = (Path(command).with_name("python") for (command,) in programs)
            programs = [[python, "-P", "-c", LIMITED, race.instruction_set] for python in pythons]
        flags = ["-m", self.model(race.model)]
        own_code = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
        sides = (
            partial(self.seconds, programs[0], race.job, [*flags, "--precision", race.precision]),
            partial(self.seconds, programs[1], race.job, flags, env=own_code),
        )
        characters, rounds = self.amount(race.characters), range(self.settings.rounds)
        ours, theirs = zip(*([speed(s, characters) for s in sides] for _ in rounds), strict=True)
        speeds = f"{median(ours):,.0f}", f"{median(theirs):,.0f}"
        row(name, race.precision, *speeds, ratio(ours, theirs), f"{race.target}×")

    def rounding(self, name):
        files, test = [self.model(name), *self.rounded(name)], self.split(name, "test")
        exact, *others = (loss(file, test) for file in files)
        is_language_model = "--task" not in MODELS[name][1]
        shared = f"{kept_in_both(files[1], test):.2%}" if is_language_model else "–"
        rises = (f"{other - exact:+.5f}" for other in others)
        row(name, *map(size, files), f"{exact:.4f}", *rises, shared)

    def peer_row(self, name, file, nats, seconds_for, characters):
        speeds = [speed(seconds_for, self.amount(characters)) for _ in range(self.settings.rounds)]
        spread = f"{median(speeds) / MB:.2f} ({min(speeds) / MB:.2f}–{max(speeds) / MB:.2f})"
        row(name, size(file), f"{nats:.4f}", spread)

    def beside_onnx(self, name):
        from onnx_peer import OnnxPeer

        model, characters = SIZES[name]
        units = f"{rnncli.load(self.model(model)).data.config.hidden} units"
        for precision, file in zip(("float32", "int8"), self.rounded(model), strict=True):
            ours = partial(self.seconds, RNNCLI, "per-line", ["-m", file])
            nats = loss(file, self.test)
            self.peer_row(f"rnncli, {units}, {precision}", file, nats, ours, characters)
        peer = OnnxPeer(self.model(model), self.scratch)
        self.peer_row(
            f"ONNX Runtime, {units}, int8",
            peer.path,
            peer.loss(self.test.read_text()),
            lambda count: peer.seconds_to_score(self.lines(count)),
            characters,
        )

    def kenlm(self, name):
        def seconds(model, characters):
            return kenlm_peer.seconds_to_score(model, self.lines(characters), self.scratch)

        train, test = (
            kenlm_peer.write(kenlm_peer.blocks(path.read_text()), self.scratch / path.name)
            for path in (self.train, self.test)
        )
        for order in KENLM_ORDERS:
            arpa = kenlm_peer.estimate(train, order)
            for layout in kenlm_peer.LAYOUTS:
                model = kenlm_peer.binary(arpa, layout)
                nats, theirs = kenlm_peer.score(model, test).loss, partial(seconds, model)
                self.peer_row(
                    f"KenLM, {order}-gram, {layout}", model, nats, theirs, KENLM_CHARACTERS
                )


def kept_in_both(model, test):
    """The share of the lines that a filter keeps in float32 which it also keeps in int8."""
    command = [*RNNCLI, "eval", test, "-m", model, "--keep-best", "30%", "--precision"]
    exact, rounded = (Counter(finish([*command, p]).splitlines()) for p in ("float32", "int8"))
    return (exact & rounded).total() / exact.total()


# Each table's columns, and the method that makes each of its rows.
TABLES = {
    ("Characters a second", "Precision", "Now", "Last release", "Ratio", "Target"): dict.fromkeys(
        RACES, Bench.against_release
    ),
    (
        *("Model", "In float32", "From `train`", "From `export`", "Test loss"),
        *("Rise with the 4-bit table", "Rise in int8", "Lines kept in both precisions"),
    ): dict.fromkeys(ROUNDED, Bench.rounding),
    ("Model of `shakespeare`", "File", "Test loss", "MB a second, line by line"): {
        **dict.fromkeys(SIZES, Bench.beside_onnx),
        "kenlm": Bench.kenlm,
    },
}


def read_settings():
    names = [name for rows in TABLES.values() for name in rows]
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("corpora", type=Path)
    add("rows", nargs="*", default=names, help=f"any of: {', '.join(names)}")
    add("--release", type=Path, help="the last release's command, which `make release` installs")
    add("--models", type=Path, default=quality.MODELS, help="the folder that keeps the models")
    add("--rounds", type=int, default=3, help="how many times each speed is measured")
    add("--work", type=float, default=1, help="what the amount of timed text is multiplied by")
    settings = parser.parse_intermixed_args()
    for name in set(settings.rows) - set(names):
        parser.error(f"There is no row {name}. There are: {', '.join(names)}.")
    if RACES.keys() & settings.rows and not settings.release:
        parser.error("The rows that compare with the last release need --release.")
    return settings


def main():
    settings = read_settings()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:THREADS])
    os.environ["RNNCLI_BACKEND"] = "c"  # so that a missing kernel is an error
    fastest = library.load(library.installed_path())[-1].instruction_set
    print(f"{machine()}; rnncli's kernel {fastest}")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(settings, Path(folder))
        for columns, rows in TABLES.items():
            if chosen := [name for name in rows if name in settings.rows]:
                header(*columns)
            for name in chosen:
                rows[name](bench, name)


if __name__ == "__main__":
    main()
