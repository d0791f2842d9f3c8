"""A context: text that a model reads before the text that it scores."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from rnncli.nn.functional import Array
from rnncli.predictor import Predictor
from rnncli.reading.cleanup import clean, typed
from rnncli.text.batches import NO_TARGET, Window, inputs_for
from rnncli.text.tokenizers import LINE_END


class ScoringContext:
    """Where a model stands after a context. It is read once, however many texts follow it."""

    def __init__(self, predictor: Predictor, text: str) -> None:
        vocabulary, self._predictor = predictor.model.vocabulary, predictor
        self.tokens = vocabulary.tokenizer.split(clean(typed(text)))
        x = np.concatenate([[LINE_END], vocabulary.encode(self.tokens)])
        self.state = predictor.read(x[:-1], predictor.initial_state(1))
        self.last = int(x[-1])  # the input from which a text's first token is predicted

    def score(self, texts: Sequence[Array], most_rows: int) -> list[Array]:
        """The scores of each text's ids, with every text going on from the context.

        A row can only start again from a<0>, so each text has a row to itself.
        """
        scores: dict[int, Array] = {}
        for numbers in _by_length(texts, most_rows):
            shape = max(len(texts[n]) for n in numbers), len(numbers)  # (T, B)
            x, y = np.full(shape, LINE_END), np.full(shape, NO_TARGET)
            for b, n in enumerate(numbers):
                T = len(texts[n])
                x[:T, b], y[:T, b] = inputs_for(texts[n], self.last), texts[n]
            state = self._predictor.select(self.state, [0] * len(numbers))
            rows, _ = self._predictor.score(Window(x, y, np.zeros(shape, bool)), state)
            scores |= {n: rows[: len(texts[n]), b] for b, n in enumerate(numbers)}
        return [scores[n] for n in range(len(texts))]


def _by_length(texts: Sequence[Array], most: int) -> Iterator[list[int]]:
    """The texts' numbers, in batches. No text is twice as long as another in its batch."""
    order = sorted(range(len(texts)), key=lambda n: len(texts[n]))
    for _, alike in groupby(order, key=lambda n: len(texts[n]).bit_length()):
        numbers = list(alike)
        yield from (numbers[n : n + most] for n in range(0, len(numbers), most))
