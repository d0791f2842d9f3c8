"""Notebooks and DataFrames."""

import json
import pickle
import re
from pathlib import Path

import pytest
import terminal
from project import ROOT
from toys import KINGS, toy

import rnncli

ROWS = [{"id": 1, "body": "the king"}, {"id": 2, "body": None}, {"id": 3, "body": "is kind"}]


def test_the_tutorial_runs_and_shows_its_results(monkeypatch):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    monkeypatch.setenv("IPYTHONDIR", str(Path.cwd()))
    notebook = nbformat.read(ROOT / "docs/tutorial.ipynb", 4)
    notebook.cells += map(nbformat.v4.new_code_cell, ["model", "model.plot()"])
    where = {"metadata": {"path": ROOT / "docs"}}
    nbclient.NotebookClient(notebook, timeout=120, resources=where).execute()
    outputs = [cell.outputs for cell in notebook.cells if cell.cell_type == "code"]
    _, (training,), (by_hand,), (scores,), (trace,), (names,), (model,), (plot,) = outputs
    assert all(word in training.data["text/html"] for word in ("●", "100%", "held-out loss is"))
    ours, theirs = (line.split() for line in by_hand.text.splitlines())
    assert ours[0] == theirs[0] and float(ours[1]) == pytest.approx(float(theirs[1]), rel=0.01)
    assert "best guess" in scores.data["text/html"] and "W_aa" in model.data["text/html"]
    assert "Backward" in trace.data["text/html"] and len(trace.data["text/plain"]) < 99
    assert names.text.count("'") == 36 and "image/png" in plot.data


def test_text_stays_text_in_a_notebook_and_nothing_shows_elsewhere(capsys):
    model = toy("<b>&\n" * 9, level="word", pretokenized=True)
    scores = model.score_tokens("<b>&")
    for shown in scores, model.trace("<b>&"):
        assert "&lt;b&gt;&amp;" in shown._repr_html_() and "<b>" not in shown._repr_html_()
    assert pickle.loads(pickle.dumps(scores)) == scores
    assert [point.step for point in rnncli.train(texts=["ab"], steps=2).history] == [1, 2]
    assert capsys.readouterr() == ("", "")


def test_a_shell_cell_gets_no_cursor_codes(cli, monkeypatch):
    Path("a.txt").write_text(KINGS, "utf-8")
    monkeypatch.setenv("JPY_PARENT_PID", "1")
    screen = terminal.on_terminal(cli, "train", "a.txt", "--steps", 2)
    assert re.search(r"100% +step 2", "\n".join(screen.lines))


@pytest.mark.parametrize("as_frame", [False, True])
def test_records_in_memory_give_what_their_file_gives(as_frame):
    rows = pytest.importorskip("pandas").DataFrame(ROWS) if as_frame else ROWS
    Path("a.jsonl").write_text("".join(json.dumps(row) + "\n" for row in ROWS))
    model = toy(KINGS)
    assert model.score_table(rows, "body") == model.score_table("a.jsonl", "body")
    assert model.score_table(rows)[1]["rnncli"]["bits"] is None
    assert model.select(rows, keep_best=1) == model.select("a.jsonl", keep_best=1)
    assert model.evaluate(rows) == model.evaluate("a.jsonl")
    learnt = rnncli.train(rows, valid=[{"body": "kin"}], field="body", steps=1).data
    assert set(learnt.vocabulary.tokens[2:]) == set("the kingsd") and learnt.training["valid_loss"]


def test_a_classifier_learns_from_a_frame_and_labels_it():
    frame = pytest.importorskip("pandas").DataFrame({"text": ["so fine", "so poor"] * 9})
    frame["mood"] = ["good", "bad"] * 9
    model = rnncli.train(frame, task="classify", label_column="mood", hidden=8, steps=60)
    assert [row["rnncli"]["label"] for row in model.label_table(frame)] == list(frame["mood"])
    assert model.evaluate(frame).accuracy == 1
