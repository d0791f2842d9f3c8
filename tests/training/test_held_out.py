"""The held-out loss is that of new text, however the corpus repeats itself."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from toys import KINGS, data_of, records, toy

import rnncli
from rnncli.text import copies
from rnncli.train_options import TrainOptions

WORDS = [
    "north",
    "south",
    "east",
    "west",
    "river",
    "stone",
    "bread",
    "salt",
    "king",
    "queen",
    "lamp",
    "gate",
    "moon",
    "field",
]
RUN = {"hidden": 32, "steps": 150, "threads": 1}


def sentences(count, seed=0, length=8):
    rng = random.Random(seed)
    return [" ".join(rng.choices(WORDS, k=length)) + "\n" for _ in range(count)]


def write(name, lines):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("".join(lines), "utf-8")
    return name


def held_out_text(path, **options):
    data = data_of(path, TrainOptions(**options))
    y = data.dataset.valid.y.T if data.dataset.valid else np.zeros(0, int)
    return "".join(data.vocabulary.tokens[n] for n in y[y >= 0])


def as_records(lines):
    return [json.dumps({"text": line.replace(" ", "\n", 1).strip()}) + "\n" for line in lines]


@pytest.mark.parametrize("shape", ["lines", "records"])
def test_with_five_copies_of_everything_the_loss_is_that_of_new_text(shape):
    form, name = (as_records, "a.jsonl") if shape == "records" else (list, "a.txt")
    model = rnncli.train(write(name, form(sentences(400) * 5)), lines=shape == "lines", **RUN)
    new = model.evaluate(write("new/" + name, form(sentences(400, seed=1))))
    assert model.data.training["valid_loss"] == approx(new.loss, rel=0.05)


@pytest.mark.parametrize(
    "text",
    [
        "".join(sentences(70)) * 6,
        "".join(sentences(300, length=2)) * 6,  # no line is long
        "".join(sentences(200)).replace("\n", " ") * 5,  # there is no line
    ],
    ids=["long", "short", "none"],
)
def test_a_stream_of_copies_has_no_held_out_loss_and_is_all_trained_on(text):
    notices = []
    model = rnncli.train(write("a.txt", text), hidden=4, steps=1, warn=notices.append)
    assert model.data.training["valid_loss"] is None and "no held-out loss" in " ".join(notices)
    assert model.data.training["corpus_tokens"] == len(text.rstrip()) + 1


@pytest.mark.parametrize("block", [1 << 17, 3_000])
def test_a_long_line_that_is_trained_on_is_not_counted(monkeypatch, block):
    monkeypatch.setattr(copies, "BLOCK", block)
    notice = "1234567890 1234567890 1234567890\n"
    lines = [line + notice * (n % 2) for n, line in enumerate(sentences(1_000))]
    held = held_out_text(write("a.txt", lines))
    assert len(held) > 1_500 and "1" not in held
    assert "1" in held_out_text(write("b.txt", [line + "123\n" for line in sentences(1_000)]))


@pytest.mark.parametrize("kind", ["stream", "lines", "records", "classify"])
def test_the_part_depends_on_the_text_alone(kind):
    lines, name, options = sentences(300), "a.txt", {"lines": kind == "lines"}
    if kind == "records":
        lines, name = as_records(lines), "a.jsonl"
    elif kind == "classify":
        lines, name, options = [f"{s[0]}\t{s}" for s in lines], "a.tsv", {"task": kind}

    def digest(**more):
        more = {"hidden": 4, "steps": 1, "valid_fraction": 0.1} | options | more
        return rnncli.train(write(name, lines), **more).data.training["held_out"]

    assert digest() == digest(random_seed=7, cell="gru", hidden=5) != digest(valid_fraction=0.2)


@pytest.mark.parametrize("lines", [False, True])
def test_a_valid_file_counts_only_what_is_new(lines):
    old, new = sentences(50), sentences(30, seed=1)
    held = held_out_text(write("a.txt", old), valid=write("b.txt", old[:20] + new), lines=lines)
    assert sorted(held.splitlines(keepends=True)) == sorted(new)


def test_a_valid_file_is_left_out_of_a_folder_and_refused_on_both_sides(cli):
    write("data/train.txt", sentences(50)), write("data/dev.txt", sentences(9, seed=1))
    model = rnncli.train("data", valid="./data/dev.txt", hidden=4, steps=1)
    assert model.data.training["files"] == ["train.txt"]
    for valid in "data/train.txt", "data":
        result = cli("train", "data/train.txt", "--valid", valid)
        assert result.code == 2 and "both trained on" in result.err


@pytest.mark.parametrize("embedding", [0, 32])
def test_a_token_that_only_the_held_out_part_has_costs_about_as_much_as_one_seen_once(embedding):
    rare = [chr(0x4E00 + n) for n in range(200)]
    lines = [line.replace(" ", c, 1) for line, c in zip(sentences(200), rare, strict=True)]
    path = write("a.txt", lines + sentences(2_000, seed=1))
    options = {"lines": True, "valid_fraction": 0.2, "embedding": embedding}
    model = rnncli.train(path, **RUN | options | {"steps": 400})
    counts = data_of(path, TrainOptions(**options)).dataset.counts
    seen = np.array([counts[model.data.vocabulary.index[c]] for c in rare])
    losses = np.array([model.score_tokens("king" + c)[4].loss for c in rare])
    assert 10 < np.count_nonzero(seen == 0) < 100
    assert losses[seen == 0].mean() == approx(losses[seen == 1].mean(), abs=0.5)


def test_train_says_when_a_text_is_too_small_or_was_memorised():
    rng, notices = random.Random(0), []
    path = write("a.txt", [rng.choice("abcdefgh\n") for _ in range(2_500)])
    rnncli.train(path, epochs=12, hidden=8, warn=notices.append)
    assert "too small to learn from" in notices[-1]
    options = {"hidden": 96, "epochs": 80, "dropout": 0, "weight_decay": 0, "threads": 1}
    rnncli.train(write("b.txt", sentences(60)), warn=notices.append, **options)
    assert "held-out loss rose" in notices[-1]


def test_perplexity_is_null_when_most_tokens_are_unknown(cli):
    model = toy(KINGS, level="word")
    rows = records(cli("eval", "--per-line", "--json", stdin="zzq xxk king\nzzq\nthe zzq\n"))
    assert [row["perplexity"] is None for row in rows] == [True, True, False]
    assert all(row["bits"] > 0 for row in rows) and model.score("zzq").perplexity is None
    assert records(cli("eval", "--json", stdin="zzq xxk king\n"))[0]["perplexity"] is None


@pytest.mark.parametrize("level", ["char", "word"])
def test_direction_marks_are_ignored_by_a_model_that_lacks_them(cli, level):
    model, marked = toy(KINGS, level=level), "\u202bthe ki\u200fng \u200e is \u202c"
    assert model.score(marked)[:6] == model.score("the king  is")[:6]
    assert model.score(marked).text == marked
    assert cli("eval", stdin=marked).out == cli("eval", stdin="the king  is").out
    words = [word.word for word in model.score_words(marked)]
    assert words == ["\u202bthe", "ki\u200fng", "is", "\n"]
    assert toy(KINGS + "\u200f").score("a\u200f").tokens == 3


def test_eval_reads_labels_as_training_did_where_that_suits_the_file(cli):
    rows = "text,label,lang\n" + "so fine,x,0\nso poor,y,1\n" * 9
    flags = "--task", "classify", "--label-column", "lang", "--label-names", "good,bad"
    assert cli("train", write("a.csv", rows), *flags, "--hidden", 8, "--steps", 60).code == 0
    assert cli("export", "-o", "small.npz").code == 0
    for model in "model.npz", "small.npz":
        for path in "a.csv", write("b.csv", "text,label\nso fine,good\nso poor,1\n"):
            assert records(cli("eval", path, "-m", model, "--json"))[0]["accuracy"] == 1
