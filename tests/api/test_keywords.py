"""The typed keywords agree with the declared options, and a type checker can use them."""

import os
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, get_type_hints

import pytest
from project import ROOT

from rnncli.api.keywords import CorrectKeywords, SampleKeywords, TextKeywords, TrainKeywords
from rnncli.correcting.correct_options import CorrectOptions
from rnncli.options import FilePath, ReadOptions
from rnncli.sampling.sample_options import SampleOptions
from rnncli.train_options import TextOptions, TrainOptions

CALLS = """\
import rnncli

model = rnncli.load()
model.sample("a", length=5, temperature=1, stop=["."], top_k=None)
model.next_tokens("a", 3, temperature=0.5)
model.sample(lenght=5)  # call-arg
model.samples(count="2")  # arg-type
model.stream(["a"], novel="yes")  # arg-type
model.next_tokens(top_q=0.5)  # call-arg

rnncli.train("a.txt", cell="gru", level="word", batch_size=8)
rnncli.train("a.txt", cell="lsmt")  # arg-type
rnncli.train("a.txt", hiden=8)  # call-arg
"""


def expected_type(declaration):
    if isinstance(declaration.kind, tuple):
        return Literal[declaration.kind] | None
    special = {os.PathLike: FilePath, list: Sequence[str]}
    return special.get(declaration.kind, declaration.kind) | None


@pytest.mark.parametrize(
    ("keywords", "declared"),
    [
        (TextKeywords, TextOptions),
        (TrainKeywords, TrainOptions),
        (SampleKeywords, SampleOptions),
    ],
)
def test_the_keywords_have_the_names_and_types_of_the_options(keywords, declared):
    expected = {name: expected_type(option) for name, option in declared.declared().items()}
    expected |= dict.fromkeys(
        expected.keys() & {"avoid_file", "source"}, FilePath | Sequence[FilePath] | None
    )
    expected.pop("next", None)  # a named parameter of next_tokens
    assert get_type_hints(keywords) == expected
    assert not keywords.__required_keys__


def test_the_keywords_of_correct_are_its_options_but_for_those_about_files():
    declared, about_files = CorrectOptions.declared(), ReadOptions.declared()
    expected = {name: expected_type(declared[name]) for name in declared.keys() - about_files}
    expected["words"] = FilePath | Sequence[FilePath] | None  # one path, or several
    assert get_type_hints(CorrectKeywords) == expected | {"format": str | None}  # of its prose


def test_mypy_passes_right_calls_and_catches_wrong_ones():
    pytest.importorskip("mypy")
    Path("calls.py").write_text(CALLS)
    result = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "calls.py"],
        env=os.environ | {"MYPYPATH": str(ROOT)},
        capture_output=True,
        text=True,
        timeout=300,
    )
    found = re.findall(r"^calls\.py:(\d+): error: .*\[([a-z-]+)\]$", result.stdout, re.MULTILINE)
    lines = enumerate(CALLS.splitlines(), 1)
    marked = [(str(number), line.split("# ")[1]) for number, line in lines if "# " in line]
    assert found == marked, result.stdout + result.stderr
