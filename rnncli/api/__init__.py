"""The Python interface. The names that `rnncli` itself exports are public."""

from rnncli.api.functions import build_vocab, compare, train
from rnncli.api.model import Model, load

__all__ = ["Model", "build_vocab", "compare", "load", "train"]
