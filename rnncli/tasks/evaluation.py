"""What `eval` does with a language model: a summary, or rows for lines, words or tokens."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from rnncli.errors import RnncliError, Warn
from rnncli.inference.predictor import BEST, DETAIL, LOSS, TOP, Predictor
from rnncli.inference.scoring.adapt import DynamicEvaluator
from rnncli.inference.scoring.scorer import LineScore, Scored, Scorer, Totals
from rnncli.inference.scoring.words import (
    BoundaryPredictor,
    DynamicBoundaryPredictor,
    WordSums,
    record_words,
    with_boundary,
)
from rnncli.model_data import KINDS, ModelData
from rnncli.options.eval_options import EvalOptions
from rnncli.reading.inputs import Reader
from rnncli.reading.record import Record
from rnncli.reading.source import Source, names_of
from rnncli.reading.spool import rereadable
from rnncli.store.npz import load_model
from rnncli.tasks.task import (
    Comparison,
    LineScores,
    Passage,
    Result,
    ScoredLine,
    TextMetrics,
    TokenScores,
    UnknownCount,
    WordScores,
)


def load_rival(path: str) -> ModelData:
    """The language model that `--against` names."""
    model = load_model(path)
    if model.task != "lm":
        raise RnncliError(f"{path} is a {KINDS[model.task]}, and --against needs a language model.")
    return model


def make_scorer(model: ModelData, options: EvalOptions, kind: np.dtype) -> Scorer:
    """A scorer that gives the fields of `kind`, and any others that the options' rows need."""
    if options.html is not None:
        kind = TOP
    elif options.per_token:
        kind = DETAIL
    if options.per_word:
        kind = with_boundary(kind)
    predictor: Predictor
    if options.adapt:
        dynamic = DynamicBoundaryPredictor if options.per_word else DynamicEvaluator
        predictor = dynamic(model, kind)
    else:
        static = BoundaryPredictor if options.per_word else Predictor
        predictor = static(model, options.threads, kind)
    return Scorer(predictor, options.context or "", line_end=not options.no_line_end)


def score_files(
    models: Sequence[ModelData], sources: Sequence[Source], options: EvalOptions, warn: Warn
) -> Iterator[Result]:
    """Sum each model's scores over all the files. Each model reads them for itself."""
    if len(models) > 1:
        sources = [rereadable(source) for source in sources]
    for number, model in enumerate(models):
        reader = Reader(options, "lm", warn if number == 0 else lambda notice: None)
        totals, scorer = Totals(model), None
        for source in sources:
            if scorer is None or options.adapt:  # each file starts from the trained weights
                scorer = make_scorer(model, options, BEST)
            yield from _score_file(model, source, scorer.source(source, reader), options, totals)
        reader.finish()
        if not totals.tokens:
            raise RnncliError(f"There is no text in {names_of(sources)}: it is empty or blank.")
        yield TextMetrics(totals.summary(), baseline=totals.summary(baseline=True), model=number)
        if len(models) == 1:
            yield UnknownCount(totals.unknown, totals.tokens)


def _score_file(
    model: ModelData, source: Source, parts: Iterable[Scored], options: EvalOptions, totals: Totals
) -> Iterator[Result]:
    """Add one file's scores to `totals`, and yield any rows that the options ask for."""
    tokenizer = model.vocabulary.tokenizer
    words = WordSums(tokenizer, source.name)
    for scored in parts:
        totals.add(scored)
        if options.html is not None:
            yield Passage(scored)
        if options.per_token:
            yield TokenScores(list(scored.token_scores(model)))
        elif options.per_word and model.lines:  # each part is a whole line
            words = WordSums(tokenizer, source.name, scored.line)
            yield WordScores([*words.add(scored), *words.close()])
        elif options.per_word:
            yield WordScores(list(words.add(scored)))
    if last_word := words.close():
        yield WordScores(last_word)


def score_lines(
    models: Sequence[ModelData], sources: Sequence[Source], options: EvalOptions, warn: Warn
) -> Iterator[Result]:
    """Score each line from the initial state. No result waits for a line that has not arrived."""
    scorers = [make_scorer(model, options, LOSS) for model in models]
    reader = Reader(options, "lm", warn)
    unknown = tokens = 0
    for source in sources:
        for records in reader.groups(source, options.ids):
            if options.splits_lines:
                texts = [record for record in records if not record.is_null]
                parts = scorers[0].records(texts)
                for record, scored in zip(texts, parts, strict=True):
                    yield _rows_within(models[0], record, scored, options)
                scores = [scored.line_score() for scored in parts]
            else:
                lines = scored_lines(scorers, records)
                yield LineScores(lines)
                scores = [line.score for line in lines if line.score]
            unknown += sum(score.unknown for score in scores)
            tokens += sum(score.tokens for score in scores)
    reader.finish()
    if len(models) == 1:
        yield UnknownCount(unknown, tokens)


def _rows_within(model: ModelData, record: Record, scored: Scored, options: EvalOptions) -> Result:
    """A record's words or tokens. A field's line ends are all on its record's line."""
    if options.per_word:
        return WordScores(record_words(record, scored, model.vocabulary.tokenizer), id=record.id)
    scores = [row._replace(line=record.line) for row in scored.token_scores(model)]
    return TokenScores(scores, id=record.id)


def scored_lines(scorers: Sequence[Scorer], records: Sequence[Record]) -> list[ScoredLine]:
    """Each record with the first model's score, and how that compares with any other models'."""
    texts = [record for record in records if not record.is_null]
    by_model = [[scored.line_score() for scored in scorer.records(texts)] for scorer in scorers]
    lines = (
        ScoredLine(record, scores[0], _compare(scores) if len(scores) > 1 else None)
        for record, *scores in zip(texts, *by_model, strict=True)
    )
    return [ScoredLine(record) if record.is_null else next(lines) for record in records]


def _compare(scores: Sequence[LineScore]) -> Comparison:
    """The margin is Moore and Lewis's (2010) difference of cross-entropies."""
    bits = [score.bits for score in scores]
    margin = scores[0].bits_per_char - min(score.bits_per_char for score in scores[1:])
    return Comparison(best=bits.index(min(bits)), margin=margin)
