"""The word level says so when its text has been tokenized already."""

from pathlib import Path

import pytest
from project import SAMPLES


@pytest.mark.parametrize(
    ("text", "sign"),
    [
        ("a rose @-@ like scent\n", "@-@"),
        ("some 1 @,@ 000 roses\n", "@,@"),
        ("Yes , it does n't .\nNo , it does .\n", "spaces before"),
    ],
)
@pytest.mark.parametrize("command", [["build-vocab"], ["train", "--steps", 1, "--hidden", 4]])
def test_tokenized_text_gets_a_notice(cli, command, text, sign):
    Path("text.txt").write_text(text)
    result = cli(*command, "text.txt", "--level", "word")
    [notice] = [line for line in result.err.splitlines() if "looks tokenized" in line]
    assert result.code == 0 and sign in notice and "--pretokenized" in notice
    for flags in ["--pretokenized"], ["--level", "char"]:
        assert "looks tokenized" not in cli(*command, "text.txt", *flags).err


@pytest.mark.parametrize(
    "text",
    [
        (SAMPLES / "english.txt").read_text("utf-8") + "Some corpora have <unk> and @-@ in them.\n",
        "Oui, c'est vrai ! Et toi ? Non.\n",
        "Write to a@b.org, or to @ann - <b>now</b>.\n",
    ],
    ids=["a mention", "French", "addresses"],
)
def test_ordinary_text_gets_none(cli, text):
    result = cli("build-vocab", "-", "--level", "word", stdin=text)
    assert result.code == 0 and "looks tokenized" not in result.err
