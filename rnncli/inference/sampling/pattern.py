"""The constraint for --pattern: the new text must match a regular expression."""

import copy
import math
import unicodedata
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from rnncli.errors import RnncliError
from rnncli.inference.sampling.automaton import ACCEPT, Automaton
from rnncli.inference.sampling.constraints import Constraint
from rnncli.model_data import ModelData
from rnncli.nn.functional import Array
from rnncli.reading.cleanup import typed
from rnncli.text.tokenizers import LINE_END

if TYPE_CHECKING:
    from rnncli.inference.sampling.repeats import NoRepeat

CACHED_STATES = 512

State = frozenset[int]


class Choices(NamedTuple):
    """What each token would lead to, from one state. The arrays are (V,)."""

    distance: Array  # the fewest characters, itself included, that complete a match; or infinity
    outlook: Array  # the log probability of the likeliest way to complete it afterwards


class Matcher:
    """A pattern for one model, and all that is known about how to complete a match.

    The outlook is a rough one, from the characters' frequencies alone. It only steers a search
    towards the texts that can end well, and has no part in their final scores.
    """

    def __init__(self, pattern: str, model: ModelData, length: int) -> None:
        model.require_characters("--pattern")
        vocabulary, self.lines = model.vocabulary, model.lines
        characters = {c: n for c, n in vocabulary.index.items() if not (self.lines and c == "\n")}
        self._automaton = Automaton(unicodedata.normalize("NFC", typed(pattern)), characters)
        self._V = len(vocabulary)
        frequencies = (vocabulary.counts + 1) / (vocabulary.counts + 1).sum()
        self._distances = self._automaton.costs_to_accept(lambda tokens: 1)
        self._costs = self._automaton.costs_to_accept(lambda ids: -math.log(frequencies[ids].sum()))
        self.start = self._automaton.closure([self._automaton.first])
        self.choices = lru_cache(CACHED_STATES)(self._choices)
        self.after = lru_cache(CACHED_STATES)(self._after)
        self._check_satisfiable(length)

    def _choices(self, state: State) -> Choices:
        distance, outlook = np.full(self._V, np.inf), np.full(self._V, -np.inf, np.float32)
        for n in state - {ACCEPT}:
            tokens, (after,) = self._automaton.nodes[n]
            distance[tokens] = np.minimum(distance[tokens], 1 + self._distances[after])
            outlook[tokens] = np.maximum(outlook[tokens], -self._costs[after])
        if ACCEPT in state:  # a line end after a match always ends the text
            distance[LINE_END] = outlook[LINE_END] = 0
        return Choices(distance, outlook)

    def _after(self, state: State, token: int) -> State:
        nodes = [self._automaton.nodes[n] for n in state]
        reached = [
            node.next[0] for node in nodes if node.tokens is not None and token in node.tokens
        ]
        return self._automaton.closure(reached)

    def literal_part(self, state: State) -> State:
        """The state without its classes, such as `\\w`. Ending the match counts as literal."""
        return frozenset(n for n in state if n == ACCEPT or n in self._automaton.literals)

    def can_extend(self, state: State, room: int) -> bool:
        """Whether a longer match can be reached from `state`, within `room` more characters."""
        return any(n != ACCEPT and self._distances[n] <= room for n in state)

    def _check_satisfiable(self, length: int) -> None:
        shortest = self._distances[self._automaton.first]
        if shortest == math.inf:
            missing = "".join(dict.fromkeys(reversed(self._automaton.missing)))[:20]
            cause = f" It lacks {missing!r}." if missing else ""
            if "\n" in missing:
                cause = " A line model's match cannot hold a line end."
            raise RnncliError(f"No text in this model's vocabulary matches --pattern.{cause}")
        if shortest > length:
            raise RnncliError(
                f"The shortest match of --pattern has {shortest:,.0f} characters. "
                f"Raise --length, which is {length:,}."
            )


class Pattern(Constraint):
    """Allows only the tokens after which a match can still be completed in time.

    A line model's text ends with a line end after the match. A stream model's may also end there,
    and it ends by itself at a match that cannot be extended.
    """

    def __init__(self, matcher: Matcher, length: int) -> None:
        self._matcher, self._state, self._room = matcher, matcher.start, length
        self._repeats: NoRepeat | None = None
        self._look_for_the_end()

    def with_repeats(self, repeats: "NoRepeat") -> Self:
        """Return a copy in which only a literal character may make a repeat."""
        forked = copy.copy(self)
        forked._repeats = repeats
        return forked

    def fork(self) -> Self:
        """Return a copy that can advance without affecting this one."""
        return self.with_repeats(self._repeats.fork()) if self._repeats else copy.copy(self)

    def mask(self, log_p: Array) -> None:
        """Forbid each token that leads to no match, or only to one that is too long."""
        log_p[self._matcher.choices(self._state).distance > self._room] = -np.inf
        if self._repeats and (followers := self._repeats.followers()):
            as_literals = self._matcher.choices(self._matcher.literal_part(self._state)).distance
            tokens = np.array(followers)
            log_p[tokens[as_literals[tokens] > self._room]] = -np.inf

    def outlooks(self) -> Array:
        """For each token, a rough log probability that the rest of a match follows it."""
        return self._matcher.choices(self._state).outlook

    def advance(self, token: int, text: str) -> str:
        """Move the match on. The line end that closes it is not written."""
        self.outlook = self.outlooks().item(token)
        if token == LINE_END and ACCEPT in self._state:
            self.stop_reason = "line_end"
            return ""
        if self._repeats:
            if token in self._repeats.followers():
                self._state = self._matcher.literal_part(self._state)
            self._repeats.advance(token, text)
        self._state, self._room = self._matcher.after(self._state, token), self._room - 1
        self._look_for_the_end()
        return text

    def _look_for_the_end(self) -> None:
        self.can_end = ACCEPT in self._state and not self._matcher.lines
        if self.can_end and not self._matcher.can_extend(self._state, self._room):
            self.stop_reason = "length" if len(self._state) > 1 else "stop"
