"""The constraint for --pattern: the new text must match a regular expression."""

import copy
import heapq
import importlib
import math
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from rnncli import limits
from rnncli.errors import RnncliError, UsageError
from rnncli.formats.cleanup import universal_newlines, valid_text
from rnncli.model_data import ModelData
from rnncli.nn.functional import Array
from rnncli.sampling.constraints import Constraint
from rnncli.text.tokenizers import LINE_END

parser: Any = importlib.import_module("re._parser")
compiler: Any = importlib.import_module("re._compiler")

ACCEPT = 0  # the node that a whole match ends at
ONE_CHARACTER = ("LITERAL", "NOT_LITERAL", "ANY", "IN")
UNSUPPORTED = {
    "GROUPREF": r"a backreference, such as \1",
    "GROUPREF_EXISTS": "a conditional group",
    "ASSERT": "a lookahead or a lookbehind",
    "ASSERT_NOT": "a lookahead or a lookbehind",
    "FAILURE": "a lookahead or a lookbehind",
    "ATOMIC_GROUP": "an atomic group",
    "POSSESSIVE_REPEAT": "a possessive repeat, such as *+",
    "AT": r"\b, \B, or an anchor away from the ends of the pattern",
}


class Node(NamedTuple):
    """A node reads one of its `tokens` and goes on to `next`. With no tokens, it reads nothing."""

    tokens: Array | None  # ids
    next: list[int]


class Automaton:
    """A nondeterministic automaton, built by Thompson's construction.

    A state of a match is the set of nodes that the text so far could have reached. States are
    worked out only as they are needed, since some short patterns have millions.
    """

    def __init__(self, pattern: str, characters: dict[str, int]) -> None:
        """`characters` gives the id of each character that a match may hold."""
        self._characters, self._alphabet = characters, "".join(characters)
        self._matching: dict[tuple[str, int], Array] = {}
        self._steps = 0  # of the construction, which the limit applies to
        self.nodes = [Node(None, [])]
        self.literals: set[int] = set()  # the nodes that stand for one fixed character
        self.missing: list[str] = []  # characters that the pattern names but the model lacks
        try:
            with warnings.catch_warnings(action="ignore"):  # of what a later Python may change
                parsed = parser.parse(pattern)
            self.first = self._sequence(parsed, parsed.state.flags, ACCEPT, opens=True, ends=True)
        except (re.error, OverflowError, ValueError) as error:
            raise UsageError(f"--pattern is not a regular expression: {error}.") from None
        except RecursionError:
            raise UsageError("--pattern has too many groups inside one another.") from None

    def closure(self, starts: Iterable[int]) -> frozenset[int]:
        """The nodes that read a token, or accept, and that `starts` reach without reading."""
        seen, waiting = set(starts), list(starts)
        while waiting:
            node = self.nodes[waiting.pop()]
            if node.tokens is None:
                waiting += [n for n in node.next if n not in seen]
                seen.update(node.next)
        return frozenset(n for n in seen if n == ACCEPT or self.nodes[n].tokens is not None)

    def costs_to_accept(self, cost_of: Callable[[Array], float]) -> list[float]:
        """For each node, the cheapest way on to a match, if reading one of some tokens has a cost.

        This is Dijkstra's algorithm, run backwards from the accepting node.
        """
        leads_to: list[list[int]] = [[] for _ in self.nodes]
        for n, node in enumerate(self.nodes):
            if node.tokens is None or len(node.tokens):
                for after in node.next:
                    leads_to[after].append(n)
        costs, heap = [math.inf] * len(self.nodes), [(0.0, ACCEPT)]
        while heap:
            cost, n = heapq.heappop(heap)
            if cost < costs[n]:
                costs[n] = cost
                for before in leads_to[n]:
                    tokens = self.nodes[before].tokens
                    heapq.heappush(
                        heap, (cost + (0 if tokens is None else cost_of(tokens)), before)
                    )
        return costs

    def _sequence(self, items: Any, flags: int, after: int, opens: bool, ends: bool) -> int:
        """Add the nodes that match `items` and then go on to `after`, and give the first one.

        `opens` and `ends` say whether the items stand at the start and the end of the pattern.
        """
        self._count_a_step()
        for n in reversed(range(len(items))):
            at_start, at_end = opens and n == 0, ends and n == len(items) - 1
            after = self._item(items, n, flags, after, at_start, at_end)
        return after

    def _item(self, items: Any, n: int, flags: int, after: int, opens: bool, ends: bool) -> int:
        kind, value = str(items[n][0]), items[n][1]
        if kind == "CATEGORY":  # from Python 3.16, \w is no longer parsed as the set [\w]
            return self._add(self._tokens((parser.IN, [items[n]]), flags), [after])
        if kind in ONE_CHARACTER:
            tokens = self._tokens(items[n], flags)
            if kind == "LITERAL" and not len(tokens):
                self.missing.append(chr(value))
            node = self._add(tokens, [after])
            if kind == "LITERAL":
                self.literals.add(node)
            return node
        if kind == "SUBPATTERN":
            _, added, removed, inner = value
            flags = compiler._combine_flags(flags, added, removed)
            return self._sequence(inner, flags, after, opens, ends)
        if kind == "BRANCH":
            return self._add(None, [self._sequence(b, flags, after, opens, ends) for b in value[1]])
        if kind in ("MAX_REPEAT", "MIN_REPEAT"):  # greedy or not, they match the same texts
            least, most, inner = value
            return self._repeat(least, most, inner, flags, after)
        if kind == "AT" and (
            (opens and "BEGINNING" in str(value)) or (ends and "END" in str(value))
        ):
            return after  # a whole match is anchored there already
        raise UsageError(f"--pattern cannot use {UNSUPPORTED.get(kind, kind)}.")

    def _repeat(self, least: int, most: int, items: Any, flags: int, after: int) -> int:
        first = after
        if most == parser.MAXREPEAT:
            first = self._add(None, [after])
            self.nodes[first].next.append(self._sequence(items, flags, first, False, False))
        else:
            for _ in range(most - least):
                first = self._add(None, [after, self._sequence(items, flags, first, False, False)])
        for _ in range(least):
            first = self._sequence(items, flags, first, False, False)
        return first

    def _tokens(self, item: Any, flags: int) -> Array:
        """The ids of the characters that one item, such as `[a-z]`, matches."""
        key = repr(item), flags
        if key not in self._matching:
            state = parser.State()
            state.flags = flags
            found = compiler.compile(parser.SubPattern(state, [item])).findall(self._alphabet)
            self._matching[key] = np.array([self._characters[c] for c in found], np.intp)
        return self._matching[key]

    def _add(self, tokens: Array | None, after: list[int]) -> int:
        self._count_a_step()
        self.nodes.append(Node(tokens, after))
        return len(self.nodes) - 1

    def _count_a_step(self) -> None:
        self._steps += 1
        if self._steps > limits.PATTERN_PARTS:
            raise UsageError(
                f"--pattern is past the limit of {limits.PATTERN_PARTS:,} parts, once its counts "
                "are written out. Lower the counts, or use * or + with --length."
            )


if TYPE_CHECKING:
    from rnncli.sampling.repeats import NoRepeat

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
        self._automaton = Automaton(
            unicodedata.normalize("NFC", universal_newlines(valid_text(pattern))), characters
        )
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
