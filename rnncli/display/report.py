"""`eval --html`: one self-contained page, with the text coloured by L<t>."""

import base64
import hashlib
import html
import math
from dataclasses import dataclass
from importlib.resources import files
from string import Template

from rnncli import limits
from rnncli.display import describe
from rnncli.display.escape import escaped, one_line, visible
from rnncli.display.style import HEAT, heat_level, hottest
from rnncli.inference.score import Scored, Summary
from rnncli.model import ModelData

PLACES, CONTEXT = 10, 12  # surprising places listed, and the tokens shown before each


@dataclass(frozen=True)
class Token:
    file: str
    line: int
    gap: str  # the spaces before it
    text: str
    loss: float
    tip: str


class Report:
    def __init__(self, model: ModelData) -> None:
        self.model, self._top = model, hottest(model.shape.outputs)
        self.tokens: list[Token] = []

    def add(self, part: Scored) -> None:
        """Take in the tokens of `part` while there is room for them."""
        room, end = range(limits.REPORT_TOKENS - len(self.tokens)), 0
        if not room:
            return
        spans = self.model.vocabulary.tokenizer.spans(part.text)
        rows = zip(room, spans, part.token_scores(self.model), part.scores, strict=False)
        for _, (start, stop), row, scores in rows:
            name = visible(row.token) + " (unknown)" * row.unknown
            tip = [f"{name}\tL<t> {row.loss:.2f}, p {_percent(row.probability)}, rank {row.rank:,}"]
            guesses = zip(scores["top"].tolist(), scores["top_p"].tolist(), strict=True)
            tip += [f"{visible(self.model.output(k))}\t{_percent(p)}" for k, p in guesses if p]
            gap, text, end = part.text[end:start], part.text[start:stop], stop
            self.tokens.append(Token(row.file, row.line, gap, text, row.loss, "\n".join(tip)))

    def page(self, summary: Summary, baseline: Summary) -> str:
        assets = files("rnncli.display")
        script = assets.joinpath("report.js").read_text("utf-8")
        cut = (
            f"Only the first {len(self.tokens):,} of {summary.tokens:,} tokens are shown. "
            "The summary covers all."
        )
        return Template(assets.joinpath("report.html").read_text("utf-8")).substitute(
            title=_safe(one_line(", ".join(dict.fromkeys(token.file for token in self.tokens)))),
            network=describe.network(self.model),
            counts=f"{summary.tokens:,} tokens, {summary.characters:,} characters, "
            f"{summary.unknown:,} unknown",
            summary="".join(
                _summary_row(*pair)
                for pair in (("This model", summary), ("Frequencies alone", baseline))
            ),
            legend="".join(
                f'<span class="h{n}">{self._top * n / (len(HEAT) - 1):.1f}</span>'
                for n in range(len(HEAT))
            ),
            places="".join(
                map(
                    self._place,
                    sorted(range(len(self.tokens)), key=lambda n: -self.tokens[n].loss)[:PLACES],
                )
            ),
            notice=f'<p class="notice">{cut}</p>' if len(self.tokens) < summary.tokens else "",
            text="".join(map(self._span, range(len(self.tokens)))),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )

    def _span(self, n: int) -> str:
        token = self.tokens[n]
        heading = (
            f"<h3>{_safe(one_line(token.file))}</h3>"
            if self.tokens[n - 1].file != token.file
            else ""
        )
        kind = f"h{heat_level(token.loss, self._top)}" + " end" * (token.text == "\n")
        attributes = (
            f'id="t{n}" class="{kind}" tabindex="{-1 if n else 0}" data-tip="{_safe(token.tip)}"'
        )
        inside, after = ("", "\n") if token.text == "\n" else (_safe(token.text), "")
        return f"{heading}{token.gap}<span {attributes}>{inside}</span>{after}"

    def _place(self, n: int) -> str:
        token = self.tokens[n]
        before = "".join(t.gap + t.text for t in self.tokens[max(0, n - CONTEXT) : n]) + token.gap
        level, name = heat_level(token.loss, self._top), _safe(visible(token.text) or "…")
        place = f'{_safe(one_line(before))}<a href="#t{n}" class="h{level}">{name}</a>'
        return f"<tr><td>{token.loss:.2f}<td>{token.line:,}<td class=where>{place}</tr>"


def _summary_row(name: str, scores: Summary) -> str:
    cells = (
        f"{scores.loss:.3f}",
        f"{scores.perplexity:,.2f}",
        f"{scores.bits_per_char:.3f}",
        f"{scores.accuracy:.1%}",
    )
    return f"<tr><th>{name}</th>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"


def _percent(p: float) -> str:
    return f"{p:.1%}" if p >= 0.001 or not p else f"1 in {10 ** min(-math.log10(p), 15):,.0f}"


def _safe(text: str) -> str:
    return html.escape(escaped(text))
