"""The same records in every format and container, as people really save them."""

import bz2
import csv
import gzip
import importlib
import io
import json
import lzma
import os
import tarfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pytest import approx
from toys import CLASSES, TAGGED, data_of, losses, records, records_in, saved, toy, trained

import rnncli
from rnncli import limits
from rnncli.formats.compression import ZSTD
from rnncli.text.tokenizers import LINE_END
from rnncli.train_options import TrainOptions

zstd = importlib.import_module(ZSTD)
SMALL = {"hidden": 4, "steps": 3, "threads": 1}
FLAGS = ["--hidden", 4, "--steps", 1, "--threads", 1, "--force"]
COMPRESS = {".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress, ".zst": zstd.compress}
ROWS = [("sky", 'Rain; "wind", 春風'), ("food", "Hot\n\nand sour"), ("7", "text")] * 3


def write(name, content):
    data = content.encode() if isinstance(content, str) else content
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(COMPRESS.get(Path(name).suffix, bytes)(data))
    return name


def read(name, content, task="lm", **options):
    found = records_in(write(name, content), task, **options)
    return [(*record.labels, record.text) for record in found]


def table(rows, delimiter=",", header=("id", "label", "text"), **dialect):
    out = io.StringIO()
    writer = csv.writer(out, delimiter=delimiter, **{"lineterminator": "\n"} | dialect)
    writer.writerows([header] * bool(header) + [(n, *row) for n, row in enumerate(rows)])
    return out.getvalue()


OBJECTS = [{"id": n, "label": label, "text": text} for n, (label, text) in enumerate(ROWS)]
JSONL = "".join(json.dumps(item) + "\n" for item in OBJECTS)
SAVED = {
    "a.jsonl": JSONL,
    "windows.jsonl": "\ufeff" + JSONL.replace("\n", "\r\n\r\n"),
    "any name.txt": JSONL,
    "a.json": json.dumps(OBJECTS, indent=2, ensure_ascii=False),
    "one line.json": json.dumps(OBJECTS),
    "array.jsonl": json.dumps(OBJECTS, indent=1),
    "lines.json": JSONL,
    "from jq.json": "\n".join(json.dumps(item, indent=1) for item in OBJECTS),
    "a.csv": table(ROWS),
    "excel.CSV": "\ufeff" + table(ROWS, ";", ("ID", "Label", "TEXT"), lineterminator="\r\n"),
    "quoted.csv": table(ROWS, quoting=csv.QUOTE_ALL),
    "titled.csv": "Survey of 2024,,\n,,\n\n" + table(ROWS[:3]) + ",,\n\n" + table(ROWS[3:]),
    "a.tsv": table(ROWS, "\t"),
    "titled.tsv": "Survey\n\t\t\n" + table(ROWS, "\t", ("Id", "Label", "Text")),
    **{f"a.jsonl{suffix}": JSONL for suffix in COMPRESS},
    "a.csv.gz": table(ROWS, ";"),
}


def outcome(files, **options):
    data = rnncli.train(files, **SMALL, **options).data
    return data.vocabulary.tokens, data.labels, {k: W.tobytes() for k, W in data.params.items()}


@pytest.mark.parametrize(
    "options", [{"task": "lm"}, {"lines": True}, {"task": "classify"}], ids=str
)
def test_every_format_and_container_gives_the_same_model(options):
    options = options | {"field": "text"}
    expected = outcome(write("a.jsonl", JSONL), **options)
    assert set(expected[0]) == {"<UNK>", "\n", *"".join(text for _, text in ROWS)}
    assert [
        name for name in SAVED if outcome(write(name, SAVED[name]), **options) != expected
    ] == []
    write("folder/1/b.csv.gz", table(ROWS[:2])), write("folder/1-2.json", json.dumps(OBJECTS[2:]))
    write("folder/.DS_Store", b"\0\0\0\1"), write("folder/.git/config", "[core]")
    assert outcome("folder", **options) == expected
    numbered = options | {"field": "3", "label_column": "2" if "classify" in str(options) else None}
    for name in "a.csv", "titled.csv", "excel.CSV", "titled.tsv":
        assert outcome(name, **numbered) == expected, name
    assert outcome(write("bare.csv", table(ROWS, header=())), **numbered) == expected


def test_every_format_gives_the_same_tagger():
    sentences = [[("Ann", "B-PER"), ("ran", "O"), (",", "O")], [("#", "O"), ("Bo", "B-PER")]]

    def lines(form, top=""):
        rows = [[form.format(n, *pair) for n, pair in enumerate(s, 1)] for s in sentences]
        return top + "\n".join("".join(row + "\n" for row in some) for some in rows)

    as_json = [{"tokens": [t for t, _ in s], "ner_tags": [k for _, k in s]} for s in sentences]
    files = {
        "plain.txt": (lines("{1} {2}"), {}),
        "numbered.txt.gz": (lines("{0} {1} {2}", "# a comment\n"), {}),
        "chosen.txt": (lines("{2}\t{1}\tX"), {"field": "2", "label_column": "1"}),
        "named.tsv": (lines("{2}\t{1}", "Title\nNE\tw\n"), {"field": "W", "label_column": "ne"}),
        "a.csv": (lines('"{1}";{2}', "Word;Tag\n"), {}),
        "a.conllu": (lines("{0}\t{1}\t_\tX\t{2}\t_\t0\t_\t_\t_"), {"label_column": "xpos"}),
        "a.json": (json.dumps(as_json), {}),
    }
    found = [outcome(write(name, text), task="tag", **more) for name, (text, more) in files.items()]
    assert found[0][:2] == (["<UNK>", "\n", "#", ",", "Ann", "Bo", "ran"], ["B-PER", "O"])
    assert [name for name, one in zip(files, found, strict=True) if one != found[0]] == []


@pytest.mark.parametrize("suffix", COMPRESS)
def test_compressed_text_is_read_from_a_pipe_and_damage_is_named(cli, suffix):
    data = COMPRESS[suffix](b"ab\n") + COMPRESS[suffix](b"c\n")  # as from cat a.gz b.gz
    assert records(cli("build-vocab", "--json", stdin=data))[0]["tokens"] == 5
    result = cli("build-vocab", stdin=data[:-5])
    assert result.code == 1 and "damaged or cut short" in result.err


def test_an_archive_or_a_binary_file_is_refused(cli):
    with tarfile.open("a.tar.gz", "w:gz") as archive:
        archive.add(write("a.txt", "text"))
    write("b.bin", np.random.default_rng(0).bytes(5000))
    for name, cause in (
        ("a.tar.gz", "is an archive"),
        ("b.bin", "is a binary"),
        ("-", "is a binary"),
    ):
        flags = "--encoding-errors", "replace"
        result = cli("build-vocab", name, *flags, stdin=Path("a.tar.gz").read_bytes())
        assert result.code == 1 and cause in result.err
    os.mkdir("empty")
    assert "no file of text in the folder empty" in cli("train", "empty").err


@pytest.mark.parametrize(
    ("record", "field", "text"),
    [
        (r'{"text": "\u6625\u98a8"}', "text", "春風"),
        ('{"poem": {"lines": ["one", "two"]}}', "poem.lines", "one\ntwo"),
        ('{"a.b": "exact", "a": {"b": "nested"}}', "a.b", "exact"),
        ('{"turns": [{"say": "one"}, {"say": "two"}]}', "turns.say", "one\ntwo"),
        (r'{"text": "cut \ud83d"}', "text", "cut \ufffd"),
    ],
)
def test_a_field_of_json(record, field, text):
    assert read("a.jsonl", record, field=field) == [(text,)]


@pytest.mark.parametrize(
    ("name", "content", "options", "expected"),
    [
        ("a.txt", "__label__pos good film\nbad __label__neg\n", {}, "pos/good film neg/bad"),
        ("a.tsv", "good\t1\nbad\t0\n", {"label_column": "2"}, "1/good 0/bad"),
        ("a.tsv", "1\tgood\n0\tbad\n", {"label_column": "1"}, "1/good 0/bad"),
        ("a.csv", "good,1\nbad,0\n", {"label_column": "2"}, "1/good 0/bad"),
        ("a.tsv", "s1\t1\tgood\ns2\t0\tbad\n", {"label_column": "2"}, "1/good 0/bad"),
        ("a.csv", "words,stars\ngood,5\nbad,1\n", {"label_column": "2"}, "5/good 1/bad"),
        ("a.csv", "2,1\ngood,x\nbad,y\n", {"label_column": "1", "field": "2"}, "x/good y/bad"),
        ("a.tsv", "label\ttext\na\tone\ntext\tlabel\nb\ttwo\n", {}, "a/one text/label b/two"),
        ("a.tsv", "a\tone\ntext\tlabel\nb\ttwo\n", {}, "a/one text/label b/two"),
        ("a.tsv", 'a\t"Yes, sir"\nb\t"No sir"\nc\t"Oh" no\n', {}, 'a/Yes, sir b/No sir c/"Oh" no'),
        ("a.tsv", 'text\tlabel\n"one\ttwo"\ta\n"x\ny"\tb\n', {}, "a/one\ttwo b/x\ny"),
        ("a.csv", "label,text\n1,good\n0,\n0,bad\n", {}, "1/good 0/bad"),
        ("a.jsonl", '{"text":"a","label":1.0}\n{"text":null}\n', {}, "1.0/a"),
    ],
)
def test_labelled_rows(name, content, options, expected):
    assert " ".join(map("/".join, read(name, content, "classify", **options))) == expected


@pytest.mark.parametrize(
    ("content", "tokens"),
    [
        ("1 Ann B-PER\n2 ran O\n3 home O\n", ["Ann", "ran", "home"]),
        ("1 CD O\n\n7 CD O\nran V O\n", ["1", "7", "ran"]),
        ("# the first one\nAnn B-PER\n# O\n\n# O\nran O\n", ["Ann", "#", "#", "ran"]),
        ("# comment\nAnn\tB-PER\n", ["Ann"]),
        ("我 O\n  O\nA B-X\n", ["我", " ", "A"]),
        ('"\tO\nHi\tO\n"\tO\n', ['"', "Hi", '"']),
    ],
)
def test_which_lines_and_columns_of_conll_are_tokens(content, tokens):
    found = records_in(write("a.txt", content), "tag")
    assert [token for record in found for token in record.tokens] == tokens


@pytest.mark.parametrize(
    ("text", "told"), [("สวัสดีครับ", True), ("韓信", True), ("안녕 하세요", False)]
)
def test_a_script_without_spaces_gets_a_notice_at_the_word_level(cli, text, told):
    assert ("--level subword" in cli("build-vocab", "--level", "word", stdin=text).err) == told


def test_prose_and_verse_are_not_taken_for_records(cli):
    for text in "Yes, sir\nNo, sir\nWell, then\n", "\tOne\n\tTwo\n\tThree\n", "[1] A note\n{x}\n":
        assert cli("build-vocab", stdin=text).code == 0


def test_train_says_what_it_understood_and_what_it_skipped(cli):
    write("a.csv", "id;Text;label\n1;good film;pos\n2;;neg\n3;bad;neg;x\n4;bad film;neg\n")
    train = "train", "a.csv", "--task", "classify", *FLAGS
    result = cli(*train)
    assert result.code == 1 and "a.csv, line 4:" in result.err and "--skip-bad" in result.err
    err = cli(*train, "--skip-bad").err
    assert "Read 2 records as CSV, with the text in column 2 ('Text') and the label in col" in err
    assert "The first is 'good film', labelled 'pos'." in err
    assert "Skipped 1 record whose text is empty" in err and "Skipped 1 malformed record" in err


def test_several_labels_on_a_line_are_refused_by_name(cli):
    for content in "__label__a __label__b one\n", '{"text": "one", "label": ["a", "b"]}\n':
        result = cli("train", "--task", "classify", stdin=content)
        assert result.code == 1 and "line 1: several labels" in result.err


def test_an_undecodable_byte_is_named_with_its_line(cli):
    write("a.txt", "café one\r\n".encode() * 200_000 + b"it\x92s two\n")
    result = cli("build-vocab", "a.txt")
    words = "line 200001", "0x92", "--encoding:", "--encoding-errors replace"
    assert result.code == 1 and all(word in result.err for word in words)
    tokens = rnncli.build_vocab("a.txt", encoding_errors="replace").tokens
    assert "é" in tokens and "\ufffd" in tokens


def test_the_limits_count_a_texts_characters_and_suggest_json_lines(cli, monkeypatch):
    toy()
    monkeypatch.setattr(limits, "LINE", 100)
    monkeypatch.setattr(limits, "JSON_FILE", 100)
    fits, too_long = (json.dumps({"text": "韓" * n}) for n in (100, 101))
    assert records(cli("eval", "--field", "text", stdin=fits))[0]["rnncli"]["tokens"] == 101
    assert "line 1: a text of over 100" in cli("eval", "--field", "text", stdin=too_long).err
    assert "JSON Lines" in cli("eval", "--field", "text", stdin=f"[{fits}]").err


def dataset(name, **options):
    data = data_of(name, TrainOptions.of(options), None, None)
    return data.dataset, np.array(data.vocabulary.tokens)


def test_each_record_starts_from_the_initial_state_and_is_held_out_whole():
    texts = [f"first {n}\nsecond {n}" for n in range(600)]
    write("a.json", json.dumps(texts))
    corpus, tokens = dataset("a.json", format="json", pretokenized=True)
    assert len(tokens) == 604  # no new token
    windows = [corpus.window(step, 4, 9, np.random.default_rng(step)) for step in range(100)]
    for x, y, reset, *_ in [*windows, corpus.valid]:
        assert (reset == (tokens[y] == "first"))[y >= 0].all() and (x[reset] == LINE_END).all()
    held = tokens[corpus.valid.y[corpus.valid.y >= 0]].tolist()
    assert held.count("first") == held.count("second") > 10


def test_a_summary_of_records_scores_each_from_the_initial_state():
    model, texts = toy(), ["ab\nc", "ca"]
    write("a.jsonl", "".join(json.dumps({"t": text}) + "\n" for text in [*texts, None]))
    expected = np.concatenate([losses(model, text + "\n") for text in texts]).mean()
    assert model.evaluate("a.jsonl", field="t").loss == approx(expected, rel=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_copies_of_a_line_stay_on_one_side(seed):
    write("a.txt", "".join(f"w{n} a b c d e\n" for n in range(40)) * 10)
    corpus, tokens = dataset("a.txt", lines=True, pretokenized=True, random_seed=seed)
    trained_on = corpus.window(0, 1, corpus.tokens, np.random.default_rng(0)).y
    assert len({w for w in tokens[trained_on].ravel() if w[0] == "w"}) == 38
    assert tokens[corpus.valid.y].ravel().tolist().count("<UNK>") == 20  # which training lacks


def test_a_record_changes_only_in_its_results(cli):
    toy()
    record = '{"text":"a", "rnncli" : {"old": 1},"p":0.12345678901234567890123,"n":1e400}'
    once = cli("eval", "--field", "text", stdin=record).out
    assert cli("eval", "--field", "text", stdin=once).out == once
    assert once.startswith('{"text":"a", "rnncli" : {"old": 1, "log_prob"')
    assert once.endswith('},"p":0.12345678901234567890123,"n":1e400}\n')


def test_a_null_text_has_null_scores_and_is_filtered_out(cli):
    toy()
    array = '[{"text": null},\n {"text":\n "a"}]'
    null, scored = records(cli("eval", "--field", "text", stdin=array))
    assert null == {"text": None, "rnncli": dict.fromkeys(scored["rnncli"])}
    assert cli("eval", "--field", "text", "--keep-below", 99, stdin=array).out == '{"text": "a"}\n'


@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_table_comes_back_whole_with_more_columns(cli, delimiter):
    model, rows = toy(), [("x", 'a,"b"\nc'), ("y", ""), ("z", "cab")]
    name = write("a.tsv" if delimiter == "\t" else "a.csv", table(rows, delimiter))
    once = cli("eval", name, name, "--field", "text").out
    found = list(csv.DictReader(io.StringIO(once), delimiter=delimiter))
    assert [(row["label"], row["text"]) for row in found] == rows * 2
    assert float(found[0]["rnncli_log_prob"]) == approx(model.score(rows[0][1]).log_prob)
    assert found[1]["rnncli_bits"] == ""
    assert cli("eval", write("again" + name, once), "--field", "text").out == once
    kept = cli("eval", name, "--field", "text", "--keep-below", 999).out
    assert kept == table(rows, delimiter).replace(f"1{delimiter}y{delimiter}\n", "")
    assert records(cli("eval", name, "--field", "text", "--json"))[0]["text"] == rows[0][1]


def test_label_adds_its_answers_to_each_record(cli):
    saved(trained(CLASSES, task="classify", hidden=16, steps=60, lr=0.02, dropout=0))
    out = cli("label", write("a.csv", 'id,text\n"007",so fine\n8,\n'), "--field", "text").out
    header, good, empty = out.splitlines()
    assert header == "id,text,rnncli_label,rnncli_probability"
    assert good.startswith('"007",so fine,good,') and empty == "8,,,"
    tagger = toy(TAGGED, task="tag")
    tags = tagger.label("韓信在楚").tags
    [record] = records(cli("label", "--field", "t", stdin='{"n": 1, "t": "韓信在楚"}'))
    assert (record["n"], record["rnncli"]["tags"]) == (1, tags)
    out = cli("label", "--format", "csv", stdin="text\n韓信在楚\n").out
    assert next(csv.DictReader(io.StringIO(out)))["rnncli_tags"] == " ".join(tags)


def test_label_can_split_at_spaces_only(cli):
    toy("U.S. B-LOC\nco-op O\n", task="tag")
    for flags, last in ([], ["new", "-", "york"]), (["--pretokenized"], ["new-york"]):
        [answer] = records(cli("label", "--text", "U.S. co-op new-york", "--json", *flags))
        assert answer["tokens"] == ["U.S.", "co-op", *last]


PIECES = [*'{}[]",:;\t\n\n\r #\\\0\ufeff', '"text"', "text", "label", "1", "2", "null", "a", "O"]
PIECES += ['{"text": ', '"\\ud83d"', "__label__", "sep=;", "text,label\n", "a\tO\n", "-DOCSTART-"]


@settings(max_examples=1500, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.sampled_from(PIECES), max_size=25).map("".join),
    st.sampled_from([None, "jsonl", "json", "csv", "tsv", "fasttext", "conll", "conllu"]),
    st.sampled_from(["lm", "classify", "tag"]),
    st.tuples(*[st.sampled_from([None, None, "text", "1", "2", "a.b", ""])] * 2),
    st.booleans(),
)
def test_any_file_gives_records_or_one_clear_error(content, format, task, columns, skip_bad):
    options = {"format": format, "field": columns[0], "label_column": columns[1]}
    try:
        found = records_in(write("fuzz.txt", content), task, skip_bad=skip_bad, **options)
    except rnncli.RnncliError as error:
        assert "\n" not in str(error) and ("fuzz.txt" in str(error) or "--format" in str(error))
    else:
        for record in found:
            assert record.text.encode() and "\r" not in record.text
            assert task == "lm" or (all(record.labels) and len(record.labels) >= 1)
