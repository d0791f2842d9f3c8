"""Train a recurrent language model on any text, then write, score and explain text with it.

model = rnncli.train("corpus.txt", epochs=3)
model.sample(seed="韓", length=50)
"""

import importlib
from typing import TYPE_CHECKING, Any

from rnncli.errors import RnncliError, RnncliWarning

if TYPE_CHECKING:
    from rnncli.api import Model, build_vocab, compare, load, train

__version__ = "0.4.0"
__all__ = ["Model", "RnncliError", "RnncliWarning", "build_vocab", "compare", "load", "train"]


def __getattr__(name: str) -> Any:
    """NumPy loads on first use, so that the command can catch a Ctrl-C while it does."""
    if name not in __all__:
        raise AttributeError(f"module 'rnncli' has no attribute {name!r}")
    return getattr(importlib.import_module("rnncli.api"), name)


def __dir__() -> list[str]:
    """List the public names, including those that have not been loaded yet."""
    return [*__all__, *(name for name in globals() if name.startswith("__"))]
