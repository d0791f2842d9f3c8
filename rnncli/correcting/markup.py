"""Finding the prose of a document. Only what its parser calls text may be edited.

Each function gives a masked copy of each line, which is just as long. Prose is itself there, and
every other character is one of the three marks below.
"""

import html
import re
from collections import Counter
from collections.abc import Callable
from html.parser import HTMLParser
from itertools import accumulate
from typing import Any

SEEN_THROUGH = "\0"  # such as a tag, or the mark of emphasis: a word may stand right beside it
SOLID = "\1"  # such as code, or an entity for a letter: a word that touches it is only a piece
BETWEEN = "\2"  # such as a list's bullet, or an entity for a space: it parts two words
MARKS = SEEN_THROUGH + SOLID + BETWEEN

CODE_TAGS = {
    "code",
    "pre",
    "kbd",
    "samp",
    "var",
    "tt",
    "script",
    "style",
    "textarea",
    "math",
    "svg",
}
INLINE_TAGS = {
    "a",
    "b",
    "i",
    "u",
    "s",
    "em",
    "strong",
    "span",
    "font",
    "small",
    "sub",
    "sup",
    "wbr",
}
FENCE = re.compile(r"[\s>]*(?:[-*+] +|\d+[.)] +)?(`{3,}(?=[^`]*$)|~{3,})(.*)")
IN_PLAIN_TEXT = re.compile(
    r"(?P<code>(?<!`)(`{1,9})(?!`).{1,500}?(?<!`)\2(?!`)|\$?\{[^{}]{0,99}\}|<code>.{0,500}?</code>)"
    r"|(?P<entity>&#?\w{1,30};)|<!--.{0,500}?-->|</?[A-Za-z][\w:-]{0,30}(?:\s[^<>]{0,500})?/?>"
    r"|(?<!\w)_(?P<emphasized>[^\W_][^_]{0,500})_(?!\w)"
)


def _for_entity(entity: str) -> str:
    character = html.unescape(entity)
    return (BETWEEN if character.isspace() or character in '"“”«»—–…' else SOLID) * len(entity)


class PlainText:
    """Masks the lines of plain text as they come. Tags, code spans and fences are not prose."""

    def __init__(self) -> None:
        self._fence = ""  # that opened the block of code that the lines are in

    def masked(self, line: str) -> str:
        """The next line."""
        was_in_code, found = self._fence, FENCE.match(line)
        if found and not self._fence:
            self._fence = found[1]
        elif found and found[1].startswith(self._fence) and not found[2].strip():
            self._fence = ""
        if was_in_code or self._fence or re.match(r"[\d:.,]+ --> \d", line):  # a subtitle's time
            return SOLID * len(line)
        return IN_PLAIN_TEXT.sub(self._mask, line)

    @staticmethod
    def _mask(found: re.Match[str]) -> str:
        if found["emphasized"]:
            return SEEN_THROUGH + found["emphasized"] + SEEN_THROUGH
        if found["entity"]:
            return _for_entity(found[0])
        return (SOLID if found["code"] else SEEN_THROUGH) * len(found[0])


class _Html(HTMLParser):
    """Notes what each stretch of a page is. One that gets no note is a tag, a comment or such."""

    def __init__(self) -> None:
        super().__init__(convert_charrefs=False)
        self.notes: list[tuple[tuple[int, int], str]] = []  # a line and a column, and a mask
        self._open = Counter[str]()

    @property
    def is_in_code(self) -> bool:
        return any(self._open[tag] for tag in CODE_TAGS)

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._open[tag] += 1
        if tag in INLINE_TAGS:
            self.notes.append((self.getpos(), SEEN_THROUGH * len(self.get_starttag_text() or "")))

    def handle_endtag(self, tag: str) -> None:
        self._open[tag] = max(0, self._open[tag] - 1)
        if tag in INLINE_TAGS | CODE_TAGS:
            mark = SOLID if tag in CODE_TAGS else SEEN_THROUGH
            self.notes.append((self.getpos(), mark * len(f"</{tag}>")))

    def handle_data(self, data: str) -> None:
        self.notes.append((self.getpos(), SOLID * len(data) if self.is_in_code else data))

    def handle_entityref(self, name: str) -> None:
        self.notes.append((self.getpos(), _for_entity(f"&{name};")))

    def handle_charref(self, name: str) -> None:
        self.handle_entityref("#" + name)


def masked_html(lines: list[str]) -> list[str]:
    """The lines of a page."""
    parser, starts = _Html(), [0, *accumulate(len(line) + 1 for line in lines)]
    parser.feed("\n".join(lines) + "\n")  # with no `close`, a tag that is never finished is no text
    mask = [BETWEEN] * starts[-1]
    for (number, column), text in parser.notes:
        start = starts[number - 1] + column
        mask[start : start + len(text)] = text
    return ["".join(mask[n : n + len(line)]) for n, line in zip(starts, lines, strict=False)]


def masked_markdown(lines: list[str]) -> list[str]:
    """The lines of a Markdown document. Its blocks of HTML are left alone."""
    parser, env = _markdown_parser(), dict[str, Any]()
    masks, done = [[BETWEEN] * len(line) for line in lines], [0] * len(lines)
    has_toml = lines[:1] == ["+++"]
    source = "\n".join("---" if has_toml and line == "+++" else line for line in lines)
    for block in parser.parse(source, env):
        if block.type != "inline" or not block.map:
            continue
        env |= {"text": block.content, "mask": list(block.content), "html": _Html()}
        parser.inline.parse(block.content, parser, env, [])
        start = 0  # the parser gives a block's lines, so each piece is looked for in its line
        for number, piece in enumerate(block.content.split("\n"), block.map[0]):
            line, words, indent = lines[number], piece.strip(), len(piece) - len(piece.lstrip())
            is_last = line.endswith(words) and "|" not in line
            place = len(line) - len(words) if is_last else line.find(words, done[number])
            if place >= 0:
                done[number], first = place + len(words), start + indent
                masks[number][place : done[number]] = env["mask"][first : first + len(words)]
            start += len(piece) + 1
    return ["".join(mask) for mask in masks]


def _markdown_parser() -> Any:
    """A parser of blocks, whose rules for the text inside them each mask what they consume."""
    from markdown_it import MarkdownIt
    from mdit_py_plugins import amsmath, dollarmath, footnote, front_matter

    parser: Any = MarkdownIt("commonmark").enable(["table", "strikethrough"]).disable("inline")
    parser.use(front_matter.front_matter_plugin).use(amsmath.amsmath_plugin)
    parser.use(dollarmath.dollarmath_plugin, allow_digits=False, double_inline=True)
    parser.use(footnote.footnote_plugin, inline=False, move_to_end=False)
    rules = parser.inline.ruler
    for name, rule in list(zip(rules.get_active_rules(), rules.getRules(""), strict=True)):
        rules.at(name, _masking(name, rule))
    return parser


def _masking(name: str, rule: Callable[[Any, bool], bool]) -> Callable[[Any, bool], bool]:
    def masking_rule(state: Any, silent: bool) -> bool:
        start, env = state.pos, state.env
        if not rule(state, silent):
            return False
        if silent or state.src is not env["text"]:  # it is looking ahead, or inside an image
            return True
        text, mask = state.src[start : state.pos], env["mask"]
        if name == "html_inline":
            env["html"].feed(text)
        if name == "link":
            end = state.md.helpers.parseLinkLabel(state, start, True)
            if state.src[end : state.pos] not in ("]", "][]"):  # where its words are its address
                mask[start], mask[end : state.pos] = BETWEEN, SEEN_THROUGH * (state.pos - end)
                return True
        if name == "entity":
            mask[start : state.pos] = _for_entity(text)
        elif name != "text" or env["html"].is_in_code:
            is_thin = name in ("emphasis", "strikethrough", "html_inline", "footnote_ref")
            mask[start : state.pos] = (SEEN_THROUGH if is_thin else SOLID) * len(text)
        return True

    return masking_rule
