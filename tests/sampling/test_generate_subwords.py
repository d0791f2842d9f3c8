"""Sampling subwords: bytes, and seeds that end inside a piece."""

import re
from collections import Counter

import numpy as np
import pytest
from pytest import approx
from toys import KINGS, losses, predictions, toy, trained

from rnncli.text.subwords import piece_bytes

pytest.importorskip("sentencepiece")


def by_heart():
    return trained(KINGS, level="subword", lines=True, hidden=32, steps=120, lr=0.02, dropout=0)


@pytest.mark.parametrize("line", ["the king is kind", "I love her here", "韓信 is here"])
def test_a_seed_may_end_anywhere(line):
    model = by_heart()
    for cut in range(2, len(line) + 1):
        assert model.sample(line[:cut], temperature=0) == line
    assert model.sample(line[:6], beam=3) == line


def test_next_shows_what_is_new():
    model = by_heart()
    assert model.next_tokens("I love her")[0].token == " here"
    assert model.next_tokens("I love her her")[0].token == "e"


@pytest.mark.parametrize("seed", ["the kin", "the ", "is h"])
def test_a_completion_is_as_likely_as_the_network_makes_it(seed):
    model = toy(KINGS, level="subword")
    vocabulary, expected = model.data.vocabulary, Counter()
    tokens = vocabulary.tokenizer.split(seed)
    for kept in range(len(tokens) + 1):
        tail = "".join(tokens[kept:])
        p = np.exp(predictions(model, tokens[:kept])[-1] - losses(model, tokens[:kept]).sum())
        for token, chance in zip(vocabulary.tokens[2:], p[2:], strict=True):
            if token.startswith(tail) and token != tail and not token.startswith("<0x"):
                expected[token.removeprefix(tail).replace("▁", " ")] += chance
    found = dict(model.next_tokens(seed, 1000))
    scale = found["韓"] / expected["韓"]
    assert {text: found[text] for text in expected} == approx(
        {text: chance * scale for text, chance in expected.items()}, rel=1e-4
    )


def test_random_bytes_still_give_valid_text_on_one_line(cli):
    model = toy(KINGS, level="subword", lines=True)
    result = cli("sample", "-n", 30, "--length", 100, "--temperature", 9, "--random-seed", 0)
    assert result.out.count("\n") == 30 and not set(result.out) & {"\ufffd", "\r"}
    assert any(len(c.encode()) == 3 and c not in KINGS for c in result.out)
    first = [token for token, _ in model.next_tokens("韓", 1000) if token.startswith("<0x")]
    assert first and not any(0x80 <= piece_bytes(token)[0] < 0xC0 for token in first)


def test_a_template_keeps_its_spaces_and_rare_characters():
    model = toy(KINGS, level="subword")
    for sample in model.samples(template="the _ _, 蕭_ is __.", count=5, random_seed=0):
        assert re.fullmatch(r"the \w+ \w+, 蕭\w+ is \w\w+\.", sample.text)
