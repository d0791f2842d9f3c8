"""Sampling at random: its distribution, its scores, and the text that comes out."""

import itertools
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from project import COMMAND
from pytest import approx
from toys import WORDS, cells, losses, predictions, records, saved, toy, trained, with_arrays


def steady(*chances):
    """A model that always gives <UNK>, the line end, a, b and c these probabilities."""
    return saved(with_arrays(toy(), W_ya=np.zeros((5, 6)), b_y=np.log(chances)))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"temperature": 1}, [4, 3, 2, 1]),
        ({"temperature": 0.5}, [16, 9, 4, 1]),
        ({"temperature": 1, "top_k": 2}, [4, 3]),
        ({"temperature": 1, "top_k": 10**30}, [4, 3, 2, 1]),
        ({"temperature": 1, "top_p": 0.75}, [4, 3, 2]),
        ({"temperature": 0.5, "top_p": 0.75}, [16, 9]),
        ({"temperature": 1, "top_k": 3, "top_p": 0.75}, [4, 3]),
        ({"temperature": 0}, [1]),
        ({"temperature": 1e-320}, [1]),
    ],
)
def test_frequencies_match_next(options, expected):
    model = steady(0.5, 0.05, 0.2, 0.15, 0.1)
    chances = dict(zip("abc\n", np.divide(expected, sum(expected)), strict=False))
    assert dict(model.next_tokens("a", 9, **options)) == approx(chances, abs=1e-6)
    samples = model.samples(length=50, count=40, random_seed=0, **options)
    counts = Counter("".join(sample.text for sample in samples))
    assert {token: n / 2000 for token, n in counts.items()} == approx(chances, abs=0.035)


def test_next_lists_the_networks_own_probabilities(cli):
    model = toy()
    p = np.exp(predictions(model, "abc")[-1][1:])
    expected = sorted(zip(p / p.sum(), [r"\n", "a", "b", "c"], strict=True), reverse=True)
    rows = cells(cli("sample", "--seed", "abc", "--next", 3))
    assert [(float(p), token) for token, p in rows] == [approx(row) for row in expected[:3]]


@pytest.mark.parametrize("lines", [None, True])
@pytest.mark.parametrize("seed", ["", "ab", "a\n韓c", "abc" * 400], ids=len)
def test_log_prob_is_that_of_the_new_tokens(cli, lines, seed):
    model = toy(lines=lines)
    flags = "--seed", seed, "--length", 6, "-n", 8, "--top-k", 3, "--random-seed", 1
    for sample in records(cli("sample", "--json", *flags)):
        assert list(sample) == ["text", "log_prob", "stop_reason"]
        text = sample["text"] + "\n" * (sample["stop_reason"] == "line_end")
        assert sample["stop_reason"] == "line_end" or len(text) == len(seed) + 6
        assert sample["log_prob"] == approx(-losses(model, text)[len(seed) :].sum(), abs=1e-4)


@pytest.mark.parametrize("cell", ["gru", "lstm", "jordan"])
def test_each_cell_samples_as_it_scores(cell):
    layers = 1 if cell == "jordan" else 2
    model = toy(cell=cell, layers=layers, embedding=4, initial_state="random", lines=True)
    samples = model.samples("a", count=70, random_seed=0, temperature=2)
    opening = model.score_tokens("a")[0].loss
    scores = [score.log_prob + opening for score in model.score_all(s.text for s in samples)]
    assert [sample.log_prob for sample in samples] == approx(scores, rel=1e-4, abs=1e-4)


def test_a_random_seed_repeats_samples_however_many_are_asked_for():
    model = toy()
    many = [s.text for s in model.samples(length=40, count=70, random_seed=7, temperature=3)]
    assert len(set(many)) == 70
    assert model.sample(length=40, random_seed=7, temperature=3) == many[0]
    assert model.sample(temperature=3) != model.sample(temperature=3)


def test_output_ends_with_a_line_end_and_separates_a_streams_samples(cli):
    steady(0.1, 0.1, 0.6, 0.1, 0.1)
    greedy = "sample", "--temperature", 0
    assert cli(*greedy, "--seed", "b ", "--length", 2, "-n", 2).out == "b aa\n---\nb aa\n"
    assert cli(*greedy, "--seed", "b\n", "--length", 0, "-n", 2).out == "b\n---\nb\n"
    assert cli(*greedy, "--length", 0, "-n", 2).out == "\n---\n\n"
    assert cli(*greedy, "--raw").out == "a" * 300 + "\n"


def test_a_line_model_writes_whole_lines_and_no_empty_one(cli):
    model = saved(with_arrays(toy(lines=True), W_ya=np.zeros((5, 6)), b_y=[0, 9, 1, 0, 0]))
    assert cli("sample", "-n", 3, "--temperature", 0).out == "a\na\na\n"
    assert model.sample("b\n", temperature=0) == "b\na"
    assert model.next_tokens()[0].token == "a"


def test_an_unknown_seed_is_echoed_and_named(cli):
    toy()
    result = cli("sample", "--seed", "a,", "--length", 200)
    assert result.out.startswith("a,") and set(result.out[2:]) <= set("abc\n")
    assert "',' (U+002C)" in result.err
    assert "--random-seed 42" in cli("sample", "--seed", "42").err


@pytest.mark.parametrize("flags", [[], ["--beam", 1], ["--json"]])
def test_blank_seeds_get_a_line_each(cli, flags):
    toy(lines=True)
    result = cli("sample", "--seeds", "-", "--length", 3, *flags, stdin="\n \t\na\n\n")
    assert (result.code, result.out.count("\n")) == (0, 4)


def test_seeds_are_read_one_a_line(cli):
    model, seeds = toy(), "\ufeffab \r\n\nc"
    flags = "--length", 4, "--temperature", 0, "-n", 2, "--json"
    texts = [row["text"] for row in records(cli("sample", "--seeds", "-", *flags, stdin=seeds))]
    assert texts == [
        model.sample(s, length=4, temperature=0) for s in ("ab ", "ab ", "", "", "c", "c")
    ]
    rows = records(cli("sample", "--seeds", "-", "--next", 1, "--json", stdin=seeds))
    assert [row["seed"] for row in rows] == ["ab ", "", "c"]


@pytest.mark.parametrize("seed", ["", "the", "the ", "the red fox ran,", WORDS[:35], WORDS[:-8]])
def test_words_are_joined_as_they_were_written(seed):
    model = trained(WORDS * 4, level="word", hidden=32, steps=150, lr=0.02, dropout=0)
    assert model.sample(seed, temperature=0, length=40).startswith(WORDS)


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_closed_pipe_ends_it_silently(flags):
    toy()
    command, pipe = [*COMMAND, "sample", "--length", "100000000", *flags], subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe) as child:
        try:
            assert child.stdout.read(1)
            child.stdout.close()
            assert (child.wait(120), child.stderr.read()) == (141, b"")
        finally:
            child.kill()


FLAGS = [
    "--seed=a",
    "--seeds=-",
    "--length=0",
    "--count=2",
    "--temperature=0",
    "--top-k=2",
    "--top-p=0.9",
    "--stop=b",
    "--no-repeat=1",
    "--novel",
    "--template=_c_",
    "--beam=3",
    "--next=2",
]


def test_any_two_flags_work_or_say_why_not(cli):
    toy(lines=True)
    for pair in itertools.combinations(FLAGS, 2):
        result = cli("sample", "--random-seed=0", "--json", *pair, stdin="b\n")
        if result.code == 2:
            assert all(flag.split("=")[0] in result.err for flag in pair), result.err
        elif result.code == 1:
            assert "--novel found only" in result.err, pair
        else:
            assert records(result), pair


LISTING_ITS_MODULES = """
import sys
from rnncli.cli import run
assert not run(["sample", *sys.argv[1:]])
print(*(name.rpartition(".")[2] for name in sys.modules if ".sampling." in name))
"""


@pytest.mark.parametrize(
    ("flags", "modules"),
    [
        ("--stop b", ""),
        ("--novel --seed cc", ""),
        ("--no-repeat 3", "repeats"),
        ("--template a_", "template search"),
        ("--pattern a", "pattern search"),
    ],
)
def test_only_what_is_asked_for_is_imported(flags, modules):
    toy(lines=True)
    command = [sys.executable, "-c", LISTING_ITS_MODULES, *flags.split()]
    imported = subprocess.check_output(command, text=True, timeout=120).splitlines()[-1]
    assert set(imported.split()) == {
        "well_formed",
        "generate",
        "decoder",
        "constraints",
        "sample_options",
        *modules.split(),
    }


@pytest.mark.parametrize("options", [{}, {"level": "word"}], ids=str)
def test_a_typed_backslash_n_gets_a_hint_only_if_it_is_unknown(cli, options):
    toy(WORDS, **options)
    result = cli("sample", "--seed", r"the\n", "--length", 0)
    assert result.out == "the\\n\n" and r"$'one\ntwo' in bash" in result.err
    assert "line end" not in cli("sample", "--seed", r"the\t").err
    toy(WORDS + "a \\ n\n", **options)
    assert "line end" not in cli("sample", "--seed", r"Z \n").err


@pytest.mark.parametrize("nothing", [[], (), None])
def test_an_empty_list_of_stops_is_the_same_as_none(nothing):
    model = toy()
    assert model.sample(pattern="abc", stop=nothing) == "abc"
    assert model.next_tokens("a", 3, stop=nothing) == model.next_tokens("a", 3)


def test_an_empty_stop_is_refused_in_plain_words(cli):
    toy()
    result = cli("sample", "--stop", "a", "--stop", "")
    assert result.code == 2 and "--stop cannot be empty." in result.err and "('" not in result.err
