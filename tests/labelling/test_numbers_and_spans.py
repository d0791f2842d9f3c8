"""Labels that are given as numbers, and tags that are given as spans of characters."""

import json
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from toys import records, toy

import rnncli
from rnncli.errors import RnncliError

QUICK = {"steps": 1, "hidden": 4, "threads": 1, "valid_fraction": 0}
TAG = "--task", "tag", "--steps", 1, "--hidden", 4, "--threads", 1, "--valid-fraction", 0
NAMES = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
WORDS = ["Ann", "Lee", "met", "New", "York"]
CONLL = "Ann B-PER\nLee I-PER\nmet O\nNew B-LOC\nYork I-LOC\n"


def lines(*values, name="a.jsonl"):
    Path(name).write_text("".join(json.dumps(value) + "\n" for value in values), encoding="utf-8")
    return name


def same_weights(one, other):
    params = one.data.params.items()
    return all(np.array_equal(W, other.data.params[name]) for name, W in params)


@pytest.fixture
def graded():
    """Sentences, their right tags, and the F1 that seqeval gives model.npz for them."""
    metrics = pytest.importorskip("seqeval.metrics")
    model, rng = toy(CONLL, task="tag"), np.random.default_rng(0)
    sentences = [rng.choice(WORDS, 6).tolist() for _ in range(60)]
    found = [model.label(" ".join(words)).tags for words in sentences]
    gold = [[str(rng.choice([tag] * 6 + NAMES)) for tag in tags] for tags in found]
    f1 = metrics.f1_score(gold, found)
    assert 0 < f1 < 1
    return sentences, gold, f1


def test_f1_from_numbered_tags_is_that_of_seqeval(cli, graded):
    sentences, gold, f1 = graded
    pairs = zip(sentences, gold, strict=True)
    path = lines(*({"tokens": s, "ner_tags": list(map(NAMES.index, tags))} for s, tags in pairs))
    [scores] = records(cli("eval", path, "--json", "--label-names", ",".join(NAMES)))
    assert scores["f1"] == approx(f1)
    assert rnncli.load("model.npz").evaluate(path, label_names=", ".join(NAMES)).f1 == approx(f1)
    refused = cli("eval", path)
    assert refused.code == 1 and "add --label-names" in refused.err


SHAPES = {
    "label": lambda start, end, label: [start, end, label],
    "spans": lambda start, end, label: {"start": start, "end": end, "label": label},
    "entities": lambda start, end, label: {
        "label": label,
        "start_offset": start,
        "end_offset": end,
    },
    "labels": lambda start, end, label: {"start": start, "end": end, "labels": [label]},
}


@pytest.mark.parametrize("key", SHAPES)
@pytest.mark.parametrize("gap", [" ", "  \r\n", "\xa0\ufeff"])
def test_f1_from_spans_is_that_of_seqeval(cli, graded, key, gap):
    from seqeval.metrics.sequence_labeling import get_entities

    sentences, gold, f1 = graded
    values = []
    for words, tags in zip(sentences, gold, strict=True):
        ends = [len(gap.join(words[: t + 1])) for t in range(len(words))]
        spans = [(ends[a] - len(words[a]), ends[b], kind) for kind, a, b in get_entities(tags)]
        values.append({"text": gap.join(words), key: [SHAPES[key](*span) for span in spans]})
    result = cli("eval", lines(*values), "--json")
    assert records(result)[0]["f1"] == approx(f1) and not result.err


@pytest.mark.parametrize(
    ("task", "name", "text"),
    [
        ("classify", "a.tsv", "{1}\tso fine\n{0}\tso poor\n"),
        ("classify", "a.csv", "text,label\nso fine,{1}\nso poor,{0}\n"),
        ("classify", "a.txt", "__label__{1} so fine\n__label__{0} so poor\n"),
        ("classify", "a.json", '[{{"text":"a","label":"{1}"}},{{"text":"b","label":"{0}"}}]'),
        ("tag", "a.conll", "Ann {1}\nmet {0}\nBo {1}\n"),
        ("tag", "a.conllu", "1\tAnn\t_\t{1}\n2\tmet\t_\t{0}\n"),
    ],
)
@pytest.mark.parametrize("numbers", [("0", "1"), ("0.0", "1.0")])
def test_named_numbers_train_the_same_model_as_names(task, name, text, numbers):
    Path(name).write_text(text.format("O", "B-PER"))
    right = rnncli.train(name, task=task, **QUICK)
    Path(name).write_text(text.format(*numbers))
    model = rnncli.train(name, task=task, label_names="O,B-PER", **QUICK)
    assert model.data.labels == ["B-PER", "O"] and same_weights(model, right)


def test_numbers_and_spans_from_python_train_the_same_model_as_tags():
    tokens, text = [["Ann", "met", "Bo", "."]], ["Ann met Bo."]
    right = rnncli.train(texts=tokens, labels=[["B-PER", "O", "B-PER", "O"]], **QUICK)
    for given in (
        {"texts": tokens, "labels": np.array([[1, 0, 1, 0]]), "label_names": "O,B-PER"},
        {"texts": text, "labels": [[(0, 3, "PER"), {"start": 8, "end": 10, "label": "PER"}]]},
        {"texts": text, "labels": [[(0, 3, 0), (8, 10, 0)]], "label_names": "PER"},
    ):
        model = rnncli.train(**given, **QUICK)
        assert model.data.labels == right.data.labels and same_weights(model, right)


def test_numbered_tags_without_names_are_refused(cli):
    path = lines({"tokens": ["Ann", "met", "Bo"], "ner_tags": [1, 0, 1]})
    result = cli("train", path, *TAG, "--force")
    assert result.code == 1 and "--label-names" in result.err
    named = cli("train", path, *TAG, "--force", "--label-names", "O,B-PER")
    assert "1 is 'B-PER'" in named.err and named.code == 0


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("a,b", "line 2: the label 2 has no name"),
        ("a,,b", "empty name"),
        ("a,b,a", "'a' more than once"),
        ("a,b,c", "line 3: the label -1 .* --skip-bad"),
    ],
)
def test_names_that_do_not_fit_are_refused(names, message):
    given = {"texts": ["x", "y", "z"], "labels": [0, 2, -1]} | QUICK
    with pytest.raises(RnncliError, match=message):
        rnncli.train(**given, label_names=names)
    assert rnncli.train(**given, label_names="a,b,c", skip_bad=True).data.labels == ["a", "c"]


@pytest.mark.parametrize("odd", [float("nan"), "n/a", 0.5])
def test_a_label_that_is_no_number_and_no_name_is_not_learnt(odd):
    path = lines(*({"text": "x", "label": label} for label in (odd, 0, "b")))
    given = {"task": "classify", "label_names": "a,b"} | QUICK
    with pytest.raises(RnncliError, match=r"line 1: (.* neither a whole number|expected a label)"):
        rnncli.train(path, **given)
    assert rnncli.train(path, **given, skip_bad=True).data.labels == ["a", "b"]


def test_spans_that_do_not_fit_the_tokens_are_counted(cli):
    text = "Annie met New York folk"
    spans = [[0, 3, "PER"], [14, 18, "ORG"], [9, 19, "LOC"], [10, 13, "ORG"], [5, 6, "X"]]
    trained = cli("train", lines({"text": text, "label": spans}), *TAG)
    evaluated = cli("eval", "a.jsonl", "--json")
    for result in trained, evaluated:
        assert "Widened 1 span " in result.err and "'Ann' (a.jsonl, line 1)" in result.err
        assert "Left out 2 spans that shared" in result.err and "1 span with only" in result.err
    tags = "Annie B-PER\nmet O\nNew B-LOC\nYork I-LOC\nfolk O\n"
    [grades], [of_tags] = records(evaluated), records(cli("eval", "--json", stdin=tags))
    assert (grades["loss"], grades["accuracy"]) == (of_tags["loss"], of_tags["accuracy"])
    missed = next(row for row in grades["labels"] if row["label"] == "ORG")
    assert (missed["support"], missed["recall"]) == (2, 0)


@pytest.mark.parametrize(
    "span",
    [
        [0, 99, "A"],
        [3, 3, "A"],
        [-1, 3, "A"],
        [0, 3],
        ["A", 0, 3],
        [0, 3, None],
        {"start": 0},
        {"start": 0, "end": 2, "label": "A", "text": "Ann"},
    ],
)
def test_a_span_that_cannot_be_right_is_refused(cli, span):
    result = cli("train", lines({"text": "Ann met Bo", "spans": [span]}), *TAG)
    assert result.code == 1 and "a.jsonl, line 1: " in result.err


@pytest.mark.parametrize(
    ("text", "options", "tokens"),
    [
        ("韓信在楚", {}, ["韓", "信", "在", "楚"]),
        ("Bo ran.", {}, ["Bo", "ran", "."]),
        ("Bo ran.", {"pretokenized": True}, ["Bo", "ran."]),
        ("Bo ran", {"level": "char"}, list("Boran")),
    ],
)
def test_a_text_with_spans_is_split_as_label_splits_it(text, options, tokens):
    path = lines({"text": text, "tokens": [{"id": 0}], "spans": [[0, 2, "PER"]]})
    model = rnncli.train(path, task="tag", **options, **QUICK)
    assert model.label(text).tokens == tokens
    assert set(model.data.vocabulary.tokens[2:]) == set(tokens)
    assert model.evaluate(path).targets == len(tokens)
