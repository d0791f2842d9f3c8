"""Tables with a word in each row, whose words are scored in the context of their sentences."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from rnncli import limits
from rnncli.errors import RnncliError
from rnncli.model_data import ModelData
from rnncli.predictor import LOSS
from rnncli.reading.inputs import Inputs
from rnncli.reading.record import Record, as_name
from rnncli.reading.record_file import Group
from rnncli.scoring.boundary import with_boundary
from rnncli.scoring.eval_options import EvalOptions
from rnncli.scoring.evaluate import OnScored, scorer_for, shown
from rnncli.scoring.scores import Scored
from rnncli.scoring.words import record_words
from rnncli.text.tokenizers import UNK, Tokenizer
from rnncli.text.word_list import writes_spaces


class RowScore(NamedTuple):
    """The score of the word or the words in one row. docs/outputs.md explains the fields."""

    unknown: bool
    loss: float
    surprisal: float


def score_rows(
    model: ModelData, inputs: Inputs, options: EvalOptions, on_scored: OnScored
) -> Iterator[tuple[Group, list[RowScore | None]]]:
    """Each group of whole sentences, with the score of each row that has a word."""
    scorer, space = (
        scorer_for(model, inputs, options, with_boundary(LOSS)),
        " " * writes_spaces(model.vocabulary),
    )
    for group, starts in _whole_sentences(inputs, options.sentence_column or ""):
        rows = [group.records[start:end] for start, end in pairwise([*starts, len(group.records)])]
        sentences = [[row for row in sentence if not row.is_null] for sentence in rows]
        sentences = [sentence for sentence in sentences if sentence]
        texts = [space.join(row.text for row in sentence) for sentence in sentences]
        records = [
            sentence[0]._replace(given=text.replace("\n", " "), text=text.replace("\n", " "))
            for sentence, text in zip(sentences, texts, strict=True)
        ]
        scores = iter(
            [
                score
                for sentence, part in zip(
                    sentences, shown(scorer.records(records).parts(), on_scored), strict=True
                )
                for score in _sum_by_row(sentence, part, model.vocabulary.tokenizer, space)
            ]
        )
        yield group, [None if row.is_null else next(scores) for row in group.records]


def _sum_by_row(
    rows: Sequence[Record], part: Scored, tokenizer: Tokenizer, space: str
) -> list[RowScore]:
    """Share a sentence's losses among its rows: by words, or by tokens if it has no spaces."""
    if space:
        pieces = [(w.start, w.loss, w.unknown) for w in record_words(part, tokenizer)]
    else:
        starts = [start for start, _ in tokenizer.spans(part.text)]
        pieces = [
            *zip(starts, part.scores["loss"].tolist(), (part.ids == UNK).tolist(), strict=True)
        ]
    ends = list(accumulate(len(row.text) + len(space) for row in rows))
    losses, unknown = [0.0] * len(rows), [False] * len(rows)
    for start, loss, is_unknown in pieces:
        if start < len(part.given):  # the line end belongs to no row
            n = bisect_right(ends, start)
            losses[n] += loss
            unknown[n] |= is_unknown
    return [RowScore(u, loss, loss / math.log(2)) for u, loss in zip(unknown, losses, strict=True)]


def _whole_sentences(inputs: Inputs, column: str) -> Iterator[tuple[Group, list[int]]]:
    """The rows, in groups that cut no sentence, with the index of each sentence's first row."""
    for file in inputs.files():
        held, starts, name, length = Group(file, [], {}), [0], None, 0
        for group in file.groups():
            for n, row in enumerate(group.records, len(held.records)):
                if (new := as_name(row.others[column])) not in (None, name):
                    starts.append(n)
                    name, length = new, 0
                if (length := length + len(row.text) + 1) > limits.LINE:
                    raise RnncliError(
                        f"{file.source}, line {row.line}: a sentence of over {limits.LINE:,} "
                        "characters. Does --sentence-column name the right column?"
                    )
            held.extend(group)
            if starts[-1]:
                whole, held = held.split(starts[-1])
                yield whole, starts[:-1]
                starts = [0]
        yield held, starts
