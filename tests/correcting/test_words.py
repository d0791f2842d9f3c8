"""Typos are fixed by words, in a familiar copy, and what is not prose is left alone."""

import math
from collections import Counter
from itertools import product
from pathlib import Path

import pytest
from toys import saved, trained

import rnncli
from rnncli.correcting.lexicon import Lexicon, typo_cost

TEXT = """The king is dead, and the queen is sad.
I know what to say to the king.
I doubt it, said the queen to Mary.
The milk and the cake are necessary.
We have a bad page and a big etch.
"""
POEMS = "白日依山盡，黃河入海流。\n春風不相識，何事入羅幃。\n山高月色寒，水遠客心孤。\n"
FLAGS = {"hidden": 64, "steps": 300, "lr": 0.02, "dropout": 0}


@pytest.fixture
def model():
    return trained(TEXT * 8, **FLAGS)


def test_a_model_keeps_its_words_and_an_older_one_needs_a_list(model):
    text = "\n".join(line for line in TEXT.split("\n") for _ in range(1 if len(line) >= 24 else 8))
    expected = Counter(text.replace(",", "").replace(".", "").split())  # a long line counts once
    loaded = saved(model) and rnncli.load()
    assert loaded.data.words == expected
    loaded.data.words = {}
    Path("words.txt").write_text("king\n")
    assert (
        loaded.correct("The knig is dead, and", words="words.txt").text == "The king is dead, and"
    )
    assert not trained(POEMS).data.words and not trained(TEXT, level="word").data.words


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("to the (knig)", "to the (king)"),
        ("to the knig—and", "to the king—and"),
        ("THE KNIG IS DEAD", "THE KING IS DEAD"),
        ("Teh king is dead", "The king is dead"),
        ("say to the\nknig.", "say to the\nking."),
        ("I know whatto say", "I know what to say"),
        ("The kingis dead", "The king is dead"),
        ("and the qu een is sad", "and the queen is sad"),
        ("is dead,and the queen", "is dead, and the queen"),
        ("the cake are neccesary.", "the cake are necessary."),
    ],
)
def test_typos_are_fixed_whatever_surrounds_them(model, text, expected):
    assert model.correct(text).text == expected


@pytest.mark.parametrize(
    "text",
    [
        "see www.knig.com or knig.md",
        "the getKnig &knig; <knig> `the knig` knig_2 --knig",
        "the BBC, 10 cm, etc.",
        "iv, vs. page xii",
        "I DOUBT IT",
        "milk\ncake",
        "the king\nis dead",
        "```\nThe knig is dead\n```",
    ],
)
def test_what_is_right_or_is_not_prose_stays(model, text):
    assert model.correct(text).text == text


def test_a_word_that_the_document_keeps_using_is_its_own(model):
    lines = model.correct("The kinge is dead\n" * 4).text.splitlines()
    assert lines == ["The king is dead"] * 2 + ["The kinge is dead"] * 2


def test_a_listed_word_is_right_and_is_a_fix(model):
    Path("words.txt").write_text("Knig\nbookcase\n")
    fixed = model.correct("The knig is dead, and the bookacse is sad.", words=Path("words.txt"))
    assert fixed.text == "The knig is dead, and the bookcase is sad."


def test_capitals_are_restored(model):
    assert model.correct(TEXT.lower(), case=True).text == TEXT


@pytest.mark.parametrize("form", ["{}，{}。", "「{}，{}。」", "1.{}，{}！", "{}, {}."])
def test_what_surrounds_a_poem_does_not_change_how_it_is_corrected(form):
    model, right = trained(POEMS * 8, lines=True, **FLAGS), form.format("白日依山盡", "黃河入海流")
    Path("map.tsv").write_text("心\t河\n河\t心\n", "utf-8")
    for text in right, right.replace("河", "心"):
        assert model.correct(text, map="map.tsv").text == right


def test_a_long_line_is_searched_in_pieces(model):
    right = " ".join(["I know what to say to the king."] * 30)
    restored = model.correct(right.replace("to say", "tosay"), insert=" ").text
    assert restored == right


def edits_of(word):
    cuts = [(word[:n], word[n:]) for n in range(len(word) + 1)]
    found = {a + b[1:] for a, b in cuts} | {a + b[1:2] + b[:1] + b[2:] for a, b in cuts}
    return found | {a + c + b[n:] for a, b in cuts for c in "abc" for n in (0, 1)}


@pytest.mark.parametrize("typed", ["ab", "abca", "cabbacab"])
def test_the_neighbours_are_those_that_edits_can_reach(typed):
    words = ["".join(w) for n in range(1, len(typed) + 2) for w in product("abc", repeat=n)]
    lexicon, one = Lexicon(dict.fromkeys(words, 1), []), edits_of(typed) - {typed}

    def within(edits):
        (found,) = lexicon.neighbours([typed], edits)
        return {word for word in found if typo_cost(typed, word, 1, 2, edits) < math.inf}

    assert within(1) == one
    two = {far for near in one for far in edits_of(near)} & set(words)
    assert within(2) <= two and len(within(2)) > 0.9 * len(two)  # no letter is edited twice
