"""What the commands do, as plain functions. Nothing here prints, exits or handles a signal."""

from rnncli.api.model import Model, load
from rnncli.api.training import build_vocab, is_first_rank, train

__all__ = ["Model", "build_vocab", "is_first_rank", "load", "train"]
