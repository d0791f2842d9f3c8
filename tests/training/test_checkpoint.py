"""A run that is stopped and resumed ends with the weights of one that never was."""

import itertools
import os
import shutil
import time
from pathlib import Path

import pytest
from project import SAMPLES

import rnncli
from rnncli.errors import Interrupted
from rnncli.training import checkpoint
from rnncli.training.events import Done, Start, Step, Validation

SMALL = {"hidden": 8, "steps": 12, "threads": 1, "dropout": 0.2, "batch_size": 4}
RESUME = "train", "text.txt", "--resume"


def stopped(file, asked, **options):
    """Train until the run has asked that many times whether to stop."""
    answers = iter([False] * asked)
    with pytest.raises(Interrupted):
        rnncli.train(file, output="model.npz", stop=lambda: next(answers, True), **options)


def outcome(model):
    history = [(point.step, point.loss, point.valid_loss) for point in model.data.history]
    return {name: W.tobytes() for name, W in model.data.params.items()}, history


@pytest.fixture
def unfinished():
    shutil.copy(SAMPLES / "places.txt", "text.txt")
    stopped("text.txt", 5, **SMALL, cell="lstm")


@pytest.mark.parametrize(
    ("sample", "options"),
    [
        ("places.txt", {"cell": "gru", "layers": 2, "initial_state": "random"}),
        ("places.txt", {"lines": True, "optimizer": "sgd", "random_seed": 2**100}),
        ("places.txt", {"cell": "jordan", "valid_fraction": 0}),
        ("places.txt", {"level": "word", "softmax": "sampled", "embedding": 8}),
        ("places.txt", {"ngrams": 4}),
        ("places.txt", {"ngrams": 3, "lines": True, "softmax": "sampled", "optimizer": "sgd"}),
        ("places.txt", {"level": "subword", "max_size": 400}),
        ("entities.tsv", {"task": "tag"}),
        ("topics.tsv", {"task": "classify", "level": "word", "bidirectional": False}),
    ],
)
def test_resuming_again_and_again_changes_nothing(sample, options):
    if options.get("level") == "subword":
        pytest.importorskip("sentencepiece")
    file, options = SAMPLES / sample, SMALL | options
    stopped(file, 0, **options)
    stopped(file, 5, **options, resume=True)
    stopped(file, 6, resume=True)
    assert os.listdir() == ["model.resume.npz"]
    rnncli.train(file, output="model.npz", resume=True, **options)
    assert outcome(rnncli.load()) == outcome(rnncli.train(file, **options))
    assert os.listdir() == ["model.npz"]


def test_a_stop_is_safe_wherever_it_falls():
    """Between steps, inside a validation, and after the last step."""
    Path("a.txt").write_text("to be or not to be\n" * 9)
    Path("b.txt").write_text("not to be or to be\n" * 9)
    options, asked = SMALL | {"steps": 3, "valid": "b.txt"}, []
    whole = outcome(rnncli.train("a.txt", stop=lambda: asked.append(1), **options))
    for moment in range(len(asked)):
        stopped("a.txt", moment, **options)
        assert outcome(rnncli.train("a.txt", output="model.npz", resume=True)) == whole


def test_fine_tuning_resumes_without_the_first_model():
    Path("old.txt").write_text("abc")
    rnncli.train("old.txt", output="old.npz", **SMALL)
    file, options = SAMPLES / "places.txt", SMALL | {"init": "old.npz"}
    whole = outcome(rnncli.train(file, **options))
    stopped(file, 5, **options)
    os.remove("old.npz")
    assert outcome(rnncli.train(file, output="model.npz", resume=True, **options)) == whole


def test_a_timed_run_uses_only_its_remaining_time(monkeypatch):
    """The false clock moves on by a second each time that it is read."""
    monkeypatch.setattr(time, "monotonic", itertools.count().__next__)
    file, options = SAMPLES / "places.txt", SMALL | {"steps": None, "minutes": 60}
    stopped(file, 5, **options)
    run = checkpoint.load(Path("model.resume.npz"))
    run.seconds = 3570
    checkpoint.save(run, Path("model.resume.npz"))
    events = []
    rnncli.train(file, output="model.npz", resume=True, on_event=events.append, **options)
    assert next(event.step for event in events if isinstance(event, Start)) == run.step > 0
    assert any(isinstance(event, Validation) for event in events)
    assert isinstance(events[-1], Done) and 3590 <= events[-1].seconds <= 3610
    assert 0 < events[-1].steps - run.step <= 30


def test_checkpoints_are_models_and_the_output_waits_for_the_end(monkeypatch):
    monkeypatch.setattr(checkpoint, "CHECKPOINT_SECONDS", -1)
    saved = []

    def look(event):
        if isinstance(event, Step):
            assert not os.path.exists("model.npz")
            assert rnncli.load("model.resume.npz").sample(length=1)
            saved.append(checkpoint.load(Path("model.resume.npz")).step)

    rnncli.train(SAMPLES / "places.txt", output="model.npz", on_event=look, **SMALL)
    assert saved == list(range(12))


def test_a_command_that_finds_only_the_checkpoint_names_it(cli, unfinished):
    result = cli("sample")
    assert result.code == 1 and "model.resume.npz" in result.err


def test_an_unfinished_run_is_discarded_only_by_force(cli, unfinished):
    before = Path("model.resume.npz").read_bytes()
    result = cli("train", "text.txt", "--steps", 1, "--hidden", 4)
    assert result.code == 1 and "--resume" in result.err and "--force" in result.err
    assert Path("model.resume.npz").read_bytes() == before
    assert cli("train", "text.txt", "--steps", 1, "--hidden", 4, "--force").code == 0
    result = cli(*RESUME)
    assert result.code == 1 and "nothing to resume" in result.err


def test_a_flag_that_conflicts_is_refused_by_name(cli, unfinished):
    before = Path("model.resume.npz").read_bytes()
    conflicts = "--hidden 9,--steps 13,--minutes 1,--lr 0.77,--threads 2,--lines,--level word"
    for flags in (conflicts + ",--random-seed 5,--valid-fraction 0.3,--task tag").split(","):
        result = cli(*RESUME, *flags.split())
        assert result.code == 2 and flags in result.err
    assert Path("model.resume.npz").read_bytes() == before
    assert cli(*RESUME, "--cell", "lstm", "--level", "char", "--random-seed", 0).code == 0


def test_other_text_of_the_same_size_is_refused(cli, unfinished):
    text = Path("text.txt").read_bytes()
    Path("text.txt").write_bytes(text.replace(b"an", b"na", 1))
    result = cli(*RESUME)
    assert result.code == 1 and "corpus has changed" in result.err and "text.txt" in result.err
    assert cli("train", "-", "--resume", stdin=text.replace(b"\n", b"\r\n")).code == 0


def test_another_vocabulary_or_validation_file_is_refused(cli):
    for name in "text.txt", "valid.txt":
        Path(name).write_text("abc")
    cli("build-vocab", "text.txt")
    stopped("text.txt", 3, **SMALL, vocab="vocab.npz", valid="valid.txt")
    Path("valid.txt").write_text("abd")
    cli("build-vocab", "valid.txt")
    for flag, name in ("--vocab", "vocab.npz"), ("--valid", "valid.txt"):
        result = cli(*RESUME, flag, name)
        assert result.code == 1 and f"{flag} {name}" in result.err


def test_a_callback_may_be_none_but_nothing_else_that_is_no_function():
    assert rnncli.train(SAMPLES / "places.txt", on_event=None, stop=None, **SMALL).sample(length=1)
    assert rnncli.build_vocab(SAMPLES / "places.txt", on_event=None).tokens
    for mistake in {"on_event": "print"}, {"stop": True}, {"output": 3}:
        with pytest.raises(rnncli.RnncliError, match=r"a function|a path"):
            rnncli.train(SAMPLES / "places.txt", **SMALL, **mistake)
