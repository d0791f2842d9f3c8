"""Small files whose records must come back whole, and the guesses that are made about them."""

import csv
import io
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from project import SAMPLES
from toys import CLASSES, KINGS, inputs_of, records, records_in, toy, trained

import rnncli
from rnncli.formats.fields import groups, text_key
from rnncli.formats.source import Source
from rnncli.text.spool import SpooledText


@pytest.fixture(autouse=True)
def _model():
    toy(KINGS)


def write(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(text.encode())
    return name


def table(text):
    return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"), newline="")))


@pytest.mark.parametrize("target", ["d/a.txt", "other.npz"])
def test_a_page_never_overwrites_an_input(cli, target):
    write("d/a.txt", "the king\n")
    rnncli.load().save("other.npz")
    before = Path(target).read_bytes()
    result = cli("eval", "d", "-m", "other.npz", "--html", target, "--force")
    assert (result.code, Path(target).read_bytes()) == (2, before)
    assert "also an input" in result.err


def test_a_run_in_its_own_folder_resumes():
    write("a.txt", KINGS)
    options = {"output": "run.npz", "steps": 3, "hidden": 4}
    with pytest.raises(rnncli.RnncliError, match="Stopped"):
        rnncli.train(".", stop=lambda: True, **options)
    assert rnncli.train(".", resume=True, **options).data.training["files"] == ["a.txt"]


def test_a_row_that_looks_like_the_header_is_a_row(cli):
    text = "text\nhello, you\nText\ntext\n"
    result = cli("eval", write("a.csv", text), "--field", "text", "--keep-best", "100%")
    assert result.out == text and "Kept 3 of 3" in result.err
    scored = table(cli("eval", "a.csv", "--field", "text").out)
    assert [row["text"] for row in scored] == ["hello, you", "Text", "text"]


def test_training_skips_only_an_exact_copy_of_a_wide_header_and_says_so():
    notices = []
    write("a.csv", 'id,text\n1,a\n\ufeff"id",text\nID,Text\n')
    assert "".join(SpooledText(inputs_of("a.csv", notices.append)).chunks("")) == "a\nText\n"
    assert notices == ["Skipped 1 row with an exact copy of the header."]
    assert SpooledText(inputs_of(write("b.csv", "text\na\ntext\n"))).lines == 2


@pytest.mark.parametrize(
    ("text", "field", "expected"),
    [
        ("city,name\n1,paris\n2,rome\n", "2", ["paris", "rome"]),
        ("oslo,a\nparis,b\nrome,c\n", "2", ["a", "b", "c"]),
        ("1,a\n2,b\n", "2", ["a", "b"]),
        ("\ufeffA title\r\nid;text\r\n1;a, b\r\n", "text", ["a, b"]),
        ("text\na, b\nc; d\n", "text", ["a, b", "c; d"]),
    ],
)
@pytest.mark.parametrize("step", [1, 5, 1000])
def test_the_same_bytes_give_the_same_records_at_any_speed(text, field, expected, step):
    class Pipe(Source):
        def raw(self, on_bytes=None):
            data = text.encode()
            return (data[n : n + step] for n in range(0, len(data), step))

    assert [r.text for r in records_in(Pipe("-"), format="csv", field=field)] == expected


@pytest.mark.parametrize(
    ("first", "options"),
    [
        ("id,text\n1,a\n", {"field": "text"}),
        ("x,a\n", {"field": "2", "header_row": False}),
        ("x,y\nx,a\n", {"field": "2", "header_row": True}),
    ],
)
def test_a_layout_that_is_clear_waits_for_no_more_lines(first, options):
    class Pipe(Source):
        def raw(self, on_bytes=None):
            yield first.encode()
            pytest.fail("It waited for more.")

    file = next(inputs_of(Pipe("-"), format="csv", **options).files())
    assert [text.text for text in next(groups(file, text_key(file))).texts] == ["a"]


@pytest.mark.parametrize(
    ("flags", "labels", "notice"),
    [
        ([], ["news", "sport"], True),
        (["--header-row"], ["news", "sport"], False),
        (["--no-header-row"], ["news", "review", "sport"], False),
    ],
)
def test_a_guess_about_the_header_is_reported_and_can_be_settled(cli, flags, labels, notice):
    write("a.tsv", "review\tgreat film\n" + "news\ta b\nnews\tb c\nsport\ta goal\n" * 9)
    result = cli("train", "a.tsv", "--task", "classify", "--steps", 1, "--hidden", 4, *flags)
    assert rnncli.load().data.labels == labels
    assert ("add --no-header-row" in result.err) == notice


def test_columns_of_one_name_are_all_kept_in_json(cli):
    write("a.csv", "n,n,n.1,rnncli,text\n1,2,3,4,hi\n")
    [row] = records(cli("eval", "a.csv", "--field", "text", "--json"))
    assert row.pop("rnncli")["tokens"] == 3
    assert row == {"n": "1", "n.2": "2", "n.1": "3", "rnncli.1": "4", "text": "hi"}


def test_a_table_with_no_rows_keeps_its_header(cli):
    out = cli("eval", write("a.csv", "\ufeffid,text\r\n"), "--field", "text").out
    assert out.startswith("\ufeffid,text,rnncli_log_prob,") and out.endswith("_repeated\r\n")


def test_a_missing_last_line_end_never_joins_two_files(cli):
    write("a.txt", "the\r\nking")
    assert cli("eval", "a.txt", "a.txt", "--keep-below", 99).out == "the\r\nking\r\n" * 2
    same = cli("correct", "a.txt", "a.txt", "--map", write("map.tsv", "zz\tk\n")).out
    assert same == "the\r\nking\r\nthe\r\nking"


def test_a_second_title_is_left_out_with_a_notice(cli):
    files = write("a.csv", "May\nid,text\n1,a\n"), write("b.csv", "June\nid,text\n2,b\n")
    result = cli("eval", *files, "--field", "text", "--keep-below", 99)
    assert result.out == "May\nid,text\n1,a\n2,b\n" and "b.csv has a title" in result.err


def test_correct_keeps_fasttexts_labels_and_refuses_conll(cli):
    fix = ["correct", "--map", write("map.tsv", "ZZZ\t\nlabel\t\n"), "--format"]
    text = "__label__a the kZZZing __label__b iZZZs __label__c\r\n"
    assert cli(*fix, "fasttext", stdin=text).out == text.replace("ZZZ", "")
    result = cli(*fix, "conll", stdin="the O\nking B-PER\n")
    assert (result.code, result.out) == (2, "") and "CoNLL" in result.err


def test_a_filter_keeps_the_comments_of_conll(cli):
    text = "# id = 1\r\nthe\tO \r\nking\tB-PER\r\n\r\n"
    assert cli("eval", "--format", "conll", "--keep-best", 1, stdin=text).out == text


@pytest.mark.parametrize("rows", ["--per-token", "--per-word", "--per-line"])
def test_pandas_reads_every_row_of_csv_and_of_tsv_as_the_manual_says(cli, rows):
    write("a.txt", (SAMPLES / "english.txt").read_text("utf-8")[:3000] + '\n"a, b\tc \\ "\n')
    expected = pd.DataFrame(records(cli("eval", "a.txt", rows, "--json")))
    as_csv = io.StringIO(cli("eval", "a.txt", rows, "--csv").out)
    found = pd.read_csv(as_csv, keep_default_na=False)
    name = {"--per-token": "token", "--per-word": "word", "--per-line": "text"}[rows]
    assert list(found) == list(expected) and list(found[name]) == list(expected[name])
    as_tsv = io.StringIO(cli("eval", "a.txt", rows, "--header").out)
    assert len(pd.read_csv(as_tsv, sep="\t", quoting=3, keep_default_na=False)) == len(expected)


def test_csv_has_a_bom_in_a_file_but_not_in_a_pipe():
    command = [sys.executable, "-m", "rnncli", "eval", "--text", "韓", "--csv"]
    with open("out.csv", "wb") as file:
        subprocess.run(command, stdout=file, check=True)
    piped = subprocess.run(command, capture_output=True, check=True).stdout
    assert Path("out.csv").read_bytes() == b"\xef\xbb\xbf" + piped and piped[:6] == b"tokens"


@pytest.mark.parametrize(
    ("cell", "written"),
    [(" =1+1", "'= 1 + 1"), ("@ x!", "'@ x !"), ("= 1", "= 1"), (" -", "-"), (" 5", "5")],
)
def test_a_new_cell_is_never_a_formula(cli, cell, written):
    trained("a O\nbb B-X\n", task="tag").save("tagger.npz")
    label = ["label", "-m", "tagger.npz", write("a.csv", f'text\n"{cell}"\n'), "--field", "text"]
    [row] = table(cli(*label).out)
    assert (row["text"], row["rnncli_tokens"]) == (cell, written)
    assert "'" not in cli(*label, "--json").out


def test_rows_of_csv_guard_formulas_but_not_numbers(cli):
    rows = table(cli("eval", "--per-word", "--csv", stdin="=A1 -2.5 + -x").out)
    assert [row["word"] for row in rows] == ["'=A1", "-2.5", "+", "'-x", "\n"]


def test_an_empty_text_is_null_and_a_filter_drops_it(cli):
    text = '{"text":""}\n{"text":" "}\n'
    rows = records(cli("eval", "--field", "text", stdin=text))
    assert [row["rnncli"]["bits"] for row in rows] == [None, None]
    assert cli("eval", "--field", "text", "--keep-below", 99, stdin=text).out == ""
    fixed = records(cli("correct", "--field", "text", stdin=text))
    assert [row["rnncli"]["text"] for row in fixed] == ["", " "]


@pytest.mark.parametrize(
    ("command", "name", "code"),
    [
        ("correct --field a --field b", "--field", 2),
        ("trace k -m a.npz --model model.npz", "--model", 2),
        ("sample --length 1 --length 2", "--length", 0),
    ],
)
def test_only_a_repeated_number_is_overridden(cli, command, name, code):
    result = cli(*command.split(), stdin='{"b": "k"}')
    assert result.code == code and f"{name} was given more than once" in result.err


def test_a_flag_that_may_be_repeated_gets_none(cli):
    assert cli("sample", "--stop", "k", "--stop", "e").err == ""


def test_reading_csv_leaves_the_csv_modules_limit_alone():
    before = csv.field_size_limit()
    [record] = records_in(write("a.csv", f'id,text\n1,"{"k" * (before + 1)}"\n'), field="text")
    assert (len(record.text), csv.field_size_limit()) == (before + 1, before)


def test_a_share_can_be_a_fraction(cli):
    assert cli("eval", "--keep-best", "1/3", stdin="the\nking\nis\n" * 2).out.count("\n") == 2
    assert cli("eval", "--keep-best", "4/3", stdin="a").code == 2


def test_label_names_its_columns(cli):
    trained(CLASSES, task="classify").save("model.npz", force=True)
    assert cli("label", "--header", stdin="fine").out.startswith("label\tprobability\ttext\n")
    trained("a O\nbb B-X\n", task="tag").save("model.npz", force=True)
    rows = table(cli("label", "--csv", stdin="a bb\na").out)
    assert [(row["token"], row["line"]) for row in rows] == [("a", "1"), ("bb", "1"), ("a", "2")]


def test_messages_name_only_flags_that_the_command_has(cli, monkeypatch):
    toy(KINGS, lines=True)
    with pytest.raises(rnncli.RnncliError, match=r"^lines=False conflicts"):
        rnncli.train(write("a.txt", KINGS), init="model.npz", lines=False)
    monkeypatch.setattr("rnncli.limits.LINE", 5)
    assert cli("correct", "a.txt").err.endswith("too long to take as one line. Break it up.\n")


@pytest.mark.skipif(os.name == "nt", reason="needs to rename a folder that has open files")
@pytest.mark.parametrize("stops", [False, True])
def test_weights_are_saved_elsewhere_if_their_folder_has_gone(stops):
    os.mkdir("out")

    def on_event(event):
        if type(event).__name__ == "Step" and os.path.exists("out"):
            os.rename("out", "moved")

    with pytest.raises(rnncli.RnncliError, match=r"Cannot write out.*are saved as") as failure:
        rnncli.train(
            write("a.txt", KINGS),
            output="out/m.npz",
            steps=3,
            hidden=5,
            on_event=on_event,
            stop=lambda: stops and os.path.exists("moved"),
        )
    path = str(failure.value).split("saved as ")[1].removesuffix(" instead.")
    assert rnncli.load(path).data.config.hidden == 5
