"""How results look on a terminal, in a plot and on a page.

Rich is slow to import, and a pipe never needs it. So `display.tables` and its like load late.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rnncli.display import (
        dashboard,
        labels,
        notebook,
        report,
        score_tables,
        style,
        tables,
        unrolled,
    )

    __all__ = [
        "dashboard",
        "labels",
        "notebook",
        "report",
        "score_tables",
        "style",
        "tables",
        "unrolled",
    ]


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    return importlib.import_module(f"{__name__}.{name}")
