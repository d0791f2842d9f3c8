"""JSON whose records, turns or tokens are the items of a list."""

import json
import re
from pathlib import Path

import pytest
from toys import records, records_in, toy

from rnncli.errors import RnncliError

QUICK = "--steps", 1, "--hidden", 4, "--threads", 1, "--valid-fraction", 0, "--force"
UP, DOWN = {"text": "it rose", "label": "up"}, {"text": "it fell", "label": "down"}
BOTH = {"field": "data.text", "label_column": "data.label"}


def written(value, name="d.json", indent=None):
    Path(name).write_text(json.dumps(value, indent=indent) + "\n", encoding="utf-8")
    return name


def pairs(found):
    return [(record.text, *record.labels) for record in found]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    ("value", "path"),
    [
        ({"data": [UP, DOWN]}, "data"),
        ({"data": [UP, None, {"label": "up"}, DOWN]}, "data"),
        ({"a": {"b.c": [UP, DOWN]}}, "a.b.c"),
        ({"a": [{"b": [UP]}, {"b": []}, {}, {"b": [DOWN]}]}, "a.b"),
        ({"rows": [{"row": UP}, {"row": DOWN}]}, "rows.row"),
        ([{"data": [UP]}, {"data": [DOWN]}], "data"),
    ],
)
def test_each_item_is_a_record_when_text_and_label_share_a_list(value, path, indent):
    options = {"field": f"{path}.text", "label_column": f"{path}.label"}
    found = records_in(written(value, indent=indent), "classify", **options)
    assert pairs(found) == [("it rose", "up"), ("it fell", "down")]


def test_a_label_outside_the_list_is_for_all_of_its_texts():
    path = written({"data": [UP, DOWN], "label": "news"})
    assert pairs(records_in(path, "classify", field="data.text")) == [("it rose\nit fell", "news")]


@pytest.mark.parametrize("odd", [7, "stray", {"text": 7, "label": "up"}, {"text": {"a": "b"}}])
@pytest.mark.parametrize(
    ("task", "right"),
    [("classify", [("it rose", "up"), ("it fell", "down")]), ("lm", [("it rose\nit fell",)])],
)
def test_only_the_odd_item_is_skipped(odd, task, right):
    path, notices = written({"data": [UP, odd, DOWN]}), []
    options = BOTH if task == "classify" else {"field": "data.text"}
    with pytest.raises(RnncliError, match=r"item 2 of .*--skip-bad"):
        records_in(path, task, **options)
    assert pairs(records_in(path, task, notices.append, skip_bad=True, **options)) == right
    assert "Skipped 1 malformed record" in notices[0]


def test_a_record_with_an_odd_item_is_written_back_whole(cli):
    toy()
    value = {"data": [{"text": "ab"}, {"text": 7}, {"text": "c"}]}
    [row] = records(cli("eval", written(value), "--field", "data.text", "--skip-bad"))
    [plain] = records(cli("eval", written({"text": "ab\nc"}), "--field", "text"))
    assert row == value | {"rnncli": plain["rnncli"]}


ANN = [{"text": "Ann", "label": "B-PER"}, {"text": "ran", "label": "O"}]


@pytest.mark.parametrize(
    ("value", "path", "count"),
    [
        ({"data": [{"text": ["Ann", "ran"], "label": ["B-PER", "O"]}] * 2}, "data", 2),
        ({"data": ANN}, "data", 1),
        ({"data": [{"tokens": ANN}] * 3}, "data.tokens", 3),
    ],
)
def test_a_taggers_list_holds_sentences_or_tokens(value, path, count):
    found = records_in(written(value), "tag", field=f"{path}.text", label_column=f"{path}.label")
    assert pairs(found) == [("Ann ran", "B-PER", "O")] * count


def test_a_token_without_its_text_is_refused():
    with pytest.raises(RnncliError, match="token 3 has no field"):
        records_in(written({"data": [*ANN, {"label": "O"}]}), "tag", **BOTH)


TURNS = [{"role": "user", "content": "hi"}, {"role": "tool"}, {"content": None}, {"content": "yo"}]


def test_the_error_lists_paths_that_work(cli):
    path = written({"n": 1, "messages": TURNS, "meta": {"by": "Ann {"}}, "chat.jsonl")
    notice = re.search("among (.*?)\\. Name", cli("train", path, *QUICK).err)
    fields = re.findall("'(.*?)'", notice[1])
    assert {field: records_in(path, field=field)[0].text for field in fields} == {
        "messages.role": "user\ntool",
        "messages.content": "hi\nyo",
        "meta.by": "Ann {",
    }


@pytest.mark.parametrize("field", ["messages", "messages.contents", "content"])
def test_a_wrong_path_is_refused_with_the_right_one(field):
    with pytest.raises(RnncliError, match=r"'messages\.content'"):
        records_in(written({"messages": TURNS}), field=field)


def test_training_on_lines_shows_what_one_example_is(cli):
    train = "train", "d.json", "--field", "paragraphs", *QUICK
    written({"paragraphs": ["It rose.", "It fell."]})
    assert "The first example is 'It rose.'." in cli(*train, "--lines").err
    whole = cli(*train).err
    assert "The first is 'It rose.\\nIt fell.'" in whole
    written({"paragraphs": "It rose."})
    assert "example" not in cli(*train, "--lines").err + whole
