"""A sample in the making: its text so far, and what may come next in it."""

import copy
from collections.abc import Sequence

import numpy as np

from rnncli.inference.rules import Rules
from rnncli.inference.template import Slot
from rnncli.nn.functional import Array
from rnncli.text.read import clean
from rnncli.text.subwords import ByteDetokenizer
from rnncli.text.tokenizers import LINE_END, UNK


class Repeats:
    """The N-grams so far, for --no-repeat N."""

    def __init__(self, N: int, ids: Sequence[int]) -> None:
        self._context = N - 1
        self._recent: tuple[int, ...] = ()  # the last N - 1 ids
        self._followers: dict[tuple[int, ...], tuple[int, ...]] = {}  # of each such run
        for index in ids:
            self.add(index)

    def __copy__(self) -> "Repeats":
        twin = Repeats(self._context + 1, ())
        twin._recent, twin._followers = self._recent, self._followers.copy()
        return twin

    @property
    def barred(self) -> list[int]:
        """The tokens that would complete an N-gram for the second time."""
        return list(self._followers.get(self._recent, ()))

    def add(self, index: int) -> None:
        if len(self._recent) == self._context:
            self._followers[self._recent] = (*self.barred, index)
            self._recent = (*self._recent, index)[1:]
        else:
            self._recent = (*self._recent, index)


class Draft:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.text = ""  # new text that has not been taken yet
        self.written = 0  # new tokens
        self.log_prob = 0.0
        self.stop_reason = None if rules.length else "length"
        self._writer = rules.vocabulary.tokenizer.detokenizer()
        self._writer.follow(rules.tokens, clean(rules.seed))
        self._repeats = self._repeats_in(rules.tokens)
        self._owed = ""  # the end of the seed, if the next token must open with it

    def _repeats_in(self, tokens: Sequence[str]) -> Repeats | None:
        N = self.rules.options.no_repeat
        return Repeats(N, self.rules.vocabulary.encode(tokens).tolist()) if N else None

    def fork(self) -> "Draft":
        twin = copy.copy(self)
        twin._writer, twin._repeats = copy.copy(self._writer), copy.copy(self._repeats)
        return twin

    def take_back(self, count: int) -> None:
        """Undo the seed's last subwords, so that ` k` and `in` can become ` king`."""
        tokens = self.rules.tokens
        self._owed = "".join(map(self.rules.vocabulary.tokenizer.shown, tokens[-count:]))
        self._repeats = self._repeats_in(tokens[:-count])

    @property
    def slot(self) -> Slot | None:
        return self.rules.slots[self.written] if self.rules.slots else None

    def restrict(self, log_p: Array) -> None:
        """Set to -∞ the log probability of each token that may not come next."""
        rules, slot = self.rules, self.slot
        if slot and slot.token:
            log_p[np.arange(len(log_p)) != rules.vocabulary.index.get(slot.token, UNK)] = -np.inf
            return
        log_p[UNK] = -np.inf
        if slot:
            log_p[~rules.fillers(slot)] = -np.inf
        if self._repeats:
            log_p[self._repeats.barred] = -np.inf
        if isinstance(self._writer, ByteDetokenizer):  # keep to valid UTF-8
            log_p[rules.continuing != bool(self._writer.pending)] = -np.inf
            log_p[rules.false_line_ends] = -np.inf
        if self._owed:
            log_p[~rules.completing(self._owed)] = -np.inf
        if rules.model.lines and not self.written and rules.seed[-1:] in ("", "\n"):
            log_p[LINE_END] = -np.inf  # a line model has never seen an empty line

    def extend(self, index: int, log_p: float) -> None:
        rules, slot = self.rules, self.slot
        text = self.spell(index)
        self.written += 1
        self.log_prob += log_p
        if self._repeats:
            self._repeats.add(index)
        if index == LINE_END and rules.model.lines and not slot:
            self.stop_reason = "line_end"
            return
        searched = len(self.text)
        self.text += text
        places = [self.text.find(stop, max(0, searched - len(stop))) for stop in rules.stops]
        if found := [place for place in places if place >= 0]:
            self.text, self.stop_reason = self.text[: min(found)], "stop"
        elif self.written >= rules.length:
            self.stop_reason = "length"

    def spell(self, index: int) -> str:
        """The text that a token adds. A template's spaces and unknown tokens stay as typed."""
        slot = self.slot
        token = slot.token if slot and slot.token else self.rules.vocabulary.tokens[index]
        text = self._writer.write(token).removeprefix(self._owed)
        self._owed = ""
        if slot and slot.gap is not None and not self.rules.subwords:
            return slot.gap + token
        return text

    def take(self) -> str:
        """The text that is certain: all but an end that could be the start of a --stop."""
        starts = (stop[:n] for stop in self.rules.stops for n in range(1, len(stop)))
        held = [len(start) for start in starts if self.text.endswith(start)]
        cut = len(self.text) - (max(held) if held and not self.stop_reason else 0)
        text, self.text = self.text[:cut], self.text[cut:]
        return text
