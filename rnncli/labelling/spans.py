"""A text with labelled spans of characters, as doccano and Prodigy save it, and its BIO tags."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from rnncli.errors import Warn, counted, short
from rnncli.formats.offsets import OffsetMap
from rnncli.formats.records import BadRecord

# The keys that the start, the end and the label of a span may have.
SPAN_KEYS = ("start", "start_offset"), ("end", "end_offset"), ("label", "labels", "type")
OUTSIDE_THE_BMP = re.compile("[\U00010000-\U0010ffff]")  # such as emoji; UTF-16 counts each as two

# What can be wrong with a span, and what is done about it.
CUTS = "Widened {} that began or ended inside a token."
OVERLAPS = "Left out {} that shared a token with another, since a token has only one tag."
IS_BLANK = "Left out {} with only white space."


class LabelledSpan(NamedTuple):
    """Some characters of a text as it came, such as a name, and their label."""

    start: int
    end: int  # one past the last character
    label: Any
    quoted: str | None = None  # those characters, if the file gives them too


def are_spans(labels: Any) -> bool:
    """Whether it is a list of spans, which may be empty, and not of tags."""
    return isinstance(labels, list) and all(
        isinstance(item, dict) or (isinstance(item, list) and len(item) > 1) for item in labels
    )


def read_spans(values: list[Any], text: str, tokens: Any) -> list[LabelledSpan]:
    """The spans of a text, counted in characters. `tokens` are any that the record has.

    Some programs count in UTF-16 units. Where that differs, the record must show which is meant:
    by the text of its spans or tokens, or else by which count keeps its words whole.
    """
    spans = list(map(_span, values))
    places = (
        [n for n, c in enumerate(text) for _ in range(1 + (c > "\uffff"))]
        if OUTSIDE_THE_BMP.search(text)
        else []
    )
    if not any(places[end - 1 : end] != [end - 1] for _, end, _, _ in spans if places):
        return _checked(spans, text)

    def from_utf16(span: LabelledSpan) -> LabelledSpan:
        start, end = (
            places[n] if n < len(places) else n - len(places) + len(text) for n in span[:2]
        )
        return span._replace(start=start, end=end)

    signs = spans + [_span(t) for t in tokens or () if isinstance(t, dict) and "start" in t]
    readings = [(spans, signs), (list(map(from_utf16, spans)), list(map(from_utf16, signs)))]
    fitting = [found for found, shown in readings if not any(_problem(s, text) for s in shown)]
    if fitting[1:] and fitting[0] != fitting[1]:
        fitting = [found for found in fitting if all(_is_whole(span, text) for span in found)]
        if len(fitting) != 1:
            raise BadRecord(
                "a span follows a character such as an emoji, which some programs count as two, so "
                'its place is not clear. Give each span its own "text", which settles that.'
            )
    return fitting[0] if fitting else _checked(spans, text)


def _span(value: list[Any] | dict[str, Any]) -> LabelledSpan:
    parts, quoted = value, None
    if isinstance(value, dict):
        parts = [next((value[k] for k in keys if k in value), None) for keys in SPAN_KEYS]
        quoted = value.get("text")
    first, last, *labels = parts
    offsets = [re.fullmatch(r"([0-9]{1,18})(\.0+)?", str(n)) for n in (first, last)]
    if not (offsets[0] and offsets[1] and len(labels) == 1):
        raise BadRecord("expected a start, an end and a label for each span.")
    quoted = quoted if isinstance(quoted, str) else None
    return LabelledSpan(int(offsets[0][1]), int(offsets[1][1]), labels[0], quoted)


def _checked(spans: list[LabelledSpan], text: str) -> list[LabelledSpan]:
    for problem in filter(None, (_problem(span, text) for span in spans)):
        raise BadRecord(problem)
    return spans


def _problem(span: LabelledSpan, text: str) -> str:
    start, end, _, quoted = span
    if not start < end <= len(text):
        return f"a span from {start:,} to {end:,} does not fit a text of {len(text):,} characters."
    if quoted is not None and quoted.split() != text[start:end].split():
        return (
            f"the span from {start:,} to {end:,} is {short(text[start:end])}, not {short(quoted)}. "
            "Offsets count characters from 0, and the end is one past the last character."
        )
    return ""


def _is_whole(span: LabelledSpan, text: str) -> bool:
    """Whether it starts and ends with a letter that has no other letter beside it."""
    before, first, last, after = (
        f" {text} "[n] for n in (span.start, span.start + 1, span.end, span.end + 1)
    )
    return not (before.isalnum() or after.isalnum() or first.isspace() or last.isspace())


class SpanTags:
    """Tags the tokens of each span, and counts the spans that do not fit the tokens."""

    def __init__(self, split: Callable[[str], Sequence[str]]) -> None:
        """`split` gives the tokens of a clean text."""
        self._split = split
        self._misfits: dict[str, tuple[int, str]] = {}  # for each kind, its count and its first

    def tag(
        self, given: str, spans: Sequence[LabelledSpan], where: str
    ) -> tuple[list[str], list[str], list[tuple[str, int, int]]]:
        """The tokens and their tags. Of spans that overlap, the longest is kept.

        The third list has the label and the tokens of each span that had to be left out.
        """
        tokens, starts, ends = self._tokens(given)
        tags, lost = ["O"] * len(tokens), []
        for start, end, label in sorted({s[:3] for s in spans}, key=lambda s: (s[0] - s[1], s)):
            first, after, misfit = bisect_right(ends, start), bisect_left(starts, end), ""
            if first >= after:
                misfit = IS_BLANK
            elif set(tags[first:after]) != {"O"}:
                misfit = OVERLAPS
                lost.append((label, first, after))
            else:
                tags[first:after] = [f"B-{label}"] + [f"I-{label}"] * (after - first - 1)
                misfit = CUTS if starts[first] < start or end < ends[after - 1] else ""
            if misfit:
                count, example = self._misfits.get(
                    misfit, (0, f"{short(given[start:end])} ({where})")
                )
                self._misfits[misfit] = count + 1, example
        return tokens, tags, lost

    def report(self, warn: Warn) -> None:
        """Give a notice for each way in which spans did not fit."""
        for kind, (count, first) in self._misfits.items():
            warn(f"{kind.format(counted(count, 'span'))} The first is {first}.")

    def _tokens(self, given: str) -> tuple[list[str], list[int], list[int]]:
        """The tokens of the cleaned text, and where each starts and ends in the text as it came."""
        offsets = OffsetMap(given)
        tokens, places, end = list(self._split(offsets.text)), [], 0
        for token in tokens:
            start = offsets.text.index(token, end)
            end = start + len(token)
            places.append(offsets.span(start, end))
        return tokens, [start for start, _ in places], [end for _, end in places]
