"""The recurrent cells. Each is one time step, forward and back; `bptt` unrolls it."""

from rnncli.nn.cells.cell import Cell
from rnncli.nn.cells.elman import Elman
from rnncli.nn.cells.gru import GRU
from rnncli.nn.cells.jordan import Jordan
from rnncli.nn.cells.lstm import LSTM

CELLS: dict[str, type[Cell]] = {"lstm": LSTM, "gru": GRU, "elman": Elman, "jordan": Jordan}

__all__ = ["CELLS", "Cell"]
