"""`train --init`: old tokens keep their indices and weights, and new ones follow."""

from pathlib import Path

import numpy as np
import pytest

import rnncli

STILL = {"steps": 1, "lr": 1e-30, "threads": 1}  # too slow to move any weight


def pair(old_text, new_text, new_options=None, **options):
    Path("old.txt").write_text(old_text, "utf-8")
    Path("new.txt").write_text(new_text, "utf-8")
    old = rnncli.train("old.txt", output="model.npz", hidden=8, steps=10, threads=1, **options)
    new = rnncli.train("new.txt", init="model.npz", **STILL, **new_options or {})
    return old, new


@pytest.mark.parametrize(
    "options",
    [
        {"embedding": 0},
        {"embedding": 4, "cell": "gru", "layers": 2, "initial_state": "random"},
        {"cell": "jordan"},
        {"level": "word", "lines": True},
        {"pretokenized": True, "softmax": "sampled"},
    ],
)
def test_old_tokens_keep_their_places_and_weights(options):
    old, new = (model.data for model in pair("a b c\n", "z z c y\n", **options))
    assert new.vocabulary.tokens == [*old.vocabulary.tokens, "z", "y"]
    assert (new.lines, new.vocabulary.tokenizer.settings) == (
        old.lines,
        old.vocabulary.tokenizer.settings,
    )
    for name, W in old.params.items():
        np.testing.assert_allclose(new.params[name][tuple(map(slice, W.shape))], W, atol=1e-20)


def test_a_classifier_learns_new_labels_and_keeps_its_old_odds():
    old, new = pair("x\tab ab\ny\tba ba\n", "a\tzz zz\nx\tab z\n", task="classify")
    assert new.data.labels == ["x", "y", "a"]
    for model in old, new:
        model.data.params["b_y"][2:] = -99
    assert new.label("ab ab").probability == pytest.approx(old.label("ab ab").probability, 1e-5)


@pytest.mark.parametrize(("options", "added"), [({"min_count": 2}, "zy"), ({"max_size": 5}, "z")])
def test_min_count_and_max_size_bound_only_the_new_tokens(options, added):
    _, new = pair("ab", "zzzyyx", options)
    assert new.data.vocabulary.tokens == ["<UNK>", "\n", "a", "b", *added]


@pytest.mark.parametrize(
    "flags",
    [
        "--hidden 9",
        "--cell gru",
        "--layers 2",
        "--level word",
        "--pretokenized",
        "--lines",
        "--task tag",
        "--max-size 3",
        "--vocab model.npz",
    ],
)
def test_a_flag_that_conflicts_is_a_usage_error(cli, flags):
    pair("ab", "cd", cell="lstm")
    result = cli("train", "new.txt", "--init", "model.npz", *flags.split())
    assert result.code == 2 and flags.split()[0] in result.err and "--init" in result.err


def test_the_model_may_be_the_output(cli):
    pair("ab", "cd")
    before = Path("model.npz").read_bytes()
    assert cli("train", "new.txt", "--init", "model.npz", "--hidden", 8, "--steps", 2).code == 0
    assert Path("model.1.npz").read_bytes() == before
    assert rnncli.load().data.vocabulary.tokens[2:] == ["a", "b", "c", "d"]
