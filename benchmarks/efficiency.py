"""How well a training step uses the machine: efficiency.py CORPORA

The share of the peak compares the step's matrix products with the fastest large product that BLAS
can do on the same cores. The share under the GIL is all of a one-thread step that is not spent
inside the kernel. NumPy lets the GIL go for part of that time, so it is an upper bound.
"""

import sys
import time
import timeit
from pathlib import Path
from statistics import median
from unittest import mock

import numpy as np
from common import THREADS, header, machine, row
from threadpoolctl import threadpool_limits

import rnncli
from rnncli.nn import backend
from rnncli.nn.kernel import library
from rnncli.training.events import Step

ROUNDS, WARM_UP, T = 3, 3, 32
RUNS = {  # name: corpus, steps and options
    "LSTM": ("shakespeare", 60, {"hidden": 256, "batch_size": 64}),
    "GRU": ("shakespeare", 60, {"hidden": 256, "batch_size": 64, "cell": "gru"}),
    "Elman": ("shakespeare", 150, {"hidden": 256, "batch_size": 64, "cell": "elman"}),
    "Small LSTM": ("shakespeare", 500, {"hidden": 96, "batch_size": 16}),
    "LSTM on `ptb`": ("ptb", 30, {"hidden": 200, "batch_size": 64, "pretokenized": True}),
}


def peak():
    """Multiplications a second."""
    W = np.ones((2048, 2048), np.float32)
    with threadpool_limits(THREADS):
        return 2048**3 / min(timeit.repeat(lambda: W @ W, number=1, repeat=5))


def multiplications(config):
    """For each one-hot token: W_aa and W_ya are each used once forward and twice backward."""
    return 3 * sum(np.prod(config.shapes[name]) for name in ("W_aa", "W_ya"))


def timed_steps(corpus, steps, clock, **options):
    """The model, and how far `clock` moved in that many steps."""
    readings = []

    def on_event(event):
        if isinstance(event, Step):
            readings.append(clock())

    options |= {"window": T, "ngrams": 0, "dropout": 0, "valid_fraction": 0, "on_event": on_event}
    model = rnncli.train(corpus, steps=WARM_UP + steps, **options)
    return model, readings[-1] - readings[WARM_UP - 1]


def share_of_peak(corpus, steps, options):
    best, options = peak(), options | {"precision": "float32"}  # as the peak is
    time.sleep(0.3)  # BLAS's threads spin for a while after their work
    model, seconds = timed_steps(corpus, steps, time.perf_counter, threads=THREADS, **options)
    return steps * options["batch_size"] * T * multiplications(model.data.config) / seconds / best


def share_under_gil(corpus, steps, options, precision):
    options = options | {"precision": precision}
    c, inside = library.load(library.installed_path())[-1], 0.0

    def timed(function):
        def call(*arguments):
            nonlocal inside
            began = time.perf_counter()
            result = function(*arguments)
            inside += time.perf_counter() - began
            return result

        return call

    def clock():
        return np.array([inside, time.perf_counter()])

    for name in library.SIGNATURES:
        setattr(c, name, timed(getattr(c, name)))
    with mock.patch.object(backend, "installed_kernel", lambda: c):
        _, (in_kernel, seconds) = timed_steps(corpus, steps, clock, threads=1, **options)
    return 1 - in_kernel / seconds


def main(corpora):
    print(f"{machine()}; BLAS peaks at {2 * peak() / 1e9:.0f} GFLOP/s")
    header("Training", "Share of the peak", "Share under the GIL", "Under the GIL in bfloat16")
    for name, (folder, steps, options) in RUNS.items():
        run = Path(corpora, folder, "train.txt"), steps, options
        of_peak = "–"  # a sampled softmax does a different amount of work in each step
        if folder != "ptb":
            of_peak = f"{median(share_of_peak(*run) for _ in range(ROUNDS)):.0%}"
        shares = (
            median(share_under_gil(*run, precision) for _ in range(ROUNDS))
            for precision in ("float32", "bfloat16")
        )
        row(name, of_peak, *(f"{share:.1%}" for share in shares))


if __name__ == "__main__":
    main(*sys.argv[1:])
