"""The habits of a corpus that a sample should keep, such as closing its quotations."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

PAIRS = dict(zip('"([{“‘«「『《〈（【〔', '")]}”’»」』》〉）】〕', strict=True))
SCOPES = {"line": "\n", "paragraph": "\n\n", "text": "\0"}  # with what ends each
LEAST_PAIRS, PAIRED = 3, 0.9  # a mark pairs up if this share of its uses do,
NEARLY = 0.04  # and in the narrowest scope that has nearly as many of them
SYMBOLS, MOST_SYMBOLS = re.compile(r"[=_|{}\[\]<>/\\^#$&*+()\d]"), 0.04  # of prose's characters
FULL_STOPS, LONGEST_SENTENCE = re.compile(r"[。！？।؟]|[.!?][\"'”’)]*\s"), 400  # on average
MOST_ONCE = 0.2  # of a text's words occur only once, or else its list lacks too many real ones


@dataclass(frozen=True)
class Habits:
    """A model from an earlier release has these defaults."""

    pairs: dict[str, str] = field(default_factory=dict)  # opening marks, each with its scope
    has_sentences: bool = False  # it is prose, which ends its sentences with marks
    has_real_words: bool = False  # it is prose, and its list has nearly every word that it needs


def learn_habits(text: str, words: Mapping[str, int]) -> Habits:
    """The habits of a sample of the corpus, whose `words` have been counted."""
    is_prose = len(SYMBOLS.findall(text)) <= MOST_SYMBOLS * len(text)
    once, total = sum(count == 1 for count in words.values()), sum(words.values())
    return Habits(
        pairs={mark: scope for mark in PAIRS if (scope := _scope(text, mark))},
        has_sentences=is_prose and LONGEST_SENTENCE * len(FULL_STOPS.findall(text)) >= len(text),
        has_real_words=is_prose and total > 0 and once <= MOST_ONCE * total,
    )


def _scope(text: str, opening: str) -> str | None:
    """The part of the text within which this mark is closed, if the text pairs it at all."""
    closing = PAIRS[opening]
    if text.count(opening) < LEAST_PAIRS:
        return None
    shares = {}
    for scope, end in SCOPES.items():
        marks = re.findall("|".join(map(re.escape, (opening, closing, end))), text)
        depth = paired = 0
        for mark in marks:
            if mark == closing and depth:
                depth, paired = depth - 1, paired + 2
            else:
                depth = 0 if mark == end else depth + (mark == opening)
        shares[scope] = paired / (len(marks) - marks.count(end))
    if opening == closing:  # any even number of them would pass
        del shares["text"]
    least = max(PAIRED, max(shares.values()) - NEARLY)
    return next((scope for scope, share in shares.items() if share >= least), None)
