"""Training on a terminal."""

import json
import re

import numpy as np
import pytest
from project import SAMPLES, tiny
from terminal import COLOUR, cells, on_terminal

from rnncli.display.curve import curve
from rnncli.display.dashboard import token_losses
from rnncli.model_data import Point
from rnncli.training.events import Step

TINY = "--hidden", 8, "--steps", 12, "--threads", 1


@pytest.mark.parametrize(
    ("sample", "flags", "columns"),
    [
        ("corpus.txt", [], 80),
        ("english.txt", ["--level", "word"], 120),
        ("places.txt", ["--lines"], 80),
        ("entities.tsv", ["--task", "tag"], 80),
        ("topics.tsv", ["--task", "classify"], 80),
    ],
)
def test_it_fits_24_rows_and_reads_without_colour(cli, sample, flags, columns):
    screen = on_terminal(cli, "train", SAMPLES / sample, *flags, *TINY, columns=columns)
    end = next(n for n, line in enumerate(screen.lines) if line.startswith("Trained for"))
    text = "\n".join(screen.lines[:end])
    assert end < 24 and max(map(cells, screen.lines[:end])) <= columns
    assert not COLOUR.search(screen.raw)
    assert text.count("tokens/s") == 1 and "100%" in text  # earlier frames are gone
    history = json.loads(cli("inspect", "--json").out)["history"]
    assert f"training {history[-1]['loss']:.3f}" in text
    assert f"held out {history[-1]['valid_loss']:.3f}" in text
    assert re.search("^L<t> +[▁-█]", text, re.MULTILINE) and "step 12" in text
    assert ("\nsample " in text) == ("--task" not in flags)
    assert screen.raw.rindex("\x1b[?25h") > screen.raw.rindex("\x1b[?25l")  # the cursor is back


def test_a_very_small_terminal_does_not_stop_training(cli):
    screen = on_terminal(cli, "train", SAMPLES / "places.txt", *TINY, columns=8, rows=3)
    assert "Savedmodel.npz" in "".join(screen.lines)


def test_each_height_stands_over_its_token():
    model = tiny("corpus.txt").data
    y = model.vocabulary.encode("韓\n信")
    blind = np.log(len(model.vocabulary))
    step = Step(1, 1, 0, 3, 1, x=y, y=y, losses=np.array([0, 0.55 * blind, 2 * blind]))
    heights, text, _ = token_losses(model, step)
    assert (heights.plain, text.plain) == ("▁▁▄▇▇", "韓↵信")


def test_a_falling_loss_runs_from_the_top_left_to_the_bottom_right():
    history = [Point(0, 0, 4.0), Point(50, 0, 3.0, 3.9), Point(100, 0, 2.0)]
    top, *_, bottom, axis = curve(history, 100, 50, 4).plain.split("\n")
    assert re.fullmatch(" +4.00 ┤[⠁-⣿]+ +● +", top) and top.index("●") == 30
    assert re.fullmatch(" +2.00 ┤ +[⠁-⣿]+", bottom)
    assert axis.endswith("step 100") and {len(top), len(bottom), len(axis)} == {50}


@pytest.mark.parametrize("history", [[], [Point(0, 0, None, 2.0)], [Point(0, 0, 0.0, 0.0)]])
def test_a_curve_with_next_to_no_points_keeps_its_height(history):
    assert curve(history, 0, 50, 4).plain.count("\n") == 4
