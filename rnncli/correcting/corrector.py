"""Correcting text without harming it.

The protected spans of a line are set aside, and the model judges a familiar copy of the rest. The
changes that a search finds in that copy are then made in the original.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from rnncli.correcting import protected
from rnncli.correcting.channel import Restorations, typo_costs
from rnncli.correcting.correct_options import CorrectOptions
from rnncli.correcting.familiar import ADDED, Familiar, Passage
from rnncli.correcting.judge import losses_after
from rnncli.correcting.letter_search import LetterSearch
from rnncli.correcting.lexicon import Lexicon, key
from rnncli.correcting.protected import Protector
from rnncli.correcting.word_search import Change, WordSearch
from rnncli.errors import UsageError
from rnncli.formats.fields import Group, groups, text_key
from rnncli.formats.inputs import Inputs
from rnncli.formats.lines import FastTextFile, TextFile
from rnncli.formats.offsets import OffsetMap
from rnncli.formats.records import KeyedFile
from rnncli.formats.source import listed_lines
from rnncli.model_data import ModelData
from rnncli.predictor import BEST, Predictor
from rnncli.text.graphemes import inner_clusters
from rnncli.text.tokenizers import has_unspaced_script
from rnncli.text.word_list import WORD

GROUP = 1 << 16  # characters that are corrected before any is written
BEFORE, AFTER = 100, 50  # characters around an edit that its gain is measured on
LINE_BREAK = re.compile("(\r\n?|\n)")


@dataclass(frozen=True)
class Edit:
    """One change: `new` in place of `old`, which lies from `start` up to `end` in the original."""

    start: int
    end: int
    old: str
    new: str
    bits: float  # how much likelier the text is with this edit than without it


@dataclass(frozen=True)
class Corrected:
    """A corrected text, the original, and the edits that lead from one to the other."""

    text: str
    original: str
    edits: list[Edit]


class Corrector:
    """Corrects texts with a character model, many lines at a time."""

    def __init__(self, model: ModelData, options: CorrectOptions, measures_gains: bool) -> None:
        """Without `measures_gains` it is faster, and each edit's `bits` is NaN."""
        model.require_characters("correct")
        model = model.as_run(options.precision)
        self._options, self._measures_gains = options, measures_gains
        self._predictor = Predictor(model, options.threads, BEST)
        self._costs = typo_costs(model.vocabulary, options.error_rate)
        lines = chain.from_iterable(listed_lines(path, options.encoding) for path in options.words)
        self._lexicon = Lexicon(model.words, chain.from_iterable(map(WORD.findall, lines)))
        self._by_letters = LetterSearch(self._predictor, options.beam)
        self._by_words = WordSearch(self._predictor, self._lexicon, self._costs)
        self._restorations = None if options.fixes_typos else Restorations(model, options)
        usual_forms = {word: forms[0] for word, forms in self._lexicon.forms.items()}
        kept = self._restorations.characters if self._restorations else ()
        self._familiar = Familiar(model, usual_forms, kept)
        self._uncut = Protector(protected.WHOLE)
        self._not_prose = Protector(
            protected.WHOLE, protected.CODE, protected.NOT_WORDS * options.fixes_typos
        )
        self._is_new = True  # whether the next line opens a document

    def restart(self) -> None:
        """Forget the text so far, as at the start of a file."""
        for part in self._familiar, self._uncut, self._not_prose:
            part.restart()
        self._is_new = True

    def correct_files(self, inputs: Inputs) -> Iterator[tuple[Group, list[Corrected]]]:
        """Each group of lines or records as it arrives, with its corrected texts."""
        for file in inputs.files():
            if not isinstance(file, TextFile | FastTextFile | KeyedFile):
                raise UsageError(
                    f"correct cannot change {file.title}, since it could not write the records "
                    "back. Correct the plain text instead."
                )
            self.restart()
            self._measures_gains |= isinstance(file, KeyedFile)
            for group in groups(file, text_key(file), size=GROUP):
                results = self.correct([text.given for text in group.texts], not file.is_plain)
                if isinstance(file, FastTextFile):
                    lines = (record.raw.rstrip("\r\n") for record, text in group.entries if text)
                    results = list(map(_among_labels, lines, results))
                yield group, results

    def correct(self, texts: Sequence[str], separate: bool = False) -> list[Corrected]:
        """Correct each text, which may have several lines.

        Each line is judged after the uncorrected text before it, unless the texts are `separate`.
        So no line has to wait for another's result.
        """
        lines, passages, owners, openings = (
            list[OffsetMap](),
            list[Passage](),
            list[int](),
            set[int](),
        )
        allowed = []
        for text in texts:
            if separate:
                self.restart()
            for line in map(OffsetMap, LINE_BREAK.split(text)[::2]):
                if self._restorations:
                    found = [self._familiar.whole_line(line.text)]
                    allowed.append(self._allowed(line.text, found[0]))
                else:
                    found = self._familiar.passages(line.text, self._not_prose.spans(line.text))
                if found and self._is_new:
                    openings.add(len(passages))
                    self._is_new = False
                passages += found
                owners += [len(lines)] * len(found)
                lines.append(line)

        if self._restorations:
            changes = self._by_letters.restore(passages, self._restorations, allowed)
        else:
            changes = self._typos(passages, openings)
        edits: list[list[Edit]] = [[] for _ in lines]
        for n, passage, some, gains in zip(
            owners, passages, changes, self._gains(passages, changes), strict=True
        ):
            for change, bits in zip(some, gains, strict=True):
                edit = _in_the_original(lines[n], passage, change, bits)
                if edit and not (edits[n] and edit.start < edits[n][-1].end):
                    edits[n].append(edit)
        by_line = iter(edits)
        return [
            _joined(text, [next(by_line) for _ in LINE_BREAK.split(text)[::2]]) for text in texts
        ]

    def _typos(self, passages: list[Passage], openings: set[int]) -> list[list[Change]]:
        """By words where the model has a list of them, and otherwise by letters."""
        has_list = bool(self._lexicon.counts)
        by_words = (
            self._by_words.run(passages, openings)
            if has_list or self._lexicon.listed
            else [[] for _ in passages]
        )
        rest = [n for n, p in enumerate(passages) if not has_list or has_unspaced_script(p.text)]
        by_letters = self._by_letters.typos([passages[n] for n in rest], self._costs, self._lexicon)
        for n, some in zip(rest, by_letters, strict=True):
            taken = {i for change in by_words[n] for i in range(change.start, change.end + 1)}
            by_words[n] = sorted(by_words[n] + [c for c in some if c.start not in taken])
        return [
            [_shortest(p.text, change) for change in some]
            for p, some in zip(passages, by_words, strict=True)
        ]

    def _allowed(self, line: str, passage: Passage) -> tuple[list[int], set[int]]:
        """The gaps in which a character may be inserted, and the letters that may be restored."""
        uncut, fixed = self._uncut.spans(line), self._not_prose.spans(line)
        listed = (
            [w.span() for w in WORD.finditer(line) if self._lexicon.is_listed(key(w[0]))]
            if self._lexicon.listed
            else []
        )
        inside = {
            n for start, end in uncut + listed + inner_clusters(line) for n in range(start + 1, end)
        }
        inside |= {len(line)} if self._uncut.is_in_code else set()
        kept = {n for start, end in fixed + listed for n in range(start, end)}
        indentation = len(passage.text) - len(passage.text.lstrip())
        origin = passage.origin
        gaps = [
            i + 1
            for i in range(indentation, len(origin))
            if origin[i] != ADDED and origin[i] + 1 not in inside
        ]
        return gaps, {i for i, n in enumerate(origin) if n not in kept}

    def _gains(self, passages: list[Passage], changes: list[list[Change]]) -> list[list[float]]:
        """For each change, how many more bits the corrected passage would cost with it undone."""
        if not self._measures_gains:
            return [[math.nan] * len(some) for some in changes]
        contexts, pairs = [], []
        for passage, some in zip(passages, changes, strict=True):
            pieces, places, end, length = [passage.before], [], 0, len(passage.before)
            for change in some:
                places.append(length + change.start - end)
                pieces += passage.text[end : change.start], change.new
                end, length = change.end, places[-1] + len(change.new)
            corrected = "".join([*pieces, passage.text[end:], passage.closing])
            for change, place in zip(some, places, strict=True):
                after = corrected[place + len(change.new) : place + len(change.new) + AFTER]
                contexts.append(corrected[max(0, place - BEFORE) : place])
                pairs.append([change.new + after, passage.text[change.start : change.end] + after])
        losses = losses_after(self._predictor, contexts, pairs)
        gains = (float(old.sum() - new.sum()) / math.log(2) for new, old in losses)
        return [[next(gains) for _ in some] for some in changes]


def _shortest(text: str, change: Change) -> Change:
    """The change without the letters at its ends that stay the same."""
    start, end, new = change
    while new and start < end and text[start] == new[0]:
        start, new = start + 1, new[1:]
    while new and start < end and text[end - 1] == new[-1]:
        end, new = end - 1, new[:-1]
    return Change(start, end, new)


def _in_the_original(line: OffsetMap, passage: Passage, change: Change, bits: float) -> Edit | None:
    """The edit in the line as it was written, or None if the copy differs from the line there."""
    places = list(passage.origin[change.start : change.end])
    if places:
        start, end = places[0], places[-1] + 1
    else:  # it joins the letter before it, or else what follows it
        before, after = (
            [*passage.origin[max(0, n) : n + 1], ADDED][0] for n in (change.start - 1, change.start)
        )
        joins_next = (
            change.new.isalpha() and not passage.text[change.start - 1 : change.start].isalpha()
        )
        start = end = after if joins_next or before == ADDED else before + 1
    if start == ADDED or places != list(range(start, end)):
        return None
    whole_end = line.whole_end(end)
    new = (change.new.upper() if passage.is_upper else change.new) + line.text[end:whole_end]
    start, end = line.span(start, whole_end)
    return (
        None if new == line.given[start:end] else Edit(start, end, line.given[start:end], new, bits)
    )


def _joined(original: str, edits_by_line: list[list[Edit]]) -> Corrected:
    """Apply each line's edits to a text, and count their offsets from the start of the text."""
    starts = [0, *(line_end.end() for line_end in LINE_BREAK.finditer(original))]
    edits = [
        replace(edit, start=start + edit.start, end=start + edit.end)
        for start, line_edits in zip(starts, edits_by_line, strict=True)
        for edit in line_edits
    ]
    return _applied(original, edits)


def _among_labels(line: str, corrected: Corrected) -> Corrected:
    """Make the edits in a line for fastText, which has more in it than the text."""
    edits = []
    for edit in corrected.edits:
        start = FastTextFile.place_in_line(line, edit.start)
        if line.startswith(edit.old, start):  # or else it reaches across a label
            edits.append(replace(edit, start=start, end=start + len(edit.old)))
    return _applied(line, edits)


def _applied(original: str, edits: list[Edit]) -> Corrected:
    pieces, done = list[str](), 0
    for edit in edits:
        pieces += original[done : edit.start], edit.new
        done = edit.end
    return Corrected("".join([*pieces, original[done:]]), original, edits)
