"""`label --explain` finds the words that decide an answer."""

import math
import random

import pytest
from pytest import approx
from terminal import on_terminal
from toys import CLASSES, records, saved, toy

import rnncli

FILLERS = ["the", "one", "day", "we", "saw", "it", "here", "now"]
DECIDERS = {"pizza": "food", "quick": "speed", "jumbo": "size"}
SMALL = {
    "hidden": 16,
    "steps": 150,
    "lr": 0.02,
    "batch_size": 16,
    "threads": 1,
    "valid_fraction": 0,
}


def with_words(rng, deciders):
    words = rng.choices(FILLERS, k=4) + deciders
    rng.shuffle(words)
    return " ".join(words)


@pytest.mark.parametrize("level", ["word", "char"])
def test_the_word_that_decides_the_label_ranks_first(cli, level):
    rng, words = random.Random(0), [*DECIDERS] * 100
    texts = [with_words(rng, [word]) for word in words]
    saved(rnncli.train(texts=texts, labels=[DECIDERS[w] for w in words], level=level, **SMALL))
    new = "\n".join(with_words(rng, [word]) for word in words[:30])
    answers = records(cli("label", "--explain", "--json", stdin=new))
    heaviest = [max(a["explanation"], key=lambda word: word["weight"]) for a in answers]
    assert [word["text"] for word in heaviest] == words[:30]
    assert list(heaviest[0]) == ["text", "start", "end", "weight"]
    shown = on_terminal(cli, "label", "--explain", "--text", "we saw pizza here", colour=True)
    assert "for food: pizza +" in shown.lines[1] and "mpizza\x1b[0m" in shown.raw


def test_each_of_several_labels_has_its_own_word(cli):
    rng = random.Random(0)
    chosen = [rng.sample([*DECIDERS], rng.randint(0, 2)) for _ in range(300)]
    texts, labels = [with_words(rng, c) for c in chosen], [[DECIDERS[w] for w in c] for c in chosen]
    saved(rnncli.train(texts=texts, labels=labels, multi_label=True, level="word", **SMALL))
    flags = "label", "--explain", "--text", "we saw jumbo one pizza here"
    (answer,) = records(cli(*flags, "--json"))
    ranked = sorted(answer["explanation"], key=lambda word: -word["weight"])
    assert sorted(answer["labels"]) == ["food", "size"]
    assert {w["text"]: w["label"] for w in ranked[:2]} == {"pizza": "food", "jumbo": "size"}
    assert "for size: jumbo +" in on_terminal(cli, *flags).text


@pytest.mark.parametrize("level", ["word", "char", "subword"])
def test_a_weight_is_the_fall_in_log_odds_without_the_word(level):
    if level == "subword":
        pytest.importorskip("sentencepiece")
    model, words = toy(CLASSES, task="classify", level=level), ["so", "cafe\u0301", "fine"]
    answer = model.label(" ".join(words), explain=True)

    def log_odds(words):
        p = model.label(" ".join(words)).probabilities[answer.label]
        return math.log(p / (1 - p))

    assert [word[:3] for word in answer.explanation] == [
        ("so", 0, 2),
        (words[1], 3, 8),
        ("fine", 9, 13),
    ]
    falls = [log_odds(words) - log_odds(words[:n] + words[n + 1 :]) for n in range(3)]
    assert [word.weight for word in answer.explanation] == approx(falls, abs=1e-3)


def test_the_shortest_and_the_longest_texts():
    model = toy(CLASSES, task="classify", level="word")
    assert model.label("", explain=True).explanation == []
    (word,) = model.label("fine", explain=True).explanation
    assert math.isfinite(word.weight) and word.weight != 0
    runs = model.label("so fine " * 251, explain=True).explanation
    assert [run.text for run in runs] == ["so fine"] * 251
