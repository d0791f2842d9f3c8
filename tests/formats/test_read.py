"""Bytes to clean text: odd files give what the clean file gives, or a message."""

import json
import os
import tracemalloc
import unicodedata
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from project import SAMPLES, process

import rnncli
from rnncli import limits
from rnncli.formats import source
from rnncli.formats.cleanup import cleaned
from rnncli.formats.source import Source, Stream

SMALL = {"hidden": 8, "steps": 3, "threads": 1}
FLAGS = ["--hidden", 8, "--steps", 3, "--threads", 1]
AWKWARD = st.text(
    "ae韓 \t\n\n\xa0\ufeff\u0301\u0323\u1112\u1161\u11ab\u3000\u2028\f𠀀", max_size=40
)
SAVED_AS = {
    "bom": lambda text: "\ufeff" + text,
    "joined boms": lambda text: "\ufeff" + text.replace("\n", "\n\ufeff", 1),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "mixed": lambda text: text.replace("\n", "\r\n", 5),
    "nfd": lambda text: unicodedata.normalize("NFD", text),
    "no-break": lambda text: text.replace(" ", "\xa0"),
    "trailing spaces": lambda text: text.replace("\n", " \t\n"),
    "trailing lines": lambda text: text + "\n \n\n",
    "no last line end": lambda text: text.rstrip("\n"),
}


def whole_clean(text):
    text = text.replace("\ufeff", "").replace("\xa0", " ")
    lines = unicodedata.normalize("NFC", text).split("\n")
    text = "\n".join(line.rstrip(" \t") for line in lines).rstrip("\n")
    return text + "\n" if text else ""


@settings(max_examples=200)
@given(AWKWARD, st.lists(st.integers(0, 40)))
@example("\u1112\u1161\u11ab e\u0323\u0301 \n\n", list(range(10)))
def test_cleaning_is_the_same_wherever_chunks_are_cut(text, cuts):
    edges = [0, *sorted(cuts), 40]
    chunks = [text[start:stop] for start, stop in pairwise(edges)]
    assert "".join(cleaned(chunks)) == whole_clean(text)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    AWKWARD,
    st.integers(1, 9),
    st.sampled_from(["\n", "\r", "\r\n"]),
    st.sampled_from(["utf-8-sig", "utf-16", "gb18030"]),
)
def test_a_file_reads_the_same_in_chunks_of_any_size(text, size, end, encoding):
    Path("a.txt").write_bytes(text.replace("\n", end).encode(encoding))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(source, "CHUNK", size)
        assert "".join(cleaned(Stream(Source("a.txt"), encoding).chunks())) == whole_clean(text)


def test_content_is_left_alone():
    text = "\u3000\u3000山，水\u3000\n\n\tﬁ\u2028x\fy\n"
    assert "".join(cleaned([text])) == text
    Path("a.txt").write_text(text, "utf-8")
    assert [line[:-1] for line in Stream(Source("a.txt")).lines()] == text.split("\n")[:-1]


@pytest.mark.parametrize(
    ("sample", "options"),
    [
        ("corpus.txt", {}),
        ("english.txt", {"level": "word"}),
        ("places.txt", {"lines": True}),
        ("topics.tsv", {"task": "classify"}),
        ("entities.tsv", {"task": "tag"}),
    ],
)
def test_however_a_sample_is_saved_it_gives_the_same_model(sample, options):
    def outcome(text):
        Path("a.txt").write_bytes(text.encode())
        model = rnncli.train("a.txt", **SMALL, **options)
        weights = {name: W.tobytes() for name, W in model.data.params.items()}
        return model.data.vocabulary.tokens, weights, model.evaluate("a.txt").loss

    start = (SAMPLES / sample).read_text("utf-8")[:300].rpartition("\n")[0]
    text = f"{start}\ncafé\tO\n"
    clean = outcome(text)
    assert [name for name, save in SAVED_AS.items() if outcome(save(text)) != clean] == []


def test_a_bom_makes_no_new_word():
    Path("a.txt").write_text("\ufeffcat cat\n\ufeffcat\n", "utf-8")
    assert rnncli.build_vocab("a.txt", level="word").tokens == ["<UNK>", "\n", "cat"]


@pytest.mark.parametrize("encoding", ["cp950", "gb18030", "utf-16-le"])
def test_another_encoding_needs_its_name(cli, encoding):
    Path("moon.txt").write_bytes("這裏有月光\r\n".encode(encoding))
    refused = cli("build-vocab", "moon.txt")
    assert refused.code == 1
    assert all(word in refused.err for word in ("moon.txt", "--encoding", encoding))
    assert cli("build-vocab", "moon.txt", "--encoding", encoding).code == 0
    tokens = json.loads(np.load("vocab.npz")["meta"].tobytes())["tokens"]
    assert tokens == ["<UNK>", "\n", *sorted("這裏有月光")]


@pytest.mark.parametrize("encoding", ["klingon", "base64", "idna"])
def test_an_unknown_encoding_is_a_usage_error(cli, encoding):
    result = cli("train", "-", "--encoding", encoding, stdin="text")
    assert result.code == 2 and "--encoding" in result.err


@pytest.mark.parametrize("command", ["train", "build-vocab"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf \r\n\t\n", "blank"),
        (b"\x1f\x8b\x08", "compressed"),
        ("plain words".encode("utf-16-le"), "NULs"),
        (lambda: os.mkdir("bad"), "folder"),
        (lambda: None, "Cannot read"),
    ],
)
def test_what_is_not_a_corpus_is_named(cli, command, content, cause):
    content() if callable(content) else Path("bad").write_bytes(content)
    result = cli(command, "bad")
    assert (result.code, result.out, result.err.count("\n")) == (1, "", 1)
    assert "bad" in result.err and cause in result.err
    assert set(os.listdir()) <= {"bad"}


def test_chinese_under_a_western_locale():
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONIOENCODING": "cp1252"}
    Path("語料.txt").write_text("韓信將兵\n", "utf-8")
    result = process(
        "train", "語料.txt", "-o", "模型.npz", "--json", *FLAGS, env=os.environ | locale
    )
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout.splitlines()[-1])["model"] == "模型.npz"
    assert "Saved 模型.npz" in result.stderr.decode()
    assert "韓" in rnncli.load("模型.npz").data.vocabulary.tokens


@pytest.mark.parametrize("level", ["char", "word"])
def test_a_text_with_no_line_end_is_never_held_whole(monkeypatch, level):
    monkeypatch.setattr(source, "CHUNK", 1 << 14)
    monkeypatch.setattr("rnncli.text.spool.CHUNK", 1 << 14)
    monkeypatch.setattr(source, "IN_MEMORY", 1 << 14)

    def peak(size):
        Path("a.txt").write_text(("a" * 199 + " ") * (size // 200))
        tracemalloc.start()
        try:
            vocabulary = rnncli.build_vocab("a.txt", level=level, pretokenized=level == "word")
            assert vocabulary.counts.sum() == (size if level == "char" else size // 200 + 1)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(200)  # so that what is imported or compiled once is in neither figure
    assert peak(4_000_000) < peak(1_000_000) + 1_000_000


def test_a_line_past_the_limit_names_the_flag(cli, monkeypatch):
    monkeypatch.setattr(limits, "LINE", 50)
    result = cli("train", "-", "--lines", *FLAGS, stdin="a\n" + "b" * 51)
    assert result.code == 1 and "--lines" in result.err
