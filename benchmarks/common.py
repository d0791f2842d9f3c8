"""What the benchmarks share: running the command, and naming the machine."""

import json
import os
import platform
import re
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_info

THREADS = 2
DEBIAN = Path(__file__).parent.parent / "build/debian"
RNNCLI = [str(Path(sys.executable).with_name("rnncli"))]


class Finished(NamedTuple):
    records: list[dict]
    seconds: float
    megabytes: float  # the process's peak memory


def run(*arguments, launcher=(), stdin=None, as_json=True, program=RNNCLI) -> Finished:
    """Run rnncli with --json. Without `as_json`, its output is thrown away."""
    began = time.perf_counter()
    command = [*launcher, *program, *map(str, arguments), *(["--json"] if as_json else [])]
    stdout = subprocess.PIPE if as_json else subprocess.DEVNULL
    with subprocess.Popen(command, stdin=stdin, stdout=stdout, text=True) as process:
        records = [json.loads(line) for line in process.stdout or []]
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {' '.join(command)}")
    return Finished(records, time.perf_counter() - began, usage.ru_maxrss / 1024)


def machine() -> str:
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    blas = next(library for library in threadpool_info() if library["user_api"] == "blas")
    return (
        f"{cpu[1] if cpu else platform.machine()}, {THREADS} threads; NumPy {np.__version__}, "
        f"{blas['internal_api']} kernel {blas.get('architecture')}"
    )


def row(*cells) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*names) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))


def ratio(ours, theirs) -> str:
    """The median of the rounds' ratios, and their range."""
    ratios = [a / b for a, b in zip(ours, theirs, strict=True)]
    return f"{median(ratios):.2f}× ({min(ratios):.2f}–{max(ratios):.2f})"


def debian(package):
    """The folder in which a Debian package is unpacked. It is fetched if it is missing."""
    if not (DEBIAN / package).exists():
        DEBIAN.mkdir(parents=True, exist_ok=True)
        subprocess.run(["apt-get", "download", package], cwd=DEBIAN, check=True, stdout=sys.stderr)
        subprocess.run(
            ["dpkg-deb", "-x", max(DEBIAN.glob(f"{package}_*.deb")), DEBIAN / package], check=True
        )
    return DEBIAN / package
