"""A tagger's table with a word in each row, and a column that tells its sentences apart."""

import csv
import io
from pathlib import Path

import pytest
from toys import TAGGED, records, records_in, toy

import rnncli

SENTENCES = [(["Ann", ",", '"'], ["B-PER", "O", "O"]), (["#", "NA"], ["O", "B-PER"])]
ROWS = ["Ann,B-PER", '",",O', '"""",O', "#,O", "NA,B-PER"]
FLAGS = "--task", "tag", "--hidden", 4, "--steps", 1, "--threads", 1


def table(header, ids, form="{},{}\n"):
    return header + "".join(map(form.format, ids, ROWS))


def read(content, name="a.csv", **options):
    Path(name).write_bytes(content.encode())
    notices = []
    found = records_in(name, "tag", notices.append, **options)
    return [(record.tokens, record.labels) for record in found], " ".join(notices)


KAGGLE = table("Sentence #,Word,Tag\n", ["Sentence: 1", "", "", "Sentence: 2", ""])
PLAIN = table("s,words,labels\n", "11122")


@pytest.mark.parametrize(
    ("content", "column"),
    [
        (PLAIN, "s"),
        (PLAIN, "1"),
        (PLAIN.replace("\n", "\n,,\n\n"), "S"),
        ("\ufeffA title,,\r\n" + PLAIN.replace("\n", ",,\r\n"), "s"),
        (KAGGLE, "Sentence #"),
        (KAGGLE, "1"),
        (table("", "11122"), "1"),
        (table("w,t,s\n", "aaabb", "{1},{0}\n"), "s"),
        (table("n,s,word,ner_tag\n", "11122", '"a\nnote",{},{}\n'), "s"),
        (table("s,w,t\n", ["1", "1", "1", "s,w,t\n1", "1"]), "s"),
        ('s\tw\tt\n1\tAnn\tB-PER\n1\t,\tO\n1\t"\tO\n2\t#\tO\n\tNA\tB-PER', "s"),
    ],
)
@pytest.mark.parametrize("name", ["a.csv", "a.txt"])
def test_rows_are_grouped_by_the_column(content, column, name):
    assert read(content, name, sentence_column=column)[0] == SENTENCES


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (PLAIN, {"sentence_column": "sent"}, "no column 'sent'"),
        (PLAIN, {"field": "wrd"}, "no column 'wrd'"),
        (PLAIN, {"field": "s"}, "a column of its own"),
        ("s,word,tag,note\n1,a,O,x\n", {}, "--label-column"),
        ("s,a,b,tag\n1,a,b,O\n", {}, "--field"),
        ("s,w,t\n1,a,O\n1,,O\n", {}, "line 3: the token is missing"),
        ("s,w,t\n1,a\n", {}, "line 2: the tag is missing"),
        ("s,w,t\n1,1,000,O\n", {}, "line 2: more cells"),
        ('s,w,t\n1,",O\n1,a,O\n1,",O\n', {}, "line 2: a token has a line end"),
        ('{"tokens": ["a"], "tags": ["O"]}\n', {}, "does not go with JSON Lines"),
    ],
)
def test_a_doubt_is_an_error(content, options, message):
    with pytest.raises(rnncli.RnncliError, match=message):
        read(content, **{"sentence_column": "s"} | options)


def test_a_bad_row_takes_its_whole_sentence_with_it():
    found, notice = read(PLAIN.replace("Ann", ""), sentence_column="s", skip_bad=True)
    assert found == SENTENCES[1:] and "1 malformed record" in notice


def test_a_sentence_whose_rows_are_apart_gets_a_notice():
    found, notice = read(table("s,w,t\n", "11211"), sentence_column="s")
    assert len(found) == 3 and "'1' again on line 5" in notice


@pytest.mark.parametrize(("content", "column"), [(PLAIN, "'s'"), (KAGGLE, "'Sentence #'")])
def test_without_the_flag_the_error_names_it(content, column):
    with pytest.raises(rnncli.RnncliError, match=f"--sentence-column {column}"):
        read(content)


@pytest.mark.parametrize("content", ["1\ta\tO\n2\tb\tO\n3\tc\tO\n", "a\tN\tO\nb\tN\tO\nc\tV\tO\n"])
def test_other_columns_get_no_notice(content):
    assert read(content, "a.tsv")[1] == ""


def test_a_long_table_needs_the_flag(cli):
    rows = "".join(f"{n // 2},w{n % 7},T{n % 2}\n" for n in range(10_002))
    Path("a.csv").write_text("sentence_id,words,labels\n" + rows)
    result = cli("train", "a.csv", *FLAGS)
    assert result.code == 1 and "--sentence-column" in result.err
    result = cli("train", "a.csv", *FLAGS, "--sentence-column", "sentence_id")
    assert result.code == 0 and "5,001 records" in result.err


def test_eval_gives_the_grades_of_the_same_sentences_in_conll(cli):
    toy(TAGGED, task="tag")
    Path("a.conll").write_text(TAGGED, "utf-8")
    sentences = enumerate(TAGGED.split("\n\n"))
    rows = [f"{n}\t{row}\n" for n, sentence in sentences for row in sentence.splitlines()]
    Path("a.tsv").write_text("s\tw\tt\n" + "".join(rows), "utf-8")
    expected = records(cli("eval", "a.conll", "--json"))
    assert records(cli("eval", "a.tsv", "--sentence-column", "s", "--json")) == expected


def test_label_writes_each_tag_on_its_own_row(cli):
    model = toy(TAGGED, task="tag")
    given = '\ufeffs;word;note\r\n1;韓;"a\r\nb"\r\n;信;\r\n\r\n1;;x\r\n2;楚;\r\n2;地;\r\n2;在;\r\n'
    Path("a.csv").write_bytes(given.encode())
    first, second = model.label("韓信"), model.label("楚地在")

    result = cli("label", "a.csv", "--sentence-column", "s")
    rows = list(csv.reader(io.StringIO(result.out, newline=""), delimiter=";"))
    assert [row[:3] for row in rows] == [*csv.reader(io.StringIO(given, newline=""), delimiter=";")]
    assert rows[0][3:] == ["rnncli_tag", "rnncli_probability"]
    assert [row[3] for row in rows[1:] if row] == [*first.tags, "", *second.tags]
    assert cli("label", "--sentence-column", "s", stdin=result.out).out == result.out

    rows = records(cli("label", "a.csv", "--sentence-column", "s", "--json"))
    chances = [row["rnncli"]["probability"] for row in rows if row["word"]]
    assert chances == pytest.approx(first.probabilities + second.probabilities, rel=1e-4)


def test_a_classifier_has_no_sentences(cli):
    toy("good\tso fine\nbad\tso poor\n", task="classify")
    for command in "label", "eval":
        result = cli(command, "--sentence-column", "s", stdin=PLAIN)
        assert result.code == 2 and "does not go with a classifier" in result.err


def test_python_tags_each_row_as_the_command_does(cli):
    model = toy(TAGGED, task="tag")
    Path("rows.csv").write_text("id,word\n1,韓\n1,信\n2,楚\n", encoding="utf-8")
    rows = model.label_table("rows.csv", "id")
    assert rows == records(cli("label", "rows.csv", "--sentence-column", "id", "--json"))
    assert [row["rnncli"]["tag"] for row in rows[:2]] == list(model.label("韓信").tags)
