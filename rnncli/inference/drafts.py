"""A sample in the making, and the rules that say what may come next in it."""

import copy
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from rnncli.inference.template import Slot, fillers, parse, unescape
from rnncli.model import ModelData
from rnncli.nn.arrays import Array
from rnncli.options import SampleOptions
from rnncli.text.read import clean, typed
from rnncli.text.subwords import ByteWriter, piece_bytes
from rnncli.text.tokenizer import LINE_END, UNK

LENGTH, LINE_LENGTH = 300, 5_000  # new tokens by default, and at most in "a whole line"
LONGEST_PIECE = 16  # characters, in SentencePiece


class Rules:
    """What all the samples from one seed share."""

    def __init__(self, model: ModelData, seed: str, options: SampleOptions) -> None:
        self.model, self.vocabulary, self.options = model, model.vocabulary, options
        self.seed = typed(seed)  # echoed as typed
        self.stops = [unescape(stop) for stop in options.stop]
        self.stops = [stop for stop in self.stops if stop]
        self.slots = [] if options.template is None else parse(options.template, self.vocabulary)
        default = len(self.slots) or (LINE_LENGTH if model.lines else LENGTH)
        self.length = default if options.length is None else options.length
        self.tokens: Sequence[str] = self.vocabulary.tokenizer.split(clean(self.seed))
        self.subwords = self.vocabulary.tokenizer.level == "subword"
        self.owed = ""  # the end of the seed, which the first new token must open with
        if self.subwords and not self.slots and self.length:
            self._reopen_last_word()
        self._fillers = {
            spaced: fillers(self.vocabulary, spaced)
            for spaced in {bool(slot.gap) for slot in self.slots if slot.token is None}
        }

    def _reopen_last_word(self) -> None:
        """`the kin` can only become ` king` if the pieces of ` kin` are taken back."""
        for count in range(min(len(self.tokens), LONGEST_PIECE), 0, -1):
            tail = "".join(map(self.vocabulary.tokenizer.shown, self.tokens[-count:]))
            if "\n" not in tail and clean(self.seed).endswith(tail) and self.starting(tail).any():
                self.tokens, self.owed = self.tokens[:-count], tail
                return

    @cached_property
    def _bytes(self) -> list[bytes]:
        return [b"\xff", *map(piece_bytes, self.vocabulary.tokens[1:])]

    def starting(self, text: str) -> Array:
        """Which subwords open with `text`."""
        start = text.encode()
        return np.array([piece.startswith(start) for piece in self._bytes])

    @cached_property
    def continuing(self) -> Array:
        """Which subwords are a later byte of a character."""
        return np.array([0x80 <= piece[0] < 0xC0 for piece in self._bytes])

    def fillers(self, slot: Slot) -> Array:
        return self._fillers[bool(slot.gap)]

    @property
    def warning(self) -> str:
        return self.vocabulary.warning([*self.tokens, *(s.token for s in self.slots if s.token)])


class Draft:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.text = ""  # new text that has not been taken yet
        self.written = 0  # new tokens
        self.log_prob = 0.0
        self.stop_reason = None if rules.length else "length"
        self._writer = rules.vocabulary.tokenizer.writer()
        self._writer.follow(rules.tokens, clean(rules.seed))
        self._recent: tuple[int, ...] = ()  # under --no-repeat N, the last N - 1 ids
        self._seen: dict[tuple[int, ...], tuple[int, ...]] = {}  # what has followed each such run
        if rules.options.no_repeat:
            for index in rules.vocabulary.encode(rules.tokens).tolist():
                self._remember(index, rules.options.no_repeat)

    def fork(self) -> "Draft":
        twin = copy.copy(self)
        twin._writer, twin._seen = copy.copy(self._writer), self._seen.copy()
        return twin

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
        if self._seen:
            log_p[list(self._seen.get(self._recent, ()))] = -np.inf
        if isinstance(self._writer, ByteWriter):  # keep to valid UTF-8
            log_p[rules.continuing != bool(self._writer.pending)] = -np.inf
        if not self.written and rules.owed:
            log_p[~rules.starting(rules.owed)] = -np.inf
        if not self.written and rules.model.lines and not rules.seed and not rules.options.next:
            log_p[LINE_END] = -np.inf  # a line model has never seen an empty line

    def extend(self, index: int, log_p: float) -> None:
        rules, slot = self.rules, self.slot
        text = self._writer.write((slot and slot.token) or rules.vocabulary.tokens[index])
        if slot and slot.gap is not None and not rules.subwords and text != " ":
            text = slot.gap + text.lstrip(" ")
        if not self.written:
            text = text.removeprefix(rules.owed)
        self.written += 1
        self.log_prob += log_p
        if rules.options.no_repeat:
            self._remember(index, rules.options.no_repeat)
        if index == LINE_END and rules.model.lines and not slot:
            self.stop_reason = "line_end"
            return
        self.text += text
        tail = len(self.text) - len(text)
        found = [n for s in rules.stops if (n := self.text.find(s, max(0, tail - len(s)))) >= 0]
        if found:
            self.text, self.stop_reason = self.text[: min(found)], "stop"
        elif self.written >= rules.length:
            self.stop_reason = "length"

    def _remember(self, index: int, N: int) -> None:
        if len(self._recent) == N - 1:
            self._seen[self._recent] = (*self._seen.get(self._recent, ()), index)
        self._recent = (*self._recent, index)[-(N - 1) :] if N > 1 else ()

    def take(self) -> str:
        """The text that is certain: all but an end that could be the start of a --stop."""
        held = 0
        if self.rules.stops and not self.stop_reason:
            held = max(
                n for s in self.rules.stops for n in range(len(s)) if self.text.endswith(s[:n])
            )
        cut = len(self.text) - held
        text, self.text = self.text[:cut], self.text[cut:]
        return text
