"""A word model learns from its corpus where spaces go."""

import copy
import json
import random
from pathlib import Path

import numpy as np
import pytest

import rnncli
from rnncli.errors import Interrupted
from rnncli.store.npz import load_vocabulary
from rnncli.text import spacing
from rnncli.text.tokenizers import Words

DOGS = "the dogs' bowls 😀 in the U.S. now"
FRENCH = "Il dit : « Bonjour ! » Ça va ? Oui, très bien."
TINY = {"hidden": 4, "steps": 1, "threads": 1}


def learnt(text, old=None):
    tokens = Words().split(text)
    return Words(spacing=spacing.learn_spacing(tokens, text, set(tokens), old and old.spacing))


def respaced(tokenizer, text):
    return "".join(map(tokenizer.detokenizer().write, tokenizer.split(text)))


def stored(path):
    return load_vocabulary(path).tokenizer


def rewrite_meta(path, **changes):
    """Change the keys of a file's meta. None removes one."""
    with np.load(path) as file:
        arrays = dict(file)
    meta = json.loads(arrays["meta"].tobytes()) | changes
    text = json.dumps({key: value for key, value in meta.items() if value is not None})
    np.savez(path, **arrays | {"meta": np.frombuffer(text.encode(), np.uint8)})


def test_a_sample_is_spaced_as_its_corpus_was(cli):
    Path("a.txt").write_text(f"{DOGS}\n" * 40, "utf-8")
    assert cli("train", "a.txt", "--level", "word", "--lines", "--steps", 150).code == 0
    assert set(cli("sample", "--temperature", 0).out.splitlines()) == {DOGS}


@pytest.mark.parametrize(
    "text",
    [
        DOGS,
        FRENCH,
        "Quoi\u202f? Non\u202f!",
        '"Don\'t," he said, "say \'no\' to the boys\' plan" ("ever").',
        "Er sagte: „Ja“ und »nein«.",
        "a well-known fact - or not",
        "韓信曰：「可。」用 Python 寫了 3 行",
        "韓 信 曰 ： 可 。",
        "私はコーヒーが好きです。",
        "สวัสดีครับ วันนี้อากาศดี (มาก) ๆ",
        '그는 "안녕"이라고 말했다. ㅋㅋ 大韓民國 만세!',
        "བོད་སྐད། ཡིན།",
        "one ,\ntwo .\n",
    ],
)
def test_a_text_comes_back_as_written(text):
    assert respaced(learnt(text), text) == text


@pytest.mark.parametrize(
    ("corpus", "unseen"),
    [
        (FRENCH, "Ça dit ! Oui : « bien ? » (« va »)"),
        ("U.S. " * 50 + "Go. Now. Stop.", "Now. Go. Home"),
        ('he said "yes" and left', 'and "he left" said "she"'),
        ("good 😀 day", "day 🎉 good 👍🏽"),
        ("好😀天", "天🎉好"),
        ("plain words", 'It costs $3 (or "less").\n韓信曰。'),
    ],
)
def test_pairs_that_were_never_seen_are_spaced_like_those_that_were(corpus, unseen):
    assert respaced(learnt(corpus), unseen) == unseen


def test_the_commoner_spacing_wins():
    assert respaced(learnt("a, b\na, b\na ,b\n"), "a,b") == "a, b"


@pytest.mark.parametrize(
    ("seed", "rest"),
    [('say "', 'no" now'), ("say ", '"no" now'), ('say "no', '" now'), ("", "say")],
)
def test_writing_goes_on_from_a_seed_and_a_copy_goes_its_own_way(seed, rest):
    tokenizer = learnt('say "no" now')
    detokenizer = tokenizer.detokenizer()
    detokenizer.follow(tokenizer.split(seed), seed)
    copy.copy(detokenizer).write('"')
    assert "".join(map(detokenizer.write, tokenizer.split(rest))) == rest


def test_any_tokens_are_written_with_nothing_added_but_single_spaces():
    rng = random.Random(0)
    for _ in range(300):
        corpus, text = ("".join(rng.choices("ab1韓😀<>\"'.-\u0301\u3000 \t\n", k=30)) for _ in "12")
        tokenizer = learnt(corpus)
        detokenizer = tokenizer.detokenizer()
        for token in ["<UNK>", *tokenizer.split(text), "<UNK>"]:
            assert detokenizer.write(token) in (token, " " + token)


def test_only_the_clearest_exceptions_are_kept(monkeypatch):
    monkeypatch.setattr(spacing, "MAX_RULES", 3)
    tokenizer = learnt("a.x\n" + "a.y\n" * 2 + "a. b\na. c\na. d\n")
    assert tokenizer.spacing.rules == {
        ("<word>", "."): False,
        (".", "<word>"): True,
        (".", "y"): False,
    }


def test_a_word_outside_the_vocabulary_is_not_stored():
    Path("a.txt").write_text("a. b. c. a. b. c.secret\n")
    rnncli.build_vocab("a.txt", level="word", min_count=2, output="v.npz")
    assert b"secret" not in Path("v.npz").read_bytes()


def test_spacing_goes_from_a_vocabulary_to_a_model_and_is_not_listed(cli):
    Path("a.txt").write_text(FRENCH, "utf-8")
    Path("b.txt").write_text("Oui, très bien. " * 9, "utf-8")
    cli("build-vocab", "a.txt", "--level", "word")
    assert cli("train", "b.txt", "--vocab", "vocab.npz", "--hidden", 4, "--steps", 1).code == 0
    assert respaced(stored("model.npz"), FRENCH) == FRENCH
    for path in "vocab.npz", "model.npz":
        result = cli("inspect", "-m", path, "--json")
        assert result.code == 0 and "<word>" not in result.out


def test_fine_tuning_changes_only_what_the_new_text_contradicts():
    Path("a.txt").write_text("Oui ! Non ? Si. Va. Le.fr\n")
    Path("b.txt").write_text("Yes! Oui! Le. fr\n")
    rnncli.train("a.txt", level="word", output="a.npz", **TINY)
    rnncli.train("b.txt", init="a.npz", output="b.npz", steps=1)
    assert respaced(stored("b.npz"), "Non!Oui?Le.fr") == "Non! Oui ? Le. fr"


def test_a_file_without_the_keys_splits_and_joins_by_the_fixed_rules():
    Path("a.txt").write_text(DOGS, "utf-8")
    rnncli.train("a.txt", level="word", output="a.npz", **TINY)
    assert stored("a.npz").split("🇫🇷") == ["🇫🇷"]
    rewrite_meta("a.npz", spacing=None, graphemes=None)
    assert stored("a.npz").split("🇫🇷") == ["🇫", "🇷"]
    assert respaced(stored("a.npz"), DOGS) == "the dogs 'bowls 😀 in the U. S. now"
    rnncli.train("a.txt", init="a.npz", output="b.npz", steps=1)
    assert stored("b.npz").split("🇫🇷") == ["🇫", "🇷"]


@pytest.mark.parametrize(
    "value",
    [3, [], {"spaced": []}, *({"spaced": [], "joined": [x]} for x in ("ab", ["a"], ["a", 1]))],
)
def test_malformed_spacing_is_refused(value):
    Path("a.txt").write_text("a b")
    rnncli.build_vocab("a.txt", level="word", output="v.npz")
    rewrite_meta("v.npz", spacing=value)
    with pytest.raises(rnncli.RnncliError, match="spacing is malformed"):
        stored("v.npz")


def test_spacing_survives_a_stop_and_a_resume():
    Path("a.txt").write_text(FRENCH, "utf-8")
    with pytest.raises(Interrupted):
        rnncli.train("a.txt", level="word", output="a.npz", stop=lambda: True, **TINY)
    rnncli.train("a.txt", output="a.npz", resume=True)
    assert respaced(stored("a.npz"), FRENCH) == FRENCH
