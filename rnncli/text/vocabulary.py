"""The map between tokens and their indices, and the features that a labeller reads beside them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat

import numpy as np

from rnncli.errors import first_of
from rnncli.formats.cleanup import DIRECTION_MARKS
from rnncli.text.tokenizers import UNK, Ids, Tokenizer


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The tokens that a model knows. A token's place in `tokens` is its index, or id."""

    tokenizer: Tokenizer
    tokens: list[str]  # in index order
    counts: Ids  # how often the corpus has each
    mode: int = 0o777  # the widest permissions for a file that holds it: those of its sources

    def __len__(self) -> int:
        return len(self.tokens)

    @cached_property
    def index(self) -> dict[str, int]:
        """Each known token's id."""
        return {token: n for n, token in enumerate(self.tokens) if n != UNK}

    @cached_property
    def _by_code_point(self) -> Ids:
        known = {ord(token): n for token, n in self.index.items() if len(token) == 1}
        table = np.full(max(known) + 2, UNK, np.int32)  # the last entry takes all above it
        table[list(known)] = list(known.values())
        return table

    @cached_property
    def _lacked_marks(self) -> re.Pattern[str]:
        known = "".join(set(DIRECTION_MARKS.findall("".join(self.tokens))))
        return re.compile(DIRECTION_MARKS.pattern + (known and f"(?<![{known}])"))

    def readable(self, text: str) -> str:
        """The text without any direction mark that the model lacks, since nobody sees those."""
        return text if text.isascii() else self._lacked_marks.sub("", text)

    def in_known_case(self, text: str) -> str:
        """The text, with each letter that the model has only in the other case put in that case."""
        known = self._characters
        return "".join(
            c.swapcase() if c not in known and c.swapcase() in known else c for c in text
        )

    @cached_property
    def _characters(self) -> set[str]:
        return set("".join(token for token in self.tokens[1:] if not token.startswith("<0x")))

    def split(self, text: str) -> Sequence[str]:
        """The tokens that the model reads in clean text."""
        return self.tokenizer.split(self.readable(text))

    def encode(self, tokens: Sequence[str]) -> Ids:
        """The ids of these tokens. An unknown one gets the id UNK."""
        if isinstance(tokens, str):
            return self._by_code_point.take(code_points(tokens), mode="clip")
        return np.fromiter(map(self.index.get, tokens, repeat(UNK)), np.int32, len(tokens))

    def warning(self, tokens: Sequence[str]) -> str:
        """A sentence that names the tokens which would be read as <UNK>, if there are any."""
        unknown = list(dict.fromkeys(token for token in tokens if token not in self.index))
        if not unknown:
            return ""
        names = [f"'{t}'" + (f" (U+{ord(t):04X})" if len(t) == 1 else "") for t in unknown]
        return f"Not in the vocabulary, so read as <UNK>: {first_of(names, 10)}."

    def commonest(self, count: int = 10) -> list[int]:
        """The ids of the commonest tokens, commonest first."""
        order = (-self.counts).argsort(kind="stable")
        return list(order[: min(count, np.count_nonzero(self.counts))].tolist())

    def shown(self, index: int) -> str:
        """The token with that id, as a table lists it."""
        return self.tokenizer.shown(self.tokens[index])


def code_points(text: str) -> Ids:
    """The Unicode number of each character."""
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)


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
