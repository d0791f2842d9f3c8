"""`rnncli train`: its inputs, events, flags and exit codes."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from project import COMMAND, SAMPLES
from toys import data_of

import rnncli
from rnncli import limits
from rnncli.cli import shell
from rnncli.options import flag
from rnncli.train_options import TrainOptions

FLAGS = ["--hidden", 8, "--steps", 6, "--threads", 1]
PLACES = SAMPLES / "places.txt"
NUMBERS = [name for name, spec in TrainOptions.declared().items() if spec.kind in (int, float)]


def events(result):
    assert result.code == 0, result.err
    return [json.loads(line) for line in result.out.splitlines()]


def weights(path="model.npz"):
    return {name: W.tobytes() for name, W in rnncli.load(path).data.params.items()}


def test_json_events(cli):
    shape = "--batch-size", 4, "--window", 10, "--embedding", 0, "--cell", "elman"
    start, *middle, done = events(cli("train", PLACES, "--json", *FLAGS, *shape))
    V = len(set(PLACES.read_text("utf-8"))) + 1
    assert (start["event"], start["vocabulary"]) == ("start", V)
    assert [e["step"] for e in middle if e["event"] == "step"] == [1, 2, 3, 4, 5, 6]
    assert done == {
        "event": "done",
        "model": "model.npz",
        "parameters": 8 * V + 8 * 8 + 8 + V * 8 + V,
        "steps": 6,
        "tokens": 6 * 4 * 10,
        "seconds": done["seconds"],
        "tokens_per_second": pytest.approx(240 / done["seconds"]),
        **dict.fromkeys(["valid_accuracy", "valid_f1", "valid_examples", "cached_valid_loss"]),
        "valid_loss": min(e["valid_loss"] for e in middle if e["event"] == "validation"),
    }
    assert os.listdir() == ["model.npz"]


def test_progress_goes_to_stderr_unless_quiet(cli):
    result = cli("train", PLACES, *FLAGS, "-o", "my model.npz")
    assert result.out == "" and "\x1b" not in result.err
    assert "--lines" in result.err and shell.join(["-m", "my model.npz"]) in result.err
    assert vars(cli("train", PLACES, *FLAGS, "-q")) == {"code": 0, "out": "", "err": ""}


def test_a_pipe_a_file_and_its_halves_give_the_same_weights(cli):
    lines = PLACES.read_bytes().splitlines(keepends=True)
    Path("a.txt").write_bytes(b"".join(lines[:99]).rstrip())
    cli("train", PLACES, *FLAGS)
    cli("train", "-", *FLAGS, "-o", "piped.npz", stdin=b"".join(lines))
    cli("train", "a.txt", "-", *FLAGS, "-o", "halves.npz", stdin=b"".join(lines[99:]))
    cli("train", PLACES, *FLAGS, "-o", "other.npz", "--random-seed", 1)
    assert weights() == weights("piped.npz") == weights("halves.npz") != weights("other.npz")


@pytest.mark.parametrize("text", ["hello", "a", "春夏秋冬"])
@pytest.mark.parametrize("flags", [[], ["--lines"], ["--level", "word"], ["--valid-fraction", 0.9]])
def test_the_least_corpus_trains(cli, text, flags):
    result = cli("train", "-", "--json", *FLAGS, *flags, stdin=text)
    assert events(result)[-1]["valid_loss"] is None
    assert "none is held out" in result.err


def test_the_held_out_part_is_not_trained_on(cli):
    start = events(cli("train", PLACES, "--json", *FLAGS, "--valid-fraction", 0.2))[0]
    total = len(PLACES.read_text("utf-8"))
    assert start["train_tokens"] + start["valid_tokens"] == total
    assert start["valid_tokens"] == pytest.approx(0.2 * total, rel=0.1)
    start, *_, done = events(cli("train", PLACES, "--json", *FLAGS, "--valid-fraction", 0))
    assert (start["train_tokens"], done["valid_loss"]) == (total, None)


@pytest.mark.parametrize("lines", [False, True])
def test_the_held_out_part_comes_from_all_over_the_text(lines):
    Path("a.txt").write_text("".join(f"{letter * 9}{n}\n" for letter in "abcd" for n in range(200)))
    options = TrainOptions.of({"lines": lines, "valid_fraction": 0.2})
    held = data_of("a.txt", options).dataset.valid.y
    counts = np.bincount(held[held > 1])[2:6]  # the letters are the commonest tokens
    assert counts == pytest.approx([0.2 * 9 * 200] * 4, rel=0.4)


@pytest.mark.parametrize("flags", [[], ["--lines"]])
def test_the_saved_weights_are_those_that_validated_best(cli, flags):
    Path("valid.txt").write_text("bbbb\nbbbbbb韓\n", "utf-8")
    options = "--valid", "valid.txt", "--json", "--hidden", 8, "--steps", 40, "--lr", 0.05
    *rest, done = events(cli("train", "-", *options, *flags, stdin="abababab\n" * 30))
    losses = [e["valid_loss"] for e in rest if e["event"] == "validation"]
    assert done["valid_loss"] == min(losses) < losses[-1]
    assert rnncli.load().evaluate("valid.txt").loss == pytest.approx(min(losses), rel=1e-5)
    assert "韓" not in rnncli.load().data.vocabulary.tokens


def test_a_vocabulary_file_fixes_the_tokens(cli):
    cli("build-vocab", "--level", "word", stdin="red fox")
    assert cli("train", "-", "--vocab", "vocab.npz", *FLAGS, stdin="red hen").code == 0
    assert rnncli.load().data.vocabulary.tokens == ["<UNK>", "\n", "fox", "red"]
    result = cli("train", PLACES, "--vocab", "vocab.npz", "--level", "char")
    assert result.code == 2 and "--level char conflicts with --vocab" in result.err


@pytest.mark.parametrize("name", NUMBERS)
def test_a_number_must_be_finite_and_in_range(cli, name):
    for value in "nan", "inf", "-1":
        result = cli("train", "never-read.txt", flag(name), value)
        assert result.code == 2 and flag(name) in result.err


@pytest.mark.parametrize(
    "flags",
    [
        "--hidden 1000000",
        "--hidden 1000000 --cell jordan",
        "--hidden 9000",
        "--layers 100 --hidden 2000",
        "--embedding 1000000000",
        "--batch-size 1000000000",
        "--window 100000 --batch-size 100",
        "--epochs 1e30",
        "--epochs 1 --steps 1",
        "--valid a --valid-fraction 0.1",
        "--valid-fraction 1",
        "--vocab a --min-count 2",
        "--pretokenized --level char",
        "--layers 2 --cell jordan",
        "--softmax sampled --cell jordan",
        "--cell jordan --task tag",
        "--window 5 --task tag",
        "--label-names a,b",
        "--bidirectional",
        "--cell transformer",
        "--no-such-flag",
    ],
)
def test_a_bad_flag_is_refused_before_any_reading(cli, flags):
    result = cli("train", "never-read.txt", *flags.split())
    assert (result.code, result.out, os.listdir()) == (2, "", [])
    assert flags.split()[0] in result.err


def test_a_network_that_its_vocabulary_makes_too_big(cli, monkeypatch):
    """Two tokens would need 370 parameters, so only the vocabulary can be past this limit."""
    monkeypatch.setattr(limits, "PARAMETERS", 1000)
    result = cli("train", PLACES, *FLAGS, "--embedding", 0)
    assert result.code == 1 and "--hidden" in result.err and not os.listdir()


@pytest.mark.parametrize(
    "flags",
    [
        "--lr 1e38 --steps 5",
        "--lr 1e38 --steps 1",
        "--lr 1e300 --steps 5 --optimizer sgd",
        "--lr 1e38 --steps 5 --threads 2 --hidden 64 --batch-size 64 --window 4",
    ],
)
def test_divergence_names_the_rate_and_spares_the_last_model(cli, flags):
    cli("train", PLACES, *FLAGS)
    before = Path("model.npz").read_bytes()
    result = cli("train", PLACES, "-q", "--embedding", 8, "--force", *flags.split())
    assert (result.code, result.err.count("\n")) == (1, 1)
    assert "diverged" in result.err and "--lr" in result.err
    assert os.listdir() == ["model.npz"] and Path("model.npz").read_bytes() == before


def test_a_closed_pipe_ends_the_run_silently_and_keeps_it():
    reader, writer = os.pipe()
    os.close(reader)
    command = [*COMMAND, "train", PLACES, "--json", "-q", *map(str, FLAGS)]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, timeout=300)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")
    assert "W_aa" in np.load("model.resume.npz")
