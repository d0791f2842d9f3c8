"""The words of a character model's training text, with their counts. `correct` uses them."""

import re
from collections import Counter
from collections.abc import Mapping

from rnncli.text.copies import LONG
from rnncli.text.subwords import SPACE
from rnncli.text.tokenizers import UNSPACED
from rnncli.text.vocabulary import Vocabulary

MOST_WORDS, LONGEST_WORD = 50_000, 32  # that a model keeps; in characters
SPACED = 0.02  # of its tokens hold a space, at least, in a text that has spaces between words

# Letters with their accents and vowel signs, and any apostrophe between them.
LETTER = (
    rf"(?:[^\W\d_{UNSPACED}]|[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0981-\u0dff])"
)
WORD = re.compile(f"{LETTER}+(?:['’]{LETTER}+)*")


def writes_spaces(vocabulary: Vocabulary) -> bool:
    """Whether its text had spaces between words. One of Chinese characters had not."""
    spaces = vocabulary.counts[
        [token.startswith((" ", SPACE)) for token in vocabulary.tokens]
    ].sum()
    return vocabulary.tokenizer.level == "word" or bool(spaces >= SPACED * vocabulary.counts.sum())


def count_words(text: str, earlier: Mapping[str, int]) -> dict[str, int]:
    """The commonest words, as they are written, of a text and of `earlier` counts together."""
    counts, long_lines = Counter(earlier), set[str]()

    def once(line: re.Match[str]) -> str:  # copies of a long line do not make its words common
        is_copy = line[0] in long_lines
        long_lines.add(line[0])
        return "" if is_copy else line[0]

    text = re.sub(f"(?m)^.{{{LONG},}}", once, text)
    runs = (match[0] for match in re.finditer(r"\S+", text))  # `split` would hold them all at once
    for run, count in Counter(runs).items():  # far fewer than there are words
        for word in WORD.findall(run):
            if len(word) <= LONGEST_WORD:
                counts[word] += count
    return dict(counts.most_common(MOST_WORDS))
