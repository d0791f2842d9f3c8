"""Scoring whole files: the summary, --per-token and --adapt."""

import math
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from toys import (
    ABC,
    KINGS,
    WORDS,
    cells,
    close_to,
    ids_of,
    losses,
    predictions,
    records,
    saved,
    toy,
    with_arrays,
)

from rnncli.scoring import adapt, scorer

TEXT = "abca\n\nb韓c\n"
SUMMARY = "tokens characters unknown loss perplexity perplexity_known bits_per_char accuracy"
PER_TOKEN = "file line t token unknown probability loss bits entropy rank predicted"


def summary(cli, *flags, text=TEXT):
    return records(cli("eval", "--json", *flags, stdin=text))[0]


def tokens(cli, *flags, text=TEXT):
    return records(cli("eval", "--json", "--per-token", *flags, stdin=text))


def test_the_summary_follows_from_the_equations(cli):
    model = toy()
    L, y = losses(model, TEXT), np.array(ids_of(model, TEXT))
    right = (predictions(model, TEXT)[:-1].argmax(axis=1) == y) & (y != 0)
    guess = {"a": 6, "b": 5, "c": 4, "\n": 5, "韓": 1}  # the counts in ABC, plus one
    expected = {
        "tokens": 10,
        "characters": 10,
        "unknown": 1,
        "loss": L.mean(),
        "perplexity": math.exp(L.mean()),
        "perplexity_known": math.exp(L[y != 0].mean()),
        "bits_per_char": (L.sum() / math.log(2) + 3 * 8) / 10,
        "accuracy": right.mean(),
        "baseline_loss": np.mean([-math.log(guess[c] / 21) for c in TEXT]),
    }
    assert summary(cli) == approx(expected, rel=1e-5)
    header, row = cells(cli("eval", "--header", stdin=TEXT))
    assert header == SUMMARY.split()
    assert [float(cell) for cell in row] == approx([expected[key] for key in header], rel=1e-5)


@pytest.mark.parametrize("cell", ["elman", "gru", "lstm", "jordan"])
def test_a_uniform_model_has_perplexity_V(cli, cell):
    saved(with_arrays(toy(cell=cell), W_ya=np.zeros((5, 6)), b_y=np.zeros(5)))
    scores = summary(cli, text="ab" * 50)
    assert (scores["tokens"], scores["perplexity"]) == (101, approx(5))


@pytest.mark.parametrize("lines", [None, True])
def test_each_file_starts_afresh(cli, lines):
    model = toy(lines=lines)
    Path("a.txt").write_text("abc\nba")
    rows = tokens(cli, "a.txt", "-", "a.txt", text="cc\n")
    expected = [L for text in ("abc\nba\n", "cc\n", "abc\nba\n") for L in losses(model, text)]
    assert [row["loss"] for row in rows] == approx(expected, abs=1e-5)
    assert [row["file"] for row in rows] == ["a.txt"] * 7 + ["-"] * 3 + ["a.txt"] * 7


@pytest.mark.parametrize("level", ["char", "word", "subword"])
@pytest.mark.parametrize("flags", [[], ["--adapt"]])
def test_where_blocks_are_cut_changes_nothing(cli, monkeypatch, level, flags):
    if level == "subword":
        pytest.importorskip("sentencepiece")
    toy(KINGS, level=level, cell="lstm")
    text = "the king\n\n       is here, 韓信 蕭何  sing\n" * 4
    whole, total = tokens(cli, *flags, text=text), summary(cli, *flags, text=text)
    monkeypatch.setattr(scorer, "BLOCK", 3)
    assert tokens(cli, *flags, text=text) == list(map(close_to, whole))
    assert summary(cli, *flags, text=text) == approx(total, rel=1e-4)
    assert total["characters"] == len(text)


def test_a_long_stream_carries_its_state(cli):
    model, text = toy(), "".join(np.random.default_rng(0).choice(list("abc"), 9000)) + "\n"
    found = [float(row[6]) for row in cells(cli("eval", "--per-token", stdin=text))]
    assert found == approx(losses(model, text), abs=1e-4)


def test_a_line_model_skips_blank_lines(cli):
    model, text = toy(lines=True), "\nab\n \n\nca\n\n"
    scores = summary(cli, text=text)
    assert (scores["tokens"], scores["characters"]) == (6, 6)
    assert scores["loss"] == approx(losses(model, "ab\nca\n").mean())
    assert [row["line"] for row in tokens(cli, text=text)] == [2, 2, 2, 5, 5, 5]


def test_token_rows_follow_from_the_equations(cli):
    model = toy()
    rows, known = tokens(cli), model.data.vocabulary.tokens
    assert list(rows[0]) == PER_TOKEN.split()
    assert [row["line"] for row in rows] == [1, 1, 1, 1, 1, 2, 3, 3, 3, 3]
    assert [row["t"] for row in rows] == [1, 2, 3, 4, 5, 1, 1, 2, 3, 4]
    for row, c, y, log_p in zip(
        rows, TEXT, ids_of(model, TEXT), predictions(model, TEXT), strict=False
    ):
        expected = {
            "token": c,
            "unknown": c == "韓",
            "probability": math.exp(log_p[y]),
            "loss": -log_p[y],
            "bits": -log_p[y] / math.log(2) + 24 * (c == "韓"),
            "entropy": -np.exp(log_p) @ log_p / math.log(2),
            "rank": 1 + int(np.sum(log_p > log_p[y])),
            "predicted": known[log_p.argmax()],
        }
        assert {key: row[key] for key in expected} == approx(expected, abs=1e-5)


def test_unseen_words_do_not_look_fluent(cli):
    toy(WORDS, level="word")
    result = cli("eval", "--json", "--text", "zzzzzzzz qqqqqqqq")
    scores = records(result)[0]
    assert (scores["tokens"], scores["unknown"], scores["characters"]) == (3, 2, 18)
    assert scores["bits_per_char"] == approx((3 * scores["loss"] / math.log(2) + 16 * 8) / 18)
    assert "2 of 3 tokens are unknown" in result.err


@pytest.mark.parametrize("flags", [[], ["--per-line"]])
@pytest.mark.parametrize("block", [7, 1000])
def test_padding_does_not_make_unseen_words_look_fluent(cli, monkeypatch, flags, block):
    monkeypatch.setattr("rnncli.scoring.scorer.BLOCK", block)
    toy(WORDS, level="word")
    plain, padded = (summary(cli, *flags, text=f"qqq{gap}zzz") for gap in (" ", " \t" * 100))
    assert padded["bits_per_char"] == approx(plain["bits_per_char"])
    assert flags or (plain["characters"], padded["characters"]) == (8, 207)


def test_every_space_counts_for_a_model_of_characters():
    score = toy().score("a    b")
    assert score.bits_per_char == approx(score.bits / 7)


def test_tsv_escapes_tabs_line_ends_and_backslashes(cli):
    toy()
    rows = cells(cli("eval", "--per-token", stdin="\t\\a\n"))
    assert [row[3] for row in rows] == [r"\t", r"\\", "a", r"\n"]
    assert {len(row) for row in rows} == {11}


def test_a_perplexity_too_large_for_a_float_is_null(cli):
    saved(with_arrays(toy(), b_y=[5000, 0, 0, 0, 0]))
    for flags in [], ["--per-line"]:
        scores = summary(cli, *flags, text="abc")
        assert scores["perplexity"] is None and scores["bits_per_char"] > 5000


@pytest.mark.parametrize("lines", [None, True])
def test_adapt_scores_before_it_learns_and_leaves_the_file(cli, lines):
    toy(lines=lines)
    before, text = Path("model.npz").read_bytes(), "aabbcc\n" * adapt.STRIDE * 2

    def scored(*flags, text=text):
        return [row["loss"] for row in tokens(cli, *flags, text=text)]

    plain, adapted = scored(), scored("--adapt")
    assert adapted[: adapt.STRIDE] == approx(plain[: adapt.STRIDE], abs=1e-5)
    assert sum(adapted) < sum(plain)
    other_ending = scored("--adapt", text=text[:-7] + "cccccc\n")
    assert other_ending[:-7] == approx(adapted[:-7], abs=1e-5)
    assert Path("model.npz").read_bytes() == before


def test_adapt_follows_its_equation(cli):
    """With every weight zero, a<t> stays zero and only b_y has a gradient."""
    model = toy()
    saved(with_arrays(model, **{name: 0 * W for name, W in model.data.params.items()}))
    text, counts = "aabac韓a\n" * (adapt.STRIDE // 2), np.array(model.data.vocabulary.counts)
    rates = adapt.RARE_RATE / np.sqrt(1 + counts / counts.sum() / adapt.RARE)
    b_y, expected = np.zeros(5), []
    for y in np.reshape(ids_of(model, text), (-1, adapt.STRIDE)):
        y_hat = np.exp(b_y) / np.exp(b_y).sum()
        expected += list(-np.log(y_hat[y]))
        g = y_hat - np.bincount(y, minlength=5) / len(y)
        b_y = (1 - adapt.DECAY) * (b_y - rates * g / max(1, np.linalg.norm(g) / adapt.CLIP))
    assert [row["loss"] for row in tokens(cli, "--adapt", text=text)] == approx(expected, abs=1e-5)


@pytest.mark.parametrize("text", ["", " \n\n"])
@pytest.mark.parametrize("lines", [None, True])
def test_no_text_is_a_failure(cli, text, lines):
    toy(lines=lines)
    result = cli("eval", stdin=text)
    assert (result.code, result.out) == (1, "") and "no text" in result.err


@pytest.mark.parametrize(
    "flags",
    [
        "--adapt --per-line",
        "--adapt --keep-below 0",
        "--html a.html --ids",
        "--field text --ids",
        "--summary --per-line",
        "--keep-below 0 --json",
        "--keep-below 3 --per-token",
        "--keep-best 3 --keep-worst 3",
        "--keep-worst 3 --keep-below 3",
        "--keep-best 3 --json",
        "--keep-worst 3 --header",
        "--keep-best 3 --per-word",
        "--keep-best 3 --adapt",
        "--per-word --per-token",
        "--against model.npz --per-token",
        "--against model.npz --per-word",
        "--against model.npz --html a.html",
        "--context a --adapt",
        "--keep-below nan",
        "--keep-below inf",
        "--text a a.txt",
        "--label-column x",
    ],
)
def test_flags_that_conflict_are_a_usage_error(cli, flags):
    toy()
    result = cli("eval", *flags.split(), stdin=ABC)
    assert (result.code, result.out) == (2, "") and flags.split()[0] in result.err
