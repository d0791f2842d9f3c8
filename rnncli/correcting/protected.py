"""The parts of a text that are not prose, and that `correct` therefore never edits."""

# Before Python 3.11.5, the `re` module gets possessive repeats of groups wrong.
import regex as re

from rnncli.text.tokenizers import UNSPACED

Span = tuple[int, int]

ALNUM = rf"[^\W{UNSPACED}]"  # with the underscore
INNER = rf"[^\s{UNSPACED}\u3000-\u303f\uff00-\uffef<>\"]"  # what an address can hold
START = rf"(?<!{ALNUM})"

# These are never cut, even by --insert. No pattern looks further than a few hundred characters.
WHOLE = [
    r"(?<!`)(?P<ticks>`++).{1,500}?(?<!`)(?P=ticks)(?!`)",  # Markdown's code spans
    r"<!--.{0,500}?-->|</?[A-Za-z][\w:-]*+(?:\s[^<>]{0,500})?/?>|&#?\w{1,30};",  # HTML
    r"(?<=\])\([^\s()]{1,500}\)|(?<=\])\[[\w -]{1,99}\]",  # where a link leads
    rf"(?:[a-z][a-z+]{{1,15}}://|www\.|mailto:){INNER}*(?<![.,;:!?])",
    rf"{START}{ALNUM}{{0,99}}+(?:[.+-]{ALNUM}{{1,99}}+){{0,9}}@{ALNUM}++(?:[.-]{ALNUM}++)*",
    rf"{START}(?:{ALNUM}{{0,40}}+[./\\-]){{0,20}}{ALNUM}{{1,40}}+\.[a-z][a-z0-9]{{0,3}}\b(?:/{INNER}*)?",
    r"\d++(?:[.,:/'-]\d++)*%?",
]
# Nor is the spelling of these changed.
CODE = [
    # Names with a dot, a slash or another such mark inside, or before them.
    rf"{START}(?:{ALNUM}{{1,99}}+)?(?:(?:[.=/\\]|::|->)++{ALNUM}++(?:-{ALNUM}++)*+)++",
    rf"{START}(?={ALNUM}{{0,99}}[\d_]){ALNUM}++",  # x2, snake_case
    rf"(?<![\w-])--?[a-z][\w-]*+(?:=\S+)?|[#$%@\\]{ALNUM}++|{START}{ALNUM}{{1,99}}+(?=\(\S|\[\S)",
    r"\$?\{[^{}]{0,99}\}+|(?<!\w):[a-z_]++:",  # templates, and the names of emoji
]
UNITS = "[kmcdnµ]?[mglsvwa]|[kmgt]i?[bw]|[kmg]?hz|ft|lbs?|oz|mph|kph|rpm|px|pt|mins?|hrs?|secs?"
SHORT_FORMS = (
    "etc|vs|cf|viz|al|approx|ca|figs?|vols?|pp|ibid|dept|eq|ch|sec|ed|esp|incl|resp|"
    "mrs?|ms|dr|prof|jr|sr|st|mt|inc|ltd|co"
)
# Nor are these taken for typos.
NOT_WORDS = [
    rf"{START}(?=[a-z]{{0,40}}[A-Z]{{0,40}}(?<=[a-z])[A-Z]|[A-Z]++[a-z]++[A-Z]|[A-Z]{{2,}}+[a-z]){ALNUM}++",
    rf"(?<=\d )(?i:{UNITS}|[a-z]{{1,3}})\b(?!')",
    rf"\b(?i:{SHORT_FORMS})\.|\b[A-Za-z]{{1,5}}\.(?=,| \d)|\b(?i:vs|etc)\b",
    r"\b(?i:(?=[ivx]{2})x{0,3}(?:ix|iv|v?i{0,3}))\b",  # Roman numerals
]
FENCE = re.compile(r"[\s>]*(?:[-*+] +|\d+[.)] +)?(```+(?!.*`)|~~~+)(.*)")


class Protector:
    """Finds what must be left alone in each line of a document, in order."""

    def __init__(self, *kinds: list[str]) -> None:
        """`kinds` are some of this module's lists."""
        self._patterns = [re.compile(pattern) for kind in kinds for pattern in kind]
        self.restart()

    def restart(self) -> None:
        """Go on to another document."""
        self._fence = ""  # that opened the block of code that the lines are in
        self._was_code = False

    @property
    def is_in_code(self) -> bool:
        """Whether the last line was part of a fenced block."""
        return self._was_code

    def spans(self, line: str) -> list[Span]:
        """The parts of the next line, in order. Those that overlap or touch are joined."""
        was_in_code, found = self._fence, FENCE.match(line)
        if found and not self._fence:
            self._fence = found[1]
        elif found and found[1].startswith(self._fence) and not found[2].strip():
            self._fence = ""
        self._was_code = bool(was_in_code or self._fence)
        if self._was_code:
            return [(0, len(line))]
        spans: list[Span] = []
        for start, end in sorted(m.span() for p in self._patterns for m in p.finditer(line)):
            if spans and start <= spans[-1][1]:
                start, end = spans[-1][0], max(end, spans.pop()[1])
            spans.append((start, end))
        return spans
