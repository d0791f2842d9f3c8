"""One measurement for speed.py, in a process of its own: timed.py JOB FILE OPTIONS

It uses only the public API, so the last release's Python can run it too. It prints a JSON object.
"""

import json
import re
import sys
import time
from contextlib import suppress
from pathlib import Path

import rnncli
from rnncli.errors import Interrupted

WARM_UP = 10  # steps


def training(file, timed_steps, **options):
    """The first steps of a run, without any validation between them."""
    starts, seconds, latest = [], [], time.perf_counter()

    def note(event):
        nonlocal latest
        kind, now = type(event).__name__, time.perf_counter()
        if kind == "Start":
            starts.append(event)
        elif kind == "Step":
            seconds.append(now - latest)
        latest = now

    with suppress(Interrupted):
        enough = WARM_UP + timed_steps
        rnncli.train(file, on_event=note, stop=lambda: len(seconds) >= enough, **options)
    plan, config, timed = starts[0].plan, starts[0].model.config, seconds[WARM_UP:]
    settings = {name: getattr(plan, name) for name in ("steps", "batch_size", "window", "dropout")}
    settings |= {name: getattr(config, name) for name in ("cell", "hidden", "embedding", "ngrams")}
    speed = len(timed) * plan.step_tokens / sum(timed)
    return {"speed": speed, "settings": settings, "shapes": config.shapes}


def reading(file):
    """Building a vocabulary reads a file as training does, and adds only a quick count."""
    began = time.perf_counter()
    vocabulary = rnncli.build_vocab(file, field="text")
    return {"speed": int(vocabulary.counts.sum()) / (time.perf_counter() - began)}


def main(job, file, options):
    result = {"training": training, "reading": reading}[job](file, **json.loads(options))
    # getrusage would give the parent's peak, where that is higher.
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    print(json.dumps(result | {"megabytes": int(peak[1]) / 1024}))


if __name__ == "__main__":
    main(*sys.argv[1:])
