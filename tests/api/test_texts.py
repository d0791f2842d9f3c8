"""Training from memory gives the model that the same records give from a file."""

import json
from pathlib import Path

import numpy as np
import pytest

import rnncli
from rnncli.training.events import Notice, Step

TINY = {"hidden": 6, "steps": 6, "threads": 1}
TEXTS = ["the king is kind", "韓信將兵\r\n多多益善 ", "a.txt", '{"not": "JSON"}'] * 5
LABELS = [1, 2, 2, 10] * 5


def from_file(rows, **options):
    Path("rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return rnncli.train("rows.jsonl", format="jsonl", **TINY, **options)


def assert_same(model, expected):
    ours, theirs = model.data, expected.data
    assert (ours.task, ours.labels) == (theirs.task, theirs.labels)
    assert ours.vocabulary.tokens == theirs.vocabulary.tokens
    for name, W in theirs.params.items():
        np.testing.assert_array_equal(ours.params[name], W)


def column(values):
    pandas = pytest.importorskip("pandas")
    return pandas.Series(values, index=range(len(values), 0, -1))


@pytest.mark.parametrize("container", [list, iter, np.array, column])
def test_a_list_a_generator_or_a_column(container):
    rows = [{"text": text, "label": label} for text, label in zip(TEXTS, LABELS, strict=True)]
    assert_same(rnncli.train(texts=container(TEXTS), **TINY), from_file(rows))
    classifier = rnncli.train(texts=container(TEXTS), labels=container(LABELS), **TINY)
    assert_same(classifier, from_file(rows, task="classify"))
    assert classifier.data.labels == ["1", "10", "2"]


def test_lists_of_tags_train_a_tagger():
    tokens, tags = [("韓", "信", "在"), ["楚"]], [np.array(["B-PER", "I-PER", "O"]), ["B-LOC"]]
    rows = [{"tokens": list(a), "tags": list(b)} for a, b in zip(tokens, tags, strict=True)]
    assert_same(rnncli.train(texts=tokens, labels=tags, **TINY), from_file(rows, task="tag"))


def test_one_string_is_one_text():
    assert_same(rnncli.train(texts="abc\ncab", **TINY), from_file([{"text": "abc\ncab"}]))


def test_missing_texts_are_skipped_and_counted():
    missing, events = [None, float("nan"), pytest.importorskip("pandas").NA, " "], []
    model = rnncli.train(texts=missing + TEXTS, on_event=events.append, **TINY)
    assert_same(model, rnncli.train(texts=TEXTS, **TINY))
    assert Notice("Skipped 4 records whose text is empty or null.") in events


def test_a_plain_file_can_validate_and_a_run_can_resume():
    Path("valid.txt").write_text("the kind king\n")
    options, events = TINY | {"texts": TEXTS, "valid": "valid.txt", "output": "model.npz"}, []
    with pytest.raises(rnncli.RnncliError, match="Stopped"):
        stop = lambda: any(isinstance(event, Step) for event in events)  # noqa: E731
        rnncli.train(on_event=events.append, stop=stop, **options)
    with pytest.raises(rnncli.RnncliError, match="corpus has changed"):
        rnncli.train(resume=True, **options | {"texts": TEXTS[1:]})
    resumed, whole = rnncli.train(resume=True, **options), rnncli.train(**options)
    assert_same(resumed, whole)
    assert resumed.data.training["options"] == whole.data.training["options"]
    assert whole.data.training["valid_loss"] > 0


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({}, "either files, or texts"),
        ({"files": "a.txt", "texts": TEXTS}, "either files, or texts"),
        ({"files": "a.txt", "labels": LABELS}, "either files, or texts"),
        ({"texts": {"text": TEXTS}}, "one column of a table, not dict"),
        ({"texts": b"abc"}, "not bytes"),
        ({"texts": []}, "no text"),
        ({"texts": ["a", 5]}, "line 2: expected text"),
        ({"texts": ["a", "b"], "labels": ["x", None]}, "line 2: expected a label"),
        ({"texts": TEXTS, "labels": LABELS[1:]}, "labels has only 19"),
        ({"texts": TEXTS[1:], "labels": LABELS}, "texts has only 19"),
        ({"texts": ["a", "b"], "labels": "xy"}, "not str"),
        ({"texts": TEXTS, "labels": LABELS, "task": "lm"}, "needs only texts"),
        ({"texts": TEXTS, "task": "classify"}, "needs labels"),
        ({"texts": TEXTS, "field": "text"}, "--field does not go with texts"),
    ],
)
def test_a_mistake_is_named(keywords, message):
    with pytest.raises(rnncli.RnncliError, match=message):
        rnncli.train(**keywords, **TINY)


def test_a_whole_data_frame_is_refused():
    frame = pytest.importorskip("pandas").DataFrame({"text": TEXTS})
    with pytest.raises(rnncli.RnncliError, match="not DataFrame"):
        rnncli.train(texts=frame)
