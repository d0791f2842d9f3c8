"""Input that is refused early: endless combining marks, missing files and lone surrogates."""

import json
import os
import threading
from pathlib import Path

import pytest
from toys import ABC, CLASSES, records, toy

import rnncli
from rnncli import limits
from rnncli.formats.cleanup import clean, cleaned
from rnncli.formats.source import Source

MARKED = "a" + "\u0301\u0323" * 50_000


@pytest.mark.parametrize("size", [7, 333, 1000, 1001, 5000])
@pytest.mark.parametrize(
    ("base", "marks", "count"),
    [
        ("a", "\u0301\u0323", limits.MARKS // 2),
        ("\u1ead", "\u0301\ufeff", limits.MARKS - 2),  # the letter has two marks of its own
        (" ", "\u0f73", limits.MARKS // 2),  # it decomposes into two
    ],
    ids=["accents", "composed", "tibetan"],
)
def test_the_limit_on_marks_is_exact_wherever_chunks_are_cut(size, base, marks, count):
    def read(text):
        return "".join(cleaned(text[n : n + size] for n in range(0, len(text), size)))

    fitting = "x" * 150 + base + marks * count
    assert read(fitting + "b") == clean(fitting + "b\n")
    with pytest.raises(rnncli.RnncliError, match="over 1,000 combining marks"):
        read(fitting + "\u0301b")


@pytest.mark.parametrize(
    "command",
    [
        "train a.txt -q -o new.npz",
        "build-vocab a.txt",
        "eval a.txt",
        "eval a.txt --per-line",
        "eval a.jsonl --field text",
        "eval a.csv --field text",
        "eval --text MARKED",
        "sample --seeds a.txt",
        "sample --seed MARKED",
        "sample --template MARKED",
        "sample --stop MARKED",
        "trace MARKED",
        "inspect model.npz --similar MARKED",
    ],
)
def test_endless_marks_are_refused_however_they_come_in(cli, command):
    toy()
    Path("a.txt").write_text(MARKED, "utf-8")
    Path("a.jsonl").write_text(json.dumps({"text": MARKED}), "utf-8")
    Path("a.csv").write_text(f"id,text\n1,{MARKED}\n", "utf-8")
    result = cli(*command.replace("MARKED", MARKED).split())
    assert (result.code, result.err.count("\n")) == (1, 1) and "combining marks" in result.err


@pytest.mark.parametrize(
    ("task", "command"),
    [
        ("lm", "eval a.txt missing.txt"),
        ("lm", "eval a.txt missing.txt --per-line"),
        ("lm", "build-vocab a.txt missing.txt"),
        ("lm", "train a.txt missing.txt"),
        ("lm", "train missing.txt --valid a.txt"),
        ("lm", "train a.txt missing.txt --task classify"),
        ("classify", "eval a.txt missing.txt"),
        ("classify", "label a.txt missing.txt"),
    ],
)
def test_a_missing_file_fails_before_any_is_read(cli, monkeypatch, task, command):
    toy(CLASSES, task=task)
    Path("a.txt").write_text(CLASSES)
    monkeypatch.setattr(Source, "raw", lambda *arguments: pytest.fail("A file was read."))
    result = cli(*command.split())
    assert (result.code, result.out) == (1, "") and "Cannot read missing.txt" in result.err


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="It needs POSIX named pipes.")
def test_a_named_pipe_is_opened_only_to_be_read(cli):
    toy()
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_text, args=[ABC], daemon=True).start()
    assert records(cli("eval", "pipe", "--json"))[0]["characters"] == len(ABC)


@pytest.mark.parametrize(
    ("encoding", "text"),
    [("utf-7", "a +2AA- b"), ("utf-7", "a b +2AA"), ("unicode_escape", r"a \ud800 b")],
)
def test_a_lone_surrogate_is_one_message_or_is_replaced(cli, encoding, text):
    toy()
    flags = "eval", "--encoding", encoding, "--per-line", "--json"
    result = cli(*flags, stdin=text)
    assert (result.code, result.err.count("\n")) == (
        1,
        1,
    ) and f"not {encoding.replace('_', '-')}" in result.err
    assert "\ufffd" in records(cli(*flags, "--encoding-errors", "replace", stdin=text))[0]["text"]
