"""The job that gives a row to each line, record, word or token. docs/scoring.md lists the keys."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, islice
from typing import Any

from rnncli.errors import RnncliError, UsageError, short
from rnncli.formats.fields import Group, Text, sentences, text_key
from rnncli.formats.inputs import Inputs
from rnncli.formats.records import RecordFile
from rnncli.formats.tables import TableFile, tells_sentences_apart
from rnncli.formats.writer import Results
from rnncli.model_data import ModelData
from rnncli.options import option
from rnncli.predictor import DETAIL, LOSS
from rnncli.scoring.scorer import OnScored, Scorer, ScorerOptions
from rnncli.scoring.scores import LineScore, Scored
from rnncli.scoring.words import record_words, stream_words, with_boundary
from rnncli.serialize import Row, with_distinct_keys
from rnncli.text.tokenizers import LINE_END, UNK, has_unspaced_script
from rnncli.text.vocabulary import Vocabulary
from rnncli.text.word_list import writes_spaces

BEST_FIELD = "best_field"  # it follows the scores of several fields
WORD_IN_A_ROW: Row = {"unknown": None, "loss": None, "surprisal": None}
UNRELIABLE_WORDS = "the surprisal of their words is not reliable"
LONG_WORD = 8  # characters; in Chinese, a longer run is hardly ever one word


@dataclass(frozen=True)
class RowOptions(ScorerOptions):
    """What gets a row."""

    per_line: bool = option(
        bool, "Score each line or record by itself, and give it a row.", "Results", False
    )
    per_word: bool = option(
        bool, "Give each word a row, with its surprisal in bits.", "Results", False
    )
    per_token: bool = option(
        bool, "Give each token a row, with its probability and its loss.", "Results", False
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse_with("per_word", "per_token")
        self.refuse_with("against", "per_word", "per_token")
        self.refuse_with("group_by", "per_line", "per_word", "per_token")
        self.refuse_with("sentence_column", "per_token", "against", "group_by")
        if self.sentence_column is not None and self.text_fields[1:]:
            raise UsageError("--sentence-column goes with only one --field.")
        if self.stands_alone:
            self.refuse("a row for each line or record, such as --per-line gives", "adapt")

    @property
    def unit(self) -> str:
        """What a row is for: a line, a word, a token, or a table's row in its sentence."""
        if self.sentence_column is not None:
            return "row"
        return "word" if self.per_word else "token" if self.per_token else "line"

    @property
    def stands_alone(self) -> bool:
        """Whether even a line of plain text is scored by itself."""
        return self.per_line or self.ids or self.unit in ("line", "row")


def score_files(
    models: Sequence[ModelData],
    inputs: Inputs,
    options: RowOptions,
    on_scored: OnScored | None = None,
) -> Iterator[Results]:
    """The rows, as the input arrives. A record of JSON or a table is written back with its own.

    The models are those from `models_of`.
    """
    if options.unit == "line":
        return _line_rows(
            [Scorer(one, LOSS, options, inputs.warn) for one in models], inputs, options
        )
    kind = DETAIL if options.unit == "token" else with_boundary(LOSS)
    scorer = Scorer(models[0], kind, options, inputs.warn, on_scored)
    return (_sentence_rows if options.unit == "row" else _piece_rows)(scorer, inputs, options)


def line_scores(scorers: Sequence[Scorer], texts: Sequence[Text]) -> list[Sequence[LineScore]]:
    """Each text's score from each model. A text that is null has none."""
    scored = [text for text in texts if not text.is_null]
    by_text = zip(*(scorer.texts(scored).line_scores() for scorer in scorers), strict=True)
    return [() if text.is_null else next(by_text) for text in texts]


def _line_rows(scorers: list[Scorer], inputs: Inputs, options: RowOptions) -> Iterator[Results]:
    """With several fields, a closing notice says how often each was the best."""
    fields, wins = options.text_fields, defaultdict[Any, Counter[str | None]](Counter)
    null = dict.fromkeys(
        [*LineScore._fields[:-2], *(("best", "margin") if options.against else ()), "repeated"]
    )
    members = list(with_distinct_keys([(name, None) for name in fields], taken=[BEST_FIELD]))
    columns: Row = dict.fromkeys(members, null) | {BEST_FIELD: None} if fields[1:] else dict(null)

    def row_of(scores: Sequence[LineScore]) -> Row:
        row = dict(zip(LineScore._fields, scores[0])) if scores else null  # noqa: B905
        if scores[1:]:
            bits = [score.bits for score in scores]
            margin = scores[0].bits_per_char - min(score.bits_per_char for score in scores[1:])
            row |= {"best": scorers[bits.index(min(bits))].model.path, "margin": margin}
            row["repeated"] = row.pop("repeated")  # which came later, and so comes last
        return row

    def row_of_fields(text: Text, by_field: list[Row]) -> Row:
        bits = {
            name: row["bits"]
            for name, row in zip(fields, by_field, strict=True)
            if row["tokens"] is not None
        }
        order = sorted(bits, key=bits.__getitem__)
        best = order[0] if order[1:] and bits[order[0]] < bits[order[1]] else None
        wins[options.group_of(text)][best] += 1
        scores = ({name: row[name] for name in null} for row in by_field)
        return dict(zip(members, scores, strict=True)) | {BEST_FIELD: best}

    for file in inputs.files():
        if not (options.per_line or fields[1:]):
            _refuse_words_without_their_sentences(file, scorers[0].model)
        for group in scorers[0].groups(file):
            texts = group.texts
            if fields[1:]:
                every = list(chain.from_iterable(map(scorers[0].each_field, texts)))
                each = map(row_of, line_scores(scorers, every))
                rows = [row_of_fields(text, list(islice(each, len(fields)))) for text in texts]
            else:
                rows = list(map(row_of, line_scores(scorers, texts)))
            if file.has_ids:
                rows = [{"id": text.id} | row for text, row in zip(texts, rows, strict=True)]
            yield Results.of(group, rows, columns)
    scorers[0].warn_of_unknown()
    if wins:
        lines = [
            f"{'No group' if g is None else short(str(g))}: {_shares(n, fields)}"
            for g, n in wins.items()
        ]
        total = f"Fewest bits: {_shares(sum(wins.values(), Counter()), fields)}"
        inputs.warn("\n".join([*lines, total]) if options.group_by else total)


def _shares(wins: Counter[str | None], fields: Sequence[str]) -> str:
    total = wins.total()
    parts = [f"{name} {wins[name]:,} of {total:,} ({wins[name] / total:.1%})" for name in fields]
    undecided = [f"tied or incomplete {wins[None]:,}"] if wins[None] else []
    return ", ".join(parts + undecided) + "."


def _refuse_words_without_their_sentences(file: RecordFile, model: ModelData) -> None:
    """Stop if a table has a word in each row, and a column that says which sentence it is in."""
    counts, is_of_characters = model.vocabulary.counts, model.vocabulary.tokenizer.level == "char"
    knows_sentences = counts.sum() > (16 if is_of_characters else 4) * counts[LINE_END]  # not names
    if not (isinstance(file, TableFile) and knows_sentences):
        return
    key = text_key(file)
    texts = (record.fields.get(key, "").strip() for record in file.head())
    if any(" " in text or (text[4:] and has_unspaced_script(text)) for text in texts):
        return
    for name in file.keys:
        if tells_sentences_apart(name, [record.fields.get(name, "") for record in file.head()]):
            raise RnncliError(
                f"{file.source} has a word in each row. To score each in the context of its "
                f"sentence, add --sentence-column {short(name)}. To score each alone, "
                "add --per-line."
            )


def _piece_rows(scorer: Scorer, inputs: Inputs, options: RowOptions) -> Iterator[Results]:
    """The rows of words or of tokens. Each is followed by the other fields of its record."""
    model, has_long_words = scorer.model, False

    def rows_of(scored: Scored, line: int | None = None) -> list[Row]:
        if options.per_word:
            return [word._asdict() for word in record_words(scored, model.vocabulary)]
        return [
            token._asdict() | {"line": line or token.line} for token in scored.token_scores(model)
        ]

    def results_of(file: RecordFile) -> Iterator[Results]:
        if options.stands_alone or not file.is_plain:
            scored_keys = {*map(file.key, options.text_fields), text_key(file)}
            for record, text, field, scored in scorer.fields(file):
                before = {"id": text.id} if file.has_ids else {}
                after = {"field": field} if options.text_fields[1:] else {}
                rows = [before | row | after for row in rows_of(scored, text.line)]
                own = [
                    pair for pair in file.own_fields(record).items() if pair[0] not in scored_keys
                ]
                yield Results(rows, own=with_distinct_keys(own, taken=rows[0] if rows else ()))
        elif options.per_word and not model.lines:  # a word may go on from one stretch to the next
            for words in stream_words(scorer.file(file), model.vocabulary):
                yield Results([word._asdict() for word in words])
        else:
            yield from (Results(rows_of(scored)) for scored in scorer.file(file))

    has_text = options.stands_alone
    for results in chain.from_iterable(map(results_of, inputs.files())):
        runs = (row["word"] for row in results.rows if len(row.get("word", "")) > LONG_WORD)
        has_text, has_long_words = True, has_long_words or any(map(has_unspaced_script, runs))
        yield results
    if not has_text:
        raise RnncliError(f"There is no text in {inputs}: it is empty or blank.")
    if has_long_words:
        inputs.warn(
            "--per-word finds words by the spaces between them. For text without spaces, such as "
            "Chinese, use --per-token, or split both the corpus and this text into words first."
        )
    scorer.warn_of_unknown(
        UNRELIABLE_WORDS if options.per_word else "their losses are only those of <UNK>"
    )


def _sentence_rows(scorer: Scorer, inputs: Inputs, options: RowOptions) -> Iterator[Results]:
    """Each row of a table, with the score of its word in the context of its sentence."""
    vocabulary = scorer.model.vocabulary
    space = " " * writes_spaces(vocabulary)
    for file in inputs.files():
        for some in sentences(file, scorer.groups(file)):
            words = [[text for text in sentence.texts if not text.is_null] for sentence in some]
            words = list(filter(None, words))
            whole = [Text.of(space.join(w.text for w in row).replace("\n", " ")) for row in words]
            scored = zip(words, scorer.texts(whole).parts(), strict=True)
            scores = chain.from_iterable(_sum_by_row(*pair, vocabulary, space) for pair in scored)
            group = Group(file, [entry for sentence in some for entry in sentence.entries])
            rows = [WORD_IN_A_ROW if text.is_null else next(scores) for text in group.texts]
            yield Results(rows, group, WORD_IN_A_ROW)
    scorer.warn_of_unknown(UNRELIABLE_WORDS)


def _sum_by_row(
    rows: Sequence[Text], part: Scored, vocabulary: Vocabulary, space: str
) -> list[Row]:
    """Share a sentence's losses among its rows: by words, or by tokens if it has no spaces."""
    if space:
        pieces = [(w.start, w.loss, w.unknown) for w in record_words(part, vocabulary)]
    else:
        starts = [start for start, _ in vocabulary.tokenizer.spans(part.text)]
        pieces = [
            *zip(starts, part.scores["loss"].tolist(), (part.ids == UNK).tolist(), strict=True)
        ]
    texts = [row.text if space else vocabulary.readable(row.text) for row in rows]
    ends = list(accumulate(len(text) + len(space) for text in texts))
    losses, unknown = [0.0] * len(rows), [False] * len(rows)
    for start, loss, is_unknown in pieces:
        if start < ends[-1] - len(space):  # the line end belongs to no row
            n = bisect_right(ends, start)
            losses[n] += loss
            unknown[n] |= is_unknown
    return [
        {"unknown": u, "loss": loss, "surprisal": loss / math.log(2)}
        for u, loss in zip(unknown, losses, strict=True)
    ]
