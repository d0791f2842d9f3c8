"""Comparing models with `eval --against`."""

import csv
import io
import json
from pathlib import Path

import pytest
from pytest import approx
from terminal import cells as width
from terminal import on_terminal
from toys import CLASSES, KINGS, WORDS, cells, records, toy

TEXT = "the king is here\n\nthe red   fox ran.\n韓信將兵\nI love her\n"
PATHS = ["model.npz", "words.npz", "subwords.npz", "lines.npz"]
AGAINST = [word for path in PATHS[1:] for word in ("--against", path)]


@pytest.fixture(autouse=True)
def _models(_in_an_empty_folder):
    pytest.importorskip("sentencepiece")
    toy(WORDS, level="word").save("words.npz")
    toy(KINGS, level="subword").save("subwords.npz")
    toy(WORDS, lines=True).save("lines.npz")
    toy(KINGS)


@pytest.mark.parametrize("flags", [[], ["--adapt"], ["--context", "the ", "--no-line-end"]])
def test_the_summary_equals_separate_runs(cli, flags):
    Path("a.txt").write_text("here is the fox\n")

    def run(*more):
        return cli("eval", "a.txt", "-", *flags, *more, stdin=TEXT)

    alone = [records(run("-m", path, "--json"))[0] | {"model": path} for path in PATHS]
    assert records(run(*AGAINST, "--json")) == alone
    together = run(*AGAINST, "--header")
    header, *rows = cells(together)
    assert header[-2:] == ["accuracy", "model"] and together.err == ""
    assert rows == [[*cells(run("-m", path))[0], path] for path in PATHS]


def test_the_lines_equal_separate_runs(cli):
    def run(*flags):
        return cli("eval", "--per-line", "--json", *flags, stdin=TEXT)

    alone, together = [records(run("-m", path)) for path in PATHS], run(*AGAINST)
    for row, ours, *others in zip(records(together), *alone, strict=True):
        bits = [one["bits"] for one in (ours, *others)]
        margin = ours["bits_per_char"] - min(one["bits_per_char"] for one in others)
        assert row == ours | {"best": PATHS[bits.index(min(bits))], "margin": approx(margin)}
        assert list(row)[-3:] == ["best", "margin", "repeated"]
    assert len({row["best"] for row in records(together)}) > 1 and together.err == ""


def test_a_tie_goes_to_the_first_model(cli):
    (row,) = records(cli("eval", "--against", "./model.npz", "--per-line", "--json", stdin="he"))
    assert (row["best"], row["margin"]) == ("model.npz", 0)


def test_records_gain_the_best_model_and_the_margin(cli):
    (line,) = records(cli("eval", *AGAINST, "--per-line", "--json", stdin="the fox"))
    text = '{"text": "the fox"}\n{"text": null}\n'
    first, null = (r["rnncli"] for r in records(cli("eval", *AGAINST, "--field=text", stdin=text)))
    assert first | {"text": "the fox"} == line and null == dict.fromkeys(first)
    Path("a.csv").write_text("id,text\n1,the fox\n")
    (row,) = csv.DictReader(io.StringIO(cli("eval", "a.csv", *AGAINST, "--field=text").out))
    assert row["rnncli_best"] == line["best"]
    assert float(row["rnncli_margin"]) == approx(line["margin"])


def test_a_repeated_model_flag_points_to_against(cli):
    result = cli("eval", "-m", "model.npz", "-m", "words.npz", stdin=TEXT)
    assert (result.code, result.out) == (2, "") and "--against" in result.err


def test_every_model_must_be_a_language_model_that_is_there(cli):
    toy(CLASSES, task="classify").save("classes.npz")
    toy()
    for flags, message in (
        ("--against classes.npz", "classes.npz is a classifier, and --against needs"),
        ("--against missing.npz", "There is no missing.npz"),
        ("-m classes.npz --against model.npz", "--against needs a language model"),
        ("-m classes.npz --per-word", "--per-word needs a language model"),
        ("-m classes.npz --context a", "--context needs a language model"),
        ("-m classes.npz --keep-best 1", "--keep-best needs a language model"),
    ):
        result = cli("eval", *flags.split(), stdin=TEXT)
        assert (result.code, result.out) == (1, "") and message in result.err


def test_the_tables_fit_and_show_the_numbers_of_the_json(cli):
    long = "[red]" + "韓信" * 20 + "-last.npz"
    Path("lines.npz").rename(long)
    flags = "--text", TEXT + "\x1b[2J" + "韓" * 60, "--against", "words.npz", "--against", long
    summaries = records(cli("eval", *flags, "--json"))
    screen = on_terminal(cli, "eval", *flags)
    fewest = min(row["bits_per_char"] for row in summaries)
    for row, line in zip(summaries, screen.lines[2:5], strict=True):
        name, bits = line.split()[:2]
        assert row["model"].endswith(name.lstrip("…")) and bits == f"{row['bits_per_char']:.3f}"
        assert ("✓" in line) == (row["bits_per_char"] == fewest)
    assert max(map(width, screen.lines)) <= 80

    rows = map(json.loads, cli("eval", *flags, "--per-line", "--json").out.splitlines())
    screen = on_terminal(cli, "eval", *flags, "--per-line")
    for row, line in zip(rows, screen.lines[1:-1], strict=True):
        _, margin, name = line.split()[:3]
        assert margin == f"{row['margin']:+.2f}" and row["best"].endswith(name.lstrip("…"))
    assert max(map(width, screen.lines)) <= 80 and "\x1b[2J" not in screen.raw
