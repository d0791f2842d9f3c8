"""Finding the likeliest sequence of tags that is valid in a tagging scheme."""

from collections.abc import Sequence

import numpy as np

from rnncli.nn.functional import Array
from rnncli.text.schemes import CONTINUES, LEAVES_OPEN, Role, Scheme, parse


class Transitions:
    """Which of K tags may follow which, without a table of all K × K pairs.

    A tag that `may_start` can open the line, or follow any tag that `may_end`. Otherwise it must
    follow one of its few `predecessors`, which are the tags that leave a span of its type open.
    """

    def __init__(self, labels: Sequence[str], scheme: Scheme) -> None:
        tags, K = [parse(label) for label in labels], len(labels)
        leaving_open: dict[str, list[int]] = {}
        for k, tag in enumerate(tags):
            if tag.role in LEAVES_OPEN:
                leaving_open.setdefault(tag.type, []).append(k)

        # A model that has an I tag without its B tag learnt IOB1, where an I tag opens a span.
        begun = {tag.type for tag in tags if tag.role == Role.BEGIN}
        iob1 = not scheme.marks_ends and not begun.issuperset(leaving_open)
        self.may_start = np.array([iob1 or tag.role not in CONTINUES for tag in tags])
        self.may_end = np.array([not scheme.marks_ends or t.role not in LEAVES_OPEN for t in tags])

        width = max(map(len, leaving_open.values()), default=1)
        self.predecessors = np.full((K, width), K)  # K stands for no tag
        for k, tag in enumerate(tags):
            if tag.role in CONTINUES:
                before = leaving_open.get(tag.type, [])
                self.predecessors[k, : len(before)] = before

    def allow(self, path: Array) -> bool:
        """Whether the tags with these indices are a valid sequence."""
        before, after = path[:-1], path[1:]
        starts = self.may_end[before] & self.may_start[after]
        continues = (self.predecessors[after] == before[:, None]).any(axis=1)
        ends_fit = self.may_start[path[0]] and self.may_end[path[-1]]
        return bool(ends_fit and (starts | continues).all())


def viterbi(log_p: Array, transitions: Transitions) -> list[int]:
    """The valid sequence with the highest Σ_t log ŷ<t>, in time linear in the size of log ŷ.

    A model may lack the tags for any valid sequence of this length. Then each token gets its
    likeliest tag.
    """
    greedy = log_p.argmax(axis=1)
    if transitions.allow(greedy):
        return list(greedy.tolist())

    (T, K), ends = log_p.shape, np.where(transitions.may_end, 0, -np.inf)
    best = np.full(K + 1, -np.inf)  # of the sequences that end in each tag, and in no tag
    best[:K] = np.where(transitions.may_start, log_p[0], -np.inf)
    options = np.column_stack([transitions.predecessors, np.full(K, K)])
    came_from, rows = np.empty((T, K), np.int32), np.arange(K)
    for t in range(1, T):
        ended = best[:K] + ends
        if ended.max() > -np.inf:  # every tag that starts afresh follows the same, best ending
            options[transitions.may_start, -1] = ended.argmax()
        else:
            options[:, -1] = K
        came_from[t] = options[rows, best[options].argmax(axis=1)]
        best[:K] = best[came_from[t]] + log_p[t]

    ended = best[:K] + ends
    if not ended.max() > -np.inf:
        return list(greedy.tolist())
    path = [int(ended.argmax())]
    for t in range(T - 1, 0, -1):
        path.append(int(came_from[t, path[-1]]))
    return path[::-1]
