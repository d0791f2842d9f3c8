"""--avoid, --no-copy and --no-repeat in a pattern, each held against a plain search."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from toys import ABC, KINGS, records, toy

from rnncli import RnncliError
from rnncli.sampling import copying

WAYS = [{"count": 4}, {"beam": 3}, {"count": 2, "stop": "ccc", "no_repeat": 9}]
short_texts = st.text("abc", min_size=2, max_size=3)


def runs(tokens, N):
    return {tuple(tokens[n : n + N]) for n in range(len(tokens) - N + 1)}


@pytest.mark.parametrize("way", WAYS, ids=str)
@settings(max_examples=12)
@given(avoid=st.lists(short_texts, min_size=1, max_size=3), seed=st.integers(0, 99))
def test_no_sample_holds_an_avoided_text(way, avoid, seed):
    for sample in toy().samples(avoid=avoid, length=40, random_seed=seed, **way):
        assert not any(text in sample.text for text in avoid)


@settings(max_examples=25)
@given(avoid=st.lists(short_texts, min_size=1, max_size=4), seed=st.text("abc", max_size=3))
def test_exactly_the_tokens_that_complete_one_are_forbidden(avoid, seed):
    allowed = {token for token, _ in toy().next_tokens(seed, avoid=avoid)}
    assert allowed == {c for c in "abc\n" if not (seed + c).endswith(tuple(avoid))}


@pytest.mark.parametrize("level", ["word", "subword"])
@pytest.mark.parametrize("avoid", ["the k", "in", "s h", "e ", "信", " of"])
def test_it_holds_across_words_and_inside_them(level, avoid):
    model, options = toy(KINGS, level=level), {"count": 6, "length": 300, "random_seed": 0}
    model.data.params["W_ya"] *= 0.1
    model.data.params["b_y"][:] = 5 * (model.data.vocabulary.counts > 0)
    assert any(avoid in sample.text for sample in model.samples(**options))
    assert not any(avoid in sample.text for sample in model.samples(avoid=[avoid], **options))


def test_the_lines_of_a_file_are_avoided_in_a_pattern_and_a_template(cli):
    toy(lines=True)
    Path("avoid.txt").write_bytes("\ufeffab \r\n\r\ncc\r\n".encode())
    for flags in ["--pattern", "[abc]{6}b"], ["--template", "___b_c"]:
        rows = records(cli("sample", "--avoid-file", "avoid.txt", "-n", 9, "--json", *flags))
        assert len(rows) == 9 and not any(re.search("ab|cc", row["text"]) for row in rows)
    assert cli("sample", "--avoid", "ab", "--template", "_ab").code == 2
    assert "--avoid" in cli("sample", "--avoid", "ab", "--pattern", "c?ab").err


@settings(max_examples=25)
@given(source=st.text("abc\n", min_size=9, max_size=60), N=st.integers(1, 5), cut=st.integers(0, 9))
def test_exactly_the_tokens_that_complete_a_copy_are_forbidden(source, N, cut):
    source = f"a{source}a\n"
    Path("source.txt").write_text(source, newline="\n")
    seed = source[cut : cut + 4]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(copying, "TOKENS_AT_ONCE", 3)
        found = toy().next_tokens(seed, no_copy=N, source="source.txt")
    assert {token for token, _ in found} == {c for c in "abc\n" if (seed + c)[-N:] not in source}


@pytest.mark.parametrize("way", WAYS, ids=str)
@pytest.mark.parametrize("level", ["char", "word"])
def test_no_sample_copies_a_run_of_the_source(way, level):
    model, N = toy(KINGS if level == "word" else ABC, level=level), 2 if level == "word" else 3
    text, split = KINGS if level == "word" else ABC, model.data.vocabulary.tokenizer.split
    Path("source.jsonl").write_text(json.dumps({"body": text}))
    options = {"no_copy": N, "source": Path("source.jsonl"), "field": "body", "length": 80}
    samples = model.samples(random_seed=0, **options, **way)
    assert all(s.text and not runs(split(s.text), N) & runs(split(text), N) for s in samples)


def test_a_source_and_a_length_go_together():
    for options in {"no_copy": 3}, {"source": "a.txt"}, {"no_copy": 3, "source": "missing.txt"}:
        with pytest.raises(RnncliError, match=r"--source|missing\.txt"):
            toy().sample(**options)


@pytest.mark.parametrize("way", WAYS[:2], ids=str)
@pytest.mark.parametrize("lines", [False, True])
def test_only_the_literal_characters_of_a_pattern_may_repeat(way, lines):
    model = toy("春江花月夜，秋流愁樓舟。\n", lines=lines)
    pattern = r"(\w{2}，\w[秋流愁]。){2}"
    for sample in model.samples(pattern=pattern, no_repeat=1, random_seed=0, **way):
        letters = re.findall(r"\w", sample.text)
        assert re.fullmatch(pattern, sample.text) and len(set(letters)) == len(letters)


def test_a_literal_that_is_read_by_a_class_is_still_a_repeat():
    for sample in toy().samples(pattern="a[abc]{0,3}a", no_repeat=1, count=20, random_seed=0):
        assert sample.text.count("a") == 2
