"""Notices about a corpus: flags that might suit it better, and signs of a misread file."""

import unicodedata
from collections import Counter
from collections.abc import Iterator

import numpy as np

from rnncli.text.labelled import Example
from rnncli.text.spool import SpooledText
from rnncli.text.tokenizers import has_han
from rnncli.text.vocabulary import Vocabulary
from rnncli.training.events import Notice

ENOUGH_LINES = 20  # to tell a pattern by


def on_vocabulary(vocabulary: Vocabulary) -> Iterator[Notice]:
    tokenizer = vocabulary.tokenizer
    splits_words = tokenizer.level == "word" and not tokenizer.pretokenized
    if splits_words and has_han("".join(vocabulary.tokens)):
        yield Notice(
            "At --level word each Han character is one token. For longer ones use "
            "--level subword, or split the words by spaces and use --pretokenized."
        )


def on_stream(text: SpooledText) -> Iterator[Notice]:
    lengths = np.array([len(line) for line in text.sample(100_000).split("\n")[:-1]])
    if len(lengths) < ENOUGH_LINES or np.mean(lengths == 0) > 0.05:
        return
    if np.percentile(lengths, 90) <= 24:
        yield Notice("This looks like a list. With --lines, each line is learnt by itself.")


def on_labels(examples: list[Example]) -> Iterator[Notice]:
    counts = Counter(label for example in examples for label in example.labels)
    first, once = examples[0], [label for label, count in counts.items() if count == 1]
    spellings: dict[str, str] = {}
    for label in counts:
        other = spellings.setdefault(unicodedata.normalize("NFKC", label).casefold(), label)
        if other != label:
            yield Notice(f"{other!r} and {label!r} are learnt as two labels. Is one misspelt?")
            break
    if counts.total() < ENOUGH_LINES:
        return
    if len(once) > counts.total() / 2:
        yield Notice("Most labels occur only once. Check that they are in the right column.")
    elif once == first.labels[:1]:
        yield Notice(
            f"{first.source}, line {first.lines[0]}: no other row has the label {once[0]!r}. "
            "If this is a header, delete it, or name its columns label and text."
        )
