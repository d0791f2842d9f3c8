"""Using a tagger or a classifier: label, and eval on labelled files."""

import math

import numpy as np
import pytest
from pytest import approx
from toys import CLASSES, TAGGED, cells, records, saved, toy, trained

TAGS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
NAMES = "Han\tB-PER\nXin\tI-PER\nleft\tO\nChu\tB-LOC\n.\tO\n"
BY_HEART = {"hidden": 16, "steps": 60, "lr": 0.02, "dropout": 0}


def test_a_tagger_writes_a_row_a_token_and_a_blank_line_a_sentence(cli):
    saved(trained(TAGGED, task="tag", **BY_HEART))
    result = cli("label", stdin="韓信 在楚\n\n楚地在\n")
    assert result.out == TAGGED.replace("\n\n", "\n\n\n") + "\n"


def test_entities_have_their_offsets_in_the_text(cli):
    saved(trained(NAMES, task="tag", **BY_HEART))
    answer, blank = records(cli("label", "--json", stdin=" Han  Xin left Chu.\n\n"))
    assert answer["tokens"] == ["Han", "Xin", "left", "Chu", "."]
    assert answer["entities"] == [
        {"type": "PER", "text": "Han  Xin", "start": 1, "end": 9},
        {"type": "LOC", "text": "Chu", "start": 15, "end": 18},
    ]
    assert blank["tokens"] == blank["entities"] == []


def test_a_tagger_of_words_says_that_chinese_needs_spaces(cli):
    toy("韓信\tPROPN\n將兵\tVERB\n", task="tag")
    assert cli("label", stdin="韓信將兵\n韓信將兵\n").err.count("needs spaces") == 1
    result = cli("label", stdin="韓信 將兵\n")
    assert result.err == "" and [row[0] for row in cells(result)] == ["韓信", "將兵", ""]


def test_a_classifier_writes_a_row_a_line(cli):
    saved(trained(CLASSES, task="classify", **BY_HEART))
    good, blank, bad = cells(cli("label", stdin="so fine\n\nso poor\n"))
    assert (good[::2], blank, bad[::2]) == (["good", "so fine"], [""] * 3, ["bad", "so poor"])
    [answer] = records(cli("label", "--json", "--text", "so fine"))
    assert answer["probability"] == answer["probabilities"]["good"] == approx(float(good[1]))
    assert sum(answer["probabilities"].values()) == approx(1, abs=1e-5)


@pytest.mark.parametrize(("text", "task"), [(TAGGED, "tag"), (CLASSES, "classify")], ids=len)
def test_a_line_gets_the_same_answer_alone_and_among_others(cli, monkeypatch, text, task):
    model, rng = toy(text, task=task, cell="lstm", layers=2), np.random.default_rng(0)
    lines = ["".join(rng.choice(list("韓信楚sofn"), n)) for n in rng.integers(0, 12, 40)]
    monkeypatch.setattr("rnncli.labelling.labeller.TOKENS_AT_ONCE", 50)
    answers = records(cli("label", "--json", stdin="\n".join(lines) + "\n"))
    for line, answer in zip(lines, answers, strict=True):
        assert answer["probabilities"] == approx(model.label(line).probabilities, abs=1e-5)


@pytest.mark.parametrize("bidirectional", [True, False])
def test_only_a_bidirectional_tagger_sees_what_follows(bidirectional):
    model = toy("韓\tN\n信\tN\n在\tV\n", task="tag", bidirectional=bidirectional)
    one, other = (model.label(text).probabilities[:2] for text in ("韓信在", "韓信韓韓"))
    assert (one == approx(other, abs=1e-6)) != bidirectional


def test_span_scores_are_those_of_seqeval(cli):
    metrics = pytest.importorskip("seqeval.metrics")
    model, rng = toy(TAGGED, task="tag"), np.random.default_rng(0)
    texts = ["".join(rng.choice(list("韓信在楚地"), 6)) for _ in range(60)]
    found = [model.label(text).tags for text in texts]
    gold = [[str(rng.choice([tag, tag, *TAGS, "I-ORG"])) for tag in tags] for tags in found]
    sentences = ["".join(map("{}\t{}\n".format, *pair)) for pair in zip(texts, gold, strict=True)]
    [scores] = records(cli("eval", "--json", stdin="\n".join(sentences)))
    assert 0 < scores["f1"] == approx(metrics.f1_score(gold, found))
    report = metrics.classification_report(gold, found, output_dict=True, zero_division=0)
    assert [row["label"] for row in scores["labels"]] == ["LOC", "ORG", "PER"]
    for row in scores["labels"]:
        assert list(row.values())[1:] == approx(list(report[row["label"]].values()))


def test_a_classifiers_grades_match_those_worked_by_hand(cli):
    model = saved(trained(CLASSES, task="classify", **BY_HEART))
    known = [("good", "so fine"), ("bad", "so fine"), ("bad", "so poor")]
    text = "".join(f"{name}\t{line}\n" for name, line in [*known, ("new", "so poor")])
    [scores] = records(cli("eval", "--json", stdin=text))
    L = [-math.log(model.label(line).probabilities[name]) for name, line in known]
    assert (scores["loss"], scores["accuracy"]) == (approx(np.mean(L), rel=1e-4), 0.5)
    assert {row["label"]: row["f1"] for row in scores["labels"]} == approx(
        {"good": 2 / 3, "bad": 1 / 2, "new": 0}
    )
    assert scores["f1"] == approx((2 / 3 + 1 / 2) / 3)
    assert [row[0] for row in cells(cli("eval", stdin=text))] == ["4", "bad", "good", "new"]


def test_a_taggers_token_rows_add_up_to_its_loss(cli):
    toy(TAGGED, task="tag")
    rows = records(cli("eval", "--per-token", "--json", stdin=TAGGED))
    [scores] = records(cli("eval", "--json", stdin=TAGGED))
    lines = TAGGED.split("\n")
    assert all(lines[row["line"] - 1] == f"{row['token']}\t{row['tag']}" for row in rows)
    assert [row["t"] for row in rows] == [1, 2, 3, 4, 1, 2, 3]
    assert np.mean([row["loss"] for row in rows]) == approx(scores["loss"])
    assert np.mean([row["predicted"] == row["tag"] for row in rows]) == approx(scores["accuracy"])


@pytest.mark.parametrize(
    "words", ["sample", "sample --next 3", "eval --per-line", "eval --adapt", "eval --per-token"]
)
def test_a_classifier_names_the_right_command(cli, words):
    toy(CLASSES, task="classify")
    result = cli(*words.split(), stdin=CLASSES)
    assert (result.code, result.out) == (1, "") and "rnncli label" in result.err


def test_a_language_model_names_the_right_command(cli):
    toy()
    result = cli("label", stdin="abc")
    assert result.code == 1 and "rnncli sample" in result.err


def test_a_token_keeps_its_line_number_after_rows_that_are_skipped(cli, tmp_path):
    saved(trained(NAMES, task="tag", **BY_HEART))
    ids = "# a comment", "1", "2-3", "2", "3", "3.1", "4"
    (tmp_path / "a.conllu").write_text("".join(f"{n}\tleft\t_\tO\n" for n in ids))
    rows = records(cli("eval", tmp_path / "a.conllu", "--per-token", "--json"))
    assert [row["line"] for row in rows] == [2, 4, 5, 7]
