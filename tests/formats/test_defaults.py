"""The plain command does the right thing with a file, or stops and names the flag to add."""

import csv
import gzip
import importlib
import io
import json
import lzma
from pathlib import Path

import pytest
from toys import CLASSES, KINGS, records, records_in, toy, trained

import rnncli
from rnncli import limits

QUICK = "--steps", 1, "--hidden", 4, "--threads", 1, "--force"
TEXTS = ["the king", "is here", "I love her"]
SAVED = {
    "a.jsonl": "".join(json.dumps({"id": 1, "text": t, "by": "me"}) + "\n" for t in TEXTS),
    "only.jsonl": "".join(json.dumps({"id": 1, "post": {"body": t}}) + "\n" for t in TEXTS),
    "capital.ndjson": "".join(json.dumps({"Text": t, "by": "me"}) + "\n" for t in TEXTS),
    "a.json": json.dumps(TEXTS, indent=1),
    "a.csv": "by,text\n" + "".join(f"me,{t}\n" for t in TEXTS),
    "only.csv": "My posts\n\nn;body;rnncli_label\n" + "".join(f"1;{t};good\n" for t in TEXTS),
    "bare.tsv": "".join(f"{n}\t{t}\n" for n, t in enumerate(TEXTS)),
}


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def learnt(*files, **options):
    """The characters that training would see, in sorted order, and its notices."""
    notices = []
    vocabulary = rnncli.build_vocab(files, warn=notices.append, **options)
    pairs = zip(vocabulary.tokens, vocabulary.counts.tolist(), strict=True)
    return sorted("".join(token * count for token, count in pairs)), "\n".join(notices)


def as_lines(texts):
    return sorted("".join(text + "\n" for text in texts))


@pytest.fixture(autouse=True)
def _models():
    trained(CLASSES, task="classify").save("classifier.npz")
    toy(KINGS)


@pytest.mark.parametrize("name", SAVED)
def test_the_name_gives_the_format_and_the_text_is_found(cli, name):
    write(name, SAVED[name])
    assert learnt(name)[0] == as_lines(TEXTS)
    assert learnt(name, format="text")[0] == sorted(SAVED[name].rstrip("\n") + "\n")
    assert records(cli("eval", name, "--json"))[0]["characters"] == len(as_lines(TEXTS))
    labelled = records(cli("label", name, "-m", "classifier.npz", "--json"))
    assert [row["rnncli"]["label"] for row in labelled] == [
        rnncli.load("classifier.npz").label(text).label for text in TEXTS
    ]


def test_a_filter_keeps_a_tables_header_and_fastas_sequences(cli):
    out = cli("eval", write("a.csv", SAVED["a.csv"]), "--keep-best", 2).out
    assert out.startswith("by,text\nme,") and out.count("\n") == 3
    fasta = ">a\nACGT\nAC\n>b\nGG\n"
    assert cli("eval", write("d.fasta", fasta), "--keep-best", 1).out in (fasta[:11], fasta[11:])


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.jsonl", '{"title": "a", "body": "b"}\n'), ("a.csv", "id,title,body\n1,a,b\n2,c,d\n")],
)
def test_two_fields_that_hold_text_are_listed(cli, name, content):
    result = cli("train", write(name, content), *QUICK)
    assert result.code == 1 and all(w in result.err for w in ("'title'", "'body'", "--field"))


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        (SAVED["a.jsonl"], "--format json"),
        (json.dumps([{"text": t} for t in TEXTS], indent=1), "--format json"),
        (SAVED["a.csv"], "--format csv"),
        ("".join(f"__label__a {t}\n" for t in TEXTS), "--format fasttext"),
        (SAVED["bare.tsv"] * 4, "--field"),
    ],
)
def test_records_in_a_pipe_or_a_txt_are_never_read_as_text(cli, content, flags):
    write("a.txt", content)
    for command in ["train", *QUICK], ["eval"], ["label", "-m", "classifier.npz"], ["correct"]:
        for name in "a.txt", "-":
            result = cli(*command, name, stdin=content)
            assert (result.code, result.out) == (1, "") and flags in result.err
    assert cli("eval", "a.txt", "--format", "text").code == 0
    right = {"field": "2"} if flags == "--field" else {"format": flags.split()[1]}
    assert [record.text for record in records_in("a.txt", **right)][:3] == TEXTS


def test_a_folder_is_its_records_or_else_its_text():
    write("data/README.md", "About"), write("data/1.jsonl", SAVED["a.jsonl"])
    write("data/2.csv.gz", gzip.compress(SAVED["a.csv"].encode()))
    found, notices = learnt("data")
    assert found == as_lines(TEXTS * 2) and "Skipped 1 file beside the records" in notices
    write("code/main.py", KINGS), write("code/package.json", '{"name": "x"}')
    assert learnt("code") == (sorted(KINGS + '{"name": "x"}\n'), "")


def test_plain_text_and_records_can_be_learnt_together():
    files = write("a.txt", "one\ntwo\n"), write("a.csv", SAVED["a.csv"]), write("b.txt", "six")
    assert learnt(*files)[0] == as_lines(["one", "two", *TEXTS, "six"])
    assert rnncli.train(files, steps=2, hidden=4).data.training["corpus_tokens"] == 40


def test_a_folder_leaves_out_what_is_not_text_and_what_rnncli_wrote(cli):
    write("notes/a.txt", KINGS), write("notes/a.txt.bak", "an earlier copy")
    write("notes/logo.png", b"\x89PNG"), write("notes/b.pdf", "%PDF-"), write("notes/x", bytes(9))
    for name in "page.html", "page.html", "words.vec", "small.npz":
        assert cli("export", "--by-heart", "-o", f"notes/{name}").code == 0
    assert cli("eval", "--text", "king", "--html", "notes/report.html").code == 0
    found, notices = learnt("notes")
    assert found == sorted(KINGS)
    assert "4 files with no text" in notices and "4 files that rnncli wrote" in notices
    assert "is a picture" in cli("train", "notes/logo.png").err


def test_a_summary_or_the_records(cli):
    write("a.jsonl", SAVED["a.jsonl"])
    [summary] = records(cli("eval", "a.jsonl", "--json"))
    assert records(cli("eval", "a.jsonl", "--field", "text", "--summary", "--json")) == [summary]
    rows = records(cli("eval", "a.jsonl", "--per-line"))
    assert rows == records(cli("eval", "a.jsonl", "--field", "text"))
    assert summary["loss"] * summary["tokens"] == pytest.approx(
        -sum(row["rnncli"]["log_prob"] for row in rows)
    )


def test_each_command_keeps_the_results_of_the_one_before(cli):
    corrected = cli("correct", "--field", "t", stdin='{"t": "the king"}\n').out
    labelled = cli("label", "-m", "classifier.npz", "--field", "t", stdin=corrected).out
    [row] = records(cli("eval", "-", "--field", "rnncli.text", stdin=labelled))
    assert {"text", "edits", "label", "log_prob"} <= row["rnncli"].keys()
    assert "holds something else" in cli("eval", "--field", "t", stdin='{"t":"a","rnncli":7}').err


@pytest.mark.parametrize("later", ["2,good\n", '2,"good"\n'])
def test_a_quote_that_is_never_closed_is_an_error_even_with_skip_bad(cli, later):
    write("a.csv", 'id,t\n0,ok\n9\n1,"a\n' + later * 1000)
    result = cli("eval", "a.csv", "--field", "t", "--skip-bad")
    assert result.code == 1 and "line 4: a quote opens here" in result.err


def test_an_open_quote_is_refused_at_the_limit_without_reading_on(cli, monkeypatch):
    endless = b'id,t\n1,"a\n' + (b"x" * 999 + b"\n") * (limits.RECORD // 900) + b"\xff"
    assert "a quote opens here" in cli("eval", "--format", "csv", "--field", "t", stdin=endless).err


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-8"])
@pytest.mark.parametrize("name", ["a.txt", "s.tok"])
def test_a_bom_gives_the_encoding_and_a_name_gives_the_delimiter(name, encoding):
    bom = "" if encoding == "utf-16" else "\ufeff"
    write(name, (bom + "id\ttext\r\n1\t韓信, café\r\n").encode(encoding))
    assert [record.text for record in records_in(name, field="text")] == ["韓信, café"]


@pytest.mark.parametrize(
    ("content", "mark"),
    [
        ("id;price;text\r\n1;1,5;rice\r\n", ","),
        ("id;price;text\n1;2;rice\n2;1,500;rice\n", ","),
        ("id;text\r\n1;rice\r\n", ","),
        ("id\tprice\ttext\n1\t1,5\trice\n", ","),
        ("id\tprice\ttext\n1\t1,500\trice\n", "."),
        ("id;price;text\r\n1;1.5;rice\r\n", "."),
        ('id,price,text\r\n1,"1,5",rice\r\n', "."),
    ],
)
def test_results_get_the_tables_own_decimal_mark(cli, content, mark):
    out = cli("label", write("a.csv", content), "-m", "classifier.npz").out
    row = next(csv.DictReader(io.StringIO(out), delimiter=content[2]))
    expected = rnncli.load("classifier.npz").label("rice").probability
    assert row["rnncli_probability"].startswith(
        f"0{mark}{expected:.8f}"[:2] + f"{expected:.8f}"[2:5]
    )


def test_a_table_in_another_encoding_comes_back_with_a_bom(cli):
    write("a.csv", b"id,text\r\n1,caf\xe9\r\n")
    for command in ["label", "-m", "classifier.npz"], ["eval", "--keep-best", 1]:
        out = cli(*command, "a.csv", "--encoding", "cp1252").out
        assert out.startswith("\ufeffid,text") and "café" in out


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("chunk", [7, 1 << 20])
def test_a_gutenberg_book_loses_its_licence(monkeypatch, end, chunk):
    monkeypatch.setattr("rnncli.formats.source.CHUNK", chunk)
    mark = "*** {} OF THE PROJECT GUTENBERG EBOOK KINGS ***\n"
    book = f"Title: Kings\n\n{mark.format('START')}{KINGS}{mark.format('END')}\nTHE LICENCE\n"
    write("a.txt", (book * 2).replace("\n", end))
    found, notice = learnt("a.txt")
    assert "".join(found).replace("\n", "") == "".join(sorted(KINGS * 2)).replace("\n", "")
    assert "Project Gutenberg" in notice
    assert learnt("a.txt", format="text") == (sorted(book * 2), "")


@pytest.mark.parametrize(
    "command",
    [
        "eval a.csv --field text --field by --keep-best 1",
        "eval a.csv --field text --field by --summary",
        "eval a.csv --field text --field by -m classifier.npz",
        "train a.csv --valid a.csv --valid b.csv",
        "inspect model.npz -m classifier.npz",
    ],
)
def test_an_argument_is_never_ignored(cli, command):
    write("a.csv", SAVED["a.csv"])
    assert cli(*command.split()).code == 2


def test_a_python_without_lzma_says_so(cli, monkeypatch):
    real, data = importlib.import_module, lzma.compress(b"text")
    monkeypatch.setattr(importlib, "import_module", lambda n: real("no_" * (n == "lzma") + n))
    result = cli("build-vocab", stdin=data)
    assert result.code == 1 and "built without lzma" in result.err


def test_small_slips_get_the_right_word(cli):
    [row] = records(cli("eval", "--group-by", "g", "--json", stdin='{"g":NaN,"t":"a"}'))
    assert row["group"] is None
    assert "--cell elman" in cli("train", write("a.txt", KINGS), "--cell", "rnn").err
    assert "--init model.npz" in cli("train", "a.txt", "--resume").err


def test_a_quoted_line_end_is_read(cli):
    [row] = records(
        cli("eval", write("a.csv", 'id,text\n1,"two\nlines"\n'), "--per-line", "--json")
    )
    assert row["text"] == "two\nlines"


def test_two_columns_of_the_wanted_name_are_refused(cli):
    result = cli("eval", write("a.csv", "text,text\na,b\n"), "--field", "text")
    assert result.code == 1 and "by its number" in result.err
    assert [record.text for record in records_in("a.csv", field="2")] == ["b"]


def test_no_format_knows_a_task():
    folder = Path(rnncli.__file__).parent / "formats"
    assert [path.name for path in folder.glob("*.py") if "task" in path.read_text("utf-8")] == []
