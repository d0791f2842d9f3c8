"""Training takes ordinary lines by a short cut, which gives what whole records give."""

from itertools import chain
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from toys import inputs_of

from rnncli.errors import RnncliError

CELLS = ["a b", " c ", "", " ", '"d,e"', ' "f"', '"g""h"', 'i"j', '"k', '"l"m', '"n\no"', "text"]
CELLS += ["id", "e\u0301\xa0", '\ufeff"p"', '"q" ', '""', "\u3000"]
OBJECTS = ['{"text": "a "}', ' {"n": 1, "text": "b\\r\\nc"}', '{"text": 1}', '{"text": null}', ""]
OBJECTS += ['{"text": "\\ud800e\\u0301"}', '{"text": ["d", "e"]}', '{"text": "f"} x', "[1]", "{"]
OBJECTS += ['{"text": " "}', '{"other": "g"}']
rows = st.lists(st.sampled_from(CELLS), min_size=1, max_size=3).map(",".join)
line_ends = st.sampled_from(["\n", "\r\n", "\r"])


def outcome(name, read, skip_bad):
    notices = []
    try:
        files = inputs_of(name, warn=notices.append, field="text", skip_bad=skip_bad).files(True)
        return [text for file in files for text in read(file)], notices
    except RnncliError as error:
        return str(error)


def assert_both_ways_agree(name, lines, end):
    Path(name).write_bytes(end.join(lines).encode())
    for skip_bad in True, False:
        quick = outcome(name, lambda file: chain(*file.texts()), skip_bad)
        assert quick == outcome(name, lambda file: [r.text for r in file.records()], skip_bad)


@pytest.mark.parametrize("header", ["id,text", "text,id", "id, text", "text", "id,text,more"])
@given(lines=st.lists(rows, max_size=30), end=line_ends)
def test_csv(header, lines, end):
    assert_both_ways_agree("a.csv", [header, header.replace("text", "one"), *lines], end)


@given(lines=st.lists(st.sampled_from(OBJECTS), max_size=30), end=line_ends)
def test_json_lines(lines, end):
    assert_both_ways_agree("a.jsonl", [OBJECTS[0], *lines], end)


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.jsonl", '{"text": "a,b"}\n' * 9), ("a.csv", "n,text\n" + '1,"a,b"\n' * 9)],
)
def test_ordinary_lines_come_together(name, text):
    Path(name).write_text(text)
    assert list(next(inputs_of(name, field="text").files()).texts()) == [["a,b"] * 9]
