"""What rnncli says about a file that it cannot read as it is."""

import re
import zipfile
from pathlib import Path

import pytest
from toys import records_in

import rnncli


@pytest.mark.parametrize(
    ("language", "text", "saved_as"),
    [("Japanese", "ねこが来た", "shift_jis"), ("Korean", "고양이가 왔다", "euc_kr")],
)
def test_the_encoding_that_is_listed_for_a_language_reads_it(cli, language, text, saved_as):
    Path("a.txt").write_bytes(text.encode(saved_as))
    encoding = re.search(rf"(\w+) for {language}", cli("build-vocab", "a.txt").err)[1]
    assert [record.text for record in records_in("a.txt", encoding=encoding)] == [text]


@pytest.mark.parametrize(
    ("name", "advice"),
    [("a.XLSX", "Save it as CSV"), ("a.ods", "Save it as CSV"), ("a.docx", "as plain text")],
)
def test_an_office_file_is_named(cli, name, advice):
    with zipfile.ZipFile(name, "w") as archive:
        archive.writestr("[Content_Types].xml", "")
    result = cli("build-vocab", name)
    assert result.code == 1 and advice in result.err and "zip" not in result.err


@pytest.mark.parametrize("line", ["good film __label__pos", "good film\t__label__pos"])
def test_a_fasttext_label_may_follow_the_text(cli, line):
    Path("a.txt").write_text(f"\n{line}\n")
    assert [(r.text, r.labels) for r in records_in("a.txt", "classify")] == [("good film", ["pos"])]
    assert "--format fasttext" in cli("build-vocab", "a.txt").err


def test_a_table_may_mention_a_fasttext_label():
    Path("a.tsv").write_text("help\twhat is __label__x for\n")
    assert records_in("a.tsv", "classify")[0].labels == ["help"]


@pytest.mark.parametrize(("task", "options"), [("lm", {"field": "1"}), ("classify", {})])
def test_an_error_describes_no_format_that_the_file_is_unlike(task, options):
    Path("a.smi").write_text("CCO mol1\nCCN mol2\n")
    with pytest.raises(rnncli.RnncliError, match=r"line 1: .*'CCO mol1'.*--format") as error:
        records_in("a.smi", task, **options)
    assert not re.search("JSON|cells|--skip-bad", str(error.value))


def test_json_lines_may_open_with_a_bad_line():
    Path("a.log").write_text('starting\n{"text": "a"}\n')
    assert records_in("a.log", format="jsonl", skip_bad=True)[0].text == "a"
    with pytest.raises(rnncli.RnncliError, match="--format"):
        records_in("a.log", field="text")
