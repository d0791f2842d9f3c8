"""`correct`, against exhaustive search and on texts that a model knows by heart."""

import itertools
import json
import subprocess
import unicodedata
from pathlib import Path

import pytest
from project import COMMAND
from pytest import approx
from terminal import on_terminal
from toys import CLASSES, WORDS, records, saved, toy, trained

import rnncli

TEXT = "the river runs to the sea.\nle café est très chaud.\n韓信將兵，多多益善。\n皇后走後。\n"


@pytest.fixture
def model():
    return saved(trained(TEXT * 8, lines=True, hidden=48, steps=250, lr=0.02, dropout=0))


def test_a_wide_beam_equals_exhaustive_search_for_insertions_and_a_map():
    Path("map.tsv").write_text("ab\tc\nb\taca\n")
    middles = ["c", *(f"a{gap}{b}" for gap in ("", "c") for b in ("b", "aca"))]
    texts = ["c" + "".join(parts) for parts in itertools.product(["", "c"], middles, ["", "c"])]
    for known in "ccacaca", "ccc", "cacbc":
        model = trained(f"{known}\nbca\n" * 8, lines=True, hidden=16, steps=60, lr=0.05, dropout=0)
        best = max(texts, key=lambda text: model.score(text).log_prob)
        assert model.correct("cab", insert="c", map="map.tsv", beam=1000).text == best != "cab"


@pytest.mark.parametrize(
    ("flags", "text", "expected"),
    [
        ([], "teh rivver runs to th sca.", "the river runs to the sea."),
        (["--insert", " "], "theriverrunstothesea.", "the river runs to the sea."),
        (["--insert", "，。"], "韓信將兵多多益善", "韓信將兵，多多益善。"),
        (["--accents"], "le cafe est tres chaud.", "le café est très chaud."),
        (["--accents"], "le cafe est tres chaut.", "le café est très chaut."),
        (["--map", "map.tsv"], "皇后走后。", "皇后走後。"),
        (["--map", "map.tsv"], "the river runs to tlie sea.", "the river runs to the sea."),
    ],
)
def test_each_kind_of_edit(cli, model, flags, text, expected):
    Path("map.tsv").write_bytes("\ufeffFrom\tTo\r\n后\t後\r\n\r\nli\th\r\nx\t¥\r\n".encode())
    assert cli("correct", *flags, stdin=f"{text}\n\n{expected}").out == f"{expected}\n\n{expected}"


def test_what_is_not_edited_comes_back_exactly(cli, model):
    lines = [
        "\t  the rivver 😀 runs\xa0to the sea. \t",
        unicodedata.normalize("NFD", "le café esst très chaud."),
    ]
    result = records(cli("correct", "--json", stdin="\n".join(lines)))
    assert result[0]["text"] == lines[0].replace("vv", "v")
    assert result[1]["text"] == lines[1].replace("ss", "s")
    for line, found in zip(lines, result, strict=True):
        assert found["original"] == line and found["edits"]
        assert all(line[edit["start"] : edit["end"]] == edit["old"] for edit in found["edits"])


@pytest.mark.parametrize("word", ["rivver7", "rivver://a", "rivver@a", "rivver_a", "rivverΩ"])
def test_a_word_that_is_not_prose_is_left_alone(word):
    model = trained(TEXT * 8 + "7:/@_\n", lines=True, hidden=48, steps=250, lr=0.02, dropout=0)
    assert model.correct(f"teh {word}", error_rate=0.1).text.split(" ")[:2] == ["the", word]


def test_an_edit_has_its_offsets_and_its_gain(model):
    right = "the river runs to the sea."
    [edit] = model.correct("\nthe river runs to teh sea.").edits
    gain = model.score(right.replace("o the", "o teh")).bits - model.score(right).bits
    assert (edit.start, edit.end, edit.old, edit.new) == (20, 22, "eh", "he")
    assert edit.bits == approx(gain, rel=1e-3)


def test_a_lower_error_rate_makes_fewer_fixes(model):
    assert model.correct("the rivver", error_rate=1e-30).text == "the rivver"


def test_records_come_back_with_their_corrections(cli, model):
    lines = [{"n": 1, "t": "the rivver runs to the sea.\nle café est trèss chaud."}, {"t": None}]
    fixed, null = records(cli("correct", "--field", "t", stdin="\n".join(map(json.dumps, lines))))
    assert fixed["t"] == lines[0]["t"] and len(fixed["rnncli"]["edits"]) == 2
    assert fixed["rnncli"]["text"] == "\n".join(TEXT.split("\n")[:2])
    assert null["rnncli"] == {"text": None, "edits": []}


def test_a_terminal_marks_the_edits(cli, model):
    screen = on_terminal(cli, "correct", "--text", "the river runs to the sca.", colour=True)
    assert screen.lines[0] == "the river runs to the sea." and "me\x1b[0ma." in screen.raw


def test_it_answers_each_line_before_the_next_arrives(model):
    pipe = subprocess.PIPE
    with subprocess.Popen([*COMMAND, "correct"], stdin=pipe, stdout=pipe) as child:
        for _ in range(2):
            child.stdin.write(b"teh river runs to the sea.\n")
            child.stdin.flush()
            assert child.stdout.readline() == b"the river runs to the sea.\n"


def test_refusals(cli, model):
    Path("bad.tsv").write_text("a b\n")
    for flags, code, cause in [
        (["--insert", "¥"], 2, "'¥'"),
        (["--insert", ""], 2, "--insert"),
        (["--accents", "--error-rate", 0.1], 2, "--error-rate"),
        (["--map", "bad.tsv"], 1, "bad.tsv, line 1"),
        (["--map", "missing.tsv"], 1, "missing.tsv"),
    ]:
        result = cli("correct", "--text", "a", *flags)
        assert (result.code, result.out) == (code, "") and cause in result.err
    for other in toy(WORDS, level="word"), toy(CLASSES, task="classify"):
        with pytest.raises(rnncli.RnncliError, match="rnncli train FILE --level char"):
            other.correct("a")
