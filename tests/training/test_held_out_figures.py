"""What `train` says about a labeller at the end, and how it treats a small set."""

import random
from pathlib import Path

import numpy as np
import pytest
from project import ROOT
from pytest import approx
from toys import data_of, records

import rnncli
from rnncli.errors import Interrupted
from rnncli.train_options import TrainOptions
from rnncli.training.events import Reading

QUICK = {"task": "classify", "level": "word", "hidden": 16, "threads": 1}


def noise(count, copies=1):
    """A file whose labels have nothing to do with its texts."""
    rng = random.Random(0)
    lines = [f"{rng.choice('ab')}\tword{n} {rng.randrange(999)}\n" for n in range(count)]
    Path("a.tsv").write_text("".join(lines) * copies)
    return "a.tsv"


@pytest.mark.parametrize(("name", "task"), [("topics.tsv", "classify"), ("entities.tsv", "tag")])
def test_the_figures_are_those_of_eval(cli, name, task):
    gap, path = "\n" * (1 + (task == "tag")), "valid.tsv"
    examples = list(dict.fromkeys((ROOT / "samples" / name).read_text("utf-8").strip().split(gap)))
    Path("a.tsv").write_text(gap.join(examples[::2]), "utf-8")
    Path(path).write_text(gap.join(examples[1::2]), "utf-8")
    flags = "--task", task, "--valid", path, "--hidden", 16, "--steps", 80, "--threads", 1
    done = records(cli("train", "a.tsv", *flags, "--json"))[-1]
    model = rnncli.load("model.npz")
    summary = model.evaluate(path)
    assert 0 < summary.f1 < 1
    expected = {"accuracy": summary.accuracy, "f1": summary.f1, "examples": summary.examples}
    for key, value in expected.items():
        assert done["valid_" + key] == model.data.training["valid_" + key] == approx(value)


@pytest.mark.parametrize(("share", "is_too_few"), [(0.1, True), (0.5, False)])
def test_it_says_when_too_little_is_held_out(cli, share, is_too_few):
    flags = "--task", "classify", "--hidden", 4, "--steps", 2, "--valid-fraction", share
    said = " ".join(cli("train", noise(300), *flags).err.split())
    assert "held-out examples, the accuracy is" in said
    assert ("too few examples to trust" in said) == is_too_few


def test_a_small_set_is_all_learnt_but_does_not_flatter_itself():
    model = rnncli.train(noise(120, copies=2), epochs=12, lr=0.02, **QUICK)
    record = model.data.training
    assert model.evaluate("a.tsv").accuracy > 0.9
    assert (record["corpus_tokens"], record["valid_examples"], record["folds"]) == (480, 240, 5)
    assert record["valid_accuracy"] < 0.65 and record["valid_loss"] > 0.6


@pytest.mark.parametrize(
    ("count", "given", "folds"),
    [(49, {}, 0), (50, {}, 5), (1000, {}, 2), (2000, {}, 0), (99, {"valid_fraction": 0}, 0)],
)
def test_which_sets_are_cross_validated(count, given, folds):
    assert len(data_of(noise(count), TrainOptions.of(QUICK | given)).dataset.folds) == folds


def test_a_run_that_is_stopped_among_its_folds_resumes_to_the_same_model():
    path, events = noise(60), []
    whole = rnncli.train(path, steps=10, **QUICK)

    def stop():
        return any(isinstance(e, Reading) and e.stage == "cross-validating" for e in events)

    with pytest.raises(Interrupted):
        rnncli.train(path, steps=10, output="m.npz", on_event=events.append, stop=stop, **QUICK)
    resumed = rnncli.train(path, output="m.npz", resume=True)
    assert resumed.data.training["valid_loss"] == whole.data.training["valid_loss"]
    for name, W in whole.data.params.items():
        assert np.array_equal(W, resumed.data.params[name])
