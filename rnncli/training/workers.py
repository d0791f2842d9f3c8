"""Sharing a batch's rows among threads and ranks, and adding up what they find."""

import numpy as np

from rnncli.nn.config import ModelConfig
from rnncli.nn.functional import Array, Params, accumulate
from rnncli.nn.network import Batch, Network
from rnncli.nn.threads import parallel_map, split
from rnncli.training.ranks import Ranks

LEAST_SHARE = 6_000  # numbers in a worker's z<t>; with less, threads only wait for each other


def count_workers(config: ModelConfig, rows: int, threads: int) -> int:
    """Threads that get rows of their own."""
    return max(1, min(threads, rows // 8, rows * config.shapes["b_a"][0] // LEAST_SHARE))


def count_blas_threads(config: ModelConfig, threads: int, workers: int) -> int:
    """The threads that are left, if the products are large: on small ones they only spin."""
    return max(1, threads // workers) if config.hidden >= 256 else 1


class Workers:
    def __init__(self, config: ModelConfig, count: int, ranks: Ranks) -> None:
        self.config, self.count, self.ranks = config, count, ranks

    def loss(self, params: Params, batch: Batch, state: Array) -> tuple[Array, Params, Array]:
        losses, new_state = np.zeros(batch.y.shape, state.dtype), np.zeros_like(state)
        network = Network(self.config, params)

        def work(rows: slice) -> Params:
            forward = network.forward(batch.rows(rows), state[:, rows])
            loss = network.loss(forward)
            losses[:, rows], new_state[:, rows] = loss.losses, forward.state
            return network.backward(forward, loss)

        mine = split(slice(0, state.shape[1]), self.ranks.size)[self.ranks.rank :][:1]
        results = parallel_map(work, [part for rows in mine for part in split(rows, self.count)])

        # The seam: threads' gradients are added, then ranks'.
        learnt = self.config.learnt
        total = results[0] if results else {name: np.zeros_like(params[name]) for name in learnt}
        for grads in results[1:]:
            accumulate(total, grads)
        total = {name: total[name] for name in learnt}
        self.ranks.add_up([losses, new_state, *total.values()])
        return losses, total, new_state
