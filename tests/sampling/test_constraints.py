"""Steering a sample: --beam, --stop, --no-repeat, --novel and --template."""

import itertools
import re

import numpy as np
import pytest
from pytest import approx
from toys import ABC, WORDS, cells, losses, predictions, records, toy

import rnncli
from rnncli.predictor import Predictor
from rnncli.sampling.constraints import Constraint
from rnncli.sampling.decoder import Decoder, Forbidden
from rnncli.sampling.generate import sample_tokens
from rnncli.sampling.sample_options import SampleOptions
from rnncli.sampling.search import beam_search, particle_search


def continuations(length, letters="abc\n"):
    return map("".join, itertools.product(letters, repeat=length))


def ranked(model, seed, texts):
    """(log_prob, whole text), best first."""
    return sorted((-losses(model, seed + t)[len(seed) :].sum(), seed + t) for t in texts)[::-1]


def ngrams(text, N):
    return [text[n : n + N] for n in range(len(text) - N + 1)]


def test_a_wide_beam_equals_exhaustive_search(cli):
    expected = ranked(toy(), "ab", continuations(4))
    found = records(cli("sample", "--seed", "ab", "--length", 4, "--beam", 300, "--json"))
    assert [row["text"] for row in found] == [text for _, text in expected]
    assert [row["log_prob"] for row in found] == approx([p for p, _ in expected], abs=1e-4)


def test_a_beam_ranks_lines_of_any_length(cli):
    ended = [text + "\n" for n in (1, 2, 3) for text in continuations(n, "abc")]
    expected = ranked(toy(lines=True), "", [*ended, *continuations(4, "abc")])[:81]
    rows = cells(cli("sample", "--length", 4, "--beam", 81))
    assert [text for _, text in rows] == [text.strip() for _, text in expected]
    assert [float(p) for p, _ in rows] == approx([p for p, _ in expected], abs=1e-4)


def test_a_beam_of_one_is_greedy():
    model = toy(cell="lstm")
    assert model.sample(beam=1, length=30) == model.sample(temperature=0, length=30)


@pytest.mark.parametrize("stops", [["b"], ["aab"], [r"c\n"], ["cba", "ba", "cc"], ["zz"]])
def test_stop_cuts_the_sample_before_the_first_match(stops):
    model, options = toy(), {"count": 20, "length": 60, "temperature": 3, "random_seed": 0}
    free, stopped = model.samples("b", **options), model.samples("b", stop=stops, **options)
    for whole, cut in zip(free, stopped, strict=True):
        match = re.compile("|".join(stops)).search(whole.text, 1)
        expected = (whole.text[: match.start()], "stop") if match else (whole.text, "length")
        assert (cut.text, cut.stop_reason) == expected


def test_a_stop_may_span_words():
    model, options = toy(WORDS, level="word"), {"length": 20, "random_seed": 0, "raw": True}
    whole = model.sample(**options)
    stop = re.search(r"\w \w", whole[10:])[0]
    assert model.sample(stop=stop, **options) == whole[: whole.index(stop)]


@pytest.mark.parametrize("N", [1, 2, 3])
@pytest.mark.parametrize("options", [{"temperature": 0}, {"count": 9}, {"beam": 3}], ids=str)
def test_no_repeat_goes_on_until_every_token_would_repeat(N, options):
    samples = toy().samples("ab", no_repeat=N, length=100, random_seed=0, **options)
    assert samples
    for text, _, reason in samples:
        seen = ngrams(text, N)
        assert len(set(seen)) == len(seen) and reason == "stop"
        assert all((text + c)[-N:] in seen for c in "abc\n")


def test_novel_lines_are_new_and_distinct(cli):
    toy(lines=True, valid_fraction=0.25)
    flags = "sample", "--novel", "--length", 3, "--temperature", 100, "--random-seed", 0
    new = {text for n in (1, 2, 3) for text in continuations(n, "abc")} - set(ABC.split())
    assert sorted(cli(*flags, "-n", 35).out.split()) == sorted(new)
    result = cli(*flags, "-n", 36)
    assert result.code == 1 and "only 35 new lines of the 36" in result.err


@pytest.mark.parametrize("flags", ["--beam 23", "-n 23 --temperature 0", "-n 23 --temperature 99"])
def test_novel_combines_with_a_template(cli, flags):
    toy(lines=True)
    result = cli("sample", "--novel", "--template", "___", "--random-seed", 0, *flags.split())
    found = [row[-1] for row in cells(result)]
    assert sorted(found) == sorted(set(continuations(3, "abc")) - set(ABC.split()))


def test_novel_needs_a_line_model(cli):
    toy()
    result = cli("sample", "--novel")
    assert result.code == 2 and "--lines" in result.err


@pytest.mark.parametrize("lines", [None, True])
@pytest.mark.parametrize(
    ("level", "template", "shape"),
    [
        ("char", "韓__，信__。", r"韓\w\w，信\w\w。"),
        ("char", r"_ \_\\_\n_.", r"\w _\\\w\n\w\."),
        ("word", "the _ _, zebra _.", r"the [\w']+ [\w']+, zebra [\w']+\."),
        ("word", "_&_,_ of_", r"[\w']+&[\w']+,[\w']+ of ?[\w']+"),
        ("word", r'"_"\n_ _', r'"[\w\']+"\n[\w\']+ [\w\']+'),
    ],
)
def test_a_template_gives_its_shape(lines, level, template, shape):
    model = toy(WORDS, level=level, lines=lines)
    samples = model.samples(template=template, count=5, random_seed=0, temperature=2)
    assert all(re.fullmatch(shape, sample.text) for sample in samples), samples
    assert len({sample.text for sample in samples}) > 1


def test_a_fixed_token_outside_the_vocabulary_is_kept_with_a_warning(cli):
    model, result = toy(), cli("sample", "--seed", "a", "--template", "_韓_", "--json")
    [sample] = records(result)
    assert re.fullmatch("a[abc]韓[abc]", sample["text"]) and "韓" in result.err
    assert sample["log_prob"] == approx(-losses(model, sample["text"])[1:].sum(), abs=1e-4)


def test_blanks_are_chosen_with_the_fixed_text_in_view():
    model, template = toy(), "__c_b"
    fillings = [f"{a}{b}c{c}b" for a, b, c in continuations(3, "abc")]
    left_to_right = 0  # its expected log_prob
    for text in fillings:
        p = np.exp(predictions(model, text))[[0, 1, 3], 2:]
        picked = ["abc".index(text[t]) for t in (0, 1, 3)]
        chance = np.prod(p[range(3), picked] / p.sum(axis=1))
        left_to_right -= chance * losses(model, text).sum()
    samples = model.samples(template=template, count=40, temperature=1, random_seed=0)
    assert np.mean([sample.log_prob for sample in samples]) > left_to_right + 0.3
    assert model.sample(template=template, temperature=0) == ranked(model, "", fillings)[0][1]


@pytest.mark.parametrize("options", [{}, {"temperature": 0}, {"beam": 2}], ids=str)
def test_a_template_that_cannot_be_filled_is_a_failure(options):
    with pytest.raises(rnncli.RnncliError, match="--no-repeat leaves no token"):
        toy().sample(template="____", no_repeat=1, **options)


@pytest.mark.parametrize("lines", [False, True])
@pytest.mark.parametrize("more", [{}, {"stop": "cc"}, {"top_p": 0.7}, {"temperature": 0}])
def test_the_kernel_writes_what_the_python_loop_writes(monkeypatch, lines, more):
    model, options = toy(lines=lines), {"length": 90, "count": 5, "random_seed": 1} | more
    samples = model.samples(**options)
    monkeypatch.setenv("RNNCLI_BACKEND", "numpy")
    assert samples == [
        (s.text, pytest.approx(s.log_prob, rel=1e-4), s.stop_reason)
        for s in model.samples(**options)
    ]


def test_text_streams_at_once_unless_it_could_start_a_stop(monkeypatch):
    monkeypatch.setenv("RNNCLI_BACKEND", "numpy")  # the kernel draws several tokens at a time
    model = toy()
    options = {"length": 40, "temperature": 3, "random_seed": 0}
    pieces = [piece for piece in model.stream([""], stop="az", **options) if isinstance(piece, str)]
    whole = model.sample(**options)
    assert "a" in whole and "".join(pieces) == whole
    for drawn in range(1, 40):
        assert "".join(pieces[: 1 + drawn]) == whole[:drawn].removesuffix("a")


class Ascending(Constraint):
    """Allows only tokens with a higher index than the one before."""

    last = 1

    def mask(self, log_p):
        log_p[: self.last + 1] = -np.inf

    def advance(self, token, text):
        self.last = token
        return text


class AscendingDecoder(Decoder):
    def start(self, count):
        hypotheses = super().start(count)
        for hypothesis in hypotheses:
            hypothesis.constraints.append(Ascending())
        return hypotheses


def test_a_new_constraint_steers_sampling_and_both_searches():
    model, rng = toy().data, np.random.default_rng(0)
    options = SampleOptions.of({"length": 2})
    decoder = AscendingDecoder(Predictor(model), "", options, Forbidden(), 300)
    first, second, third = model.vocabulary.tokens[2:]
    pairs = {first + second, first + third, second + third}
    allowed = pairs | {third}  # nothing may follow the last token

    assert {found.text for found in beam_search(decoder, 9, lambda found: True)} == allowed
    assert particle_search(decoder, np.exp, 1, rng).text in pairs
    hypotheses = decoder.start(20)
    list(sample_tokens(decoder, hypotheses, np.exp, [rng] * 20))
    assert {hypothesis.text for hypothesis in hypotheses} <= allowed
