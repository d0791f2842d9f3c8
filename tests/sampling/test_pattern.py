"""`sample --pattern`, against Python's `re` and against exact enumeration."""

import itertools
import re
import warnings
from collections import Counter

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pytest import approx
from toys import ABC, CLASSES, WORDS, losses, predictions, records, toy

import rnncli
from rnncli.sampling.pattern import ACCEPT, Automaton, parser

atoms = st.sampled_from(["a", "b", "c", ".", "[ab]", "[^a]", r"\w", "(?i:A)", "z", "()"])
patterns = st.recursive(
    atoms,
    lambda inner: st.one_of(
        st.builds("{}{}".format, inner, inner),
        st.builds("({}|{})".format, inner, inner),
        st.builds("(?:{}){}".format, inner, st.sampled_from(["*", "+", "?", "{2}", "{1,3}?"])),
    ),
    max_leaves=6,
)
in_one_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def texts_up_to(length, letters="abc"):
    return ["".join(t) for n in range(length + 1) for t in itertools.product(letters, repeat=n)]


@settings(max_examples=150)
@given(patterns, st.sampled_from(["{}", "^{}$", r"\A{}\Z", "^a$|^{}"]))
def test_the_automaton_accepts_what_fullmatch_does(inner, frame):
    pattern, ids = frame.format(inner), {"a": 2, "b": 3, "c": 4}
    automaton = Automaton(pattern, ids)
    for text in texts_up_to(4):
        state = automaton.closure([automaton.first])
        for c in text:
            nodes = [automaton.nodes[n] for n in state - {ACCEPT}]
            state = automaton.closure([node.next[0] for node in nodes if ids[c] in node.tokens])
        assert (ACCEPT in state) == bool(re.fullmatch(pattern, text)), text


@in_one_folder
@given(patterns, st.sampled_from([None, True]), st.sampled_from([{"count": 2}, {"beam": 3}]))
def test_every_sample_matches_and_only_an_impossible_pattern_is_refused(pattern, lines, options):
    possible = [text for text in texts_up_to(4, "abc" if lines else "abc\n") if text or not lines]
    try:
        samples = toy(lines=lines).samples(pattern=pattern, length=4, random_seed=0, **options)
    except rnncli.RnncliError:
        assert not any(re.fullmatch(pattern, text) for text in possible)
    else:
        assert samples and all(
            re.fullmatch(pattern, s.text) and s.text in possible for s in samples
        )


@pytest.mark.parametrize("temperature", [1, 0.6])
def test_samples_follow_the_exact_conditional_distribution(temperature):
    model, pattern = toy(lines=True), "[ab]{0,2}(c|ba)"
    texts = [text for text in texts_up_to(4) if re.fullmatch(pattern, text)]

    def chance(text):  # in free sampling, which never writes <UNK>
        p = np.exp(predictions(model, "a" + text)[1:, 1:] / temperature)
        picked = ["\nabc".index(c) for c in text + "\n"]
        return np.prod(p[range(len(picked)), picked] / p.sum(axis=1))

    exact = np.array([chance(text) for text in texts])
    samples = model.samples("a", pattern=pattern, count=800, temperature=temperature, random_seed=0)
    counts = Counter(sample.text[1:] for sample in samples)
    found = np.array([counts[text] for text in texts])
    assert np.abs(found / 800 - exact / exact.sum()).sum() / 2 < 0.06
    text, log_prob, reason = samples[0]
    assert (log_prob, reason) == (
        approx(-losses(model, text + "\n")[1:].sum(), abs=1e-4),
        "line_end",
    )


def test_a_wide_beam_ranks_all_the_matches():
    model, pattern = toy(lines=True), "[ab]{1,3}c?"
    texts = [text for text in texts_up_to(4) if re.fullmatch(pattern, text)]
    expected = sorted(texts, key=lambda text: losses(model, text + "\n").sum())
    assert [sample.text for sample in model.samples(pattern=pattern, beam=40)] == expected
    assert model.sample(pattern=pattern, temperature=0) == expected[0]


def test_where_a_stream_models_sample_ends():
    model, options = toy(), {"count": 40, "random_seed": 0, "temperature": 3, "length": 3}
    assert {s.stop_reason for s in model.samples(pattern=r"[ab]\nc", **options)} == {"stop"}
    ends = {(len(s.text), s.stop_reason) for s in model.samples(pattern="[abc]+", **options)}
    assert ends == {(1, "line_end"), (2, "line_end"), (3, "length")}


def test_a_word_character_may_be_han():
    samples = toy(WORDS).samples(pattern=r"\w{2}，[^\W\x00-\x7f]。", count=3)
    assert all(re.fullmatch(r"\w\w，[韓信將兵多益善]。", sample.text) for sample in samples)


@pytest.mark.parametrize("pattern", [r"\w", r"\W", r"\s", r"(?a)\w", r"(?i)\D"])
def test_a_class_that_is_parsed_as_in_python_3_16(monkeypatch, pattern):
    ids = {c: n for n, c in enumerate("aZ7_ ,韓")}
    expected = [n for c, n in ids.items() if re.fullmatch(pattern, c)]
    for escape, (kind, members) in parser.CATEGORIES.items():
        if kind is parser.IN:
            monkeypatch.setitem(parser.CATEGORIES, escape, members[0])
    assert parser.parse(pattern)[0][0] is parser.CATEGORY
    automaton = Automaton(pattern, ids)
    assert automaton.nodes[automaton.first].tokens.tolist() == expected


def test_a_posix_class_gets_a_hint_and_no_python_warning(cli):
    toy("ab]\n")
    with warnings.catch_warnings(action="error"):
        result = cli("sample", "--pattern", "[[:alpha:]]")
    assert (result.code, result.out) == (0, "a]\n")
    assert "reads [:alpha:] as single characters" in result.err


def test_it_combines_with_novel_no_repeat_and_top_k(cli):
    model = toy(lines=True)
    flags = "--pattern", "[abc]{2}c", "--novel", "-n", 8, "--temperature", 50, "--random-seed", 0
    expected = {text + "c" for text in texts_up_to(2)[4:]} - set(ABC.split())
    assert set(cli("sample", *flags).out.split()) == expected
    samples = model.samples(pattern="...", no_repeat=1, count=10, random_seed=0)
    assert all(sorted(sample.text) == ["a", "b", "c"] for sample in samples)
    samples = model.samples(pattern=".", top_k=2, temperature=50, count=30, random_seed=0)
    assert {s.text for s in samples} == set(
        np.array([*"abc"])[np.argsort(predictions(model, "")[0, 2:])[1:]]
    )


@pytest.mark.parametrize(
    ("flags", "code", "cause"),
    [
        (["(a"], 2, "not a regular expression"),
        ([r"(a)\1"], 2, "backreference"),
        (["a(?=b)"], 2, "lookahead"),
        (["a^b"], 2, "anchor"),
        (["((a{99}){99}){99}"], 2, "past the limit"),
        (["(){4000000000}"], 2, "past the limit"),
        (["(" * 2000 + ")" * 2000], 2, "groups"),
        (["a韓"], 1, "lacks '韓'"),
        ([r"a\nb"], 1, "line end"),
        (["a{9}", "--length", 8], 1, "--length"),
        (["[ab]{3}", "--no-repeat", 1], 1, "--no-repeat"),
        (["a", "--stop", "b"], 2, "--stop"),
        (["a", "--template", "_"], 2, "--template"),
        (["a", "--next", 2], 2, "--next"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_refusal_names_its_cause(cli, flags, code, cause):
    toy(lines=True)
    result = cli("sample", "--pattern", *flags)
    assert (result.code, result.out) == (code, "") and cause in result.err


def test_a_pattern_with_millions_of_states_is_fine():
    pattern = "[ab]*a[ab]{25}"
    assert re.fullmatch(pattern, toy().sample(pattern=pattern, length=40, random_seed=0))


def test_other_models_are_refused_by_name(cli):
    toy(WORDS, level="word")
    assert "This is a word model" in cli("sample", "--pattern", "a").err
    toy(CLASSES, task="classify")
    assert "classifier" in cli("sample", "--pattern", "a").err


def test_prompt_is_the_seed_and_a_full_width_blank_gets_a_hint(cli):
    toy()
    assert records(cli("sample", "--prompt", "ab", "--length", 0, "--json"))[0]["text"] == "ab"
    assert "type _ instead" in cli("sample", "--template", "a＿").err
