"""Results for other programs: rows with the keys in `rnncli.keys`, and their JSON and TSV."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from rnncli import keys
from rnncli.display import describe
from rnncli.inference.correcting.corrector import Corrected
from rnncli.inference.labelling.labeller import Classified, Tagged
from rnncli.inference.labelling.metrics import LabelSummary
from rnncli.inference.sampling.generate import End, NextToken, collect
from rnncli.inference.scoring.scorer import Summary
from rnncli.inference.trace import Trace
from rnncli.model_data import ModelData
from rnncli.store.word2vec import is_vectors_path
from rnncli.tasks.task import ScoredLine, TokenScores, WordScores
from rnncli.text.tokenizers import UNK
from rnncli.text.vocabulary import Vocabulary
from rnncli.training.events import Done, Event, Start, Step, Validation

Row = dict[str, Any]

TSV_ESCAPES = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"})
STEP_EVENTS = 200  # at most, under `train --json`


def to_json(value: Any) -> str:
    """Write a value as one line of JSON, with null for a number that is not finite."""
    return json.dumps(_finite(value), ensure_ascii=False)


def _finite(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def to_tsv(values: Iterable[Any]) -> str:
    """Write values as one line of TSV, with tabs, line ends and backslashes escaped."""
    return "\t".join(map(_tsv_cell, values))


def _tsv_cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.8g}"
    if isinstance(value, bool):
        return str(int(value))
    return "" if value is None else str(value).translate(TSV_ESCAPES)


# `train`


class EventRows:
    """Turns the events of one run into the rows of `train --json`."""

    def __init__(self) -> None:
        self._interval: int | None = None  # which of the STEP_EVENTS parts had the last step

    def row(self, event: Event) -> Row | None:
        """Return the event's row. A notice has none, and nor has a step soon after another."""
        match event:
            case Start(model=model):
                return {
                    "event": "start",
                    **keys.pick(model.config, keys.CONFIG),
                    **keys.pick(event.plan, keys.PLAN),
                    "parameters": model.config.parameters,
                    "vocabulary": len(model.vocabulary),
                    **keys.pick(event, keys.START),
                    **keys.pick(model.config, keys.NGRAM_CONFIG),
                    **keys.pick(event.plan, keys.NGRAM_PLAN),
                }
            case Step():
                interval = int(event.progress * STEP_EVENTS)
                if interval != self._interval:
                    self._interval = interval
                    return {"event": "step", **keys.pick(event, keys.STEP)}
            case Validation():
                return {"event": "validation", **keys.pick(event, keys.VALIDATION)}
            case Done():
                return {"event": "done", **keys.pick(event, keys.DONE)}
        return None


# `sample`


def sample_text(stream: Iterable[str | End], separator: str) -> Iterator[str]:
    """Yield samples as plain text, with a line end after each and `separator` between them."""
    pending_separator, last_character = "", ""
    for item in stream:
        if isinstance(item, End):
            yield "" if last_character == "\n" else "\n"
            pending_separator, last_character = separator, ""
        elif pending_separator or item:
            yield pending_separator + item
            pending_separator, last_character = "", item[-1:]


def sample_json(stream: Iterable[str | End]) -> Iterator[str]:
    """Yield samples as JSON Lines in pieces, so that `| head` need not wait for a sample's end."""
    opening = '{"text": "'
    prefix = opening
    for item in stream:
        if isinstance(item, str):
            yield prefix + to_json(item)[1:-1]
            prefix = ""
        else:
            yield '", ' + to_json(keys.pick(item, keys.SAMPLE_END))[1:] + "\n"
            prefix = opening


def beams(stream: Iterable[str | End]) -> Iterator[Row]:
    """Yield a row for each continuation that a beam search found."""
    for sample in collect(stream):
        yield keys.pick(sample, keys.BEAM)


def next_tokens(tokens: Iterable[NextToken], seed: str | None) -> list[Row]:
    """Return a row for each likely next token, with a column for `seed` unless it is None."""
    seed_column = {} if seed is None else {"seed": seed}
    return [keys.pick(token, keys.NEXT_TOKEN) | seed_column for token in tokens]


# `eval`


def summary(scores: Summary, baseline: Summary | None = None) -> Row:
    """Return a language model's summary, followed by the baseline's loss if one is given."""
    row = keys.pick(scores, keys.SUMMARY)
    return row if baseline is None else row | {"baseline_loss": baseline.loss}


def label_summary(scores: LabelSummary) -> tuple[Row, list[Row]]:
    """Return the overall row of a tagger or a classifier, and a row for each of its labels."""
    labels = [keys.pick(label, keys.LABEL_ROW) for label in scores.labels]
    return keys.pick(scores, keys.LABEL_SUMMARY), labels


def token_scores(tokens: TokenScores) -> Iterator[Row]:
    """Yield a row for each token, with its line's id first and its tag last if it has them."""
    for score, tag in zip(tokens.scores, tokens.tags or repeat(""), strict=False):
        row = _id_column(tokens.id) | keys.pick(score, keys.TOKEN_SCORE)
        yield row | {"tag": tag} if tag else row


def word_scores(words: WordScores) -> Iterator[Row]:
    """Yield a row for each word, with its line's id first if it has one."""
    for score in words.scores:
        yield _id_column(words.id) | keys.pick(score, keys.WORD_SCORE)


def line_score(line: ScoredLine, paths: Sequence[str]) -> Row:
    """Return a line's row, with its id first if it has one. It is all null for a null text.

    `paths` names the models. If there are several, the row ends with how they compare.
    """
    record, score, comparison = line
    row = keys.pick(score, keys.LINE_SCORE) if score else dict.fromkeys(keys.LINE_SCORE)
    if len(paths) > 1:
        values = (paths[comparison.best], comparison.margin) if comparison else (None, None)
        row |= dict(zip(keys.COMPARISON, values, strict=True))
    return _id_column(record.id) | row


def _id_column(line_id: str | None) -> Row:
    return {} if line_id is None else {"id": line_id}


# `correct`


def correction(corrected: Corrected, is_null: bool = False) -> Row:
    """Return a corrected text with its edits. A record whose text is null stays null."""
    edits = [keys.pick(edit, keys.EDIT) for edit in corrected.edits]
    row = keys.pick(corrected, keys.CORRECTED) | {"edits": edits}
    return row | {"text": None} if is_null else row


# `label`


def answer(labelled: Tagged | Classified) -> Row:
    """Return a tagger's or a classifier's answer for one line, as `label --json` gives it."""
    if isinstance(labelled, Classified):
        return keys.pick(labelled, keys.CLASSIFIED)
    entities = [keys.pick(entity, keys.ENTITY) for entity in labelled.entities]
    return keys.pick(labelled, keys.TAGGED) | {"entities": entities}


def answer_tsv(labelled: Tagged | Classified) -> str:
    """Write a classifier's answer as one line, or a tagger's as a line a token and a blank one."""
    if isinstance(labelled, Classified):
        return to_tsv([labelled.label, labelled.probability, labelled.text]) + "\n"
    pairs = zip(labelled.tokens, labelled.tags, strict=True)
    return "".join(to_tsv(pair) + "\n" for pair in pairs) + "\n"


# `trace`


def trace_steps(trace: Trace, unit: int | None = None) -> list[Row]:
    """Return a row for each time step of a trace. It ends with the numbers of `unit`, if any."""
    unit_values = {} if unit is None else trace.unit(unit)
    return [
        {
            "t": t + 1,
            "x": x,
            "y": y,
            "probability": None if y is None else math.exp(-trace.losses[t]),
            "loss": float(trace.losses[t]),
            "gradient": float(trace.gradient[t]),
            "last_gradient": float(trace.last_gradient[t]),
            "state_gradient": float(trace.state_gradient[t]),
            "last_state_gradient": float(trace.last_state_gradient[t]),
            **{name: float(values[t]) for name, values in unit_values.items()},
        }
        for t, (x, y) in enumerate(zip(trace.inputs, trace.targets, strict=True))
    ]


def whole_trace(trace: Trace, unit: int | None = None) -> Row:
    """Return a trace as one object: its loss, its steps, and the norm of each gradient."""
    norms = {name: float(np.linalg.norm(grad)) for name, grad in trace.grads.items()}
    return {
        "loss": float(trace.losses.sum()),
        "steps": trace_steps(trace, unit),
        "gradients": norms,
    }


# `build-vocab`, `inspect` and `export`


def vocabulary(path: str, known: Vocabulary) -> Row:
    """Return the size of the vocabulary at `path`, and how many tokens it was counted from."""
    return {
        "path": path,
        "level": known.tokenizer.level,
        "size": len(known),
        "tokens": int(known.counts.sum()),
        "unknown": int(known.counts[UNK]),
    }


def contents(path: str, found: ModelData | Vocabulary) -> Row:
    """Return everything that `inspect --json` says about a model or a vocabulary."""
    if isinstance(found, Vocabulary):
        return {"kind": "vocabulary"} | vocabulary(path, found) | found.tokenizer.settings
    return {
        **contents(path, found.vocabulary),
        **keys.pick(found.config, keys.CONFIG),
        "kind": "model",
        "task": found.task,
        "lines": found.lines,
        "labels": found.labels,
        "parameters": found.config.parameters,
        "arrays": found.config.shapes,
        "training": found.training,
        "history": [keys.pick(point, keys.POINT) for point in found.history],
        **keys.pick(found.config, keys.NGRAM_CONFIG),
    }


def facts(found: ModelData | Vocabulary) -> list[Row]:
    """Describe a model or a vocabulary in words, with a row for each name and its value."""
    if isinstance(found, Vocabulary):
        pairs = [("kind", "vocabulary"), *describe.coverage(found)]
    else:
        arrays = [(name, describe.size(shape)) for name, shape in found.config.shapes.items()]
        pairs = describe.model(found) + arrays
    return [{"name": name, "value": value} for name, value in pairs]


def tokens(known: Vocabulary) -> Iterator[Row]:
    """Yield a row for each token of a vocabulary, with its index and its count."""
    for index, count in enumerate(known.counts.tolist()):
        yield {"index": index, "token": known.shown(index), "count": count}


def similar(neighbours: Sequence[tuple[str, float]]) -> list[Row]:
    """Return a row for each of a token's neighbours, with its cosine similarity."""
    return [{"token": token, "similarity": cosine} for token, cosine in neighbours]


def exported(path: str, model: ModelData) -> Row:
    """Return the sizes that a program needs in order to use the graph or the vectors at `path`."""
    if is_vectors_path(path):
        size, dimensions = model.input_vectors.shape
        return {"path": path, "size": size, "dimensions": dimensions}
    config = model.config
    state_size = config.layers * config.state_size + config.recent_tokens
    return {"path": path, "size": config.outputs, "state_size": state_size}
