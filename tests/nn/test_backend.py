"""Choosing a back end, and what must be the same on both."""

import json
import shutil

import numpy as np
import pytest
from project import ROOT, SAMPLES
from toys import records

import rnncli
from rnncli.errors import Interrupted
from rnncli.nn import backend
from rnncli.nn.kernel import library
from rnncli.training.events import Start

PLACES = SAMPLES / "places.txt"
TRAIN = "train", PLACES, "--hidden", 8, "--steps", 3, "--force", "--json"
needs_kernel = pytest.mark.skipif(not backend.installed_kernel(), reason="needs the kernel")


@pytest.fixture
def use(monkeypatch):
    monkeypatch.delenv("RNNCLI_BACKEND", raising=False)
    return lambda name: monkeypatch.setenv("RNNCLI_BACKEND", name)


def start_of(file, **options):
    """The event that opens a run, which is stopped right there."""
    events = []
    with pytest.raises(Interrupted):
        rnncli.train(
            file,
            on_event=events.append,
            stop=lambda: any(isinstance(event, Start) for event in events),
            **options,
        )
    return events[-1]


@needs_kernel
def test_train_names_its_back_end(cli, use, monkeypatch):
    monkeypatch.setattr("rnncli.training.setup.FASTER", ())
    for flags, name, words in ([], "c", "C kernel"), (["--cell", "jordan"], "numpy", "NumPy"):
        result = cli(*TRAIN, *flags)
        assert records(result)[0]["backend"] == name and f"on {words}" in result.err.replace(
            "the ", ""
        )
    use("numpy")
    result = cli(*TRAIN)
    assert records(result)[0]["backend"] == "numpy" and "GCC" not in result.err


def test_without_the_kernel_one_line_says_how_to_get_it(cli, use, monkeypatch):
    monkeypatch.setattr(backend, "installed_kernel", lambda: None)
    result = cli(*TRAIN)
    assert records(result)[0]["backend"] == "numpy" and result.err.count(backend.COMPILER) == 1
    assert "GCC" not in cli(*TRAIN, "--cell", "jordan").err
    use("c")
    result = cli(*TRAIN)
    assert result.code == 1 and backend.COMPILER in result.err


@needs_kernel
def test_a_kernel_that_lacks_a_function_gives_numpy_and_says_to_reinstall(cli, use, monkeypatch):
    monkeypatch.setitem(library.SIGNATURES, "newer_than_the_build", (None, ""))
    monkeypatch.setattr(backend, "installed_kernel", backend.installed_kernel.__wrapped__)
    result = cli(*TRAIN)
    assert records(result)[0]["backend"] == "numpy"
    assert " ".join(result.err.split()).count("install rnncli again") == 1
    assert cli("sample", "--length", 5).code == 0
    use("c")
    result = cli(*TRAIN)
    assert result.code == 1 and "install rnncli again" in " ".join(result.err.split())


def test_an_unknown_back_end_is_a_usage_error(cli, use):
    use("cuda")
    result = cli(*TRAIN)
    assert result.code == 2 and "RNNCLI_BACKEND" in result.err


@needs_kernel
def test_only_a_length_that_is_not_given_depends_on_the_back_end(use):
    lengths, starts = [{"epochs": 2}, {"steps": 50}, {}], {}
    for name in "c", "numpy":
        use(name)
        starts[name] = [start_of(SAMPLES / "english.txt", **length) for length in lengths]
    *given, default = zip(starts["c"], starts["numpy"], strict=True)
    assert all((a.plan, a.model.config) == (b.plan, b.model.config) for a, b in given)
    assert default[0].plan.steps > default[1].plan.steps


@needs_kernel
@pytest.mark.parametrize(("first", "second"), [("c", "numpy"), ("numpy", "c"), ("numpy", "numpy")])
@pytest.mark.parametrize(
    ("sample", "options"),
    [
        ("places.txt", {"layers": 2}),
        ("places.txt", {"cell": "gru", "embedding": 5, "softmax": "sampled"}),
        ("entities.tsv", {"task": "tag"}),
    ],
)
def test_a_run_resumes_on_either_back_end(use, first, second, sample, options):
    options = options | {"hidden": 8, "steps": 12, "dropout": 0.2, "valid_fraction": 0}
    options["precision"] = "float32"
    use(first)
    whole, answers = rnncli.train(SAMPLES / sample, **options), iter([False] * 6)
    with pytest.raises(Interrupted):
        rnncli.train(SAMPLES / sample, output="m.npz", stop=lambda: next(answers, True), **options)
    use(second)
    resumed = rnncli.train(SAMPLES / sample, output="m.npz", resume=True)
    for name, W in whole.data.params.items():
        tolerance = 0 if first == second else 1e-4
        np.testing.assert_allclose(resumed.data.params[name], W, rtol=0, atol=tolerance)


def test_released_files_score_and_resume_on_numpy(cli, use):
    use("numpy")
    folder = ROOT / "tests" / "format1"
    scores = json.loads((folder / "scores.json").read_text("utf-8"))
    for name in "model.npz", "lines.npz", "tagger.npz":
        loss = rnncli.load(folder / name).evaluate(folder / scores[name]["text"]).loss
        assert loss == pytest.approx(scores[name]["loss"], rel=1e-5)
    shutil.copy(folder / "model.resume.npz", ".")
    assert records(cli("train", folder / "text.txt", "--resume", "--json"))[-1]["steps"] == 60
