"""What a tagger or a classifier reads of each token."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rnncli.text.tokenizers import UNK, Ids
from rnncli.text.vocabulary import Vocabulary


def features_of(tokens: Sequence[str], level: str) -> list[list[str]]:
    """What a tagger or a classifier reads of each token besides its identity.

    Most new sentences have words that training never saw, but their parts are usually known.
    Every token gets the same number of features, and no feature looks ahead in the line.
    """
    if level == "char":
        text = ["\n", "\n", *(token.lower() for token in tokens)]
        return [
            [f"pair {b}{c}", f"triple {a}{b}{c}", f"kind {unicodedata.category(token[0])}"]
            for a, b, c, token in zip(text, text[1:], text[2:], tokens, strict=False)
        ]
    return [
        [
            f"first {token[0]}",
            f"last {token[-1]}",
            f"start {token[:2].lower() if len(token) < 5 else token[:4].lower()}",
            f"end {token[-2:].lower() if len(token) < 5 else token[-3:].lower()}",
            f"kind {unicodedata.category(token[0])}{min(len(token), 5)}",
        ]
        for token in tokens
    ]


def common_features(lines: Iterable[Sequence[str]], level: str) -> list[str]:
    """The features that occur more than once in these lines."""
    counts = Counter(f for tokens in lines for row in features_of(tokens, level) for f in row)
    return sorted(feature for feature, count in counts.most_common(200_000) if count > 1)


@dataclass(frozen=True, eq=False)
class Features:
    """The features that a model knows. Their columns in the input table follow the tokens'."""

    vocabulary: Vocabulary
    names: list[str]

    @cached_property
    def _index(self) -> dict[str, int]:
        return {name: n for n, name in enumerate(self.names, len(self.vocabulary))}

    def encode(self, tokens: Sequence[str]) -> Ids:
        """(T, K): each token's id, then its features' ids. An unknown one is UNK."""
        ids = self.vocabulary.encode(tokens)
        if not self.names:
            return ids[:, None]
        rows = features_of(tokens, self.vocabulary.tokenizer.level)
        return np.column_stack([ids, [[self._index.get(f, UNK) for f in row] for row in rows]])
