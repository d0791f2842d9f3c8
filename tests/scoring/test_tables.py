"""Each figure of a table job equals what `eval --per-line` or `--per-word` gives for its text."""

import csv
import io
import json
import math
import random
from pathlib import Path

import pytest
from pytest import approx
from toys import KINGS, cells, close_to, records, toy

from rnncli.formats import fields

SENTENCES = ["the king is kind", "I love her", "here is the kin", "sing", "the kin is here"]


@pytest.fixture(autouse=True)
def model():
    return toy(KINGS)


def save(name, text):
    Path(name).write_bytes(text.encode())


def save_json(name, rows):
    save(name, "".join(json.dumps(row) + "\n" for row in rows))


def table(result, delimiter=","):
    assert result.code == 0, result.err
    text = result.out.removeprefix("\ufeff")
    return list(csv.DictReader(io.StringIO(text, newline=""), delimiter=delimiter))


@pytest.mark.parametrize("flag", ["--per-word", "--per-token"])
def test_word_and_token_rows_carry_the_other_columns(cli, flag):
    save("t.csv", 'item,sentence,line,note\n7,the king,x,"=A1, b"\n8,her,y,\n')
    plain = records(cli("eval", "--text", "the king\nher", "--per-line", flag, "--json"))
    rows = records(cli("eval", "t.csv", "--field", "sentence", flag, "--json"))
    assert list(rows[0]) == [*plain[0], "item", "line.1", "note"]
    assert [row["loss"] for row in rows] == approx([row["loss"] for row in plain])
    assert {(r["line"], r["item"], r["line.1"], r["note"]) for r in rows} == {
        (2, "7", "x", "=A1, b"),
        (3, "8", "y", ""),
    }
    as_csv = table(cli("eval", "t.csv", "--field", "sentence", flag, "--csv"))
    assert [row["note"] for row in as_csv] == [row["note"] for row in rows]
    assert len(cells(cli("eval", "t.csv", "--field", "sentence", flag))[0]) == len(plain[0])


def test_json_values_are_carried_as_they_were_written(cli):
    own = '"n": 1.10, "big": 1E+999, "tags": ["a", {"b": 2}], "no": null, "ok": true'
    save("t.jsonl", f'{{"text": "her", {own}}}\n{{"ok": false, "text": "kin", "late": 1}}\n')
    assert cli("eval", "t.jsonl", "--field", "text", "--per-word", "--json").out.count(own) == 2
    result = cli("eval", "t.jsonl", "--field", "text", "--per-word", "--csv")
    first, _, second, _ = table(result)
    assert (first["n"], first["no"], second["n"], second["ok"]) == ("1.10", "", "", "false")
    assert "left out: 'late'" in result.err


@pytest.mark.parametrize("level", ["char", "word", "subword"])
@pytest.mark.parametrize("group_size", [30, 1 << 16])
def test_a_word_in_each_row_is_scored_in_its_sentence(cli, monkeypatch, level, group_size):
    monkeypatch.setattr(fields, "GROUP", group_size)
    model = toy(KINGS, level=level)
    lines = [f"{n},{word},0.50\r\n" for n, text in enumerate(SENTENCES) for word in text.split()]
    lines[1] = lines[1].removeprefix("0")  # an empty cell continues the sentence
    given = "\ufeffitem,word,rt\r\n" + "".join(lines[:6]) + "\r\n" + "".join(lines[6:])
    save("t.csv", given)
    result = cli("eval", "t.csv", "--field", "word", "--sentence-column", "item")
    expected = [w.surprisal for text in SENTENCES for w in model.score_words(text)[:-1]]
    assert [float(row["rnncli_surprisal"]) for row in table(result)] == approx(expected, rel=1e-4)
    assert "\r\n".join(line.rsplit(",", 3)[0] for line in result.out.split("\r\n")) == given
    from_python = model.score_table("t.csv", "word", sentence_column="item")
    assert [row["rnncli"]["surprisal"] for row in from_python] == approx(expected, rel=1e-4)


def test_a_row_may_hold_several_words_or_none(cli, model):
    words = ["the king", None, "is"]
    save_json("t.jsonl", [{"s": 1, "text": word} for word in words])
    first, empty, last = records(cli("eval", "t.jsonl", "--sentence-column", "s"))
    the, king, verb, _ = model.score_words("the king is")
    assert first["rnncli"]["loss"] == approx(the.loss + king.loss)
    assert (empty["rnncli"]["loss"], last["rnncli"]["loss"]) == (None, approx(verb.loss))


def test_chinese_words_are_joined_without_spaces(cli):
    model = toy("韓信將兵，多多益善。\n")
    save("t.csv", "item,word\n1,韓信\n1,將\n1,兵\n")
    rows = table(cli("eval", "t.csv", "--field", "word", "--sentence-column", "item"))
    a, b, c, d, _ = (token.loss for token in model.score_tokens("韓信將兵"))
    assert [float(row["rnncli_loss"]) for row in rows] == approx([a + b, c, d])


def test_words_are_scored_without_their_sentences_only_on_request(cli):
    save("words.csv", "item,word\n1,the\n1,king\n2,is\n2,kind\n")
    save("texts.csv", "item,word\n" + "".join(f"1,{text}\n" for text in SENTENCES))
    result = cli("eval", "words.csv", "--field", "word")
    assert (result.code, result.out) == (1, "") and "--sentence-column 'item'" in result.err
    assert cli("eval", "words.csv", "--per-line").code == 0
    assert cli("eval", "texts.csv", "--field", "word").err == ""
    toy("kin\nking\nthe\nis\nkind\n", lines=True)  # to a model of names, a word is a whole text
    assert cli("eval", "words.csv", "--field", "word").err == ""


PAIRS = [("x", "her", "the king is"), ("x", "the kin is", "I"), ("y", "her", "her"), ("y", "I", "")]


def test_several_fields_are_each_scored(cli, model):
    save_json("t.jsonl", [{"kind": kind, "a": a, "b": b} for kind, a, b in PAIRS])
    result = cli("eval", "t.jsonl", "--field", "a", "--field", "b", "--group-by", "kind")
    rows = [row["rnncli"] for row in records(result)]
    assert list(rows[0]) == ["a", "b", "best_field"]
    expected = model.score("the king is")._asdict()
    assert rows[0]["b"] | {"text": "the king is"} == close_to(expected)
    assert [row["best_field"] for row in rows] == ["a", "b", None, None]
    assert set(rows[3]["b"].values()) == {None}
    assert result.err.splitlines() == [
        "'x': a 1 of 2 (50.0%), b 1 of 2 (50.0%).",
        "'y': a 0 of 2 (0.0%), b 0 of 2 (0.0%), tied or incomplete 2.",
        "Fewest bits: a 1 of 4 (25.0%), b 1 of 4 (25.0%), tied or incomplete 2.",
    ]
    assert model.score_table("t.jsonl", "a", "b") == records(result)


def test_a_table_gets_columns_for_each_field_and_a_second_run_replaces_them(cli, model):
    save("t.csv", "kind,a,b\n" + "".join(",".join(row) + "\n" for row in PAIRS))
    result = cli("eval", "t.csv", "--field", "a", "--field", "b")
    rows = table(result)
    assert float(rows[1]["rnncli_a_bits"]) == approx(model.score("the kin is").bits)
    assert [row["rnncli_best_field"] for row in rows] == ["a", "b", "", ""]
    save("again.csv", result.out)
    assert cli("eval", "again.csv", "--field", "a", "--field", "b").out == result.out
    words = records(cli("eval", "t.csv", "--field", "a", "--field", "b", "--per-word", "--json"))
    assert [(row["field"], row["word"]) for row in words[1:3]] == [("a", "\n"), ("b", "the")]


def test_each_group_gets_a_summary(cli, model):
    authors = [3, "Bo", 3, None, "Bo "]
    save_json("t.jsonl", [{"by": by, "text": t} for by, t in zip(authors, SENTENCES, strict=True)])
    rows = records(cli("eval", "t.jsonl", "--field", "text", "--group-by", "by", "--json"))
    assert [(list(row)[-1], row["group"]) for row in rows] == [
        ("group", g) for g in (3, "Bo", None)
    ]
    lines = model.score_all([SENTENCES[0], SENTENCES[2]])
    tokens = sum(line.tokens for line in lines)
    assert rows[0]["tokens"] == tokens
    assert rows[0]["loss"] == approx(-sum(line.log_prob for line in lines) / tokens)
    summaries = model.evaluate_groups("t.jsonl", "by")
    assert {name: s.loss for name, s in summaries.items()} == {r["group"]: r["loss"] for r in rows}
    both = cells(cli("eval", "t.jsonl", "--group-by", "by", "--against", "model.npz"))
    assert [row[-2:] for row in both[:3]] == [["model.npz", g] for g in ("3", "3", "Bo")]


@pytest.mark.parametrize("weight", [None, 0, 0.7])
def test_the_best_of_each_group_is_kept(cli, model, weight):
    rng = random.Random(0)
    given = [(rng.choice("pqrs"), rng.choice(SENTENCES), -rng.uniform(0, 40)) for _ in range(30)]
    lines = ["\t".join(map(str, row)) + "\n" for row in given]
    save("t.tsv", "id\ttext\tacoustic\n" + "".join(lines))

    def total(n):
        nats = model.score(given[n][1]).bits * math.log(2)
        return -nats if weight is None else given[n][2] - weight * nats

    best = sorted(max((n for n in range(30) if given[n][0] == g), key=total) for g in "pqrs")
    flags = [] if weight is None else ["--add-score", "acoustic", "--weight", weight]
    result = cli("eval", "t.tsv", "--field", "text", "--group-by", "id", "--keep-best", 1, *flags)
    assert result.out == "id\ttext\tacoustic\n" + "".join(lines[n] for n in best)
    assert result.err == "Kept 4 of 30 records (13.3%), in 4 groups.\n"
    score = {} if weight is None else {"add_score": "acoustic", "weight": weight}
    kept = model.select("t.tsv", keep_best=1, group_by="id", **score)
    assert [float(row["acoustic"]) for row in kept] == [given[n][2] for n in best]


def test_a_score_must_be_a_number(cli):
    flags = "--add-score", "p", "--keep-best", 1
    save("t.csv", "text;p\nher;-900,5\nkin;\u22121,5\nking;n/a\n")
    refused = cli("eval", "t.csv", *flags)
    assert refused.code == 1 and "line 4: expected a number" in refused.err
    assert cli("eval", "t.csv", *flags, "--skip-bad").out == "text;p\nkin;\u22121,5\n"


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl"])
@pytest.mark.parametrize("flag", ["--group-by", "--sentence-column", "--field"])
def test_a_missing_column_is_named(cli, name, flag):
    save(name, "id,text\n1,her\n" if name == "t.csv" else '{"id": 1, "text": "her"}\n')
    result = cli("eval", name, "--field", "text", flag, "who")
    assert result.code == 1 and "'who' among 'id', 'text'" in result.err


def test_a_band_is_kept(cli, model):
    save("t.txt", "\n".join(SENTENCES) + "\n")
    scores = {text: model.score(text).bits_per_char for text in SENTENCES}
    order = sorted(scores.values())
    low, high = (order[0] + order[1]) / 2, (order[3] + order[4]) / 2
    band = [text for text in SENTENCES if low < scores[text] < high]
    assert cli("eval", "t.txt", "--keep-above", low, "--keep-below", high).out.splitlines() == band
    assert len(cli("eval", "t.txt", "--keep-above", low).out.splitlines()) == 4
    assert model.select("t.txt", keep_above=low, keep_below=high) == [{"text": t} for t in band]
    assert cli("eval", "t.txt", "--keep-above", high, "--keep-below", low).code == 2
