"""Drafts that move through the network together, a token at a time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rnncli.inference.drafts import Draft
from rnncli.inference.predictor import Predictor
from rnncli.inference.rules import Rules
from rnncli.nn.functional import Array, log_softmax
from rnncli.text.tokenizers import LINE_END

LONGEST_PIECE = 16  # characters, in SentencePiece


class Choice(NamedTuple):
    row: int  # of the draft that it goes on from
    token: int
    draft: Draft  # with the token added
    state: Array | None = None  # to read the token from, in place of the row's


class Completion(NamedTuple):
    """A subword that could stand in place of the seed's last few, and go on from them."""

    token: int
    replaces: int
    log_odds: float  # against the subwords that it replaces
    state: Array  # before those


class Writers:
    """Sampling, beam search and templates differ only in the tokens they choose here.

    A seed such as `the kin` may end inside a subword. So the first token is chosen among
    the whole vocabulary and, in further columns, the completions such as ` king`.
    """

    def __init__(self, rules: Rules) -> None:
        self.rules, self._predictor = rules, Predictor(rules.model)
        self._blank = Draft(rules)
        x = np.append(LINE_END, rules.vocabulary.encode(rules.tokens))
        settled = len(rules.tokens) - self._open_ended()
        state = self._predictor.read(x[:settled], self._predictor.initial_state(1))
        self._completions: list[Completion] = []
        for t in range(settled, len(rules.tokens)):
            log_p, state = self._predictor.step(x[t : t + 1], state)
            self._add_completions(len(rules.tokens) - t, x[t + 1], log_p[0], state)
        self._after_seed = x[-1:], state

    def _open_ended(self) -> int:
        """How many of the seed's last tokens could be part of a longer one."""
        if not self.rules.subwords or self.rules.slots:
            return 0
        last = self.rules.tokens[-LONGEST_PIECE:]
        closed = [n for n, t in enumerate(last, 1) if t == "\n" or t.startswith("<0x")]
        return len(last) - max(closed, default=0)

    def _add_completions(self, replaces: int, typed: int, log_p: Array, state: Array) -> None:
        """Note what could replace the seed from token `typed` on, and count that token's cost."""
        cost, draft = -float(log_p[typed]), self._blank.fork()
        draft.take_back(replaces)
        draft.restrict(log_p)
        tokens = np.flatnonzero(log_p > -np.inf).tolist()
        found = self._completions + [Completion(k, replaces, log_p[k], state) for k in tokens]
        self._completions = [c._replace(log_odds=c.log_odds + cost) for c in found]

    def begin(self, count: int) -> list[Draft]:
        """Start again from the seed, with that many drafts."""
        x, state = self._after_seed
        self._x, self._state = x.repeat(count), self._predictor.select(state, [0] * count)
        self.drafts = [self._blank.fork() for _ in range(count)]
        return self.drafts

    def next_log_p(self) -> Array:
        """log ŷ, a row for each draft, with -∞ for what its rules forbid."""
        log_p, self._state = self._predictor.step(self._x, self._state)
        if self._completions and not self.drafts[0].written:
            odds = np.tile([c.log_odds for c in self._completions], (len(log_p), 1))
            log_p = log_softmax(np.concatenate([log_p, odds], axis=1))
        for draft, row in zip(self.drafts, log_p[:, : len(self.rules.vocabulary)], strict=True):
            draft.restrict(row)
        return log_p

    def completion(self, column: int) -> str:
        """The text that a completion's column adds to the seed."""
        draft = self._blank.fork()
        completion = self._completions[column - len(self.rules.vocabulary)]
        draft.take_back(completion.replaces)
        return draft.spell(completion.token)

    def choose(self, log_p: Array, row: int, column: int, fork: bool = False) -> Choice:
        """Add a column's token to a row's draft, or to a copy of it."""
        draft = self.drafts[row].fork() if fork else self.drafts[row]
        token, state, V = column, None, len(self.rules.vocabulary)
        if column >= V:
            token, replaces, _, state = self._completions[column - V]
            draft.take_back(replaces)
        draft.extend(token, log_p.item(row, column))
        return Choice(row, token, draft, state)

    def go_on(self, choices: Sequence[Choice]) -> None:
        """The unfinished of these become the drafts."""
        choices = [choice for choice in choices if not choice.draft.stop_reason]
        rows = [choice.row for choice in choices]
        if rows != list(range(len(self.drafts))):
            self._state = self._state.take(rows, axis=1)
        for n, choice in enumerate(choices):
            if choice.state is not None:
                self._state[:, n : n + 1] = choice.state
        self._x = np.array([choice.token for choice in choices], np.intp)
        self.drafts = [choice.draft for choice in choices]
