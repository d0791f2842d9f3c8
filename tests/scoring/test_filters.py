"""Choosing lines: --keep-best, --keep-worst and --keep-below."""

import gzip
import json
import math
import re
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from project import process
from pytest import approx
from terminal import on_terminal
from toys import losses, records, toy

RNG = np.random.default_rng(0)
LINES = list(dict.fromkeys("".join(RNG.choice(list("abc韓"), 9)) for _ in range(150)))[:100]


def as_text(lines):
    return "".join(line + "\n" for line in lines)


def bits_per_char(model, line):
    bits = losses(model, line + "\n").sum() / math.log(2) + 24 * line.count("韓")
    return bits / (len(line) + 1)


def chosen(lines, scores, count):
    """The lines with the lowest scores, in their own order."""
    return [lines[n] for n in sorted(sorted(range(len(lines)), key=scores.__getitem__)[:count])]


@pytest.mark.parametrize(("flag", "sign"), [("--keep-best", 1), ("--keep-worst", -1)])
@pytest.mark.parametrize(
    ("amount", "count"),
    [("7", 7), ("0", 0), ("500", 100), ("29%", 29), ("57%", 57), ("12.9%", 12), ("100%", 100)],
)
def test_a_filter_equals_sorting_all_the_scores(cli, monkeypatch, flag, sign, amount, count):
    monkeypatch.setattr("rnncli.formats.fields.GROUP", 70)
    model = toy()
    expected = chosen(LINES, [sign * bits_per_char(model, line) for line in LINES], count)
    Path("a.txt").write_text(as_text(LINES[:30]), "utf-8")
    result = cli("eval", "a.txt", "-", flag, amount, stdin=as_text(LINES[30:]))
    assert result.out == as_text(expected)
    assert f"Kept {count} of 100 lines" in result.err


@pytest.mark.parametrize("flag", ["--keep-best", "--keep-worst"])
def test_a_tie_goes_to_the_earlier_line(cli, flag):
    toy()
    assert cli("eval", "--ids", flag, 2, stdin="z ab\ny ab\nx ab\n").out == "z ab\ny ab\n"


@pytest.mark.parametrize("flag", ["--keep-best", "--keep-worst"])
def test_blank_lines_are_neither_kept_nor_counted(cli, flag):
    toy()
    text = "\nab  \n \t\n\u3000\n  ca\n\n"
    result = cli("eval", flag, 5, stdin=text)
    assert result.out == "ab  \n  ca\n" and "Left out 4 blank lines" in result.err
    assert cli("eval", flag, "50%", stdin=text).out in ("ab  \n", "  ca\n")
    for nothing in "", "\n\n":
        result = cli("eval", flag, 5, stdin=nothing)
        assert (result.code, result.out) == (0, "") and "Kept 0 of 0 lines." in result.err


def test_the_report_gives_the_threshold_and_percentiles_and_no_warning(cli):
    model = toy()
    scores = sorted(bits_per_char(model, line) for line in LINES)
    between = (scores[39] + scores[40]) / 2
    for flags, count, threshold in (
        (["--keep-best", 10], 10, scores[9]),
        (["--keep-worst", 10], 10, scores[-10]),
        (["--keep-below", between], 40, between),
    ):
        kept, spread = cli("eval", *flags, stdin=as_text(LINES)).err.splitlines()
        assert kept.startswith(f"Kept {count} of 100 lines ({count}.0%), with bits_per_char")
        assert float(kept.split()[-1][:-1]) == approx(threshold, abs=1e-3)
        shown = {int(p): float(value) for value, p in re.findall(r"(\S+) \((\d+)%\)", spread)}
        assert shown == approx({p: np.percentile(scores, p) for p in (5, 25, 50, 75, 95)}, abs=0.01)


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize(
    ("data", "flags"),
    [
        (b"\xef\xbb\xbf" + "\r\n".join(LINES).encode(), []),
        (as_text(LINES).encode("utf-16"), ["--encoding", "utf-16"]),
        (gzip.compress(as_text(LINES).encode()), []),
    ],
    ids=["windows", "utf-16", "gzip"],
)
def test_a_file_as_people_save_it_gives_the_same_lines(cli, data, flags, piped):
    toy()
    Path("a.txt").write_bytes(data)
    result = cli("eval", "-" if piped else "a.txt", "--keep-best", "30%", *flags, stdin=data)
    lines = result.out.removeprefix("\ufeff").splitlines()
    assert lines == cli("eval", "--keep-best", 30, stdin=as_text(LINES)).out.splitlines() != []


def test_records_come_back_unchanged_and_notices_come_once(cli):
    model = toy()
    expected = chosen(range(100), [bits_per_char(model, line) for line in LINES], 10)
    rows = [f'{n}.10,"{line}"' for n, line in enumerate(LINES)]
    Path("a.csv").write_text(as_text(["n,text", "0,", *rows]), "utf-8")
    result = cli("eval", "a.csv", "--field", "text", "--keep-best", "10%")
    assert result.out == as_text(["n,text", *(rows[n] for n in expected)])

    rows = [json.dumps({"text": line}) for line in LINES]
    text = as_text([*rows[:5], '{"text": null}', "{", "", *rows[5:]])
    result = cli("eval", "--field", "text", "--keep-best", "10%", "--skip-bad", stdin=text)
    assert result.out == as_text(rows[n] for n in expected)
    assert result.err.count("1 malformed record") == 1 and "10 of 100 records" in result.err


@pytest.mark.parametrize("flags", [("--keep-below", 0.001), ("--keep-best", "10%")])
def test_a_table_keeps_its_header_when_no_row_is_kept(cli, flags):
    toy()
    result = cli("eval", "--format", "csv", *flags, stdin="n,text\n1,abc\n2,cab\n")
    assert (result.code, result.out) == (0, "n,text\n")


def test_with_against_a_filter_goes_by_the_margin(cli):
    toy(cell="gru").save("other.npz")
    toy()
    text, flags = as_text(LINES), ("--against", "other.npz")
    rows = records(cli("eval", *flags, "--per-line", "--json", stdin=text))
    margins = [row["margin"] for row in rows]
    result = cli("eval", *flags, "--keep-best", "20%", stdin=text)
    assert result.out == as_text(chosen(LINES, margins, 20)) and "with margin up to" in result.err
    assert result.out != cli("eval", "--keep-best", "20%", stdin=text).out
    below = [line for line, margin in zip(LINES, margins, strict=True) if margin < -0.1]
    assert cli("eval", *flags, "--keep-below", -0.1, stdin=text).out == as_text(below) != ""


@pytest.mark.parametrize(("new", "code"), [("abc\ncab\nbb\n", 0), ("abc\n", 1), ("bb\ncab\n", 1)])
def test_a_file_may_grow_between_its_readings_but_not_change(cli, monkeypatch, new, code):
    toy()
    Path("a.log").write_text("abc\ncab\n")
    monkeypatch.setattr(
        "rnncli.formats.records.Notices.finish", lambda *_: Path("a.log").write_text(new)
    )
    result = cli("eval", "a.log", "--keep-best", "100%")
    assert result.code == code
    assert "a.log changed" in result.err if code else result.out == "abc\ncab\n"


def test_a_pipe_is_not_held_in_memory(cli, monkeypatch):
    monkeypatch.setattr("rnncli.formats.source.CHUNK", 10_000)
    toy()
    peaks = []
    for count in 2_000, 2_000, 20_000:  # the first run loads modules
        data = (b"abc" * 70 + b"\n") * count
        tracemalloc.start()
        assert cli("eval", "--keep-worst", 1, stdin=data).out == "abc" * 70 + "\n"
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert (peaks[2] - peaks[1]) / 18_000 < 40  # bytes for a line of 211


def test_a_real_pipe_can_be_ranked():
    model = toy()
    done = process("eval", "--keep-worst", 1, input=as_text(LINES).encode())
    assert done.stdout.decode() == max(LINES, key=lambda line: bits_per_char(model, line)) + "\n"


def test_progress_is_logged_or_is_redrawn_and_then_erased(cli, monkeypatch):
    monkeypatch.setattr("rnncli.display.progress.LOG_SECONDS", 0)
    monkeypatch.setattr("rnncli.display.progress.DELAY_SECONDS", 0)
    monkeypatch.setattr("rnncli.formats.source.CHUNK", 100)
    toy()
    Path("a.txt").write_bytes(b"abcabcabc\n" * 40)
    log = cli("eval", "a.txt", "--keep-best", 1).err.splitlines()
    assert re.fullmatch(r"\[#{8}-{22}\] 25%  0:0\d left", log[1])
    raw = on_terminal(cli, "eval", "a.txt", "--keep-best", 1).raw
    assert re.match(r"([^\r\n]+\r)+ {15,}\rabcabcabc\nKept 1 of 40", raw)


@pytest.mark.parametrize("amount", ["0.3", "-1", "101%", "%", "ten", "1e3", "", "３"])
def test_an_amount_must_be_a_count_or_a_share(cli, amount):
    toy()
    result = cli("eval", f"--keep-best={amount}", stdin="a")
    assert result.code == 2 and "--keep-best must be a count" in result.err
