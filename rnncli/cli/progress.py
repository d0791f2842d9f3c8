"""Showing events on stderr. A display that fails never ends the work."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from rnncli.api import Model
from rnncli.display.log import Log
from rnncli.errors import RnncliError
from rnncli.model_data import ModelData
from rnncli.training.events import Event


def preview(model: ModelData, length: int = 100) -> str:
    """A sample, or a few lines from a line model. It draws nothing from training's randomness."""
    samples = Model(model).samples(length=length, count=5 if model.lines else 1)
    return "\n".join(sample.text for sample in samples)


@contextmanager
def shown(quiet: bool = False, plain: bool = False) -> Iterator[Callable[[Event], None]]:
    display: Any = Log(sys.stderr)
    if sys.stderr.isatty() and not (quiet or plain):
        from rnncli.display.dashboard import Dashboard

        display = Dashboard(sys.stderr, preview)

    def show(event: Event) -> None:
        if not quiet:
            with suppress(OSError, RnncliError):
                display.show(event)

    try:
        yield show
    finally:
        with suppress(OSError):
            display.close()
