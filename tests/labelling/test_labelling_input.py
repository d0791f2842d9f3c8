"""How a tagger or a classifier takes raw text, long texts and labels that it lacks."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from toys import CLASSES, records, toy, trained

import rnncli
from rnncli import limits
from rnncli.formats.fields import Text
from rnncli.labelling.labeller import Labeller, LabelOptions

QUICK = ["--hidden", 4, "--steps", 1, "--threads", 1]
NEWS = "U.S. B-LOC\nco-op O\nU.S B-LOC\n's O\n"


def label(labeller, *texts):
    return labeller.label(list(map(Text.of, texts)), print)


def said(result):
    return " ".join(result.err.split())


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("U.S. co-op", "U.S.|co-op"),
        ("(U.S.) 's co-op.", "(|U.S.|)|'s|co-op|."),
        ("co-operate co - op U.K.", "co|-|operate|co|-|op|U|.|K|."),
    ],
)
def test_a_known_token_stays_whole(text, tokens):
    model = toy(NEWS, task="tag")
    assert model.label(text).tokens == model.trace(text).inputs == tokens.split("|")


def test_pretokenized_text_is_split_at_spaces_only():
    [answer] = label(
        Labeller(toy(NEWS, task="tag").data, LabelOptions(pretokenized=True)), "(U.K.)  co-op."
    )
    assert answer.tokens == ["(U.K.)", "co-op."]
    with pytest.raises(rnncli.RnncliError, match="--level char"):
        Labeller(toy(CLASSES, task="classify").data, LabelOptions(pretokenized=True))


@pytest.mark.parametrize("tokens", [["我", " ", "A"], ["我們", " ", "Apple"]])
def test_a_space_is_a_token_if_the_training_file_had_it(tokens):
    model = toy("{}\tO\n{}\tO\n{}\tB-X\n".format(*tokens), task="tag")
    assert model.label("".join(tokens)).tokens == tokens
    assert model.label("\t".join(tokens[::2])).tokens == tokens[::2]


def test_a_long_text_is_classified_by_the_mean_of_its_windows(cli, monkeypatch):
    model, windows = toy(CLASSES, task="classify"), ["so fine so", "poor, fair", "fine fair!"]
    log_p = np.log([list(model.label(text).probabilities.values()) for text in windows]).mean(
        axis=0
    )
    monkeypatch.setattr(limits, "LABELLED_LINE", 10)
    found = list(model.label("".join(windows)).probabilities.values())
    assert found == pytest.approx(np.exp(log_p) / np.exp(log_p).sum(), rel=1e-4)
    result = cli(
        "train", "-", "--task", "classify", "--force", *QUICK, stdin="a\tb c d e f g\nb\tc\n"
    )
    assert "shortened 1 text to 10 tokens" in said(result)


@pytest.mark.parametrize(
    "command",
    [
        ["eval", "b.tsv"],
        ["train", "a.tsv", "--task", "classify", "--valid", "b.tsv", "--force", *QUICK],
    ],
    ids=["eval", "valid"],
)
def test_labels_that_the_model_lacks_are_named(cli, command):
    Path("a.tsv").write_text("1\tfine\n0\tpoor\n")
    toy(Path("a.tsv").read_text(), task="classify")
    Path("b.tsv").write_text("1.0\tfine\n0.0\tpoor\n1.0\tfair\n")
    result = cli(*command)
    assert result.code == 1 and "tiny" not in result.err and "nan" not in result.out
    assert "3 of 3 rows: '1.0' (b.tsv, line 1), '0.0' (b.tsv, line 2)" in said(result)
    assert "labels are '0', '1'" in said(result)
    Path("b.tsv").write_text("1\tfine\n0.0\tpoor\n0.0\tfair\n")
    result = cli(*command)
    assert result.code == 0 and "2 of 3 rows: '0.0' (b.tsv, line 2)" in said(result)


def test_a_vocabulary_that_cut_up_chinese_words_is_refused_with_a_fix_that_works(cli):
    Path("words.txt").write_text("韓信 將兵 了\n", "utf-8")
    Path("tags.txt").write_text("韓信 N\n將兵 V\n了 P\n", "utf-8")
    train = "train", "tags.txt", "--task", "tag", "--vocab", "vocab.npz", *QUICK
    cli("build-vocab", "words.txt", "--level", "word")
    result = cli(*train)
    assert result.code == 2 and "2 of 3 tokens" in said(result) and "--pretokenized" in result.err
    cli("build-vocab", "words.txt", "--pretokenized", "--force")
    assert cli(*train).code == 0
    rows = records(cli("eval", "tags.txt", "--per-token", "--json"))
    assert [row["unknown"] for row in rows] == [False] * 3


def test_other_words_that_a_vocabulary_cut_up_get_a_notice(cli):
    cli("build-vocab", "--level", "word", stdin="the co-op\n")
    result = cli(
        "train", "-", "--task", "tag", "--vocab", "vocab.npz", *QUICK, stdin="the D\nco-op N\n"
    )
    assert result.code == 0 and "'co-op'" in result.err


def test_many_labels_need_memory_for_the_answers_only():
    model = trained(
        "".join(f"kind{n}\tsome\n" for n in range(2_000)), task="classify", label_column="1"
    )
    labeller = Labeller(model.data)
    tracemalloc.start()
    answers = label(labeller, *["some " * 80] * 20)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(answers) == 20
    assert peak < 20e6  # a score for every label at every token would take 128 MB
