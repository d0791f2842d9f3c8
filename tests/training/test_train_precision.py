"""`train --precision`: what a run chooses, records, and keeps when it is resumed."""

import shutil
from pathlib import Path
from unittest import mock

import pytest
from project import SAMPLES
from toys import records

import rnncli
from rnncli.errors import Interrupted
from rnncli.store import npz
from rnncli.training import checkpoint
from rnncli.training.events import Start

SMALL = {"hidden": 8, "steps": 6, "threads": 1, "dropout": 0.2, "batch_size": 4}
TRAIN = "train", "text.txt", "--hidden", 8, "--steps", 2
RESUME = "train", "text.txt", "--resume"


@pytest.fixture(autouse=True)
def _text():
    shutil.copy(SAMPLES / "places.txt", "text.txt")


@pytest.fixture
def machine_has(monkeypatch):
    def pretend(instructions):
        target = "rnncli.training.setup.bfloat16_instructions"
        monkeypatch.setattr(target, lambda cell: instructions)

    return pretend


def stop_midway(**options):
    answers = iter([False] * 3)
    with pytest.raises(Interrupted):
        rnncli.train(
            "text.txt", output="model.npz", stop=lambda: next(answers, True), **SMALL | options
        )


def weights(model):
    return {name: W.tobytes() for name, W in model.data.params.items()}


def precision_of(result):
    """The one that both `start` and the saved model name."""
    (start,) = (record for record in records(result) if record["event"] == "start")
    assert start["precision"] == rnncli.load().data.training["precision"]
    return start["precision"]


@pytest.mark.parametrize(
    ("instructions", "flag", "expected"),
    [
        ("amx", None, "bfloat16"),
        ("amx", "auto", "bfloat16"),
        ("amx", "float32", "float32"),
        ("AMD bf16", "auto", "bfloat16"),
        ("Intel bf16", "auto", "float32"),
        ("Intel bf16", "bfloat16", "bfloat16"),
        (None, "auto", "float32"),
        (None, "bfloat16", "bfloat16"),
    ],
)
def test_the_choice_goes_by_the_flag_and_the_processor(
    cli, machine_has, instructions, flag, expected
):
    machine_has(instructions)
    result = cli(*TRAIN, "--json", *(["--precision", flag] if flag else []))
    assert precision_of(result) == expected
    is_emulated = expected == "bfloat16" and not instructions
    assert ("has to be emulated" in result.out + result.err) == is_emulated


@pytest.mark.parametrize("backend", ["", "numpy"])
def test_the_precision_changes_the_weights(monkeypatch, backend):
    monkeypatch.setenv("RNNCLI_BACKEND", backend)
    one, other = (rnncli.train("text.txt", precision=p, **SMALL) for p in ("float32", "bfloat16"))
    assert weights(one) != weights(other)


def test_the_plan_does_not_depend_on_the_precision():
    def start_in(precision):
        seen = {}
        with pytest.raises(Interrupted):
            rnncli.train(
                "text.txt",
                precision=precision,
                on_event=lambda event: seen.update({type(event): event}),
                stop=lambda: Start in seen,
            )
        return seen[Start]

    one, other = start_in("float32"), start_in("bfloat16")
    assert (one.plan, one.model.config) == (other.plan, other.model.config)


@pytest.mark.parametrize("instructions", ["AMD bf16", None])
@pytest.mark.parametrize("flag", [None, "auto", "bfloat16"])
def test_a_resumed_run_is_exact_to_the_bit(machine_has, instructions, flag):
    machine_has(instructions)
    stop_midway(precision="bfloat16")
    resumed = rnncli.train("text.txt", output="model.npz", resume=True, precision=flag)
    assert weights(resumed) == weights(rnncli.train("text.txt", precision="bfloat16", **SMALL))


@pytest.mark.parametrize("flag", ["auto", "bfloat16"])
@pytest.mark.parametrize("repeated", [False, True])
def test_a_machine_without_it_resumes_in_float32(cli, machine_has, flag, repeated):
    machine_has("amx")
    stop_midway(precision=flag)
    machine_has(None)
    result = cli(*RESUME, "--json", *["--precision", flag] * repeated)
    assert precision_of(result) == "float32"
    assert "goes on in float32" in result.out + result.err


def test_an_older_checkpoint_stays_in_float32(cli, machine_has):
    machine_has("amx")
    stop_midway(precision="float32")
    run = checkpoint.load(Path("model.resume.npz"))
    del run.options["precision"], run.model.training["precision"]
    with mock.patch.object(npz, "FORMAT", 2):
        checkpoint.save(run, Path("model.resume.npz"))
    assert precision_of(cli(*RESUME, "--json")) == "float32"
    assert weights(rnncli.load()) == weights(rnncli.train("text.txt", precision="float32", **SMALL))


@pytest.mark.parametrize(
    ("first", "then"), [("float32", "bfloat16"), ("bfloat16", "float32"), ("auto", "float32")]
)
def test_another_precision_is_refused_on_resuming(cli, machine_has, first, then):
    machine_has("amx")
    stop_midway(precision=first)
    result = cli(*RESUME, "--precision", then)
    assert result.code != 0
    assert "--precision" in result.err
    assert not Path("model.npz").exists()
