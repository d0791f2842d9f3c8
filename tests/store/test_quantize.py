"""Models with rounded matrices: from `train`, and from `export -o small.npz`."""

import gzip
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from pages import read, run_python, run_shell
from toys import CLASSES, KINGS, TAGGED, records, toy, with_arrays

import rnncli
from rnncli.errors import Interrupted

TESTS = Path(__file__).parents[1]
TEXT = TESTS / "format1" / "text.txt"
NGRAMS = {"cell": "lstm", "embedding": 5, "ngrams": 3}
RUN = {"precision": "float32", "hidden": 8, "steps": 20, "threads": 1, "ngrams": 3}
MODELS = {  # the text, the options, and the matrices whose vectors are columns
    "one-hot": (KINGS, {"layers": 2}, ["W_ax"]),
    "jordan": (KINGS, {"cell": "jordan", "initial_state": "random"}, ["W_ax"]),
    "n-grams": (KINGS, NGRAMS, ["E", "E_ngrams"]),
    "tied": (KINGS, {"cell": "gru", "level": "word", "embedding": 6, "tied": True}, ["E"]),
    "tagger": (TAGGED, {"task": "tag", "embedding": 4}, ["E"]),
    "classifier": (CLASSES, {"task": "classify"}, ["W_ax", "reverse.W_ax"]),
}


def arrays(path):
    with np.load(path) as file:
        return dict(file)


def meta(path):
    return json.loads(arrays(path)["meta"].tobytes())


def params(path):
    return rnncli.load(path).data.params


def assert_same(one, other):
    assert one.keys() == other.keys()
    for name in one:
        np.testing.assert_array_equal(one[name], other[name], name)


def assert_rounded(W, exact, top, axis):
    """Each number is the nearest multiple of its vector's step."""
    step = np.abs(exact).max(axis, keepdims=True).astype(float) / top
    assert (np.abs(W - exact) <= 0.5001 * step).all()
    multiples = W / np.where(step > 0, step, 1)
    np.testing.assert_allclose(multiples, multiples.round(), atol=1e-3)


@pytest.mark.parametrize("kind", MODELS)
def test_export_rounds_each_vector_of_each_matrix(cli, kind):
    text, options, tables = MODELS[kind]
    exact = toy(text, **options).data.params
    (row,) = records(cli("export", "-o", "small.npz", "--json"))
    sizes = {"bytes": os.path.getsize("small.npz"), "original_bytes": os.path.getsize("model.npz")}
    assert row == {"path": "small.npz", **sizes}
    small = rnncli.load("small.npz").data
    assert (small.precision, meta("small.npz")["format"]) == ("int8", 4)
    for name, W in small.params.items():
        assert W.dtype == np.float32 and (W.T if name in tables else W).flags.c_contiguous
        if W.ndim == 1:
            np.testing.assert_array_equal(W, exact[name])
        else:
            assert_rounded(
                W, exact[name], 7 if name == "E_ngrams" else 127, int(name not in tables)
            )


def test_train_rounds_only_the_ngrams_and_returns_what_it_saved():
    TEXT = TESTS.parent / "samples" / "english.txt"
    exact = rnncli.train(TEXT, output="exact.npz", quantize=False, **RUN).data.params
    model = rnncli.train(TEXT, output="model.npz", **RUN).data
    assert_same(exact, params("exact.npz"))
    assert_same(model.params, params("model.npz"))
    assert_same(model.params, rnncli.train(TEXT, **RUN).data.params)
    assert_same(model.params, exact | {"E_ngrams": model.params["E_ngrams"]})
    assert_rounded(model.params["E_ngrams"], exact["E_ngrams"], 7, axis=0)
    assert model.precision == rnncli.load().data.precision == "float32"
    saving = os.path.getsize("exact.npz") - os.path.getsize("model.npz")
    assert saving > 0.75 * exact["E_ngrams"].nbytes


@pytest.mark.parametrize(
    ("first", "then", "is_rounded"),
    [(None, None, True), (False, None, False), (None, False, False), (False, True, True)],
)
def test_a_checkpoint_is_exact_and_the_latest_choice_holds(first, then, is_rounded):
    events = []
    with pytest.raises(Interrupted):
        rnncli.train(
            TEXT,
            output="model.npz",
            quantize=first,
            on_event=events.append,
            stop=lambda: len(events) > 5,
            **RUN,
        )
    assert not meta("model.resume.npz")["quantized"]
    rnncli.train(TEXT, output="model.npz", resume=True, quantize=then)
    assert bool(meta("model.npz")["quantized"]) == is_rounded
    assert_same(params("model.npz"), rnncli.train(TEXT, quantize=is_rounded, **RUN).data.params)


def test_saving_and_exporting_never_round_again():
    rnncli.train(TEXT, output="model.npz", **RUN)
    rnncli.load().save("copy.npz")
    rnncli.load().export("small.npz")
    rnncli.load("small.npz").save("saved.npz")
    rnncli.load("small.npz").export("exported.npz")
    assert_same(arrays("copy.npz"), arrays("model.npz"))
    np.testing.assert_array_equal(params("small.npz")["E_ngrams"], params("model.npz")["E_ngrams"])
    for path in "saved.npz", "exported.npz":
        assert meta(path) == meta("small.npz")
        assert_same(arrays(path), arrays("small.npz"))


def test_changed_weights_are_never_saved_as_their_old_codes():
    toy(KINGS, **NGRAMS).export("small.npz")
    model = with_arrays(rnncli.load("small.npz"), W_aa=np.full((24, 6), 0.123))
    model.data.params["E_ngrams"][0, 1] += 0.001
    model.save("changed.npz")
    assert_same(params("changed.npz"), model.data.params)
    assert set(meta("changed.npz")["quantized"]) == {"E", "W_ax", "W_ya"}
    model.export("again.npz")
    np.testing.assert_allclose(params("again.npz")["W_aa"], 0.123, rtol=1e-6)


@pytest.mark.parametrize("value", [0, 1e-45, -1e-40, np.finfo(np.float32).max])
def test_extreme_weights_can_be_rounded(value):
    with_arrays(toy(), W_aa=np.full((6, 6), value)).export("small.npz")
    np.testing.assert_allclose(params("small.npz")["W_aa"], value, rtol=0.01, atol=1e-44)


@pytest.mark.parametrize(("V", "kind"), [(128, np.int8), (129, np.int16)])
def test_the_ids_of_ngrams_take_the_narrowest_type(V, kind):
    model = toy(("".join(chr(0x4E00 + n) for n in range(V - 2)) + "\n") * 8, **NGRAMS, steps=20)
    model.export("small.npz")
    ids = arrays("small.npz")["ngrams"]
    assert (ids.dtype, ids.max()) == (kind, V - 1)
    found = rnncli.load("small.npz").data.ngrams.find(model.data.ngrams.table)
    np.testing.assert_array_equal(found, model.data.ngrams.find(model.data.ngrams.table))


@pytest.mark.parametrize("old", ["format1/model.npz", "format2/model.resume.npz"])
def test_an_old_file_keeps_its_loss_in_int8(cli, old):
    shutil.copy(TESTS / old, "model.npz")
    message = " ".join(cli("export", "-o", "small.npz").err.split())
    after, before = (
        f"{os.path.getsize(name) / 1000:.1f} kB" for name in ("small.npz", "model.npz")
    )
    assert message == f"Wrote small.npz in int8. It takes {after}, and model.npz takes {before}."
    loss = rnncli.load().evaluate(TEXT).loss
    assert rnncli.load("small.npz").evaluate(TEXT).loss == pytest.approx(loss, abs=0.01)


def test_other_commands_treat_an_int8_file_as_its_weights_in_float32(cli):
    pytest.importorskip("onnx")
    model = toy(KINGS, **NGRAMS)
    model.export("small.npz")
    with_arrays(model, **params("small.npz")).save("plain.npz")
    Path("text.txt").write_text(KINGS, "utf-8")
    for words in ("eval", "text.txt", "--adapt"), ("trace", "the king"):
        small, plain = (records(cli(*words, "-m", m, "--json")) for m in ("small.npz", "plain.npz"))
        assert small == plain
    for name in "small", "plain":
        rnncli.load(f"{name}.npz").export(f"{name}.onnx")
        more = rnncli.train("text.txt", init=f"{name}.npz", steps=3, output=f"{name}2.npz")
        assert more.data.precision == "float32"
    assert Path("small.onnx").read_bytes() == Path("plain.onnx").read_bytes()
    assert_same(params("small2.npz"), params("plain2.npz"))
    assert meta("small2.npz")["quantized"] == {"E_ngrams": 4}


def test_inspect_says_what_is_rounded(cli):
    toy(KINGS, **NGRAMS).export("small.npz")
    (row,) = records(cli("inspect", "small.npz", "--json"))
    assert row["precision"] == "int8"
    assert row["quantized"] == {"E": 8, "E_ngrams": 4, "W_ax": 8, "W_aa": 8, "W_ya": 8}
    assert "in int8, and the n-grams' vectors in 4 bits" in cli("inspect", "small.npz").out
    assert "stored" not in cli("inspect").out


def with_bits(bits):
    def change(A):
        text = json.dumps(json.loads(A.tobytes()) | {"quantized": bits})
        return np.frombuffer(text.encode(), np.uint8)

    return change


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("codes/W_aa", lambda A: None),
        ("codes/W_aa", lambda A: A.T),
        ("codes/W_aa", lambda A: A.astype(np.int16)),
        ("codes/E_ngrams", lambda A: A[:, 1:]),
        ("scales/E", lambda A: None),
        ("scales/E", lambda A: A[:1]),
        ("scales/E", lambda A: -A),
        ("scales/E_ngrams", lambda A: A * np.nan),
        ("scales/W_aa", lambda A: np.full_like(A, 3e38)),
        ("ngrams", lambda A: np.full_like(A, 127)),
        *[("meta", with_bits(bits)) for bits in (None, {}, ["E"], {"E": 4}, {"b_y": 8}, {"X": 8})],
    ],
)
def test_a_damaged_compact_file_gets_one_message(cli, name, change):
    toy(KINGS, **NGRAMS).export("small.npz")
    members = arrays("small.npz")
    members[name] = change(members[name])
    np.savez("bad.npz", **{name: A for name, A in members.items() if A is not None})
    result = cli("eval", "-m", "bad.npz", "--text", "a")
    assert (result.code, result.out, result.err.count("\n")) == (1, "", 1)
    assert "bad.npz is damaged, or was not made by rnncli" in result.err


def test_the_format_page_reads_rounded_matrices_with_numpy_alone(tmp_path):
    section = read("format.md", "Rounded matrices")
    run_shell(section, tmp_path)
    weights, paths = run_python(section)["weights"], ["ngrams.npz", "small.npz"]
    for kind, (text, options, _) in MODELS.items():
        toy(text, **options).export(f"{kind}.npz")
        paths.append(f"{kind}.npz")
    for path in paths:
        file, expected = arrays(path), params(path)
        assert_same({name: weights(file, name) for name in expected}, expected)
    assert [key for key in meta("small.npz") if f"`{key}`" not in read("format.md")] == []


def test_compressed_vectors_are_the_same_text(cli):
    toy()
    (plain,) = records(cli("export", "-o", "words.vec", "--json"))
    assert records(cli("export", "-o", "a.vec.gz", "--json")) == [plain | {"path": "a.vec.gz"}]
    assert gzip.decompress(Path("a.vec.gz").read_bytes()) == Path("words.vec").read_bytes()
    assert "a.1.vec.gz" in cli("export", "-o", "a.vec.gz").err
    assert Path("a.1.vec.gz").read_bytes() == Path("a.vec.gz").read_bytes()


@pytest.mark.parametrize("name", ["model.bin", "model", "words.vec.xz", "model.onnx.gz"])
def test_an_unknown_suffix_is_a_usage_error(cli, name):
    pytest.importorskip("onnx")
    toy()
    assert cli("export", "-o", "known.ONNX").err == "Wrote known.ONNX.\n"
    assert cli("export", "-o", name).code == 2 and not Path(name).exists()
    assert (
        cli("export", "-o", "a.htm", "--by-heart").code == 0
        and Path("a.htm").read_bytes()[:2] == b"<!"
    )
