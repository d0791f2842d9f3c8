"""Scores as rows with the keys that docs/outputs.md lists, for the command and for Python."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from rnncli import keys
from rnncli.errors import Warn, short
from rnncli.model_data import ModelData
from rnncli.reading.inputs import Inputs
from rnncli.reading.record import Record
from rnncli.reading.record_file import Group
from rnncli.scoring import evaluate
from rnncli.scoring.eval_options import EvalOptions
from rnncli.scoring.evaluate import OnScored, Place, ignore
from rnncli.scoring.scores import LineScore
from rnncli.scoring.sentences import score_rows
from rnncli.serialize import Row, with_distinct_keys
from rnncli.text.tokenizers import LINE_END, has_unspaced_script

MANY_UNKNOWN = 0.05  # of the tokens
SINGLE_WORDS = 0.9  # of its texts, in a table that seems to have a word in each row
CHINESE_WORD = 4  # characters, at most


def result_names(options: EvalOptions) -> Row:
    """The results that each record gets, all of them null."""
    if options.sentence_column is not None:
        return dict.fromkeys(keys.ROW_SCORE)
    names = [*keys.LINE_SCORE, *(keys.COMPARISON if options.against else ())]
    scores = dict.fromkeys(name for name in names if name != "text")
    if not options.text_fields[1:]:
        return scores
    return dict.fromkeys(_member_names(options), scores) | {keys.BEST_FIELD: None}


def record_rows(
    models: Sequence[ModelData],
    paths: Sequence[str],
    inputs: Inputs,
    options: EvalOptions,
    on_scored: OnScored = ignore,
) -> Iterator[tuple[Group, list[Row]]]:
    """Each group of records as it arrives, with a row of results for each record."""
    if options.sentence_column is not None:
        return _sentence_rows(models[0], inputs, options, on_scored)
    scored = evaluate.score_lines(models, inputs, options)
    if not options.against:
        scored = _counting_unknown(scored, inputs, options)
    if options.text_fields[1:]:
        return _field_rows(scored, paths, inputs, options)
    return _line_rows(scored, models[0], paths, inputs, options)


def word_rows(
    model: ModelData, inputs: Inputs, options: EvalOptions, on_scored: OnScored = ignore
) -> Iterator[tuple[list[Row], Row]]:
    """The rows of a few words at a time, and the other columns of their record."""
    lacks_spaces = False
    for place, scores in evaluate.score_words(model, inputs, options, on_scored):
        yield _piece_rows(place, scores, keys.WORD_SCORE, options)
        lacks_spaces = lacks_spaces or evaluate.lacks_spaces(scores)
    if lacks_spaces:
        inputs.warn(
            "--per-word finds words by the spaces between them. For text without spaces, such as "
            "Chinese, use --per-token, or split both the corpus and this text into words first."
        )


def token_rows(
    model: ModelData, inputs: Inputs, options: EvalOptions, on_scored: OnScored = ignore
) -> Iterator[tuple[list[Row], Row]]:
    """The rows of a few tokens at a time, and the other columns of their record."""
    for place, scores in evaluate.score_tokens(model, inputs, options, on_scored):
        yield _piece_rows(place, scores, keys.TOKEN_SCORE, options)


def warn_of_unknown(unknown: int, tokens: int, warn: Warn, options: EvalOptions) -> None:
    """Say what it does to the results, if many of the tokens were unknown."""
    if unknown > MANY_UNKNOWN * tokens:
        effect = "so the text looks more likely than it is. To compare texts, use bits_per_char"
        if options.per_word or options.sentence_column is not None:
            effect = "so the surprisal of their words is not reliable"
        elif options.per_token:
            effect = "so their losses are only those of <UNK>"
        warn(f"{unknown:,} of {tokens:,} tokens are unknown to the model, {effect}.")


def _piece_rows(
    place: Place | None, scores: Sequence[object], names: Sequence[str], options: EvalOptions
) -> tuple[list[Row], Row]:
    if place is None:
        return [keys.pick(score, names) for score in scores], {}
    before = _id_of(place.record)
    after = {"field": place.field} if options.text_fields[1:] else {}
    rows = [before | keys.pick(score, names) | after for score in scores]
    if not (options.json or options.csv):
        return rows, {}
    others = place.file.other_columns(place.record, options.text_fields)
    return rows, with_distinct_keys(others, taken=[*before, *names, *after])


def _counting_unknown(
    scored: Iterator[tuple[Group, list[Sequence[LineScore]]]], inputs: Inputs, options: EvalOptions
) -> Iterator[tuple[Group, list[Sequence[LineScore]]]]:
    unknown = tokens = 0
    for group, line_scores in scored:
        unknown += sum(scores[0].unknown for scores in line_scores if scores)
        tokens += sum(scores[0].tokens for scores in line_scores if scores)
        yield group, line_scores
    warn_of_unknown(unknown, tokens, inputs.warn, options)


def _line_rows(
    scored: Iterator[tuple[Group, list[Sequence[LineScore]]]],
    model: ModelData,
    paths: Sequence[str],
    inputs: Inputs,
    options: EvalOptions,
) -> Iterator[tuple[Group, list[Row]]]:
    null, texts, words = result_names(options), 0, 0
    for group, line_scores in scored:
        rows = [_line_row(scores, paths) if scores else null for scores in line_scores]
        if group.records and group.records[0].id is not None:
            rows = [_id_of(record) | row for record, row in zip(group.records, rows, strict=True)]
        yield group, rows
        if group.file.holds_results:
            texts += sum(not record.is_null for record in group.records)
            words += sum(_is_one_word(record.text) for record in group.records)
    if words > max(2, SINGLE_WORDS * texts) and _has_learnt_sentences(model):
        inputs.warn(
            "The rows hold single words, and each was scored alone. To score a word in the "
            "context of its sentence, name the column of the sentences with --sentence-column."
        )


def _field_rows(
    scored: Iterator[tuple[Group, list[Sequence[LineScore]]]],
    paths: Sequence[str],
    inputs: Inputs,
    options: EvalOptions,
) -> Iterator[tuple[Group, list[Row]]]:
    """Each field's results, and the best field. A closing notice says how often each was best."""
    fields, members, null = options.text_fields, _member_names(options), result_names(options)
    wins = defaultdict[str | None, Counter[str | None]](Counter)
    for group, line_scores in scored:
        rows = []
        for n, record in enumerate(group.records):
            by_field = line_scores[n * len(fields) : (n + 1) * len(fields)]
            row = null.copy()
            for member, scores in zip(members, by_field, strict=True):
                if scores:
                    row[member] = _line_row(scores, paths)
                    del row[member]["text"]
            bits = {f: scores[0].bits for f, scores in zip(fields, by_field, strict=True) if scores}
            row[keys.BEST_FIELD] = _clear_winner(bits)
            wins[evaluate.group_of(record, options)][row[keys.BEST_FIELD]] += 1
            rows.append(row)
        yield group, rows
    lines = [
        f"{short(name) if name else 'No group'}: {_shares(n, fields)}" for name, n in wins.items()
    ]
    if wins:
        total = f"Fewest bits: {_shares(sum(wins.values(), Counter()), fields)}"
        inputs.warn("\n".join([*lines, total]) if options.group_by else total)


def _sentence_rows(
    model: ModelData, inputs: Inputs, options: EvalOptions, on_scored: OnScored
) -> Iterator[tuple[Group, list[Row]]]:
    null = result_names(options)
    for group, scores in score_rows(model, inputs, options, on_scored):
        yield group, [keys.pick(score, keys.ROW_SCORE) if score else null for score in scores]


def _line_row(scores: Sequence[LineScore], paths: Sequence[str]) -> Row:
    row = dict(zip(keys.LINE_SCORE, scores[0]))  # noqa: B905
    if len(scores) > 1:
        best, margin = evaluate.compare(scores)
        row |= {"best": paths[best], "margin": margin}
    return row


def _id_of(record: Record) -> Row:
    return {} if record.id is None else {"id": record.id}


def _member_names(options: EvalOptions) -> list[str]:
    """What each field's results are called: its own name, unless that is `best_field`."""
    pairs = [(name, None) for name in options.text_fields]
    return list(with_distinct_keys(pairs, taken=[keys.BEST_FIELD]))


def _clear_winner(bits: dict[str, float]) -> str | None:
    """The field with the fewest bits, or None if it has no rival or only ties with one."""
    order = sorted(bits, key=bits.__getitem__)
    return order[0] if order[1:] and bits[order[0]] < bits[order[1]] else None


def _shares(wins: Counter[str | None], fields: Sequence[str]) -> str:
    total = wins.total()
    parts = [f"{name} {wins[name]:,} of {total:,} ({wins[name] / total:.1%})" for name in fields]
    undecided = [f"tied or incomplete {wins[None]:,}"] if wins[None] else []
    return ", ".join(parts + undecided) + "."


def _is_one_word(text: str) -> bool:
    if not text or " " in text or "\n" in text:
        return False
    return len(text) <= CHINESE_WORD or not has_unspaced_script(text)


def _has_learnt_sentences(model: ModelData) -> bool:
    """Whether its lines were longer than a word or two. A model of names has not."""
    counts = model.vocabulary.counts
    is_word_model = model.vocabulary.tokenizer.level != "char"
    return bool(counts.sum() > (4 if is_word_model else 16) * counts[LINE_END])
