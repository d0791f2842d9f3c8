"""Drafts that move through the network together, a token at a time."""

from collections.abc import Sequence

import numpy as np

from rnncli.inference.drafts import Draft, Rules
from rnncli.nn.arrays import Array, log_softmax
from rnncli.nn.network import Batch
from rnncli.text.tokenizer import LINE_END

SEED_WINDOW = 1_024


class Writers:
    """Sampling, beam search and templates differ only in the tokens they choose here."""

    def __init__(self, rules: Rules) -> None:
        self.rules, self._network = rules, rules.model.network()
        x = np.append(LINE_END, rules.vocabulary.encode(rules.tokens))[:, None]
        fresh = (x == LINE_END) & rules.model.lines
        state = self._network.initial_state(1)
        for t in range(0, len(x) - 1, SEED_WINDOW):  # all of the seed but its last token
            part = slice(t, min(t + SEED_WINDOW, len(x) - 1))
            _, state, _ = self._network.forward(Batch(x[part], x[part], fresh[part]), state)
        self._after_seed = x[-1], state
        self._width = 0

    def begin(self, count: int) -> list[Draft]:
        """Start again from the seed, with that many drafts."""
        self._x, self._state = (array.repeat(count, axis=-1) for array in self._after_seed)
        self.drafts = [Draft(self.rules) for _ in range(count)]
        return self.drafts

    def next_log_p(self) -> Array:
        """(B, V): log ŷ for each draft, with -∞ for what its rules forbid."""
        if self._width != len(self.drafts):
            self._width, self._step = len(self.drafts), self._network.stepper(len(self.drafts))
        if self.rules.model.lines and LINE_END in self._x:
            self._state[..., self._x == LINE_END] = self._network.initial_state(1)
        logits, self._state = self._step(self._x, self._state)
        log_p = log_softmax(logits)
        for draft, row in zip(self.drafts, log_p, strict=True):
            draft.restrict(row)
        return log_p

    def go_on(self, chosen: Sequence[tuple[int, int, Draft]]) -> None:
        """Keep the unfinished of these (row it came from, its new token, draft)."""
        chosen = [choice for choice in chosen if not choice[2].stop_reason]
        rows = [row for row, _, _ in chosen]
        if rows != list(range(len(self.drafts))):
            self._state = self._state.take(rows, axis=2)
        self._x = np.array([token for _, token, _ in chosen], np.intp)
        self.drafts = [draft for _, _, draft in chosen]
