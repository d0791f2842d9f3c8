"""The processes that train one model together: one alone, or MPI's ranks."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import numpy as np

from rnncli.errors import RnncliError, import_extra
from rnncli.nn.functional import Array
from rnncli.nn.threads import default_threads

T = TypeVar("T")


class Ranks:
    """One process, which has nobody to agree with."""

    rank, size = 0, 1

    def threads(self) -> int:
        return default_threads()

    def add_up(self, arrays: list[Array]) -> None:
        """Replace each array with its sum over all ranks."""

    def first(self, value: T) -> T:
        """Rank 0's value."""
        return value

    @contextmanager
    def together(self) -> Iterator[None]:
        """An error on any rank inside this block is raised on all of them."""
        yield


class MPIRanks(Ranks):
    """Each exchange opens with a roll call. A rank that has failed answers the next one
    with its error, so that no other rank is left waiting for it."""

    def __init__(self) -> None:
        self._mpi = import_extra("mpi4py.MPI", "mpi")
        self._world = self._mpi.COMM_WORLD
        self.rank, self.size = self._world.rank, self._world.size
        self._neighbours = self._world.Split_type(self._mpi.COMM_TYPE_SHARED).size
        self._told = False

    def threads(self) -> int:
        return max(1, min(default_threads(), (os.cpu_count() or 1) // int(self._neighbours)))

    def _roll_call(self, value: Any = None, error: BaseException | None = None) -> Any:
        answers = self._world.allgather((value, error))
        for _, failure in answers:
            if failure:
                self._told = True
                raise failure
        return answers[0][0]

    def add_up(self, arrays: list[Array]) -> None:
        flat = np.concatenate([A.ravel() for A in arrays], dtype=np.float32)
        self._roll_call()
        self._world.Allreduce(self._mpi.IN_PLACE, flat)
        ends = np.cumsum([A.size for A in arrays])
        for A, part in zip(arrays, np.split(flat, ends[:-1]), strict=True):
            A[...] = part.reshape(A.shape)

    def first(self, value: T) -> T:
        result: T = self._roll_call(value)
        return result

    @contextmanager
    def together(self) -> Iterator[None]:
        self._told = False
        try:
            yield
        except (RnncliError, KeyboardInterrupt, SystemExit) as error:  # the last two by a signal
            if self._told:
                raise
            self._roll_call(error=error)
        except Exception as error:  # which might not survive being sent
            self._roll_call(error=RnncliError(f"Rank {self.rank} failed: {error!r}"))
        self._roll_call()


@cache
def join(mpi: bool, /) -> Ranks:
    """Cached, since ranks must all join at once: one that joined again alone would hang."""
    return MPIRanks() if mpi else Ranks()
