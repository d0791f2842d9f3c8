"""Building a vocabulary, by counting the tokens of a text."""

import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from rnncli import limits
from rnncli.errors import RnncliError, Warn
from rnncli.text import spacing, subwords
from rnncli.text.spool import SpooledText
from rnncli.text.subwords import Subwords
from rnncli.text.tokenizers import LITERAL_UNK, SPECIAL, Tokenizer, Words, has_unspaced_script
from rnncli.text.vocabulary import Vocabulary, code_points
from rnncli.train_options import TextOptions

MARKER_SHARE = 0.001  # of all tokens; a text that only mentions @-@ has fewer


def make_tokenizer(text: SpooledText | str, options: TextOptions) -> Tokenizer:
    """The tokenizer that the options ask for. Subwords are learnt from `text`."""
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
    """Split and count `text`, and at the word level learn where its spaces go.

    The tokens of an `old` vocabulary keep their indices.
    """
    tokenizer = old.tokenizer if old else make_tokenizer(text, options)
    blocks = map(tokenizer.split, tokenizer.blocks(text.chunks("counting")))
    vocabulary = vocabulary_of(blocks, tokenizer, options, old)
    if not isinstance(tokenizer, Words) or tokenizer.pretokenized:
        return vocabulary
    sample = text.sample(spacing.SAMPLE)
    learnt = spacing.learn_spacing(
        tokenizer.split(sample), sample, vocabulary.index, tokenizer.spacing
    )
    words = Words(False, tokenizer.han_runs, tokenizer.graphemes, learnt, tokenizer.literal_unk)
    return replace(vocabulary, tokenizer=words)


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
    """How often each token occurs in all the blocks."""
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
    taken = {*first, *(LITERAL_UNK if tokenizer.level == "word" else ())}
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


def advise_on_vocabulary(vocabulary: Vocabulary, warn: Warn) -> None:
    """Say so if the word level was used for tokenized text, or for a script without spaces."""
    tokenizer = vocabulary.tokenizer
    if not isinstance(tokenizer, Words) or tokenizer.pretokenized:
        return
    if sign := _sign_of_tokenizing(vocabulary, tokenizer.spacing):
        warn(
            f"This text looks tokenized already, because it has {sign}. "
            "--level word splits its tokens again. To keep them as they are, use --pretokenized."
        )
    if has_unspaced_script("".join(vocabulary.tokens)):
        warn(
            "--level word cannot find the words in a script that has no spaces: each Han character "
            "is one token, and so is a whole run of Thai or kana. Use --level subword, or split "
            "the words by spaces and use --pretokenized."
        )


def _sign_of_tokenizing(vocabulary: Vocabulary, learnt: spacing.Spacing | None) -> str | None:
    """What shows that the text had been split into tokens before it was counted, if anything."""
    least = MARKER_SHARE * vocabulary.counts.sum()
    common = {vocabulary.tokens[n] for n in np.flatnonzero(vocabulary.counts > least)}
    spaced = learnt.rules if learnt else {}
    for mark in "-,.":  # WikiText writes well-known as well @-@ known
        if "@" in common and spaced.get((" @", mark)) is spaced.get((mark, "@")) is False:
            return f"@{mark}@"
    if all(mark in common and spaced.get((spacing.WORD, mark)) for mark in ",."):
        return "spaces before its commas and full stops"
    return None
