"""`inspect` with several models, and `rnncli.compare`."""

import csv
import io
import os
from dataclasses import asdict
from pathlib import Path
from xml.etree import ElementTree

import pytest
import terminal
from toys import cells, records, trained

import rnncli

KINGS = "".join(f"the king has {n} men\n" for n in range(40))


@pytest.fixture(autouse=True)
def _models(_in_an_empty_folder):
    trained(KINGS, cell="gru", steps=4, valid_fraction=0.2).save("a.npz")
    trained(KINGS, cell="lstm", hidden=8, layers=2, steps=6, valid_fraction=0.2).save("b.npz")


def texts_in(path):
    return [node.text for node in ElementTree.parse(path).findall(".//{*}text")]


def test_each_row_agrees_with_its_model_alone(cli):
    result = cli("inspect", "b.npz", "a.npz", "--json")
    rows = records(result)
    assert [row["path"] for row in rows] == ["b.npz", "a.npz"] and result.err == ""
    for row in rows:
        [alone] = records(cli("inspect", row["path"], "--json"))
        expected = alone | alone["training"]
        expected["options"] = dict(cells(cli("inspect", row["path"])))["options"]
        expected |= {f"{name}_valid_loss": row["valid_loss"] for name in ("mean", "min", "max")}
        expected["runs"] = 1
        assert row == {key: expected[key] for key in row}
    assert [asdict(row) for row in rnncli.compare(["b.npz", Path("a.npz")])] == rows


def test_tsv_csv_and_the_screen_have_a_row_for_each(cli):
    table = cells(cli("inspect", "a.npz", "b.npz", "--header"))
    written = cli("inspect", "a.npz", "b.npz", "--csv").out.removeprefix("\ufeff")
    guarded = [
        [*row[:11], "'" + row[11], *row[12:]] for row in table[1:]
    ]  # options begin like a formula
    assert list(csv.reader(io.StringIO(written))) == [table[0], *guarded]
    row = dict(zip(table[0], table[2], strict=True))
    assert (row["path"], row["cell"], row["layers"], row["steps"]) == ("b.npz", "lstm", "2", "6")
    screen = terminal.on_terminal(cli, "inspect", "a.npz", "b.npz")
    [line] = [line for line in screen.lines if "b.npz" in line]
    assert "LSTM 2 × 8" in line and f"{float(row['valid_loss']):.3f}" in line


def test_losses_over_different_tokens_get_a_notice(cli):
    trained(KINGS, level="word", valid_fraction=0.2).save("words.npz")
    assert "cannot be compared" in cli("inspect", "a.npz", "words.npz").err


def test_losses_on_different_held_out_parts_get_a_notice(cli):
    trained(KINGS, cell="gru", steps=4, valid_fraction=0.4).save("more.npz")
    assert "same held-out text" in cli("inspect", "a.npz", "more.npz").err


def test_runs_that_differ_only_in_their_seed_get_a_mean_and_a_range(cli):
    for seed in 1, 2:
        trained(KINGS, cell="gru", steps=4, valid_fraction=0.2, random_seed=seed).save(
            f"{seed}.npz"
        )
    paths = "a.npz", "1.npz", "2.npz", "b.npz"
    *seeds, other = records(cli("inspect", *paths, "--json"))
    losses = sorted(row["valid_loss"] for row in seeds)
    for row in seeds:
        assert (row["runs"], row["min_valid_loss"], row["max_valid_loss"]) == (3, *losses[::2])
        assert row["mean_valid_loss"] == pytest.approx(sum(losses) / 3)
    assert other["runs"] == 1 and losses[0] < losses[2]
    shown = " ".join(" ".join(terminal.on_terminal(cli, "inspect", *paths).lines).split())
    assert f"mean {sum(losses) / 3:.3f}, from {losses[0]:.3f} to {losses[2]:.3f}" in shown


def test_a_vocabulary_is_left_out_and_a_bare_model_has_no_figures(cli):
    cli("build-vocab", "-", stdin="abc")
    model = rnncli.load("a.npz")
    model.data.training, model.data.history = {"seconds": "many", "options": 3}, []
    model.save("bare.npz")
    result = cli("inspect", "vocab.npz", "bare.npz", "--json")
    [row] = records(result)
    assert [row[key] for key in ("steps", "seconds", "valid_loss")] == [None] * 3
    assert "vocab.npz is a vocabulary" in result.err
    assert "bare.npz" in terminal.on_terminal(cli, "inspect", "a.npz", "bare.npz").text


def test_names_stay_text_in_the_legend_and_on_the_screen(cli):
    pytest.importorskip("matplotlib")
    name = "_$x_$[red]<b>\x1b.npz" if os.name == "posix" else "_$x_$[red]&.npz"
    Path("b.npz").rename(name)
    shown = name.replace("\x1b", r"\x1b")
    assert len(cells(cli("inspect", "a.npz", name, "--plot", "loss.svg"))) == 2
    assert {"a.npz", shown, "training", "held out"} <= set(texts_in("loss.svg"))
    assert shown in terminal.on_terminal(cli, "inspect", "a.npz", name, columns=100).text


def test_python_takes_models_paths_and_names():
    pytest.importorskip("matplotlib")
    model = rnncli.load("a.npz")
    assert [row.path for row in rnncli.compare(["b.npz", model])] == ["b.npz", "model 2"]
    rnncli.compare({"small": model, "deep": "b.npz"}, plot="loss.svg")
    assert {"small", "deep"} <= set(texts_in("loss.svg"))


@pytest.mark.parametrize(
    ("models", "plot"),
    [([], None), ("a.npz", None), ([3], None), (["none.npz"], None), (["a.npz"], "loss.gif")],
)
def test_python_refuses_what_it_cannot_compare(models, plot):
    with pytest.raises(rnncli.RnncliError):
        rnncli.compare(models, plot)


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["--tokens"], 2, "several files"),
        (["--similar", "k"], 2, "several files"),
        (["missing.npz"], 1, "missing.npz"),
    ],
)
def test_what_it_cannot_do_gets_a_message(cli, arguments, code, message):
    result = cli("inspect", "a.npz", "b.npz", *arguments)
    assert (result.code, result.out) == (code, "") and message in result.err
