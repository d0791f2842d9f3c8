"""Correcting text without harming it.

A parser finds the prose of each line, and the model judges a familiar copy of that. The changes
that a search finds in the copy are then made in the original.
"""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from rnncli.correcting.channel import Allowed, Restorations, typo_costs
from rnncli.correcting.correct_options import CorrectOptions
from rnncli.correcting.familiar import ADDED, Familiar, Passage
from rnncli.correcting.judge import losses_after
from rnncli.correcting.letter_search import restore
from rnncli.correcting.lexicon import Lexicon, key
from rnncli.correcting.markup import SEEN_THROUGH, SOLID, PlainText, masked_html, masked_markdown
from rnncli.correcting.prose import NO_TYPO, NUMBER, Span, covered, markup_in, non_words
from rnncli.correcting.word_search import Change, WordSearch
from rnncli.errors import RnncliError, UsageError
from rnncli.formats.cleanup import is_mark, whole_text
from rnncli.formats.fields import Group, groups, text_key
from rnncli.formats.inputs import Inputs
from rnncli.formats.lines import FastTextFile, TextFile
from rnncli.formats.offsets import OffsetMap
from rnncli.formats.records import KeyedFile
from rnncli.formats.source import listed_lines
from rnncli.model_data import ModelData
from rnncli.predictor import BEST, Predictor
from rnncli.text.graphemes import inner_clusters
from rnncli.text.word_list import WORD

GROUP = 1 << 16  # characters that are corrected before any is written
BEFORE, AFTER = 100, 50  # characters around an edit that its gain is measured on
CLOSERS = "”’)」』）》"  # which a mark may follow, as it follows a word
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
        if options.fixes_typos and not (self._lexicon.counts or self._lexicon.listed):
            raise RnncliError(
                "Fixing typos needs a list of words, and this model has none. "
                "Give one with --words. Without it, correct can do --insert, --map, --accents and "
                "--case."
            )
        self._by_words = WordSearch(self._predictor, self._lexicon, self._costs)
        self._restorations = None if options.fixes_typos else Restorations(model, options)
        usual_forms = {word: forms[0] for word, forms in self._lexicon.forms.items()}
        kept = self._restorations.characters if self._restorations else ()
        self._familiar = Familiar(model, usual_forms, kept)
        self._open("text", [])

    def _open(self, kind: str, texts: Sequence[str]) -> None:
        """Go on to another document. Unless it is plain text, `texts` are the whole of it."""
        self._familiar.restart()
        self._is_new, self._was_cut = True, False  # no line is read yet; the last ended in a hyphen
        self._masked: Callable[[str], str] = PlainText().masked
        if kind != "text":
            lines = [whole_text(line) for text in texts for line in LINE_BREAK.split(text)[::2]]
            masks = iter((masked_markdown if kind == "markdown" else masked_html)(lines))
            self._masked = lambda line: next(masks)

    def correct_files(self, inputs: Inputs) -> Iterator[tuple[Group, list[Corrected]]]:
        """Each group of lines or records as it arrives, with its corrected texts."""
        for file in inputs.files():
            if not isinstance(file, TextFile | FastTextFile | KeyedFile):
                raise UsageError(
                    f"correct cannot change {file.title}, since it could not write the records "
                    "back. Correct the plain text instead."
                )
            self._measures_gains |= isinstance(file, KeyedFile)
            kind, each = (
                self._options.kind_of(file.source) or "text",
                groups(file, text_key(file), size=GROUP),
            )
            whole = list(each) if file.is_plain and kind != "text" else []
            self._open(kind, [text.given for group in whole for text in group.texts])
            for group in whole or each:
                results = self.correct([text.given for text in group.texts], not file.is_plain)
                if isinstance(file, FastTextFile):
                    lines = (record.raw.rstrip("\r\n") for record, text in group.entries if text)
                    results = list(map(_among_labels, lines, results))
                yield group, results

    def correct(self, texts: Sequence[str], separate: bool = True) -> list[Corrected]:
        """Correct each text, which may have several lines.

        Each line is judged after the uncorrected text before it, unless the texts are `separate`.
        So no line has to wait for another's result.
        """
        lines, passages, allowed = list[OffsetMap](), list[Passage](), list[Allowed]()
        owners, openings = list[int](), set[int]()
        for text in texts:
            if separate:
                self._open(self._options.markup or "text", [text])
            for line in map(OffsetMap, LINE_BREAK.split(text)[::2]):
                masked = self._masked(line.text)
                if self._restorations:
                    found = [self._familiar.whole_line(line.text, markup_in(masked))]
                    allowed.append(self._allowed(masked, found[0]))
                else:
                    found = self._familiar.passages(line.text, self._no_typos(masked))
                if found and self._is_new:
                    openings.add(len(passages))
                    self._is_new = False
                passages += found
                owners += [len(lines)] * len(found)
                lines.append(line)

        if self._restorations:
            search = self._predictor, self._options.beam, self._restorations
            changes = restore(*search, passages, allowed)
        else:
            changes = self._by_words.run(passages, openings)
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

    def _no_typos(self, masked: str) -> list[Span]:
        """The parts of a line in which no typo is looked for."""
        spans = markup_in(masked) + non_words(masked) + [m.span() for m in NO_TYPO.finditer(masked)]
        if self._was_cut and (rest := WORD.search(masked)):  # of a word that the last line began
            spans.append(rest.span())
        self._was_cut = masked[-1:] == "-" and masked[-2:-1].isalpha()
        return spans

    def _allowed(self, masked: str, passage: Passage) -> Allowed:
        """Where each kind of restoration may be made in a line's passage."""
        words = WORD.finditer(masked) if self._lexicon.listed else ()
        listed = [word.span() for word in words if self._lexicon.is_listed(key(word[0]))]
        N, odd = len(masked), non_words(masked) + listed
        whole = (
            [number.span() for number in NUMBER.finditer(masked)] + inner_clusters(masked) + listed
        )
        markup, fixed = covered(markup_in(masked), N), covered(odd, N)
        uncut = covered(whole + non_words(masked, only_addresses=True), N, inner=True)
        unmarked = covered(whole + odd, N, inner=True)
        rows = Allowed(*(bytearray(len(passage.text + passage.closing)) for _ in Allowed._fields))
        indentation = len(passage.text) - len(passage.text.lstrip())
        for i, n in enumerate(passage.origin):
            if n == ADDED or markup[n] or i < indentation:
                continue
            has_room = masked[n + 1 : n + 2] not in (SEEN_THROUGH, SOLID)  # or emphasis might break
            ends_a_word = masked[n].isalnum() or is_mark(masked[n]) or masked[n] in CLOSERS
            rows.space[i] = has_room and not uncut[n + 1]
            rows.mark[i] = has_room and ends_a_word and not unmarked[n + 1]
            rows.respell[i], rows.rewrite[i] = not fixed[n], True
        return rows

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
