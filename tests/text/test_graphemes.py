"""The word splitter never cuts what a reader sees as one character."""

import random
import subprocess
import sys
import time
from itertools import accumulate
from pathlib import Path

import pytest
import regex

import rnncli
from rnncli import limits
from rnncli.text.tokenizers import Words, has_unspaced_script

FAMILY, FRANCE, JAPAN, THUMB = "👨\u200d👩\u200d👧", "🇫🇷", "🇯🇵", "👍🏽"
WALES = "🏴\U000e0067\U000e0062\U000e0077\U000e006c\U000e0073\U000e007f"
ALPHABET = "a1.'韓👩🏽🇫🇷❤\ufe0f\u200d\u200c\u0301क\u094dिกำ\u0600\u1100\u1161\u11a8한ｶﾞ\U000e0067"
TOKENIZERS = [Words(), Words(han_runs=True), Words(pretokenized=True)]


def ends(parts):
    return set(accumulate(map(len, parts)))


def in_chunks(tokenizer, text, size):
    blocks = tokenizer.blocks(text[n : n + size] for n in range(0, len(text), size))
    return [token for block in blocks for token in tokenizer.split(block)]


@pytest.mark.parametrize(
    "tokens",
    [
        ["a", FAMILY, FAMILY, "!"],
        [FRANCE, JAPAN, WALES, "🇫"],
        ["好", THUMB, THUMB, "ok"],
        ["#\ufe0f\u20e3", "क्षत्रिय", "।"],
        ["\u1112\u1161\u11ab", "."],
        ["(", "\u0600١٢", ")"],
        ["a" * (limits.TOKEN - 1) + "q\u0301", "b"],
    ],
)
def test_clusters_stay_whole(tokens):
    assert Words().split("".join(tokens)) == tokens


def test_a_space_parts_tokens_even_inside_a_cluster():
    assert Words().split("\u0600 a \u0301 🏽\n🏽") == ["\u0600", "a", "\u0301", "🏽", "\n", "🏽"]


@pytest.mark.parametrize("han_runs", [False, True])
def test_the_cuts_are_those_of_the_pattern_that_fall_between_clusters(han_runs):
    rng = random.Random(0)
    whole, plain = Words(han_runs=han_runs), Words(han_runs=han_runs, graphemes=False)
    for _ in range(5000):
        text = "".join(rng.choices(ALPHABET, k=rng.randint(1, 8)))
        expected = ends(plain.split(text)) & ends(regex.findall(r"\X", text))
        assert ends(whole.split(text)) == expected, ascii(text)


def test_no_character_that_joins_its_neighbour_is_missed():
    classes = "Extend", "SpacingMark", "Prepend", "ZWJ", "L", "V", "T"
    joining = "[" + "".join(rf"\p{{GCB={name}}}" for name in classes) + "]"
    for c in regex.findall(joining, "".join(map(chr, range(sys.maxunicode + 1)))):
        for text in f"!{c}!", f"韓{c}{c}a", f"क{c}क", f"!{c}क":
            assert ends(Words().split(text)) <= ends(regex.findall(r"\X", text)), ascii(text)


@pytest.mark.parametrize("tokenizer", TOKENIZERS)
def test_a_long_run_splits_the_same_in_chunks_of_any_size(tokenizer):
    rng = random.Random(1)
    text = "".join(rng.choices(ALPHABET, k=25_000)) + "👩" + "🏽" * 12_000 + "\u200d👩" + "🇫" * 9001
    for size in 997, 10_001:
        assert in_chunks(tokenizer, text, size) == tokenizer.split(text)


@pytest.mark.parametrize("unit", ["\u0301", "🏽", "🇫", "\u200d👩", "\u094dक", "\u0600"])
def test_an_endless_cluster_is_cut_at_the_limit_and_quickly(unit):
    text = "a" + unit * 100_000
    start = time.process_time()
    tokens = in_chunks(Words(), text, 30_000)
    assert time.process_time() - start < 5
    assert "".join(tokens) == text and max(map(len, tokens)) <= 2 * limits.TOKEN


def test_ordinary_text_does_not_import_regex():
    text = "“Café,” 韓信 한국어 हिन्दी। ทำ! 😀!"
    script = (
        "import sys; from rnncli.text.tokenizers import Words;"
        f"Words().split({text!a});"
        "assert 'regex' not in sys.modules"
    )
    root = Path(rnncli.__file__).parents[1]
    subprocess.run([sys.executable, "-c", script], check=True, cwd=root)


@pytest.mark.parametrize("text", ["韓", "ひらがな", "カナ", "ไทย", "ລາວ", "ខ្មែរ", "မြန်မာ", "བོད"])
def test_scripts_without_spaces_are_known(text):
    assert has_unspaced_script(f"a {text}.")


def test_scripts_with_spaces_are_not_taken_for_them():
    assert not has_unspaced_script("café 한국어 हिन्दी عربي русский 😀 ฿5")
