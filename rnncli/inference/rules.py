"""What all the samples from one seed share: its tokens, and the limits that the options set."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from rnncli.inference.template import Slot, fillers, parse, unescape
from rnncli.model_data import ModelData
from rnncli.nn.functional import Array
from rnncli.options import SampleOptions
from rnncli.text.read import clean, typed
from rnncli.text.subwords import piece_bytes

LENGTH, LINE_LENGTH = 300, 5_000  # new tokens by default, and at most in "a whole line"


class Rules:
    def __init__(self, model: ModelData, seed: str, options: SampleOptions) -> None:
        self.model, self.vocabulary, self.options = model, model.vocabulary, options
        self.seed = typed(seed)  # echoed as typed
        self.tokens: Sequence[str] = self.vocabulary.tokenizer.split(clean(self.seed))
        self.subwords = self.vocabulary.tokenizer.level == "subword"
        self.stops = list(filter(None, map(unescape, options.stop)))
        self.slots = [] if options.template is None else parse(options.template, self.vocabulary)
        default = len(self.slots) or (LINE_LENGTH if model.lines else LENGTH)
        self.length = default if options.length is None else options.length
        spacings = {bool(slot.gap) for slot in self.slots if slot.token is None}
        self._fillers = {spaced: fillers(self.vocabulary, spaced) for spaced in spacings}

    @property
    def warning(self) -> str:
        fixed = [slot.token for slot in self.slots if slot.token]
        return self.vocabulary.warning([*self.tokens, *fixed])

    def fillers(self, blank: Slot) -> Array:
        """Which tokens may fill that blank."""
        return self._fillers[bool(blank.gap)]

    @cached_property
    def _bytes(self) -> list[bytes]:
        return [b"\xff", *map(piece_bytes, self.vocabulary.tokens[1:])]

    def completing(self, text: str) -> Array:
        """Which subwords open with `text` and go on."""
        start = text.encode()
        return np.array([piece.startswith(start) and piece != start for piece in self._bytes])

    @cached_property
    def continuing(self) -> Array:
        """Which subwords are a later byte of a character."""
        return np.array([0x80 <= piece[0] < 0xC0 for piece in self._bytes])

    @cached_property
    def false_line_ends(self) -> list[int]:
        """The bytes that would break a line. Clean text has the line end's own token instead."""
        return [self.vocabulary.index[piece] for piece in ("<0x0A>", "<0x0D>")]
