"""Screens fit, line up, read without colour, and show hostile text as text."""

import json
import re
import textwrap
from pathlib import Path

import pytest
from project import SAMPLES, tiny
from terminal import COLOUR, CONTROL, cells, on_terminal

import rnncli
from rnncli.display.escape import visible

MIXED = "韓信 a將兵，益"
WORDS = "The ferry was incomprehensibilities-wide , 韓 said"
HOSTILE = "[/x] [red]a :100: \x1b]0;t\x07 \0 \x9b <script> $x_$"
SHOWN = r"[/x] [red]a :100: \x1b]0;t\x07 \x00 \x9b <script> $x_$"
MODELS = {
    "lstm": lambda: tiny("corpus.txt"),
    "elman": lambda: tiny("corpus.txt", cell="elman", embedding=0),
    "jordan": lambda: tiny("places.txt", cell="jordan", lines=True),
    "word": lambda: tiny("english.txt", level="word", cell="gru", layers=2),
    "tagger": lambda: tiny("entities.tsv", task="tag", steps=5),
    "classifier": lambda: tiny("topics.tsv", task="classify", steps=5),
}


def use(name):
    MODELS[name]().save("model.npz")


def table_under(screen, header):
    """The header's line, and the rows that open with a number."""
    start = next(n for n, line in enumerate(screen.lines) if header in line)
    rows = []
    for line in screen.lines[start + 1 :]:
        if re.match(r" *\d", line):
            rows.append(line)
        elif rows:
            break
    return screen.lines[start], rows


def cell_under(header, name, row):
    """The text of `row` that ends exactly where the header's `name` does."""
    edge = cells(header[: header.rindex(name) + len(name)])
    return next(m[0] for m in re.finditer(r"\S+", row) if cells(row[: m.end()]) == edge)


def assert_fits(screen, columns):
    notices = ("Not in the vocabulary", "unknown to the model")  # the terminal wraps these
    lines = [line for line in screen.lines if not any(notice in line for notice in notices)]
    assert max(map(cells, lines)) <= columns
    assert not COLOUR.search(screen.raw)


def assert_harmless(screen):
    assert not re.search("[\0-\x09\x0b\x0c\x0e-\x1f\x7f-\x9f💯]", CONTROL.sub("", screen.raw))


@pytest.mark.parametrize("columns", [80, 120])
@pytest.mark.parametrize("name", MODELS)
def test_a_trace_lines_up_and_shows_the_numbers_of_its_json(cli, name, columns):
    use(name)
    text = WORDS if name == "word" else MIXED * 2
    trace = json.loads(cli("trace", text, "--json").out)
    screen = on_terminal(cli, "trace", text, columns=columns)
    assert_fits(screen, columns)

    header, rows = table_under(screen, "top of ŷ<t>")
    for step, row in zip(trace["steps"], rows, strict=True):
        assert re.search("[▁-█]{4}", row)
        if step["y"] is not None:
            assert cell_under(header, "L<t>", row) == f"{step['loss']:.3f}"
    assert f"L = Σ L<t> = {trace['loss']:.3f}" in screen.lines

    title = "‖∂L<T>/∂[a;c]‖" if "Γf" in screen.text else "‖∂L<T>/∂a<t>‖"
    header, rows = table_under(screen, title)
    for step, row in zip(trace["steps"], rows, strict=True):
        assert cell_under(header, title, row) == f"{step['last_state_gradient']:.1e}"
    whole = float(cell_under(header, "sum", rows[0]))
    assert whole == pytest.approx(trace["gradients"]["W_aa"], rel=0.05, abs=1e-3)
    assert re.findall(r"1e-?\d+", header) == ["1e-8", "1e2"]
    said = re.search(r"back to step (\d+), .* (fell|grew) by a factor of (\S+)\.", screen.text)
    norms = [step["last_state_gradient"] for step in trace["steps"]]
    factor = float(said[3].replace(",", "")) ** (1 if said[2] == "fell" else -1)
    assert factor == pytest.approx(norms[-1] / norms[int(said[1]) - 1], rel=0.06)

    steps = json.loads(cli("trace", text, "--unit", 3, "--json").out)["steps"]
    screen = on_terminal(cli, "trace", text, "--unit", 3, columns=columns)
    assert_fits(screen, columns)
    header, rows = table_under(screen, "x<t>")
    for symbol, key in ("a<t>", "a"), ("Γf", "forget"), ("Γu", "update"), ("Γr", "reset"):
        if key in steps[0]:
            shown = [cell_under(header, symbol, row) for row in rows]
            assert shown == [f"{step[key]:.2f}" for step in steps]


@pytest.mark.parametrize("columns", [80, 120])
@pytest.mark.parametrize(
    ("name", "source"),
    [("lstm", ["--text", MIXED + "\u0301\u200b"]), ("word", ["--text", WORDS]), ("tagger", ["t"])],
)
def test_token_rows_line_up_and_their_bars_follow_the_loss(cli, name, source, columns):
    use(name)
    Path("t").write_text("韓\tB-PER\n信\tI-PER\nx\tO\n兵\tB-LOC\n", "utf-8")
    out = cli("eval", *source, "--per-token", "--json").out
    losses = [json.loads(line)["loss"] for line in out.splitlines()]
    screen = on_terminal(cli, "eval", *source, "--per-token", columns=columns)
    assert_fits(screen, columns)
    header, rows = table_under(screen, "best guess")
    rows = [row for row in rows if re.match(r" *\d+  ", row)]  # a notice may follow them
    assert [cell_under(header, "L<t>", row) for row in rows] == [f"{x:.3f}" for x in losses]
    bars = [row.count("━") for _, row in sorted(zip(losses, rows, strict=True))]
    assert bars == sorted(bars) and bars[-1] > 0
    assert f"L = Σ L<t> = {sum(losses):.3f}" in screen.text
    assert "* is not in the vocabulary" in screen.text


@pytest.mark.parametrize(
    ("name", "arguments", "expected", "height"),
    [
        ("lstm", ["eval", "--text", MIXED], "without context", 8),
        ("lstm", ["eval", "--text", "韓信" * 99 + "\nx", "--per-line"], "韓信韓信", 3),
        ("word", ["sample", "--seed", WORDS, "--next", 5], "probability", 7),
        ("lstm", ["inspect", "--similar", "三"], "nearest to '三'", 12),
        ("lstm", ["build-vocab", SAMPLES / "corpus.txt"], "commonest", 16),
        ("tagger", ["eval", SAMPLES / "entities.tsv"], "exact spans", 6),
        ("classifier", ["label", "--text", "Rain.\n\n雨"], "%  Rain.", 3),
    ],
)
def test_nothing_wraps_at_80_columns(cli, name, arguments, expected, height):
    use(name)
    screen = on_terminal(cli, *arguments)
    assert_fits(screen, 80)
    assert expected in screen.text
    drawn = re.sub(r"(?ms)^[^\n]*(Not in the|to the model).*?\.\n", "", screen.text)  # no notices
    assert len(drawn.splitlines()) == height


def test_a_notice_wraps_between_words_on_a_terminal_and_not_in_a_pipe(cli):
    arguments = "train", SAMPLES / "places.txt", "--steps", 2, "--force"
    notice = next(line for line in cli(*arguments).err.splitlines() if "like a list" in line)
    screen = on_terminal(cli, *arguments, columns=40)
    assert len(notice) > 40 and screen.lines[:2] == textwrap.wrap(notice, 40)[:2]


def test_colour_adds_nothing_that_the_plain_screen_lacks(cli):
    use("lstm")
    plain, coloured = (on_terminal(cli, "trace", MIXED, colour=on) for on in (False, True))
    assert COLOUR.search(coloured.raw) and coloured.lines == plain.lines


@pytest.mark.parametrize(
    ("token", "shown"),
    [(" ", "␣"), ("\n", "↵"), ("\u0301", "◌\u0301"), ("\u200b", r"\u200b"), ("\u202e", r"\u202e")],
)
def test_a_token_that_has_no_shape_gets_one(token, shown):
    assert visible(token) == shown


def test_hostile_text_and_paths_stay_text(cli):
    Path("text").write_text((HOSTILE + "\n") * 20, "utf-8")
    path = "[red]:100:\x1b]0;t\x07.npz"
    tiny_run = "--pretokenized", "--hidden", 8, "--steps", 3, "--threads", 1
    screens = {
        "train": ["train", "text", *tiny_run, "-o", path],
        "vocabulary": ["build-vocab", "text", "--pretokenized"],
        "tokens": ["inspect", path, "--tokens"],
        "inspect": ["inspect", path],
        "similar": ["inspect", path, "--similar", "[/x]"],
        "next": ["sample", "-m", path, "--seed", "[/x]", "--next", 20],
        "per-token": ["eval", "text", "-m", path, "--per-token"],
        "per-line": ["eval", "text", "-m", path, "--per-line"],
        "trace": ["trace", HOSTILE, "-m", path],
    }
    for name, arguments in screens.items():
        screen = on_terminal(cli, *arguments, columns=120, colour=True)
        assert_harmless(screen)
        expected = [r"[red]:100:\x1b]0;t\x07.npz"] if name == "inspect" else SHOWN.split()
        assert [word for word in expected if word not in screen.text] == [], name


@pytest.mark.parametrize("task", ["tag", "classify"])
def test_hostile_labels_stay_text(cli, task):
    labels = ["[/x]", ":100:", "\x1b]0;t"]
    rows = [f"a\t{label}\n\n" if task == "tag" else f"{label}\ta\n" for label in labels]
    Path("rows.tsv").write_text("".join(rows * 5), "utf-8")
    rnncli.train("rows.tsv", task=task, hidden=8, steps=3, threads=1, output="model.npz")
    training = (
        "train",
        "rows.tsv",
        "--task",
        task,
        "--hidden",
        8,
        "--steps",
        3,
        "--threads",
        1,
        "-o",
        "other.npz",
    )
    for arguments in training, ["inspect"], ["eval", "rows.tsv"], ["trace", "a"]:
        screen = on_terminal(cli, *arguments, columns=120, colour=True)
        assert_harmless(screen)
        assert all(label in screen.text for label in ("[/x]", ":100:", r"\x1b]0;t")), arguments
    screen = on_terminal(cli, "label", "--text", HOSTILE, columns=500, colour=True)
    assert_harmless(screen)
    assert r"\x00" in screen.text
