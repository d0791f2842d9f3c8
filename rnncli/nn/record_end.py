"""Where a record ends: a logistic regression that is asked at each line end.

    P(the record ends here) = σ(w · [a<t>; the line's number, one-hot])

a<t> is the state that predicts the line end. The network itself sees no difference between a line
end that closes a record and any other, so this has no part in a score.
"""

import numpy as np

from rnncli.nn.functional import Array, sigmoid

LINES = 64  # numbers that have a weight of their own. Later lines share the last
NEWTON_STEPS = 10
STATE_PENALTY, LINE_PENALTY = 10.0, 0.01  # on the squares of the weights


def inputs(a: Array, line: Array) -> Array:
    """(n, H + LINES), from the states, (n, H), and the lines' numbers from 0, (n,)."""
    return np.concatenate([a, np.eye(LINES)[np.minimum(line, LINES - 1)]], axis=1)


def probability(w: Array, a: Array, line: int) -> float:
    """The probability that the record ends with this line. a is (H,)."""
    return float(sigmoid(inputs(a[None], np.array([line])) @ w)[0])


def fit(a: Array, line: Array, ends: Array) -> Array:
    """The weights w that best predict `ends`, (n,), by Newton's method."""
    X = inputs(a, line)
    penalty = np.repeat([STATE_PENALTY, LINE_PENALTY], [a.shape[1], LINES])
    w = np.zeros(len(penalty))
    for _ in range(NEWTON_STEPS):
        p = sigmoid(X @ w)
        hessian = X.T * (p * (1 - p)) @ X + np.diag(penalty)
        w -= np.linalg.solve(hessian, X.T @ (p - ends) + penalty * w)
    return w.astype(np.float32)
