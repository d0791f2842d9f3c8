"""Fitting a tagger's training files to its model: one scheme for the tags, and whole words."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain

from rnncli.errors import UsageError, Warn
from rnncli.text.examples import Example
from rnncli.text.label_notices import stray_tags
from rnncli.text.schemes import scheme_of
from rnncli.text.tokenizers import has_han
from rnncli.text.vocabulary import Vocabulary

MOST_CUT_CHINESE = 0.02  # of all the tokens; a few quoted words do little harm


def retagged(examples: list[Example], change: Callable[[list[str]], list[str]]) -> list[Example]:
    """The examples, with `change` applied to the tags of each."""
    return [example._replace(labels=change(example.labels)) for example in examples]


def in_one_scheme(
    examples: list[Example], valid: list[Example], old_tags: Sequence[str], warn: Warn
) -> tuple[list[Example], list[Example]]:
    """Convert both parts to the scheme of an old model's tags, or else to that of `examples`.

    Tags that follow no scheme are left as they are.
    """
    scheme = scheme_of(chain(old_tags, (tag for example in examples for tag in example.labels)))
    if scheme is None:
        return examples, valid
    for notice in stray_tags(examples, scheme):
        warn(notice)
    scheme = scheme_of(old_tags) or scheme
    return retagged(examples, scheme.convert), retagged(valid, scheme.convert)


def check_whole_words(examples: list[Example], vocabulary: Vocabulary, warn: Warn) -> None:
    """Name the tokens that a vocabulary lacks because it was built by cutting them into pieces.

    Chinese words are cut into characters, which loses most of them, so that is refused.
    """
    counts = Counter(token for example in examples for token in example.text)
    unknown = (token for token, _ in counts.most_common() if token not in vocabulary.index)
    cut = [token for token in unknown if len(vocabulary.tokenizer.split(token)) > 1]
    if not cut:
        return
    message = (
        f"--vocab was built by cutting up words such as {cut[0]!r}, so "
        f"{sum(counts[token] for token in cut):,} of {counts.total():,} tokens become <UNK>. "
        "Build it with rnncli build-vocab --pretokenized, or leave out --vocab."
    )
    if sum(counts[token] for token in cut if has_han(token)) > MOST_CUT_CHINESE * counts.total():
        raise UsageError(message)
    warn(message)
