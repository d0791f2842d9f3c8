"""Random files go through every command that writes records back, and come out as they went in.

The files are put together here piece by piece, so the test knows each record's exact bytes.
"""

import csv
import io
import json
import random
import re
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import pytest
from toys import CLASSES, records, toy, trained

BOM = "\ufeff"
ENDS = ["\n", "\r\n", "\r"]
PIECES = [
    *["Ann", "Bo", "met", "the", "cafe\u0301", "caf\xe9", "\u1112\u1161\u11ab", "q\u0323\u0307"],
    *["e\u0301\u0323", "text", "Text", "id", "韓", "=1+1", '"', '"hi"', ",", ";", "\\", BOM],
    *[" ", " ", " ", " ", "  ", "\xa0", "\u3000", "\u2028"],
]
NAMES = "Ann B-PER\nmet O\nthe O\n\ncaf\xe9 B-LOC\nthe O\n\nBo B-PER\n\ud55c I-PER\nmet O\n\n" * 4
COMMANDS = {
    "eval": ["eval"],
    "tag": ["label", "-m", "tagger.npz"],
    "classify": ["label", "-m", "classifier.npz"],
    "correct": ["correct", "--map", "map.tsv"],
}


class File(NamedTuple):
    name: str
    opening: str  # the BOM, any title and the header
    rows: list[str]  # each with its line end
    texts: list[str | None]  # of each row, or None for a blank line
    flags: list[str]

    @property
    def content(self):
        return self.opening + "".join(self.rows)


@pytest.fixture(autouse=True)
def _models():
    toy("Ann met Bo at the caf\xe9\n" * 4)
    trained(NAMES, task="tag", hidden=8, steps=40, lr=0.05, dropout=0).save("tagger.npz")
    trained(CLASSES, task="classify").save("classifier.npz")
    rewrites = [(old, new) for old in "Aemt\xe9" for new in "nBo"]
    Path("map.tsv").write_text("".join(f"{old}\t{new}\n" for old, new in rewrites), "utf-8")


def some_text(rng, ends=()):
    return "".join(rng.choices([*PIECES, *ends], k=rng.choice([0, 1, 3, 6, 9])))


def random_file(kind, seed):
    rng = random.Random(f"{kind} {seed}")
    bom, usual_end, rows, texts = rng.choice(["", BOM]), rng.choice(ENDS), [], []
    delimiter = "\t" if kind == "tsv" else rng.choice(",;")
    names = rng.choice([["id", "text"], ["n", "n", "text"], ["text", "rnncli", "id"]])

    def cell(text):
        needs_quotes = re.search(f'[{delimiter}"\r\n]', text) or rng.random() < 0.2
        return '"' + text.replace('"', '""') + '"' if needs_quotes else text

    for n in range(rng.randrange(1, 12)):
        text = some_text(rng, () if kind == "txt" else ENDS)
        if kind == "txt":
            row = text = text if n else text.lstrip(BOM)
        elif n and rng.random() < 0.1:
            row, text = " ", None
        elif kind == "jsonl":
            value = json.dumps(text, ensure_ascii=rng.random() < 0.5)
            row = rng.choice(['{"n":1.50,"n":2,"text":%s}', ' { "text" : %s } ']) % value
        elif rng.random() < 0.15:
            row, text = delimiter.join(names), "text"
        else:
            row = delimiter.join(cell(text if name == "text" else str(n)) for name in names)
        end = usual_end if rng.random() < 0.8 else rng.choice(ENDS)
        rows.append(row + ("\r\n" if not row and rows and rows[-1][-1] == "\r" else end))
        texts.append(text)
    if kind == "txt" and any(a[-1] == "\r" and b[0] == "\n" for a, b in pairwise(rows)):
        return random_file(kind, f"{seed}+")
    opening = bom
    if kind in ("csv", "tsv"):
        opening += rng.choice(["", "My table" + usual_end]) + delimiter.join(names) + usual_end
    file = File(f"a.{kind}", opening, rows, texts, [] if kind == "txt" else ["--field", "text"])
    Path(file.name).write_bytes(file.content.encode())
    return file


def output_of(cli, *arguments):
    result = cli(*arguments)
    assert result.code == 0, result.err
    return result.out


def without_results(out, file):
    """The output less what was added, which must be only at the end of each row."""
    if file.name.endswith("jsonl"):
        return re.sub(r', "rnncli": \{[^\r\n]*\}(?= ?\} ?[\r\n])', "", out)
    delimiter = "\t" if file.name.endswith("tsv") else re.search("[,;]", file.opening)[0]
    added = f'(?:{delimiter}(?:"(?:[^"]|"")*"|[^{delimiter}"\r\n]*)){{{out.count("rnncli_")}}}'
    kept, place = "", 0
    for row, text in zip([file.opening, *file.rows], ["", *file.texts], strict=True):
        body = row.rstrip("\r\n")
        found = re.compile("" if text is None else added).match(out, place + len(body))
        assert found, (row, out[place:])
        end = found.end() + len(row) - len(body)
        kept, place = kept + out[place : found.start()] + out[found.end() : end], end
    return kept + out[place:]


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("kind", ["csv", "tsv", "jsonl"])
def test_taking_the_results_away_gives_back_the_input(cli, kind, command):
    for seed in range(25):
        file = random_file(kind, seed)
        out = output_of(cli, *COMMANDS[command], file.name, *file.flags)
        assert without_results(out, file) == file.content, seed


@pytest.mark.parametrize("keep", [["--keep-best", "100%"], ["--keep-below", "999"]])
@pytest.mark.parametrize("kind", ["txt", "csv", "tsv", "jsonl"])
def test_a_filter_keeps_the_very_bytes_under_one_bom_and_one_header(cli, kind, keep):
    keeps_blank_lines = kind == "txt" and "--keep-below" in keep
    spaces = "" if keep[0] == "--keep-below" else "\u3000\u2028"
    for seed in range(25):
        file = random_file(kind, seed)
        kept = "".join(
            row
            for row, text in zip(file.rows, file.texts, strict=True)
            if keeps_blank_lines or (text or "").strip(" \xa0\r\n" + BOM + spaces)
        )
        out = output_of(cli, "eval", file.name, file.name, *file.flags, *keep)
        assert out == file.opening + kept * 2, seed


def test_correct_changes_plain_text_only_where_it_says(cli):
    edits = 0
    for seed in range(25):
        file, expected = random_file("txt", seed), []
        lines = records(cli(*COMMANDS["correct"], file.name, "--json"))
        for row, line in zip(file.rows, lines, strict=True):
            for edit in reversed(line["edits"]):
                assert row[edit["start"] : edit["end"]] == edit["old"]
                row, edits = row[: edit["start"]] + edit["new"] + row[edit["end"] :], edits + 1
            expected.append(row)
        assert output_of(cli, *COMMANDS["correct"], file.name) == file.opening + "".join(expected)
    assert edits > 20


@pytest.mark.parametrize("kind", ["csv", "tsv", "jsonl"])
def test_offsets_index_the_field_as_it_was_given(cli, kind):
    entities = edits = 0
    for seed in range(25):
        file = random_file(kind, seed)
        texts = [text for text in file.texts if text is not None]
        tagged = records(cli(*COMMANDS["tag"], file.name, *file.flags, "--json"))
        corrected = records(cli(*COMMANDS["correct"], file.name, *file.flags, "--json"))
        for text, one, other in zip(texts, tagged, corrected, strict=True):
            assert one["text"] == other["text"] == text
            for entity in one["rnncli"]["entities"]:
                assert text[entity["start"] : entity["end"]] == entity["text"]
                assert set(entity["text"]) & set("".join(PIECES)) - set(" \xa0" + BOM)
                entities += 1
            for edit in reversed(other["rnncli"]["edits"]):
                assert text[edit["start"] : edit["end"]] == edit["old"]
                text, edits = text[: edit["start"]] + edit["new"] + text[edit["end"] :], edits + 1
            assert (other["rnncli"]["text"] or "") == text
    assert entities > 20 and edits > 20


@pytest.mark.parametrize("lines", [False, True])
@pytest.mark.parametrize("level", ["char", "word"])
@pytest.mark.parametrize("kind", ["txt", "jsonl"])
def test_words_are_where_their_rows_say(cli, monkeypatch, kind, level, lines):
    monkeypatch.setattr("rnncli.formats.source.CHUNK", 7)
    toy("Ann met Bo at the caf\xe9\n" * 4, level=level, lines=lines)
    for seed in range(25):
        file = random_file(kind, seed)
        fields = [re.sub("\xa0", " ", text or "") for text in file.texts]
        expected = [word.strip(BOM) for text in fields for word in re.split("[ \r\n]", text)]
        if not any(expected):
            continue
        rows = records(cli("eval", file.name, *file.flags, "--per-word", "--json"))
        words = [row for row in rows if row["word"] not in ("\n", "\r")]
        assert [row["word"] for row in words] == list(filter(None, expected)), seed
        for row in words:
            assert file.texts[row["line"] - 1][row["start"] : row["end"]] == row["word"]


def test_a_table_with_results_is_still_read_by_the_csv_module(cli):
    for seed in range(25):
        file = random_file("csv", seed)
        out = output_of(cli, *COMMANDS["correct"], file.name, *file.flags).removeprefix(BOM)
        delimiter = re.search("[,;]", file.opening)[0]
        rows = list(csv.reader(io.StringIO(out, newline=""), delimiter=delimiter))
        header, *rows = [row for row in rows if row[1:]]
        assert {len(row) for row in rows} <= {len(header)}
        assert [row[header.index("text")] for row in rows] == [
            text for text in file.texts if text is not None
        ]
