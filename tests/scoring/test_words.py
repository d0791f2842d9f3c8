"""The surprisal of words: `eval --per-word`."""

import json
import math
import re

import numpy as np
import pytest
from pytest import approx
from terminal import cells as width
from terminal import on_terminal
from toys import (
    KINGS,
    WORDS,
    cells,
    close_to,
    losses,
    predictions,
    records,
    saved,
    toy,
    with_arrays,
)

TEXT = "the king  is\there\n\n  韓信 sings, 🙂 to her.\nkin\n"
LEVELS = ["char", "word", "subword"]


def model_at(level, **options):
    if level == "subword":
        pytest.importorskip("sentencepiece")
    return toy(KINGS, level=level, **options)


def words(cli, *flags, text=TEXT):
    return records(cli("eval", "--per-word", "--json", *flags, stdin=text))


def test_a_case_worked_by_hand(cli):
    """Whatever came before, a has 1/2, a space 1/4, a line end 1/8, and so a boundary 3/8."""
    model = toy("a a\n")
    p = {"<UNK>": 1 / 8, "\n": 1 / 8, " ": 1 / 4, "a": 1 / 2}
    b_y = np.log([p[token] for token in model.data.vocabulary.tokens])
    saved(with_arrays(model, W_ya=0 * model.data.params["W_ya"], b_y=b_y))
    header, *rows = cells(cli("eval", "--per-word", "--header", stdin="aa a韓"))
    assert header == ["file", "line", "word", "start", "end", "unknown", "loss", "surprisal"]
    assert [row[:6] for row in rows] == [
        ["-", "1", "aa", "0", "2", "0"],
        ["-", "1", "a韓", "3", "5", "1"],
        ["-", "1", r"\n", "5", "6", "0"],
    ]
    chances = np.array([1 / 2 * 1 / 2 * 3 / 8, 2 / 3 * 1 / 2 * 1 / 8 * 3 / 8, 1 / 3])
    assert [float(row[6]) for row in rows] == approx(-np.log(chances), rel=1e-5)
    assert [float(row[7]) for row in rows] == approx(-np.log2(chances), rel=1e-5)


@pytest.mark.parametrize("level", ["char", "subword"])
def test_a_word_pays_for_the_boundary_after_it(level):
    """P(word) is P(the text up to its end, then a boundary), over the same for the word before."""
    model = model_at(level)
    known, split = model.data.vocabulary.tokens, model.data.vocabulary.tokenizer.split
    opens = [t[0] in " ▁\n" or t in ("<0x09>", "<0x0A>", "<0x20>") for t in known]
    totals = [0]
    for text in "the", "the kings", "the kings 韓信":
        tokens = split(text)
        boundary = np.logaddexp.reduce(predictions(model, tokens)[-1, opens])
        totals.append(losses(model, tokens).sum() - boundary)
    totals.append(losses(model, split("the kings 韓信\n")).sum())
    found = [word.loss for word in model.score_words("the kings 韓信")]
    assert found == approx(np.diff(totals), abs=1e-4)


def test_a_word_model_adds_up_a_words_tokens_and_does_not_spell_unknown_ones():
    model = toy(WORDS, level="word")
    L = losses(model, ["the", "fox", ",", "hippopotamus", "\n"])
    rows = model.score_words("the fox, hippopotamus")
    assert [row.loss for row in rows] == approx([L[0], L[1] + L[2], L[3], L[4]], rel=1e-5)
    assert [row.unknown for row in rows] == [False, False, True, False]
    assert rows[2].surprisal == approx(L[3] / math.log(2), rel=1e-5)


@pytest.mark.parametrize("flags", [[], ["--no-line-end"], ["--context", "I love "]])
@pytest.mark.parametrize("level", LEVELS)
def test_words_add_up_to_their_line(cli, level, flags):
    model_at(level)
    rows = words(cli, "--per-line", *flags)
    lines = records(cli("eval", "--per-line", "--json", *flags, stdin=TEXT))
    for number, line in enumerate(lines, 1):
        own = [row for row in rows if row["line"] == number]
        text = line["text"] + ("" if "--no-line-end" in flags else "\n")
        expected = [(m[0], *m.span()) for m in re.finditer(r"\S+|\n", text)]
        assert [(row["word"], row["start"], row["end"]) for row in own] == expected
        assert sum(row["loss"] for row in own) == approx(-line["log_prob"])
    assert min(row["loss"] for row in rows) >= 0


@pytest.mark.parametrize("flags", [[], ["--no-line-end"], ["--adapt"]])
@pytest.mark.parametrize("lines", [None, True])
@pytest.mark.parametrize("level", LEVELS)
def test_a_files_words_add_up_wherever_it_is_cut(cli, monkeypatch, level, lines, flags):
    model_at(level, lines=lines)
    whole = words(cli, *flags, text=TEXT * 2)
    (summary,) = records(cli("eval", "--json", *flags, stdin=TEXT * 2))
    assert sum(row["loss"] for row in whole) == approx(summary["loss"] * summary["tokens"])
    assert [row["word"] for row in whole if row["word"] != "\n"] == (TEXT * 2).split()
    for row in whole:
        line = (TEXT * 2).splitlines(keepends=True)[row["line"] - 1]
        assert line[row["start"] : row["end"]] == row["word"]
    monkeypatch.setattr("rnncli.scoring.scorer.BLOCK", 3)
    assert words(cli, *flags, text=TEXT * 2) == list(map(close_to, whole))


def test_a_long_text_has_the_words_of_its_short_stretches(cli, monkeypatch):
    model_at("char", cell="gru")
    whole = words(cli, text=TEXT * 200)
    monkeypatch.setattr("rnncli.scoring.scorer.BLOCK", 500)
    assert words(cli, text=TEXT * 200) == list(map(close_to, whole))


def test_no_loss_is_negative_if_the_model_has_never_seen_a_space():
    model = toy()
    model = with_arrays(model, b_y=[9, 0, 0, 0, 0])
    rows = model.score_words("a 韓 b")
    assert min(row.loss for row in rows) >= 0 and [row.unknown for row in rows[:3]] == [0, 1, 1]
    assert sum(row.loss for row in rows) == approx(losses(model, "a 韓 b\n").sum(), rel=1e-5)


@pytest.mark.parametrize("lines", [None, True])
def test_a_records_words_are_placed_in_its_text(cli, lines):
    model_at("char", lines=lines)
    text = "the king\n\n is the king"
    stdin = '{"t": null}\n' + json.dumps({"t": text})
    rows = words(cli, "--field", "t", text=stdin)
    assert {row["line"] for row in rows} == {2}
    assert [row["start"] for row in rows if row["word"] != "\n"] == [0, 4, 11, 14, 18]
    assert all((text + "\n")[row["start"] : row["end"]] == row["word"] for row in rows)
    assert [row["id"] for row in words(cli, "--ids", text="u1 the king")] == ["u1"] * 3


def test_a_file_from_windows_has_the_same_words(cli):
    model_at("char")
    untidy = words(cli, text="\ufeff" + TEXT.replace("\n", " \r\n").rstrip())
    for row, clean in zip(untidy, words(cli), strict=True):
        moved = {"start": 0, "end": 0} if row["word"] == "\n" else {}  # by what stands before it
        assert row | moved == clean | moved


def test_chinese_without_spaces_gets_advice(cli):
    toy(WORDS)
    assert "--per-token" in cli("eval", "--per-word", stdin="韓信將兵，多多益善。").err
    assert cli("eval", "--per-word", stdin="韓信 將兵 ， 多多益善 。").err == ""


def test_the_table_lines_up_and_shows_text_as_text(cli):
    model_at("char")
    flags = "eval", "--per-word", "--text", "the 韓信 [red]\x1b[2J " + "king" * 30
    screen = on_terminal(cli, *flags)
    rows, table = records(cli(*flags, "--json")), screen.lines[:6]
    for row, line in zip(rows, table[1:], strict=True):
        number = f"{row['surprisal']:.2f}"
        assert width(line[: line.index(number)] + number) == width(table[0])
    assert max(map(width, table)) <= 80 and r"[red]\x1b[2J*" in screen.text
