"""A file gives back what was saved, or one message. Nothing in it is ever run."""

import io
import json
import os
import shutil
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import rnncli
from rnncli import limits
from rnncli.model_data import ModelData, Point
from rnncli.nn.config import ModelConfig
from rnncli.store.npz import load_model, load_vocabulary, save_model
from rnncli.text.counting import choose_tokens
from rnncli.text.tokenizers import Words

FORMAT_1 = Path(__file__).parents[1] / "format1"
FORMAT_2 = FORMAT_1.with_name("format2")
FORMAT_3 = FORMAT_1.with_name("format3")
SCORES_3 = json.loads((FORMAT_3 / "scores.json").read_text("utf-8"))
FORMAT_4 = FORMAT_1.with_name("format4")
SCORES_4 = json.loads((FORMAT_4 / "scores.json").read_text("utf-8"))
MODEL = FORMAT_1 / "model.npz"
SCORES = json.loads((FORMAT_1 / "scores.json").read_text("utf-8"))
in_one_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def contents(model):
    weights = {name: (W.shape, W.tobytes()) for name, W in model.params.items()}
    return model.config, weights, model.vocabulary.tokens, model.lines, model.history


def altered(meta=None, **arrays):
    """bad.npz: the model, with other values in its meta or other arrays. None removes one."""
    with np.load(MODEL) as file:
        text = json.dumps(json.loads(file["meta"].tobytes()) | (meta or {}))
        members = {**file, "meta": np.frombuffer(text.encode(), np.uint8), **arrays}
    np.savez("bad.npz", **{name: A for name, A in members.items() if A is not None})


def refusal(cli):
    result = cli("eval", "-m", "bad.npz", "--text", "a")
    assert (result.code, result.out, result.err.count("\n")) == (1, "", 1)
    assert "bad.npz" in result.err
    return result.err


@pytest.mark.parametrize("name", SCORES)
def test_files_of_format_1_keep_their_scores(name):
    if name == "subword.npz":
        pytest.importorskip("sentencepiece")
    text, loss = SCORES[name]["text"], SCORES[name]["loss"]
    assert rnncli.load(FORMAT_1 / name).evaluate(FORMAT_1 / text).loss == pytest.approx(loss, 1e-5)


@pytest.mark.parametrize("name", ["model.npz", "model.resume.npz"])
def test_files_of_format_2_keep_their_scores(name):
    loss = json.loads((FORMAT_2 / "scores.json").read_text("utf-8"))[name]
    model = rnncli.load(FORMAT_2 / name)
    assert model.data.config.ngram_count
    assert model.evaluate(FORMAT_1 / "text.txt").loss == pytest.approx(loss, 1e-5)


@pytest.mark.parametrize("name", SCORES_3)
def test_each_kind_of_format_3_gives_its_score(name):
    with np.load(FORMAT_3 / name) as file:
        assert json.loads(file["meta"].tobytes())["format"] == 3
    text, options, loss = SCORES_3[name].values()
    found = rnncli.load(FORMAT_3 / name).evaluate(FORMAT_3 / text, precision="float32", **options)
    assert found.loss == pytest.approx(loss, 1e-4)


@pytest.mark.parametrize("name", SCORES_4)
def test_each_kind_of_format_4_gives_its_score(name):
    text, options, loss = SCORES_4[name].values()
    found = rnncli.load(FORMAT_4 / name).evaluate(FORMAT_4 / text, precision="float32", **options)
    assert found.loss == pytest.approx(loss, 1e-4)


def test_format_4_keeps_what_it_added():
    model = load_model(FORMAT_4 / "model.npz")
    assert model.cache and model.record_end.any() and model.habits.pairs == {'"': "line"}
    assert load_model(FORMAT_4 / "lines-int8.npz").line_filter.any()
    assert load_vocabulary(FORMAT_4 / "vocab.npz").split("<unk>") == ["<unk>"]
    shutil.copy(FORMAT_4 / "model.resume.npz", ".")
    resumed = rnncli.train(FORMAT_4 / "poems.jsonl", output="model.npz", resume=True)
    loss = resumed.evaluate(FORMAT_4 / "poems.jsonl").loss
    assert loss == pytest.approx(SCORES_4["model.npz"]["loss"], abs=0.02)


def test_a_run_of_format_3_resumes_to_the_finished_model():
    """It began in bfloat16, so on some machines it goes on in another precision."""
    shutil.copy(FORMAT_3 / "narrow.resume.npz", ".")
    resumed = rnncli.train(FORMAT_1 / "text.txt", output="narrow.npz", resume=True)
    loss = resumed.evaluate(FORMAT_1 / "text.txt").loss
    assert loss == pytest.approx(SCORES_3["narrow.npz"]["loss"], abs=0.02)


def test_a_run_of_format_2_resumes_to_the_finished_model():
    shutil.copy(FORMAT_2 / "model.resume.npz", ".")
    resumed = rnncli.train(FORMAT_1 / "text.txt", output="model.npz", resume=True)
    finished = rnncli.load(FORMAT_2 / "model.npz")
    one, other = (model.evaluate(FORMAT_1 / "text.txt").loss for model in (resumed, finished))
    assert one == pytest.approx(other, 1e-3)


@pytest.mark.parametrize("wrong_id", [-2, 10_000])
def test_an_ngram_of_unknown_tokens_is_refused(cli, wrong_id):
    with np.load(FORMAT_2 / "model.npz") as file:
        np.savez("bad.npz", **{**file, "ngrams": np.full_like(file["ngrams"], wrong_id)})
    assert "n-grams" in refusal(cli)


def test_a_vocabulary_of_format_1_trains():
    vocabulary = load_vocabulary(FORMAT_1 / "vocab.npz")
    counts = Counter((FORMAT_1 / "text.txt").read_text("utf-8"))
    assert dict(zip(vocabulary.tokens[1:], vocabulary.counts[1:], strict=True)) == counts
    model = rnncli.train(FORMAT_1 / "text.txt", vocab=FORMAT_1 / "vocab.npz", hidden=4, steps=1)
    assert model.data.vocabulary.tokens == vocabulary.tokens


def test_a_run_of_format_1_resumes_to_its_end(cli):
    shutil.copy(FORMAT_1 / "model.resume.npz", ".")
    result = cli("train", FORMAT_1 / "text.txt", "--resume", "--json")
    start, *_, done = map(json.loads, result.out.splitlines())
    assert (start["step"], done["steps"]) == (30, 60)
    assert rnncli.load().evaluate(FORMAT_1 / "text.txt").loss < SCORES["model.resume.npz"]["loss"]


def test_a_run_whose_held_out_lines_cannot_be_found_again_goes_on_without_any(cli):
    shutil.copy(FORMAT_1 / "lines.resume.npz", ".")
    result = cli("train", FORMAT_1 / "text.txt", "-o", "lines.npz", "--resume", "--json")
    start, *_, done = map(json.loads, result.out.splitlines())
    assert (start["step"], start["valid_tokens"], done["steps"], done["valid_loss"]) == (
        3,
        0,
        40,
        None,
    )
    assert "goes on without any" in result.err


def test_a_run_of_format_1_with_a_sampled_softmax_resumes():
    shutil.copy(FORMAT_1 / "sampled.resume.npz", ".")
    model = rnncli.train(FORMAT_1 / "text.txt", output="sampled.npz", resume=True)
    uninterrupted = 1.918  # the loss that release 0.1.0 reaches in this run
    assert model.evaluate(FORMAT_1 / "text.txt").loss == pytest.approx(uninterrupted, abs=0.02)


@settings(in_one_folder, max_examples=30)
@given(
    words=st.sets(st.text(st.characters(exclude_categories=["Cs"]), min_size=1), max_size=5),
    cell=st.sampled_from(["lstm", "gru", "elman"]),
    sizes=st.tuples(st.integers(1, 4), st.integers(1, 3), st.integers(0, 3)),
    start=st.sampled_from(["zeros", "random"]),
    lines=st.booleans(),
)
def test_what_is_saved_is_loaded(words, cell, sizes, start, lines):
    vocabulary = choose_tokens(Words(), Counter([*words, "ends in NUL\0"]))
    config = ModelConfig(cell, len(vocabulary), len(vocabulary), *sizes, initial_state=start)
    rng = np.random.default_rng(0)
    params = {name: rng.standard_normal(size, np.float32) for name, size in config.shapes.items()}
    model = ModelData(config, params, vocabulary, lines=lines, history=[Point(1, 0, 2.5)])
    save_model(model, "a.npz", force=True)
    assert contents(load_model("a.npz")) == contents(model)
    with np.load("a.npz", allow_pickle=False) as file:
        assert json.loads(file["meta"].tobytes())["tokens"] == vocabulary.tokens
        assert all(np.array_equal(file[name], W) for name, W in params.items())


@settings(in_one_folder, max_examples=150)
@given(st.randoms(use_true_random=True), st.sampled_from(["flip", "cut", "drop", "zero"]))
def test_damaged_bytes_are_refused_or_harmless(rng, damage):
    data = bytearray(MODEL.read_bytes())
    place = rng.randrange(len(data))
    data[place : None if damage == "cut" else place + 1] = {
        "flip": [data[place] ^ 1 << rng.randrange(8)],
        "zero": [0],
    }.get(damage, [])
    Path("bad.npz").write_bytes(data)
    try:
        model = load_model("bad.npz")
    except rnncli.RnncliError as error:
        assert "bad.npz" in str(error) and "\n" not in str(error)
    else:
        assert contents(model) == contents(load_model(MODEL))


@pytest.mark.parametrize(
    "make",
    [
        lambda: Path("bad.npz").write_bytes(b""),
        lambda: Path("bad.npz").write_text("text"),
        lambda: np.savez("bad.npz", weights=np.ones(3)),
        lambda: altered(W_aa=None),
        lambda: altered(W_aa=np.ones((2, 2), np.float32)),
        lambda: altered(b_y=np.load(MODEL)["b_y"].astype(np.float64)),
        lambda: altered(b_y=np.load(MODEL)["b_y"] * np.nan),
        lambda: altered({"tokens": ["<UNK>", "\n", "a", "a"]}),
        lambda: altered({"kind": "poem"}),
        lambda: altered({"task": "tag"}),
        lambda: altered({"format": "one"}),
        lambda: altered({"config": {"cell": "lstm", "inputs": 3, "outputs": 3, "hidden": 10**9}}),
    ],
)
def test_a_foreign_or_malformed_file(cli, make):
    make()
    assert "damaged, or was not made by rnncli" in refusal(cli)


def test_a_newer_format_says_to_upgrade_but_new_keys_are_ignored(cli):
    altered({"format": 5})
    assert "Upgrade" in refusal(cli)
    altered({"added": 1}, added=np.ones(2))
    assert contents(load_model("bad.npz")) == contents(load_model(MODEL))


def test_a_pickle_is_never_run(cli):
    class Marker:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    altered(W_aa=np.array([Marker()]))
    assert "W_aa" in refusal(cli)
    np.savez("bad.npz", meta=np.array([Marker()]))
    assert "meta" in refusal(cli)
    assert os.listdir() == ["bad.npz"]


def test_sizes_are_checked_before_anything_is_allocated(cli, monkeypatch):
    header = io.BytesIO()
    claim = {"descr": "|u1", "fortran_order": False, "shape": (1 << 50,)}
    np.lib.format.write_array_header_1_0(header, claim)
    with zipfile.ZipFile("bad.npz", "w") as file:
        file.writestr("meta.npy", header.getvalue())
    assert "wrong type or size" in refusal(cli)
    altered()
    monkeypatch.setattr(limits, "ARCHIVE_BYTES", 100)
    assert "past the limit" in refusal(cli)


def test_a_missing_model_or_a_vocabulary_gets_the_next_command(cli):
    assert "rnncli train FILE" in refusal(cli)
    shutil.copy(FORMAT_1 / "vocab.npz", "bad.npz")
    assert "--vocab bad.npz" in refusal(cli)
