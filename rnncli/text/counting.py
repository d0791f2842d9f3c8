"""Building a vocabulary: choose a tokenizer, count its tokens, keep the common ones."""

import sys
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from rnncli import limits
from rnncli.errors import RnncliError
from rnncli.options import TextOptions
from rnncli.text import subwords
from rnncli.text.spool import SpooledText
from rnncli.text.subwords import Subwords
from rnncli.text.tokenizer import SPECIAL, Tokenizer
from rnncli.text.vocabulary import Vocabulary, code_points
from rnncli.text.words import Words

LITERAL_UNK = ("<UNK>", "<unk>")  # the unknown token, in pretokenized text


def make_tokenizer(text: SpooledText | str, options: TextOptions) -> Tokenizer:
    if options.level == "subword":
        if isinstance(text, str):
            return Subwords.learn(text[: subwords.SAMPLE], len(text), options.max_size)
        return Subwords.learn(text.sample(subwords.SAMPLE), text.characters, options.max_size)
    if options.level == "word" or options.pretokenized:
        return Words(bool(options.pretokenized))
    return Tokenizer()


def build_vocabulary(
    text: SpooledText, options: TextOptions, old: Vocabulary | None = None
) -> Vocabulary:
    tokenizer = old.tokenizer if old else make_tokenizer(text, options)
    blocks = map(tokenizer.split, tokenizer.blocks(text.chunks("counting")))
    return vocabulary_of(blocks, tokenizer, options, old)


def vocabulary_of(
    blocks: Iterable[Sequence[str]],
    tokenizer: Tokenizer,
    options: TextOptions,
    old: Vocabulary | None,
) -> Vocabulary:
    """The vocabulary of these tokens. Those of `old`, if it is given, keep their indices."""
    first = tokenizer.pieces if isinstance(tokenizer, Subwords) else old.tokens if old else SPECIAL
    return choose_tokens(
        tokenizer, count_tokens(blocks), options.min_count, options.max_size, first
    )


def count_tokens(blocks: Iterable[Sequence[str]]) -> Counter[str]:
    counts: Counter[str] = Counter()
    points = np.zeros(sys.maxunicode + 1, np.int64)
    for tokens in blocks:
        if isinstance(tokens, str):  # twenty times as fast as a Counter
            found = np.bincount(code_points(tokens))
            points[: len(found)] += found
        else:
            counts.update(tokens)
        if len(counts) > limits.DISTINCT_TOKENS:
            raise RnncliError(
                f"The text has over {limits.DISTINCT_TOKENS:,} distinct words. "
                "Use --level subword or --level char."
            )
    counts.update({chr(point): int(points[point]) for point in np.flatnonzero(points)})
    return counts


def choose_tokens(
    tokenizer: Tokenizer,
    counts: Counter[str],
    min_count: int | None = None,
    max_size: int | None = None,
    first: Sequence[str] = SPECIAL,
) -> Vocabulary:
    """The tokens in `first`, then the other counted ones, commonest first."""
    taken = {*first, *(LITERAL_UNK if tokenizer.pretokenized else ())}
    new = sorted(t for t, n in counts.items() if n >= (min_count or 1) and t not in taken)
    new.sort(key=counts.__getitem__, reverse=True)
    tokens = [*first, *new[: max(0, max_size - len(first)) if max_size else None]]
    if len(tokens) > limits.VOCABULARY:
        raise RnncliError(
            f"A vocabulary of {len(tokens):,} tokens is past the limit of "
            f"{limits.VOCABULARY:,}. Set --max-size or --min-count."
        )
    if len(tokens) == len(SPECIAL):
        fix = "Lower --min-count" if min_count else "Give text with other words"
        raise RnncliError(f"Every token would be read as <UNK>. {fix}.")
    known = [counts[token] for token in tokens[1:]]
    return Vocabulary(tokenizer, tokens, np.array([counts.total() - sum(known), *known]))
