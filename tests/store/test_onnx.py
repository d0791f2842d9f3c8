"""Exported models, run in onnxruntime and in ONNX's own reference evaluator."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from toys import ABC, CLASSES, TAGGED, records, toy

onnx = pytest.importorskip("onnx")
ReferenceEvaluator = pytest.importorskip("onnx.reference").ReferenceEvaluator
onnxruntime = pytest.importorskip("onnxruntime")

NETWORKS = [
    {"embedding": 0, "layers": 1},
    {"embedding": 0, "layers": 2, "initial_state": "random"},
    {"embedding": 3, "layers": 2},
    {"embedding": 6, "tied": True, "initial_state": "random", "level": "word"},
    {"embedding": 3, "layers": 2, "initial_state": "random", "ngrams": 4},
    {"embedding": 6, "tied": True, "level": "word", "ngrams": 2},
    {"embedding": 30, "ngrams": 3},  # whose n-grams are narrower
]
CORPUS = "a b c\nc a b\n" * 20


@pytest.mark.parametrize("network", NETWORKS, ids=str)
@pytest.mark.parametrize("cell", ["elman", "gru", "lstm"])
@pytest.mark.parametrize("runtime", ["onnxruntime", "reference"])
def test_it_matches_eval_whole_and_step_by_step(cli, monkeypatch, runtime, cell, network):
    if network["embedding"] == 30:
        monkeypatch.setattr("rnncli.training.plan.LONG_TEXT", 0)
    model = toy(CORPUS, cell=cell, **network)
    [written] = records(cli("export", "--json"))
    onnx.checker.check_model("model.onnx", full_check=True)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession("model.onnx", settings)
    meta = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    if runtime == "reference":
        session = ReferenceEvaluator("model.onnx")
    assert meta["tokenizer"]["level"] == network.get("level", "char")
    assert [written["size"], written["state_size"]] == [
        len(meta[key]) for key in ("tokens", "initial_state")
    ]

    rows = [model.score_tokens(text) for text in ("a b c a b", "c c a b a")]
    y = np.array([[meta["tokens"].index(row.token) for row in line] for line in rows]).T
    x = np.vstack([[1, 1], y[:-1]]).astype(np.int64)
    state = np.array([meta["initial_state"]] * 2, np.float32)
    log_probs, last = session.run(["log_probs", "next_state"], {"tokens": x, "state": state})
    found = -np.take_along_axis(log_probs, y[..., None], 2)[..., 0]
    assert approx(np.array([[row.loss for row in line] for line in rows]), abs=1e-4) == found.T
    for t in range(len(x)):
        step, state = session.run(None, {"tokens": x[t : t + 1], "state": state})
        assert step[0] == approx(log_probs[t], abs=1e-4)
    assert state == approx(last, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("Jordan", ABC, {"cell": "jordan"}),
        ("tagger", TAGGED, {"task": "tag"}),
        ("classifier", CLASSES, {"task": "classify"}),
    ],
    ids=["jordan", "tagger", "classifier"],
)
def test_other_networks_are_refused_by_name(cli, name, text, options):
    toy(text, **options)
    result = cli("export")
    assert result.code == 1 and name in result.err and not Path("model.onnx").exists()


def test_the_model_is_not_overwritten(cli):
    toy()
    before = Path("model.npz").read_bytes()
    assert cli("export", "-o", "model.npz", "--force").code != 0
    assert Path("model.npz").read_bytes() == before


def test_a_missing_extra_gets_its_install_line(cli, monkeypatch):
    toy()
    monkeypatch.setitem(sys.modules, "onnx", None)
    result = cli("export")
    assert result.code == 1 and 'pip install ".[onnx]"' in result.err
