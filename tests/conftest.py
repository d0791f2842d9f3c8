import io
import signal
import subprocess
import sys
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

import rnncli
from rnncli.cli import run, signals

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "samples"
COMMAND = [sys.executable, "-m", "rnncli"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def process(*arguments, **more):
    """The command in a process of its own, for pipes, signals and locales. Slow."""
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, timeout=300, **more
    )


@cache
def tiny(sample, **options):
    """A small model of a file in samples/, trained once for all tests."""
    options = {"hidden": 16, "steps": 40, "threads": 1} | options
    return rnncli.train(SAMPLES / sample, **options)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli(capfd, monkeypatch):
    """Run the command in this process: cli("eval", "--json", stdin="…") has code, out and err."""

    def invoke(*arguments, stdin=b""):
        data = stdin.encode() if isinstance(stdin, str) else stdin
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        handlers = {number: signal.getsignal(number) for number in signals.NUMBERS}
        capfd.readouterr()
        try:
            code = run(list(map(str, arguments)))
        except SystemExit as stop:
            code = stop.code
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
        out, err = capfd.readouterr()
        return SimpleNamespace(code=code, out=out, err=err)

    return invoke
