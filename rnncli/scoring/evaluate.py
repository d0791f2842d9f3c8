"""What `eval` does with a language model: a summary, or scores for lines, words or tokens."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, cycle
from typing import NamedTuple

import numpy as np

from rnncli.errors import RnncliError, counted
from rnncli.model_data import ModelData
from rnncli.predictor import BEST, DETAIL, LOSS, TOP
from rnncli.reading.cleanup import whole_text
from rnncli.reading.inputs import Inputs
from rnncli.reading.record import Record, as_name
from rnncli.reading.record_file import Group, RecordFile
from rnncli.scoring.boundary import with_boundary
from rnncli.scoring.eval_options import EvalOptions
from rnncli.scoring.scorer import Scorer
from rnncli.scoring.scores import LineScore, Scored, TokenScore
from rnncli.scoring.totals import Totals, guess_from_counts
from rnncli.scoring.words import WordScore, record_words, stream_words
from rnncli.styles import styles_from_column
from rnncli.text.tokenizers import has_unspaced_script

LONG_WORD = 8  # characters; in Chinese, a longer run is hardly ever one word

OnScored = Callable[[Scored], None]  # is shown each stretch of text that the first model scores


class Place(NamedTuple):
    """Where a text that is scored by itself comes from."""

    file: RecordFile
    record: Record
    field: str


def ignore(part: Scored) -> None:
    """An `OnScored` that does nothing."""


def score_lines(
    models: Sequence[ModelData], inputs: Inputs, options: EvalOptions
) -> Iterator[tuple[Group, list[Sequence[LineScore]]]]:
    """Each group of lines as it arrives, with each text's score from each model.

    With several fields, a record's texts follow one another. A text that is null has no scores.
    """
    scorers = [scorer_for(model, inputs, options, LOSS) for model in models]
    for group in inputs.groups():
        records = _one_for_each_field(group.records, options)
        texts = [record for record in records if not record.is_null]
        by_model = [scorer.records(texts).line_scores() for scorer in scorers]
        by_text = zip(*by_model, strict=True)
        yield group, [() if record.is_null else next(by_text) for record in records]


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
    totals = Totals(guess_from_counts(model))
    for parts in _score_files(model, inputs, options, BEST, on_scored):
        for part in parts:
            totals.add(part)
    return totals


def summarize_groups(
    model: ModelData, inputs: Inputs, options: EvalOptions, on_scored: OnScored = ignore
) -> dict[str | None, Totals]:
    """The sums of the scores of each group, in the order in which the groups first appear."""
    groups, guess = dict[str | None, Totals](), guess_from_counts(model)
    for place, part in _score_records(model, inputs, options, BEST, on_scored):
        name = group_of(place.record, options)
        if name not in groups:
            groups[name] = Totals(guess)
        groups[name].add(part)
    if not groups:
        raise RnncliError(f"There is no text in {inputs}: it is empty or blank.")
    return groups


def group_of(record: Record, options: EvalOptions) -> str | None:
    """The record's value for --group-by, or None if it has none."""
    return None if options.group_by is None else as_name(record.others[options.group_by])


def score_tokens(
    model: ModelData, inputs: Inputs, options: EvalOptions, on_scored: OnScored = ignore
) -> Iterator[tuple[Place | None, list[TokenScore]]]:
    """The scores of a few tokens at a time, with their place if each record is scored by itself."""
    if options.scores_each_line:  # a field's line ends are all on its record's line
        for place, part in _score_records(model, inputs, options, DETAIL, on_scored):
            yield place, [score._replace(line=part.line) for score in part.token_scores(model)]
        return
    for parts in _score_files(model, inputs, options, DETAIL, on_scored):
        yield from ((None, list(part.token_scores(model))) for part in parts)


def score_words(
    model: ModelData, inputs: Inputs, options: EvalOptions, on_scored: OnScored = ignore
) -> Iterator[tuple[Place | None, list[WordScore]]]:
    """The scores of a few words at a time, with their place if each record is scored by itself."""
    tokenizer, kind = model.vocabulary.tokenizer, with_boundary(LOSS)
    if options.scores_each_line:
        for place, part in _score_records(model, inputs, options, kind, on_scored):
            yield place, record_words(part, tokenizer)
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
) -> Iterator[tuple[Place, Scored]]:
    scorer, nulls = scorer_for(model, inputs, options, kind), 0
    for group in inputs.groups():
        records = _one_for_each_field(group.records, options)
        places = [Place(group.file, *pair) for pair in zip(records, cycle(options.text_fields))]
        places = [place for place in places if not place.record.is_null]
        nulls += len(records) - len(places)
        parts = scorer.records([place.record for place in places]).parts()
        yield from zip(places, shown(parts, on_scored), strict=True)
    if nulls:
        inputs.warn(f"Skipped {counted(nulls, 'record')} whose text is empty or null.")


def _one_for_each_field(records: list[Record], options: EvalOptions) -> list[Record]:
    """Each record, and after it a copy that has each further --field as its text."""
    if not (names := options.text_fields[1:]):
        return records
    copies = []
    for record in records:
        copies.append(record)
        for given in (record.others[name] or "" for name in names):
            text = whole_text(given)
            copies.append(record._replace(given=given, text=text, is_null=not text))
    return copies


def _score_files(
    model: ModelData, inputs: Inputs, options: EvalOptions, kind: np.dtype, on_scored: OnScored
) -> Iterator[Iterator[Scored]]:
    """For each file that has any text, its stretches as they are scored."""
    scorer = scorer_for(
        model, inputs, options, kind if options.html is None else with_boundary(TOP)
    )
    has_text = False
    for file in inputs.files():
        parts = shown(scorer.file(file, inputs.is_plain, options.adapt), on_scored)
        if first := next(parts, None):
            has_text = True
            yield chain([first], parts)
    if not has_text:
        raise RnncliError(f"There is no text in {inputs}: it is empty or blank.")


def shown(parts: Iterable[Scored], on_scored: OnScored) -> Iterator[Scored]:
    """The same parts, each of which is first shown to `on_scored`."""
    for part in parts:
        on_scored(part)
        yield part


def scorer_for(model: ModelData, inputs: Inputs, options: EvalOptions, kind: np.dtype) -> Scorer:
    """A scorer that follows the options, and gives each token a score of this `kind`."""
    threads = 1 if options.adapt else options.threads
    column = options.label_column if model.styles else None
    style_of = None if column is None else styles_from_column(model, column, inputs.warn)
    return Scorer(model, kind, options.context or "", not options.no_line_end, threads, style_of)
