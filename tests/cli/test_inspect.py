import json
import os
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from project import tiny
from terminal import cells, on_terminal

import rnncli


@pytest.fixture(autouse=True)
def _model(_in_an_empty_folder):
    tiny("corpus.txt", cell="elman", embedding=0).save("model.npz")


def test_json_agrees_with_the_file(cli):
    found = json.loads(cli("inspect", "--json").out)
    with np.load("model.npz") as file:
        arrays = {name: file[name] for name in ("W_ax", "W_aa", "b_a", "W_ya", "b_y")}
    assert found["arrays"] == {name: list(W.shape) for name, W in arrays.items()}
    assert found["parameters"] == sum(W.size for W in arrays.values())
    assert (found["kind"], found["cell"], found["history"][-1]["step"]) == ("model", "elman", 40)


def test_the_screen_tells_how_it_was_trained(cli):
    loss = json.loads(cli("inspect", "--json").out)["training"]["valid_loss"]
    screen = on_terminal(cli, "inspect")
    for fact in "Elman, 1 layer of 16, one-hot", "40 steps of", f"loss {loss:.3f}", "16 × 16", "●":
        assert fact in screen.text
    assert max(map(cells, screen.lines)) <= 80


def test_a_pipe_gets_names_and_values(cli):
    facts = dict(line.split("\t") for line in cli("inspect").out.splitlines())
    assert facts["W_aa"] == "16 × 16" and facts["kind"].startswith("language model")


@pytest.mark.parametrize("record", [{}, {"batch_size": None, "window": [], "epochs": "many"}])
def test_a_model_without_a_record_of_its_training_is_still_shown(cli, record):
    model = rnncli.load("model.npz")
    model.data.training, model.data.history = record, []
    model.save("bare.npz")
    assert "W_aa" in on_terminal(cli, "inspect", "bare.npz").text


def test_tokens_lists_the_whole_vocabulary_with_counts(cli):
    text = "a\t韓韓 b\n"
    cli("build-vocab", "-", stdin=text)
    out = cli("inspect", "vocab.npz", "--tokens", "--json").out
    rows = [json.loads(line) for line in out.splitlines()]
    assert [row["index"] for row in rows] == list(range(7))
    assert {row["token"]: row["count"] for row in rows} == {"<UNK>": 0, **Counter(text)}
    assert cli("inspect", "vocab.npz", "--tokens").out.startswith("0\t<UNK>\t0\n1\t\\n\t1\n")
    assert on_terminal(cli, "inspect", "vocab.npz", "--tokens").lines[2].split() == ["1", "1", "↵"]


def test_similar_ranks_the_columns_of_the_input_weights_by_cosine(cli):
    with np.load("model.npz") as file:
        tokens, W = json.loads(file["meta"].tobytes())["tokens"], file["W_ax"]
    W = W - W.mean(axis=1, keepdims=True)  # what all tokens share says nothing
    unit = W / np.linalg.norm(W, axis=0)
    cosines = dict(zip(tokens, unit.T @ unit[:, tokens.index("三")], strict=True))
    out = cli("inspect", "--similar", "三", "--json").out
    rows = [json.loads(line) for line in out.splitlines()]
    best = sorted((c for token, c in cosines.items() if token not in ("三", "<UNK>")), reverse=True)
    assert [row["similarity"] for row in rows] == pytest.approx(best[:10], abs=1e-5)
    assert cosines[rows[0]["token"]] == pytest.approx(best[0])


def test_plots_are_png_or_svg_and_their_titles_stay_text(cli):
    pytest.importorskip("matplotlib")
    # Windows allows no < or control character in a name.
    name = "$x_$<script>韓\x1b.npz" if os.name == "posix" else "$x_$&韓.npz"
    Path("model.npz").rename(name)
    assert cli("inspect", name, "--plot", "loss.svg").code == 0
    texts = [node.text for node in ElementTree.parse("loss.svg").findall(".//{*}text")]
    assert {name.replace("\x1b", r"\x1b"), "training", "held out"} <= set(texts)
    assert cli("inspect", name, "--plot", "loss.PNG").err.count("lacks some characters") == 1
    assert Path("loss.PNG").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["--plot", "loss.gif"], 2, ".png or an .svg"),
        (["--tokens", "--similar", "三"], 2, "--similar"),
        (["--similar", "Ω"], 1, "Ω"),
        (["vocab.npz", "--similar", "a"], 1, "needs a model"),
        (["vocab.npz", "--plot", "loss.png"], 1, "needs a model"),
        (["missing.npz"], 1, "missing.npz"),
    ],
)
def test_what_it_cannot_do_gets_a_message(cli, arguments, code, message):
    cli("build-vocab", "-", stdin="abc")
    result = cli("inspect", *arguments)
    assert (result.code, result.out) == (code, "") and message in result.err


def test_a_model_names_its_files_and_options_but_no_folder(cli, tmp_path):
    folder = tmp_path / "private"
    folder.mkdir()
    for name in "史記.txt", "valid.txt":
        (folder / name).write_text("abc\ncab\n")
    cli("build-vocab", folder, "-o", folder / "v.npz")
    flags = "--valid", folder / "valid.txt", "--vocab", folder / "v.npz", "--lines", "--steps", 2
    assert cli("train", folder / "史記.txt", "-", *flags, "--force", stdin="bca").code == 0

    training = json.loads(cli("inspect", "--json").out)["training"]
    assert training["files"] == ["史記.txt", "-"]
    assert training["options"] == {
        "lines": True,
        "vocab": "v.npz",
        "valid": "valid.txt",
        "steps": 2,
    }
    facts = dict(line.split("\t") for line in cli("inspect").out.splitlines())
    assert facts["corpus"] == "史記.txt, standard input"
    assert facts["options"] == "--lines --vocab v.npz --valid valid.txt --steps 2"
    assert facts["version"] == cli("--version").out.strip()
    assert facts["options"] in on_terminal(cli, "inspect").text
    assert b"private" not in Path("model.npz").read_bytes()
