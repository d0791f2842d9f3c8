"""The Python interface. The names that `rnncli` itself exports are public."""

from rnncli.api.comparing import compare
from rnncli.api.model import Model, load
from rnncli.api.training import build_vocab, train

__all__ = ["Model", "build_vocab", "compare", "load", "train"]
