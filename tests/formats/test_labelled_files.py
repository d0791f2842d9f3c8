"""CoNLL, CoNLL-U, TSV and CSV, as people and spreadsheets write them."""

import csv
import io
import json
import random
from collections import Counter
from pathlib import Path

import pytest
from toys import CLASSES, data_of, inputs_of, records_in, toy

import rnncli
from rnncli.labelling.examples import read_examples
from rnncli.train_options import TrainOptions

FLAGS = ["--hidden", 4, "--steps", 1, "--threads", 1]
SENTENCES = [(["Han", "Xin", ","], ["B-PER", "I-PER", "O"]), (["#", '"'], ["O", "O"])]
ROWS = [('Hot, "very" hot', ["food"]), ("Rain; wind", ["sky"])]


def read(name, content, task, *columns):
    Path(name).write_bytes(content.encode())
    options = dict(zip(["label_column", "field"], columns, strict=False))
    return [example[:2] for example in read_examples(inputs_of(name, **options), task)]


@pytest.mark.parametrize(
    "content",
    [
        'Han\tB-PER\nXin\tI-PER\n,\tO\n\n#\tO\n"\tO',
        '-DOCSTART- -X- O\n\nHan  N B-PER\nXin N I-PER\n, P O\n\n\n# P O\n" P O\n\n',
        '# id = 1\nHan B-PER\nXin I-PER\n, O\n\n# id = 2\n# O\n" O\n',
        '\ufeffToken\tTag\r\nHan\tB-PER\t\r\nXin\tI-PER\r\n","\tO\r\n\t\r\n#\tO\r\n""""\tO\r\n',
    ],
    ids=["tabs", "conll-2003", "comments", "excel"],
)
def test_conll(content):
    assert read("a.txt", content, "tag") == SENTENCES


def test_conllu_skips_comments_ranges_and_empty_nodes():
    rows = [("1-2", "del", "_"), ("1", "de", "ADP"), ("2", "el", "DET"), ("2.1", "x", "X")]
    rows += [("3", "10 000", "NUM")]
    lines = [f"{n}\t{form}\t_\t{tag}\t_\t_\t0\t_\t_\t_\n" for n, form, tag in rows]
    content = "# text = del 10 000\n" + "".join(lines)
    assert read("a.CONLLU", content, "tag") == [(["de", "el", "10 000"], ["ADP", "DET", "NUM"])]
    with pytest.raises(rnncli.RnncliError, match=r"line 2: .*\.conllu"):
        read("a.txt", content, "tag")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", 'food\tHot, "very" hot\n\nsky\tRain; wind'),
        ("a.tsv", 'Label\tText\nfood\t"Hot, ""very"" hot"\n\t\nLabel\tText\nsky\tRain; wind\n'),
        ("a.tsv", '"text"\t"label"\n"Hot, ""very"" hot"\t"food"\n"Rain; wind"\t"sky"\n'),
        ("a.csv", 'label,text\nfood,"Hot, ""very"" hot"\nsky,Rain; wind\n'),
        ("a.CSV", '\ufeffID;TEXT;Label\r\n1;"Hot, ""very"" hot";food\r\n;;\r\n2;"Rain; wind";sky'),
        ("a.csv", 'sep=;\nlabel;text;;\nfood;"Hot, ""very"" hot";;\nsky;"Rain; wind";;\n'),
        ("a.csv", 'Survey,\n,\nlabel, text\nfood, "Hot, ""very"" hot"\nsky , Rain; wind\n'),
    ],
)
def test_rows(name, content):
    assert read(name, content, "classify") == ROWS


def test_named_columns_and_quoted_line_ends():
    content = 'Review,星\r\n"one\r\ntwo",5\r\n'
    assert read("a.csv", content, "classify", "星", "review") == [("one\ntwo", ["5"])]
    content = 'x\t"one\r\n\r\ntwo"\r\ny\t"three\r\n\r\n'
    assert read("a.tsv", content, "classify") == [("one\n\ntwo", ["x"]), ('"three', ["y"])]


def read_column(content, name):
    Path("a.tsv").write_text(content, "utf-8")
    notices = []
    return [r.text for r in records_in("a.tsv", warn=notices.append, field=name)], notices


def random_table(rng, cell):
    width = rng.randint(2, 4)
    return [[f"c{n}" for n in range(width)], *([cell() for _ in range(width)] for _ in range(4))]


def test_tsv_from_pythons_csv_writer_is_read_exactly_or_with_a_notice():
    rng, doubts = random.Random(0), 0

    def cell():
        return "".join(["w", *rng.choices(["a b", "\tx", "\ny", '"'], k=rng.randint(0, 4)), "e"])

    for _ in range(300):
        rows, out = random_table(rng, cell), io.StringIO()
        csv.writer(out, delimiter="\t", lineterminator="\n").writerows(rows)
        column = rng.randrange(len(rows[0]))
        texts, notices = read_column(out.getvalue(), f"c{column}")
        assert texts == [row[column] for row in rows[1:]] or "separate rows" in notices[0]
        doubts += bool(notices)
    assert doubts < 30


def test_stray_quotes_in_tsv_never_join_whole_rows():
    rng = random.Random(0)
    for _ in range(300):
        rows = random_table(rng, lambda: rng.choice(["a", '"open', 'close"', 'a " b', '"Oh" no']))
        column = rng.randrange(len(rows[0]))
        texts, _ = read_column("".join("\t".join(row) + "\n" for row in rows), f"c{column}")
        assert texts == [row[column] for row in rows[1:]]


def test_lines_that_could_be_one_row_or_two_go_by_the_rows_before_them():
    doubtful = '1\t"one\n2\ttwo"\n'
    texts, [notice] = read_column("id\ttext\n" + doubtful, "text")
    assert texts == ['"one', 'two"'] and "opens on line 2" in notice
    assert read_column('id\ttext\n0\t"a\nb"\n' + doubtful, "text") == (["a\nb", "one\n2\ttwo"], [])


def test_a_quoted_line_end_in_the_middle_column_of_tsv_with_no_header():
    assert read_column('a\t"b\nc"\td\ne\t"f\ng"\th\n', "3") == (["d", "h"], [])


@pytest.mark.parametrize(
    ("name", "content", "task", "line", "cause"),
    [
        ("a.txt", "a O\nb\n", "tag", 2, "its tag"),
        ("a.txt", "a N O\nb N\n", "tag", 2, "2 columns"),
        ("a.conllu", "1\ta\n", "tag", 1, "CoNLL-U"),
        ("a.tsv", "x\tone\n\ntwo\n", "classify", 3, "tab"),
        ("a.tsv", 'x\t"one\ntwo\n', "classify", 1, "quote"),
        ("a.tsv", "x\tone\n\ttwo\n", "classify", 2, "a label"),
        ("a.csv", "x,one\n", "classify", 1, "--label-column"),
        ("a.csv", 'label,text\nx,"one\ntwo"\ny\n', "classify", 4, "too few cells"),
        ("a.csv", "label,text\nx,one, two\n", "classify", 2, "more cells"),
        ("a.csv", 'label,text\nx,"one\ny,two\n', "classify", 2, "quote"),
    ],
)
def test_a_bad_row_is_named(cli, name, content, task, line, cause):
    Path(name).write_text(content)
    result = cli("train", name, "--task", task)
    assert result.code == 1
    assert f"{name}, line {line}: " in result.err and cause in result.err


@pytest.mark.parametrize(
    ("content", "code", "message"),
    [
        ("label\ttext\n", 1, "no labelled text"),
        ("food\tone\nFood\ttwo\n", 0, "'food' and 'Food'"),
        ("x\tone\nx\ttwo\n", 1, "distinct labels is 1"),
        ("topic\tsaying\n" + "x\tone\ny\ttwo\n" * 20, 1, "add --header-row"),
        ("".join(f"id{n}\ta text {n}\n" for n in range(30)), 1, "right column"),
    ],
)
def test_doubtful_labels(cli, content, code, message):
    result = cli("train", "-", "--task", "classify", *FLAGS, stdin=content)
    assert result.code == code and message in result.err


def test_tags_on_words_do_not_go_with_characters(cli):
    cli("build-vocab", stdin="some characters")
    for flags in ["--level", "char"], ["--level", "subword"], ["--vocab", "vocab.npz"]:
        result = cli("train", "-", "--task", "tag", *flags, stdin="some O\nwords X\n")
        assert result.code == 2 and "--level" in result.err


def test_a_file_sorted_by_label_has_a_fair_held_out_part():
    sizes = {"a": 100, "b": 50, "c": 10}
    rows = [f"{label}\ttext {n}\n" for label, size in sizes.items() for n in range(size)]
    Path("a.tsv").write_text("".join(rows))
    options = TrainOptions.of({"task": "classify", "valid_fraction": 0.2})
    data = data_of("a.tsv", options).dataset
    assert Counter(data.valid.y[data.valid.y >= 0].tolist()) == {0: 20, 1: 10, 2: 2}
    assert data.counts.tolist() == [80, 40, 8]


FILMS = [
    ("pos", "a great film"),
    ("neg", "a dull film"),
    ("pos", "fine acting"),
    ("neg", "too long"),
]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("", "{text} {n}\t{label}\n"),
        ("", "id{n}\t{label}\t{text} {n}\n"),
        ("", "{n}\t{text} {n}\t{label}\n"),
        ("sentiment\ttweet\n", "{label}\t{text} {n}\n"),
        ("mood\tsaying\n", "{label}\tIt was {text}, number {n}.\n"),
    ],
)
@pytest.mark.parametrize("order", [list, sorted])
def test_the_columns_are_found_by_what_they_hold(header, row, order):
    rows = [row.format(n=n, label=k, text=t) for n, (k, t) in enumerate(order(FILMS * 30))]
    found = read("a.tsv", header + "".join(rows), "classify")
    assert [labels for _, labels in found] == [[k] for k, _ in order(FILMS * 30)]
    assert all(t in text for (text, _), (_, t) in zip(found, order(FILMS * 30), strict=True))


@pytest.mark.parametrize(
    ("name", "content", "flags", "fix"),
    [
        ("a.csv", "id,label\n1,pos\n2,neg\n", ["--task", "classify"], "--field"),
        ("a.conllu", "1\ta\t_\t_\n2\tb\t_\tX\n", ["--task", "tag"], "missing tag"),
        ("a.tsv", "red;sweet\ta cherry\nred\ta rose\n", ["--multi-label"], '--label-separator ";"'),
        ("a.jsonl", '{"text": "a", "labels": [1, 0]}\n', ["--multi-label"], "--label-names"),
        ("a.jsonl", '{"text":"😀我在北京工作","label":[[4,6,"LOC"]]}', ["--task", "tag"], '"text"'),
    ],
)
def test_labels_that_would_be_misread_stop_the_run(cli, name, content, flags, fix):
    Path(name).write_text(content, "utf-8")
    result = cli("train", name, *flags, *FLAGS)
    assert result.code == 1 and fix in result.err


@pytest.mark.parametrize(
    ("label", "names"),
    [
        ("['red' 'sweet']", None),
        ("['red'\n 'sweet']", None),
        ("__label__red, __label__sweet", None),
        (["red\u200f", "\u202bsweet\u202c"], None),
        ([1, 0, 1], "red,sour,sweet"),
    ],
)
def test_several_labels_as_programs_write_them(label, names):
    Path("a.jsonl").write_text(json.dumps({"text": "a cherry", "label": label}))
    [found] = records_in("a.jsonl", "classify", multi_label=True, label_names=names)
    assert found.labels == ["red", "sweet"]


def test_rejected_annotations_are_skipped_and_counted():
    rows = [{"text": a, "label": "POS", "answer": a} for a in ("reject", "accept", "ignore")]
    Path("a.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    notices = []
    assert [r.text for r in records_in("a.jsonl", "classify", notices.append)] == ["accept"]
    assert notices == ["Skipped 2 records whose answer is reject or ignore."]


@pytest.mark.parametrize("shift", [0, 1], ids=["code points", "UTF-16"])
@pytest.mark.parametrize(
    ("text", "name", "quotes"),
    [("😀我在北京工作", "北京", True), ("😀 in New York now", "New York", False)],
)
def test_a_span_after_an_emoji_is_counted_as_the_record_shows(shift, text, name, quotes):
    start = text.index(name) + shift
    span = {"start": start, "end": start + len(name), "label": "LOC"} | {
        "text": name if quotes else None
    }
    Path("a.jsonl").write_text(json.dumps({"text": text, "spans": [span]}))
    [example] = read_examples(inputs_of("a.jsonl"), "tag")
    assert [text[found.start : found.end] for found in example.spans] == [name]


def test_a_label_in_another_case_is_the_models_own():
    model, rows = toy(CLASSES, task="classify"), "good\tso fine\nbad\tso poor\n"
    Path("a.tsv").write_text(rows)
    Path("b.tsv").write_text(rows.replace("good", "GOOD").replace("bad", "bad."))
    assert model.evaluate("b.tsv") == model.evaluate("a.tsv")
