"""Filtering a data set: repeats, a folder of results, and Parquet."""

import datetime
import gzip
import json
import lzma
import os
import random
import subprocess
import time
from pathlib import Path

import pytest
from project import COMMAND
from pytest import approx
from toys import CLASSES, KINGS, records, toy, trained

from rnncli.scoring.repeats import repeated_shares
from rnncli.store.lock import companion, try_lock

SPAM = "the king is kind " * 9
WORDS = sorted(set(KINGS.split()))


def lines(seed, count=30):
    rng = random.Random(seed)
    texts = [" ".join(rng.sample(WORDS, 5)) for _ in range(count)]
    return "".join(json.dumps({"id": n, "text": t}) + "\n" for n, t in enumerate([*texts, SPAM]))


@pytest.fixture(autouse=True)
def _crawl(_in_an_empty_folder):
    toy(KINGS)
    Path("crawl/deep").mkdir(parents=True)
    Path("crawl/a.jsonl").write_text(lines(0))
    Path("crawl/b.jsonl.gz").write_bytes(gzip.compress(lines(1).encode()))
    Path("crawl/deep/a.jsonl.xz").write_bytes(lzma.compress(lines(2).encode()))


def contents(folder):
    paths = (path for path in sorted(Path(folder).rglob("[!.]*")) if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def unpacked(folder):
    plain, packed, deep = contents(folder).values()
    return (plain + gzip.decompress(packed) + lzma.decompress(deep)).decode()


def test_the_repeated_share_is_that_of_a_plain_search():
    rng = random.Random(0)
    texts = ["", "a", *(" ".join(rng.choices(WORDS[:4], k=n)) for n in (3, 9, 40, 900))]
    for text, share in zip(texts, repeated_shares(texts), strict=True):
        x = text.encode().lower()
        starts = [t for t in range(len(x) - 11) if x[t : t + 12] in x[max(0, t - 2_000) : t + 11]]
        assert share == approx(len({t + k for t in starts for k in range(12)}) / max(1, len(x)))


@pytest.mark.parametrize("keep", [("--keep-best", "100%"), ("--keep-below", 99)])
def test_a_repetitive_record_is_never_kept_unless_that_is_turned_off(cli, keep):
    result = cli("eval", "crawl/a.jsonl", *keep)
    assert SPAM not in result.out and "Dropped 1 record with repeated above 0.6" in result.err
    assert cli("eval", "crawl/a.jsonl", *keep, "--max-repeated", 1).out == lines(0)
    assert cli("eval", "crawl/a.jsonl", "--keep-above", 0).out == lines(0)
    assert records(cli("eval", "crawl/a.jsonl", "--per-line"))[-1]["rnncli"]["repeated"] > 0.8


@pytest.mark.parametrize("job", [("--keep-best", "40%"), ("--keep-below", 8), ("--per-line",)])
def test_a_folder_gets_what_would_be_printed(cli, job):
    assert cli("eval", "crawl", *job, "-o", "out").code == 0
    assert list(contents("out")) == list(contents("crawl"))
    assert unpacked("out") == cli("eval", "crawl", *job).out
    whole = contents("out")
    os.remove("out/b.jsonl.gz")
    assert cli("eval", "crawl", *job, "-o", "out").code == 0 and contents("out") == whole
    assert "Skipped 3 files" in cli("eval", "crawl", *job, "-o", "out", "--threads", 1).err
    assert "other flags" in cli("eval", "crawl", *job, "-o", "out", "--no-line-end").err
    toy(KINGS, hidden=7)
    assert "another model" in cli("eval", "crawl", *job, "-o", "out").err


def test_what_is_rejected_is_the_rest(cli):
    flags = "eval", "crawl", "--keep-best", 9
    assert cli(*flags, "-o", "good", "--rejected", "bad").code == 0
    everything = (lines(0) + lines(1) + lines(2)).splitlines()
    assert sorted((unpacked("good") + unpacked("bad")).splitlines()) == sorted(everything)
    kept = cli("eval", "crawl/a.jsonl", "--keep-best", 9, "--rejected", "bad.jsonl.gz").out
    assert len(kept + gzip.decompress(Path("bad.jsonl.gz").read_bytes()).decode()) == len(lines(0))


def test_no_input_and_no_stranger_is_overwritten(cli):
    Path("mine").mkdir(), Path("mine/a.jsonl").write_text("mine")
    for target in "crawl", "crawl/out", "mine":
        assert cli("eval", "crawl", "--keep-below", 9, "-o", target).code
    assert cli("eval", "crawl/a.jsonl", "--keep-below", 9, "-o", "crawl/").code
    assert cli("eval", "crawl/a.jsonl", "mine/a.jsonl", "--keep-below", 9, "-o", "both").code == 2
    assert Path("mine/a.jsonl").read_text() == "mine"
    assert Path("crawl/a.jsonl").read_text() == lines(0)


def test_a_shard_that_another_run_holds_is_left_to_it(cli):
    Path("out").mkdir()
    with try_lock(companion(Path("out/a.jsonl"), "lock")):
        assert "at work on 1 file" in cli("eval", "crawl", "--keep-below", 9, "-o", "out").err
    assert list(contents("out")) == ["b.jsonl.gz", "deep/a.jsonl.xz"]


def test_runs_that_are_killed_or_run_together_give_the_same_bytes(cli):
    for n in range(12):
        Path(f"crawl/{n}.jsonl").write_text(lines(n, 400))
    flags, rng = ["eval", "crawl", "--keep-below", "8", "-o"], random.Random(0)
    cli(*flags, "calm")

    def start():
        return subprocess.Popen([*COMMAND, *flags, "out"], stderr=subprocess.DEVNULL)

    for count in 1, 4, 7:
        with start() as child:
            while child.poll() is None and len(list(Path().glob("out/[!.]*"))) < count:
                time.sleep(0.002)
            time.sleep(rng.random() / 100)
            child.kill()
    assert [child.wait() for child in [start(), start()]] == [0, 0]
    assert contents("out") == contents("calm") and not list(Path("out").rglob("*.part"))


def test_label_writes_a_folder_too(cli):
    trained(CLASSES, task="classify").save("model.npz", force=True)
    assert cli("label", "crawl", "-o", "out/").code == 0
    assert unpacked("out") == cli("label", "crawl").out


def test_parquet_comes_back_with_its_schema_and_its_values(cli):
    pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    rows = [json.loads(line) for line in lines(0, 1_200).splitlines()] + [{"text": None}]
    more = {"meta": {"tags": ["a", None]}, "raw": b"\xff", "day": datetime.date(2020, 1, 2)}
    table = pa.Table.from_pylist([row | more if n % 2 == 0 else row for n, row in enumerate(rows)])
    table = table.replace_schema_metadata({"origin": "a test"})
    pq.write_table(table, "a.parquet", compression="zstd")
    table = pq.read_table("a.parquet")
    printed = records(cli("eval", "a.parquet", "--keep-best", "50%"))
    assert cli("eval", "a.parquet", "--keep-best", "50%", "-o", "out/").code == 0
    kept = pq.read_table("out/a.parquet")
    assert kept.equals(table.take([row["id"] for row in printed]), check_metadata=True)
    assert pq.read_metadata("out/a.parquet").row_group(0).column(0).compression == "ZSTD"
    assert {(row["day"], row["raw"]) for row in printed} == {("2020-01-02", "/w=="), (None, None)}
    assert cli("eval", "a.parquet", "--per-line", "-o", "scored.parquet").code == 0
    scored, expected = (
        pq.read_table("scored.parquet"),
        records(cli("eval", "a.parquet", "--per-line")),
    )
    assert scored.drop_columns("rnncli").equals(table)
    assert scored["rnncli"].to_pylist() == [row["rnncli"] for row in expected]
    assert cli("train", "a.parquet", "--steps", 1, "-o", "new.npz").code == 0
    Path("b.parquet").write_text("no")
    assert "as Parquet" in cli("eval", "b.parquet").err


def test_a_terminal_sees_both_sides_of_the_cut(cli, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    shown = cli("eval", "crawl", "--keep-best", 9, "-o", "out").err
    sides = [word for word in shown.split() if word in ("kept", "dropped")]
    assert sides == ["kept"] * 3 + ["dropped"] * 3
