"""Word/TAG text, a folder for each label, and FASTA, each against the same data in another form."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from toys import losses, records, records_in, toy

import rnncli
from rnncli import limits

SMALL = {"hidden": 4, "steps": 3, "threads": 1, "force": True}
FLAGS = ["--hidden", 4, "--steps", 1, "--threads", 1, "--force"]
SLASH = "The/DT dog/NN ran/VBD\n\n\tIt/PRP  is/VBZ 1/2/CD //SYM old/JJ \n"
CONLL = "The DT\ndog NN\nran VBD\n\nIt PRP\nis VBZ\n1/2 CD\n/ SYM\nold JJ\n"
REVIEWS = {"neg/1.txt": "so poor", "neg/2": "bad\tand\n\ndull", "pos/1.txt": "so fine, so good"}
FASTA = ">id1 note\nACGT\nTTGA\n\n>id2\n;a comment\nGG G\n"
SAVED_AS = {
    "plain": str.encode,
    "Windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "old Mac": lambda text: text.replace("\n", "\r").encode(),
    "no last line end": lambda text: text.rstrip("\n").encode(),
    "blank lines": lambda text: f"{text}\n \n".encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}
in_each_form = pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)


def write(name, text, save=str.encode):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(save(text))
    return name


def write_reviews(save=str.encode):
    for name, text in REVIEWS.items():
        write(f"reviews/{name}", text + "\n", save)


def assert_same_model(one, other):
    assert one.data.labels == other.data.labels
    assert one.data.vocabulary.tokens == other.data.vocabulary.tokens
    for name, W in one.data.params.items():
        np.testing.assert_array_equal(W, other.data.params[name])


@in_each_form
def test_slash_text_trains_and_grades_a_tagger_as_conll_does(save):
    model = rnncli.train(write("s.txt", SLASH, save), task="tag", format="slash", **SMALL)
    assert_same_model(model, rnncli.train(write("c.txt", CONLL), task="tag", **SMALL))
    assert model.evaluate("s.txt", format="slash") == model.evaluate("c.txt")


def test_slash_text_is_not_taken_for_columns(cli):
    for text in SLASH, "A title\n" + SLASH, "我/r  爱/v  北京/ns\n":
        result = cli("train", write("s.txt", text), "--task", "tag", *FLAGS)
        assert result.code and "--format slash" in result.err


def test_columns_may_have_slashes_in_them():
    found = records_in(write("c.txt", "the NP/N\nand/or N/N\ndog N\n"), "tag")
    assert found[0].labels == ["NP/N", "N/N", "N"]
    assert records_in(write("c.txt", "a/b N/N\n"), "tag", format="conll")[0].tokens == ["a/b"]


@pytest.mark.parametrize("item", ["dog", "dog/", "/NN"])
def test_a_word_without_its_tag_is_named(cli, item):
    write("s.txt", f"a/DT b/NN\nThe/DT {item}\n")
    result = cli("train", "s.txt", "--task", "tag", "--format", "slash", *FLAGS)
    assert result.code and "line 2" in result.err and repr(item) in result.err
    assert len(records_in("s.txt", "tag", format="slash", skip_bad=True)) == 1


def test_a_language_model_scores_just_the_words_and_a_filter_keeps_the_tags(cli):
    model, flags = toy("The dog ran\n"), [write("s.txt", SLASH), "--format", "slash"]
    rows = records(cli("eval", *flags, "--per-line", "--json"))
    assert [row["text"] for row in rows] == ["The dog ran", "It is 1/2 / old"]
    assert rows[0]["log_prob"] == approx(-losses(model, "The dog ran\n").sum(), rel=1e-4)
    assert cli("eval", *flags, "--keep-best", 2).out == SLASH.replace("\n\n", "\n")


@in_each_form
def test_folders_train_and_grade_a_classifier_as_json_does(save):
    write_reviews(save)
    rows = [{"text": text, "label": name[:3]} for name, text in REVIEWS.items()]
    write("r.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    model = rnncli.train("reviews", task="classify", format="folders", **SMALL)
    assert_same_model(model, rnncli.train("r.jsonl", task="classify", **SMALL))
    assert model.evaluate("reviews", format="folders") == model.evaluate("r.jsonl")


def test_a_file_has_the_same_label_however_it_is_named(monkeypatch):
    write_reviews()
    monkeypatch.chdir("reviews/pos")
    found = records_in([".", "1.txt", "../neg/", "../neg/2"], "classify", format="folders")
    assert [record.labels for record in found] == [["pos"]] * 2 + [["neg"]] * 3


@pytest.mark.parametrize("flags", [[], ["--skip-bad"]])
def test_the_error_for_folders_names_the_flag(cli, flags):
    write_reviews()
    Path("reviews/neg/2").unlink()
    result = cli("train", "reviews", "--task", "classify", *flags, *FLAGS)
    assert result.code and "--format folders" in result.err


def test_tables_in_several_folders_are_still_tables():
    write("data/a/1.txt", "up\tit rose\n")
    write("data/b/1.txt", "down\tit fell\n")
    assert [record.labels for record in records_in("data", "classify")] == [["up"], ["down"]]


def test_a_file_beside_the_folders_has_no_label(cli):
    write_reviews()
    write("reviews/README", "About these reviews\n")
    flags = ["--task", "classify", "--format", "folders", *FLAGS]
    result = cli("train", "reviews", *flags)
    assert result.code and "README" in result.err and "no label" in result.err
    assert cli("train", "reviews", *flags, "--skip-bad").code == 0
    assert rnncli.load().data.labels == ["neg", "pos"]
    assert "standard input has none" in cli("train", "-", *flags, stdin="text\n").err


def test_each_file_is_scored_whole_and_a_filter_prints_paths(cli):
    write_reviews(SAVED_AS["Windows"])
    model = toy("".join(REVIEWS.values()))
    rows = records(cli("eval", "reviews", "--format", "folders", "--json"))
    assert [Path(row["id"]) for row in rows] == [Path("reviews", name) for name in REVIEWS]
    expected = [-losses(model, text + "\n").sum() for text in REVIEWS.values()]
    assert [row["log_prob"] for row in rows] == approx(expected, rel=1e-4)
    best = min(rows, key=lambda row: row["bits_per_char"])["id"]
    assert cli("eval", "reviews", "--format", "folders", "--keep-best", 1).out == best + "\n"


@in_each_form
def test_fasta_is_learnt_and_scored_without_its_headers_and_wrapping(cli, save):
    write("s.jsonl", '{"text": "ACGTTTGA"}\n{"text": "GGG"}\n')
    model = rnncli.train(write("s.fasta", FASTA, save), format="fasta", **SMALL)
    assert_same_model(model, rnncli.train("s.jsonl", field="text", **SMALL))
    model = toy("ACGT\n")
    rows = records(cli("eval", "s.fasta", "--format", "fasta", "--per-line", "--json"))
    assert [(row["id"], row["text"]) for row in rows] == [("id1", "ACGTTTGA"), ("id2", "GGG")]
    assert rows[0]["log_prob"] == approx(-losses(model, "ACGTTTGA\n").sum(), rel=1e-4)
    tokens = records(cli("eval", "s.fasta", "--format", "fasta", "--per-token", "--json"))
    assert [row["id"] for row in tokens] == ["id1"] * 9 + ["id2"] * 4


def test_a_filter_writes_fasta_as_it_came(cli):
    toy("ACGT\n")
    flags = ["--format", "fasta", "--keep-best"]
    first, second = ">id1 note\nACGT\nTTGA\n\n", ">id2\n;a comment\nGG G\n"
    assert cli("eval", *flags, 1, stdin=FASTA).out in (first, second)
    assert cli("eval", *flags, 2, stdin=FASTA).out == FASTA


def test_fasta_is_never_read_as_plain_text(cli):
    toy("ACGT\n")
    assert "--format fasta" in cli("train", write("s.txt", FASTA), "-o", "other.npz", *FLAGS).err
    assert "--format fasta" in cli("eval", stdin=FASTA).err
    assert records(cli("eval", write("s.fa", ";old\n" + FASTA), "--json"))[0]["characters"] == 13
    assert "FASTA" not in cli("eval", stdin="> Will you come?\nYes\n").err


@pytest.mark.parametrize(
    ("bad", "problem"),
    [
        ("ACGT\n", "such as >id"),
        (">a\nAC>b\nGT\n", "a > in it"),
        (">a\n" + "ACGT\n" * 9, "over 20"),
    ],
)
def test_a_bad_sequence_is_refused_or_skipped(monkeypatch, bad, problem):
    monkeypatch.setattr(limits, "RECORD", 20)
    write("s.fasta", bad + ">good\nGG\n")
    with pytest.raises(rnncli.RnncliError, match=f"line 1: .*{problem}"):
        records_in("s.fasta", format="fasta")
    assert [record.id for record in records_in("s.fasta", format="fasta", skip_bad=True)] == [
        "good"
    ]


@pytest.mark.parametrize("name", ["slash", "folders", "fasta"])
def test_these_formats_have_no_fields(cli, name):
    result = cli("train", write("s.txt", FASTA), "--format", name, "--field", "id", *FLAGS)
    assert result.code == 2 and "--field" in result.err


def test_label_gives_each_row_its_id(cli):
    write_reviews()
    rnncli.train("reviews", task="classify", format="folders", **SMALL).save("model.npz")
    rows = records(cli("label", "reviews", "--format", "folders", "--json"))
    assert [Path(row["id"]) for row in rows] == [Path("reviews", name) for name in REVIEWS]
    lines = cli("label", "--format", "fasta", stdin=FASTA).out.splitlines()
    assert [line.split("\t")[2:] for line in lines] == [["ACGTTTGA", "id1"], ["GGG", "id2"]]


def test_rows_of_sequences_can_have_a_header(cli):
    toy("ACGT\n")
    assert cli("eval", "--format", "fasta", "--header", stdin=FASTA).out.startswith("id\tlog_prob")
