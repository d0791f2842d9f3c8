"""--no-repeat with long seeds and with templates, and --beam against the greedy choice."""

import itertools

import pytest
from toys import KINGS, WORDS, toy

from rnncli.sampling.repeats import SeedNgrams

WAYS = [{"count": 5, "random_seed": 0}, {"temperature": 0}, {"beam": 1}, {"beam": 4}]


def repeats(text, N):
    ngrams = [text[n : n + N] for n in range(len(text) - N + 1)]
    return len(set(ngrams)) < len(ngrams)


@pytest.mark.parametrize("way", WAYS, ids=str)
def test_blanks_give_way_to_fixed_tokens(way):
    for sample in toy(KINGS).samples(template="_e_e_e_e_e_e", no_repeat=2, **way):
        assert sample.text[1::2] == "eeeeee" and not repeats(sample.text, 2)


@pytest.mark.parametrize(("seed", "N"), [("", 1), ("", 2), ("ab", 2), ("abca", 2), ("aab", 3)])
def test_a_template_repeats_nothing_if_any_filling_avoids_it(seed, N):
    model = toy()
    for template in map("".join, itertools.product("_ab", repeat=4)):
        fillings = itertools.product(*("abc" if slot == "_" else slot for slot in template))
        fitting = {text for f in fillings if not repeats(text := seed + "".join(f), N)}
        if fitting:
            found = model.samples(seed, template=template, no_repeat=N, beam=81)
            assert {sample.text for sample in found} == fitting, template


@pytest.mark.parametrize("way", WAYS, ids=str)
def test_fixed_tokens_that_have_to_repeat_are_still_written(way):
    assert toy().samples(template="abab_", no_repeat=2, **way)[0].text.startswith("abab")
    assert toy().samples("aabacb", template="c_a", no_repeat=2, **way)[0].text.endswith("a")
    assert toy().samples(template="_abc", no_repeat=1, **way)[0].text.endswith("abc")


@pytest.mark.parametrize("options", [{"length": 12}, {"template": "__e _ord"}], ids=str)
@pytest.mark.parametrize("width", [1, 2, 3])
def test_a_small_beam_is_no_worse_than_greedy(options, width):
    model = toy(WORDS)
    for seed in "theredfoxansg":
        [greedy] = model.samples(seed, temperature=0, **options)
        found = model.samples(seed, beam=width, **options)
        assert len(found) == width and found[0].log_prob >= greedy.log_prob - 1e-4


def test_a_shortened_seed_has_only_its_own_ngrams():
    seed = SeedNgrams(2, [2, 3, 2, 4, 2, 3])
    assert [seed.followers((2,), length) for length in (1, 2, 4, 6)] == [[], [3], [3, 4], [3, 4]]


@pytest.mark.parametrize("level", ["char", "subword"])
def test_all_hypotheses_share_one_table_of_the_seed(monkeypatch, level):
    if level == "subword":
        pytest.importorskip("sentencepiece")
    model, made = toy(KINGS, level=level), []
    monkeypatch.setattr(
        "rnncli.sampling.repeats.SeedNgrams",
        lambda *a: made.append(SeedNgrams(*a)) or made[-1],
    )
    assert len(model.samples(KINGS + "the kin", beam=5, no_repeat=3, length=4)) == 5
    assert len(made) == 1
