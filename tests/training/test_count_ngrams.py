"""Which n-grams a model gets, against a count by hand."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rnncli
from rnncli.nn import optim
from rnncli.training import count_ngrams as counting
from rnncli.training import plan
from rnncli.training.count_ngrams import count_ngrams

SMALL = {"hidden": 4, "embedding": 4, "threads": 1, "ngrams": 3, "epochs": 1}


def as_tuples(table):
    return [tuple(row[row >= 0][::-1].tolist()) for row in table]


def ngrams_of(model):
    tokens = model.data.vocabulary.tokens
    return {"".join(tokens[n] for n in ids) for ids in as_tuples(model.data.ngrams.table)}


@given(
    steps=st.lists(st.tuples(st.integers(0, 2), st.integers(0, 9)), min_size=1, max_size=80),
    N=st.integers(2, 5),
    min_count=st.integers(1, 4),
    most=st.integers(1, 60),
)
def test_the_table_has_the_most_frequent_ngrams(steps, N, min_count, most):
    x, reset = np.array(steps, np.int32).T[0], np.array(steps).T[1] == 0
    reset[0] = True
    counts = Counter(
        tuple(x[t : t + n].tolist())
        for n in range(2, N + 1)
        for t in range(len(x) - n + 1)
        if not reset[t + 1 : t + n].any()
    )
    found = as_tuples(count_ngrams(x, reset, N, min_count, most))
    expected = [count for _, count in counts.most_common(most) if count >= min_count]
    assert len(set(found)) == len(found)
    assert [counts[ngram] for ngram in found] == expected


def test_a_line_model_has_none_that_spans_two_lines():
    Path("a.txt").write_text("abc\nxy\n" * 40)
    model = rnncli.train("a.txt", lines=True, **SMALL)
    assert ngrams_of(model) == {"\na", "ab", "bc", "\nab", "abc", "\nx", "xy", "\nxy"}


def test_those_of_a_validation_file_are_not_counted():
    Path("a.txt").write_text("abc " * 100)
    Path("valid.txt").write_text("cba " * 100)
    found = ngrams_of(rnncli.train("a.txt", valid="valid.txt", **SMALL))
    assert "abc" in found and not {"cb", "ba", "cba"} & found


def test_those_of_held_out_lines_are_not_counted():
    """Each line has a character of its own, and so n-grams of its own."""
    Path("a.txt").write_text("".join(chr(0x4E00 + n) * 19 + "\n" for n in range(200)), "utf-8")
    model = rnncli.train("a.txt", lines=True, valid_fraction=0.25, **SMALL)
    assert len({ngram[-1] for ngram in ngrams_of(model)}) == 150


@pytest.mark.parametrize(("limit", "steps"), [(400, 100), (10**6, 5)])
def test_counting_stops_at_its_limit_or_at_the_end_of_the_run(monkeypatch, limit, steps):
    """The whole text has 1,000 frequent pairs, and 400 tokens of it have about 40."""
    monkeypatch.setattr(counting, "MOST_TOKENS", limit)
    Path("a.txt").write_text("".join(chr(0x4E00 + n) * 10 for n in range(1_000)), "utf-8")
    options = {"ngrams": 2, "epochs": None, "steps": steps, "batch_size": 4, "window": 20}
    assert 35 <= len(ngrams_of(rnncli.train("a.txt", **SMALL | options))) <= 48


def test_counting_in_parts_gives_the_same_counts(monkeypatch):
    x = np.random.default_rng(0).integers(9, size=3000).astype(np.uint8)
    reset = np.arange(3000) % 50 == 0
    whole = count_ngrams(x, reset, 4, 3, 10_000)
    monkeypatch.setattr(counting, "PLACES_AT_ONCE", 500)
    assert sorted(as_tuples(count_ngrams(x, reset, 4, 3, 10_000))) == sorted(as_tuples(whole))
    x[1000:] = 0  # one pair fills most of the text, so only a sample of it is counted
    assert as_tuples(count_ngrams(x, reset, 4, 3, 3)) == [(0, 0), (0, 0, 0), (0, 0, 0, 0)]


def test_a_long_text_gets_narrow_vectors_that_work_everywhere(monkeypatch):
    monkeypatch.setattr(plan, "LONG_TEXT", 500)
    monkeypatch.setattr(optim, "LARGE_TABLE", 100)
    Path("a.txt").write_text("the king is kind, the kin sing.\n" * 60)
    model = rnncli.train("a.txt", output="model.npz", ngrams=4, hidden=8, epochs=30, threads=1)
    narrow, text = model.data.params["E_ngrams"], "the kind king"
    assert narrow.shape[0] == 24 < model.data.config.embedding and narrow.any()
    padded = np.pad(narrow, [(0, model.data.config.embedding - 24), (0, 0)])
    config, params = (
        replace(model.data.config, ngram_width=0),
        model.data.params | {"E_ngrams": padded},
    )
    expected = rnncli.Model(replace(model.data, config=config, params=params)).score(text).log_prob
    assert rnncli.load().score(text).log_prob == pytest.approx(expected, rel=1e-5)
    assert -model.trace(text + "\n").losses.sum() == pytest.approx(expected, rel=1e-4)
    assert model.score(text, precision="int8").log_prob == pytest.approx(expected, rel=0.05)
    sample = model.sample(random_seed=0, length=40)
    monkeypatch.setenv("RNNCLI_BACKEND", "numpy")
    assert model.sample(random_seed=0, length=40) == sample
