"""The ways to evaluate a model on files. Each yields its results as they are worked out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rnncli.errors import RnncliError
from rnncli.inference import metrics
from rnncli.inference.metrics import LabelSummary
from rnncli.inference.predictor import BEST, DETAIL, LOSS, TOP, Predictor
from rnncli.inference.score import (
    LineScore,
    Scored,
    Summary,
    TokenScore,
    Totals,
    score_records,
    score_source,
)
from rnncli.inference.tagging import Labeller
from rnncli.model_data import ModelData
from rnncli.options import LINE_OPTIONS, EvalOptions, flag
from rnncli.text.labelled import read_examples
from rnncli.text.read import Source
from rnncli.text.records import Record, read_records


@dataclass(frozen=True)
class TokenScores:
    """The scores of consecutive tokens, under `per_token`."""

    scores: list[TokenScore]
    id: str | None = None  # of their line, under `ids`
    tags: Sequence[str] = ()  # the right answers, if the model is a tagger


@dataclass(frozen=True)
class LineScores:
    """Consecutive lines, each with its score. Under `keep_below`, only those that are kept."""

    lines: list[tuple[Record, LineScore]]


@dataclass(frozen=True)
class Passage:
    """A stretch of text with the model's top guesses for each token, under `html`."""

    scored: Scored


@dataclass(frozen=True)
class TextMetrics:
    """How well a language model did overall, beside a guess from token frequencies alone."""

    summary: Summary
    baseline: Summary


@dataclass(frozen=True)
class LabelMetrics:
    """How well a tagger or a classifier did overall."""

    summary: LabelSummary
    spans: bool  # whether F1 counts whole entities, and not single labels


@dataclass(frozen=True)
class UnknownCount:
    """How many of all the tokens scored were unknown to a language model. This comes last."""

    unknown: int
    tokens: int


Result = TokenScores | LineScores | Passage | TextMetrics | LabelMetrics | UnknownCount


def evaluate_language_model(
    model: ModelData, sources: Sequence[Source], options: EvalOptions
) -> Iterator[Result]:
    """Score text with a language model: a line at a time if an option asks, or else by files."""
    if options.given(*LINE_OPTIONS):
        return _score_lines(model, sources, options)
    return _score_files(model, sources, options)


def evaluate_labeller(
    model: ModelData, sources: Sequence[Source], options: EvalOptions
) -> Iterator[Result]:
    """Compare a tagger's or a classifier's answers with the labels in the files.

    An option that needs a language model is refused at once, before any file is read.
    """
    for name in options.given(*LINE_OPTIONS, "adapt", "html"):
        model.require_language_model(flag(name))
    if options.per_token and model.config.whole_line:
        model.require_language_model("--per-token")
    return _score_examples(model, sources, options)


def _score_files(
    model: ModelData, sources: Sequence[Source], options: EvalOptions
) -> Iterator[Result]:
    """Score each file from the initial state, and sum the scores over all the files."""
    if options.html is not None:
        kind = TOP
    elif options.per_token:
        kind = DETAIL
    else:
        kind = BEST
    totals = Totals(model)
    for source in sources:
        for scored in score_source(model, source, kind, options.adapt):
            totals.add(scored)
            if options.html is not None:
                yield Passage(scored)
            if options.per_token:
                yield TokenScores(list(scored.token_scores(model)))
    if not totals.tokens:
        names = ", ".join(map(str, sources))
        raise RnncliError(f"There is no text in {names}: it is empty or blank.")
    summary = totals.summary()
    yield TextMetrics(summary, baseline=totals.summary(baseline=True))
    yield UnknownCount(summary.unknown, summary.tokens)


def _score_lines(
    model: ModelData, sources: Sequence[Source], options: EvalOptions
) -> Iterator[Result]:
    """Score each line from the initial state. No result waits for a line that has not arrived."""
    predictor = Predictor(model, kind=DETAIL if options.per_token else LOSS)
    unknown = tokens = 0
    for source in sources:
        for records in read_records(source, options.ids, options.field):
            batch = list(zip(records, score_records(predictor, records), strict=True))
            lines = [(record, scored.line_score()) for record, scored in batch]
            unknown += sum(score.unknown for _, score in lines)
            tokens += sum(score.tokens for _, score in lines)
            if options.per_token:
                for record, scored in batch:  # a field's line ends are all on its record's line
                    scores = [row._replace(line=record.line) for row in scored.token_scores(model)]
                    yield TokenScores(scores, id=record.id)
            elif (limit := options.keep_below) is not None:
                kept = [(record, score) for record, score in lines if score.bits_per_char < limit]
                yield LineScores(kept)
            else:
                yield LineScores(lines)
    yield UnknownCount(unknown, tokens)


def _score_examples(
    model: ModelData, sources: Sequence[Source], options: EvalOptions
) -> Iterator[Result]:
    labeller = Labeller(model)
    examples = read_examples(sources, model.task, options.label_column, options.text_column)
    evaluated = metrics.evaluate(labeller, examples)
    if options.per_token:
        for sentence in evaluated:
            scores = list(metrics.token_scores(labeller, sentence))
            yield TokenScores(scores, tags=sentence.example.labels)
    else:
        yield LabelMetrics(metrics.summarize(labeller, evaluated), spans=labeller.bio)
