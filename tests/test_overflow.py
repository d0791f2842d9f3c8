"""A model that overflows gives one message, whatever NumPy's error state is."""

import math
from pathlib import Path

import numpy as np
import pytest
from toys import ABC, CLASSES, TAGGED, saved, toy, with_arrays

import rnncli
from rnncli.predictor import Predictor
from rnncli.text.batches import Window
from rnncli.training.trainer import validate

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True, params=["", "numpy"])
def _on_each_back_end(request, monkeypatch):
    monkeypatch.setenv("RNNCLI_BACKEND", request.param)


def overflowing(model):
    """Every unit is 1, so every logit is a sum of several of the largest floats."""
    params = model.data.params
    biases = {name: np.full(W.shape, 100) for name, W in params.items() if name.endswith("b_a")}
    return saved(with_arrays(model, W_ya=np.full(params["W_ya"].shape, 3e38), **biases))


def assert_one_message(cli, command):
    with np.errstate(all="raise"):
        result = cli(*command.split())
        assert set(np.geterr().values()) == {"raise"}
    assert (result.code, result.err.count("\n")) == (1, 1)
    assert "predictions are not finite" in result.err


@pytest.mark.parametrize(
    "command",
    [
        "eval --text abc",
        "eval --text abc --per-line",
        "eval --text abc --per-token",
        "eval --text abc --adapt",
        "sample",
        "sample --temperature 0 -n 3",
        "sample --beam 3",
        "sample --template _a_",
        "sample --next 3",
        "trace abc",
    ],
)
def test_a_language_model(cli, command):
    overflowing(toy())
    assert_one_message(cli, command)


@pytest.mark.parametrize("command", ["label --text so", "eval a.tsv", "trace so"])
@pytest.mark.parametrize(("task", "text"), [("tag", TAGGED), ("classify", CLASSES)], ids=len)
def test_a_tagger_or_a_classifier(cli, command, task, text):
    overflowing(toy(text, task=task))
    Path("a.tsv").write_text(text, "utf-8")
    assert_one_message(cli, command)


@pytest.mark.parametrize(("task", "text"), [("lm", ABC), ("tag", TAGGED)], ids=len)
def test_validation_gives_the_trainer_a_loss_that_is_not_a_number(task, text):
    model = overflowing(toy(text, task=task)).data
    window = Window(np.ones((2, 1), np.int32), np.ones((2, 1), np.int32), np.ones((2, 1), bool))
    with np.errstate(all="raise"):
        loss, _ = validate(Predictor(model), window, (), lambda: False)
    assert math.isnan(loss)


def test_exploding_gradients_are_refused():
    zeros = {"W_ax": np.zeros((6, 5)), "b_a": np.zeros(6)}
    with pytest.raises(rnncli.RnncliError, match="gradients explode"):
        with_arrays(toy(), W_aa=1e10 * np.eye(6), **zeros).trace("abc" * 20)


def test_underflow_is_no_error_even_if_the_host_raises_on_it():
    model = with_arrays(toy(), b_y=[0, 0, 2000, 0, 0])
    Path("a.txt").write_text(ABC * 9)
    with np.errstate(all="raise"):
        for _ in model.stream("a", length=5):
            assert set(np.geterr().values()) == {"raise"}
        assert model.samples(beam=2, length=3) and model.sample(template="_b")
        assert model.next_tokens("a") and model.score_tokens("abc")
        assert model.evaluate("a.txt", adapt=True) and model.trace("abc").y_hat.any()
