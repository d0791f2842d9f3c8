"""Fragments and what comes before them: --context and --no-line-end. Also `Model.states`."""

import math
from pathlib import Path

import numpy as np
import pytest
from equations import run_layer
from pytest import approx
from toys import KINGS, TAGGED, WORDS, ids_of, losses, records, toy

import rnncli


def after(model, context, tokens):
    """The loss of each token after the context's tokens, from the equations."""
    return losses(model, [*context, *tokens])[len(context) :]


@pytest.mark.parametrize("lines", [None, True])
@pytest.mark.parametrize("context", ["", "t", "the king ", "I love\nher", "here\n"])
@pytest.mark.parametrize("line_end", [True, False])
def test_each_line_follows_the_context(cli, lines, context, line_end):
    model, rng = toy(KINGS, lines=lines), np.random.default_rng(0)
    texts = [" is", *("".join(rng.choice(list("king"), n)) for n in rng.integers(0, 9, 400))]
    flags = ["--context", context, "--per-line", "--json"] + ["--no-line-end"] * (not line_end)
    rows = records(cli("eval", *flags, stdin="\n".join(texts) + "\n"))
    expected = [-after(model, context, text + "\n" * line_end).sum() for text in texts]
    assert [row["log_prob"] for row in rows] == approx(expected, rel=1e-5)
    assert [row["tokens"] for row in rows] == [len(text) + line_end for text in texts]
    assert [row["text"] for row in rows] == texts
    score = model.score(" is", context=context, line_end=line_end)
    assert score.bits_per_char == approx(-expected[0] / math.log(2) / (3 + line_end), rel=1e-5)


@pytest.mark.parametrize("block", [2, 1000])
def test_each_file_follows_the_context_and_loses_only_its_last_line_end(cli, monkeypatch, block):
    monkeypatch.setattr("rnncli.scoring.scorer.BLOCK", block)
    model = toy(KINGS)
    Path("a.txt").write_bytes(b"king\r\n\r\nis\r\n\r\n")
    flags = "--context", "the ", "--no-line-end", "--per-token", "--json"
    rows = records(cli("eval", "a.txt", "-", *flags, stdin="kin"))
    expected = [*after(model, "the ", "king\n\nis"), *after(model, "the ", "kin")]
    assert [row["loss"] for row in rows] == approx(expected, abs=1e-5)


def test_a_line_model_takes_each_line_as_a_fragment(cli):
    model = toy(KINGS, lines=True)
    (row,) = records(cli("eval", "--context", "the ", "--no-line-end", "--json", stdin="kin\n\nis"))
    expected = [*after(model, "the ", "kin"), *after(model, "the ", "is")]
    assert (row["tokens"], row["loss"]) == (5, approx(np.mean(expected), rel=1e-5))


def test_the_context_is_tokenized_by_itself():
    model = toy(WORDS, level="word")
    rows = model.score_tokens("fox", context="the red", line_end=False)
    assert [row.loss for row in rows] == approx(after(model, ["the", "red"], ["fox"]), rel=1e-5)


def test_unknown_tokens_in_the_context_are_named_and_not_counted(cli):
    toy()
    result = cli("eval", "--context", "王", "--json", stdin="abc")
    assert records(result)[0]["unknown"] == 0 and "--context" in result.err and "王" in result.err


def test_a_fragment_may_be_empty_or_all_unknown(cli):
    toy()
    (row,) = records(cli("eval", "--no-line-end", "--per-line", "--json", stdin="\n"))
    assert (row["log_prob"], row["tokens"], row["bits_per_char"]) == (0, 0, None)
    (row,) = records(cli("eval", "--no-line-end", "--json", stdin="王"))
    assert (row["unknown"], row["perplexity_known"]) == (1, None)


@pytest.mark.parametrize("keywords", [{"context": None}, {"context": ["a"]}, {"line_end": "no"}])
def test_a_wrong_kind_of_keyword_is_refused(keywords):
    with pytest.raises(rnncli.RnncliError):
        toy().score("a", **keywords)


def top_states(model, tokens):
    """The top layer's state after each token, from the equations."""
    config, p = model.data.config, model.data.params
    xs = np.eye(config.inputs)[[1, *ids_of(model, tokens)]]
    xs = xs @ p["E"].T if config.embedding else xs
    for n in range(config.layers):
        xs = list(run_layer(config, p, f"layer{n + 1}." if n else "", xs))
    return np.array(xs)[1:]


@pytest.mark.parametrize(
    "options",
    [
        {"cell": "elman", "initial_state": "random"},
        {"cell": "jordan"},
        {"cell": "gru", "embedding": 3},
        {"cell": "lstm", "layers": 2},
    ],
)
@pytest.mark.parametrize("length", [0, 5, 9_500])
def test_states_follow_the_equations_for_a_text_of_any_length(monkeypatch, options, length):
    monkeypatch.setattr("rnncli.predictor.TOKENS_AT_ONCE", 4_500)
    model = toy(**options)
    text = "".join(np.random.default_rng(0).choice(list("abc韓\n"), length))
    states = model.states(text)
    assert states.shape == (length, 6) and states.dtype == np.float32
    np.testing.assert_allclose(states, top_states(model, text), atol=1e-3)


def test_states_have_a_row_for_each_word_and_start_again_in_a_line_model():
    model = toy(WORDS, level="word", lines=True)
    states = model.states("the fox,\nthe fox")
    np.testing.assert_allclose(states[:3], top_states(model, ["the", "fox", ","]), atol=1e-5)
    np.testing.assert_allclose(states[4:], states[:2], atol=1e-6)
    with pytest.raises(rnncli.RnncliError, match="language model"):
        toy(TAGGED, task="tag").states("韓信")
