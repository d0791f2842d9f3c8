"""BIO tags: the likeliest valid sequence, and the entities that it marks."""

from collections.abc import Sequence

import numpy as np

from rnncli.nn.arrays import Array


def is_bio(labels: Sequence[str]) -> bool:
    return all(label == "O" or label.startswith(("B-", "I-")) for label in labels)


def barriers(labels: Sequence[str]) -> Array:
    """(previous, next): -∞ where I-X would follow anything but B-X or I-X. Last row: the start."""
    valid = [[not b.startswith("I-") or a[1:] == b[1:] for b in labels] for a in (*labels, "O")]
    return np.where(valid, 0, -np.inf)


def viterbi(log_p: Array, barrier: Array) -> list[int]:
    """The sequence with the highest Σ_t log ŷ<t> that crosses no barrier."""
    best, came_from = log_p[0] + barrier[-1], []
    for row in log_p[1:]:
        options = best[:, None] + barrier[:-1]
        came_from.append(options.argmax(axis=0))
        best = options.max(axis=0) + row
    path = [int(best.argmax())]
    for choices in reversed(came_from):
        path.append(int(choices[path[-1]]))
    return path[::-1]


def spans(tags: Sequence[str]) -> list[tuple[str, int, int]]:
    """(type, first token, one past the last). A stray I- opens one, as in seqeval."""
    found: list[tuple[str, int, int]] = []
    for t, tag in enumerate(tags):
        if tag.startswith("I-") and found and found[-1][::2] == (tag[2:], t):
            found[-1] = (tag[2:], found[-1][1], t + 1)
        elif tag.startswith(("B-", "I-")):
            found.append((tag[2:], t, t + 1))
    return found
