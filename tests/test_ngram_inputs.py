"""Every use of a model with n-gram inputs, against the plain equations."""

from pathlib import Path

import numpy as np
import pytest
from equations import line_losses
from pytest import approx
from toys import KINGS, ids_of, toy

import rnncli
from rnncli import predictor
from rnncli.errors import UsageError
from rnncli.scoring import scorer

TEXT = "here the king is kind\nthe kin sing"
OPTIONS = {"cell": "lstm", "embedding": 5, "ngrams": 4, "steps": 10}


@pytest.fixture(params=[False, True], ids=["stream", "lines"])
def model(request):
    return toy(KINGS, lines=request.param, **OPTIONS)


def losses(model, text):
    """Each character's loss. A line model reads each line by itself."""
    data, found = model.data, []
    for part in text.splitlines(keepends=True) if data.lines else [text]:
        y = ids_of(model, part)
        found += line_losses(data.config, data.params, [1, *y[:-1]], y, data.ngrams.table)
    return np.array(found)


@pytest.mark.parametrize("at_once", [1, 3, 1_000])
def test_scoring_in_any_chunks(model, monkeypatch, at_once):
    monkeypatch.setattr(predictor, "TOKENS_AT_ONCE", at_once)
    monkeypatch.setattr(scorer, "BLOCK", 2 * at_once)
    Path("a.txt").write_text(TEXT + "\n", "utf-8")
    assert rnncli.load().evaluate("a.txt").loss == approx(losses(model, TEXT + "\n").mean(), 1e-5)


def test_a_long_text_that_is_cut_into_rows(monkeypatch):
    monkeypatch.setattr(predictor, "ROW_LENGTH", 50)
    monkeypatch.setattr(predictor, "WARM_UP", 2)  # too short even for the n-grams
    model = toy(KINGS, **OPTIONS)
    assert [row.loss for row in model.score_tokens(KINGS[:-1])] == approx(
        losses(model, KINGS), abs=1e-4
    )


def test_an_ngram_spans_the_end_of_a_context(model):
    found = model.score("ng is", context="the ki", line_end=False).log_prob
    assert found == approx(-losses(model, "the king is")[6:].sum(), 1e-5)


@pytest.mark.parametrize("options", [{}, {"beam": 3}, {"pattern": "[a-z ]{6}"}], ids=str)
def test_a_sample_has_the_probability_that_it_reports(model, options):
    more = {} if "beam" in options else {"count": 3, "random_seed": 0}
    for sample in model.samples("the ki", length=12, **options, **more):
        text = sample.text + "\n" * (sample.stop_reason == "line_end")
        assert sample.log_prob == approx(-losses(model, text)[6:].sum(), 1e-4)


def test_the_next_tokens_are_in_proportion(model):
    (first, p), (second, q) = model.next_tokens("the kin", 2)
    gap = losses(model, "the kin" + second)[-1] - losses(model, "the kin" + first)[-1]
    assert np.log(p / q) == approx(gap, abs=1e-4)


def test_a_trace(model):
    assert model.trace(TEXT).losses == approx(losses(model, TEXT), 1e-5)


def test_adapting_starts_from_the_same_scores_and_leaves_the_model_alone(model):
    before = {name: W.copy() for name, W in model.data.params.items()}
    Path("short.txt").write_text("the king is kind\n", "utf-8")
    Path("long.txt").write_text(KINGS, "utf-8")
    short = model.evaluate("short.txt", adapt=True).loss
    assert short == approx(losses(model, "the king is kind\n").mean(), 1e-5)
    assert model.evaluate("long.txt", adapt=True).loss < model.evaluate("long.txt").loss
    assert all(np.array_equal(W, before[name]) for name, W in model.data.params.items())


def test_a_correction_saves_the_bits_that_it_reports():
    model = toy(KINGS.replace(" ", "\n"), lines=True, **OPTIONS)
    Path("map.tsv").write_text("i\te\ne\ti\nn\th\n")
    results = [model.correct(word, map="map.tsv") for word in KINGS.split()[:14]]
    edited = [result for result in results if len(result.edits) == 1]
    assert edited
    for result in edited:
        before, after = (
            losses(model, text + "\n").sum() for text in (result.original, result.text)
        )
        assert result.edits[0].bits == approx((before - after) / np.log(2), abs=1e-3)


def test_fine_tuning_keeps_the_ngrams_when_the_vocabulary_grows():
    old = toy(KINGS, **OPTIONS)
    Path("new.txt").write_text("the queen, 項羽\n" * 20, "utf-8")
    new = rnncli.train("new.txt", init="model.npz", steps=1, lr=1e-9, quantize=False)
    assert len(new.data.vocabulary) > len(old.data.vocabulary)
    assert new.states(TEXT) == approx(old.states(TEXT), abs=1e-5)
    with pytest.raises(UsageError, match=r"--ngrams 3 conflicts .* with --ngrams 4"):
        rnncli.train("new.txt", init="model.npz", ngrams=3)


@pytest.mark.parametrize(
    "options", [{"ngrams": 3, "embedding": 0}, {"ngrams": 3, "task": "tag"}, {"ngrams": 17}]
)
def test_what_cannot_have_ngrams_is_refused(options):
    with pytest.raises(UsageError, match="--ngrams"):
        rnncli.train("never-read.txt", **options)
