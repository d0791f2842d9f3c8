"""The predictor gives the equations' numbers, however its work is shared out."""

import threading

import numpy as np
import pytest
from pytest import approx
from toys import ids_of, losses, toy

from rnncli.inference import predictor
from rnncli.inference.predictor import DETAIL, Predictor
from rnncli.text.batches import pack_texts


@pytest.mark.parametrize("threads", [1, 2, 3, 8])
@pytest.mark.parametrize("lines", [None, True])
def test_any_number_of_threads_gives_the_same_scores(monkeypatch, threads, lines):
    monkeypatch.setattr(predictor, "LOGITS_AT_ONCE", 1)
    monkeypatch.setattr(predictor, "TOKENS_AT_ONCE", 300)
    model, rng = toy(lines=lines), np.random.default_rng(0)
    texts = ["".join(rng.choice(list("abc\n"), n)) + "\n" for n in rng.integers(1, 12, 300)]
    window, places = pack_texts([np.array(ids_of(model, text)) for text in texts], 128)
    assert window.y.shape[1] >= 3 * predictor.LEAST_ROWS
    scores, _ = Predictor(model.data, threads, DETAIL).score(window)
    expected = np.concatenate([losses(model, text) for text in texts])
    assert scores["loss"][places] == approx(expected, abs=1e-4)


def test_scoring_again_starts_no_more_threads():
    model, texts = toy(), [f"{n:b}".replace("0", "a").replace("1", "b") for n in range(600)]
    model.score_all(texts)
    before = set(threading.enumerate())
    model.score_all(texts)
    assert set(threading.enumerate()) == before
