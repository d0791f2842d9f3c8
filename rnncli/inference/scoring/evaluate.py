"""What `eval` does with a language model: a summary, or scores for lines, words or tokens."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from rnncli.errors import RnncliError
from rnncli.inference.predictor import BEST, DETAIL, LOSS, TOP
from rnncli.inference.scoring.boundary import with_boundary
from rnncli.inference.scoring.scorer import Scorer
from rnncli.inference.scoring.scores import LineScore, Scored, TokenScore
from rnncli.inference.scoring.totals import Totals
from rnncli.inference.scoring.words import WordScore, record_words, stream_words
from rnncli.model_data import ModelData
from rnncli.options.eval_options import EvalOptions
from rnncli.reading.inputs import Inputs
from rnncli.reading.record import Record
from rnncli.reading.record_file import Group
from rnncli.text.tokenizers import has_unspaced_script

LONG_WORD = 8  # characters; in Chinese, a longer run is hardly ever one word

OnScored = Callable[[Scored], None]  # is shown each stretch of text that the first model scores


def ignore(part: Scored) -> None:
    """An `OnScored` that does nothing."""


def score_lines(
    models: Sequence[ModelData], inputs: Inputs, options: EvalOptions, on_scored: OnScored = ignore
) -> Iterator[tuple[Group, list[list[LineScore]]]]:
    """Each group of lines as it arrives, with each line's score from each model.

    A record whose text is null has no scores.
    """
    scorers = [_scorer(model, options, LOSS) for model in models]
    for group in inputs.groups():
        texts = [record for record in group.records if not record.is_null]
        by_model = [_shown(scorers[0].records(texts), on_scored)]
        by_model += [iter(scorer.records(texts)) for scorer in scorers[1:]]
        by_line = ([part.line_score() for part in parts] for parts in zip(*by_model, strict=True))
        yield group, [[] if record.is_null else next(by_line) for record in group.records]


def compare(scores: Sequence[LineScore]) -> tuple[int, float]:
    """Which score has the fewest bits, and the first one's margin over the best of the others.

    The margin is Moore and Lewis's (2010) difference of cross-entropies.
    """
    bits = [score.bits for score in scores]
    margin = scores[0].bits_per_char - min(score.bits_per_char for score in scores[1:])
    return bits.index(min(bits)), margin


def summarize(
    model: ModelData, inputs: Inputs, options: EvalOptions, on_scored: OnScored = ignore
) -> Totals:
    """The sums of the scores of all the files."""
    totals = Totals(model)
    for parts in _score_files(model, inputs, options, BEST, on_scored):
        for part in parts:
            totals.add(part)
    return totals


def score_tokens(
    model: ModelData, inputs: Inputs, options: EvalOptions, on_scored: OnScored = ignore
) -> Iterator[tuple[Record | None, list[TokenScore]]]:
    """The scores of a few tokens at a time, with their record if each is scored by itself."""
    if options.scores_each_line:  # a field's line ends are all on its record's line
        for record, part in _score_records(model, inputs, options, DETAIL, on_scored):
            yield record, [score._replace(line=record.line) for score in part.token_scores(model)]
        return
    for parts in _score_files(model, inputs, options, DETAIL, on_scored):
        yield from ((None, list(part.token_scores(model))) for part in parts)


def score_words(
    model: ModelData, inputs: Inputs, options: EvalOptions, on_scored: OnScored = ignore
) -> Iterator[tuple[Record | None, list[WordScore]]]:
    """The scores of a few words at a time, with their record if each is scored by itself."""
    tokenizer, kind = model.vocabulary.tokenizer, with_boundary(LOSS)
    if options.scores_each_line:
        for record, part in _score_records(model, inputs, options, kind, on_scored):
            yield record, record_words(part, tokenizer)
        return
    for parts in _score_files(model, inputs, options, kind, on_scored):
        if model.lines:  # each part is a whole line
            yield from ((None, record_words(part, tokenizer)) for part in parts)
        else:
            yield from ((None, words) for words in stream_words(parts, tokenizer))


def lacks_spaces(words: Iterable[WordScore]) -> bool:
    """Whether whole sentences seem to have been taken for words."""
    return any(len(score.word) > LONG_WORD and has_unspaced_script(score.word) for score in words)


def _score_records(
    model: ModelData, inputs: Inputs, options: EvalOptions, kind: np.dtype, on_scored: OnScored
) -> Iterator[tuple[Record, Scored]]:
    scorer = _scorer(model, options, kind)
    for group in inputs.groups():
        texts = [record for record in group.records if not record.is_null]
        yield from zip(texts, _shown(scorer.records(texts), on_scored), strict=True)


def _score_files(
    model: ModelData, inputs: Inputs, options: EvalOptions, kind: np.dtype, on_scored: OnScored
) -> Iterator[Iterator[Scored]]:
    """For each file that has any text, its stretches as they are scored."""
    scorer = _scorer(model, options, kind if options.html is None else with_boundary(TOP))
    has_text = False
    for file in inputs.files():
        parts = _shown(scorer.file(file, inputs.is_plain, options.adapt), on_scored)
        if first := next(parts, None):
            has_text = True
            yield chain([first], parts)
    if not has_text:
        raise RnncliError(f"There is no text in {inputs}: it is empty or blank.")


def _shown(parts: Iterable[Scored], on_scored: OnScored) -> Iterator[Scored]:
    for part in parts:
        on_scored(part)
        yield part


def _scorer(model: ModelData, options: EvalOptions, kind: np.dtype) -> Scorer:
    threads = 1 if options.adapt else options.threads
    return Scorer(model, kind, options.context or "", not options.no_line_end, threads)
