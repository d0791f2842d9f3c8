"""Data parallelism: threads and MPI ranks share a batch's rows, and add up their gradients."""

import importlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import numpy as np

from rnncli.errors import RnncliError, import_extra
from rnncli.nn.batch import Batch
from rnncli.nn.functional import Array, Params, accumulate
from rnncli.nn.network import Network
from rnncli.nn.threads import allowed_cpus, default_threads, parallel_map, split

T = TypeVar("T")
ForwardBackward = Callable[[Network, Batch, Array], tuple[Array, Params, Array]]

LEAST_HIDDEN_FOR_BLAS = 256  # on smaller products, BLAS's own threads only spin


class Parallel:
    """The threads of one process. A process is called a rank, and this one is alone."""

    rank, size = 0, 1

    def run(
        self,
        forward_backward: ForwardBackward,
        network: Network,
        batch: Batch,
        state: Array | None,
        threads: int,
    ) -> tuple[Array, Params, Array]:
        """What `forward_backward` gives for the whole batch: the losses, gradients and state.

        Each thread of each rank works on rows of its own. A `state` of None is a<0>.
        """
        B, config = batch.y.shape[1], network.config
        before = network.initial_state(B) if state is None else state
        losses, after = np.zeros(batch.y.shape, before.dtype), np.zeros_like(before)

        def work(rows: slice) -> Params:
            part = forward_backward(network, batch.rows(rows), before[:, rows])
            losses[:, rows], grads, after[:, rows] = part
            return grads

        my_rows = slice(B * self.rank // self.size, B * (self.rank + 1) // self.size)
        workers = network.count_workers(len(batch.y), B // self.size, threads)
        spare = threads // workers if config.hidden >= LEAST_HIDDEN_FOR_BLAS else 1
        with network.limit_blas(spare):
            results = parallel_map(work, split(my_rows, workers))

        # The one place where gradients are added up: first the threads', then the ranks'.
        total: Params = {}
        with np.errstate(all="ignore"):
            for grads in results:
                accumulate(total, grads)
        if not total:  # there are more ranks than rows
            total = {name: np.zeros_like(network.params[name]) for name in config.learnt}
        total = {name: total[name] for name in config.learnt}  # in the same order on every rank
        self.all_reduce([losses, after, *total.values()])
        return losses, total, after

    def default_threads(self) -> int:
        """How many threads this rank uses when --threads is not given."""
        return default_threads()

    def all_reduce(self, arrays: list[Array]) -> None:
        """Replace each array with its sum over all the ranks."""

    def broadcast(self, value: T) -> T:
        """Rank 0's value. All ranks go by its clock and its signals, so they stay in step."""
        return value

    @contextmanager
    def shared_errors(self) -> Iterator[None]:
        """An error on any rank inside this block is raised on all of them."""
        yield


class MPIParallel(Parallel):
    """One of the ranks that mpiexec has started.

    Before each exchange, the ranks tell each other whether they have failed. So no rank is left
    waiting for one that has stopped with an error.
    """

    def __init__(self) -> None:
        import_extra("mpi4py", "mpi")
        try:
            self._mpi: Any = importlib.import_module("mpi4py.MPI")
        except (ImportError, RuntimeError) as error:
            raise RnncliError(
                "mpi4py is installed, but it found no MPI library. "
                "Load your cluster's MPI, or run: pip install mpich"
            ) from error
        self._world = self._mpi.COMM_WORLD
        self.rank, self.size = self._world.rank, self._world.size
        machine = self._world.Split_type(self._mpi.COMM_TYPE_SHARED)
        self._neighbours = machine.allgather(allowed_cpus())
        del self._neighbours[machine.rank]
        self._error_is_shared = False

    def default_threads(self) -> int:
        return default_threads(self._neighbours)

    def all_reduce(self, arrays: list[Array]) -> None:
        flat = np.concatenate([A.ravel() for A in arrays], dtype=np.float32)
        self._exchange()
        self._world.Allreduce(self._mpi.IN_PLACE, flat)
        ends = np.cumsum([A.size for A in arrays])
        for A, part in zip(arrays, np.split(flat, ends[:-1]), strict=True):
            A[...] = part.reshape(A.shape)

    def broadcast(self, value: T) -> T:
        result: T = self._exchange(value)
        return result

    @contextmanager
    def shared_errors(self) -> Iterator[None]:
        self._error_is_shared = False
        try:
            yield
        except (RnncliError, KeyboardInterrupt, SystemExit) as error:  # the last two by a signal
            if self._error_is_shared:
                raise
            self._exchange(error=error)
        except Exception as error:  # which might not survive being sent
            self._exchange(error=RnncliError(f"Rank {self.rank} failed: {error!r}"))
        self._exchange()

    def _exchange(self, value: Any = None, error: BaseException | None = None) -> Any:
        """Send every rank a value or an error. Raise any rank's error, or give rank 0's value."""
        answers = self._world.allgather((value, error))
        for _, failure in answers:
            if failure:
                self._error_is_shared = True
                raise failure
        return answers[0][0]


@cache
def connect(mpi: bool, /) -> Parallel:
    """This process's part in the run. The ranks must all connect at once, so it is done once."""
    return MPIParallel() if mpi else Parallel()
