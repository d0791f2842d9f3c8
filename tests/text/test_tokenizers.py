"""Characters and words as tokens, and the vocabulary that numbers them."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rnncli
from rnncli import limits
from rnncli.text.tokenizers import Tokenizer, Words
from rnncli.training.events import Step

TEXTS = st.text("ab韓信 \t\n'’.,3\"-\u0301ि\u3000\0", max_size=60) | st.text(
    st.characters(exclude_categories=["Cs"]), max_size=30
)
TOKENIZERS = st.sampled_from([Tokenizer(), Words(), Words(True), Words(han_runs=True)])


def joined(tokenizer, tokens):
    return "".join(map(tokenizer.detokenizer().write, tokens))


@given(TOKENIZERS, TEXTS)
def test_tokens_are_the_text_without_its_spaces(tokenizer, text):
    tokens, spans = list(tokenizer.split(text)), tokenizer.spans(text)
    assert [text[start:stop] for start, stop in spans] == tokens
    kept = text if tokenizer.level == "char" else text.replace(" ", "").replace("\t", "")
    assert "".join(tokens) == kept


@given(TOKENIZERS, TEXTS, st.integers(1, 9))
def test_tokens_are_the_same_in_chunks_of_any_size(tokenizer, text, size):
    blocks = tokenizer.blocks(text[n : n + size] for n in range(0, len(text), size))
    assert [t for block in blocks for t in tokenizer.split(block)] == list(tokenizer.split(text))


def test_a_long_run_without_spaces_is_cut_between_tokens():
    text = "don't,3.14韓" * 3000
    blocks = list(Words().blocks(text[n : n + 4001] for n in range(0, len(text), 4001)))
    assert len(blocks) > 2
    assert [t for block in blocks for t in Words().split(block)] == [
        *["don't", ",", "3.14", "韓"] * 3000
    ]


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ('"Don\'t," he said.', '" Don\'t , " he said .'),
        ("It costs $3.14 (or 1,000)!", "It costs $ 3.14 ( or 1,000 ) !"),
        ("韓信曰：「可。」", "韓 信 曰 ： 「 可 。 」"),
        ("हिन्दी भाषा।", "हिन्दी भाषा ।"),
        ("한국어 낱말", "한국어 낱말"),
        ("a well-known café", "a well - known café"),
    ],
)
def test_words_split_and_join_again(text, tokens):
    assert Words().split(text) == tokens.split(" ")
    assert joined(Words(), tokens.split(" ")) == text


def built(cli, text, *flags):
    result = cli("build-vocab", "-", "--json", "--force", *flags, stdin=text)
    assert result.code == 0, result.err
    return json.loads(result.out), json.loads(np.load("vocab.npz")["meta"].tobytes())["tokens"]


@pytest.mark.parametrize(
    ("flags", "tokens", "unknown"),
    [([], "bac", 0), (["--min-count", 2], "ba", 1), (["--max-size", 3], "b", 3)],
)
def test_build_vocab_counts(cli, flags, tokens, unknown):
    summary, found = built(cli, "abbcab", *flags)
    assert found == ["<UNK>", "\n", *tokens]
    assert list(summary.items()) == [
        ("path", "vocab.npz"),
        ("level", "char"),
        ("size", len(tokens) + 2),
        ("tokens", 7),
        ("unknown", unknown),
    ]


def test_build_vocab_in_a_pipe_gives_one_row_and_the_rest_on_stderr(cli):
    result = cli("build-vocab", "--level", "word", stdin="韓信 b b")
    assert result.out == "vocab.npz\tword\t5\t5\t0\n"
    assert all(word in result.err for word in ("coverage", "commonest", "--pretokenized"))


def test_a_literal_unk_is_the_unknown_word(cli):
    summary, tokens = built(cli, "<unk> a, <UNK>", "--pretokenized")
    assert (summary["level"], summary["unknown"], tokens[2:]) == ("word", 2, ["a,"])
    summary, tokens = built(cli, "<unk> a, <UNK>", "--level", "word")
    assert summary["unknown"] == 2 and set(tokens[2:]) == {"a", ","}


def test_a_vocabulary_of_nothing_is_refused(cli):
    result = cli("build-vocab", "--min-count", 9, stdin="abc")
    assert result.code == 1 and "--min-count" in result.err


@pytest.mark.parametrize(
    ("limit", "flag"), [("VOCABULARY", "--max-size"), ("DISTINCT_TOKENS", "--level")]
)
def test_too_many_words_name_the_flag(cli, monkeypatch, limit, flag):
    monkeypatch.setattr(limits, limit, 4)
    result = cli("build-vocab", "--level", "word", stdin="a b c d e")
    assert result.code == 1 and flag in result.err


def test_more_words_than_16_bits_can_number():
    Path("a.txt").write_text(" ".join(f"w{n * 7919 % 70_000}" for n in range(70_000)))
    events = []
    options = {
        "hidden": 4,
        "steps": 2,
        "batch_size": 2,
        "window": 50,
        "valid_fraction": 0,
        "threads": 1,
    }
    model = rnncli.train("a.txt", pretokenized=True, on_event=events.append, **options)
    counts = model.data.vocabulary.counts
    assert counts.tolist() == [0] + [1] * 70_001
    assert max(event.y.max() for event in events if isinstance(event, Step)) > 65_535
    assert model.data.config.embedding > 0
    assert model.score("w9999 w0").unknown == 0
