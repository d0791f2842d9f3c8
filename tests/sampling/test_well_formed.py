"""The default constraints, held against plain checks of what models with random weights write."""

import itertools
import json
import os
import random
import re
import select
import subprocess
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from project import COMMAND
from toys import toy, trained

import rnncli
from rnncli.text.habits import learn_habits

CHINESE = "他說：「來吧。」她（笑）走了。\n" * 9
PROSE = 'the king said, "go on." he ran (far) on.\n"don\'t go," said the kin.\n'
PROSE = (PROSE + "the king and the kin ran on and on, and he said so.\n") * 9
WRAPPED = "he said, “go\non.” he ran.\n\n" * 9
REAL = set(re.findall(r"[a-z]+(?:'[a-z]+)?", PROSE))
often = settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
SEEDS, LENGTHS = st.integers(0, 999), st.none() | st.integers(1, 40)


def is_balanced(text, pairs):
    text = "".join(c for c in text if c in "".join(pairs))
    while any(pair in text for pair in pairs):
        text = re.sub("|".join(map(re.escape, pairs)), "", text)
    return not text


@often
@given(SEEDS, LENGTHS, st.sampled_from(["", "他說：「"]), st.sampled_from(["char", "word"]))
def test_it_closes_what_it_opens_within_the_line(number, length, seed, level):
    text = toy(CHINESE, level=level).sample(seed, length=length, random_seed=number)
    assert all(is_balanced(line, ["「」", "（）"]) for line in text.split("\n"))
    if length is None:
        assert len(text) > 500 or (re.search("。[」）]*$", text) and len(text) > 250)
    elif level == "char":
        assert len(text) == len(seed) + length


@often
@given(SEEDS, LENGTHS)
def test_prose_has_real_words_and_whole_quotations(number, length):
    text = toy(PROSE).sample("zed the ", length=length, random_seed=number, temperature=1.5)
    assert set(re.findall(r"[a-z]+(?:'[a-z]+)?", text)) <= REAL | {"zed"}
    for line in text.split("\n"):
        assert is_balanced(line, ['""', "()"])
    assert length or len(text) > 500 or re.search(r"\.[\"')]*$", text)


@often
@given(SEEDS)
def test_a_wrapped_quotation_closes_within_its_paragraph(number):
    text = toy(WRAPPED).sample(random_seed=number, stop="ran")
    assert all(is_balanced(paragraph, ["“”"]) for paragraph in text.split("\n\n"))


def test_a_quotation_that_the_model_would_never_close_ends_with_a_sentence():
    model = toy(CHINESE)
    b_y, index = model.data.params["b_y"], model.data.vocabulary.tokens.index
    b_y[index("」")], b_y[index("。")] = -30, b_y.max() + 2
    for sample in model.samples("他說：「", count=5, random_seed=0, top_p=1):
        assert re.search("。）*」）*$", sample.text) and len(sample.text) < 800


def test_prose_with_many_tokens_does_not_loop():
    model = toy("".join(chr(0x4E00 + n) + "。" * (n % 9 == 0) for n in range(450)) + "\n")
    b_y, index = model.data.params["b_y"], model.data.vocabulary.tokens.index
    b_y[index("一")] = b_y.max() + 20
    assert "一" * 7 in model.sample(length=50, random_seed=0)
    assert "一" * 7 not in model.sample(random_seed=0)


def test_raw_and_a_pattern_turn_the_rules_off():
    model = toy(CHINESE)
    samples = model.samples(raw=True, count=9, random_seed=0)
    assert {len(s.text) for s in samples} == {300}
    assert not all(is_balanced(s.text, ["「」"]) for s in samples)
    assert model.sample(pattern="」他") == "」他" and model.sample(template="」_")[0] == "」"
    assert "」" in dict(model.next_tokens("他", 99))


def test_only_the_habits_that_a_corpus_has_are_learnt():
    faces = learn_habits("so glad :) and (so on) :) 1) one 2) two “a” “b” “c”\n" * 9, {"so": 9})
    assert faces.pairs == {"“": "line"}
    assert not learn_habits("x_1 = f(y[0]) + 2\n" * 9, {"x": 9}).has_real_words
    assert not learn_habits("anna bob cyd", dict.fromkeys("abc", 1)).has_real_words
    invented = "\n".join(s.text for s in toy(PROSE, lines=True).samples(count=9, random_seed=0))
    assert set(re.findall("[a-z]+", invented)) - REAL


def test_the_default_cut_off_gives_way_to_any_that_is_given():
    model, same = toy(CHINESE), {"length": 200, "random_seed": 0}
    assert model.sample(**same) == model.sample(temperature=0.8, top_p=0.95, **same)
    assert model.sample(temperature=0.8, **same) == model.sample(top_p=1, **same)


def test_a_model_of_records_writes_one_whole_record(cli):
    rng = random.Random(0)
    poems = [
        ["".join(rng.choices("abc", k=4)) for _ in range(rng.choice([2, 5]))] for _ in range(300)
    ]
    Path("a.jsonl").write_text("".join(json.dumps({"text": "\n".join(p)}) + "\n" for p in poems))
    assert cli("train", "a.jsonl", "--hidden", 16, "--steps", 60).code == 0
    samples = rnncli.load().samples(count=100, random_seed=0)
    counts = [len(sample.text.split("\n")) for sample in samples]
    assert 35 < counts.count(2) < 65 and counts.count(2) + counts.count(5) > 94
    assert {sample.stop_reason for sample in samples} == {"record_end"}
    assert len(rnncli.load().sample(length=99)) == 99


def test_a_seed_is_read_in_the_case_that_the_model_knows():
    model = trained("anna\nnan\n" * 9, lines=True, hidden=16, steps=60, lr=0.03)
    assert model.next_tokens("AN") == model.next_tokens("an")
    assert "Anna" not in [s.text for s in model.samples("An", novel=True, count=3, temperature=2)]


@pytest.mark.parametrize("level", ["char", "word", "subword"])
def test_a_line_end_counts_as_a_space_in_what_is_forbidden(level):
    if level == "subword":
        pytest.importorskip("sentencepiece")
    model = toy("red fox ran\nred\nfox of the den\n" * 30, level=level)
    Path("source.txt").write_text("of the red fox\n")
    avoided = model.samples(avoid="d f", count=30, length=99, random_seed=0, temperature=2)
    assert not any("d f" in s.text.replace("\n", " ") for s in avoided)
    split = model.data.vocabulary.split
    source = list(split("of the red fox "))
    pairs = set(itertools.pairwise(source))
    for s in model.samples(no_copy=2, source="source.txt", count=9, length=40, random_seed=0):
        tokens = split(s.text.replace("\n", " "))
        assert not pairs & set(itertools.pairwise(tokens))
    for s in model.samples("of th", avoid="the ", count=40, length=3, random_seed=0, raw=True):
        assert "the " not in s.text


def test_draws_for_a_pattern_with_a_long_fixed_ending_differ():
    model = trained(PROSE, hidden=24, steps=80, lr=0.02)
    samples = model.samples("he ", pattern="[a-z ]{5,40} said the kin", count=8, random_seed=0)
    assert len({sample.text for sample in samples}) > 4


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
def test_writing_in_turns(cli):
    toy(PROSE)
    terminal, inside = os.openpty()
    keys = ["", "/s 1.txt", "zed", "/s 2.txt", "/r", "/s 3.txt", "/u", "/s 4.txt", "/q"]
    command = [*COMMAND, "sample", "-i", "--seed", "the king", "--random-seed", "0"]
    with subprocess.Popen(command, stdin=inside, stdout=inside, stderr=inside) as child:
        seen = b""
        for n, key in enumerate(keys, 1):
            while seen.count(b"> ") < n and select.select([terminal], [], [], 20)[0]:
                seen += os.read(terminal, 4096)
            os.write(terminal, key.encode() + b"\r")
    os.close(terminal), os.close(inside)
    first, added, retried, undone = (Path(f"{n}.txt").read_text().strip() for n in (1, 2, 3, 4))
    assert child.returncode == 0 and first.startswith("the king") and undone == first
    assert added != retried and all(re.match(r"\szed", t[len(first) :]) for t in (added, retried))
    assert cli("sample", "-i").code == 2
