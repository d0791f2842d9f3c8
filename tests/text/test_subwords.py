"""Subwords lose no text, whatever the corpus."""

import json
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from project import SAMPLES

import rnncli
from rnncli.text.subwords import Subwords

pytest.importorskip("sentencepiece")

FLAGS = ["--level", "subword", "--hidden", 8, "--steps", 2, "--threads", 1]
ODD = "  a▁b\0\tc  ▅ <0x41> <UNK> <unk> ⁇ \ufffd𠀀\n\n the end\n"
CORPORA = st.sampled_from(["english.txt", "corpus.txt"])
TEXTS = st.text("the 韓信▁\0\t\n", max_size=40) | st.text(
    st.characters(exclude_categories=["Cs"], exclude_characters="\r")
)


@cache
def learnt(sample):
    text = (SAMPLES / sample).read_text("utf-8")[:4000]
    return Subwords.learn(text, len(text), None)


def round_trip(tokenizer, text):
    tokens = tokenizer.split(text)
    assert set(tokens) <= set(tokenizer.pieces[1:])
    return "".join(map(tokenizer.detokenizer().write, tokens))


@given(CORPORA, TEXTS)
@example("english.txt", ODD)
@example("corpus.txt", ODD)
def test_any_text_comes_back_exactly(sample, text):
    assert round_trip(learnt(sample), text) == text
    assert "".join(text[start:stop] for start, stop in learnt(sample).spans(text)) == text


@given(CORPORA, TEXTS, st.integers(1, 9))
def test_pieces_are_the_same_in_chunks_of_any_size(sample, text, size):
    tokenizer = learnt(sample)
    blocks = tokenizer.blocks(text[n : n + size] for n in range(0, len(text), size))
    assert [t for block in blocks for t in tokenizer.split(block)] == tokenizer.split(text)


@pytest.mark.parametrize(
    "corpus", ["a", "韓", "▁", "\ta\0", "▅", "]^-\\", ODD * 20, "ab" * 5000], ids=lambda c: c[:5]
)
def test_any_corpus_gives_a_tokenizer(capfd, corpus):
    Path("a.txt").write_text(corpus, "utf-8")
    for size in None, 259, 10**12:
        vocabulary = rnncli.build_vocab("a.txt", level="subword", max_size=size)
        assert round_trip(vocabulary.tokenizer, ODD) == ODD
        assert vocabulary.counts[0] == 0 and len(vocabulary) <= (size or 999)
    assert capfd.readouterr() == ("", "")


def test_chinese_with_more_characters_than_room():
    vocabulary = rnncli.build_vocab(SAMPLES / "corpus.txt", level="subword", max_size=400)
    text = (SAMPLES / "corpus.txt").read_text("utf-8")[:2000]
    assert len(vocabulary) <= 400 and vocabulary.counts[0] == 0
    assert "韓信" in vocabulary.tokens
    assert round_trip(vocabulary.tokenizer, text) == text


def test_no_room_for_the_bytes_is_found_before_reading(cli):
    result = cli("train", "missing.txt", *FLAGS, "--max-size", 258)
    assert result.code == 2 and "--max-size" in result.err and "259" in result.err


def test_a_damaged_tokenizer_is_one_message(cli):
    cli("train", "-", *FLAGS, stdin="the cat and the hat")
    arrays = dict(np.load("model.npz"))
    proto = arrays["tokenizer"].tobytes()
    for damaged in b"", b"junk", proto[:-99], proto.replace(b"the", b"thy"):
        np.savez("bad.npz", **arrays | {"tokenizer": np.frombuffer(damaged, np.uint8)})
        result = cli("eval", "-m", "bad.npz", "--text", "the")
        assert (result.code, result.err.count("\n")) == (1, 1)
        assert "damaged" in result.err


def test_fine_tuning_keeps_the_pieces(cli):
    cli("train", "-", *FLAGS, stdin="the cat and the hat")
    before = rnncli.load().data.vocabulary.tokens
    Path("new.txt").write_text("韓信將兵", "utf-8")
    tune = "train", "new.txt", "--init", "model.npz", "--steps", 2
    assert cli(*tune).code == 0
    assert rnncli.load().data.vocabulary.tokens == before
    assert json.loads(cli("eval", "new.txt", "--json").out)["unknown"] == 0
    for flag, value in ("--min-count", 2), ("--max-size", 259), ("--level", "word"):
        result = cli(*tune, flag, value)
        assert result.code == 2 and flag in result.err


def test_without_the_extra_the_install_line_is_given(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentencepiece", None)
    result = cli("train", "-", *FLAGS, stdin="text")
    assert result.code == 1 and 'pip install ".[subword]"' in result.err
