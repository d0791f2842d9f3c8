"""Classifiers that give a text any number of labels."""

import csv
import json
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from equations import finite_differences, loss_of, random_batch, random_network
from pytest import approx
from toys import records, records_in

import rnncli
from rnncli.errors import Interrupted, RnncliError
from rnncli.training.events import Step

COLOURS = ["blue", "green", "red"]
QUICK = {"level": "word", "hidden": 16, "threads": 1, "precision": "float32"}


def examples(count, seed=0):
    """Texts whose labels are the colours that they name."""
    rng = random.Random(seed)
    labels = [[name for name in COLOURS if rng.random() < 0.4] for _ in range(count)]
    words = [
        [*names, *rng.choices(["the", "a", "cat", "dog", "sat", "ran", "on", "by"], k=3)]
        for names in labels
    ]
    return [" ".join(rng.sample(line, len(line))) for line in words], labels


def write(path, count, seed=0):
    pairs = zip(*examples(count, seed), strict=True)
    Path(path).write_text("".join(json.dumps({"text": t, "labels": k}) + "\n" for t, k in pairs))
    return path


def probabilities(model, texts):
    return np.array([[model.label(text).probabilities[k] for k in COLOURS] for text in texts])


def test_the_loss_is_the_binary_cross_entropy_and_its_gradient_is_its_slope():
    shape = {"outputs": 4, "bidirectional": True, "whole_line": True, "multi_label": True}
    network = random_network(cell="lstm", embedding=2, **shape)
    sets = [(), (0, 3), (1,), (0, 1, 2, 3)]
    batch = replace(random_batch(network.config, True, features=2), label_sets=sets)
    losses, grads, _ = loss_of(network, batch)

    forward = network.forward(batch, network.initial_state(batch.y.shape[1]))
    a = network.readout(batch).forward(forward.a)
    p = 1 / (1 + np.exp(-a @ network.W_ya.T - network.params["b_y"]))
    has_label = [[k in sets[y] for k in range(4)] for y in batch.y[batch.y >= 0]]
    assert losses[batch.y >= 0] == approx(-np.log(np.where(has_label, p, 1 - p)).sum(axis=1))
    assert network.output_layer()(a) == approx(np.log(p))
    for name, grad in {name: grad.copy() for name, grad in grads.items()}.items():
        slope = finite_differences(lambda: loss_of(network, batch)[0].sum(), network.params[name])
        np.testing.assert_allclose(grad, slope, rtol=1e-5, atol=1e-7, err_msg=name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "none\n__label__a __label__b both\n__label__a one\n"),
        ("a.txt", "none\n__label__a,__label__b both\n__label__a __label__a one\n"),
        ("a.tsv", "\tnone\na; b\tboth\na;\tone\n"),
        ("a.csv", 'text,labels\nnone,[]\nboth,"[""a"",""b""]"\none,a\n'),
        ("a.csv", "text,label\nnone,\nboth,\"['a', 'b']\"\none,['a']\n"),
        ("a.csv", 'text,label\nnone,\nboth,"__label__a, __label__b"\none,__label__a\n'),
        (
            "a.jsonl",
            '{"text":"none","labels":null}\n{"text":"both","labels":["a","b"]}\n'
            '{"text":"one","labels":"a"}\n',
        ),
    ],
)
@pytest.mark.parametrize(("encoding", "end"), [("utf-8", "\n"), ("utf-16", "\r\n")])
def test_each_way_to_write_several_labels(name, content, encoding, end):
    Path(name).write_text(content + "\n", encoding, newline=end)
    found = records_in(name, "classify", multi_label=True, label_separator=";", encoding=encoding)
    expected = {"none": [], "both": ["a", "b"], "one": ["a"]}
    assert {record.text: record.labels for record in found} == expected


@pytest.mark.parametrize("cell", ['["a","b"]', "['a', 'b']", "__label__a,__label__b", "[1, 2]"])
def test_without_the_flag_the_message_names_it(cli, cell):
    with open("a.csv", "w", newline="") as file:
        csv.writer(file).writerows([("text", "label"), ("one", "a"), ("both", cell)])
    Path("a.jsonl").write_text(json.dumps({"text": "both", "label": cell}))
    Path("a.txt").write_text("__label__a,__label__b both\n")
    for name in "a.csv", "a.jsonl", "a.txt", write("b.jsonl", 20):
        result = cli("train", name, "--task", "classify")
        assert result.code == 1 and "train with --multi-label" in result.err


def test_a_label_that_only_looks_like_a_list_is_one_label():
    Path("a.tsv").write_text("[spam]\tone\nsalt, pepper\ttwo\n")
    assert [r.labels for r in records_in("a.tsv", "classify")] == [["[spam]"], ["salt, pepper"]]


def test_rows_of_zeros_and_ones_are_refused():
    with pytest.raises(RnncliError, match="names of the labels"):
        rnncli.train(texts=["a", "b"], labels=np.eye(3, dtype=int)[:2], multi_label=True)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--task tag --multi-label", "--multi-label does not go with --task tag"),
        ("--task lm --multi-label", "--multi-label does not go with --task lm"),
        ("--task classify --label-separator ,", "--label-separator needs --multi-label"),
    ],
)
def test_flags_that_do_not_go_together(cli, flags, message):
    result = cli("train", write("a.jsonl", 9), *flags.split())
    assert result.code == 2 and message in result.err


def test_it_learns_and_every_command_knows_the_model(cli):
    texts, labels = examples(300)
    given = {"multi_label": True, "valid_fraction": 0.1, "lr": 0.02} | QUICK
    rnncli.train(texts=texts, labels=map(set, labels), output="model.npz", **given)
    assert json.loads(np.load("model.npz")["meta"].tobytes())["format"] == 4
    assert records(cli("inspect", "--json"))[0]["multi_label"] is True
    assert "micro F1" in cli("inspect").out
    assert "--multi-label" in cli("trace", "red").err
    assert cli("export", "-o", "small.npz").code == 0
    assert cli("train", write("a.jsonl", 60), "--init", "model.npz", "-o", "more.npz").code == 0
    texts, labels = examples(30, seed=1)
    expected = [[name in names for name in COLOURS] for names in labels]
    for path in "model.npz", "small.npz", "more.npz":
        assert (probabilities(rnncli.load(path), texts) > 0.5).tolist() == expected


def test_the_held_out_figures_are_those_of_scikit_learn():
    metrics = pytest.importorskip("sklearn.metrics")
    files = {"files": write("a.jsonl", 200), "valid": write("b.jsonl", 80, seed=1)}
    model = rnncli.train(**files, multi_label=True, steps=60, **QUICK)
    trained_on = examples(200)[0]
    new = [pair for pair in zip(*examples(80, seed=1), strict=True) if pair[0] not in trained_on]
    texts, labels = zip(*new, strict=True)
    true, p = (
        np.array([[k in names for k in COLOURS] for names in labels]),
        probabilities(model, texts),
    )
    record = model.data.training
    assert 0 < record["valid_f1"] < 1
    assert record["valid_f1"] == approx(metrics.f1_score(true, p > 0.5, average="micro"))
    assert record["valid_accuracy"] == approx(metrics.accuracy_score(true, p > 0.5))
    loss = sum(metrics.log_loss(true[:, k], p[:, k]) for k in range(len(COLOURS)))
    assert record["valid_loss"] == approx(loss, rel=1e-4)


def test_a_resumed_run_gives_the_same_model():
    path, events = write("a.jsonl", 80), []
    given = {"multi_label": True, "steps": 12} | QUICK
    whole = rnncli.train(path, **given)
    with pytest.raises(Interrupted):
        rnncli.train(
            path,
            output="model.npz",
            on_event=events.append,
            stop=lambda: sum(isinstance(event, Step) for event in events) > 4,
            **given,
        )
    resumed = rnncli.train(path, output="model.npz", resume=True)
    for name, W in whole.data.params.items():
        assert np.array_equal(W, resumed.data.params[name])
