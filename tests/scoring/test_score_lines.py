"""Scoring a line at a time: --per-line, --ids, --field and --keep-below."""

import json
import math
import subprocess
import threading

import numpy as np
import pytest
from project import COMMAND
from pytest import approx
from toys import cells, close_to, losses, records, toy

from rnncli.formats import fields

PER_LINE = ["log_prob", "tokens", "unknown", "perplexity", "bits", "bits_per_char", "text"]
PER_LINE += ["repeated"]


def rows_for(cli, lines, *flags):
    text = "".join(line + "\n" for line in lines)
    return records(cli("eval", "--per-line", "--json", *flags, stdin=text))


@pytest.mark.parametrize("lines", [None, True])
def test_each_line_gets_a_row_even_a_blank_one(cli, lines):
    model, texts = toy(lines=lines), ["abc", "", "b韓", "abc", "", ""]
    for row, text in zip(rows_for(cli, texts), texts, strict=True):
        L, n, unknown = losses(model, text + "\n").sum(), len(text) + 1, text.count("韓")
        bits = L / math.log(2) + 24 * unknown
        values = -L, n, unknown, math.exp(L / n), bits, bits / n, text, 0
        assert list(row) == PER_LINE
        assert row == close_to(dict(zip(PER_LINE, values, strict=True)))


@pytest.mark.parametrize("cell", ["elman", "gru", "lstm", "jordan"])
def test_a_line_scores_the_same_alone_and_in_any_order(cli, cell):
    model, rng = toy(cell=cell, initial_state="random"), np.random.default_rng(0)
    texts = ["".join(rng.choice(list("abc"), n)) for n in rng.integers(0, 20, 300)]
    together = [row["log_prob"] for row in rows_for(cli, texts)]
    backwards = [row["log_prob"] for row in rows_for(cli, texts[::-1])]
    assert backwards[::-1] == approx(together, rel=1e-5)
    assert [model.score(text).log_prob for text in texts[:20]] == approx(together[:20], rel=1e-5)


def test_token_losses_add_up_to_their_line(cli):
    toy(cell="lstm")
    texts = ["abc", "", "c韓a"]
    tokens = rows_for(cli, texts, "--per-token")
    for number, line in enumerate(rows_for(cli, texts), 1):
        own = [row for row in tokens if row["line"] == number]
        assert -sum(row["loss"] for row in own) == approx(line["log_prob"])
        assert sum(row["bits"] for row in own) == approx(line["bits"])


def test_it_answers_each_line_before_the_next_arrives():
    model, pipe = toy(), subprocess.PIPE
    with subprocess.Popen([*COMMAND, "eval", "--per-line"], stdin=pipe, stdout=pipe) as child:
        watchdog = threading.Timer(120, child.kill)
        watchdog.start()
        try:
            for text in "abc\n", "\n", "ca\n":
                child.stdin.write(text.encode())
                child.stdin.flush()
                answer = child.stdout.readline().split(b"\t")
                assert float(answer[0]) == approx(-losses(model, text).sum(), rel=1e-5)
        finally:
            watchdog.cancel()
    assert child.returncode == 0


def test_ids_come_first_and_are_not_scored(cli):
    model, text = toy(), "u1 ab c\nu2\tca\nu3\n"
    header, *rows = cells(cli("eval", "--ids", "--header", stdin=text))
    assert header == ["id", *PER_LINE]
    assert [(row[0], row[-2]) for row in rows] == [("u1", "ab c"), ("u2", "ca"), ("u3", "")]
    assert float(rows[1][1]) == approx(-losses(model, "ca\n").sum(), rel=1e-5)
    tokens = cells(cli("eval", "--ids", "--per-token", stdin=text))
    assert [row[0] for row in tokens] == ["u1"] * 5 + ["u2"] * 3 + ["u3"]


@pytest.mark.parametrize("lines", [None, True])
def test_a_record_comes_back_whole_with_its_scores(cli, lines):
    model, record = toy(lines=lines), r'{"n": 1.10, "text":"ab\r\n\nc", "名": [1e999]}'
    first = cli("eval", "--field", "text", stdin=record + "\n")
    assert first.out.startswith(record[:-1] + ', "rnncli": {')
    scores = records(first)[0]["rnncli"]
    assert list(scores) == [name for name in PER_LINE if name != "text"]
    assert scores["log_prob"] == approx(-losses(model, "ab\nc\n" if lines else "ab\n\nc\n").sum())
    again = cli("eval", "--field", "text", stdin=first.out)
    assert again.out.count("rnncli") == 1 and records(again)[0]["rnncli"] == scores


def test_a_fields_tokens_are_on_its_records_line(cli):
    toy()
    text = '{"t": "a\\nb"}\n{"t": "c"}\n'
    rows = cells(cli("eval", "--field", "t", "--per-token", "--header", stdin=text))
    assert [row[1] for row in rows] == ["line", "1", "1", "1", "1", "2", "2"]


@pytest.mark.parametrize(
    "bad",
    ["{", "[1]", '{"other": "a"}', '{"text": 5}', "[" * 100_000],
    ids=lambda bad: bad[:16],
)
def test_a_malformed_record_is_named_after_the_good_ones_are_written(cli, tmp_path, bad):
    toy()
    (tmp_path / "web.jsonl").write_text('{"text": "a"}\n' + bad + "\n")
    result = cli("eval", "web.jsonl", "--field", "text")
    assert result.code == 1 and "web.jsonl, line 2:" in result.err
    assert json.loads(result.out)["text"] == "a"


@pytest.mark.parametrize(
    ("flags", "form"), [([], "{}  "), (["--ids"], "u {}"), (["--field", "t"], '{{"t":  "{}"}}')]
)
def test_keep_below_prints_the_cheaper_lines_unchanged(cli, flags, form):
    model, texts = toy(), ["abc", "韓信", "cab", "e\u0301e\u0301"]
    bar = max(model.score(text).bits_per_char for text in ("abc", "cab")) + 0.01
    lines = [form.format(text) + "\n" for text in texts]
    result = cli("eval", "--keep-below", bar, *flags, stdin="".join(lines))
    assert result.out == lines[0] + lines[2]
    assert cli("eval", "--keep-below", 0, *flags, stdin="".join(lines)).out == ""


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_many_groups_come_out_in_order_whatever_the_threads(cli, monkeypatch, precision):
    monkeypatch.setattr(fields, "GROUP", 100)
    toy(hidden=40, embedding=8)
    texts = ["abc" * (n % 7) + "cb" * (n % 11) + "a" for n in range(200)]
    given = "".join(f'{{"text": "{text}"}}\n' for text in texts) + "broken\n{}\n"
    flags = "eval", "--field", "text", "--precision", precision, "--threads"
    one, two = (cli(*flags, threads, stdin=given) for threads in (1, 2))
    assert one == two and two.code == 1 and "line 201" in two.err
    assert [json.loads(line)["text"] for line in two.out.splitlines()] == texts
