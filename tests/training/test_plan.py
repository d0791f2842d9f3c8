"""The rule that sizes a run, and what a run does with its plan."""

import math
import time
from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import count, pairwise
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from project import SAMPLES

import rnncli
from rnncli.text.batches import TrainingData
from rnncli.text.corpus import Corpus
from rnncli.train_options import TrainOptions
from rnncli.training import plan as planning
from rnncli.training import trainer
from rnncli.training.events import Done, Step, Validation
from rnncli.training.plan import lr_schedule, make_plan

SIZES = [300, 10_000, 100_000, 1_000_000, 30_000_000, 1_000_000_000]


def planned(D, V, old=None, **options):
    valid = SimpleNamespace(y=np.zeros(min(D // 20, 20_000))) if D > 2_000 else None
    corpus = SimpleNamespace(tokens=D, counts=np.ones(V), valid=valid, lines=False)
    corpus.batch_shape = partial(Corpus.batch_shape, corpus)
    return make_plan(TrainOptions.of(options), TrainingData(corpus, range(V)), old, 2, 1)


def multiplications(config, plan):
    """Counted from the arrays: a token uses each weight once forward and twice backward."""
    tables = [*config.tables, "E_ngrams"]
    matrices = [shape for name, shape in config.shapes.items() if name not in tables]
    per_token = sum(math.prod(shape) for shape in matrices if shape[0] != config.outputs)
    per_token += config.hidden * min(config.outputs, 3 * plan.samples or config.outputs)
    return 3 * per_token * plan.steps * plan.batch_size * plan.window


def events_of(path, **options):
    events = []
    model = rnncli.train(path, on_event=events.append, threads=1, **options)
    return model, {
        kind: [e for e in events if type(e) is kind] for kind in (Step, Validation, Done)
    }


@pytest.mark.parametrize("V", [30, 100, 5_000, 70_000])
def test_more_text_gets_a_larger_network_and_a_bounded_time(monkeypatch, V):
    monkeypatch.setenv("RNNCLI_BACKEND", "numpy")
    plans = {D: planned(D, V) for D in SIZES}
    assert all(a.hidden <= b.hidden for (a, _), (b, _) in pairwise(plans.values()))
    work = [multiplications(*plans[D]) for D in SIZES]
    assert work[1:] == sorted(work[1:])
    seconds = dict(zip(SIZES, np.divide(work, 40e9), strict=True))  # on two ordinary cores
    assert seconds[10_000] < 10
    assert 60 < seconds[1_000_000] < 220
    assert 500 < seconds[1_000_000_000] < 900
    assert plans[1_000_000_000][1].dropout == 0 < plans[10_000][1].dropout


@pytest.mark.parametrize(("V", "H"), [(150_000, 192), (280_000, 96), (1_000_000, 96)])
def test_a_huge_vocabulary_narrows_the_layer_unless_the_length_is_given(V, H):
    config, _ = planned(30_000_000, V)
    assert config.hidden == config.embedding == H
    assert planned(5_000_000, V, epochs=1)[0].hidden == 224


def test_a_large_vocabulary_is_embedded_tied_and_sampled():
    (small, full), (large, sampled) = planned(10**6, 100, ngrams=0), planned(10**6, 10_000)
    assert (small.embedding, small.tied, full.samples) == (0, False, 0)
    assert large.embedding == large.hidden and large.tied and sampled.samples


@pytest.mark.parametrize("V", [30, 400, 5_000, 12_000])
@pytest.mark.parametrize("D", SIZES)
def test_ngrams_keep_a_default_model_small(D, V):
    config, _ = planned(D, V)
    assert 4 * (config.parameters + config.ngrams * config.ngram_count) < (
        45e6 if D < 2e6 else 130e6
    )
    if V <= 5_000:
        assert bool(config.ngrams) == (D >= 100_000)


@pytest.mark.parametrize("options", [{"ngrams": 0}, {"embedding": 0}, {"cell": "jordan"}], ids=str)
def test_a_network_without_ngrams_is_one_hot(options):
    config, plan = planned(10**6, 100, **options)
    assert list(config.shapes) == ["W_ax", "W_aa", "b_a", "W_ya", "b_y"]
    assert plan.ngram_weight_decay == 0


@pytest.mark.parametrize(
    ("tokens", "V", "epochs", "expected"),
    [
        (500_000, 100, 3, 2),
        (500_000, 100, 9, 3),
        (500_000, 100, 60, 4),
        (20_000, 100, 24, 8),
        (500_000, 5_000, 3, 1),
        (500_000, 5_000, 9, 1.5),
        (500_000, 5_000, 60, 4),
        (20_000, 5_000, 24, 4),
    ],
)
def test_an_unused_weight_shrinks_in_the_epochs_that_the_manual_says(tokens, V, epochs, expected):
    _, plan = planned(tokens, V, epochs=epochs)
    steps = 1 / (planning.TYPICAL_LEARNING_RATE * plan.weight_decay)
    assert steps * plan.step_tokens / tokens == pytest.approx(expected, rel=0.05)


def test_a_large_vocabulary_trades_dropout_for_weight_decay_unless_it_is_fine_tuned():
    config, new = planned(500_000, 5_000, epochs=6)
    _, tuned = planned(500_000, 5_000, old=config, epochs=6)
    assert new.weight_decay == pytest.approx(2 * tuned.weight_decay, abs=0.015)
    assert new.dropout == pytest.approx(tuned.dropout - 0.07, abs=0.011)


@pytest.mark.parametrize(
    ("epochs", "lines", "times"), [(2, False, 2), (4, False, 4), (9, False, 6), (9, True, 3)]
)
def test_an_unused_ngram_shrinks_as_the_manual_says(epochs, lines, times):
    _, plan = planned(500_000, 100, epochs=epochs, lines=lines)
    steps_in_an_epoch = plan.steps / epochs
    shrinks = planning.TYPICAL_LEARNING_RATE * plan.ngram_weight_decay * steps_in_an_epoch
    assert shrinks == pytest.approx(times, rel=0.05)


@pytest.mark.parametrize("V", [100, 5_000])
def test_a_step_up_in_width_never_takes_a_run_past_its_time(monkeypatch, V):
    monkeypatch.setenv("RNNCLI_BACKEND", "numpy")
    for D in range(200_000, 1_000_001, 50_000):
        config, plan = planned(D, V)
        cost = planning.token_cost(config, min(V, 3 * plan.samples or V))
        seconds = (plan.steps - 1) * plan.step_tokens * cost / (0.8 * planning.SPEED)
        assert seconds <= 180 * (D / 1e6) ** 0.75


def test_a_long_stream_has_a_longer_window_unless_the_batch_is_given():
    options = [{}, {"batch_size": 64}, {"window": 32}]
    plans = [planned(10**6, 100, **given)[1] for given in options]
    assert [(plan.batch_size, plan.window) for plan in plans] == [(32, 64), (64, 32), (64, 32)]


@pytest.mark.parametrize(
    ("flag", "short", "long"), [("epochs", 1, 10), ("steps", 300, 9000), ("minutes", 1, 30)]
)
def test_the_length_sizes_the_network(monkeypatch, flag, short, long):
    monkeypatch.setattr(planning, "_measured_speed", lambda cores: 50e9)
    (small, _), (large, _) = (planned(10**7, 100, **{flag: value}) for value in (short, long))
    assert small.hidden < large.hidden


def test_the_schedule_warms_up_holds_and_falls():
    steps = [0, 9, 19, 300, 650, 1000]
    assert [lr_schedule(step, step / 1000) for step in steps] == pytest.approx(
        [0.05, 0.5, 1, 1, 0.5, 0]
    )


def test_minutes_finishes_its_schedule_on_time_by_a_false_clock(monkeypatch):
    monkeypatch.setattr(time, "monotonic", count(step=0.5).__next__)
    _, events = events_of(SAMPLES / "places.txt", minutes=2, hidden=8)
    assert events[Done][0].seconds == pytest.approx(120, rel=0.1)
    assert events[Validation][-1].progress == 1


def test_the_weights_that_validate_best_are_saved():
    Path("valid.txt").write_text("zq" * 40)  # the more it learns, the worse this scores
    model, events = events_of(SAMPLES / "places.txt", valid="valid.txt", steps=60, hidden=16)
    losses = [event.valid_loss for event in events[Validation]]
    assert events[Done][0].valid_loss == min(losses) < losses[-1]
    assert model.evaluate("valid.txt", cache=False).loss == pytest.approx(min(losses), rel=1e-5)


def test_a_labeller_is_saved_with_the_loss_that_it_reports():
    rows = (SAMPLES / "topics.tsv").read_text("utf-8").splitlines(keepends=True)
    Path("train.tsv").write_text("".join(rows[:150]), "utf-8")
    Path("valid.tsv").write_text("".join(rows[150:]), "utf-8")
    options = {"task": "classify", "level": "word", "hidden": 8, "steps": 200, "lr": 0.01}
    model, events = events_of("train.tsv", valid="valid.tsv", **options)
    reported = events[Done][0].valid_loss
    assert model.evaluate("valid.tsv").loss == pytest.approx(reported, rel=1e-4)
    for scale in 0.7, 1.4:  # neither a meeker nor a bolder softmax does better
        scaled = {name: scale * model.data.params[name] for name in ("W_ya", "b_y")}
        other = rnncli.Model(replace(model.data, params=model.data.params | scaled))
        assert other.evaluate("valid.tsv").loss > reported


def test_the_state_carries_from_one_window_to_the_next():
    """With a window of one token, only the carried state can tell the first a from the second."""
    Path("a.txt").write_text("aab" * 1000)
    _, events = events_of("a.txt", window=1, steps=400, hidden=8, dropout=0, weight_decay=0)
    assert np.median([event.loss for event in events[Step][-50:]]) < 0.1  # without it, 0.46


@pytest.mark.parametrize(
    ("sample", "options"), [("corpus.txt", {}), ("english.txt", {"valid_fraction": 0})]
)
def test_a_paragraph_is_learnt_by_heart(sample, options):
    paragraph = (SAMPLES / sample).read_text("utf-8").replace("\n", "")[100:400].strip()
    Path("paragraph.txt").write_text(paragraph, "utf-8")
    model = rnncli.train("paragraph.txt", **options)
    assert (
        model.sample(paragraph[:5], temperature=0, length=len(paragraph) - 5, raw=True) == paragraph
    )


def test_each_step_draws_new_dropout(monkeypatch):
    drawn, draw = [], trainer.with_dropout
    monkeypatch.setattr(
        trainer, "with_dropout", lambda *given: drawn.append(draw(*given)) or drawn[-1]
    )
    events_of(SAMPLES / "places.txt", steps=5, hidden=8, dropout=0.3)
    assert len({batch.dropout["layer1"].noise.tobytes() for batch in drawn}) == 5


def test_a_small_dropout_reaches_the_layers_and_the_recurrent_weights(monkeypatch):
    drawn, draw = [], trainer.with_dropout
    monkeypatch.setattr(
        trainer, "with_dropout", lambda *given: drawn.append(draw(*given)) or drawn[-1]
    )
    events_of(SAMPLES / "places.txt", steps=20, hidden=128, batch_size=16, dropout=0.001)

    def share(dropouts):
        return np.mean([dropout(np.ones(dropout.noise.shape)) == 0 for dropout in dropouts])

    assert share(b.dropout["layer1"] for b in drawn) == pytest.approx(0.001, rel=0.2)
    assert share(b.weight_dropout["W_aa"] for b in drawn) == pytest.approx(0.0006, rel=0.2)


def test_a_step_moves_the_weights_by_the_clipped_gradient():
    """The first step takes a twentieth of the rate, and W_ya starts at 0."""
    options = {"steps": 1, "hidden": 8, "optimizer": "sgd", "lr": 20}
    norms = [
        np.linalg.norm(
            events_of(SAMPLES / "places.txt", clip=clip, **options)[0].data.params["W_ya"]
        )
        for clip in (0.001, 0.002)
    ]
    assert 0 < norms[0] <= 0.001
    assert norms[1] == pytest.approx(2 * norms[0], rel=1e-4)


def test_a_default_run_predicts_new_text_better_than_a_trigram_model():
    text = (SAMPLES / "english.txt").read_text("utf-8")
    cut = text.index("\n", len(text) * 9 // 10) + 1
    train, test = text[:cut], "\n\n" + text[cut:].strip() + "\n"
    Path("train.txt").write_text(train, "utf-8")
    Path("test.txt").write_text(test[2:], "utf-8")
    counts = Counter(train[t : t + n] for n in range(4) for t in range(len(train) - n))

    def probability(context, token):  # each order falls back on the one below it
        lower = probability(context[1:], token) if context else 1 / len(set(text))
        return (counts[context + token] + 4 * lower) / (counts[context] + 4)

    trigram = np.mean(
        [-math.log(probability(test[t - 2 : t], test[t])) for t in range(2, len(test))]
    )
    loss = rnncli.train("train.txt").evaluate("test.txt").loss
    assert loss < trigram - 0.25
