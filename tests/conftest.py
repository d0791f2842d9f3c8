import io
import signal
import sys
from types import SimpleNamespace

import pytest
from hypothesis import settings

from rnncli.cli import run, signals

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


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
