"""How much of a text repeats itself. Repeats are easy to predict, so a loss alone favours spam."""

from collections.abc import Sequence

import numpy as np

from rnncli.nn.backend import choose_backend
from rnncli.nn.functional import Array
from rnncli.text.spool import distinct

RUN = 12  # bytes of UTF-8, which is two or three words, or four Chinese characters
NEAR = 2_000  # bytes. Further back, any long text has said most things before


def repeated_shares(texts: Sequence[str]) -> Array:
    """The share of each text's bytes that lie in a RUN which it has also had NEAR before.

    Letter case is ignored, and any white space counts as one space.
    """
    parts = [b" ".join(text.encode().lower().split()) for text in texts]
    x, lengths = np.frombuffer(b"".join(parts), np.uint8), np.fromiter(map(len, parts), int)
    if not len(x):
        return np.zeros(len(texts))
    edges, places = np.append(0, lengths.cumsum()), np.arange(len(x))
    (previous,) = choose_backend("lstm").cache_link(
        x.astype(np.int32), distinct([edges]), places, (RUN,)
    )
    ends = np.flatnonzero(previous >= 0)  # of the runs that have come before
    ends = ends[ends - previous[ends] <= NEAR]
    owners = edges.searchsorted(ends, side="right") - 1
    new_bytes = np.minimum(RUN, np.diff(ends, prepend=-RUN))  # that the run before has not covered
    shares: Array = np.bincount(owners, new_bytes, len(texts)) / np.maximum(1, lengths)
    return shares
