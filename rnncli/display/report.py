"""`eval --html`: one self-contained page, with the text coloured by L<t>."""

import base64
import hashlib
import html
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.resources import files
from itertools import islice
from pathlib import PurePath
from string import Template

import numpy as np

from rnncli import limits
from rnncli.display import describe
from rnncli.display.escape import escape_controls, one_line, visible
from rnncli.display.style import heat_level, heat_thresholds, uniform_loss
from rnncli.model_data import ModelData
from rnncli.scoring.scores import Scored, TokenScore
from rnncli.scoring.summary import Summary, Totals, guess_from_counts

PLACES, CONTEXT = 10, 12  # surprising places listed, and the tokens shown before each


@dataclass(frozen=True)
class ReportToken:
    """One token on the page, with its loss and the text of its tooltip."""

    file: str
    gap: str  # the spaces before it
    text: str
    loss: float
    tip: str


class HtmlReport:
    """Collects scored text with `add`, and then lays it out as a web page with `page`."""

    def __init__(self, model: ModelData) -> None:
        self.model, self._top = model, uniform_loss(model.config.outputs)
        self.tokens: list[ReportToken] = []
        self.totals = Totals(guess_from_counts(model))
        self._gap = ""  # the spaces that ended the last part
        self._worst: list[tuple[float, str]] = []  # the losses and the rows of the surprises

    def add(self, part: Scored) -> None:
        """Take in the tokens of `part` while there is room for them, and its worst places."""
        first, room = self.totals.tokens, limits.REPORT_TOKENS - len(self.tokens)
        self.totals.add(part)
        spans, end, gaps = self.model.vocabulary.tokenizer.spans(part.text), 0, []
        for start, stop in spans:
            gaps.append(self._gap + part.text[end:start])
            self._gap, end = "", stop
        self._gap += part.text[end:]
        worst = set(np.argsort(-part.scores["loss"], kind="stable")[:PLACES].tolist())
        if not room and len(self._worst) == PLACES:  # most of a long text can be passed over
            worst = {t for t in worst if part.scores["loss"][t] > self._worst[-1][0]}
        rows = islice(part.token_scores(self.model), max(room, 1 + max(worst, default=-1)))
        for t, (row, (start, stop)) in enumerate(zip(rows, spans, strict=False)):
            text, scores = part.text[start:stop], part.scores[t]
            if t < room:
                tip = self._tip(
                    row, zip(scores["top"].tolist(), scores["top_p"].tolist(), strict=True)
                )
                self.tokens.append(ReportToken(row.file, gaps[t], text, row.loss, tip))
            if t in worst:
                before = part.text[spans[max(0, t - CONTEXT)][0] : start]
                self._worst.append((row.loss, self._place(first + t, row, before, text)))
        self._worst = sorted(self._worst, key=lambda pair: -pair[0])[:PLACES]

    def page(self) -> str:
        """Return the page's HTML, with the model's summary beside the baseline's at the top."""
        summary, baseline = self.totals.summary(), self.totals.summary(baseline=True)
        assets = files("rnncli.display")
        script = assets.joinpath("report.js").read_text("utf-8")
        names = list(dict.fromkeys(token.file for token in self.tokens))
        steps = enumerate(heat_thresholds(self._top))
        return Template(assets.joinpath("report.html").read_text("utf-8")).substitute(
            title=_safe(", ".join(map(_base_name, names))),
            network=describe.network(self.model),
            counts=describe.counts(summary),
            summary=_summary_row("This model", summary)
            + _summary_row("Frequencies alone", baseline),
            legend="".join(f'<span class="h{level}">{loss:.1f}</span>' for level, loss in steps),
            places="".join(row for _, row in self._worst),
            notice=self._notice(summary.tokens),
            text=self._text(headed=len(names) > 1),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )

    def _tip(self, row: TokenScore, guesses: Iterable[tuple[int, float]]) -> str:
        """A small table, with tabs between its cells: the token, then the model's top guesses."""
        name = visible(row.token) + (" (unknown)" if row.unknown else "")
        lines = [f"{name}\t{_percent(row.probability)}, L<t> {row.loss:.2f}, rank {row.rank:,}"]
        lines += [f"{visible(self.model.output(k))}\t{_percent(p)}" for k, p in guesses if p]
        return "\n".join(lines)

    def _notice(self, total: int) -> str:
        if len(self.tokens) == total:
            return ""
        shown = f"Only the first {len(self.tokens):,} of {total:,} tokens are shown."
        return f'<p class="notice">{shown} The summary and the list cover all.</p>'

    def _text(self, headed: bool) -> str:
        parts, file = [], None
        for n, token in enumerate(self.tokens):
            if headed and token.file != file:
                file = token.file
                parts.append(f"<h3>{_safe(_base_name(file))}</h3>")
            parts.append(_safe(token.gap) + self._span(n, token))
        return "".join(parts)

    def _span(self, n: int, token: ReportToken) -> str:
        """Only the first token is a stop for Tab. The arrow keys lead to the others."""
        start = f'<span id="t{n}" tabindex="{-1 if n else 0}" data-tip="{_safe(token.tip)}"'
        colour = f"h{heat_level(token.loss, self._top)}"
        if token.text == "\n":
            return f'{start} class="{colour} end"></span>\n'
        return f'{start} class="{colour}">{_safe(token.text)}</span>'

    def _place(self, n: int, row: TokenScore, before: str, text: str) -> str:
        """A row of the list of surprises. It links to its token, if the page shows that."""
        link = f' href="#t{n}"' if n < limits.REPORT_TOKENS else ""
        level, name = heat_level(row.loss, self._top), _safe(visible(text) or "…")
        place = f'{_safe(one_line(before))}<a{link} class="h{level}">{name}</a>'
        expected = f"<td class=where dir=auto>{_safe(visible(row.predicted))}"
        return (
            f"<tr><td>{row.loss:.2f}<td>{row.line:,}<td class=where dir=auto>{place}{expected}</tr>"
        )


def _summary_row(name: str, scores: Summary) -> str:
    measures = describe.measures(scores)
    columns = "loss", "perplexity", "bits_per_char", "accuracy"
    cells = "".join(f"<td>{measures[column]}</td>" for column in columns)
    return f"<tr><th>{name}</th>{cells}</tr>"


def _percent(p: float) -> str:
    return f"{p:.1%}" if p >= 0.001 or not p else f"1 in {min(1 / p, 1e15):,.0f}"


def _base_name(path: str) -> str:
    """A report is passed on, and the folders of a path may name a person."""
    return one_line(PurePath(path).name)


def _safe(text: str) -> str:
    return html.escape(escape_controls(text))
