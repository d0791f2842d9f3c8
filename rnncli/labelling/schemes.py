"""Tagging schemes, which spell out spans of tokens with one tag for each token.

Tags in any scheme are read as spans, and spans can be written in any scheme. That is how a file
is converted to the scheme of a model.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rnncli import limits
from rnncli.nn.functional import Array


class Role(Enum):
    """The place of a token in its span."""

    BEGIN = auto()
    INSIDE = auto()
    END = auto()
    SINGLE = auto()
    OUTSIDE = auto()


# Each scheme's letters for BEGIN, INSIDE, END and SINGLE. IOB1 has the letters of BIO.
LETTERS = {"BIO": "BIIB", "IOBES": "BIES", "BILOU": "BILU", "BMES": "BMES"}
ROLES = {
    "B": Role.BEGIN,
    "I": Role.INSIDE,
    "M": Role.INSIDE,
    "E": Role.END,
    "L": Role.END,
    "S": Role.SINGLE,
    "U": Role.SINGLE,
}
CONTINUES = Role.INSIDE, Role.END  # these carry on the span of the token before
LEAVES_OPEN = Role.BEGIN, Role.INSIDE  # the token after these may carry on their span
TAG = re.compile(r"([BIMELSU])(?:([-_])(.*))?")
LIKE_O = {"O", "o", "0"}


class Tag(NamedTuple):
    """A tag in parts. `B-PER` has the letter B, a hyphen as its separator, and the type PER."""

    role: Role
    letter: str = ""
    separator: str = ""
    type: str = ""


class Span(NamedTuple):
    """A run of tokens, such as a name or a word."""

    type: str  # empty if the tags have no types
    start: int
    end: int  # one past the last token


@lru_cache(2 * limits.LABELS)
def parse(tag: str) -> Tag:
    """The parts of a tag. One that belongs to no scheme is outside every span, as `O` is."""
    match = TAG.fullmatch(tag)
    return Tag(ROLES[match[1]], *match.groups("")) if match else Tag(Role.OUTSIDE)


def spans(tags: Sequence[str]) -> list[Span]:
    """The spans that tags mark. A tag that continues nothing opens one, as it does in seqeval."""
    found: list[Span] = []
    before = Tag(Role.OUTSIDE)
    for t, tag in enumerate(map(parse, tags)):
        if tag.role in CONTINUES and before.role in LEAVES_OPEN and tag.type == before.type:
            found[-1] = Span(tag.type, found[-1].start, t + 1)
        elif tag.role != Role.OUTSIDE:
            found.append(Span(tag.type, t, t + 1))
        before = tag
    return found


def open_with_b(tags: Sequence[str]) -> list[str]:
    """The tags with `B-` in place of each `I-` that follows no tag of its type.

    Every tagger's files are read so, with a scheme or without.
    """
    return [
        "B" + tag[1:] if tag.startswith("I-") and before[1:] != tag[1:] else tag
        for before, tag in zip(["", *tags], tags, strict=False)
    ]


@dataclass(frozen=True)
class Scheme:
    """One way to write spans as tags."""

    name: str  # a key of LETTERS
    separator: str  # between the letter and the type; empty if the tags have no types

    @property
    def marks_ends(self) -> bool:
        """Whether the last token of a span has a tag that says so."""
        return self.name != "BIO"

    def has(self, tag: str) -> bool:
        """Whether this scheme could have written the tag."""
        role, letter, separator, _ = parse(tag)
        if role == Role.OUTSIDE:
            return tag == "O"
        return letter in LETTERS[self.name] and separator == self.separator

    def convert(self, tags: Sequence[str]) -> list[str]:
        """The same spans as a valid sequence in this scheme. Tags outside the spans are kept."""
        begin, inside, end, single = tuple(LETTERS[self.name])
        converted = list(tags)
        for kind, start, stop in spans(tags):
            letters = single if stop - start == 1 else begin + inside * (stop - start - 2) + end
            suffix = (self.separator or "-") + kind if parse(tags[start]).separator else ""
            converted[start:stop] = [letter + suffix for letter in letters]
        return converted


def scheme_of(tags: Iterable[str]) -> Scheme | None:
    """The scheme that most of these tags follow, or None for plain tags such as parts of speech."""
    counts = Counter(tags)
    if not _typed_spans(counts) and not _untyped_spans(counts):
        return None
    letters, separators = Counter[str](), Counter[str]()
    for tag, count in counts.items():
        role, letter, separator, _ = parse(tag)
        if role != Role.OUTSIDE:
            letters[letter] += count
            separators[separator] += count

    def total(wanted: str) -> int:
        return sum(letters[letter] for letter in wanted)

    separator = max(["-", "_", ""], key=separators.__getitem__)
    if 2 * total("ELSU") <= total("BSU"):  # no more than half of the spans have their ends marked
        return Scheme("BIO", separator)
    return Scheme(max(["IOBES", "BILOU", "BMES"], key=lambda name: total(LETTERS[name])), separator)


def _typed_spans(tags: Collection[str]) -> bool:
    """Whether most of the distinct tags are like `B-PER` or `O`. `S_plural` alone is no sign."""
    letters = [tag.letter for tag in map(parse, tags) if tag.separator]
    outside = len(LIKE_O.intersection(tags))
    if not letters or not (outside or "B" in letters or "I" in letters):
        return False
    return 2 * (len(letters) + outside) > len(tags)


def _untyped_spans(tags: Collection[str]) -> bool:
    """Whether the distinct tags are the bare letters of one scheme.

    Many sets of parts of speech have single letters too, so only one other tag is allowed, and
    only beside three that fit.
    """
    rest = set(tags) - LIKE_O
    if rest in ({"B"}, {"I"}):
        return len(tags) > 1
    for letters in LETTERS.values():
        strays = rest - set(letters)
        allowed = 1 if len(tags) - len(strays) >= 3 else 0
        if "B" in rest and rest & set(letters[1:3]) and len(strays) <= allowed:
            return True
    return False


class Transitions:
    """Which of K tags may follow which, without a table of all K × K pairs.

    A tag that `may_start` can open the line, or follow any tag that `may_end`. Otherwise it must
    follow one of its few `predecessors`, which are the tags that leave a span of its type open.
    """

    def __init__(self, labels: Sequence[str], scheme: Scheme) -> None:
        tags, K = [parse(label) for label in labels], len(labels)
        leaving_open: dict[str, list[int]] = {}
        for k, tag in enumerate(tags):
            if tag.role in LEAVES_OPEN:
                leaving_open.setdefault(tag.type, []).append(k)

        # A model that has an I tag without its B tag learnt IOB1, where an I tag opens a span.
        begun = {tag.type for tag in tags if tag.role == Role.BEGIN}
        iob1 = not scheme.marks_ends and not begun.issuperset(leaving_open)
        self.may_start = np.array([iob1 or tag.role not in CONTINUES for tag in tags])
        self.may_end = np.array([not scheme.marks_ends or t.role not in LEAVES_OPEN for t in tags])

        width = max(map(len, leaving_open.values()), default=1)
        self.predecessors = np.full((K, width), K)  # K stands for no tag
        for k, tag in enumerate(tags):
            if tag.role in CONTINUES:
                before = leaving_open.get(tag.type, [])
                self.predecessors[k, : len(before)] = before

    def allow(self, path: Array) -> bool:
        """Whether the tags with these indices are a valid sequence."""
        before, after = path[:-1], path[1:]
        starts = self.may_end[before] & self.may_start[after]
        continues = (self.predecessors[after] == before[:, None]).any(axis=1)
        ends_fit = self.may_start[path[0]] and self.may_end[path[-1]]
        return bool(ends_fit and (starts | continues).all())


def viterbi(log_p: Array, transitions: Transitions) -> list[int]:
    """The valid sequence with the highest Σ_t log ŷ<t>, in time linear in the size of log ŷ.

    A model may lack the tags for any valid sequence of this length. Then each token gets its
    likeliest tag.
    """
    greedy = log_p.argmax(axis=1)
    if transitions.allow(greedy):
        return list(greedy.tolist())

    (T, K), ends = log_p.shape, np.where(transitions.may_end, 0, -np.inf)
    best = np.full(K + 1, -np.inf)  # of the sequences that end in each tag, and in no tag
    best[:K] = np.where(transitions.may_start, log_p[0], -np.inf)
    options = np.column_stack([transitions.predecessors, np.full(K, K)])
    came_from, rows = np.empty((T, K), np.int32), np.arange(K)
    for t in range(1, T):
        ended = best[:K] + ends
        if ended.max() > -np.inf:  # every tag that starts afresh follows the same, best ending
            options[transitions.may_start, -1] = ended.argmax()
        else:
            options[:, -1] = K
        came_from[t] = options[rows, best[options].argmax(axis=1)]
        best[:K] = best[came_from[t]] + log_p[t]

    ended = best[:K] + ends
    if not ended.max() > -np.inf:
        return list(greedy.tolist())
    path = [int(ended.argmax())]
    for t in range(T - 1, 0, -1):
        path.append(int(came_from[t, path[-1]]))
    return path[::-1]
