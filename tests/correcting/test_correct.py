"""`correct`, against exhaustive search and on texts that a model knows by heart."""

import itertools
import json
import math
import subprocess
import unicodedata
from pathlib import Path

import pytest
from project import COMMAND
from pytest import approx
from terminal import on_terminal
from toys import CLASSES, WORDS, losses, records, saved, toy, trained

import rnncli

TEXT = "the river runs to the sea.\nle café est très chaud.\n韓信將兵，多多益善。\n皇后走後。\n"


@pytest.fixture
def model():
    return saved(trained(TEXT * 8, lines=True, hidden=48, steps=250, lr=0.02, dropout=0))


def typo_costs(text, rate):
    """Every text that edits can make of one word of a, b and c, with the lowest cost of each."""
    slip, stray = -math.log(rate / 4), -math.log(rate / 4 / 3)

    def rest(i):
        for inserted, cost in [("", 0), *((c, slip) for c in "abc")]:
            if i == len(text):
                yield inserted, cost
                continue
            moves = [(text[i], 1, 0), ("", 1, stray), *((c, 1, stray) for c in "abc")]
            moves += [(text[i + 1] + text[i], 2, slip)] if text[i + 1 :] else []
            for written, used, more in moves:
                for tail, last in rest(i + used):
                    yield inserted + written + tail, cost + more + last

    costs = {}
    for written, cost in rest(0):
        costs[written] = min(cost, costs.get(written, math.inf))
    return costs


def sharpened(lines):
    """A random model that is sure enough of itself for edits to pay."""
    model = toy(lines=lines)
    model.data.params["W_ya"] *= 3
    return model


@pytest.mark.parametrize("lines", [None, True])
def test_a_wide_beam_equals_exhaustive_search_for_typos(lines):
    model, changed = sharpened(lines), 0
    for text in "ab", "cc", "ba", "cab":
        costs = typo_costs(text, 0.3)
        best = min(costs, key=lambda new: losses(model, new + "\n").sum() + costs[new])
        assert model.correct(text, beam=1000, error_rate=0.3).text == best
        changed += best != text
    assert changed >= 2


def test_an_edit_in_a_word_with_a_capital_must_gain_four_nats_more():
    model = trained("Abc\nabc\n" * 8, lines=True, hidden=16, steps=40, lr=0.03, dropout=0)
    for typo, right, more in ("acb", "abc", 0), ("Acb", "Abc", 4):
        gain = model.score(right).log_prob - model.score(typo).log_prob
        just_enough = 4 * math.exp(more - gain)  # the rate at which a swap costs all of its gain
        assert model.correct(typo, error_rate=1.1 * just_enough, beam=100).text == right
        assert model.correct(typo, error_rate=0.9 * just_enough, beam=100).text == typo


def test_a_wide_beam_equals_exhaustive_search_for_insertions_and_a_map():
    Path("map.tsv").write_text("ab\tc\nb\taca\n")
    middles = ["c", *(f"a{gap}{b}" for gap in ("", "c") for b in ("b", "aca"))]
    texts = ["c" + "".join(parts) for parts in itertools.product(["", "c"], middles, ["", "c"])]
    for known in "ccacaca", "ccc", "cacbc":
        model = trained(f"{known}\nbca\n" * 8, lines=True, hidden=16, steps=60, lr=0.05, dropout=0)
        best = max(texts, key=lambda text: model.score(text).log_prob)
        assert model.correct("cab", insert="c", map="map.tsv", beam=1000).text == best != "cab"


def test_a_stream_model_reads_each_line_after_the_uncorrected_ones():
    model, text = sharpened(lines=None), "cab\nab\n\nba\ncc"
    corrected = model.correct(text, beam=1000, error_rate=0.3).text.split("\n")
    for n, line in enumerate(text.split("\n")[1:], 1):
        before = "".join(old + "\n" for old in text.split("\n")[:n])
        costs = typo_costs(line, 0.3) if line else {"": 0}
        best = min(costs, key=lambda new: losses(model, before + new + "\n").sum() + costs[new])
        assert corrected[n] == best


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
