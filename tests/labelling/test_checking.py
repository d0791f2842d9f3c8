"""Mistakes, confusion, thresholds and the likeliest labels, against scikit-learn and seqeval."""

import csv
import io
import json
import random
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from terminal import cells as width_of
from terminal import on_terminal
from toys import cells, close_to, records, toy

import rnncli

WORDS = "ant bee cat dog eel fox gnu hen".split()  # noqa: SIM905


def sentences(count):
    rng = random.Random(0)
    return [" ".join(rng.choices(WORDS, k=rng.randint(2, 6))) for _ in range(count)]


def classifier(labels=("a", "b", "c"), count=90):
    """A random classifier and its file. Returns the true labels and the texts."""
    gold, texts = [labels[n % len(labels)] for n in range(count)], sentences(count)
    content = "".join(f"{label}\t{text}\n" for label, text in zip(gold, texts, strict=True))
    Path("test.tsv").write_text(content, "utf-8")
    toy(content, task="classify", level="word")
    return gold, texts


def tagger(tags=("O", "B-X", "I-X", "B-Y")):
    rng, texts = random.Random(1), sentences(60)
    gold = [["O", *rng.choices(tags, k=text.count(" "))] for text in texts]
    content = "".join(
        "".join(f"{word}\t{tag}\n" for word, tag in zip(text.split(), row, strict=True)) + "\n"
        for text, row in zip(texts, gold, strict=True)
    )
    Path("test.tsv").write_text(content)
    toy(content, task="tag", level="word")
    return gold, texts


def multi_label():
    rng, texts = random.Random(2), sentences(80)
    gold = [rng.sample("abcd", rng.randint(0, 3)) for _ in texts]
    lines = [json.dumps({"text": t, "label": g}) + "\n" for t, g in zip(texts, gold, strict=True)]
    Path("test.jsonl").write_text("".join(lines))
    toy("".join(lines), format="jsonl", task="classify", multi_label=True, level="word")
    return gold, texts


def answers(cli, texts, *flags):
    return records(cli("label", "--json", *flags, stdin="\n".join(texts)))


@pytest.mark.parametrize("threshold", [0, 0.7])
def test_a_classifiers_grades_equal_scikit_learns_on_what_was_answered(cli, threshold):
    metrics = pytest.importorskip("sklearn.metrics")
    gold, texts = classifier()
    flags = "--min-probability", threshold
    given = answers(cli, texts, *flags)
    assert all((a["label"] is None) == (a["probability"] < threshold) for a in given)
    kept = [n for n, answer in enumerate(given) if answer["label"]]
    true, found = [gold[n] for n in kept], [given[n]["label"] for n in kept]
    assert len(kept) > 10 and (len(kept) < 90) == (threshold > 0)

    (scores,) = records(cli("eval", "test.tsv", "--json", *flags))
    chances = [[given[n]["probabilities"][label] for label in "abc"] for n in kept]
    assert (scores["examples"], scores["coverage"]) == (90, approx(len(kept) / 90))
    assert scores["accuracy"] == approx(metrics.accuracy_score(true, found))
    assert scores["f1"] == approx(metrics.f1_score(true, found, average="macro"))
    assert scores["loss"] == approx(metrics.log_loss(true, np.float32(chances)), rel=1e-4)
    assert rnncli.load().evaluate("test.tsv", min_probability=threshold).f1 == scores["f1"]

    matrix = metrics.confusion_matrix(true, found, labels=list("abc"))
    expected = [("abc"[i], "abc"[j], matrix[i, j]) for i, j in np.argwhere(matrix)]
    assert rnncli.load().confusion("test.tsv", min_probability=threshold) == expected
    assert cells(cli("eval", "test.tsv", "--confusion", *flags)) == [
        [*map(str, row)] for row in expected
    ]

    rows = records(cli("eval", "test.tsv", "--errors", "--json", *flags))
    assert list(rows[0]) == ["file", "line", "label", "predicted", "probability", "text"]
    assert [r["probability"] for r in rows] == sorted(
        (r["probability"] for r in rows), reverse=True
    )
    assert sorted(tuple(row.values()) for row in rows) == [
        (
            "test.tsv",
            n + 1,
            gold[n],
            given[n]["label"],
            approx(given[n]["probability"], rel=1e-4),
            texts[n],
        )
        for n in kept
        if gold[n] != given[n]["label"]
    ]
    mistakes = rnncli.load().errors("test.tsv", min_probability=threshold)
    assert [mistake.line for mistake in mistakes] == [row["line"] for row in rows]


@pytest.mark.parametrize("threshold", [0, 0.5])
def test_a_taggers_entities_are_counted_as_seqeval_counts_them(cli, threshold):
    metrics = pytest.importorskip("seqeval.metrics.sequence_labeling")
    gold, texts = tagger()
    flags = "--min-probability", threshold
    given = answers(cli, texts, *flags)
    found = [[tag or "O" for tag in answer["tags"]] for answer in given]
    pairs = [pair for a in given for pair in zip(a["tags"], a["probabilities"], strict=True)]
    assert all(p >= threshold for tag, p in pairs if tag)
    assert [len(a["entities"]) for a in given] == [len(metrics.get_entities(f)) for f in found]

    (scores,) = records(cli("eval", "test.tsv", "--json", *flags))
    assert 0 < scores["f1"] == approx(metrics.f1_score(gold, found))
    assert scores["coverage"] == approx(np.mean([tag is not None for tag, _ in pairs]))
    assert (scores["coverage"] < 1) == (threshold > 0)

    true, guessed = set(metrics.get_entities(gold)), set(metrics.get_entities(found))
    words = " | ".join(
        texts
    ).split()  # seqeval counts a place between two sentences, as a file does
    rows = records(cli("eval", "test.tsv", "--errors", "--json", *flags))
    for key, wrong in ("label", true - guessed), ("predicted", guessed - true):
        expected = [
            (first + 1, kind, " ".join(words[first : last + 1])) for kind, first, last in wrong
        ]
        assert sorted((r["line"], r[key], r["text"]) for r in rows if r[key]) == sorted(expected)
    assert all(row["text"] in row["sentence"] and row["sentence"] in texts for row in rows)
    counts = Counter((row["label"], row["predicted"]) for row in rows)
    counts.update((kind, kind) for kind, _, _ in true & guessed)
    matrix = records(cli("eval", "test.tsv", "--confusion", "--json", *flags))
    assert {(row["label"], row["predicted"]): row["count"] for row in matrix} == counts


def test_plain_tags_are_confused_token_by_token(cli):
    gold, texts = tagger(("NOUN", "VERB", "ADJ"))
    pairs = zip(gold, answers(cli, texts), strict=True)
    counts = Counter(pair for true, a in pairs for pair in zip(true, a["tags"], strict=True))
    assert {(a, b): n for a, b, n in rnncli.load().confusion("test.tsv")} == counts


@pytest.mark.parametrize("flags", [(), ("--min-probability", 0.8)])
def test_several_labels_are_graded_as_scikit_learn_grades_them(cli, flags):
    metrics = pytest.importorskip("sklearn.metrics")
    gold, texts = multi_label()
    given = answers(cli, texts, *flags)
    p = np.array([[answer["probabilities"][label] for label in "abcd"] for answer in given])
    true, found = np.array([[k in row for k in "abcd"] for row in gold]), p >= (flags or [0.5])[-1]
    assert [[k in answer["labels"] for k in "abcd"] for answer in given] == found.tolist()
    (scores,) = records(cli("eval", "test.jsonl", "--json", *flags))
    for kind in "micro", "macro":
        assert 0 < scores[f"{kind}_f1"] == approx(metrics.f1_score(true, found, average=kind))
    assert scores["accuracy"] == approx(metrics.accuracy_score(true, found))
    assert scores["loss"] == approx(4 * metrics.log_loss(true.ravel(), p.ravel()), rel=1e-4)
    assert scores.get("coverage") == (approx(found.any(axis=1).mean()) if flags else None)

    rows = records(cli("eval", "test.jsonl", "--errors", "--json", *flags))
    assert {(r["line"], r["label"], r["predicted"]): r["probability"] for r in rows} == close_to(
        {
            (n + 1, *((None, "abcd"[k]) if found[n, k] else ("abcd"[k], None))): abs(
                true[n, k] - p[n, k]
            )
            for n, k in np.argwhere(true != found)
        }
    )
    refused = cli("eval", "test.jsonl", "--confusion")
    assert refused.code == 2 and "--errors" in refused.err
    assert "micro_f1" in on_terminal(cli, "eval", "test.jsonl").text
    assert json.loads(cells(cli("label", "--text", texts[0], *flags))[0][0]) == given[0]["labels"]


def test_a_cell_of_several_labels_needs_its_separator(cli):
    multi_label()
    Path("test.csv").write_text("text,label\ncat,a\ndog,a; b\nhen,\n")
    refused = cli("eval", "test.csv")
    assert refused.code == 1 and "line 3" in refused.err and '--label-separator ";"' in refused.err
    grades = rnncli.load().evaluate("test.csv", label_separator=";")
    assert grades.examples == 3
    assert {row.label: row.support for row in grades.labels if row.support} == {"a": 2, "b": 1}


@pytest.mark.parametrize("make", [classifier, multi_label])
def test_the_likeliest_labels_in_every_form(cli, make):
    make()
    answer, blank = answers(cli, ["cat dog", "", ""], "--top-k", 2)
    best = sorted(answer["probabilities"].items(), key=lambda pair: -pair[1])[:2]
    assert [tuple(choice.values()) for choice in answer["top"]] == best and blank["top"] == []
    assert rnncli.load().label("cat dog", top_k=2).top == best
    assert len(rnncli.load().label("cat dog", top_k=99).top) == len(answer["probabilities"])

    Path("new.csv").write_bytes(b"id,text\r\n1,cat dog\r\n2,\r\n")
    flags = "--field", "text", "--top-k", 2, "--explain"
    written = cli("label", "new.csv", *flags).out
    row, empty = csv.DictReader(io.StringIO(written))
    assert (row["rnncli_top_2_label"], float(row["rnncli_top_2_probability"])) == (
        best[1][0],
        approx(best[1][1]),
    )
    assert json.loads(row["rnncli_explanation"])[1]["text"] == "dog"
    assert empty["rnncli_top_2_label"] == "" and None not in empty.values()
    assert cli("label", "--format", "csv", *flags, stdin=written).out == written
    assert records(cli("label", "new.csv", *flags, "--json"))[0]["rnncli"]["top"] == answer["top"]
    (plain,) = csv.DictReader(
        io.StringIO(cli("label", "--text", "cat dog", "--top-k", 2, "--csv").out)
    )
    assert plain["top_1_label"] == best[0][0]
    assert (
        f"{best[1][0]} {best[1][1]:.0%}"
        in on_terminal(cli, "label", "--text", "cat dog", "--top-k", 2).lines[1]
    )


def test_a_tagger_gives_each_token_its_likeliest_tags(cli):
    tagger(("NOUN", "VERB"))
    (answer,) = answers(cli, ["cat dog"], "--top-k", 3)
    assert [top[0]["label"] for top in answer["top"]] == answer["tags"]
    assert [sum(c["probability"] for c in top) for top in answer["top"]] == approx([1, 1])
    second = [top[1]["label"] for top in answer["top"]]
    assert [row[4] for row in cells(cli("label", "--text", "cat dog", "--top-k", 2))[:2]] == second
    Path("words.csv").write_text("s,word\n1,cat\n1,dog\n")
    flags = "--field", "word", "--sentence-column", "s", "--top-k", 2, "--min-probability", 1
    rows = csv.DictReader(io.StringIO(cli("label", "words.csv", *flags).out))
    assert [(r["rnncli_tag"], r["rnncli_top_2_label"]) for r in rows] == [("", k) for k in second]
    rows = rnncli.load().label_table("words.csv", "s", field="word", top_k=2)
    assert [row["rnncli"]["top"][1]["label"] for row in rows] == second


def test_when_nothing_is_answered(cli):
    classifier()
    flags = "eval", "test.tsv", "--min-probability", 1
    (scores,) = records(cli(*flags, "--json"))
    assert (scores["coverage"], scores["accuracy"], scores["f1"]) == (0, None, None)
    assert cells(cli(*flags, "--confusion", "--header")) == [["label", "predicted", "count"]]
    assert "no wrong answers" in on_terminal(cli, *flags, "--errors").text
    assert "no answer reaches" in on_terminal(cli, *flags).text


@pytest.mark.parametrize("count", [3, 15, 100])
def test_the_confusion_matrix_fits_the_terminal(cli, count):
    classifier([f"類別-{n:03}" for n in range(count)], 300)
    lines = on_terminal(cli, "eval", "test.tsv", "--confusion").lines
    assert max(map(width_of, lines)) <= 80 and len(lines) <= count + 6
    counts = {(a, b): n for a, b, n in rnncli.load().confusion("test.tsv")}
    labels = rnncli.load().data.labels
    for label in labels:
        (line,) = (
            line.split() for line in lines[1:] if line.lstrip(" 0123456789").startswith(label)
        )
        row = [counts.get((label, other), 0) for other in labels]
        right = counts.get((label, label), 0)
        if count < 100:
            assert line[-count:] == [str(n or "·") for n in row]
        else:
            assert line[1:3] == [str(right), str(sum(row) - right)]


def test_labels_and_texts_stay_text_on_a_terminal(cli):
    classifier(("[red]a", "b\x1b[2J"))
    text = "--text", "cat \x1b[2J dog"
    for command in (
        ("eval", "test.tsv", "--errors"),
        ("eval", "test.tsv", "--confusion"),
        ("label", *text, "--explain", "--top-k", 2),
    ):
        shown = on_terminal(cli, *command, colour=True)
        assert "\x1b[2J" not in shown.raw and "[red]a" in shown.text


@pytest.mark.parametrize(
    ("make", "command", "message"),
    [
        (toy, "eval --text a --errors", "--errors does not go with a language model"),
        (toy, "eval --text a --min-probability 0", "does not go with a language model"),
        (tagger, "label --text a --explain", "--explain does not go with a tagger"),
        (tagger, "eval test.tsv --errors --per-token", "does not go with --per-token"),
        (classifier, "eval test.tsv --errors --confusion", "does not go with --errors"),
        (classifier, "label --text a --min-probability 80", "from 0, up to 1"),
        (classifier, "label --text a --top-k 0", "from 1"),
    ],
)
def test_refusals(cli, make, command, message):
    make()
    result = cli(*command.split())
    assert result.code == 2 and message in result.err
