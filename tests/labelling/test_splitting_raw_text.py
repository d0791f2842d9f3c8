"""A tagger splits raw text as its training file is split, or says that it cannot."""

import re

import pytest
from project import SAMPLES
from toys import records, saved, toy, trained

import rnncli
from rnncli.text.tokenizers import has_unspaced_script

ENGLISH = "John 's dog do n't ca should 've O'Neil U.S. ."
FRENCH = "l' homme qu' il aujourd'hui"
NOTICE = "needs spaces"


def tagger(tokens):
    rows = (f"{token}\t{'XY'[n % 2]}\n" for n, token in enumerate(tokens.split()))
    return toy("".join(rows), task="tag")


@pytest.mark.parametrize(
    ("known", "text", "tokens"),
    [
        (ENGLISH, "John's dog don't", "John 's dog do n't"),
        (ENGLISH, "Mary's can't shouldn't've", "Mary 's ca n't should n't 've"),
        (ENGLISH, "John’s DON'T U.S.’s", "John ’s DO N'T U.S. ’s"),
        (ENGLISH, "O'Neil's O'Hara 'sun' do n't", "O'Neil 's O'Hara ' sun ' do n't"),
        (FRENCH, "L'homme qu’aujourd'hui l'eau d'or", "L' homme qu’ aujourd'hui l' eau d'or"),
        ("don 't", "don't isn't", "don 't isn 't"),
        ("don ' t", "don't o'clock", "don ' t o'clock"),
        ("it's he's John's 's", "Mary's she's it's", "Mary's she's it's"),
        ("e-mail co-op well-known -", "a long-term-plan - b -c", "a long-term-plan - b - c"),
        ("e-mail co-op x-ray - - - -", "long-term e-mail", "long - term e-mail"),
    ],
)
def test_words_are_cut_and_joined_as_in_training(cli, known, text, tokens):
    model = tagger(known)
    [answer] = records(cli("label", "--json", "--text", text))
    assert answer["tokens"] == model.label(text).tokens == tokens.split()
    assert model.trace(text).inputs == tokens.split()


def test_pretokenized_words_are_not_cut(cli):
    tagger(ENGLISH)
    [answer] = records(cli("label", "--json", "--pretokenized", "--text", "John's don't"))
    assert answer["tokens"] == ["John's", "don't"]


def test_an_entity_leaves_out_the_possessive(cli):
    sentences = "the O\ndog O\n\nJohn B-PER\n's O\ndog O\n\n" * 4
    saved(trained(sentences, task="tag", hidden=16, steps=80, lr=0.03, dropout=0))
    [answer] = records(cli("label", "--json", "--text", " John's dog"))
    assert answer["entities"] == [{"type": "PER", "text": "John", "start": 1, "end": 5}]


@pytest.mark.parametrize(
    ("split", "raw"),
    [
        ("ねこ が きた", "ねこがきた"),
        ("แมว กิน ปลา หมา นอน", "แมวกินปลา หมานอน"),
        ("고양이 가 집 에 왔 다", "고양이가 집에 왔다"),
        ("و قال الرجل ل ها", "وقال الرجل لها"),
        ("ו ה ילד הלך", "והילד הלך"),
    ],
)
def test_one_notice_in_any_script_when_words_are_joined(cli, split, raw):
    model = tagger(" ".join([split] * 20 + ["."]))
    result = cli("label", stdin=f"{raw}\n" * 5)
    assert result.code == has_unspaced_script(raw)  # a whole sentence as one word is no answer
    assert result.err.count("needs spaces") == 1
    assert any(repr(word) in result.err for word in raw.split())
    assert cli("label", stdin=f"{split}\n" * 5).err == ""
    assert cli("label", "--pretokenized", stdin=f"{raw}\n" * 5).err == ""
    notices = []
    try:
        model.label(raw, warn=notices.append)
    except rnncli.RnncliError as error:
        notices.append(f"Error: {error}")
    assert notices == [result.err.strip()]


def test_new_words_alone_get_no_notice(cli):
    lines = (SAMPLES / "english.txt").read_text("utf-8").splitlines()
    half = len(lines) // 2
    tagger(" ".join(re.findall(r"\w+|[.,]", " ".join(lines[:half]))))
    result = cli("label", stdin="\n".join(lines[half:]))
    assert (result.code, result.err) == (0, "")
